"""Find the header of a generic table, and assign a role to each column that its layout uses."""

from copy import replace

from ..._utils.text import format_list
from ...timelines.segments import REGION_COLUMNS
from .. import numbers
from ..events import STATUSES
from ..frame_labels import BINARY_VALUES, FALSE_VALUES, FLAG_VALUES, has_regular_steps
from ..headings import (
    TIME_ROLES,
    is_common_heading,
    is_unit_row,
    match_roles,
    normalize_heading,
    parse_unit,
)
from ..spreadsheets import Row, Sheet, cell_to_text
from ..table import MAX_PREAMBLE_ROWS, Table, iter_header_candidates, make_table, normalize_cell

_BINARY_TABLE_ROLES = "file", "time", "fps", "group", "subject", "rater"

type Roles = dict[str, list[int]]


def find_table(sheet: Sheet) -> Table | None:
    """Find a header with a label column or, failing that, with a binary column."""
    for index, headings in iter_header_candidates(sheet):
        roles = match_roles(headings)
        if "label" in roles and {"file", "start", "time"} & set(roles):
            table = _make_table(sheet, index, roles)
            binary_table = _as_binary_table(table, roles)
            return binary_table or _assign_roles(table, _select_roles(table, roles))
    for index, _ in iter_header_candidates(sheet):
        if _is_binary_header(sheet.rows[index], sheet.rows[index + 1 : index + MAX_PREAMBLE_ROWS]):
            return _assign_binary_roles(_make_table(sheet, index, {"time": []}))
    return None


def make_header_error(sheets: list[Sheet], name: str) -> ValueError:
    """Return the error for a file in which no sheet has a known header."""
    rows = [row for sheet in sheets for row in sheet.rows[:MAX_PREAMBLE_ROWS]]
    if not rows:
        return ValueError(f"{name} is empty.")
    best_row = max(rows, key=lambda row: len(match_roles(row.cells)))
    cells = format_list(
        (repr(cell_to_text(cell)[:40]) for cell in best_row.cells if cell != ""), 12
    )
    return ValueError(
        f"{name} has no header with the columns 'file' and 'label' (and 'start' and 'end', for "
        "recordings), nor a column of 0 and 1 for each behaviour. "
        f"Row {best_row.number} has {cells}."
    )


def _make_table(sheet: Sheet, header_index: int, roles: Roles) -> Table:
    """Return a table without roles. A row of units is appended to the time columns' headings."""
    table = make_table(sheet, header_index, {})
    if {"start", "time"} & set(roles) and table.rows and is_unit_row(table.rows[0].cells):
        units, headings = table.rows.pop(0).cells, list(table.header.cells)
        time_roles = match_roles(headings)
        for column in {column for role in TIME_ROLES for column in time_roles.get(role, [])}:
            headings[column] = f"{headings[column]} {units[column]}".strip(" -")
        table.header = table.header._replace(cells=headings)
    return table


def _select_roles(table: Table, roles: Roles) -> Roles:
    """Keep the roles that the table's layout uses, so that no other column is interpreted."""

    def has_common_heading(role: str) -> bool:
        return any(is_common_heading(table.headings[i], role) for i in roles.get(role, []))

    roles = dict(roles)
    statuses = (value for column in roles.get("status", []) for value in table.get_values(column))
    has_stops = "STOP" in map(STATUSES.get, statuses)
    has_end = has_common_heading("end")
    if not (has_end or has_stops or _repeats_files(table)):
        roles.pop("time", None)  # A table of clips may number its rows, or date each clip.
    has_length = has_end or has_common_heading("duration")
    if "start" not in roles and has_common_heading("time") and has_length and not has_stops:
        roles["start"] = roles["time"]
    unused_roles = {"modifier"}
    if "start" in roles:
        unused_roles |= {"time", "duration"} if "end" in roles else {"time"}
    else:
        unused_roles |= {"duration", "status", "end"} if "time" in roles else {"duration", "status"}
    if not set(REGION_COLUMNS) <= set(roles):
        unused_roles |= set(REGION_COLUMNS)
    return {role: columns for role, columns in roles.items() if role not in unused_roles}


def _repeats_files(table: Table) -> bool:
    """Return whether there is no file column, or one with at least two rows per file."""
    columns = match_roles(table.headings).get("file")
    return not columns or 2 * len(set(table.get_values(columns[0]))) <= len(table.rows)


def _assign_roles(table: Table, roles: Roles) -> Table:
    """Choose one column for each role. Two different candidates raise an error."""
    chosen_columns = {}
    for role, columns in roles.items():
        if role in TIME_ROLES:  # One time may be given in several units.
            columns = sorted(columns, key=lambda i: parse_unit(table.headings[i]) == "frames")
            heading = normalize_heading(table.headings[columns[0]])
            columns = [i for i in columns if normalize_heading(table.headings[i]) == heading]
        first, *others = columns
        if any(row.cells[first] != row.cells[other] for other in others for row in table.rows):
            names = " and ".join(repr(table.headings[column]) for column in columns)
            problem = f"the columns {names} could each be the {role}; name only one {role!r}"
            raise table.make_error(table.header, problem)
        chosen_columns[role] = first
    return replace(table, columns=chosen_columns)


def _is_binary(values: set[str]) -> bool:
    return values <= BINARY_VALUES and not values.isdisjoint(FLAG_VALUES)


def _assign_binary_roles(table: Table) -> Table:
    """Assign the roles of a table that has a column per behaviour, such as "rat" or "clip"."""
    headings = list(table.headings)
    for role, columns in match_roles(headings).items():
        for column in columns:
            values = set(table.get_values(column))
            is_identifier = headings[column].casefold() == role or role == "time"
            if _is_binary(values) and len(values) > 1 and not is_identifier:
                headings[column] = ""
    roles = match_roles(headings)
    return _assign_roles(
        table, {role: roles[role] for role in _BINARY_TABLE_ROLES if role in roles}
    )


def _as_binary_table(table: Table, roles: Roles) -> Table | None:
    """Return a table with a column per behaviour, if the apparent label column is not one.

    That column may be a behaviour, such as "activity", or constant metadata, such as "type".
    """
    label_column = roles["label"][0]
    label_heading = table.headings[label_column]
    values = [set(table.get_values(column)) for column in range(len(table.headings))]
    binary_columns = {
        i for i, heading in enumerate(table.headings) if heading and _is_binary(values[i])
    }
    is_metadata = len(values[label_column]) == 1 and not is_common_heading(label_heading, "label")
    has_evidence = len(binary_columns) > 1 or values[label_column] & FALSE_VALUES
    is_behaviour = label_column in binary_columns and has_evidence
    if not (is_behaviour or is_metadata):
        return None
    if normalize_heading(label_heading) in ("label", "class"):
        binary_columns.remove(label_column)  # Its 0 and 1 are class names.
    interval_columns = {*roles.get("start", []), *roles.get("end", [])}
    if not binary_columns or interval_columns - binary_columns:
        return None
    if "time" not in roles or not _repeats_files(table):
        return None
    binary_table = _assign_binary_roles(table)
    return binary_table if has_regular_steps(binary_table) else None


def _is_binary_header(header: Row, rows: list[Row]) -> bool:
    """Return whether ``header`` heads rows of frames that have at least one binary column."""
    headings = [cell_to_text(cell) for cell in header.cells]
    named_columns = [column for column, heading in enumerate(headings) if heading]
    if not rows or any(map(numbers.is_numeric, headings)):
        return False
    if len(named_columns) == 1 and normalize_cell(rows[0].cells[0]) not in FLAG_VALUES:  # A title.
        return False
    rows = rows[1:] if is_unit_row(rows[0].cells) else rows
    binary_columns = set()
    for column in named_columns:
        values = [normalize_cell(row.cells[column]) for row in rows if column < len(row.cells)]
        values = [value for value in values if value]
        texts = {value for value in set(values) - BINARY_VALUES if not numbers.is_numeric(value)}
        if len(texts) > len(rows) / 2:  # The rows are clips.
            return False
        is_mostly_binary = sum(value in BINARY_VALUES for value in values) > 0.9 * len(values)
        if is_mostly_binary and not FLAG_VALUES.isdisjoint(values):
            binary_columns.add(column)
    roles = match_roles(headings)
    has_intervals = all(set(roles.get(role, [])) - binary_columns for role in ("start", "end"))
    return bool(binary_columns) and not has_intervals
