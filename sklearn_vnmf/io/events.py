"""Pair start and stop events into bouts."""

from collections import defaultdict
from typing import Any

from ..timelines.labels import casefold_name
from .annotation import Annotation
from .spreadsheets import Row
from .table import Table

#: The status that each casefolded cell denotes.
STATUSES = {
    **dict.fromkeys(["start", "begin", "on", "onset", "state start"], "START"),
    **dict.fromkeys(["stop", "end", "off", "offset", "state stop"], "STOP"),
    **dict.fromkeys(["point", "point event", "state point", ""], "POINT"),
}


def get_status(table: Table, row: Row) -> str:
    """Return "START", "STOP" or "POINT". A row without a status is a point event."""
    text = table.get_text(row, "status") or ""
    if (status := STATUSES.get(casefold_name(text))) is None:
        raise table.make_error(row, f"the status must be START, STOP or POINT, got {text!r}")
    return status


def pair_events(events: list[tuple[Annotation, str]]) -> list[Annotation]:
    """Turn (event, status) pairs into bouts and point events, in the order of their first rows.

    The time of an event is its ``start``. A STOP closes a START with the same modifier; a STOP
    without a modifier closes any.
    """
    open_bouts: dict[Any, list[Annotation]] = defaultdict(list)
    for event, status in sorted(events, key=lambda pair: pair[0].start):
        event.end = event.start
        names = event.file, event.observation, event.subject, event.rater, event.tier, event.label
        bouts = open_bouts[event.region, *map(casefold_name, names)]
        if status == "START":
            bouts.append(event)
        elif status == "STOP":
            candidates = [bout for bout in bouts if event.modifier in (None, bout.modifier)]
            if not candidates:
                raise event.make_error(f"{event.label!r} has a STOP with no START before it")
            bout = max(
                candidates,
                key=lambda b: (b.modifier == event.modifier, b.start < event.start, b.start),
            )
            bouts.remove(bout)
            bout.end = event.start
    for bouts in filter(None, open_bouts.values()):
        raise bouts[0].make_error(f"{bouts[0].label!r} has a START with no STOP after it")
    return [event for event, status in events if status != "STOP"]
