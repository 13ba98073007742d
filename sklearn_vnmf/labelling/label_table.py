"""Conversion between ``Labels`` and the table of intervals that ``train`` reads."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..clips.clip import Clip
from ..io.annotation import Annotation
from ..io.context import ReadOptions
from ..io.extra_columns import get_extra_columns, get_subject_name
from ..io.formats import generic
from ..io.headings import parse_unit
from ..io.paths import get_portable_path, parse_path
from ..io.reading import find_tables, read_sources
from ..io.spreadsheets import Row, cell_to_text, read_sheets
from ..io.table import Table
from ..io.table_writer import serialize_table
from ..io.track_columns import make_portable_columns
from ..timelines.labels import casefold_name
from ..timelines.segments import (
    BACKGROUND,
    REGION_COLUMNS,
    UNSCORED,
    is_missing,
    region_to_columns,
)
from .labels import LabelRow, Labels
from .recording import Recording
from .row_matching import check_rows, match_rows

_MAIN_COLUMNS = "file", "start", "end", "label"
#: A behaviour without labels is stored in a row that has only this cell, which the readers skip.
_UNUSED_COLUMN = "unused behaviour"

#: The heading of each column. A key is the column's role or, if it has none, its heading.
type Headings = Mapping[str, str]


class LabelTable(NamedTuple):
    """The result of reading a label file."""

    labels: Labels
    headings: Headings
    notes: list[str]  #: Warnings for the user.


def read_label_table(path: Path, recordings: Sequence[Recording]) -> LabelTable:
    """Read the labels of ``recordings``. A missing file, or one without rows, has none.

    A file that could not be written back without a loss raises a ValueError.
    """
    headings: Headings = {key: key for key in _MAIN_COLUMNS}
    entries: list[tuple[LabelRow, Annotation | None]] = []
    notes: list[str] = []
    if not _is_empty(path):
        table = _find_interval_table(path)
        headings = _get_headings(table)
        entries, notes = _read_rows(table, list(headings))
    unused_behaviours = [row.cells[_UNUSED_COLUMN] for row, _ in entries if _is_declaration(row)]
    entries = [entry for entry in entries if not _is_declaration(entry[0])]

    annotations = [annotation for _, annotation in entries if annotation is not None]
    rows_by_source = {annotation.source: row for row, annotation in entries if annotation}
    rows, default_cells = [], []
    for recording, members in zip(recordings, match_rows(annotations, recordings), strict=True):
        notes += check_rows(recording, members)
        recording_rows = [rows_by_source.pop(member.source) for member in members]
        cells = _get_clip_cells(recording.clip, path) | _find_constant_cells(recording_rows)
        unreviewed_row = LabelRow(0.0, recording.video_duration, UNSCORED, cells)
        rows.append(tuple(recording_rows or [unreviewed_row]))
        default_cells.append(cells)
    other_rows = [row for row, entry in entries if entry is None or entry.source in rows_by_source]
    if rows_by_source:
        notes.append(
            f"{path.name} has {len(rows_by_source)} rows of recordings that are not open. They are "
            "kept, but this model does not learn from them."
        )
    names = {*unused_behaviours, *(row.label for row, _ in entries)} - {None, BACKGROUND, UNSCORED}
    behaviours = tuple(sorted(map(str, names), key=casefold_name))
    labels = Labels(behaviours, tuple(rows), tuple(default_cells), tuple(other_rows))
    return LabelTable(labels, headings, notes)


def serialize_labels(labels: Labels, headings: Headings, path: Path) -> bytes:
    """Return the content of the label file. Recordings without reviewed time are omitted."""
    rows = [
        row
        for rows, cells in zip(labels.rows, labels.default_cells, strict=True)
        if not _is_unreviewed(rows, cells)
        for row in rows
    ]
    records = [_row_to_record(row) for row in (*rows, *labels.other_rows)]
    unused_behaviours = [name for name in labels.behaviours if name not in labels.used_labels]
    records += [{_UNUSED_COLUMN: name} for name in unused_behaviours]

    keys = dict.fromkeys([*headings, *(key for record in records for key in record)])
    headings = {key: headings.get(key, key) for key in keys}
    if not unused_behaviours:
        headings.pop(_UNUSED_COLUMN, None)
    if "fps" in headings:  # Integers under a heading without a unit would be ambiguous.
        headings |= {"start": "start (s)", "end": "end (s)"}
    table = [{heading: record.get(key) for key, heading in headings.items()} for record in records]
    return serialize_table(table, path) if table else b""


def _is_unreviewed(rows: Sequence[LabelRow], cells: Mapping[str, str]) -> bool:
    return len(rows) == 1 and rows[0].label == UNSCORED and rows[0].cells == cells


def _row_to_record(row: LabelRow) -> dict[str, Any]:
    if row.label is None:
        return dict(row.cells)
    return {"start": row.start, "end": row.end, "label": row.label, **row.cells}


def _is_declaration(row: LabelRow) -> bool:
    return row.label is None and list(row.cells) == [_UNUSED_COLUMN]


def _is_empty(path: Path) -> bool:
    """Return whether ``path`` is missing, or has at most the header of a table of labels."""
    if not (path.exists() and path.stat().st_size):
        return True
    (sheet,) = read_sheets(path)
    return not sheet.rows or (len(sheet.rows) == 1 and generic.find_table(sheet) is not None)


def _find_interval_table(path: Path) -> Table:
    ((table, module),) = find_tables(path)
    has_columns = module is generic and set(_MAIN_COLUMNS) <= set(table.columns)
    if not has_columns or any(
        parse_unit(table.get_heading(role)) not in (None, "seconds") for role in ("start", "end")
    ):
        raise ValueError(
            f"{path} must have the columns file, start, end and label, with times in seconds. "
            "Choose another file, or convert it with datasets.write_annotations."
        )
    row_numbers = {row.number for row in (table.header, *table.rows)}
    for row in table.sheet.rows:
        if row.number not in row_numbers:
            problem = "it is a title, a total or a comment, which saving would remove; delete it"
            raise table.make_error(row, problem)
    for row in table.rows:
        if table.get_text(row, "confidence"):
            problem = "it has a confidence, so it is a prediction and no label. Choose another file"
            raise table.make_error(row, problem)
    return table


def _get_headings(table: Table) -> Headings:
    """Return the headings. One that is empty or repeated gets the number of its column."""
    roles = {column: role for role, column in table.columns.items()}
    headings: dict[str, str] = {}
    for column, heading in enumerate(table.headings):
        is_ambiguous = heading in (*table.headings[:column], *table.columns)
        if column not in roles and (is_ambiguous or not heading):
            heading = f"{heading} column {column + 1}".strip()
        headings[roles.get(column, heading)] = heading
    return headings


def _read_rows(
    table: Table, keys: list[str]
) -> tuple[list[tuple[LabelRow, Annotation | None]], list[str]]:
    """Return each row with its annotation, which is None if it names no video, and the notes."""
    annotations: list[Annotation] = []
    notes: list[str] = []
    if any(table.get_text(row, role) for row in table.rows for role in _MAIN_COLUMNS):
        annotations, notes = read_sources(table.sheet.path, ReadOptions())
    annotations_by_source = {annotation.source: annotation for annotation in annotations}
    entries = []
    for row in table.rows:
        annotation = annotations_by_source.get(table.sheet.format_location(row))
        label_row = LabelRow(0.0, 0.0, None, _read_cells(table, row, keys))
        if annotation is not None and table.get_text(row, "start"):
            label = annotation.label or BACKGROUND
            label_row = LabelRow(annotation.start, annotation.end, label, label_row.cells)
        entries.append((label_row, annotation))
    return entries, notes


def _read_cells(table: Table, row: Row, keys: list[str]) -> dict[str, str]:
    cells: dict[str, Any] = dict(zip(keys, row.cells, strict=True))
    for role in {"fps", *REGION_COLUMNS} & set(table.columns):  # They may have decimal commas.
        cells[role] = table.get_number(row, role)
    return _format_cells({key: cells[key] for key in keys if key not in _MAIN_COLUMNS[1:]})


def _format_cells(cells: Mapping[str, Any]) -> dict[str, str]:
    return {key: cell_to_text(value) for key, value in cells.items() if not is_missing(value)}


def _get_clip_cells(clip: Clip, path: Path) -> dict[str, str]:
    file = get_portable_path(clip.source, path.parent)
    is_unicode = file.encode(errors="replace").decode() == file
    if not is_unicode or parse_path(file).name != Path(file).name:
        raise ValueError(
            f"{path.name} cannot store the name {file!r}, which has a backslash or is not valid "
            "Unicode. Rename the video."
        )
    cells = {
        "file": file,
        "subject": get_subject_name(clip),
        "group": clip.metadata.get("group"),
        "fps": clip.fps,
        **region_to_columns(clip.region),
        **make_portable_columns(get_extra_columns(clip), path.parent),
    }
    return _format_cells(cells)


def _find_constant_cells(rows: Sequence[LabelRow]) -> dict[str, str]:
    """Return the cells that all ``rows`` have, such as a treatment that the user has added."""
    cells = rows[0].cells if rows else {}
    return {
        key: value
        for key, value in cells.items()
        if all(row.cells.get(key) == value for row in rows)
    }
