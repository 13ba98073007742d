"""Results on standard output, as text, CSV or JSON."""

import csv
import json
import math
import sys
from collections.abc import Sequence
from typing import Any

from tqdm.auto import tqdm

from ..io.table_writer import escape_formula
from .messages import escape_text

#: Lines of text, or a table whose first row is its header.
type Block = Sequence[str] | Sequence[tuple[Any, ...]]


def format_cell(value: Any) -> str:
    """Format a table cell, with two decimals for a float."""
    if not isinstance(value, float):
        return str(value)
    return "-" if math.isnan(value) else f"{value:.2f}"


def blocks_to_text(blocks: Sequence[Block]) -> str:
    """Format blocks for a terminal."""
    return "\n\n".join(
        "\n".join(map(escape_text, block) if isinstance(block[0], str) else _align_table(block))
        for block in blocks
    )


def _align_table(table: Any) -> list[str]:
    rows = [[escape_text(format_cell(cell)) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for name, *values in rows:
        cells = [name.ljust(widths[0]), *map(str.rjust, values, widths[1:], strict=True)]
        lines.append("  ".join(cells))
    return lines


class RowPrinter:
    """Prints rows one at a time. A missing value is "-", an empty cell or null."""

    def __init__(self, output_format: str) -> None:
        self.output_format = output_format
        self._row_count = 0
        self._header: list[str] = []

    def print_row(self, row: dict[str, Any]) -> None:
        """Print a row above any progress bar."""
        row = round_row(row)
        self._header = self._header or list(row)
        # The track file of a later video may have other extra columns.
        values = [row.get(key) for key in self._header]
        with tqdm.external_write_mode():
            if self.output_format == "json":
                print("," if self._row_count else "[", json.dumps(row))
            elif self.output_format == "csv":
                writer = csv.writer(sys.stdout, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
                if self._row_count == 0:
                    writer.writerow(map(escape_formula, self._header))
                writer.writerow(map(escape_formula, values))
            else:
                cells = ("-" if value is None else escape_text(value) for value in values)
                print(*cells, sep="\t")
            sys.stdout.flush()
        self._row_count += 1

    def close(self) -> None:
        """Close the JSON array, so that it is valid even after an interrupt."""
        if self.output_format == "json":
            print("]" if self._row_count else "[]")


def round_row(row: dict[str, Any]) -> dict[str, Any]:
    """Round a row's floats to three decimals, and replace NaN by None."""
    return {key: _round_cell(value) for key, value in row.items()}


def _round_cell(value: Any) -> Any:
    if isinstance(value, float):
        return None if math.isnan(value) else round(value, 3)
    return value
