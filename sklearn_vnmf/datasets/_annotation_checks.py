"""Checks that the annotations of a recording are consistent, and count only once."""

import os
from itertools import combinations, pairwise, permutations, product
from typing import Any

import numpy as np

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..clips.clip import Clip
from ..io.annotation import Annotation, Region, group_annotations
from ..timelines.intervals import sum_annotated_seconds
from ..timelines.labels import casefold_name
from ..timelines.segments import UNSCORED, Segment
from ._duplicates import compute_content_keys

_MAX_REGION_OVERLAP = 0.5  # Of the smaller area. Adjacent arenas with margins overlap less.
_DUPLICATE_TOLERANCE = 0.002  # Seconds, since annotation tools round to milliseconds.
_MAX_LISTED_VIDEOS = 10


def check_videos_exist(annotations: list[Annotation], is_video_table: bool = False) -> None:
    """Raise one error for all missing videos, with the first row that names each.

    With ``is_video_table``, the rows are from a table of videos, which has no parameter ``videos``.
    """
    videos = group_annotations(annotations, "file")
    if (None,) in videos:
        raise videos[None,][0].make_error(
            "no video is named, and none has the name of this file. Add a column 'file', or pass "
            f"the video as {format_parameter('videos')}"
        )
    missing = [
        f"{file} ({members[0].source})"
        for (file,), members in videos.items()
        if not (os.path.isabs(file) and os.path.exists(file))
    ]
    if missing:
        source = "table" if is_video_table else "annotation file"
        remedy = (
            "" if is_video_table else f", or pass the directory as {format_parameter('videos')}"
        )
        raise FileNotFoundError(
            f"These videos were not found: {format_list(missing, _MAX_LISTED_VIDEOS)}. Paths are "
            f"relative to the {source}, and a video in a directory of another name does not "
            f"match. Correct the paths{remedy}."
        )


def get_unique_value(annotations: list[Annotation], field_name: str) -> Any:
    """Return the value of a field that one recording's annotations share, or None."""
    values = group_annotations(annotations, field_name)
    values.pop((None,), None)
    if len(values) > 1:
        ((first_value,), (first, *_)), ((value,), (other, *_)), *_ = values.items()
        raise other.make_error(
            f"its {field_name} is {value!r}, but {first_value!r} for the same video in "
            f"{first.source}"
        )
    return next((value for (value,) in values), None)


def check_regions_disjoint(first_annotations: list[Annotation]) -> None:
    """Raise an error for overlapping regions, where each has the other's bouts as background."""
    for members in group_annotations(first_annotations, "file", "subject").values():
        for first, second in combinations(members, 2):
            if _compute_overlap(first.region, second.region) > _MAX_REGION_OVERLAP:
                raise second.make_error(
                    f"its region mostly covers that in {first.source}. A region is an arena, and "
                    "is the same in all of its rows. For a box around each bout, pass "
                    f"{format_parameter('scored', 'bouts')}"
                )


def _compute_overlap(first: Region | None, second: Region | None) -> float:
    """Return the intersection as a fraction of the smaller area. None is the whole frame."""
    if first is None or second is None:
        return 1.0
    corners, sizes = np.hsplit(np.array([first, second]), 2)
    intersection_size = (corners + sizes).min(axis=0) - corners.max(axis=0)
    return float(intersection_size.clip(0).prod() / sizes.prod(axis=1).min())


def check_named_regions(bouts: list[Annotation]) -> None:
    """Raise an error for simultaneous bouts in named regions, which must be separate arenas."""
    named_bouts = sorted((bout for bout in bouts if bout.region_name), key=lambda bout: bout.start)
    for earlier, later in pairwise(named_bouts):
        is_same_region = casefold_name(later.region_name) == casefold_name(earlier.region_name)
        if later.start < earlier.end and not is_same_region:
            raise later.make_error(
                f"its region {later.region_name!r} has a bout while {earlier.region_name!r} has "
                "one, but a name does not locate a region. Give each as x, y, width and height, "
                "or rename the column if these are not arenas"
            )


def check_single_subject(bouts: list[Annotation]) -> None:
    """Raise an error if a recording has the bouts of several subjects."""
    subjects = sorted({bout.subject for bout in bouts if bout.subject is not None})
    if len(subjects) > 1:
        raise ValueError(
            f"{bouts[0].file} has the subjects {format_list(subjects)}. Choose with "
            f"{format_parameter('subjects')}; or give each its track, with "
            f"{format_parameter('n_subjects', len(subjects))} or {format_parameter('tracks')}; or "
            "give each its region in the columns x, y, width and height."
        )


def merge_sessions(
    annotations: list[Annotation], has_selected_raters: bool, notes: list[str]
) -> list[Annotation]:
    """Return a recording's bouts from all files and observations, without double counting.

    An exact copy of an earlier session is dropped. Two sessions may contribute different
    behaviours, but the same behaviour requires a choice of raters.
    """
    sessions: list[list[Annotation]] = []
    for session in group_annotations(annotations, "source_path", "observation").values():
        original = next((other for other in sessions if _are_duplicates(other, session)), None)
        if original is None:
            sessions.append(session)
        else:
            notes.append(
                f"{session[0].source} repeats the annotations of {session[0].file} in "
                f"{original[0].source}; they count once."
            )
    bouts = [entry for session in sessions for entry in session if entry.label is not None]
    for (label,), members in group_annotations(bouts, "label").items():
        if label != UNSCORED:
            _check_single_rater(members, has_selected_raters)
    for session, other_session in () if has_selected_raters else permutations(sessions, 2):
        _check_not_masked(session, other_session)
    if len(sessions) > 1:
        sources = " and ".join(session[0].source for session in sessions)
        notes.append(f"The annotations of {annotations[0].file} were merged from {sources}.")
    return bouts


def _are_duplicates(first: list[Annotation], second: list[Annotation]) -> bool:
    def sort_bouts(session: list[Annotation]) -> list[tuple[str, str, float, float]]:
        return sorted((b.label, b.subject or "", b.start, b.end) for b in session if b.label)

    first_bouts, second_bouts = sort_bouts(first), sort_bouts(second)
    return len(first_bouts) == len(second_bouts) and all(
        left[:2] == right[:2] and np.allclose(left[2:], right[2:], 0, _DUPLICATE_TOLERANCE)
        for left, right in zip(first_bouts, second_bouts, strict=True)
    )


def _check_not_masked(session: list[Annotation], other_session: list[Annotation]) -> None:
    """Raise an error if ``other_session`` leaves most annotated time of ``session`` unscored."""
    timeline = [Segment(entry.start, entry.end, entry.label) for entry in session]
    unscored = [Segment(e.start, e.end, UNSCORED) for e in other_session if e.label == UNSCORED]
    if sum_annotated_seconds(timeline + unscored) < sum_annotated_seconds(timeline) / 2:
        raise other_session[0].make_error(
            f"this source leaves most bouts of {session[0].file} in {session[0].source} unscored. "
            f"Choose one with {format_parameter('raters')}, or remove the video from one source"
        )


def _check_single_rater(bouts: list[Annotation], has_selected_raters: bool) -> None:
    """Raise an error if one behaviour of one subject was scored twice."""
    scorings = group_annotations(bouts, "rater", "subject", "source_path", "observation")
    for first_bouts, second_bouts in combinations(scorings.values(), 2):
        first, second = first_bouts[0], second_bouts[0]
        if first.subject != second.subject and None not in (first.subject, second.subject):
            continue
        if first.rater != second.rater:
            if not has_selected_raters and None not in (first.rater, second.rater):
                raters = format_list(sorted({bout.rater for bout in bouts if bout.rater}))
                raise ValueError(
                    f"{first.file} was scored by {raters}. Choose with "
                    f"{format_parameter('raters')}, or remove the video from one source "
                    f"({first.source}; {second.source})."
                )
        elif (first.source_path, first.observation) != (second.source_path, second.observation):
            for left, right in product(first_bouts, second_bouts):
                if max(left.start, right.start) < min(left.end, right.end):
                    raise right.make_error(
                        f"the rater {right.rater!r} also annotated this bout of {right.label!r} "
                        f"in {left.source}. Remove the video from one source"
                    )


def check_duplicate_videos(clips: list[Clip], groups: np.ndarray) -> None:
    """Raise an error if copies of a video are in different groups."""
    first_indices: dict[Any, int] = {}
    for index, content_key in enumerate(compute_content_keys([clip.source for clip in clips])):
        first = first_indices.setdefault((content_key, clips[index].region), index)
        if groups[first] != groups[index]:
            raise ValueError(
                f"{clips[first].name} and {clips[index].name} are copies of one video. "
                "Keep only one."
            )
