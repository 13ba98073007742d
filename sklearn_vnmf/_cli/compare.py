"""The command ``compare``."""

import os
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._utils.text import format_list
from ..datasets._preview import PREVIEW_SUFFIXES
from ..io.headings import find_column
from ..io.spreadsheets import read_sheets
from ..io.table import Table, iter_header_candidates, make_table
from ..metrics import compare_conditions
from ..metrics._conditions import IDENTITY_COLUMNS, STRATUM_COLUMNS
from ..plotting import ConditionDisplay
from .figures import write_panels
from .formatting import Block, blocks_to_text
from .outputs import Output, check_outputs

_DEFAULT_MEASURES = "distance", "total_duration"
_HEADINGS = {"n_animals": "animals", "mean": "mean", "low": "95% CI from", "high": "to"}


def run_command(options: Namespace) -> None:
    """Print the mean and the confidence interval of each condition, and draw them."""
    outputs = [Output("--output", options.output, PREVIEW_SUFFIXES)] if options.output else []
    check_outputs(outputs, options.tables, options.overwrite)
    tables = [_find_table(Path(path).expanduser(), options.by) for path in options.tables]
    default_measures = [name for name in _DEFAULT_MEASURES if name in tables[0].columns]
    measures = options.measure or default_measures[:1]
    if not measures:
        raise ValueError(f"Name the columns of {options.tables[0]} to compare with --measure.")
    rows = [row for table in tables for row in _read_rows(table, measures, options)]
    parameters = {"by": options.by, "animal": options.animal, "label": options.label}
    summaries = {measure: compare_conditions(rows, measure, **parameters) for measure in measures}
    if options.output:
        write_panels(options.output, [ConditionDisplay(rows, m, **parameters) for m in measures])
    print(blocks_to_text([_format_summary(*item) for item in summaries.items()]))


def _find_table(path: Path, condition_columns: Sequence[str]) -> Table:
    """Return the table under the first header with a condition, or else under the widest one."""
    headers = [
        (find_column(cells, *condition_columns) is not None, len(cells), -index, sheet)
        for sheet in read_sheets(path)
        for index, cells in iter_header_candidates(sheet)
    ]
    if not headers:
        raise ValueError(f"{path.name} has no header.")
    *_, negative_index, sheet = max(headers, key=lambda header: header[:3])
    table = make_table(sheet, -negative_index, {}, is_machine_written=True)
    if not table.rows:
        raise ValueError(f"{path.name} has a header, but no rows below it.")
    table.columns = {heading: index for index, heading in enumerate(table.headings) if heading}
    for name in *_DEFAULT_MEASURES, *STRATUM_COLUMNS, *IDENTITY_COLUMNS, "unit":
        if (index := find_column(table.headings, name)) is not None:  # In any spelling.
            table.columns[name] = index
    return table


def _read_rows(table: Table, measures: Sequence[str], options: Namespace) -> list[dict[str, Any]]:
    """Return the rows as text, with numbers in the columns ``measures`` and ``bin_start``."""
    for name in *measures, *options.by, *(options.animal or ()):
        if (index := find_column(table.headings, name)) is None:
            raise ValueError(
                f"{table.sheet.path.name} has no column {name!r}, only "
                f"{format_list(table.headings, 60)}."
            )
        table.columns[name] = index
    numeric_columns = [name for name in (*measures, "bin_start") if name in table.columns]
    rows: list[dict[str, Any]] = []
    for row in table.rows:
        values = {name: table.get_text(row, name) for name in table.columns}
        if file := values.get("file"):  # Tables in two directories may each name a "1.mp4".
            values["file"] = os.path.abspath(table.sheet.path.parent / file)
        rows.append(values | {name: table.get_number(row, name) for name in numeric_columns})
    return rows


def _format_summary(measure: str, summary: list[dict[str, Any]]) -> Block:
    strata = {name: name for name in STRATUM_COLUMNS if name in summary[0]}
    headings = {"condition": measure} | strata | _HEADINGS
    return [tuple(headings.values()), *(tuple(row[key] for key in headings) for row in summary)]
