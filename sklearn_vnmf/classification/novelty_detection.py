"""Novelty detection for clips, by limits on the nearest-neighbour distance and the duration."""

from typing import Any

import numpy as np
from scipy import stats
from sklearn.metrics import pairwise_distances_argmin_min

# The squared distance to the nearest of n points scales as n ** (-2 / d); this assumes d = 8.
_CLASS_SIZE_EXPONENT = 0.25
_COVERAGE = 0.98  # The fraction of inliers that the limit is estimated to accept.
# All clips of a new group can be further away than any held-out clip. This factor on the limit was
# tuned on the data sets of docs/accuracy.md.
_SAFETY_FACTOR = 1.2
_MAX_DURATION_RATIO = 1.5
_DURATION_SLACK_SECONDS = 0.5  # Covers the idle frames that FigureCrop keeps around an action.


def compute_nearest_distances(X: Any, references: Any) -> np.ndarray:
    """Return each row's squared distance to its nearest neighbour in ``references``.

    If ``references`` is None, the distance is read from the last column of X.
    """
    if references is None:
        return np.asarray(X)[:, -1]
    return pairwise_distances_argmin_min(np.asarray(X), np.asarray(references))[1] ** 2


def estimate_distance_limit(distances: np.ndarray) -> float | None:
    """Return an upper bound on the distance of inliers, or None if ``distances`` are too few.

    It is the larger of a log-normal prediction bound (Student's t, for small samples) and an
    empirical quantile (for heavier tails).
    """
    log_distances = np.log(distances[distances > 0])
    n_samples = len(log_distances)
    if n_samples < 3:
        return None
    t_factor = stats.t.ppf(_COVERAGE, n_samples - 1) * np.sqrt(1 + 1 / n_samples)
    prediction_bound = log_distances.mean() + t_factor * log_distances.std(ddof=1)
    quantile = np.quantile(log_distances, _COVERAGE)
    return _SAFETY_FACTOR * float(np.exp(max(prediction_bound, quantile)))


def compute_duration_limit(training_duration: float) -> float:
    """Return the seconds beyond which a clip is clearly longer than ``training_duration``."""
    return _MAX_DURATION_RATIO * training_duration + _DURATION_SLACK_SECONDS


def compute_class_limits(distance_limit: float, y: np.ndarray) -> np.ndarray:
    """Return a limit per class, which is larger for rare classes. A 2-D y gets a single limit."""
    class_sizes = np.unique(y, return_counts=True)[1] if y.ndim == 1 else np.ones(1)
    typical_size = np.average(class_sizes, weights=class_sizes)
    return distance_limit * np.maximum(typical_size / class_sizes, 1) ** _CLASS_SIZE_EXPONENT
