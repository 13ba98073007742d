"""A sheet with a header, and typed access to its cells by column role."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..timelines.segments import REGION_COLUMNS
from . import numbers
from .annotation import Annotation, parse_region, validate_region
from .extra_columns import normalize_extra_columns
from .headings import TIME_ROLES, split_words
from .spreadsheets import Cell, Row, Sheet, cell_to_text

MAX_PREAMBLE_ROWS = 200
MISSING_VALUES = {"", "na", "n/a", "nan", "#n/a", "<na>", "null", "none", "-"}
_NUMERIC_ROLES = *TIME_ROLES, "fps", "confidence", *REGION_COLUMNS
_TOTAL_ROW_NAMES = ["total"], ["totals"], ["sum"], ["mean"], ["average"], ["grand", "total"]
_ZERO_DECIMALS = re.compile(r"^(-?[01])([.,]0*)?(e\+0+)?$")  # As in 1,0 and NumPy's 1.00e+00.


def normalize_cell(cell: Cell) -> str:
    """Return a cell as casefolded text, with 0, 1 and -1 stripped of their decimals."""
    return _ZERO_DECIMALS.sub(r"\1", " ".join(cell_to_text(cell).casefold().split()))


@dataclass
class Table:
    """The rows below a header, and the column index of each role that a reader uses."""

    sheet: Sheet
    preamble: list[Row]
    header: Row
    rows: list[Row]
    columns: dict[str, int]
    is_machine_written: bool = False  #: If so, "1,200" has decimals and not thousands.

    def __post_init__(self) -> None:
        self._decimal_marks: dict[str, str | None] = {}

    @cached_property
    def headings(self) -> list[str]:
        """The cells of the header as text."""
        return [unicodedata.normalize("NFC", cell_to_text(cell)) for cell in self.header.cells]

    def list_unused_columns(self) -> list[int]:
        """Return the indices of the columns that have a heading but no role."""
        used_columns = set(self.columns.values())
        return [i for i, heading in enumerate(self.headings) if heading and i not in used_columns]

    def get_heading(self, role: str) -> str:
        """Return the heading of the column with ``role``."""
        return self.headings[self.columns[role]]

    def get_values(self, column: int) -> list[str]:
        """Return the normalized cells of a column."""
        return [normalize_cell(row.cells[column]) for row in self.rows]

    def get_cell(self, row: Row, role: str) -> Cell:
        """Return a cell, or "" if no column has ``role``."""
        return row.cells[self.columns[role]] if role in self.columns else ""

    def get_text(self, row: Row, role: str) -> str | None:
        """Return a cell as text, or None if it is empty."""
        return unicodedata.normalize("NFC", cell_to_text(self.get_cell(row, role))) or None

    def get_number(self, row: Row, role: str) -> float | None:
        """Return a cell as a number, or None if it is missing. A clock time gives seconds."""
        cell = self.get_cell(row, role)
        if not isinstance(cell, str):
            return cell
        if cell.casefold() in MISSING_VALUES:
            return None
        try:
            return numbers.parse_number(cell, self._get_decimal_mark(role))
        except ValueError as error:
            problem = f"{self.get_heading(role)!r} is {cell!r}, which {error}"
            raise self.make_error(row, problem) from None

    def _get_decimal_mark(self, role: str) -> str | None:
        """Infer the decimal mark from ``role`` and ``_NUMERIC_ROLES``; None if it is ambiguous."""
        if role not in self._decimal_marks:
            roles = {role, *_NUMERIC_ROLES} & set(self.columns)
            cells = (self.get_cell(row, name) for name in roles for row in self.rows)
            texts = (cell for cell in cells if isinstance(cell, str))
            delimiter = ";" if self.is_machine_written else self.sheet.delimiter
            self._decimal_marks[role] = numbers.infer_decimal_mark(texts, delimiter)
        return self._decimal_marks[role]

    def require_number(self, row: Row, role: str) -> float:
        """Return a cell as a number, and raise an error if it is missing."""
        number = self.get_number(row, role)
        if number is None:
            raise self.make_error(row, f"{self.get_heading(role)!r} has no value")
        return number

    def require_text(self, row: Row, role: str) -> str:
        """Return a cell as text, and raise an error if it is empty."""
        text = self.get_text(row, role)
        if text is None:
            problem = f"{self.get_heading(role)!r} is empty; fill it in or delete the row"
            raise self.make_error(row, problem)
        return text

    def get_modifier(self, row: Row) -> str | None:
        """Join the modifier columns of BORIS or The Observer with "|", as BORIS stores them."""
        texts = [cell_to_text(row.cells[column]) for column in self._modifier_columns]
        return "|".join(texts).rstrip("|") or None

    @cached_property
    def _modifier_columns(self) -> list[int]:
        pattern = re.compile(r"modifiers?[ _#]*\d*", re.IGNORECASE)
        return [index for index, heading in enumerate(self.headings) if pattern.fullmatch(heading)]

    def make_annotation(self, row: Row) -> Annotation:
        """Return an annotation with everything that ``row`` states except its times and label."""
        roles = "subject", "tier", "rater", "group", "observation"
        texts: dict[str, Any] = {role: self.get_text(row, role) for role in roles}
        file = self.require_text(row, "file") if "file" in self.columns else None
        annotation = Annotation(self.sheet.format_location(row), file, **texts)
        annotation.variables = dict(zip(self.headings, map(cell_to_text, row.cells), strict=False))
        annotation.fps = self.get_number(row, "fps")
        if annotation.fps is not None and annotation.fps <= 0:
            raise self.make_error(row, f"the frame rate must be positive, got {annotation.fps:g}")
        coordinates = [self.get_number(row, role) for role in REGION_COLUMNS]
        region_text = self.get_text(row, "region")
        try:
            annotation.region = validate_region(coordinates) or parse_region(region_text or "")
        except ValueError as error:
            raise self.make_error(row, str(error)) from None
        annotation.region_name = None if annotation.region else region_text
        return annotation

    def add_extra_columns(self, annotations: Iterable[Annotation], columns: list[int]) -> None:
        """Make ``columns``, except the modifiers, the extra columns of this table's annotations."""
        headings = [self.headings[i] for i in columns if i not in self._modifier_columns]
        for annotation in annotations:
            cells = {heading: annotation.variables[heading] for heading in headings}
            annotation.extra_columns = normalize_extra_columns(cells)

    def make_error(self, row: Row, problem: str) -> ValueError:
        """Return a ValueError whose message starts with the location of ``row``."""
        return ValueError(f"{self.sheet.format_location(row)}: {problem}.")


def iter_header_candidates(sheet: Sheet) -> Iterator[tuple[int, list[Cell]]]:
    """Yield the index and the cells of each leading row that does not consist of numbers."""
    for index, row in enumerate(sheet.rows[:MAX_PREAMBLE_ROWS]):
        texts = (cell for cell in row.cells if isinstance(cell, str) and cell)
        if not all(map(numbers.is_numeric, texts)):
            yield index, row.cells


def make_table(
    sheet: Sheet,
    header_index: int,
    columns: Mapping[str, int | None],
    is_machine_written: bool = False,
) -> Table:
    """Collect the rows below a header, padded to its width. Roles that map to None are omitted."""
    header = sheet.rows[header_index]
    column_count = len(header.cells)
    used_columns = {role: column for role, column in columns.items() if column is not None}
    table = Table(sheet, sheet.rows[:header_index], header, [], used_columns, is_machine_written)
    for row in strip_footer(sheet.rows[header_index + 1 :]):
        if sheet.delimiter and any(cell != "" for cell in row.cells[column_count:]):
            raise table.make_error(
                row,
                f"it has more cells than the header; quote cells that contain {sheet.delimiter!r}",
            )
        cells = row.cells[:column_count] + [""] * (column_count - len(row.cells))
        if cells != header.cells:  # Concatenated tables repeat the header.
            table.rows.append(Row(row.number, cells))
    return table


def strip_footer(rows: list[Row]) -> list[Row]:
    """Remove the rows of totals below a table, and comments that follow an empty row."""
    stop = len(rows)
    while stop > 1 and _is_total_row(rows[stop - 1]):
        stop -= 1
    comment_start = stop
    while comment_start > 1 and _is_comment_row(rows[comment_start - 1]):
        comment_start -= 1
    if comment_start < stop and rows[comment_start].number > rows[comment_start - 1].number + 1:
        return rows[:comment_start]
    return rows[:stop]


def _is_total_row(row: Row) -> bool:
    return split_words(next(cell for cell in row.cells if cell != "")) in _TOTAL_ROW_NAMES


def _is_comment_row(row: Row) -> bool:
    """Return whether a row is a single cell of several words that is not a file name."""
    text, *other_texts = (cell_to_text(cell) for cell in row.cells if cell != "")
    return not other_texts and " " in text and not re.search(r"\.\w{2,4}$", text)
