"""The labels of all recordings as an immutable value, and the edits of it."""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

from ..timelines.intervals import find_unscored_intervals, find_unscored_segments, merge_bouts
from ..timelines.labels import make_label_key, normalize_name
from ..timelines.segments import BACKGROUND, UNSCORED, Segment, Timeline, list_behaviours

_MAX_NAME_LENGTH = 60
_RESERVED_NAMES = UNSCORED, BACKGROUND, "background"


class Interval(NamedTuple):
    """A time range of one recording, in seconds."""

    recording_index: int
    start: float
    end: float


class LabelRow(NamedTuple):
    """A row of the label file."""

    start: float
    end: float
    label: str | None  #: A behaviour, ``BACKGROUND`` or ``UNSCORED``; None in a row without times.
    cells: Mapping[str, str]  #: The other cells that are not empty.


@dataclass(frozen=True)
class Labels:
    """The content of the label file, and the skipped intervals. Each edit returns a copy."""

    behaviours: tuple[str, ...]
    rows: tuple[tuple[LabelRow, ...], ...]  #: Of each recording.
    default_cells: tuple[Mapping[str, str], ...]  #: Those of a new row of each recording.
    other_rows: tuple[LabelRow, ...] = ()  #: Of recordings that are not open.
    skipped: tuple[Interval, ...] = ()

    @cached_property
    def timelines(self) -> list[Timeline]:
        """The timeline of each recording, as ``load_recordings`` reads it."""
        return [
            [Segment(*row[:3]) for row in rows if row.label not in (None, BACKGROUND)]
            for rows in self.rows
        ]

    @cached_property
    def used_labels(self) -> set[str | None]:
        """The labels that occur in any row."""
        return {row.label for rows in (*self.rows, self.other_rows) for row in rows}

    def list_unreviewed(self, interval: Interval) -> list[Interval]:
        """Return the parts of ``interval`` that are ``UNSCORED``."""
        index, start, end = interval
        timeline = clip_segments(self.timelines[index], start, end)
        return [Interval(index, *span) for span in find_unscored_intervals(timeline).tolist()]

    def set_label(self, interval: Interval, label: str) -> Self:
        """Replace all labels in ``interval`` by a behaviour, ``BACKGROUND`` or ``UNSCORED``."""
        return self._replace_rows(interval, [self._make_row(interval, label)])

    def toggle_behaviour(self, interval: Interval, behaviour: str) -> Self:
        """Add ``behaviour`` to ``interval``, or remove it if it covers that. Others are kept."""
        index, start, end = interval
        rows = clip_segments(self.rows[index], start, end)
        rows = [row for row in rows if row.label not in (behaviour, BACKGROUND, UNSCORED)]
        (bouts,) = merge_bouts(self.timelines[index], [behaviour])
        if not ((bouts[:, 0] <= start) & (end <= bouts[:, 1])).any():
            rows.append(self._make_row(interval, behaviour))
        return self._replace_rows(interval, rows)

    def accept_prediction(self, interval: Interval, prediction: Timeline) -> Self:
        """Copy ``prediction`` to the unreviewed time in ``interval``. No label is replaced."""
        labels = self
        for part in self.list_unreviewed(interval):
            index, start, end = part
            segments = clip_segments(prediction, start, end)
            segments += _find_gaps(segments, start, end)
            rows = [
                self._make_row(Interval(index, *segment[:2]), segment.label)
                for segment in segments
                if segment.label is not None
            ]
            labels = labels._replace_rows(part, rows)
        return labels

    def skip_interval(self, interval: Interval) -> Self:
        """Exclude ``interval`` from the suggestions."""
        return replace(self, skipped=(*self.skipped, interval))

    def add_behaviour(self, name: str) -> Self:
        """Append a behaviour."""
        name = _validate_name(name)
        if existing_name := self._find_behaviour(name):
            raise ValueError(f"The behaviour {existing_name!r} already exists.")
        return replace(self, behaviours=(*self.behaviours, name))

    def remove_behaviour(self, behaviour: str) -> Self:
        """Remove a behaviour that no row has."""
        if behaviour in self.used_labels:
            raise ValueError(f"The behaviour {behaviour!r} has labels, so it cannot be removed.")
        return replace(self, behaviours=tuple(b for b in self.behaviours if b != behaviour))

    def rename_behaviour(self, behaviour: str, name: str) -> Self:
        """Rename ``behaviour`` in all rows. The name of another behaviour merges the two."""
        name = _validate_name(name)
        if (existing_name := self._find_behaviour(name)) not in (None, behaviour):
            name = str(existing_name)

        def rename_rows(rows: Iterable[LabelRow]) -> tuple[LabelRow, ...]:
            return tuple(
                row._replace(label=name) if row.label == behaviour else row for row in rows
            )

        behaviours = dict.fromkeys(name if b == behaviour else b for b in self.behaviours)
        return replace(
            self,
            behaviours=tuple(behaviours),
            rows=tuple(map(rename_rows, self.rows)),
            other_rows=rename_rows(self.other_rows),
        )

    def _find_behaviour(self, name: str) -> str | None:
        return next((b for b in self.behaviours if make_label_key(b) == make_label_key(name)), None)

    def _make_row(self, interval: Interval, label: str) -> LabelRow:
        if label not in (*self.behaviours, BACKGROUND, UNSCORED):
            raise ValueError(f"There is no behaviour {label!r}.")
        index, start, end = interval
        return LabelRow(start, end, label, self.default_cells[index])

    def _replace_rows(self, interval: Interval, new_rows: list[LabelRow]) -> Self:
        """Replace the rows in ``interval``, except point events. Gaps become ``BACKGROUND``."""
        index, start, end = interval
        old_rows = self.rows[index]
        rows = [
            *(row for row in old_rows if row.start == row.end),
            *clip_segments(old_rows, 0.0, start),
            *clip_segments(old_rows, end, math.inf),
            *new_rows,
            *(
                self._make_row(Interval(index, *gap[:2]), BACKGROUND)
                for gap in _find_gaps(new_rows, start, end)
            ),
        ]
        return replace(self, rows=(*self.rows[:index], _merge_rows(rows), *self.rows[index + 1 :]))


def clip_segments[Item: (Segment, LabelRow)](
    segments: Iterable[Item], start: float, end: float
) -> list[Item]:
    """Return the parts of ``segments`` between ``start`` and ``end`` that have a duration."""
    return [
        segment._replace(start=max(segment.start, start), end=min(segment.end, end))
        for segment in segments
        if max(segment.start, start) < min(segment.end, end)
    ]


def list_merged_bouts(timeline: Timeline) -> Timeline:
    """Return the bouts in the reviewed time of ``timeline``, with touching ones joined."""
    behaviours = list_behaviours([timeline])
    return [
        Segment(start, end, behaviour)
        for behaviour, bouts in zip(behaviours, merge_bouts(timeline, behaviours), strict=True)
        for start, end in bouts.tolist()
    ]


def _find_gaps(segments: Sequence[Any], start: float, end: float) -> Timeline:
    """Return the time from ``start`` to ``end`` that no segment covers, labelled ``UNSCORED``."""
    gaps = find_unscored_segments([segment[:2] for segment in segments], end)
    return clip_segments(gaps, start, end)


def _merge_rows(rows: list[LabelRow]) -> tuple[LabelRow, ...]:
    """Sort ``rows`` by time, and join those that touch and differ only in their times."""
    merged: list[LabelRow] = []
    last_indices: dict[str | None, int] = {}
    for row in sorted(rows, key=lambda row: row[:2]):
        index = last_indices.get(row.label)
        if row.start == row.end:
            merged.append(row)
        elif index is not None and (merged[index].end, merged[index].cells) == (
            row.start,
            row.cells,
        ):
            merged[index] = merged[index]._replace(end=row.end)
        else:
            last_indices[row.label] = len(merged)
            merged.append(row)
    return tuple(merged)


def _validate_name(name: str) -> str:
    """Return ``name`` as the readers of annotation files normalize it."""
    name = normalize_name(name.strip("\ufeff\u200b"))
    has_control_characters = any(unicodedata.category(char) in ("Cc", "Cs") for char in name)
    if has_control_characters or not 0 < len(name) <= _MAX_NAME_LENGTH:
        raise ValueError(
            f"A behaviour's name must have 1 to {_MAX_NAME_LENGTH} printable characters, got "
            f"{name[: 2 * _MAX_NAME_LENGTH]!r}."
        )
    if name.casefold() in _RESERVED_NAMES:
        raise ValueError(f"The name {name!r} is reserved for time without a behaviour.")
    return name
