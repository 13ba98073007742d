"""Trajectories: the features of a clip, resampled to a fixed number of time steps.

The constants were tuned on the data sets in docs/accuracy.md.
"""

import numpy as np

from .._utils.linalg import compute_truncated_svd, normalize_l2
from .streams import compute_rms_norm

MAX_BASIS_CLIPS = 96  # The basis is fitted on at most this number of clips.
_MAX_BASIS_RANK = 160
_STEP_SIGMA = 0.6  # Of the Gaussian window that averages frames into a time step, in time steps.


def compute_trajectory(streams: list[np.ndarray], n_steps: int, centering: float) -> np.ndarray:
    """Return the features (``n_steps``, D), minus ``centering`` times their mean over the steps."""
    sequences = [stream.reshape(len(stream), -1) for stream in streams]
    weights = _compute_step_weights(sequences, n_steps)
    stream_trajectories = []
    for frames in sequences:
        # Relative to the first frame, a motionless clip is exactly zero, without rounding error.
        steps = weights @ (frames - frames[0])
        mean = steps.mean(0)
        steps += (1 - centering) * (mean + frames[0]) - mean
        steps *= compute_rms_norm(frames) / (np.linalg.norm(steps) or 1)
        stream_trajectories.append(steps)
    return normalize_l2(np.hstack(stream_trajectories))


def _compute_step_weights(sequences: list[np.ndarray], n_steps: int) -> np.ndarray:
    """Return the weight of each frame in each time step, with shape (steps, frames).

    The interval between two frames is the square root of their distance in feature space, so that
    motionless frames at the start and the end occupy few steps.
    """
    if len(sequences[0]) == 1:
        return np.ones((n_steps, 1), np.float32)
    differences = (frames[1:] - frames[:-1] for frames in sequences)
    squared_distances = sum(np.einsum("td,td->t", delta, delta) for delta in differences)
    intervals = np.asarray(squared_distances) ** 0.25
    intervals = intervals + 1e-3 * intervals.mean() + 1e-20
    intervals = np.concatenate([intervals[:1], intervals, intervals[-1:]])
    durations = intervals[:-1].astype(float) + intervals[1:]
    midpoints = (np.cumsum(durations) - durations / 2) / durations.sum() * n_steps
    offsets = midpoints - (np.arange(n_steps)[:, None] + 0.5)
    log_weights = -0.5 * (offsets / _STEP_SIGMA) ** 2
    weights = np.exp(log_weights - log_weights.max(1, keepdims=True))
    weights[weights < 1e-12] = 0  # Denormal numbers are slow.
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def compute_trajectory_basis(trajectories: np.ndarray) -> np.ndarray:
    """Return the leading singular vectors (D, rank) of trajectories (clips, steps, D)."""
    n_features = trajectories.shape[2]
    if n_features <= _MAX_BASIS_RANK:
        return np.eye(n_features, dtype=np.float32)
    steps = trajectories.reshape(-1, n_features)
    singular_values, axes = compute_truncated_svd(steps, _MAX_BASIS_RANK, n_iter=1)
    axes[singular_values <= 1e-4 * singular_values[0]] = 0
    return np.ascontiguousarray(axes.T)


def estimate_order_weight(trajectories: np.ndarray) -> float:
    """Return 0.8 + 10 a², where a is the mean cosine similarity of the centred trajectories."""
    n_clips = len(trajectories)
    centred = trajectories - trajectories.mean(1, keepdims=True)
    rows = normalize_l2(centred.reshape(n_clips, -1), 1)
    similarity_sum = np.sum(rows.sum(0) ** 2) - np.sum(rows**2)  # Over pairs of distinct clips.
    mean_similarity = max(float(similarity_sum), 0) / max(n_clips * (n_clips - 1), 1)
    return 0.8 + 10 * mean_similarity**2
