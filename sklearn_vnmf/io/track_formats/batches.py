"""Convert the cells of a long table to arrays, one batch of rows at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import batched

import numpy as np

from ..spreadsheets import Row, Sheet
from ..table import Table, make_table

_BATCH_ROWS = 10_000


def iter_batches(
    sheet: Sheet, header: Row, rows: Iterable[Row], columns: Mapping[str, int | None]
) -> Iterator[Table]:
    """Yield the ``rows`` below ``header`` as tables whose ``columns`` have roles."""
    for batch in batched(rows, _BATCH_ROWS, strict=False):
        yield make_table(sheet._replace(rows=[header, *batch]), 0, columns, is_machine_written=True)


def parse_numbers(table: Table, roles: Sequence[str]) -> np.ndarray:
    """Return the columns with ``roles``, with NaN for empty cells and for absent columns."""
    values = np.full((len(table.rows), len(roles)), np.nan)
    columns = {index: role for index, role in enumerate(roles) if role in table.columns}
    with suppress(ValueError):  # The cells are plain numbers, unless a spreadsheet rewrote them.
        for index, role in columns.items():
            column = table.columns[role]
            cells = (row.cells[column] for row in table.rows)
            values[:, index] = [np.nan if cell == "" else float(cell) for cell in cells]
        if not np.isinf(values).any():
            return values
    for index, role in columns.items():
        values[:, index] = [table.get_number(row, role) for row in table.rows]
    return values
