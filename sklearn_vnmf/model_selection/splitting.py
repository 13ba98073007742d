"""Grouped and stratified cross-validation folds."""

import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut, StratifiedKFold

type Folds = list[tuple[np.ndarray, np.ndarray]]
_DEFAULT_UNGROUPED_FOLDS = 5


def make_group_folds(groups: Any, max_folds: int | None) -> Folds:
    """Return leave-one-group-out folds, or group k-folds if those would exceed ``max_folds``."""
    groups = np.ravel(groups)
    n_groups = len(np.unique(groups))
    if n_groups < 2:
        raise ValueError(
            "Cross-validation needs at least 2 groups, but all clips are in the group "
            f"{str(groups[0])!r}."
        )
    splitter = GroupKFold(max_folds) if max_folds and max_folds < n_groups else LeaveOneGroupOut()
    return list(splitter.split(groups, groups=groups))


def make_folds(y: np.ndarray, groups: Any, max_folds: int | None) -> Folds:
    """Return group folds or, if ``groups`` is None, stratified folds."""
    if y.ndim == 1 and len(np.unique(y)) < 2:
        raise ValueError(
            f"At least 2 classes are needed, but all clips have the class {str(y[0])!r}."
        )
    if groups is not None:
        return make_group_folds(groups, max_folds)
    max_folds = max_folds or _DEFAULT_UNGROUPED_FOLDS
    if y.ndim == 2:
        return list(KFold(min(max_folds, len(y)), shuffle=True, random_state=0).split(y))
    max_class_size = np.unique(y, return_counts=True)[1].max()
    if max_class_size < 2:
        raise ValueError("Cross-validation needs a class with at least 2 clips, but each has 1.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(StratifiedKFold(min(max_folds, max_class_size)).split(y, y))


def filter_trainable_folds(folds: Folds, y: np.ndarray, require_all: bool) -> Folds:
    """Return the folds whose training set has at least two classes.

    Raise ``ValueError`` if there is none or, with ``require_all``, if any fold is dropped.
    """
    trainable = [(train, test) for train, test in folds if (y[train] != y[train[0]]).any()]
    if not trainable or (require_all and len(trainable) < len(folds)):
        raise ValueError(
            "The training set of a fold has only one class; each class needs clips in several "
            "groups."
        )
    return trainable
