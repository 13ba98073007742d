"""``Segment``, and the validation of every input format of timelines."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .._utils.text import format_list

#: The label of an interval that was not scored. Training and every metric exclude it.
UNSCORED = "(not scored)"
#: In an annotation file, the label of scored time without a behaviour. It is read as None.
BACKGROUND = "(background)"
#: The columns that locate a region in its video, in pixels.
REGION_COLUMNS = "x", "y", "width", "height"
#: Seconds by which a segment may end after its recording, to allow for rounded times.
END_TOLERANCE = 0.5
#: Times are rounded to microseconds, so that 3 * 0.1 equals 0.3.
TIME_DECIMALS = 6


class Segment(NamedTuple):
    """A labelled interval of a recording. A list of segments is a timeline.

    Segments may overlap. A segment with ``end == start`` is a point event. Time that no segment
    covers is background, as is a segment with the label None.

    Examples
    --------
    >>> from sklearn_vnmf import Segment
    >>> Segment(1.5, 4.0, "groom")
    Segment(start=1.5, end=4.0, label='groom', confidence=nan)
    """

    start: float  #: Seconds from the first frame.
    end: float  #: Seconds from the first frame.
    label: Any  #: The behaviour, or None for background.
    confidence: float = math.nan  #: The probability that the label is correct; NaN if unknown.


type Timeline = list[Segment]


def list_behaviours(timelines: Iterable[Timeline]) -> list[Any]:
    """Return the distinct labels except None and ``UNSCORED``, sorted, numbers before strings."""
    labels = {segment.label for timeline in timelines for segment in timeline}
    return sorted(labels - {None, UNSCORED}, key=lambda label: (isinstance(label, str), label))


def get_end_time(timeline: Timeline) -> float:
    """Return the latest end of any segment, or 0 for an empty timeline."""
    return max((segment.end for segment in timeline), default=0.0)


def is_missing(value: Any) -> bool:
    """Return whether a table cell is None, an empty string, NaN or ``pandas.NA``."""
    if isinstance(value, str):
        return value == ""
    return value is None or str(value) in ("", "nan", "<NA>")


def as_rows(table: Any) -> list[Any]:
    """Return the rows of a DataFrame as dicts, or the items of any other iterable."""
    return table.to_dict("records") if hasattr(table, "columns") else list(table)


def get_region(row: Any) -> tuple[int, ...] | None:
    """Return the (x, y, width, height) of an annotation row, or None if any is missing."""
    values = [_get_cell(row, column) for column in REGION_COLUMNS]
    return None if None in values else tuple(round(value) for value in values)


def region_to_columns(region: tuple[int, ...] | None) -> dict[str, int]:
    """Return ``region`` as the cells of a row. None, the whole frame, gives no cells."""
    return dict(zip(REGION_COLUMNS, region or (), strict=False))


def as_timeline(timeline: Any, name: str = "the timeline") -> Timeline:
    """Validate one recording's segments, tuples, rows or DataFrame, and return its segments.

    ``name`` identifies the argument in error messages.
    """
    recordings = _group_by_recording(_list_rows(timeline), name)
    if len(recordings) > 1:
        raise ValueError(
            f"{name} mixes the rows of several recordings: {format_list(recordings, 3)}. Pass one "
            "timeline per recording, as datasets.load_recordings returns them."
        )
    return next(iter(recordings.values()), [])


def as_named_timelines(timelines: Any, name: str = "y") -> dict[Any, Timeline]:
    """Validate a timeline, a list or dict of timelines, or a table of annotations.

    The keys of the result are the recordings' names if known, and otherwise their indices.
    """
    if not isinstance(timelines, Mapping):
        rows = _list_rows(timelines)
        if not rows or _is_segment_like(rows[0]):
            return _group_by_recording(rows, name) or {0: []}
        timelines = dict(enumerate(rows))
    return {key: as_timeline(timeline, f"{name}[{key!r}]") for key, timeline in timelines.items()}


def validate_timelines(y: Any, n_recordings: int) -> list[Timeline] | None:
    """Return ``y`` as ``n_recordings`` timelines, or None if it is None or holds scalar labels."""
    if y is None or (hasattr(y, "__array__") and np.asarray(y).dtype != object):
        return None
    rows = [] if isinstance(y, Mapping) else _list_rows(y)
    if rows and all(map(np.isscalar, rows)):
        return None
    timelines = list(as_named_timelines(y).values())
    if len(timelines) != n_recordings:
        raise ValueError(
            f"X has {n_recordings} recordings, and y has {len(timelines)} timelines. y must be a "
            "list with one timeline per recording."
        )
    return timelines


def _list_rows(table: Any) -> list[Any]:
    """Return ``as_rows(table)``, and raise ValueError for a value that is not a collection."""
    if isinstance(table, str | bytes | Mapping) or not isinstance(table, Iterable):
        raise ValueError(f"A timeline must be a list of (start, end, label), got {table!r}.")
    return as_rows(table)


def _get_cell(row: Any, column: str) -> Any:
    value = row.get(column) if isinstance(row, Mapping) else None
    return None if is_missing(value) else value


def _is_segment_like(row: Any) -> bool:
    """Return whether ``row`` is a mapping or a flat sequence, as opposed to a timeline."""
    if isinstance(row, Mapping):
        return True
    is_sequence = isinstance(row, tuple | list | np.ndarray) and len(row) > 0
    return is_sequence and not isinstance(row[0], tuple | list | np.ndarray | Mapping)


def _as_segment(row: Any, name: str) -> Segment:
    """Validate a tuple or a table row, and return it as a segment."""
    fields = row
    if isinstance(row, Mapping):
        has_required_keys = {"start", "end", "label"} <= set(row)
        fields = [row[key] for key in Segment._fields if key in row] if has_required_keys else []
    if not (_is_segment_like(fields) and len(fields) in (3, 4)):
        raise ValueError(f"{name} must have a start, an end and a label, got {row!r}.")
    start, end, label, confidence = Segment(*fields)
    if not all(isinstance(time, Real) and math.isfinite(time) for time in (start, end)):
        raise ValueError(f"{name} must have a finite start and end in seconds, got {row!r}.")
    start, end = round(float(start), TIME_DECIMALS), round(float(end), TIME_DECIMALS)
    if not 0 <= start <= end:
        raise ValueError(f"{name} must have 0 <= start <= end, got start={start:g}, end={end:g}.")
    label = label.item() if isinstance(label, np.generic) else label
    return Segment(
        start,
        end,
        None if is_missing(label) else label,
        math.nan if is_missing(confidence) else float(confidence),
    )


def _group_by_recording(rows: list[Any], name: str) -> dict[Any, Timeline]:
    """Group rows by file, and also by region and subject if a file has several.

    Unscored time and background without a subject apply to every subject of their arena.
    """
    _check_single_rater(rows, name)
    subjects_by_arena: dict[Any, dict[Any, None]] = defaultdict(dict)
    for file, region, subject in map(_get_recording_key, rows):
        if subject is not None:
            subjects_by_arena[file, region][subject] = None
    timelines = defaultdict(list)
    for index, row in enumerate(rows):
        segment = _as_segment(row, f"Segment {index} of {name}")
        file, region, subject = _get_recording_key(row)
        is_shared = subject is None and segment.label in (UNSCORED, None)
        subjects = subjects_by_arena[file, region] if is_shared else ()
        for recipient in subjects or [subject]:
            timelines[file, region, recipient].append(segment)
    recording_counts = Counter(file for file, *_ in timelines)
    recordings = {}
    for key, timeline in timelines.items():
        full_name = ", ".join(str(value) for value in key if value is not None)
        recordings[full_name if recording_counts[key[0]] > 1 else key[0] or 0] = timeline
    return recordings


def _get_recording_key(row: Any) -> tuple[Any, ...]:
    return _get_cell(row, "file"), get_region(row), _get_cell(row, "subject")


def _check_single_rater(rows: list[Any], name: str) -> None:
    """Raise ValueError if several raters scored one behaviour of a recording."""
    raters_by_label = defaultdict(set)
    for row in rows:
        key = _get_recording_key(row), _get_cell(row, "label")
        raters_by_label[key].add(_get_cell(row, "rater"))
    for raters in raters_by_label.values():
        if len(raters) > 1:
            raise ValueError(
                f"{name} mixes the raters {', '.join(sorted(map(str, raters)))}. Select one with "
                "read_annotations(path, raters=...)."
            )
