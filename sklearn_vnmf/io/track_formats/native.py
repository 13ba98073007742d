"""The table of ``write_tracks``, with one row per subject and frame."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np

from ..annotation import Region, parse_region
from ..extra_columns import map_extra_headings
from ..headings import find_column, is_common_heading, match_roles
from ..spreadsheets import Row, Sheet, cell_to_text
from ..table import Table
from ..track_columns import TRACK_COLUMNS
from ..track_entries import DEFAULT_SUBJECT, SubjectRows, TrackEntry, assemble_tracks
from .batches import iter_batches, parse_numbers

#: The headings of each numeric column, in the order of ``SubjectRows``.
_NUMBER_HEADINGS = {
    "frame": ["frame", "frame index", "frame number"],
    "x": ["x", "x (px)"],
    "y": ["y", "y (px)"],
    "heading": ["heading", "heading (degrees)", "heading (deg)"],
    "body_length": ["body_length", "body_length (px)"],
    "body_width": ["body_width", "body_width (px)"],
    "time": ["time", "time (s)", "time (seconds)"],
}


def is_header(row: Row) -> bool:
    """Return whether ``row`` has the headings of the frame and the position."""
    columns = (find_column(row.cells, *_NUMBER_HEADINGS[role]) for role in ("frame", "x", "y"))
    return None not in columns


def read_table(sheet: Sheet, header: Row, rows: Iterable[Row]) -> list[TrackEntry]:
    """Return an entry for each video and arena. Extra columns that vary over time are ignored."""
    columns = _find_columns(header)
    extra_columns = _find_extra_columns(header, columns.values())
    batches = defaultdict(list)
    first_rows: dict[tuple[str | None, ...], Row] = {}
    regions = {}
    for table in iter_batches(sheet, header, rows, columns):
        row_indices = defaultdict(list)
        for row_index, row in enumerate(table.rows):
            file, subject = (
                table.require_text(row, role) if role in table.columns else None
                for role in ("file", "subject")
            )
            key = file, table.get_text(row, "arena"), subject or DEFAULT_SUBJECT
            row_indices[key].append(row_index)
            if key not in first_rows:
                regions[key[:2]] = _read_region(table, row)
            first_cells = first_rows.setdefault(key, row).cells
            for index in [i for i in extra_columns if row.cells[i] not in (first_cells[i], "")]:
                del extra_columns[index]
        values = parse_numbers(table, list(_NUMBER_HEADINGS))
        for row_index in np.flatnonzero(np.isnan(values[:, 0])).tolist():
            table.require_number(table.rows[row_index], "frame")
        for key, indices in row_indices.items():
            batches[key].append(values[indices])

    keys_by_arena = defaultdict(list)
    for key in batches:
        keys_by_arena[key[:2]].append(key)
    entries = []
    for (file, arena), keys in keys_by_arena.items():
        subjects, metadata = {}, {}
        for key in keys:
            values, cells = np.concatenate(batches.pop(key)), first_rows[key].cells
            subjects[key[2]] = SubjectRows(values[:, 0], values[:, 1:])
            metadata[key[2]] = {
                name: cell_to_text(cells[index]) or None for index, name in extra_columns.items()
            }
        tracks = assemble_tracks(subjects, sheet.path)
        entries.append(TrackEntry(tracks, file, arena, regions[file, arena], metadata))
    return entries


def _read_region(table: Table, row: Row) -> Region | None:
    try:
        return parse_region(table.get_text(row, "region") or "")
    except ValueError as error:
        raise table.make_error(row, str(error)) from None


def _find_extra_columns(header: Row, used_indices: Collection[int | None]) -> dict[int, str]:
    """Return the heading that results use for each other column, by its index."""
    headings = {
        index: cell_to_text(heading)
        for index, heading in enumerate(header.cells)
        if heading != "" and index not in used_indices
    }
    new_headings = map_extra_headings(headings.values()) | {"group": "group"}
    return {
        index: new_headings[heading]
        for index, heading in headings.items()
        if new_headings[heading] not in ("arena", *TRACK_COLUMNS)
    }


def _find_columns(header: Row) -> dict[str, int | None]:
    columns = {role: find_column(header.cells, *names) for role, names in _NUMBER_HEADINGS.items()}
    synonyms = match_roles(header.cells)
    columns |= {role: find_column(header.cells, role) for role in ("arena", "region")}
    for role in "file", "subject":
        indices = (i for i in synonyms.get(role, []) if is_common_heading(header.cells[i], role))
        columns[role] = next(indices, None)
    return columns
