"""Counts, durations and latencies of bouts."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from ..clips.clip import Clip
from ..timelines.intervals import find_unscored_intervals, merge_bouts
from ..timelines.segments import (
    END_TOLERANCE,
    TIME_DECIMALS,
    Timeline,
    as_named_timelines,
    get_end_time,
    list_behaviours,
)
from ._columns import rename_conflicting_columns
from ._comparison import resolve_durations
from ._time_bins import check_bin_seconds, compute_bin_edges, sum_overlap, summarize_bin

_TIME_TOLERANCE = 1e-3  # Seconds. Tables round their times to milliseconds.
_BIN_RULE = "a bout counts in the bin of its start; total_duration is split at bin edges"


def bout_table(
    timelines: Any,
    *,
    recordings: Sequence[Any] | None = None,
    labels: Sequence[Any] | None = None,
    bin_seconds: float | None = None,
    duration: Any = None,
) -> list[dict[str, Any]]:
    """Return the count, duration and latency of each behaviour's bouts in each recording.

    Adjacent segments with the same label form one bout. A point event is a bout of duration 0.
    ``UNSCORED`` time is part of no bout and of no denominator: a bout that it interrupts counts as
    two, and a latency after it is an upper bound.

    Parameters
    ----------
    timelines : timelines
        One timeline, a list or dict of them, or rows of annotations.
    recordings : list, default=None
        A name or a :class:`~sklearn_vnmf.Clip` for each timeline. A clip gives its name, and adds
        its ``metadata``, such as the subject and the treatment, to the rows. By default, the name
        is the file of the timeline's rows, its key, or its index.
    labels : list, default=None
        The behaviours to report. By default, all that occur in any recording.
    bin_seconds : float, default=None
        Report time bins of this length separately. A bout is counted in the bin in which it
        starts, and enters that bin's mean with its full duration. Its time is split among the bins
        for ``total_duration``. A remainder of at most 2 seconds or a tenth of a bin extends the
        last full bin, unless it exceeds half a bin. Any longer remainder is a shorter last bin.
    duration : float or list of float, default=None
        The length of each recording in seconds, where its last bin ends. By default, that of its
        clip in ``recordings``, or else the end of its last segment. Pass either for annotations,
        which need not cover the recording.

    Returns
    -------
    list of dict
        Rows for ``pandas.DataFrame``: ``recording``, ``label``, ``count``, and ``total_duration``,
        ``mean_duration`` and ``latency`` in seconds. The last two are NaN if there is no bout.
        ``scored_seconds`` is the time that is not ``UNSCORED``, and ``time_fraction`` is
        ``total_duration`` divided by it. If all time is ``UNSCORED``, the statistics are NaN. With
        ``bin_seconds``, ``latency`` is measured from the bin's start, and the rows also have
        ``bin_start``, ``bin_end`` and ``bin_rule``, a text on how bouts across edges are counted.

    See Also
    --------
    agreement_table : Compares two sets of timelines.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import bout_table
    >>> (row,) = bout_table([(2, 5, "rear"), (8, 9, "rear")])
    >>> row["count"], row["total_duration"], row["mean_duration"], row["latency"]
    (2, 4.0, 2.0, 2.0)
    """
    timeline_by_name = as_named_timelines(timelines, "timelines")
    timelines = list(timeline_by_name.values())
    names = list(timeline_by_name if recordings is None else recordings)
    if len(names) != len(timelines):
        raise ValueError(f"recordings has {len(names)} names for {len(timelines)} timelines.")
    labels = list_behaviours(timelines) if labels is None else list(labels)
    if duration is None and all(isinstance(name, Clip) for name in names):
        duration = [clip.description.duration for clip in names]
    durations = resolve_durations(timelines, duration)
    check_bin_seconds(bin_seconds, durations.sum() * max(len(labels), 1))
    rows = []
    for name, timeline, end_time in zip(names, timelines, durations.tolist(), strict=True):
        metadata = name.metadata if isinstance(name, Clip) else {}
        name = name.name if isinstance(name, Clip) else name
        bins = list(pairwise(compute_bin_edges(end_time, bin_seconds)))
        unscored_intervals = _find_unscored_intervals(timeline, end_time)
        unscored_seconds = [sum_overlap(unscored_intervals, start, end) for start, end in bins]
        for label, bouts in zip(labels, _list_bouts_and_points(timeline, labels), strict=True):
            for (start, end), unscored in zip(bins, unscored_seconds, strict=True):
                scored = round(end - start - unscored, TIME_DECIMALS)
                statistics = summarize_bin(bouts, start, math.inf if end == end_time else end)
                if unscored and scored <= 2 * _TIME_TOLERANCE:
                    statistics, scored = dict.fromkeys(statistics, math.nan), 0.0
                fraction = statistics["total_duration"] / scored if scored else math.nan
                statistics["scored_seconds"] = scored
                statistics["time_fraction"] = round(fraction, TIME_DECIMALS)
                if bin_seconds is not None:
                    bin_columns = {"bin_start": start, "bin_end": end}
                    statistics = bin_columns | statistics | {"bin_rule": _BIN_RULE}
                row = {"recording": name, "label": label, **statistics}
                rows.append(row | rename_conflicting_columns(metadata, row))
    return rows


def _find_unscored_intervals(timeline: Timeline, duration: float) -> np.ndarray:
    """Return the unscored intervals; one that ends the timeline near ``duration`` ends there."""
    intervals, end_time = find_unscored_intervals(timeline), get_end_time(timeline)
    if duration - end_time <= END_TOLERANCE:
        intervals[intervals[:, 1] == end_time, 1] = duration
    return intervals


def _list_bouts_and_points(timeline: Timeline, labels: list[Any]) -> list[np.ndarray]:
    """Return each label's bouts followed by its point events, as (start, end) rows."""
    point_events = [segment for segment in timeline if segment.start == segment.end]
    intervals = []
    for label, bouts in zip(labels, merge_bouts(timeline, labels), strict=True):
        points = [event[:2] for event in point_events if event.label == label]
        intervals.append(np.vstack([bouts, np.reshape(points, (-1, 2))]))
    return intervals
