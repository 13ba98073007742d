"""Interval arithmetic on timelines, by way of boolean indicators at sorted times."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.run_lengths import find_true_runs
from .segments import UNSCORED, Segment, Timeline, list_behaviours


def compute_label_indicators(
    timeline: Timeline, labels: Sequence[Any], times: np.ndarray
) -> np.ndarray:
    """Return whether each label is active at each of the sorted ``times``, as (times, labels)."""
    columns = {label: column for column, label in enumerate(labels)}
    indicators = np.zeros((len(times), len(labels)), bool)
    for start, end, label, _ in timeline:
        if label in columns:
            first, stop = np.searchsorted(times, (start, end))
            indicators[first:stop, columns[label]] = True
    return indicators


def compute_scored_mask(timeline: Timeline, times: np.ndarray) -> np.ndarray:
    """Return whether each of the sorted ``times`` lies outside all ``UNSCORED`` segments."""
    return ~compute_label_indicators(timeline, [UNSCORED], times)[:, 0]


def find_change_points(timeline: Timeline, duration: float = 0.0) -> np.ndarray:
    """Return 0, ``duration`` and the start and end of every segment, sorted and distinct."""
    return np.unique([0.0, duration, *(time for segment in timeline for time in segment[:2])])


def merge_bouts(timeline: Timeline, labels: Sequence[Any]) -> list[np.ndarray]:
    """Return each label's bouts as (start, end) rows, without unscored time.

    Segments that touch or overlap are merged into one bout.
    """
    edges = find_change_points(timeline)
    indicators = compute_label_indicators(timeline, labels, edges[:-1])
    indicators &= compute_scored_mask(timeline, edges[:-1])[:, None]
    return [edges[find_true_runs(indicator)] for indicator in indicators.T]


def find_unscored_intervals(timeline: Timeline) -> np.ndarray:
    """Return the union of the ``UNSCORED`` segments, as (start, end) rows."""
    edges = find_change_points(timeline)
    return edges[find_true_runs(~compute_scored_mask(timeline, edges[:-1]))]


def find_unscored_segments(
    scored_intervals: Sequence[tuple[float, float]], duration: float
) -> Timeline:
    """Return the complement of ``scored_intervals`` up to ``duration``, labelled ``UNSCORED``."""
    scored_segments = [Segment(start, end, True) for start, end in scored_intervals]
    edges = find_change_points(scored_segments, duration)
    is_scored = compute_label_indicators(scored_segments, [True], edges[:-1])[:, 0]
    gaps = edges[find_true_runs(~is_scored)]
    return [Segment(start, end, UNSCORED) for start, end in gaps.tolist()]


def sum_annotated_seconds(timeline: Timeline) -> float:
    """Return the scored seconds in which at least one behaviour occurs."""
    edges = find_change_points(timeline)
    indicators = compute_label_indicators(timeline, list_behaviours([timeline]), edges[:-1])
    return float(np.diff(edges) @ (indicators.any(1) & compute_scored_mask(timeline, edges[:-1])))


def sum_unscored_seconds(timeline: Timeline) -> float:
    """Return the seconds that ``UNSCORED`` segments cover."""
    return float(np.diff(find_unscored_intervals(timeline)).sum())
