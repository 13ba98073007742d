"""Derive the cross-validation groups from the subjects and groups of annotations."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..io.annotation import Annotation
from ..io.headings import match_roles


class Sample(NamedTuple):
    """What determines the group of a recording or a clip."""

    subjects: frozenset[str]
    group: str | None
    default_group: str  #: Applies if neither of the others does.


class Grouping(NamedTuple):
    """The group of each sample, and how it was derived."""

    groups: np.ndarray
    description: str  #: A line for the summary.
    notes: list[str]  #: Warnings for the user.


def is_subject_column(annotations: list[Annotation], group_column: str | None) -> bool:
    """Return whether ``group_column`` was given and names the subjects."""
    return group_column is not None and all(entry.group == entry.subject for entry in annotations)


def assign_partner_groups(
    samples: Sequence[Sample],
    arena_indices: Sequence[int],
    annotations: list[Annotation],
    group_column: str | None,
) -> Grouping:
    """Return groups like :func:`assign_groups`, and one for the samples that share an arena."""
    arena_subjects: dict[int, frozenset[str]] = defaultdict(frozenset)
    for sample, index in zip(samples, arena_indices, strict=True):
        arena_subjects[index] |= sample.subjects
    samples = [
        sample._replace(subjects=arena_subjects[index])
        for sample, index in zip(samples, arena_indices, strict=True)
    ]
    groups, description, notes = assign_groups(samples, annotations, group_column)
    arena_groups = defaultdict(set)
    for group, index in zip(groups.tolist(), arena_indices, strict=True):
        arena_groups[index].add(group)
    names = _name_components(arena_groups.values())
    if merged_names := dict.fromkeys(name for group, name in names.items() if name != group):
        notes.append(f"Groups that share an arena were merged: {format_list(merged_names)}.")
    return Grouping(np.array([names[group] for group in groups]), description, notes)


def assign_groups(
    samples: Sequence[Sample],
    annotations: list[Annotation],
    group_column: str | None,
    keep_single_unit: bool = False,
) -> Grouping:
    """Return groups that keep each subject's samples together, unless ``group_column`` is given.

    Subjects that share a sample form a unit. Groups that nest the units, such as cages, are used
    as they are. If a few units occur in several groups, those groups are merged. If most do, the
    design is crossed, as with "pre" and "post", and the units replace the groups. A single unit
    cannot be held out, and is usually a set of roles such as "resident" and "intruder", so it is
    ignored unless ``keep_single_unit`` is true.
    """
    subject_column = f"the column {_find_heading(annotations, 'subject')!r}"
    column = f"the column {group_column or _find_heading(annotations, 'group')!r}"
    unit_names = _name_components(sample.subjects for sample in samples)
    uses_subjects = is_subject_column(annotations, group_column)
    if len(set(unit_names.values())) < 2 and not uses_subjects and not keep_single_unit:
        unit_names = {}
    units = [unit_names.get(min(sample.subjects, default="")) for sample in samples]
    groups = [None if uses_subjects else sample.group for sample in samples]
    unit_groups: dict[str, set[str]] = defaultdict(set)
    for unit, group in zip(units, groups, strict=True):
        if unit is not None and group is not None:
            unit_groups[unit].add(group)
    group_names: dict[Any, str] = {group: group for group in groups if group is not None}
    notes = []
    spanning_units = [unit for unit, values in unit_groups.items() if len(values) > 1]
    if spanning_units and group_column is None:
        group_names |= _name_components(unit_groups.values())
        reason = f"{column} has several values for {format_list(spanning_units)}"
        remedy = f"Pass {format_parameter('group_column', 'group')} to use that column as it is."
        if 2 * len(spanning_units) > len(unit_groups) or len(set(group_names.values())) < 2:
            group_names = {}
            notes.append(f"The groups are the subjects, since {reason}. {remedy}")
        else:
            column += ", merged where values share a subject"
            notes.append(f"Groups that share a subject were merged, since {reason}. {remedy}")

    names, used_columns, ungrouped_videos = [], set(), []
    for sample, unit, group in zip(samples, units, groups, strict=True):
        if group is None and unit is not None:
            group = min(unit_groups[unit], default=None)
        if group in group_names:
            names.append(group_names[group])
            used_columns.add(column)
        elif unit is not None:
            names.append(unit)
            used_columns.add(subject_column)
        else:
            names.append(sample.default_group)
            ungrouped_videos.append(sample.default_group)

    columns = [text for text in dict.fromkeys([column, subject_column]) if text in used_columns]
    basis = ", then ".join(columns) or "video"
    description = f"Grouped by: {basis}"
    if ungrouped_videos:
        unit = "recording" if len(set(ungrouped_videos)) == len(ungrouped_videos) else "video"
        videos = format_list(dict.fromkeys(ungrouped_videos))
        description += f"; each {unit} without a group is its own group ({videos})"
    if spanning_subjects := format_list(_find_spanning_subjects(samples, names)):
        has_same_subjects = len({sample.subjects for sample in samples if sample.subjects}) == 1
        if has_same_subjects and group_column is None:
            description += f"; {spanning_subjects} cannot be held out, as no other subject is named"
        else:
            notes.append(
                f"Grouping by {basis} puts the subjects {spanning_subjects} in several groups. "
                "They are then on both sides of a split, so scores may be too high."
            )
    return Grouping(np.array(names), description, notes)


def _find_heading(annotations: list[Annotation], role: str) -> str:
    """Return the heading of the column that gave the field ``role``, or else ``role``."""
    for annotation in annotations:
        if (value := getattr(annotation, role)) is not None:
            headings = [name for name, text in annotation.variables.items() if text == value]
            return next((headings[i] for i in match_roles(headings).get(role, [])), role)
    return role


def _name_components(sets: Iterable[Collection[str]]) -> dict[str, str]:
    """Map each element to one name for its connected component, where sets link their elements."""
    components = DisjointSet()
    for elements in sets:
        for element in sorted(elements):
            components.add(element)
            components.merge(element, min(elements))
    return {name: " + ".join(sorted(components.subset(name))) for name in components}


def _find_spanning_subjects(samples: Sequence[Sample], groups: list[str]) -> list[str]:
    subject_groups = defaultdict(set)
    for sample, group in zip(samples, groups, strict=True):
        for subject in sample.subjects:
            subject_groups[subject].add(group)
    return sorted(subject for subject, names in subject_groups.items() if len(names) > 1)
