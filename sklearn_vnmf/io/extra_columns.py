"""The columns that no reader interprets, such as the treatment, and that results repeat."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ..clips.clip import Clip
from ..timelines.labels import casefold_name, normalize_name
from ..timelines.segments import REGION_COLUMNS, Segment, is_missing
from .annotation import Annotation
from .track_columns import TRACK_COLUMNS, get_track_columns

#: The keys of ``Clip.metadata`` that are not extra columns, in their order.
IDENTIFYING_COLUMNS = "file", "arena", *REGION_COLUMNS, "subject", "group"
#: The columns of results. An extra column with such a heading gets a prefix.
_RESULT_COLUMNS = {
    *(*Segment._fields, *REGION_COLUMNS, "file", "subject", "group", "source", "recording"),
    *("fold", "predicted", "count", "latency", "frame", "time", "heading", "distance", "zone"),
    *("tier", "rater", "modifier", "fps"),
}
_ARENA_HEADINGS = "arena", "arena name", "arena id", "well", "well id"

type Cells = dict[str, str]


def map_extra_headings(source_headings: Collection[str]) -> dict[str, str]:
    """Return the heading that results use for each of ``source_headings``."""
    headings = {casefold_name(heading).replace("_", " "): heading for heading in source_headings}
    arena_heading = next((headings[name] for name in _ARENA_HEADINGS if name in headings), None)
    new_headings = {arena_heading: "arena"}
    new_headings |= {headings.get(name.replace("_", " ")): name for name in TRACK_COLUMNS}
    new_headings |= {headings[name]: f"source_{name}" for name in _RESULT_COLUMNS & set(headings)}
    return {heading: new_headings.get(heading, heading) for heading in source_headings}


def normalize_extra_columns(cells: Mapping[str, Any]) -> Cells:
    """Return the cells that are not empty, as text, under the headings that results use."""
    new_headings = map_extra_headings(cells)
    return {
        new_headings[heading]: normalize_name(value)
        for heading, value in cells.items()
        if heading and not is_missing(value)
    }


def unify_headings(rows: Iterable[Annotation]) -> None:
    """Give extra columns whose headings differ only in case the first spelling, in place."""
    spellings: dict[str, str] = {}
    for row in rows:
        items = row.extra_columns.items()
        row.extra_columns = {spellings.setdefault(key.casefold(), key): text for key, text in items}


def get_extra_columns(clip: Clip) -> Cells:
    """Return the arena's name, the extra columns and the track, for annotations of ``clip``."""
    cells = {
        key: str(value)
        for key, value in clip.metadata.items()
        if (key == "arena" or key not in IDENTIFYING_COLUMNS) and not is_missing(value)
    }
    return cells | get_track_columns(clip)


def get_subject_name(clip: Clip) -> str | None:
    """Return the subject that the ``metadata`` of ``clip`` names, or else that of its track."""
    return clip.metadata.get("subject") or clip.subject


def find_constant_columns(recordings: Iterable[Iterable[Annotation]]) -> list[str]:
    """Return the extra columns that have at most one value in the rows of each recording."""
    is_constant: dict[str, bool] = {}
    for rows in recordings:
        first_values: Cells = {}
        for row in rows:
            for key, value in row.extra_columns.items():
                is_equal = first_values.setdefault(key, value) == value
                is_constant[key] = is_constant.get(key, True) and is_equal
    return [key for key in is_constant if is_constant[key]]


def merge_columns(rows: Iterable[Annotation], keys: Iterable[str]) -> dict[str, str | None]:
    """Return the value of each of ``keys`` in the rows of one arena, or None.

    A key is ``"subject"``, ``"group"`` or an extra column. Its value is None if it differs between
    subjects. Rows that disagree about one subject raise a ValueError.
    """
    cells: dict[str, dict[tuple[str | None, str], Annotation]] = defaultdict(dict)
    for row in rows:
        for key, value in {"subject": row.subject, "group": row.group, **row.extra_columns}.items():
            if value is not None:
                cells[key].setdefault((row.subject, value), row)
    merged = {}
    for key in keys:
        _check_consistent(key, cells[key])
        values = {value for _, value in cells[key]}
        merged[key] = values.pop() if len(values) == 1 else None
    return merged


def _check_consistent(key: str, cells: dict[tuple[str | None, str], Annotation]) -> None:
    for (subject, value), row in cells.items():
        for (other_subject, other_value), other_row in cells.items():
            if value != other_value and other_subject in (subject, None):
                raise row.make_error(
                    f"its {key} is {value!r}, but {other_value!r} for the same recording in "
                    f"{other_row.source}"
                )
