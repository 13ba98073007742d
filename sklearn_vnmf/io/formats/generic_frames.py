"""Generic tables with a row per frame, and a label column or a column for each behaviour."""

import numpy as np

from .. import numbers
from ..annotation import Annotation
from ..context import ReadContext, ReadOptions
from ..frame_labels import (
    BACKGROUND_NAMES,
    BINARY_VALUES,
    FLAG_VALUES,
    TRUE_VALUES,
    indicators_to_annotations,
    read_binary_indicators,
    read_label_indicators,
    split_series,
)
from ..spreadsheets import cell_to_text
from ..table import Table, normalize_cell
from ..time_columns import TimeColumn, read_time_columns

#: A column with more distinct values than this besides 0 and 1 is a measurement, such as a speed.
_MAX_INVALID_VALUES = 2


def read_frame_table(table: Table, context: ReadContext) -> list[Annotation]:
    """Read the bouts. The other columns that are constant in each video become extra columns."""
    series = split_series(table)
    constant_columns = [
        column
        for column in table.list_unused_columns()
        if table.headings[column].casefold() not in BACKGROUND_NAMES
        and _is_constant_per_series(table, column, series)
    ]
    if "label" in table.columns:
        behaviour_columns = []
        indicators = read_label_indicators(table, table.columns["label"], context)
    else:
        behaviour_columns = _select_behaviour_columns(table, constant_columns, context)
        indicators = read_binary_indicators(table, behaviour_columns)
    times = _read_row_times(table, context.options)
    annotations = indicators_to_annotations(table, indicators, times, context)
    extra_columns = [column for column in constant_columns if column not in behaviour_columns]
    table.add_extra_columns(annotations, extra_columns)
    return annotations


def _is_constant_per_series(table: Table, column: int, series: list[np.ndarray]) -> bool:
    return all(
        normalize_cell(table.rows[index].cells[column])
        == normalize_cell(table.rows[indices[0]].cells[column])
        for indices in series
        for index in indices
    )


def _select_behaviour_columns(
    table: Table, constant_columns: list[int], context: ReadContext
) -> list[int]:
    """Return the binary columns, and those that a few invalid values keep from being binary."""
    columns = []
    for column in table.list_unused_columns():
        heading, values = table.headings[column], set(table.get_values(column))
        invalid_values = values - BINARY_VALUES
        if heading.casefold() in BACKGROUND_NAMES or values.isdisjoint(FLAG_VALUES):
            continue
        if invalid_values and (
            len(invalid_values) > _MAX_INVALID_VALUES or values <= invalid_values | TRUE_VALUES
        ):
            continue
        if values & TRUE_VALUES and column in constant_columns:
            context.notes.append(
                f"{table.sheet.path.name}: the column {heading!r} is constant within each video, "
                "so it is not read as a behaviour."
            )
        else:
            columns.append(column)
    return columns


def _read_row_times(table: Table, options: ReadOptions) -> TimeColumn | None:
    """Read the times of a table with a row per frame. Frames may count from 0 or from 1."""
    if "time" not in table.columns:
        _check_no_increasing_column(table)
        return None
    for row in table.rows:
        table.require_number(row, "time")
    (times,) = read_time_columns(table, ["time"], options)
    for indices in split_series(table):
        if times.is_frames and times.values[indices[0]] == 1:
            times.values[indices] -= 1
    return times


def _check_no_increasing_column(table: Table) -> None:
    """Raise an error if a column with an unknown heading may hold the time of each row."""
    rows = [table.rows[index] for index in split_series(table)[0]]
    for column in table.list_unused_columns():
        texts = [cell_to_text(row.cells[column]) for row in rows]
        if len(texts) > 2 and all(map(numbers.is_numeric, texts)):
            decimal_mark = numbers.infer_decimal_mark(texts, table.sheet.delimiter) or "."
            if (np.diff([numbers.parse_number(text, decimal_mark) for text in texts]) > 0).all():
                raise table.make_error(
                    table.header,
                    f"{table.headings[column]!r} increases from row to row. Name it 'time (s)' or "
                    "'frame' if it is one of them, and otherwise remove it",
                )
