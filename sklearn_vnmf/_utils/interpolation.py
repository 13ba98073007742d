"""Linear interpolation between the rows of an array."""

import numpy as np


def interpolate_rows(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return ``rows`` at fractional indices from 0 to ``len(rows) - 1``, with float32 weights."""
    before, after = rows[np.floor(positions).astype(int)], rows[np.ceil(positions).astype(int)]
    fractions = (positions % 1).astype(np.float32)
    return before + (fractions * (after - before).T).T
