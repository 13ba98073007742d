"""A data set of labelled clips, and the validation that directories and tables share."""

import warnings
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from .._utils.text import MAX_LISTED_ITEMS, format_list
from ..clips.clip import Clip
from ..timelines.labels import casefold_name, unify_name_spellings
from ._duplicates import compute_content_keys, find_collisions

_MAX_LISTED_COUNTS = 30


@dataclass
class ClipDataset:
    """Labelled clips, with the diagnostics from loading them."""

    clips: list[Any]  #: Paths, or clips of files.
    y: np.ndarray
    groups: np.ndarray | None
    names: list[str]  #: Each clip's name in messages, such as its relative path.
    notes: list[str] = field(default_factory=list)  #: Warnings about changed or ignored input.
    conflicts: list[str] = field(default_factory=list)  #: Problems that invalidate a score.
    #: The names of ignored files that need no warning, by reason.
    ignored_files: dict[str, list[str]] = field(default_factory=dict)
    #: The file, time, region and subject columns of each clip from a table, by name.
    location_columns: dict[str, dict[str, Any]] = field(default_factory=dict)
    group_description: str | None = None  #: A line of the summary on what defines the groups.
    track_paths: list[Path] = field(default_factory=list)  #: The files of tracks that were read.

    @property
    def has_shared_groups(self) -> bool:
        """Whether any group has several clips, so that the groups constrain a split."""
        return self.groups is not None and len(set(self.groups)) < len(self.groups)

    def format_summary(self) -> str:
        """Return a few lines on the classes, the groups and the ignored files."""
        lines = [
            f"Clips: {len(self.clips)}",
            f"Classes: {_format_counts(self.y)}",
            f"Groups: {_format_counts(self.groups) if self.has_shared_groups else 'none'}",
        ]
        if self.group_description is not None:
            lines.append(self.group_description)
        lines += [format_ignored(reason, names) for reason, names in self.ignored_files.items()]
        return "\n".join(lines + self.notes)

    def validate_for_scoring(self) -> ClipDataset:
        """Raise on any conflict, and drop ``groups`` if each clip is its own group."""
        if self.conflicts:
            raise ValueError("\n".join(self.conflicts))
        return self if self.has_shared_groups else replace(self, groups=None)

    def warn_and_unpack(self) -> tuple[list[Any], np.ndarray, Any]:
        """Issue the diagnostics as warnings of a public loader, and return (clips, y, groups)."""
        for message in self.conflicts + self.notes:
            warnings.warn(message, stacklevel=3)
        return self.clips, self.y, self.groups

    def record_ignored(self, reason: str, names: list[str], needs_warning: bool) -> None:
        """Record that the files ``names`` are ignored."""
        if names and needs_warning:
            self.notes.append(format_ignored(reason, names))
        elif names:
            self.ignored_files.setdefault(reason, []).extend(names)


def _format_counts(values: Any) -> str:
    counts = Counter(values.tolist())
    items = (f"{value} {count}" for value, count in counts.items())
    return f"{len(counts)} ({format_list(items, _MAX_LISTED_COUNTS)})"


def format_ignored(reason: str, names: list[str]) -> str:
    """Return a message that lists ignored files; ``reason`` is a plural noun phrase."""
    return f"Ignored {reason}: {format_list(names)}."


def get_clip_part(clip: Any) -> Hashable:
    """Return what distinguishes a clip, or a path, from the other clips of its file."""
    clip = clip if isinstance(clip, Clip) else Clip(clip)
    return clip.start, clip.stop, clip.region, clip.subject


def validate_clip_dataset(
    clips: Sequence[Any],
    labels: Sequence[Any],
    groups: Sequence[Any] | None,
    names: Sequence[str],
    parts: Sequence[Hashable] | None = None,
) -> ClipDataset:
    """Unify the spellings of labels and groups, remove duplicate clips, and check the groups.

    ``clips`` are paths or clips of existing files. ``parts`` distinguishes several clips of one
    file, for example by frame range and region.
    """
    y, notes = unify_name_spellings(labels, "class")
    dataset = ClipDataset(list(clips), y, None, list(names), notes)
    if groups is not None:
        dataset.groups, notes = unify_name_spellings(groups, "group")
        dataset.notes += notes
    _remove_duplicates(dataset, [None] * len(clips) if parts is None else parts)
    _check_groups(dataset)
    return dataset


def merge_clip_datasets(datasets: Mapping[str, ClipDataset]) -> ClipDataset:
    """Concatenate datasets, and validate the result. Each key is a prefix of its clips' names.

    If any dataset has groups, each clip of the other datasets is its own group.
    """
    if len(datasets) == 1:
        return next(iter(datasets.values()))
    clips, labels, names = [], [], []
    groups: list[Any] = []
    locations: dict[str, dict[str, Any]] = {}
    for prefix, dataset in datasets.items():
        full_names = [str(PurePath(prefix, name)) if prefix else name for name in dataset.names]
        clips += dataset.clips
        labels += dataset.y.tolist()
        groups += full_names if dataset.groups is None else dataset.groups.tolist()
        names += full_names
        locations |= dataset.location_columns
    parts = list(map(get_clip_part, clips))
    has_groups = [dataset.groups is not None for dataset in datasets.values()]
    merged = validate_clip_dataset(clips, labels, groups if any(has_groups) else None, names, parts)
    merged.location_columns = locations
    for dataset in datasets.values():
        merged.notes += dataset.notes
        merged.track_paths += dataset.track_paths
        for reason, ignored_names in dataset.ignored_files.items():
            merged.record_ignored(reason, ignored_names, needs_warning=False)
    descriptions = filter(None, (dataset.group_description for dataset in datasets.values()))
    merged.group_description = ". ".join(dict.fromkeys(descriptions)) or None
    if any(has_groups) and not all(has_groups):
        merged.notes.append("Each clip from a source without groups is its own group.")
    return merged


def _remove_duplicates(dataset: ClipDataset, parts: Sequence[Hashable]) -> None:
    """Keep one of each set of identical clips; raise if their labels or groups conflict."""
    names = dataset.names
    paths = [clip.source if isinstance(clip, Clip) else clip for clip in dataset.clips]
    keys = list(zip(compute_content_keys(paths), parts, strict=True))
    duplicates: dict[int, str] = {}
    label_conflicts: list[str] = []
    for indices in find_collisions(range(len(keys)), keys.__getitem__):
        # A copy has the longer name, as in "Copy of take" and "take (1)".
        original, *copies = sorted(indices, key=lambda index: len(names[index]))
        listing = " = ".join(names[index] for index in indices[:MAX_LISTED_ITEMS])
        if len(set(dataset.y[indices])) > 1:
            label_conflicts.append(listing)
        elif _has_group_conflict(dataset.groups, paths, original, copies):
            raise ValueError(f"One clip is in two groups: {listing}. Remove it from the wrong one.")
        else:
            duplicates |= {copy: f"{names[copy]} = {names[original]}" for copy in copies}
    if label_conflicts:
        raise ValueError(
            f"One file is in two classes: {format_list(label_conflicts)}. Remove it from the "
            "wrong one."
        )
    dataset.record_ignored("identical copies", list(duplicates.values()), needs_warning=True)
    kept_indices = [index for index in range(len(paths)) if index not in duplicates]
    dataset.clips = [dataset.clips[index] for index in kept_indices]
    dataset.names = [names[index] for index in kept_indices]
    dataset.y = dataset.y[kept_indices]
    dataset.groups = None if dataset.groups is None else dataset.groups[kept_indices]


def _has_group_conflict(
    groups: np.ndarray | None, paths: list[Any], original: int, copies: list[int]
) -> bool:
    """Return whether a copy is in another group, unless its name extends the original's name."""
    if groups is None:
        return False
    stem = PurePath(paths[original]).stem
    copy_stems = (PurePath(paths[copy]).stem for copy in copies if groups[copy] != groups[original])
    return any(stem == copy_stem or stem not in copy_stem for copy_stem in copy_stems)


def _check_groups(dataset: ClipDataset) -> None:
    """Record a diagnostic if each clip is its own group, or if the groups equal the classes."""
    if dataset.groups is None:
        return
    pairs = set(zip(map(casefold_name, dataset.y), map(casefold_name, dataset.groups), strict=True))
    if not dataset.has_shared_groups:
        dataset.notes.append(
            f"Each clip is its own group ({format_list(dataset.groups, 3)}), so one subject may be "
            "in both the training set and the test set."
        )
    elif len(pairs) > 1 and all(label == group for label, group in pairs):
        dataset.conflicts.append(
            f"The groups ({format_list(dict.fromkeys(dataset.groups))}) equal the classes, so "
            "holding out a group removes its class from the training set. A group is a person, an "
            "animal or a session."
        )
