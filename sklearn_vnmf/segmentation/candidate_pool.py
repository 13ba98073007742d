"""The candidate segments of active learning, and the selection of the next ones to label."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from .._utils import constraints
from .._utils.linalg import compute_squared_distances
from ..clips.validation import as_clips, split_rows
from ..timelines.intervals import find_unscored_intervals, find_unscored_segments
from ..timelines.segments import TIME_DECIMALS, Timeline, validate_timelines
from .candidate_embedding import embed_steps, sample_references
from .context_features import ContextFeatures
from .herding import select_greedily
from .step_status import get_subject_counts
from .time_grid import estimate_step

_STRIDE_FRACTION = 0.25  # Of the duration, between the starts of neighbouring candidates.
_MIN_VISIBLE_FRACTION = 0.75  # Of a candidate's steps, in which the subject must be in view.
_TIME_TOLERANCE = 10.0**-TIME_DECIMALS
_RECORDING_GAP_SECONDS = 100.0  # Between recordings on the common time axis.
# The remaining constants were chosen on the benchmarks.
# This share of the kernel decays with the distance in time. Similar segments that are far apart may
# be different behaviours, such as two kinds of rest.
_TEMPORAL_SHARE, _TEMPORAL_SECONDS = 0.2, 10.0
# Time near a label is probably of the same bout, which the classifier completes by itself.
_NEIGHBOUR_DISCOUNT, _NEIGHBOUR_SECONDS = 0.8, 4.0
_UNCERTAINTY_FLOOR, _UNCERTAINTY_POWER = 0.05, 3
_TRANSITION_PRIORITY = 1.5  # Of a candidate in which the predicted behaviour changes.


class Suggestion(NamedTuple):
    """A segment to label."""

    recording_index: int
    start: float  #: Seconds from the first frame.
    end: float  #: Seconds from the first frame.


@dataclass(frozen=True)
class CandidatePool:
    """N overlapping segments with their embeddings, from :func:`make_candidate_pool`."""

    durations: np.ndarray  #: (n_recordings,), in seconds.
    recording_indices: np.ndarray  #: (N,), ascending.
    intervals: np.ndarray  #: (N, 2), the start and end in seconds; ascending in each recording.
    embeddings: np.ndarray  #: (N, components), scaled so that the RBF kernel has a gamma of 1.
    references: np.ndarray  #: The indices of the candidates on which coverage is measured.
    weights: np.ndarray  #: The weight of each reference.

    def select_segments(
        self,
        n_segments: int,
        timelines: Any = None,
        *,
        excluded: Iterable[tuple[int, float, float]] | None = None,
        probabilities: Sequence[Any] | None = None,
    ) -> list[Suggestion]:
        """Return up to ``n_segments`` disjoint segments of unlabelled time, the best first.

        Parameters
        ----------
        n_segments : int
            The number of segments. There are fewer if the unlabelled time runs out.
        timelines : list of timelines, default=None
            One per recording, in which unlabelled time is ``UNSCORED``. None means no labels.
        excluded : iterable of (recording_index, start, end), default=None
            Skipped or pending segments. They are treated like labelled time.
        probabilities : sequence, default=None
            The result of ``BoutClassifier.predict_proba``, whose uncertainty weights the coverage.
            An item is None for a recording that has no prediction yet.
        """
        constraints.allow_integers().check("n_segments", n_segments)
        used = self._list_labelled_segments(timelines) + list(excluded or ())
        offsets = np.cumsum(np.r_[0, self.durations[:-1] + _RECORDING_GAP_SECONDS])
        starts, ends = self.intervals.T + offsets[self.recording_indices]
        times = (starts + ends) / 2
        used_intervals = np.reshape([offsets[i] + np.array(span) for i, *span in used], (-1, 2))
        gaps = _compute_gaps(starts, ends, used_intervals)
        is_covered = _compute_gaps(times, times, used_intervals) < 0

        discounts = 1 - _NEIGHBOUR_DISCOUNT * np.exp(-np.maximum(gaps, 0) / _NEIGHBOUR_SECONDS)
        weights, priorities = discounts.copy(), discounts * (gaps > -_TIME_TOLERANCE)
        if len(times) and probabilities is not None:
            means = self._average_probabilities(probabilities)
            weights *= _compute_informativeness(means, is_covered)
            priorities[_find_transitions(means, self.recording_indices)] *= _TRANSITION_PRIORITY

        references = self.embeddings[self.references]
        scaled_times = (times / _TEMPORAL_SECONDS).astype(np.float32)

        def compute_kernel(indices: np.ndarray) -> np.ndarray:
            similarities = np.exp(-compute_squared_distances(self.embeddings[indices], references))
            lags = np.abs(scaled_times[indices, None] - scaled_times[self.references])
            proximities = 1 / (1 + lags * lags)
            return similarities * (1 - _TEMPORAL_SHARE + _TEMPORAL_SHARE * proximities)

        def find_conflicts(index: int) -> np.ndarray:
            overlaps = np.minimum(ends, ends[index]) - np.maximum(starts, starts[index])
            return overlaps > _TIME_TOLERANCE

        weights = (self.weights * weights[self.references]).astype(np.float32)
        covered = np.flatnonzero(is_covered)
        selected = select_greedily(
            compute_kernel, weights, priorities, covered, n_segments, find_conflicts
        )
        return [
            Suggestion(int(self.recording_indices[i]), *self.intervals[i].tolist())
            for i in selected
        ]

    def _list_labelled_segments(self, timelines: Any) -> list[tuple[int, float, float]]:
        if timelines is None:
            return []
        return [
            (index, segment.start, segment.end)
            for index, timeline in enumerate(check_timelines(timelines, len(self.durations)))
            for segment in find_unscored_segments(
                find_unscored_intervals(timeline).tolist(), self.durations[index]
            )
            if segment.start < self.durations[index]
        ]

    def _average_probabilities(self, predictions: Sequence[Any]) -> np.ndarray:
        """Return (N, 1 + classes): each candidate's mean probabilities, with background first.

        Steps without a prediction have equal probabilities.
        """
        known = [prediction for prediction in predictions if prediction is not None]
        n_states = 1 + (known[0].probabilities.shape[1] if known else 1)
        means = np.full((len(self.intervals), n_states), 1 / n_states)
        for index, prediction in enumerate(predictions):
            rows = slice(*np.searchsorted(self.recording_indices, [index, index + 1]))
            if prediction is None or rows.start == rows.stop:
                continue
            times, behaviours = prediction
            background = np.maximum(1 - behaviours.sum(1), 0)
            states = np.nan_to_num(np.column_stack([background, behaviours]), nan=1 / n_states)
            length = np.searchsorted(times, np.ptp(self.intervals[rows.start]))
            steps = np.searchsorted(times[1:], self.intervals[rows].mean(1))
            means[rows] = ndimage.uniform_filter1d(states, max(length, 1), 0)[steps]
        return means


def check_timelines(timelines: Any, n_recordings: int) -> list[Timeline]:
    """Return ``timelines`` as one timeline per recording, or raise a ValueError."""
    validated = validate_timelines(timelines, n_recordings)
    if validated is None:
        raise ValueError("timelines must have a list of (start, end, label) for each recording.")
    return validated


def _compute_gaps(starts: np.ndarray, ends: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """Return each span's distance from the nearest of ``intervals``; negative if they overlap."""
    intervals = intervals[np.argsort(intervals[:, 0])]
    following = np.searchsorted(intervals[:, 0], starts, "right")
    latest_ends = np.maximum.accumulate(np.r_[-np.inf, intervals[:, 1]])
    next_starts = np.r_[intervals[:, 0], np.inf]
    return np.minimum(starts - latest_ends[following], next_starts[following] - ends)


def _compute_informativeness(probabilities: np.ndarray, is_labelled: np.ndarray) -> np.ndarray:
    """Return a weight that is high for a small margin, and for states with few labelled rows."""
    second, first = np.sort(probabilities, 1)[:, -2:].T
    # Behaviours on different tracks do not compete, so both can be certain.
    uncertainties = 1 - first + np.minimum(second, 1 - first)
    counts = np.bincount(probabilities[is_labelled].argmax(1), minlength=probabilities.shape[1])
    rarities = probabilities @ (1 / (1 + _STRIDE_FRACTION * counts))
    return rarities * (uncertainties + _UNCERTAINTY_FLOOR) ** _UNCERTAINTY_POWER


def _find_transitions(probabilities: np.ndarray, recording_indices: np.ndarray) -> np.ndarray:
    """Return the indices of the rows before and after which the most probable state differs."""
    states = probabilities.argmax(1)
    is_same_recording = recording_indices[:-2] == recording_indices[2:]
    return 1 + np.flatnonzero((states[:-2] != states[2:]) & is_same_recording)


def make_candidate_pool(
    cells: Any, duration: float = 2.0, random_state: Any = None
) -> CandidatePool:
    """List the segments of ``duration`` seconds in which a subject is in view, and embed them.

    ``cells`` has a row of feature sequences per recording, as ``make_segmenter()[:-1]`` returns
    them. ``random_state`` seeds the sample of references. Time and memory are linear in the length
    of the recordings.
    """
    check_duration(duration)
    rows = split_rows(cells, "sequence")
    if rows is None:
        raise ValueError("cells must have a row of feature sequences for each recording.")
    clips = as_clips(rows, "sequence")
    step = estimate_step(clips)
    contexts = ContextFeatures(step, normalize="local").fit(clips).transform(clips)
    stride = max(round(_STRIDE_FRACTION * duration / step), 1)
    intervals, centres = [], []
    for clip, context in zip(clips, contexts, strict=True):
        counts = get_subject_counts(clip, context.edges)
        context.fill_gaps(np.isfinite(counts))
        intervals.append(_list_intervals(context.edges, counts, duration, step, stride))
        centres.append(np.searchsorted(context.edges[1:-1], intervals[-1].mean(1)))

    embeddings = embed_steps(contexts, centres)
    references, weights = sample_references(embeddings, stride * step, random_state)
    return CandidatePool(
        durations=np.array([context.edges[-1] for context in contexts]),
        recording_indices=np.repeat(np.arange(len(clips)), list(map(len, intervals))),
        intervals=np.concatenate(intervals),
        embeddings=embeddings,
        references=references,
        weights=weights,
    )


def check_duration(duration: Any) -> None:
    """Raise a ValueError unless annotation formats can hold a segment of ``duration`` seconds."""
    constraints.allow_numbers(0.01).check("duration", duration)


def _list_intervals(
    edges: np.ndarray, subject_counts: np.ndarray, duration: float, step: float, stride: int
) -> np.ndarray:
    """Return the (start, end) of each candidate, which is at most the whole recording."""
    duration, n_steps = min(duration, edges[-1]), len(subject_counts)
    firsts = np.arange(0, n_steps, stride)
    firsts = firsts[edges[firsts] + duration <= edges[-1] + _TIME_TOLERANCE]
    stops = np.minimum(firsts + max(round(duration / step), 1), n_steps)
    totals = np.cumsum(np.r_[0, subject_counts > 0])
    firsts = firsts[totals[stops] - totals[firsts] >= _MIN_VISIBLE_FRACTION * (stops - firsts)]
    return np.round(edges[firsts, None] + [0, duration], TIME_DECIMALS)
