"""Run-length encoding."""

import numpy as np


def find_run_boundaries(values: np.ndarray) -> np.ndarray:
    """Return the start index of each run of equal values, followed by ``len(values)``."""
    changes = np.flatnonzero(values[1:] != values[:-1]) + 1
    return np.concatenate([[0], changes, [len(values)]])


def find_true_runs(mask: np.ndarray) -> np.ndarray:
    """Return the (start, stop) of each run of True, with shape (runs, 2)."""
    changes = np.diff(mask, prepend=False, append=False)
    return np.flatnonzero(changes).reshape(-1, 2)


def find_run_bounds(values: np.ndarray) -> np.ndarray:
    """Return for each element the (start, stop) of its run of equal values."""
    boundaries = find_run_boundaries(values)
    return np.repeat(np.column_stack([boundaries[:-1], boundaries[1:]]), np.diff(boundaries), 0)


def drop_short_runs(mask: np.ndarray, min_length: float) -> np.ndarray:
    """Return ``mask`` without the runs of True that are shorter than ``min_length``."""
    return mask & (np.ptp(find_run_bounds(mask), axis=1) >= min_length)


def forward_fill(values: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    """Replace invalid rows by the last valid one, and leading ones by the first valid one."""
    indices = np.where(is_valid, np.arange(len(is_valid)), is_valid.argmax())
    return values[np.maximum.accumulate(indices)]
