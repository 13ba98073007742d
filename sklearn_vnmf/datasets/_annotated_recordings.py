"""Assign annotations to their recordings: first to an arena, and then to a tracked subject."""

import os
from collections.abc import Collection, Sequence
from copy import replace
from typing import Any, NamedTuple

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..clips.clip import Clip
from ..io.annotation import Annotation, group_annotations
from ..io.extra_columns import find_constant_columns, merge_columns, unify_headings
from ..timelines.labels import make_group_key
from ..timelines.segments import UNSCORED
from ._arenas import Arena, ArenaLayout
from ._recording_builder import RecordingBuilder
from ._track_source import TrackSource


class AnnotatedRecording(NamedTuple):
    """An arena, or one tracked subject in it, and its annotations."""

    clip: Clip
    annotations: list[Annotation]
    arena_index: int  #: Partners have the same one.


def locate_annotations(
    annotations: list[Annotation], regions: Any, grid: Any, table: Any, notes: list[str]
) -> None:
    """Give each annotation the region and the columns of its arena, in place."""
    videos = {
        file: members
        for (file,), members in group_annotations(annotations, "file").items()
        if file and os.path.isabs(file)  # The others were not found.
    }
    if not videos or (regions is None and grid is None and table is None):
        return
    layout = ArenaLayout(list(videos), regions, grid, table)
    notes += layout.notes
    unify_headings([*annotations, *layout.rows])
    for file, members in videos.items():
        # A corrected file states its regions, so its video need not be in the table.
        is_described = layout.get_rows(file) or not all(member.region for member in members)
        arenas = layout.list_arenas(Clip(file)) if is_described or table is None else []
        for annotation in members:
            if (arena := _find_arena(annotation, arenas)) is not None:
                _apply_arena(annotation, arena)


def _find_arena(annotation: Annotation, arenas: list[Arena]) -> Arena | None:
    """Return the arena with the annotation's region, or else its name, or else its subject."""
    if [arena.region for arena in arenas] == [None]:
        return arenas[0]
    if annotation.region is not None:
        return next((arena for arena in arenas if arena.region == annotation.region), None)
    if annotation.arena is not None:
        matches = [arena for arena in arenas if arena.has_name(annotation.arena)]
    elif len(arenas) > 1:
        matches = [arena for arena in arenas if _select_subject_rows(arena, annotation.subject)]
    else:
        matches = arenas
    if len(matches) != 1:
        names = format_list(arena.name or arena.region for arena in arenas)
        problem = f"its arena {annotation.arena!r} is unknown" if annotation.arena else None
        raise annotation.make_error(
            f"{problem or 'it names no arena'}. Name one of {names} in a column "
            f"'arena', or name each arena's subject in {format_parameter('arenas')}"
        )
    return matches[0]


def _select_subject_rows(arena: Arena, subject: str | None) -> list[Annotation]:
    key = make_group_key(subject or "")
    return [row for row in arena.rows if row.subject and make_group_key(row.subject) == key]


def _apply_arena(annotation: Annotation, arena: Arena) -> None:
    # A subject whose track is stated may have partners that the table omits.
    subject_names = (row.subject for row in arena.rows if "track" not in row.extra_columns)
    subjects = list(dict.fromkeys(filter(None, subject_names)))
    if annotation.subject is None and len(subjects) == 1:
        annotation.subject = subjects[0]
    subject_rows = _select_subject_rows(arena, annotation.subject)
    if annotation.subject and subjects and not subject_rows:
        raise annotation.make_error(
            f"its subject is {annotation.subject!r}, but {format_parameter('arenas')} has "
            f"{format_list(subjects)} in that arena"
        )
    rows = [row for row in arena.rows if row.subject is None] + subject_rows
    keys = dict.fromkeys(["group", *(key for row in rows for key in row.extra_columns)])
    keys.pop("arena", None)
    cells = merge_columns([replace(row, subject=None) for row in [annotation, *rows]], keys)
    annotation.group, annotation.region = cells.pop("group"), annotation.region or arena.region
    annotation.fps = annotation.fps or next((row.fps for row in rows if row.fps), None)
    new_columns = {key: value for key, value in {**cells, "arena": arena.name}.items() if value}
    annotation.extra_columns = {**annotation.extra_columns, **new_columns}
    annotation.variables = {**annotation.variables, **new_columns}


def split_arenas(
    clips: Sequence[Clip],
    files: Sequence[str],
    annotations: Sequence[list[Annotation]],
    track_source: TrackSource,
    selected_ids: Collection[int],
    notes: list[str],
) -> list[AnnotatedRecording]:
    """Return the recordings in the arenas ``clips``, with their ``name`` and ``metadata``.

    With tracks, each annotated subject is a recording; otherwise each arena is. ``files`` names
    their videos, and ``selected_ids`` has the ``id`` of each annotation that will be learned.
    """
    rows = _list_descriptive_rows(annotations)
    all_rows = [row for arena_rows in rows for row in arena_rows]
    builder = RecordingBuilder(
        all_rows,
        track_source,
        has_regions=any(clip.region for clip in clips),
        has_arena_names=any("arena" in row.extra_columns for row in all_rows),
    )
    for clip, file, arena_rows in zip(clips, files, rows, strict=True):
        name = merge_columns(arena_rows, ["arena"])["arena"]
        builder.describe_arena(clip, file, Arena(name, clip.region, arena_rows))
    recordings = []
    for index, tracks in enumerate(track_source.load_tracks(clips)):
        clip, members = clips[index], annotations[index]
        if tracks is None:
            recordings.append(AnnotatedRecording(clip, members, index))
            continue
        subject_clips = builder.split_subjects(clip, tracks, rows[index], notes)
        _check_attribution(clip, subject_clips, [m for m in members if id(m) in selected_ids])
        clips_by_subject = {subject_clip.subject: subject_clip for subject_clip in subject_clips}
        subjects = dict.fromkeys(member.subject for member in members if member.subject)
        for subject in subjects or clips_by_subject:
            subject_members = [member for member in members if member.subject in (subject, None)]
            recordings.append(AnnotatedRecording(clips_by_subject[subject], subject_members, index))
    return recordings


def _list_descriptive_rows(annotations: Sequence[list[Annotation]]) -> list[list[Annotation]]:
    """Return the distinct rows of each arena, with only the columns that describe a recording."""
    constant_keys = find_constant_columns(
        [member for member in members if member.subject in (subject, None)]
        for members in annotations
        for subject in dict.fromkeys(member.subject for member in members)
    )
    keys = [*constant_keys, "track"]
    rows = []
    for members in annotations:
        distinct_rows: dict[tuple[str | None, ...], Annotation] = {}
        for member in members:
            cells = {key: member.extra_columns[key] for key in keys if key in member.extra_columns}
            row = Annotation(member.source, None, subject=member.subject, extra_columns=cells)
            distinct_rows.setdefault((member.subject, *map(cells.get, keys)), row)
        rows.append(list(distinct_rows.values()))
    return rows


def _check_attribution(arena: Clip, subject_clips: list[Clip], bouts: list[Annotation]) -> None:
    """Raise an error unless every bout belongs to one of the tracked subjects."""
    if not subject_clips:
        raise ValueError(f"{arena.name} is annotated, but contains none of the tracks.")
    for bout in bouts if len(subject_clips) > 1 else ():
        if bout.subject is None and bout.label not in (UNSCORED, None):
            raise bout.make_error(
                f"it names no subject, but {arena.name} has {len(subject_clips)} tracks. Name who "
                "acts, in a column 'subject' or as the participant of the tier"
            )
