"""Read the time columns of a generic table, each in the unit that it states."""

import re
from typing import NamedTuple

import numpy as np

from .._utils.parameter_names import format_parameter
from . import numbers
from .context import ReadOptions
from .headings import parse_unit
from .spreadsheets import cell_to_text
from .table import Table

_SECONDS_PER_UNIT = {"seconds": 1.0, "milliseconds": 0.001, "minutes": 60.0, "hours": 3600.0}
TIME_UNITS = *_SECONDS_PER_UNIT, "frames"
#: A clock format in a heading, such as "hh:mm" or "min.sec".
_CLOCK_FORMAT = re.compile(
    r"(?<![a-z])(?:(?P<hours>hh?|hrs?|hours?)[:._])?(?:mm?|mins?|minutes?)"
    r"(?:[:.,_](?P<seconds>ss?|secs?|seconds?))?(?![a-z])(?P<fourth_field>:)?"
)


class TimeColumn(NamedTuple):
    """A time for each row of a table, or NaN."""

    values: np.ndarray  #: Seconds, or frame indices.
    is_frames: bool = False


def read_time_columns(table: Table, roles: list[str], options: ReadOptions) -> list[TimeColumn]:
    """Read the columns with ``roles``. ``options.time_unit`` applies to those without a unit."""
    values = {
        role: np.array([table.get_number(row, role) for row in table.rows], float) for role in roles
    }
    units = {role: _get_stated_unit(table, role) for role in roles}
    default_unit = options.time_unit or "seconds"
    if options.time_unit is None and None in units.values():
        _check_unambiguous_seconds(table, values, units, options.fps)
    columns = []
    for role in roles:
        unit = units[role] or default_unit
        if unit == "frames":
            _check_frame_indices(table, role, values[role])
            columns.append(TimeColumn(values[role], is_frames=True))
        else:
            columns.append(TimeColumn(values[role] * _get_cell_scales(table, role, unit)))
    return columns


def _get_texts(table: Table, role: str) -> list[str]:
    return [cell_to_text(table.get_cell(row, role)) for row in table.rows]


def _states_unit(text: str) -> bool:
    """Return whether a cell is a clock time, or a number with a suffix such as "s"."""
    return ":" in text or bool(numbers.SECONDS_SUFFIX.search(text))


def _get_stated_unit(table: Table, role: str) -> str | None:
    """Return the unit that a column's heading or cells state. Contradictions raise an error."""
    heading, texts = table.get_heading(role), _get_texts(table, role)
    has_unit_cells = any(map(_states_unit, texts))
    clock_format = _CLOCK_FORMAT.search(heading.casefold())
    if clock_format and (clock_format["hours"] or clock_format["seconds"]):
        _check_clock_cells(table, role, clock_format)
        unit = "seconds" if clock_format["seconds"] else "hours"
        allows_plain_numbers = unit == "seconds" and has_unit_cells and ":" in clock_format[0]
    else:
        unit = parse_unit(heading) or ("seconds" if has_unit_cells else "")
        allows_plain_numbers = unit == "seconds" or not has_unit_cells
    if allows_plain_numbers:
        return unit or None
    for row, text in zip(table.rows, texts, strict=True):
        if not _states_unit(text) and table.get_number(row, role):
            fields = "hours and minutes" if unit == "hours" else "minutes and seconds"
            problem = f"{heading!r} is {text}; write {fields} as 1:30 in every row"
            raise table.make_error(row, problem)
    return "hours" if unit == "hours" else "seconds"


def _check_clock_cells(table: Table, role: str, clock_format: re.Match[str]) -> None:
    """Raise an error for three-field times that do not mean hours, minutes and seconds."""
    if clock_format["hours"]:
        return
    times = [
        (row, text, table.require_number(row, role))
        for row, text in zip(table.rows, _get_texts(table, role), strict=True)
        if text.count(":") == 2
    ]
    row, text, seconds = max(times, key=lambda entry: entry[2], default=(table.header, "", 0))
    prefix = f"{table.get_heading(role)!r} is {text}"
    if seconds and clock_format["fourth_field"]:
        raise table.make_error(row, f"{prefix}; write fractions of a second as in 1:30.25")
    if seconds and all(entry[2] % 60 == 0 for entry in times):
        raise table.make_error(
            row,
            f"{prefix}. Excel stores a typed 1:30 as 1 hour 30 minutes, although the heading "
            "states mm:ss. Enter the times as 0:01:30, and change the heading to hh:mm:ss",
        )


def _get_cell_scales(table: Table, role: str, unit: str) -> np.ndarray:
    """Return, for each cell, the factor from the result of ``Table.get_number`` to seconds."""

    def get_scale(text: str) -> float:
        if unit == "hours" and text.count(":") == 1:  # Parsed as mm:ss, but means hh:mm.
            return 60.0
        return 1.0 if _states_unit(text) else _SECONDS_PER_UNIT[unit]

    return np.array([get_scale(text) for text in _get_texts(table, role)])


def _check_unambiguous_seconds(
    table: Table, values: dict[str, np.ndarray], units: dict[str, str | None], fps: float | None
) -> None:
    """Raise an error if the columns without a unit could have another unit than seconds."""
    role = [role for role, unit in units.items() if unit is None][-1]
    times = np.array([values[role] for role, unit in units.items() if unit is None])
    are_integers = not np.nan_to_num(times % 1).any()
    stated_units = {role: unit for role, unit in units.items() if unit is not None}
    has_frame_rate = fps is not None or any(table.get_text(row, "fps") for row in table.rows)
    if not np.nan_to_num(times).any():
        return
    if stated_units:
        ((other_role, alternative),) = stated_units.items()
        if alternative == "seconds" or (alternative == "frames" and not are_integers):
            return
        reason = f"{table.get_heading(other_role)!r} is in {alternative}"
    elif are_integers and has_frame_rate:
        alternative, reason = "frames", "all times are integers and a frame rate is given"
    else:
        return
    index = int(np.argmax(np.nan_to_num(values[role])))
    heading = table.get_heading(role)
    raise table.make_error(
        table.rows[index],
        f"{heading!r} is {values[role][index]:g}, which could be seconds or {alternative}, since "
        f"{reason}. Pass {format_parameter('time_unit', 'seconds')} or "
        f"{format_parameter('time_unit', alternative)}, or state the unit in each heading, as in "
        f"'{heading} (s)'",
    )


def _check_frame_indices(table: Table, role: str, values: np.ndarray) -> None:
    for index in np.flatnonzero(np.nan_to_num(values % 1))[:1]:
        raise table.make_error(
            table.rows[index],
            f"{table.get_heading(role)!r} counts frames and must be an integer, got "
            f"{values[index]:g}; write 1234, not 1.234",
        )
