"""Convert a table with one row per frame, or per time step, to bouts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._utils.parameter_names import format_parameter
from .._utils.run_lengths import find_true_runs
from ..timelines.labels import unify_name_spellings
from ..timelines.segments import END_TOLERANCE, UNSCORED
from .annotation import Annotation
from .context import ReadContext
from .spreadsheets import cell_to_text
from .table import MISSING_VALUES, Table
from .time_columns import TimeColumn
from .timebase import Timebase

BACKGROUND_NAMES = {"background", *MISSING_VALUES}
TRUE_VALUES = {"1", "true", "yes", "y", "x", "\u2713", "\u2714"}
FALSE_VALUES = {"0", "false", "no", "n"}
UNLABELLED_VALUES = {"-1", *MISSING_VALUES} - {"", "-", "none"}
FLAG_VALUES = TRUE_VALUES | FALSE_VALUES
BINARY_VALUES = FLAG_VALUES | UNLABELLED_VALUES | MISSING_VALUES
# Rows are regular if this fraction of the steps is within this relative error of the median step.
_MIN_REGULAR_FRACTION, _MAX_JITTER = 0.9, 0.35
_MIN_GAP_STEPS = 2.5  # In median steps, so that one dropped frame is not a gap.
_MIN_COVERAGE = 0.9  # Fewer untimed rows per frame may have another rate than the frames.
# Tools disagree slightly on a video's length. The larger of these two surpluses is clipped.
_MAX_SURPLUS_SECONDS, _MAX_SURPLUS_FRAMES = 1.0, 5


class LabelIndicator(NamedTuple):
    """The rows in which one label applies."""

    label: str
    is_active: np.ndarray
    tier: str | None = None
    is_point: bool = False  #: Whether ``is_active`` holds the number of point events in each row.


def split_series(table: Table) -> list[np.ndarray]:
    """Return the row indices of each combination of video, subject and rater."""
    series = defaultdict(list)
    for index, row in enumerate(table.rows):
        key = tuple(table.get_cell(row, role) for role in ("file", "subject", "rater"))
        series[key].append(index)
    return [np.array(indices) for indices in series.values()]


def has_regular_steps(table: Table) -> bool:
    """Return whether the times increase at a constant rate, unlike those of events."""
    times = np.array([table.require_number(row, "time") for row in table.rows])
    steps = np.concatenate([np.diff(times[indices]) for indices in split_series(table)] or [[]])
    median_step = np.median(steps) if len(steps) > 2 else 0
    is_regular = np.abs(steps - median_step) < _MAX_JITTER * median_step
    return bool(median_step > 0 and is_regular.mean() > _MIN_REGULAR_FRACTION)


def read_required_times(table: Table, is_frames: bool = False) -> TimeColumn:
    """Read the time column of a format whose unit is fixed."""
    return TimeColumn(np.array([table.require_number(r, "time") for r in table.rows]), is_frames)


def read_label_indicators(
    table: Table, column: int, context: ReadContext, tier: str | None = None
) -> list[LabelIndicator]:
    """Return an indicator for each label in a column. Missing values are background."""
    cells, notes = unify_name_spellings(
        [cell_to_text(r.cells[column]) for r in table.rows], "class"
    )
    context.notes += notes
    labels = dict.fromkeys(cells.tolist())
    return [
        LabelIndicator(label, cells == label, tier)
        for label in labels
        if label.casefold() not in BACKGROUND_NAMES
    ]


def read_binary_indicators(table: Table, columns: Sequence[int]) -> list[LabelIndicator]:
    """Return an indicator for each column of 0 and 1, and one of the rows that were not scored.

    -1 and NA mean not scored in a column that has explicit zeros, and otherwise mean 0.
    """
    indicators: list[LabelIndicator] = []
    is_unscored = np.zeros(len(table.rows), bool)
    for column in columns:
        heading, values = table.headings[column], table.get_values(column)
        has_zeros = not FALSE_VALUES.isdisjoint(values)
        # Empty rows are dropped on reading, so without times an empty cell is unreliable.
        allows_empty = "time" in table.columns or not has_zeros
        for row, value in zip(table.rows, values, strict=True):
            if value not in BINARY_VALUES or not (value or allows_empty):
                raise table.make_error(row, f"{heading!r} must be 0 or 1, got {value!r}")
        if any(indicator.label == heading for indicator in indicators):
            raise table.make_error(table.header, f"two columns have the heading {heading!r}")
        indicators.append(LabelIndicator(heading, np.isin(values, list(TRUE_VALUES))))
        if has_zeros:
            is_unscored |= np.isin(values, list(UNLABELLED_VALUES))
    return [*indicators, LabelIndicator(UNSCORED, is_unscored)]


def indicators_to_annotations(
    table: Table,
    indicators: list[LabelIndicator],
    times: TimeColumn | None,
    context: ReadContext,
    *,
    file: str | None = None,
    is_player_clock: bool = False,
    step: int | None = None,
) -> list[Annotation]:
    """Run-length encode ``indicators``. Time before, between and after the rows is unscored.

    Without ``times``, the rows are consecutive frames from 0. ``file`` is the video of a table
    that names none. ``step`` is the exact duration of a row; by default the median step applies.
    """
    annotations = []
    for indices in split_series(table):
        template = table.make_annotation(table.rows[indices[0]])
        template.file = template.file or file
        starts, ends = _compute_row_intervals(table, indices, times, step)
        if times is None or times.is_frames:
            timebase = context.resolve_frame_rate(template)
            starts, ends = timebase.frames_to_seconds(starts), timebase.frames_to_seconds(ends)
        else:
            timebase = context.get_timebase(template.file, template.fps)
            if is_player_clock:
                starts, ends = timebase.player_to_seconds(starts), timebase.player_to_seconds(ends)
        has_stated_rate = times is not None or template.fps is not None
        duration = _validate_duration(template, timebase, starts[-1], ends[-1], has_stated_rate)
        if duration is not None:
            starts, ends = starts.clip(max=duration), ends.clip(max=duration)
        series_indicators = [
            indicator._replace(is_active=indicator.is_active[indices]) for indicator in indicators
        ]
        bouts = _find_bouts(starts, ends, series_indicators) or [(0, 0.0, 0.0, None, None)]
        if starts[0] >= (1 if step else _MIN_GAP_STEPS) * (ends[0] - starts[0]) > 0:
            bouts.insert(0, (0, 0.0, starts[0], UNSCORED, None))
        if duration is not None and duration > ends[-1] + END_TOLERANCE:
            bouts.append((-1, ends[-1], duration, UNSCORED, None))
        for index, start, end, label, tier in bouts:
            annotation = table.make_annotation(table.rows[indices[index]])
            annotation.file, annotation.fps = template.file, template.fps
            annotation.start, annotation.end = start, end
            annotation.label, annotation.tier, annotation.is_exhaustive = label, tier, True
            annotations.append(annotation)
    return annotations


def _compute_row_intervals(
    table: Table, indices: np.ndarray, times: TimeColumn | None, step: int | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and end of each row. A row lasts until the next, except before a gap."""
    starts = np.arange(len(indices)) if times is None else times.values[indices]
    steps = np.diff(starts)
    for index in np.flatnonzero(~(steps > 0))[:1]:
        problem = f"{table.get_heading('time')!r} must increase from row to row"
        raise table.make_error(table.rows[indices[index + 1]], problem)
    if step is not None:
        return starts, starts + step
    median_step = np.median(steps) if len(steps) else 1
    has_successor = np.append(steps < _MIN_GAP_STEPS * median_step, False)
    return starts, np.where(has_successor, np.roll(starts, -1), starts + median_step)


def _validate_duration(
    template: Annotation, timebase: Timebase, last_start: float, last_end: float, has_rate: bool
) -> float | None:
    """Return the video's duration, if it is known, after checking that the rows match it."""
    if (edges := timebase.frame_edges) is None:
        return None
    duration = float(edges[-1])
    mismatch = f"the rows end at {last_end:g} s, but {timebase.path} lasts {duration:g} s"
    max_surplus = max(_MAX_SURPLUS_SECONDS, _MAX_SURPLUS_FRAMES * duration / (len(edges) - 1))
    if last_start > duration + max_surplus:
        raise template.make_error(
            f"{mismatch}. Check that this is the annotated video, and state the unit of the time "
            f"column in its heading or with {format_parameter('time_unit')}"
        )
    if not has_rate and last_end < _MIN_COVERAGE * duration:
        raise template.make_error(
            f"as frames, {mismatch}. Check that this is the annotated video, or add a column "
            "'frame' or 'time (s)'"
        )
    return duration


def _find_bouts(
    starts: np.ndarray, ends: np.ndarray, indicators: list[LabelIndicator]
) -> list[tuple[int, float, float, str | None, str | None]]:
    """Return (first row, start, end, label, tier) for each run, and for each gap between rows."""
    gap_stops = np.flatnonzero(starts[1:] > ends[:-1]) + 1
    bouts: list[tuple[int, float, float, str | None, str | None]] = [
        (index, ends[index - 1], starts[index], UNSCORED, None) for index in gap_stops.tolist()
    ]
    for label, is_active, tier, is_point in indicators:
        if is_point:
            event_rows = np.repeat(np.arange(len(starts)), is_active).tolist()
            bouts += [(index, starts[index], starts[index], label, tier) for index in event_rows]
            continue
        for block in np.split(np.arange(len(starts)), gap_stops):
            for first, stop in find_true_runs(is_active[block]) + block[0]:
                if ends[stop - 1] > starts[first]:  # Otherwise the run is outside the video.
                    bouts.append((first, starts[first], ends[stop - 1], label, tier))
    return sorted(bouts, key=lambda bout: bout[:4])
