"""The tabular and the aggregated event exports of BORIS 7 and later.

Independent variables are columns between BORIS's own, and may have any heading. The tabular export
of BORIS 7 has them above the header instead, with the observation's other properties.
"""

import re
from collections import defaultdict
from itertools import dropwhile

import numpy as np

from ...timelines.labels import normalize_name
from .. import numbers
from ..annotation import Annotation
from ..context import ReadContext
from ..events import get_status, pair_events
from ..headings import find_column
from ..spreadsheets import Row, Sheet, cell_to_text
from ..table import Table, iter_header_candidates, make_table
from .boris import Observation, observation_to_annotations

#: The columns that precede the independent variables, and those that follow them.
_LEADING_HEADINGS = {
    "observation": ("Observation id",),
    "playlist": ("Source",),
    "time_offset": ("Time offset (s)",),
    "media_durations": ("Media duration (s)",),
    "total_duration": ("Total length",),
    "frame_rates": ("FPS (frame/s)", "FPS"),
}
_TRAILING_HEADINGS = {
    "subject": ("Subject",),
    "label": ("Behavior",),
    "status": ("Behavior type", "Status"),
    "time": ("Time",),
    "start": ("Start (s)",),
    "end": ("Stop (s)",),
    "media_file": ("Media file name", "Media file path", "Media file"),
    "frame_index": ("Image index start", "Image index"),
}
_PLAYER_PREFIX = re.compile(r"\|?\s*player #\d+:\s*", re.IGNORECASE)
_MIN_UNIX_TIME = 7 * 24 * 3600  # BORIS displays larger times as dates.
# A frame index is the player's estimate. An offset below the larger of these is not evidence.
_MIN_OFFSET_SECONDS, _MIN_OFFSET_FRAMES = 0.25, 2


def find_table(sheet: Sheet) -> Table | None:
    """Match "Behavior" and BORIS's time columns, beside an observation id or a media file path."""
    for index, headings in iter_header_candidates(sheet):
        if find_column(headings, "Behavior") is None:
            continue
        columns = {role: find_column(headings, *names) for role, names in _LEADING_HEADINGS.items()}
        for role, names in _TRAILING_HEADINGS.items():
            column = find_column(headings[::-1], *names)
            columns[role] = None if column is None else len(headings) - 1 - column
        used = {role: column for role, column in columns.items() if column is not None}
        if "start" in used and "end" in used and used["start"] > used.get("time", -1):
            used.pop("time", None)
        elif "time" in used and "status" in used:
            used = {role: used[role] for role in used if role not in ("start", "end")}
        else:
            continue
        if "total_duration" in used and "media_durations" not in used:
            used.pop("playlist", None)  # BORIS 7 has no such column, so this is a variable.
        if "observation" in used or find_column(headings, "Media file path") is not None:
            return make_table(sheet, index, used, is_machine_written=True)
    return None


def read_table(table: Table, context: ReadContext) -> list[Annotation]:
    """Read each observation in the table."""
    rows_by_observation = defaultdict(list)
    for row in table.rows:
        key = tuple(normalize_name(table.get_cell(row, r)) for r in ("observation", "playlist"))
        rows_by_observation[key].append(row)
    annotations = []
    for rows in rows_by_observation.values():
        annotations += observation_to_annotations(_read_observation(table, rows, context), context)
    return annotations


def _read_preamble(table: Table) -> list[tuple[str, str]]:
    """Return the (name, value) lines that BORIS 7 writes above the header."""
    lines = ([cell_to_text(cell) for cell in row.cells if cell != ""] for row in table.preamble)
    return [(line[0], line[1]) for line in lines if len(line) > 1]


def _get_properties(table: Table, row: Row, role: str, name: str) -> list[str]:
    """Return a property of the observation from its column, or from the preamble's lines."""
    if text := table.get_text(row, role):
        return [text]
    return [value for key, value in _read_preamble(table) if key.casefold() == name]


def _parse_numbers(text: str | None) -> list[float] | None:
    """Parse the first player's values in a cell such as "10.0;20.0|30.0"; None if any is NA."""
    texts = (text or "").split("|")[0].split(";")
    if not all(map(numbers.is_numeric, texts)):
        return None
    return [numbers.parse_number(text, "," if "," in text else ".") for text in texts]


def _read_observation(table: Table, rows: list[Row], context: ReadContext) -> Observation:
    first_row = rows[0]
    template = table.make_annotation(first_row)
    names = _get_properties(table, first_row, "observation", "observation id")
    template.observation = next(iter(names), None)
    lines = dropwhile(lambda line: line[0].casefold() != "variable", _read_preamble(table))
    variables = dict(list(lines)[1:])
    for column in table.list_unused_columns():
        variables[table.headings[column]] = cell_to_text(first_row.cells[column])
    template.variables = dict(_read_preamble(table)) | dict(template.variables) | variables
    annotations = _read_bouts(table, rows, template)
    playlist = _read_playlist(table, rows, template, context)
    observation = Observation(template, annotations, playlist, variables)
    durations = _parse_numbers(table.get_text(first_row, "media_durations"))
    if durations is not None and len(durations) == len(playlist):
        observation.durations = durations
    total_duration = table.get_number(first_row, "total_duration")
    if total_duration != max(bout.end for bout in annotations):  # BORIS extends it to that end.
        observation.total_duration = total_duration
    offset_texts = _get_properties(table, first_row, "time_offset", "time offset (s)")
    for text in offset_texts[:1]:
        if (offsets := _parse_numbers(text)) is None:
            raise template.make_error(f"the time offset must be a number, got {text!r}")
        observation.time_offset = offsets[0]
    if min(bout.start for bout in annotations) - observation.time_offset > _MIN_UNIX_TIME:
        _estimate_creation_times(table, rows, observation)
    elif not offset_texts:
        _estimate_time_offset(table, rows, observation, context)
    return observation


def _read_bouts(table: Table, rows: list[Row], template: Annotation) -> list[Annotation]:
    events = []
    for row in rows:
        event = table.make_annotation(row)
        event.observation = template.observation
        event.variables = {**template.variables, **event.variables}
        event.label, event.modifier = table.require_text(row, "label"), table.get_modifier(row)
        event.start = event.end = _get_time(table, row)
        is_point = (table.get_text(row, "status") or "").casefold() == "point"
        if "end" in table.columns and not is_point:
            event.end = table.require_number(row, "end")
        events.append(event)
    media_files = {
        id(e): table.get_text(row, "media_file") for e, row in zip(events, rows, strict=True)
    }
    if "end" not in table.columns:
        statuses = [get_status(table, row) for row in rows]
        events = pair_events(list(zip(events, statuses, strict=True)))
    for event in events:  # After pairing, since a bout may stop in the next video.
        event.file = media_files[id(event)]
    return events


def _get_time(table: Table, row: Row) -> float:
    return table.require_number(row, "start" if "start" in table.columns else "time")


def _read_playlist(
    table: Table, rows: list[Row], template: Annotation, context: ReadContext
) -> list[str | None]:
    """Return the videos of the first player. A live observation has none, and gets a default."""
    sources = _get_properties(table, rows[0], "playlist", "player #1")
    if sources:
        players = [next(filter(None, _PLAYER_PREFIX.split(source)), "") for source in sources]
        names = [name.strip() for player in players for name in player.split(";")]
    else:
        sorted_rows = sorted(rows, key=lambda row: _get_time(table, row))
        media_files = (table.get_text(row, "media_file") or "" for row in sorted_rows)
        names = list(dict.fromkeys(media_files))
    playlist: list[str | None] = [name for name in names if name not in ("", "NA", "Not found")]
    if playlist:
        return playlist
    is_alone = len(rows) == len(table.rows)
    video = context.finder.find_by_stem(template.observation or context.path.stem)
    return [video if is_alone else template.observation]


def _estimate_video_starts(
    table: Table, rows: list[Row], observation: Observation
) -> dict[str | None, float]:
    """Return each video's start on the observation's clock, from the events' frame indices."""
    frame_rates = _parse_numbers(table.get_text(rows[0], "frame_rates")) or []
    fps_by_file = dict(zip(observation.playlist, frame_rates, strict=False))
    estimates = defaultdict(list)
    for row in rows:
        file = table.get_text(row, "media_file")
        if len(observation.playlist) == 1:  # With an offset, BORIS may write "Not found".
            file = observation.playlist[0]
        frame_index = table.get_number(row, "frame_index")
        if frame_index is not None and fps_by_file.get(file):
            estimates[file].append(_get_time(table, row) - frame_index / fps_by_file[file])
    return {file: float(np.median(starts)) for file, starts in estimates.items()}


def _estimate_creation_times(table: Table, rows: list[Row], observation: Observation) -> None:
    """Recover the videos' creation times, which BORIS can add to all times but does not export."""
    starts = _estimate_video_starts(table, rows, observation)
    media_files = {table.get_text(row, "media_file") for row in rows}
    if not starts or (media_files & set(observation.playlist)) - set(starts):
        raise observation.template.make_error(
            "the times are Unix times that include the creation time of the video, and there is "
            "no image index to recover it from. Use the .boris project instead"
        )
    observation.creation_times = {  # BORIS truncates them to whole seconds.
        file: round(start - observation.time_offset) for file, start in starts.items()
    }


def _estimate_time_offset(
    table: Table, rows: list[Row], observation: Observation, context: ReadContext
) -> None:
    """Recover the time offset that exports of BORIS 8.11 to 8.22 include but do not state."""
    starts = _estimate_video_starts(table, rows, observation)
    if not starts or observation.durations is None:
        return
    expected_starts = np.cumsum([0.0, *observation.durations[:-1]])
    offsets = [
        start - expected_starts[observation.playlist.index(file)] for file, start in starts.items()
    ]
    offset = round(float(np.median(offsets)), 3)
    fps = max(_parse_numbers(table.get_text(rows[0], "frame_rates")) or [1])
    if abs(offset) > max(_MIN_OFFSET_SECONDS, _MIN_OFFSET_FRAMES / fps):
        observation.time_offset = offset
        context.notes.append(
            f"{observation.template.source}: the export does not state its time offset. "
            f"{offset:g} s was subtracted, as the image indices imply; that is accurate to about "
            "one frame. The .boris project has the exact value."
        )
