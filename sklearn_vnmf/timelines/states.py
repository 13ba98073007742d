"""Conversion between timelines and state sequences in discrete time steps.

A tier is a set of mutually exclusive behaviours, and has one state sequence. State 0 is
background, state i is the tier's i-th behaviour, counted from 1, and -1 is unscored.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.run_lengths import find_true_runs
from .intervals import compute_scored_mask, merge_bouts
from .segments import TIME_DECIMALS, Segment, Timeline

# An overlap of at most this fraction of the shorter bout is an imprecise boundary, and is ignored.
_MAX_BOUNDARY_OVERLAP = 0.3
# Two behaviours that overlap for at most this fraction of the rarer one's time are exclusive.
_MAX_EXCLUSIVE_OVERLAP = 0.05


def partition_into_tiers(timelines: Sequence[Timeline], labels: Sequence[Any]) -> list[list[int]]:
    """Partition the indices of ``labels`` into tiers, by greedy colouring of the overlap graph."""
    overlap_seconds = _compute_overlap_seconds(timelines, labels)
    total_seconds = np.diag(overlap_seconds)
    thresholds = _MAX_EXCLUSIVE_OVERLAP * np.minimum.outer(total_seconds, total_seconds)
    adjacency = overlap_seconds + overlap_seconds.T > thresholds
    tiers: list[list[int]] = []
    for label_index in np.argsort(adjacency.sum(1), kind="stable").tolist():
        for tier in tiers:
            if not adjacency[label_index, tier].any():
                tier.append(label_index)
                break
        else:
            tiers.append([label_index])
    return [sorted(tier) for tier in tiers]


def _compute_overlap_seconds(timelines: Sequence[Timeline], labels: Sequence[Any]) -> np.ndarray:
    """Return each pair's overlap as a lower triangle; the diagonal is each label's total time."""
    overlap_seconds = np.zeros((len(labels), len(labels)))
    for timeline in timelines:
        bouts_by_label = enumerate(merge_bouts(timeline, labels))
        sorted_bouts = sorted((*bout, i) for i, bouts in bouts_by_label for bout in bouts)
        active_bouts: list[tuple[float, float, int]] = []
        for start, end, i in sorted_bouts:
            active_bouts = [bout for bout in active_bouts if bout[1] > start] + [(start, end, i)]
            for other_start, other_end, j in active_bouts:
                intersection = min(end, other_end) - start
                if intersection > _MAX_BOUNDARY_OVERLAP * min(end - start, other_end - other_start):
                    overlap_seconds[max(i, j), min(i, j)] += intersection
    return overlap_seconds


def timeline_to_states(timeline: Timeline, labels: Sequence[Any], edges: np.ndarray) -> np.ndarray:
    """Return the state of the tier ``labels`` in each time step between ``edges``.

    Where bouts overlap, the one that starts later takes precedence. A bout shorter than a step
    still occupies one step.
    """
    midpoints = (edges[:-1] + edges[1:]) / 2
    states = np.zeros(len(midpoints), np.intp)
    state_by_label = {label: state for state, label in enumerate(labels, 1)}
    bouts = [bout for bout in timeline if bout.label in state_by_label and bout.end > bout.start]
    for start, end, label, _ in sorted(bouts, key=lambda bout: (bout.start, -bout.end)):
        first, stop = np.searchsorted(midpoints, (start, end))
        if first == stop:
            first = np.searchsorted(edges[1:-1], (start + end) / 2)
        states[first : max(stop, first + 1)] = state_by_label[label]
    states[~compute_scored_mask(timeline, midpoints)] = -1
    return states


def states_to_timeline(
    states: np.ndarray,
    labels: Sequence[Sequence[Any]],
    edges: np.ndarray,
    confidences: Sequence[np.ndarray] | None = None,
) -> Timeline:
    """Run-length encode ``states`` (tiers, steps) as segments; ``labels`` has a list per tier.

    Background is where all tiers are in state 0. A segment's confidence is the mean over its steps.
    """
    confidences = confidences or list(np.full(states.shape, np.nan))
    indicators = [(None, (states == 0).all(0), np.prod(confidences, 0))]
    for tier_states, confidence, tier_labels in zip(states, confidences, labels, strict=True):
        for state, label in enumerate(tier_labels, 1):
            indicators.append((label, tier_states == state, confidence))
    times = np.round(edges, TIME_DECIMALS).tolist()
    timeline = [
        Segment(times[first], times[stop], label, float(confidence[first:stop].mean()))
        for label, is_active, confidence in indicators
        for first, stop in find_true_runs(is_active)
    ]
    return sorted(timeline, key=lambda segment: segment[:2])
