"""Statistics of a segmenter's out-of-fold predictions for its training recordings.

True states have shape (T, tracks) per recording, and predicted states (tracks, T).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import metrics
from ..timelines.states import states_to_timeline
from ..tracking.motion_detection import dilate_mask
from .confidence import BoutEvaluation, evaluate_bouts
from .frame_scorer import FrameScores

_BOUNDARY_SECONDS = 1.0  # Annotated boundaries may be wrong by this much.


def group_by_track(recordings: Sequence[Any]) -> list[list[Any]]:
    """Transpose a list of tracks per recording into a list of recordings per track."""
    return [list(track) for track in zip(*recordings, strict=True)]


def evaluate_tracks(
    true_states: Sequence[np.ndarray],
    predicted_states: Sequence[np.ndarray],
    scores: Sequence[Sequence[FrameScores]],
) -> list[BoutEvaluation]:
    """Compare the predicted bouts of each track with the annotations."""
    arguments = [states.T for states in true_states], predicted_states, scores
    return list(map(evaluate_bouts, *map(group_by_track, arguments), strict=True))


def compute_bout_quality(
    edges: Sequence[np.ndarray],
    labels: list[list[Any]],
    true_states: Sequence[np.ndarray],
    predicted_states: Sequence[np.ndarray],
) -> float:
    """Return the mean of the micro- and the macro-averaged bout F1 in scored time."""
    true, predicted = [], []
    for step_edges, states, decoded in zip(edges, true_states, predicted_states, strict=True):
        true.append(states_to_timeline(states.T, labels, step_edges))
        in_scored_time = np.where(states.T < 0, -1, decoded)
        predicted.append(states_to_timeline(in_scored_time, labels, step_edges))
    scores = [metrics.bout_f1(true, predicted, average=average) for average in ("micro", "macro")]
    return float(np.mean(scores))


def estimate_unannotated_seconds(
    true_states: Sequence[np.ndarray], scores: Sequence[Sequence[FrameScores]], step: float
) -> np.ndarray:
    """Estimate for each recording how much of its background is one of the behaviours.

    This is positive-unlabelled estimation: half of the unannotated steps of a behaviour score above
    the median of its annotated steps, and few steps of true background do.
    """
    states = np.concatenate(true_states)
    is_similar = np.zeros(len(states), bool)
    for track_states, track_scores in zip(states.T, group_by_track(scores), strict=True):
        memberships = np.concatenate([recording.memberships for recording in track_scores])
        for state in np.unique(track_states[track_states > 0]):
            median = np.median(memberships[track_states == state, state])
            if median > np.quantile(memberships[:, state], 0.75):  # Or it was not learned.
                is_similar |= memberships[:, state] > median
    is_excluded = dilate_mask((states != 0).any(1), round(_BOUNDARY_SECONDS / step), axes=(0,))
    starts = np.cumsum([0, *map(len, true_states[:-1])])
    return 2 * step * np.add.reduceat(is_similar & ~is_excluded, starts, dtype=int)
