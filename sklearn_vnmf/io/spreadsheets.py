"""Read the cells of a CSV, TSV, Excel or OpenDocument file."""

import csv
import datetime
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice, tee
from pathlib import Path
from typing import Any, NamedTuple

WORKBOOK_SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
TEXT_SUFFIXES = {".csv", ".tsv", ".tab", ".txt"}
#: The start of a text that a spreadsheet evaluates as a formula, with any escaping apostrophes.
FORMULA_PREFIX = re.compile(r"'* *[=+\-@\t\r\n]")
MAX_FILE_BYTES = 2**28
_DIALECT_SAMPLE_LENGTH = 20_000
_DELIMITERS = ",", ";", "\t", "|"
_ENCODINGS = (  # Unicode, and the regional encodings of Excel on Windows and macOS.
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "mac-roman"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("cp932", "cp949", "gb18030", "big5"),
)

#: Stripped text, or the value of a workbook's numeric cell.
type Cell = str | float


class Row(NamedTuple):
    """A non-empty row."""

    number: int  #: The row number that a spreadsheet displays, from 1.
    cells: list[Cell]


class Sheet(NamedTuple):
    """The rows of a text file, or of one sheet of a workbook."""

    path: Path
    title: str | None  #: The name of a workbook's sheet.
    rows: list[Row]
    delimiter: str | None = None

    def format_location(self, row: Row) -> str:
        """Return the file name, sheet title and row number, for a message."""
        sheet = "" if self.title is None else f", sheet {self.title}"
        return f"{self.path.name}{sheet}, row {row.number}"


def cell_to_text(cell: Cell) -> str:
    """Format a cell as a spreadsheet displays it, so that 3.0 becomes "3"."""
    return cell if isinstance(cell, str) else f"{cell:.15g}"


def check_file_size(path: Path) -> None:
    """Raise an error unless ``path`` is a file of at most ``MAX_FILE_BYTES``."""
    if not path.is_file():
        raise FileNotFoundError(f"The file {path} does not exist.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"{path} exceeds the size limit of {MAX_FILE_BYTES // 2**20} MiB.")


def read_sheets(path: Path) -> list[Sheet]:
    """Read a text file, or the visible sheets of a workbook."""
    check_file_size(path)
    return [sheet._replace(rows=list(rows)) for sheet, rows in stream_sheets(path)]


def stream_sheets(path: Path) -> list[tuple[Sheet, Iterator[Row]]]:
    """Return each sheet with an iterator of its rows. A text file of any size is read lazily."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        check_file_size(path)
        return [(sheet, iter(sheet.rows)) for sheet in _read_workbook(path)]
    encoding, delimiter = _detect_text_format(path)
    return [(Sheet(path, None, [], delimiter), _iter_text_rows(path, encoding, delimiter))]


def _detect_text_format(path: Path) -> tuple[str, str]:
    """Return the encoding and the delimiter."""
    import chardet
    import clevercsv

    with path.open("rb") as file:
        data = file.read(min(path.stat().st_size, MAX_FILE_BYTES + 1))
    detection = chardet.detect(data, max_bytes=MAX_FILE_BYTES, include_encodings=_ENCODINGS)
    if (encoding := detection["encoding"]) is None:
        raise ValueError(
            f"Expected an annotation file or a table, got the binary file {path}. "
            "A workbook must have its own suffix, such as .xlsx."
        )
    try:
        with path.open(encoding=encoding, newline="") as text_file:
            sample = "\n".join(text_file.read(_DIALECT_SAMPLE_LENGTH).splitlines())
        dialect = clevercsv.Detector().detect(sample, delimiters=_DELIMITERS) if sample else None
    except (UnicodeError, csv.Error, clevercsv.Error) as error:
        raise ValueError(f"{path} cannot be read as CSV: {error}.") from error
    return encoding, getattr(dialect, "delimiter", "") or ","


def _iter_text_rows(path: Path, encoding: str, delimiter: str) -> Iterator[Row]:
    try:
        with path.open(encoding=encoding, newline="") as file:
            records = _iter_records(file, delimiter, path)
            yield from _iter_rows(map(_unescape_formula, record) for record in records)
    except (UnicodeError, csv.Error) as error:
        raise ValueError(f"{path} cannot be read as CSV: {error}.") from error


def _iter_records(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[list[str]]:
    """Split lines into cells. Only a correctly quoted cell may span several lines."""
    make_reader = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    lines, line_copies = tee(lines)
    reader = make_reader(lines)
    first_line_index = 0
    for row_number, record in enumerate(reader, 1):
        record_lines = list(islice(line_copies, reader.line_num - first_line_index))
        if len(record_lines) > 1:
            try:
                next(make_reader(record_lines, strict=True))
            except csv.Error:
                raise ValueError(
                    f"{path.name}, row {row_number}: a quotation mark is not closed, so its "
                    "cell would include the following rows. Close it or remove it."
                ) from None
        yield record
        first_line_index = reader.line_num


def _unescape_formula(text: str) -> str:
    """Remove the apostrophe that prevents a spreadsheet from evaluating ``text``."""
    return text[1:] if text.startswith("'") and FORMULA_PREFIX.match(text) else text


def _read_workbook(path: Path) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    sheets = []
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            for metadata in workbook.sheets_metadata:
                is_visible = metadata.visible == SheetVisibleEnum.Visible
                if not is_visible or metadata.typ != SheetTypeEnum.WorkSheet:
                    continue
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
                values = sheet.to_python(skip_empty_area=False)
                if path.suffix.lower() != ".ods":  # calamine reports no merged cells for .ods.
                    _fill_merged_cells(values, sheet.merged_cell_ranges)
                sheets.append(Sheet(path, metadata.name, list(_iter_rows(values))))
    except (CalamineError, OSError) as error:
        raise ValueError(f"{path} cannot be read as a workbook: {error}.") from error
    return sheets


def _fill_merged_cells(values: list[list[Any]], merged_ranges: list[Any]) -> None:
    """Copy the value of each merged cell to all rows that it spans."""
    for (top, left), (bottom, _) in merged_ranges:
        for row in values[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = values[top][left]


def _iter_rows(values: Iterable[Iterable[Any]]) -> Iterator[Row]:
    rows = (Row(number, list(map(_value_to_cell, row))) for number, row in enumerate(values, 1))
    return (row for row in rows if any(cell != "" for cell in row.cells))


def _value_to_cell(value: Any) -> Cell:
    if isinstance(value, str):
        return value.strip().strip("\ufeff\u200b")
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return str(value)
