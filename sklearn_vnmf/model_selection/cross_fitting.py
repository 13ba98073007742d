"""Cross-fitting of a pipeline, in which the folds share all work that causes no leakage.

A pipeline has three parts. The stateless steps, such as the crop, run once. The shared steps learn
only local patterns: the folds are divided into two halves, and each half shares patterns that are
learned from the clips that none of its folds tests, and the resulting distances between clips. The
remaining steps are fitted in each fold.
"""

from collections.abc import Callable
from functools import reduce
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

from .._utils import progress
from .._utils.introspection import list_estimators
from ..base import Stage
from ..clips.validation import split_rows
from ..preprocessing.figure_crop import FigureCrop
from .shared_distances import precompute_distances
from .splitting import Folds

_FOLD_WORK_PER_CLIP = 0.2  # In progress units, of which one is a clip's pass through one stage.

type Steps = list[tuple[str, Any]]


class Fold(NamedTuple):
    """A pipeline that was fitted without the clips ``test``."""

    model: Pipeline
    train: np.ndarray
    test: np.ndarray
    final_steps: Pipeline  #: The final steps, which were fitted for this fold alone.
    features: Any  #: The input of ``final_steps``, for all clips.
    X_train: Any  #: The input of the last step, for the training clips.
    X_test: Any  #: The input of the last step, for the test clips.


def take_rows(items: Any, rows: np.ndarray) -> Any:
    """Index a list, an array or a DataFrame by the positions ``rows``."""
    if hasattr(items, "iloc"):
        return items.iloc[rows]
    return items[rows] if isinstance(items, np.ndarray) else [items[i] for i in rows]


class CrossFitter:
    """Fits clones of a pipeline on subsets of X. ``groups`` is passed to the last step's fit."""

    def __init__(self, model: Pipeline, X: Any, y: Any, groups: Any = None) -> None:
        self.X, self.y, self.groups = X, y, groups
        transformers = [step for _, step in model.steps[:-1]]
        stateless_end = len(list(takewhile(_is_stateless, transformers)))
        shared_end = len(list(takewhile(_is_shareable, transformers)))
        self._stateless_steps = _clone_steps(model.steps[:stateless_end])
        self._shared_steps = model.steps[stateless_end:shared_end]
        self._fold_steps = model.steps[shared_end:]
        self._initial_steps = list(self._stateless_steps)
        name, step = model.steps[stateless_end]
        if _learns_alignment(step) and split_rows(X, "video") is not None:
            # The crop accepts its own upright results, so the folds only choose the alignment.
            self._initial_steps.append((name, clone(step).set_params(align=False)))
        self._is_preprocessed = False

    def count_work_units(self, folds: Folds, n_full_fits: int = 0) -> float:
        """Return the progress units of ``folds`` and of ``n_full_fits`` calls of ``fit_all``."""
        n_passes = (
            _count_verbose_stages(self._initial_steps)
            + _count_verbose_stages(self._shared_steps) * (min(len(folds), 2) + n_full_fits)
            + _count_verbose_stages(self._fold_steps) * (len(folds) + n_full_fits)
        )
        return (n_passes + _FOLD_WORK_PER_CLIP * len(folds)) * len(self.y)

    def fit_folds[Result](self, folds: Folds, evaluate: Callable[[Fold], Result]) -> list[Result]:
        """Fit each fold, and return the results of ``evaluate`` in the order of ``folds``."""
        results: dict[int, Result] = {}
        with progress.report_progress("Folds", 1, verbose=False) as task:
            self._apply_stateless_steps()
            for half in filter(None, (range(0, len(folds), 2), range(1, len(folds), 2))):
                common_train = reduce(np.intersect1d, [folds[index][0] for index in half])
                shared_steps, features = self._fit_shared_steps(common_train)
                first_name, first_step = self._fold_steps[0]
                table = precompute_distances(first_step, features, common_train)
                for index in half:
                    fold_steps = _clone_steps(self._fold_steps)
                    if table is not None:
                        fold_steps[0] = first_name, table.make_embedding()
                    fold = self._fit_fold(shared_steps, fold_steps, features, *folds[index])
                    results[index] = evaluate(fold)
                    task.advance(_FOLD_WORK_PER_CLIP * len(self.y))
        return [results[index] for index in range(len(folds))]

    def fit_all(self, model: Pipeline) -> Pipeline:
        """Fit ``model``, which must have the same stateless steps, on all clips and return it."""
        self._apply_stateless_steps()
        remainder = model[len(self._stateless_steps) :].fit(self.X, self.y)
        model.steps = self._stateless_steps + remainder.steps
        return model

    def _apply_stateless_steps(self) -> None:
        """Replace ``self.X`` by the output of the stateless steps, on the first call."""
        if self._initial_steps and not self._is_preprocessed:
            self.X = Pipeline(self._initial_steps).fit_transform(self.X)
            self._is_preprocessed = True

    def _fit_shared_steps(self, train: np.ndarray) -> tuple[Steps, Any]:
        """Return the shared steps fitted on ``train``, and their output for all clips."""
        if not self._shared_steps:
            return [], self.X
        pipeline = Pipeline(_clone_steps(self._shared_steps))
        pipeline.fit(take_rows(self.X, train), take_rows(self.y, train))
        return pipeline.steps, pipeline.transform(self.X)

    def _fit_fold(
        self,
        shared_steps: Steps,
        fold_steps: Steps,
        features: Any,
        train: np.ndarray,
        test: np.ndarray,
    ) -> Fold:
        y_train = take_rows(self.y, train)
        X_train, X_test = take_rows(features, train), take_rows(features, test)
        if len(fold_steps) > 1:
            transformers = Pipeline(fold_steps[:-1])
            X_train = transformers.fit_transform(X_train, y_train)
            X_test = transformers.transform(X_test)
            fold_steps[:-1] = transformers.steps
        _, final_estimator = fold_steps[-1]
        fit_parameters = {} if self.groups is None else {"groups": take_rows(self.groups, train)}
        final_estimator.fit(X_train, y_train, **fit_parameters)
        model = Pipeline(self._stateless_steps + shared_steps + fold_steps)
        return Fold(model, train, test, Pipeline(fold_steps), features, X_train, X_test)


def _clone_steps(steps: Steps) -> Steps:
    return [(name, clone(step, safe=False)) for name, step in steps]


def _is_shareable(step: Any) -> bool:
    """Return whether ``step`` has only this package's image stages, which learn little from y."""

    def is_image_stage(estimator: Any) -> bool:
        is_builtin = type(estimator).__module__.startswith("sklearn_vnmf.")
        return isinstance(estimator, Stage) and is_builtin and estimator.needs != "sequence"

    return all(
        isinstance(estimator, Pipeline | FeatureUnion) or is_image_stage(estimator)
        for estimator in list_estimators(step)
    )


def _learns_alignment(step: Any) -> bool:
    return type(step) is FigureCrop and step.align == "auto"


def _is_stateless(step: Any) -> bool:
    if not (isinstance(step, Stage) and _is_shareable(step)):
        return False
    return not (get_tags(step).requires_fit or _learns_alignment(step))


def _count_verbose_stages(steps: Steps) -> int:
    return sum(
        isinstance(estimator, Stage) and bool(getattr(estimator, "verbose", False))
        for estimator in list_estimators(steps)
    )
