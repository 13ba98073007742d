"""The fold of each sample, and whether the folds keep the subjects apart."""

from collections import defaultdict
from typing import Any

import numpy as np

from .._utils.text import format_list
from ..datasets._clip_dataset import ClipDataset
from ..datasets._recording_dataset import RecordingDataset
from ..model_selection.splitting import Folds
from ..timelines.labels import is_identity
from . import sources


def get_fold_numbers(folds: Folds) -> np.ndarray:
    """Return the number, from 1, of the fold that tests each sample."""
    fold_numbers = np.zeros(sum(len(test) for _, test in folds), int)
    for fold_number, (_, test) in enumerate(folds, 1):
        fold_numbers[test] = fold_number
    return fold_numbers


def get_locations(dataset: ClipDataset | RecordingDataset) -> list[dict[str, Any]]:
    """Return each sample's file, and any times, arena, subject and extra columns."""
    if isinstance(dataset, ClipDataset):
        locations = [dataset.location_columns.get(name, {"file": name}) for name in dataset.names]
    else:
        locations = dataset.get_location_columns()
    # The column "group" is that of the folds. The source's own is kept if it differs.
    groups = [None] * len(locations) if dataset.groups is None else dataset.groups
    pairs = zip(locations, groups, strict=True)
    is_different = any(location.get("group") not in (None, group) for location, group in pairs)
    return [
        {
            "source_group" if key == "group" else key: value
            for key, value in location.items()
            if key != "group" or is_different
        }
        for location in locations
    ]


def describe_leaked_subjects(folds: Folds, dataset: ClipDataset | RecordingDataset) -> str | None:
    """Name the subjects that are tested in several folds, or return None if there are none."""
    sample_subjects = [location.get("subject") for location in get_locations(dataset)]
    subject_folds = defaultdict(set)
    for subjects, fold_number in zip(sample_subjects, get_fold_numbers(folds), strict=True):
        for subject in filter(is_identity, (subjects or "").split(" + ")):
            subject_folds[subject].add(fold_number)
    leaked = [subject for subject, numbers in subject_folds.items() if len(numbers) > 1]
    if not leaked:
        return None
    return (
        f"{len(leaked)} of {len(subject_folds)} subjects are on both sides "
        f"({format_list(leaked)}), so the scores may be too high for new subjects"
    )


def describe_folds(folds: Folds, dataset: ClipDataset | RecordingDataset) -> str:
    """Describe the folds and their groups, and whether they keep the subjects apart."""
    if dataset.groups is None:
        return f"{len(folds)} folds. {sources.NO_GROUPS_MESSAGE.format('the accuracy')}"
    if leakage := describe_leaked_subjects(folds, dataset):
        separation = f"but {leakage}"
    elif all(is_identity(location.get("subject")) for location in get_locations(dataset)):
        separation = "none on both sides"
    else:
        separation = "each tested in one fold"
    description = f"{len(folds)} folds. {len(set(dataset.groups))} groups, {separation}."
    if dataset.group_description:
        description += f" {dataset.group_description.partition(';')[0]}."
    return description
