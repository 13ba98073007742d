"""Tables that people or scripts write: intervals, events, a row per frame, or whole clips."""

from collections import defaultdict
from copy import replace
from itertools import pairwise
from typing import Any

from ..._utils.text import format_list
from .. import numbers
from ..annotation import Annotation
from ..context import ReadContext
from ..events import STATUSES, get_status, pair_events
from ..frame_labels import has_regular_steps
from ..headings import match_roles
from ..spreadsheets import Row
from ..table import Table
from ..time_columns import TimeColumn, read_time_columns
from .generic_frames import read_frame_table
from .generic_header import find_table as find_table


def is_clip_table(table: Table) -> bool:
    """Return whether the rows are whole clips, and not annotations within recordings."""
    return "label" in table.columns and not {"start", "time"} & set(table.columns)


def read_table(table: Table, context: ReadContext) -> list[Annotation]:
    """Read a table in the layout that its columns indicate."""
    if is_clip_table(table):
        annotations = _read_clips(table, context)
    elif "start" in table.columns:
        annotations = _read_intervals(table, context)
    elif "label" not in table.columns:
        return read_frame_table(table, context)
    elif (status_column := _find_status_column(table)) is not None:
        table.columns["status"] = status_column
        annotations = _read_events(table, context)
    elif has_regular_steps(table):
        return read_frame_table(table, context)
    else:
        annotations = _read_events(table, context)
    table.add_extra_columns(annotations, table.list_unused_columns())
    return annotations


def _find_status_column(table: Table) -> int | None:
    """Find the column of START and STOP. One that repeats a state, such as On, is not it."""
    status_columns = match_roles(table.headings).get("status", [])
    for column in status_columns + table.list_unused_columns():
        statuses = [STATUSES.get(value) for value in table.get_values(column)]
        if column in status_columns and {"start", "stop"} & set(table.get_values(column)):
            return column
        if None in statuses or "START" not in statuses:
            continue
        sequences: dict[Any, list[str | None]] = defaultdict(list)
        for row, status in zip(table.rows, statuses, strict=True):
            key = tuple(table.get_cell(row, role) for role in ("file", "subject", "label"))
            sequences[key] += [status] if status != "POINT" else []
        repeats = [a == b for sequence in sequences.values() for a, b in pairwise(sequence)]
        if sum(repeats) <= len(repeats) / 2 or not has_regular_steps(table):
            return column
    return None


def _get_label(table: Table, row: Row) -> str | None:
    """Return a row's label. An empty one is background in predictions, and otherwise an error."""
    label = table.get_text(row, "label") or table.get_text(row, "tier")
    return label if label or "confidence" in table.columns else table.require_text(row, "label")


def _read_clips(table: Table, context: ReadContext) -> list[Annotation]:
    if "end" in table.columns and table.get_heading("end").casefold().startswith(("end", "stop")):
        raise table.make_error(table.header, "there is an end column, but none named 'start'")
    clips = [
        replace(table.make_annotation(row), label=_get_label(table, row)) for row in table.rows
    ]
    if unlabelled := [clip.source for clip in clips if clip.label is None]:
        context.notes.append(f"Ignored clips without a label: {format_list(unlabelled)}.")
    return [clip for clip in clips if clip.label is not None]


def _read_events(table: Table, context: ReadContext) -> list[Annotation]:
    (times,) = read_time_columns(table, ["time"], context.options)
    events = []
    for row, time in zip(table.rows, times.values.tolist(), strict=True):
        table.require_number(row, "time")
        event = table.make_annotation(row)
        event.label, event.modifier = _get_label(table, row), table.get_modifier(row)
        if times.is_frames:
            time = context.resolve_frame_rate(event).frames_to_seconds(time)
        event.start = time
        events.append((event, get_status(table, row)))
    return pair_events(events)


def _read_intervals(table: Table, context: ReadContext) -> list[Annotation]:
    end_role = next((role for role in ("end", "duration") if role in table.columns), None)
    if end_role is None:
        raise table.make_error(table.header, "there is a start column, but none named 'end'")
    options = context.options
    is_prediction = table.headings[:4] == ["file", "start", "end", "label"]
    if is_prediction and "confidence" in table.columns:
        # Predictions are in seconds. Among several sources, time_unit is meant for another one.
        time_unit = options.time_unit if context.is_only_source else None
        options = replace(options, time_unit=time_unit or "seconds")
    starts, ends = read_time_columns(table, ["start", end_role], options)
    if end_role == "end" and ends.is_frames and _is_end_inclusive(table, starts, ends):
        ends = ends._replace(values=ends.values + 1)
    annotations = []
    for row, start, end in zip(table.rows, starts.values, ends.values, strict=True):
        if all(table.get_cell(row, role) == "" for role in ("start", end_role, "label")):
            if table.get_text(row, "file"):  # A video without bouts.
                annotations.append(table.make_annotation(row))
            continue
        annotation = table.make_annotation(row)
        annotation.label, annotation.modifier = _get_label(table, row), table.get_modifier(row)
        table.require_number(row, "start")
        timebase: Any = None
        if starts.is_frames or ends.is_frames:
            timebase = context.resolve_frame_rate(annotation)
        annotation.start = timebase.frames_to_seconds(start) if starts.is_frames else start
        if (table.get_text(row, "status") or "").casefold().startswith("point"):
            annotation.end = annotation.start
        else:
            table.require_number(row, end_role)
            origin = annotation.start if end_role == "duration" else 0.0
            if ends.is_frames:
                end = timebase.frames_to_seconds(timebase.seconds_to_frames(origin) + end) - origin
            annotation.end = origin + end
        if numbers.is_numeric(table.get_text(row, "confidence") or ""):
            annotation.confidence = table.get_number(row, "confidence")
        annotations.append(annotation)
    return annotations


def _is_end_inclusive(table: Table, starts: TimeColumn, ends: TimeColumn) -> bool:
    """Return whether end frames belong to their bouts, so that the next starts one frame later."""
    if "last" in table.get_heading("end").casefold():
        return True
    files = [table.get_cell(row, "file") for row in table.rows]
    bouts = list(zip(files, starts.values.tolist(), ends.values.tolist(), strict=True))
    start_frames = {(file, start) for file, start, _ in bouts}
    end_frames = [(file, end) for file, start, end in bouts if end > start]
    exclusive_count = sum((file, end) in start_frames for file, end in end_frames)
    inclusive_count = sum((file, end + 1) in start_frames for file, end in end_frames)
    return starts.is_frames and inclusive_count > exclusive_count
