"""Per-recording mean and variance normalization, for ``normalize="recording"``.

Each feature is standardized by its moments within the recording, like cepstral mean and variance
normalization in speech recognition. This assumes that all recordings have a similar mixture of
behaviours, so its strength is reduced where they do not. The constants were fitted to the
benchmarks.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

_VARIANCE_FLOOR = 0.2  # Relative to the training variance.
_VARIETY_RANGE = 0.3, 0.8  # Relative to the training median; the strength rises from 0 to 1.
_DISPARITY_RANGE = 0.15, 0.35  # The strength falls from 1 to 0.


def compute_step_lengths(features: np.ndarray) -> np.ndarray:
    """Return the Euclidean distance of each row (T, D) from the previous one."""
    return np.linalg.norm(np.diff(features, axis=0, prepend=features[:1]), axis=1)


def compute_variety(streams: Sequence[np.ndarray], span: int) -> float:
    """Return the fraction of the variance that remains in moving averages over ``span`` rows."""
    smoothed = sum(ndimage.uniform_filter1d(stream, span, 0).var(0).sum() for stream in streams)
    total = sum(stream.var(0).sum() for stream in streams)
    return float(smoothed / (total + 1e-6))


def compute_disparity(states: Sequence[np.ndarray]) -> float:
    """Return the fraction of the states' Gini variance that lies between recordings.

    Each recording's states have shape (T, tracks), with -1 for unscored steps.
    """

    def compute_scatter(rows: np.ndarray) -> float:
        histograms = [np.bincount(track[track >= 0]) for track in rows.T]
        return sum(h.sum() - h @ h / np.maximum(h.sum(), 1) for h in histograms)

    total = compute_scatter(np.concatenate(states))
    return float(1 - sum(map(compute_scatter, states)) / total) if total else 1.0


def compute_strength(variety: float, training_variety: float, training_disparity: float) -> float:
    """Return the strength of a recording's normalization, from 0 to 1."""
    by_variety = np.interp(variety / (training_variety + 1e-6), _VARIETY_RANGE, (0, 1))
    by_disparity = np.interp(training_disparity, _DISPARITY_RANGE, (1, 0))
    return float(by_variety * by_disparity)


def normalize_stream(
    features: np.ndarray, training_variance: np.ndarray, strength: float
) -> np.ndarray:
    """Move the moments of ``features`` (T, D) towards zero mean and ``training_variance``.

    The moments weight each row by its distance from the previous one.
    """
    weights = compute_step_lengths(features).astype(float)
    weights = np.minimum(weights, np.quantile(weights, 0.9)) + 1e-9
    mean = np.average(features, 0, weights)
    variance = np.average((features - mean) ** 2, 0, weights)
    floor = _VARIANCE_FLOOR * training_variance + 1e-12
    gain = ((training_variance + floor) / (variance + floor)) ** (strength / 2)
    return (features - np.float32(strength * mean)) * np.float32(gain)
