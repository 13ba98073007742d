"""The time steps, targets and weights on which the frame scorer is trained."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._utils.run_lengths import find_run_boundaries
from .._utils.sampling import sample_systematically
from .context_features import RecordingContext, split_rows_by_recording

_ROWS_PER_SECOND = 5  # Neighbouring steps are redundant.
_MIN_ROWS, _MAX_ROWS = 200, 12_000
_EDGE_FRACTION = 0.1  # The width of a boundary target, relative to the state's median duration,
_MAX_EDGE_SECONDS = 1.0  # and its upper limit.
# Context augmentation. A context that is clipped to the interior of its bout imitates a bout of any
# length, and one that is cut off at a random distance imitates the start or the end of a recording.
_STEADY_FRACTION, _TRUNCATED_FRACTION = 0.1, 0.1
_TRANSITION_STEPS = 3  # At each end of a bout; they are not part of its interior.


class TrainingRecordings(NamedTuple):
    """The input of a segmenter's training. Each field has one item per recording."""

    contexts: Sequence[RecordingContext]
    statuses: Sequence[np.ndarray]  #: (T,), the ``StepStatus`` of each step.
    states: Sequence[np.ndarray]  #: (T, tracks), with -1 for unscored steps.
    folds: Sequence[np.ndarray]  #: (T,), of the inner cross-validation.


class TrainingSample(NamedTuple):
    """N time steps from all recordings."""

    steps: list[np.ndarray]  #: Ascending step indices, per recording.
    bounds: list[np.ndarray]  #: The range of steps (first, end) in each step's context.
    states: np.ndarray  #: (N, tracks)
    targets: np.ndarray  #: (N, 3, states of all tracks), as from ``make_targets``.
    weights: np.ndarray  #: (N,), with a mean of 1.
    folds: np.ndarray  #: (N,)


def make_targets(states: np.ndarray, steps: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Return (steps, 3, K): membership of each state, and proximity to its starts and its ends.

    Proximity is a Gaussian with a standard deviation of ``widths[k]`` steps. The edges of unscored
    time are not boundaries.
    """
    boundaries = find_run_boundaries(states)[1:-1]
    boundaries = boundaries[(states[boundaries - 1] >= 0) & (states[boundaries] >= 0)]
    targets = np.zeros((len(steps), 3, len(widths)), np.float32)
    targets[:, 0] = states[steps, None] == np.arange(len(widths))
    for output, adjacent_states in (1, states[boundaries]), (2, states[boundaries - 1]):
        for state in np.unique(adjacent_states):
            edges = np.r_[-np.inf, boundaries[adjacent_states == state], np.inf]
            following = np.searchsorted(edges, steps)
            distances = np.minimum(edges[following] - steps, steps - edges[following - 1])
            targets[:, output, state] = np.exp(-0.5 * (distances / widths[state]) ** 2)
    return targets


def combine_tracks(states: np.ndarray) -> np.ndarray:
    """Return one sequence that changes where any track does, and is -1 at unscored steps."""
    run_indices = np.cumsum(np.diff(states, axis=0, prepend=states[:1]).any(1))
    return np.where(states[:, 0] < 0, -1, run_indices)


def _compute_state_weights(states: np.ndarray, step_weights: np.ndarray) -> np.ndarray:
    """Return ``step_weights`` times a factor per state of one track, and 0 at unscored steps.

    Background gets a total weight of the square root of its step count, so it keeps enough weight
    to represent unlabelled movements. The behaviours share theirs equally.
    """
    counts = np.bincount(states[states >= 0], step_weights[states >= 0], minlength=2)
    totals = np.sqrt(counts)
    totals[1:] = totals[1:].sum() / max(np.count_nonzero(counts[1:]), 1)
    return np.where(states >= 0, step_weights * (totals / np.maximum(counts, 1))[states], 0)


def draw_training_sample(
    contexts: Sequence[RecordingContext],
    states: Sequence[np.ndarray],
    folds: Sequence[np.ndarray],
    median_seconds: Sequence[np.ndarray],
    step: float,
    step_weights: Sequence[np.ndarray] | None = None,
) -> TrainingSample:
    """Sample scored steps, weighted so that rare states count more.

    ``states`` has shape (T, tracks) per recording. ``median_seconds`` has each track's durations.
    ``step_weights`` (T,) per recording is the reliability of each state, from 0 to 1; by default 1.
    """
    all_states = np.concatenate(states)
    reliabilities = 1.0 * (all_states[:, 0] >= 0)
    if step_weights is not None:
        reliabilities *= np.concatenate(step_weights)
    track_weights = [_compute_state_weights(track, reliabilities) for track in all_states.T]
    count = np.clip(_ROWS_PER_SECOND * step * reliabilities.sum(), _MIN_ROWS, _MAX_ROWS)
    rows, weights = sample_systematically(np.max(track_weights, 0), count)
    weights /= weights.mean()

    steps = split_rows_by_recording(rows, contexts)
    edge_widths = [
        np.maximum(np.minimum(_EDGE_FRACTION * medians, _MAX_EDGE_SECONDS) / step, 1)
        for medians in median_seconds
    ]
    rng = np.random.default_rng(0)
    targets, bounds = [], []
    for context, recording_states, indices in zip(contexts, states, steps, strict=True):
        tracks = zip(recording_states.T, edge_widths, strict=True)
        targets.append(np.dstack([make_targets(track, indices, width) for track, width in tracks]))
        clipped, is_steady = _augment_bounds(context, recording_states, indices, rng)
        targets[-1][is_steady, 1:] = 0
        bounds.append(clipped)
    all_folds = np.concatenate(folds)
    return TrainingSample(
        steps, bounds, all_states[rows], np.concatenate(targets), weights, all_folds[rows]
    )


def _augment_bounds(
    context: RecordingContext, states: np.ndarray, steps: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Clip the contexts of random steps; return all bounds, and which lie within one bout."""
    bounds = context.bounds[steps]
    draws = rng.random(len(steps))
    lengths = rng.integers(context.spans[-1], size=len(steps))
    is_truncated = draws < _TRUNCATED_FRACTION
    is_start = rng.random(len(steps)) < 0.5
    bounds[:, 0] = np.maximum(bounds[:, 0], np.where(is_truncated & is_start, steps - lengths, 0))
    ends = np.where(is_truncated & ~is_start, steps + lengths + 1, len(context))
    bounds[:, 1] = np.minimum(bounds[:, 1], ends)

    boundaries = find_run_boundaries(combine_tracks(states))
    following = np.searchsorted(boundaries, steps, "right")
    first = boundaries[following - 1] + _TRANSITION_STEPS
    end = boundaries[following] - _TRANSITION_STEPS
    is_steady = (draws > 1 - _STEADY_FRACTION) & (first <= steps) & (steps < end)
    bounds[is_steady] = np.column_stack([first, end])[is_steady]
    return bounds, is_steady
