"""Read and write BORIS projects, which are JSON documents of format version 7.0.

An event is [time, subject, behaviour, modifiers, comment, frame index]. The events of a state
behaviour alternate between start and stop, separately for each subject and modifier.
"""

import datetime
import gzip
import json
import string
import zlib
from collections import Counter
from copy import replace
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from ..._utils.text import format_list
from ...timelines.segments import UNSCORED
from ..annotation import POINT_EVENT_MILLISECONDS, Annotation, group_annotations
from ..context import ReadContext
from ..events import pair_events
from ..extra_columns import find_constant_columns, merge_columns
from ..paths import get_portable_path, parse_path
from ..spreadsheets import MAX_FILE_BYTES, check_file_size
from ..timebase import Timebase
from .boris import Observation, observation_to_annotations
from .metadata import FPS_VARIABLE, format_subject_variable

_PLAYER_COUNT = 8
_CONTENT_ERRORS = ValueError, LookupError, TypeError, AttributeError


def read_project(context: ReadContext) -> list[Annotation]:
    """Read the observations of media files. Live observations and those of images are ignored."""
    path = context.path
    check_file_size(path)
    open_file: Any = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with open_file(path, "rb") as file:
            project = json.loads(file.read(MAX_FILE_BYTES))
        behaviours = project["behaviors_conf"].values()
        is_state = {entry["code"]: "state" in entry["type"].casefold() for entry in behaviours}
        entries = project["observations"]
        ignored_names = [name for name, entry in entries.items() if entry["type"] != "MEDIA"]
    except (*_CONTENT_ERRORS, gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise _make_format_error(path, error) from error
    if len(ignored_names) == len(entries):
        raise ValueError(f"{path} has no observation of a media file.")
    if ignored_names:
        context.notes.append(
            f"{path.name}: ignored observations without a media file: {format_list(ignored_names)}."
        )
    annotations = []
    for name, entry in entries.items():
        if name not in ignored_names:
            try:
                observation = _read_observation(path, name, entry, is_state)
            except _CONTENT_ERRORS as error:
                raise _make_format_error(path, error) from error
            annotations += observation_to_annotations(observation, context)
    return annotations


def _make_format_error(path: Path, error: Exception) -> ValueError:
    problem = f"the key {error} is missing" if isinstance(error, KeyError) else str(error)
    return ValueError(f"{path} is not a valid BORIS project: {problem.rstrip('.')}.")


def _read_observation(
    path: Path, name: str, entry: dict[str, Any], is_state: dict[str, bool]
) -> Observation:
    variables = {key: str(value) for key, value in entry.get("independent_variables", {}).items()}
    template = Annotation(f"{path.name}, observation {name}", None, observation=name)
    template.variables = {"Observation id": name, "Observation date": entry.get("date", "")}
    template.variables |= variables
    events = []
    event_counts: Counter[tuple[str, str, str]] = Counter()
    sorted_events = sorted(entry["events"], key=lambda event: float(event[0]))
    for number, (time, subject, label, modifier, *_) in enumerate(sorted_events, 1):
        event = replace(template, source=f"{template.source}, event {number}", start=float(time))
        event.label, event.subject, event.modifier = label, subject or None, modifier or None
        if label not in is_state:
            raise event.make_error(f"the behaviour {label!r} is not in the ethogram")
        event_counts[subject, label, modifier] += 1
        status = "START" if event_counts[subject, label, modifier] % 2 else "STOP"
        events.append((event, status if is_state[label] else "POINT"))
    playlist = entry["file"]["1"] or [name]
    time_offset = float(entry.get("time offset") or 0)
    observation = Observation(template, pair_events(events), playlist, variables, time_offset)
    media_info = entry.get("media_info", {})
    if all(file in media_info.get("length", {}) for file in playlist):
        observation.durations = [float(media_info["length"][file]) for file in playlist]
    if entry.get("media_creation_date_as_offset"):
        creation_times = {parse_path(k): t for k, t in media_info["media_creation_time"].items()}
        by_name = {file.name: time for file, time in creation_times.items()}  # Keys are absolute.
        observation.creation_times = {
            file: float(creation_times.get(parse_path(file)) or by_name[parse_path(file).name])
            for file in playlist
        }
    elif observation.durations is not None:
        # The interval limits the observation, and does not include the time offset.
        start, end = (float(time or 0) for time in entry.get("observation time interval", [0, 0]))
        total = sum(observation.durations)
        observation.annotations += [
            replace(template, start=first + time_offset, end=last + time_offset, label=UNSCORED)
            for first, last in ((0, start), (end or total, total))
            if last > first
        ]
    return observation


def serialize_project(annotations: list[Annotation], labels: list[str], path: Path) -> bytes:
    """Return a project with an observation for each recording, and ``labels`` in its ethogram."""
    date = datetime.datetime.now().isoformat(timespec="seconds")
    bouts = [annotation for annotation in annotations if annotation.label is not None]
    bouts_by_label: dict[str, list[Annotation]] = {label: [] for label in labels} | {
        label: members for (label,), members in group_annotations(bouts, "label").items()
    }
    keys = chain(string.ascii_lowercase, repeat(""))
    ethogram = {
        label: _make_behaviour(label, key, members)
        for (label, members), key in zip(bouts_by_label.items(), keys, strict=False)
    }
    observations: dict[str, Any] = {}
    recordings = group_annotations(annotations, "file", "region", "rater", "group", "fps")
    for (file, region, *_), members in recordings.items():
        if file is None:
            raise ValueError(
                "A BORIS project requires a video for each row, but 'file' is missing."
            )
        name = stem = parse_path(file).stem.strip() + (f" {list(region)}" if region else "")
        if name in observations:
            name = f"{stem} ({len(observations) + 1})"
        observations[name] = _make_observation(members, ethogram, path) | {"date": date}
    subjects = dict.fromkeys(filter(None, (annotation.subject for annotation in annotations)))
    variable_names = dict.fromkeys(
        name for entry in observations.values() for name in entry["independent_variables"]
    )
    for entry in observations.values():  # Exports are misaligned unless all have every variable.
        values = entry["independent_variables"]
        entry["independent_variables"] = {name: values.get(name, "") for name in variable_names}
    variable = {"description": "", "type": "text", "default value": "", "possible values": ""}
    project = {
        "project_format_version": "7.0",
        "project_name": path.stem,
        "project_date": date,
        "project_description": "",
        "time_format": "hh:mm:ss",
        "behaviors_conf": _index_entries(ethogram.values()),
        "subjects_conf": _index_entries(
            {"key": "", "name": s, "description": ""} for s in subjects
        ),
        "independent_variables": _index_entries({"label": n} | variable for n in variable_names),
        "observations": observations,
        "behavioral_categories": [],
        "behavioral_categories_config": {},
        "coding_map": {},
        "behaviors_coding_map": [],
        "converters": {},
    }
    return json.dumps(project, indent=1).encode()  # ASCII, since BORIS uses the locale's encoding.


def _index_entries(entries: Any) -> dict[str, Any]:
    """Return a list in BORIS's form: a dict whose keys are the indices as strings."""
    return {str(index): entry for index, entry in enumerate(entries)}


def _make_behaviour(label: str, key: str, bouts: list[Annotation]) -> dict[str, Any]:
    modifier_sets: dict[int, dict[str, None]] = {}
    for bout in bouts:
        for index, value in enumerate(bout.modifier.split("|") if bout.modifier else []):
            modifier_sets.setdefault(index, {})[value] = None
    is_point = bool(bouts) and all(bout.start == bout.end for bout in bouts)
    return {
        "type": "Point event" if is_point else "State event",
        "key": key,
        "code": label,
        "modifiers": _index_entries(
            {"name": "", "description": "", "type": 0, "values": sorted(set(values) - {"", "None"})}
            for values in modifier_sets.values()
        ),
    } | dict.fromkeys(["description", "color", "category", "excluded", "coding map"], "")


def _make_observation(
    annotations: list[Annotation], ethogram: dict[str, Any], path: Path
) -> dict[str, Any]:
    first: Any = annotations[0]
    timebase = Timebase(first.file, first.fps)
    file = get_portable_path(first.file, path.absolute().parent)
    events = []
    bouts = [annotation for annotation in annotations if annotation.label is not None]
    for key, members in group_annotations(bouts, "subject", "label", "modifier").items():
        subject, label, modifier = key
        values = modifier.split("|") if modifier else []
        values += ["None"] * (len(ethogram[label]["modifiers"]) - len(values))
        for time in _list_event_times(members, timebase, ethogram[label]["type"] == "State event"):
            events.append([time / 1000, subject or "", label, "|".join(values), "", "NA"])
    media_info: dict[str, Any] = {"length": {}, "fps": {}, "offset": {"1": 0.0}}
    if (duration := timebase.player_duration) is not None:
        edges: Any = Timebase(first.file).frame_edges
        media_info["length"][file] = round(timebase.container.duration or duration, 3)
        media_info["fps"][file] = round((len(edges) - 1) / edges[-1], 3)
    media_info |= {"hasVideo": {file: True}, "hasAudio": {file: timebase.container.has_audio}}
    return {
        "type": "MEDIA",
        "description": "",
        "file": {str(player): [] for player in range(1, _PLAYER_COUNT + 1)} | {"1": [file]},
        "media_info": media_info,
        "time offset": 0.0,
        "observation time interval": [0, 0],
        "close_behaviors_between_videos": False,
        "independent_variables": _make_variables(annotations),
        "events": sorted(events),
    }


def _make_variables(annotations: list[Annotation]) -> dict[str, str]:
    """Return the independent variables. Those that differ between subjects name their subject."""
    first, subjects = annotations[0], group_annotations(annotations, "subject")
    variables = {
        "subject": first.subject if len(subjects) == 1 else None,
        "rater": first.rater,
        "group": first.group,
        "region": first.region and " ".join(map(str, first.region)),
        FPS_VARIABLE: first.fps,
    }
    keys = find_constant_columns(subjects.values())
    cells = {subject: merge_columns(members, keys) for (subject,), members in subjects.items()}
    shared_keys = [key for key in keys if len({values[key] for values in cells.values()}) == 1]
    variables |= {key: cells[first.subject][key] for key in shared_keys}
    for subject in filter(None, cells) if len(cells) > 1 else ():
        values = {"subject": subject} | cells[subject]
        variables |= {
            format_subject_variable(key, subject): value
            for key, value in values.items()
            if key not in shared_keys
        }
    return {name: str(value) for name, value in variables.items() if value}


def _list_event_times(bouts: list[Annotation], timebase: Timebase, is_state: bool) -> list[int]:
    """Return event times in milliseconds. Events toggle a state, so touching bouts are merged."""
    times: list[int] = []
    for bout in sorted(bouts, key=lambda bout: bout.start):
        start, end = (round(1000 * timebase.seconds_to_player(t)) for t in (bout.start, bout.end))
        end = max(end, start + POINT_EVENT_MILLISECONDS)
        if not is_state:
            times.append(start)
        elif times and start <= times[-1]:
            times[-1] = max(times[-1], end)
        else:
            times += [start, end]
    return times
