"""Sampling of indices."""

import numpy as np


def sample_uniform_indices(length: int, max_count: int) -> np.ndarray:
    """Return at most ``max_count`` uniformly spaced indices from 0 to ``length - 1``."""
    return np.unique(np.linspace(0, length - 1, max_count).round().astype(int))


def sample_midpoint_indices(length: int, count: int) -> np.ndarray:
    """Return the middle index of each of ``count`` equal parts of ``range(length)``."""
    return (2 * np.arange(count) + 1) * length // (2 * count)


def compute_frame_rate(seconds: np.ndarray) -> float:
    """Return the mean number of frames per second, or 1 for a single frame."""
    return 1 / np.diff(seconds).mean() if len(seconds) > 1 else 1.0


def sample_at_frame_rate(seconds: np.ndarray, rate: float) -> np.ndarray:
    """Return the indices of the frames that remain at ``rate`` frames per second."""
    return np.unique(np.floor(seconds * rate + 0.3), return_index=True)[1]


def sample_systematically(weights: np.ndarray, count: float) -> tuple[np.ndarray, np.ndarray]:
    """Draw about ``count`` indices by systematic sampling, with probability proportional to weight.

    Also return their weights divided by their inclusion probabilities.
    """
    probabilities = np.ones(len(weights)) * (weights > 0)
    if probabilities.sum() > count:
        probabilities = np.minimum(weights * count / weights.sum(), 1)
    indices = np.flatnonzero(np.diff(np.floor(np.cumsum(probabilities) + 0.5), prepend=0))
    return indices, weights[indices] / probabilities[indices]
