"""Event logs that The Observer XT exports.

"Event_Type" is "State start", "State stop", "State point" or "Point". Relative times count from
the start of the observation, which is taken to be the start of the video.
"""

from ..annotation import Annotation
from ..context import ReadContext
from ..events import get_status, pair_events
from ..headings import find_column
from ..spreadsheets import Sheet
from ..table import Table, iter_header_candidates, make_table
from .metadata import apply_variables

_HEADINGS = {
    "time": ("Time_Relative_sf", "Time_Relative_hmsf", "Time_Relative_hms"),
    "label": ("Behavior", "Behaviour"),
    "status": ("Event_Type",),
    "duration": ("Duration_sf",),
    "observation": ("Observation",),
    "event_log": ("Event_Log",),
    "subject": ("Subject",),
    "milliseconds": ("Time_Relative_f",),
}


def find_table(sheet: Sheet) -> Table | None:
    """Match a relative time beside "Behavior" and "Event_Type"."""
    for index, headings in iter_header_candidates(sheet):
        if find_column(headings, *_HEADINGS["time"]) is None:
            continue
        columns = {role: find_column(headings, *names) for role, names in _HEADINGS.items()}
        if columns["time"] != find_column(headings, "Time_Relative_hms"):
            columns["milliseconds"] = None
        if None not in (columns["label"], columns["status"]):
            return make_table(sheet, index, columns, is_machine_written=True)
    return None


def read_table(table: Table, context: ReadContext) -> list[Annotation]:
    """Read the events. The video is named like the observation, or else like the file."""
    rows = [row for row in table.rows if table.get_text(row, "label")]  # Others are comments.
    statuses = [get_status(table, row) for row in rows]
    uses_durations = "duration" in table.columns and "STOP" not in statuses
    observations = {table.get_text(row, "observation") for row in rows}
    videos = {name: _find_video(name, len(observations), context) for name in observations}
    has_several_logs = len({table.get_text(row, "event_log") for row in rows}) > 1
    variable_names = [table.headings[column] for column in table.list_unused_columns()]
    events = []
    for row, status in zip(rows, statuses, strict=True):
        event = table.make_annotation(row)
        event.file = videos[event.observation]
        event.label, event.modifier = table.get_text(row, "label"), table.get_modifier(row)
        milliseconds = table.get_number(row, "milliseconds") or 0
        event.start = event.end = table.require_number(row, "time") + milliseconds / 1000
        if uses_durations and status == "START":
            event.end += table.require_number(row, "duration")
        if has_several_logs:
            event.observation = f"{event.observation}/{table.get_text(row, 'event_log')}"
        apply_variables(event, {name: event.variables[name] for name in variable_names})
        events.append(event)
    if not uses_durations:
        events = pair_events(list(zip(events, statuses, strict=True)))
    context.convert_player_times(events)
    return events


def _find_video(
    observation: str | None, observation_count: int, context: ReadContext
) -> str | None:
    if observation is None or observation_count > 1:
        return observation
    return (
        context.finder.find_by_stem(observation) or context.finder.find_video(None) or observation
    )
