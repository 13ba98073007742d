"""The duration of a clip without the intervals that were trimmed from it."""

import numpy as np

_MAX_GAP_RATIO = 3  # A longer gap between rows, relative to the median gap, was trimmed.


def compute_active_duration(times: np.ndarray) -> float:
    """Return the seconds that rows sampled at ``times`` represent, or 0 for a single row."""
    if len(times) < 2:
        return 0.0
    gaps = np.diff(times)
    return float(len(times) * np.minimum(gaps, _MAX_GAP_RATIO * np.median(gaps)).mean())
