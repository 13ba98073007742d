"""Solomon Coder's coding sheet.

It has a row per time step from 0, a column "Time" in seconds, and a column of names for each
category that the user defined.
"""

from ...timelines.labels import casefold_name
from .. import numbers
from ..annotation import Annotation, as_name_list
from ..context import ReadContext
from ..frame_labels import (
    FLAG_VALUES,
    has_regular_steps,
    indicators_to_annotations,
    read_label_indicators,
    read_required_times,
)
from ..headings import is_common_heading, match_roles
from ..spreadsheets import Sheet
from ..table import Table, iter_header_candidates, make_table

_GENERIC_ROLES = {"file", "start", "end", "duration", "status", "subject", "rater", "group", "fps"}


def find_table(sheet: Sheet) -> Table | None:
    """Match "Time" in regular steps of less than a second, followed only by columns of names."""
    for index, headings in iter_header_candidates(sheet):
        if headings[0] != "Time" or len(headings) < 2:
            continue
        if _GENERIC_ROLES & set(match_roles(headings)):
            return None
        table = make_table(sheet, index, {"time": 0}, is_machine_written=True)
        columns = [set(table.get_values(column)) - {""} for column in table.list_unused_columns()]
        if any(values and values <= FLAG_VALUES for values in columns):
            return None
        if any(values and all(map(numbers.is_numeric, values)) for values in columns):
            return None
        if not all(map(numbers.is_numeric, table.get_values(0))) or not has_regular_steps(table):
            return None
        first_time, second_time = read_required_times(table).values[:2]
        return table if first_time == 0 and second_time < 1 else None
    return None


def read_table(table: Table, context: ReadContext) -> list[Annotation]:
    """Read the categories that ``tiers`` selects; by default "Behaviour", or else all."""
    columns = table.list_unused_columns()
    tiers = set(map(casefold_name, as_name_list(context.options.tiers)))
    selected_columns = [i for i in columns if casefold_name(table.headings[i]) in tiers]
    label_columns = [i for i in columns if is_common_heading(table.headings[i], "label")]
    columns = selected_columns or label_columns or columns
    has_tiers = bool(selected_columns) or len(columns) > 1
    indicators = []
    for column in columns:
        tier = table.headings[column] if has_tiers else None
        indicators += read_label_indicators(table, column, context, tier)
    times = read_required_times(table)
    return indicators_to_annotations(table, indicators, times, context, is_player_clock=True)
