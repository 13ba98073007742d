"""Read a table of videos or of arenas, whose other columns describe the recordings."""

from collections.abc import Mapping
from copy import replace
from pathlib import Path
from typing import Any

from .._utils.text import format_list
from ..timelines.segments import REGION_COLUMNS, as_rows, is_missing
from .annotation import Annotation, group_annotations, unify_spellings
from .extra_columns import find_constant_columns, normalize_extra_columns
from .headings import find_column, is_common_heading, match_roles
from .paths import is_path
from .spreadsheets import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, Cell, Row, Sheet, read_sheets
from .table import Table, iter_header_candidates, make_table
from .track_columns import resolve_track_source

_ROLES = "file", "subject", "group", "fps", "region"


def is_table(source: Any) -> bool:
    """Return whether ``source`` is the path of a spreadsheet, a DataFrame, or a list of rows."""
    if is_path(source):
        return Path(source).suffix.lower() in TEXT_SUFFIXES | WORKBOOK_SUFFIXES
    is_rows = isinstance(source, list) and bool(source) and isinstance(source[0], Mapping)
    return is_rows or hasattr(source, "columns")


def read_recording_table(source: Any, lists_videos: bool) -> tuple[list[Annotation], list[str]]:
    """Return one row for each video, arena and subject of a table, and the notes for the user.

    The rows keep only the extra columns that are constant for each of them. ``file`` is as written.
    """
    sheets = read_sheets(Path(source).expanduser()) if is_path(source) else [_make_sheet(source)]
    tables = [table for sheet in sheets if (table := _find_table(sheet, lists_videos))]
    rows = [_read_row(table, row) for table in tables for row in table.rows]
    if not rows:
        columns = "a column 'file'" if lists_videos else "the columns 'arena', 'x', 'y', 'width'"
        suffix = "" if lists_videos else " and 'height'"
        name = source if is_path(source) else "The table"
        raise ValueError(f"{name} must have a header with {columns}{suffix}, and rows below it.")
    notes = unify_spellings(rows)
    recordings = group_annotations(rows, "file", "region", "arena", "subject", "group").values()
    keys = find_constant_columns(recordings)
    merged_rows = []
    for members in recordings:
        cells = {key: value for row in members for key, value in row.extra_columns.items()}
        extra_columns = {key: cells[key] for key in keys if key in cells}
        merged_rows.append(replace(members[0], extra_columns=extra_columns))
    all_keys = dict.fromkeys(key for row in rows for key in row.extra_columns)
    if varying_keys := [key.removeprefix("source_") for key in all_keys if key not in keys]:
        notes.append(
            f"{sheets[0].path.name}: ignored the columns {format_list(map(repr, varying_keys))}, "
            "which have several values for one recording."
        )
    return merged_rows, notes


def _make_sheet(source: Any) -> Sheet:
    records = as_rows(source)
    keys = list(dict.fromkeys(key for record in records for key in record))
    lines = [keys, *([record.get(key) for key in keys] for record in records)]
    rows = [Row(number, list(map(_as_cell, line))) for number, line in enumerate(lines)]
    return Sheet(Path("the table"), None, [row for row in rows if any(row.cells)])


def _as_cell(value: Any) -> Cell:
    if is_missing(value):
        return ""
    return value if isinstance(value, float) else str(value)


def _find_table(sheet: Sheet, lists_videos: bool) -> Table | None:
    for index, headings in iter_header_candidates(sheet):
        roles = {role: columns[0] for role, columns in match_roles(headings).items()}
        has_file = "file" in roles and is_common_heading(headings[roles["file"]], "file")
        if not (has_file or lists_videos):  # In a table of arenas, "name" is not the video.
            roles.pop("file", None)
        has_rectangle = set(REGION_COLUMNS) <= set(roles)
        used_roles = [*_ROLES, *(REGION_COLUMNS if has_rectangle else ())]
        columns = {role: roles.get(role) for role in used_roles}
        has_arena = "arena" in normalize_extra_columns(dict.fromkeys(map(str, headings), "?"))
        if not (lists_videos or has_arena or "region" in roles):
            columns["region"] = find_column(headings, "name")
        has_location = has_arena or has_rectangle or columns["region"] is not None
        if "file" in roles or (has_location and not lists_videos):
            return make_table(sheet, index, columns)
    return None


def _read_row(table: Table, row: Row) -> Annotation:
    annotation = table.make_annotation(row)
    table.add_extra_columns([annotation], table.list_unused_columns())
    resolve_track_source(annotation, table.sheet.path.parent)
    is_region_a_name = annotation.region_name or "x" in table.columns
    if is_region_a_name and (name := table.get_text(row, "region")):
        annotation.extra_columns = {"arena": name, **annotation.extra_columns}
    return annotation
