"""Serialize rows as CSV, TSV or Excel, without turning any text into a formula."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..timelines.segments import is_missing
from .spreadsheets import FORMULA_PREFIX

TABLE_SUFFIXES = ".csv", ".tsv", ".xlsx"
MAX_EXCEL_ROWS = 1_048_576
_MAX_EXCEL_CELL_LENGTH = 32_767


def escape_formula(value: Any) -> Any:
    """Prefix an apostrophe to a text that a spreadsheet would evaluate as a formula."""
    return f"'{value}" if isinstance(value, str) and FORMULA_PREFIX.match(value) else value


def serialize_table(rows: Sequence[Mapping[str, Any]], path: Path) -> bytes:
    """Return the file content for ``rows``, in the format of the suffix of ``path``."""
    suffix = path.suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise ValueError(f"path must end in .csv, .tsv or .xlsx, got {path.name!r}.")
    header = list(dict.fromkeys(key for row in rows for key in row))
    records: list[list[Any]] = [list(map(str, header))]
    records += [[_normalize_value(row.get(key)) for key in header] for row in rows]
    if suffix == ".xlsx":
        return _serialize_workbook(records)
    buffer = io.StringIO()
    delimiter = "," if suffix == ".csv" else "\t"
    writer = csv.writer(buffer, delimiter=delimiter, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows(map(escape_formula, record) for record in records)
    text = buffer.getvalue()
    # Without a byte-order mark, Excel assumes the legacy Windows encoding.
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def _normalize_value(value: Any) -> Any:
    """Convert ``value`` to None, a finite number or a string."""
    value = value.item() if isinstance(value, np.generic) else value
    if is_missing(value):
        return None
    return value if isinstance(value, int | float) and math.isfinite(value) else str(value)


def _serialize_workbook(records: list[list[Any]]) -> bytes:
    import xlsxwriter

    max_length = max((len(str(value)) for record in records for value in record), default=0)
    if len(records) > MAX_EXCEL_ROWS or max_length > _MAX_EXCEL_CELL_LENGTH:
        raise ValueError(
            f"Excel allows {MAX_EXCEL_ROWS} rows and {_MAX_EXCEL_CELL_LENGTH} characters per "
            f"cell, got {len(records)} and {max_length}. Write a .csv file instead."
        )
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        for row_index, record in enumerate(records):
            for column_index, value in enumerate(record):
                if isinstance(value, str):
                    sheet.write_string(row_index, column_index, value)
                elif value is not None:
                    sheet.write(row_index, column_index, value)
        sheet.freeze_panes(1, 0)
        sheet.autofit()
    return buffer.getvalue()
