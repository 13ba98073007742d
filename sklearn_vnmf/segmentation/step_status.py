"""Time steps that the regressions must not score: empty arenas, and input that cannot be judged."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from scipy import ndimage

from .._utils.run_lengths import drop_short_runs, forward_fill
from ..clips.clip import Clip
from .context_features import RecordingContext
from .frame_scorer import FrameScores
from .time_grid import find_step_rows
from .unscored_warning import UnscoredTimeWarning

_MIN_UNSCORED_SECONDS = 1.0  # Shorter disturbances are bridged.
_MAX_INTERVAL_RATIO = 3.0  # Of a frame interval to the longest median interval in training.
_HIDDEN_QUANTILE = 0.95  # Of the distance of annotated steps from the subject's last appearance.
_EMPTY_LOG_PROBABILITY = -20.0  # Of each behaviour in an empty arena.
_MIN_HIDDEN_SECONDS = 0.5
# The fraction of a window in which several subjects move is compared with its training maximum.
_CROWDING_SECONDS, _CROWDING_MARGIN = 30.0, 0.35

#: ``max_frame_interval``, ``max_hidden_seconds`` and ``max_crowding``.
type StatusLimits = dict[str, Any]


class StepStatus(IntEnum):
    """Why a time step is not scored by the regressions. All after ``EMPTY`` become ``UNSCORED``."""

    NORMAL = 0
    EMPTY = 1
    BLANK = 2
    LOW_FRAME_RATE = 3
    SEVERAL_SUBJECTS = 4
    UNFAMILIAR = 5


_CAUSES = {
    StepStatus.BLANK: "the image is blank or the track is missing",
    StepStatus.LOW_FRAME_RATE: "the frame rate is far below that of the training data",
    StepStatus.SEVERAL_SUBJECTS: "several subjects are in view; give each arena its own region",
    StepStatus.UNFAMILIAR: "the features are unlike the training data",
}


def get_subject_counts(clip: Clip, edges: np.ndarray) -> np.ndarray:
    """Return the number of subjects at each step: NaN if unknown, and 1 if it was not measured."""
    if clip.description.subject_count is None:
        return np.ones(len(edges) - 1)
    return clip.description.subject_count[find_step_rows(clip, clip, edges)]


def _compute_hidden_seconds(counts: np.ndarray, step: float) -> np.ndarray:
    """Return each step's distance from the nearest one in which the subject is in view."""
    is_absent = ~(forward_fill(counts, np.isfinite(counts)) > 0)
    if is_absent.all():
        return np.full(len(counts), np.inf)
    return step * ndimage.distance_transform_cdt(is_absent)


def _compute_crowding(counts: np.ndarray, step: float) -> np.ndarray:
    length = max(round(_CROWDING_SECONDS / step), 1)
    return ndimage.uniform_filter1d(1.0 * (counts > 1), length)


def fit_status_limits(
    clips: Sequence[Clip], edges: Sequence[np.ndarray], states: Sequence[np.ndarray], step: float
) -> StatusLimits:
    """Learn which frame intervals, absences during a bout and subject counts are normal."""
    counts = list(map(get_subject_counts, clips, edges, strict=True))
    hidden_seconds = np.concatenate([_compute_hidden_seconds(count, step) for count in counts])
    in_bouts = hidden_seconds[(np.concatenate(states) > 0).any(1) & (hidden_seconds > 0)]
    limit = np.quantile(in_bouts, _HIDDEN_QUANTILE, method="higher") if len(in_bouts) else 0
    crowding = max(_compute_crowding(count, step).max() for count in counts)
    return {
        "max_frame_interval": _MAX_INTERVAL_RATIO
        * max(c.description.duration / len(c) for c in clips),
        "max_hidden_seconds": max(float(limit), _MIN_HIDDEN_SECONDS),
        "max_crowding": float(crowding) + _CROWDING_MARGIN,
    }


def classify_steps(clip: Clip, edges: np.ndarray, step: float, limits: StatusLimits) -> np.ndarray:
    """Return the ``StepStatus`` of each step, as far as it follows from the clip's description."""
    counts, min_length = get_subject_counts(clip, edges), _MIN_UNSCORED_SECONDS / step
    status = np.full(len(counts), StepStatus.NORMAL)
    status[_compute_hidden_seconds(counts, step) > limits["max_hidden_seconds"]] = StepStatus.EMPTY
    status[_compute_crowding(counts, step) > limits["max_crowding"]] = StepStatus.SEVERAL_SUBJECTS
    status[drop_short_runs(np.isnan(counts), min(min_length, len(counts)))] = StepStatus.BLANK
    frame_edges = np.append(clip.seconds(), edges[-1])
    frame_indices = np.searchsorted(frame_edges[1:-1], (edges[:-1] + edges[1:]) / 2)
    is_sparse = np.diff(frame_edges)[frame_indices] > limits["max_frame_interval"]
    status[drop_short_runs(is_sparse, min_length)] = StepStatus.LOW_FRAME_RATE
    return status


def exclude_abnormal_steps(
    context: RecordingContext, clip: Clip, step: float, limits: StatusLimits
) -> np.ndarray:
    """Return the result of ``classify_steps``, and restrict ``context`` to the normal steps."""
    status = classify_steps(clip, context.edges, step, limits)
    context.fill_gaps(np.isfinite(get_subject_counts(clip, context.edges)))
    context.restrict(status == StepStatus.NORMAL)
    return status


def mask_unscored_states(states: np.ndarray, status: np.ndarray) -> np.ndarray:
    """Set ``states`` (T, tracks) to -1 at the steps that cannot be judged."""
    return np.where(status[:, None] > StepStatus.EMPTY, -1, states)


def mask_excluded_states(states: np.ndarray, status: np.ndarray) -> np.ndarray:
    """Set ``states`` (T, tracks) to -1 at the steps from which the regressions must not learn."""
    return np.where(status[:, None] > StepStatus.NORMAL, -1, states)


def override_scores(scores: list[FrameScores], status: np.ndarray) -> list[FrameScores]:
    """Score an empty arena as certain background and unscored steps uniformly, in place."""
    is_excluded = status != StepStatus.NORMAL
    for track in scores:
        track.log_probabilities[is_excluded] = 0
        track.log_probabilities[status == StepStatus.EMPTY, 1:] = _EMPTY_LOG_PROBABILITY
        track.familiarity[is_excluded] = 1
        track.starts[is_excluded] = track.ends[is_excluded] = 0
    return scores


def describe_unscored_time(
    name: str, status: np.ndarray, edges: np.ndarray
) -> UnscoredTimeWarning | None:
    """Return a warning with the share and the causes of unscored time, or None if there is none."""
    seconds = np.bincount(status, np.diff(edges), len(StepStatus)).tolist()
    causes = {text: seconds[key] for key, text in _CAUSES.items() if seconds[key]}
    return UnscoredTimeWarning(name, sum(causes.values()) / edges[-1], causes) if causes else None
