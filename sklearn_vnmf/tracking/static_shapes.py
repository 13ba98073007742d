"""Segmentation of compact shapes, such as a body at rest, from the background of one frame."""

import numpy as np
from scipy import ndimage

# These are fractions of the frame's contrast.
_UNIFORM_TOLERANCE = 0.015  # Most of a uniform background is this close to its median.
_ROW_TOLERANCE = 0.06  # Most of an uncluttered background is this close to its row medians.
_MIN_SHAPE_DEVIATION = 0.12  # A shape differs from its row medians by at least this.


def has_uniform_background(frame: np.ndarray) -> bool:
    """Return whether most of a frame of contrast 1 has a single value, as in depth video."""
    values = frame[::2, ::2]
    return bool(np.mean(np.abs(values - np.median(values)) < _UNIFORM_TOLERANCE) > 0.7)


def label_compact_shapes(deviation: np.ndarray, median_deviation: float) -> np.ndarray:
    """Label the compact connected components in which ``deviation`` far exceeds its median."""
    mask = deviation > max(5 * median_deviation, _MIN_SHAPE_DEVIATION)
    mask[1:-1] |= mask[:-2] & mask[2:]
    labels, label_count = ndimage.label(mask, np.ones((3, 3)))
    is_compact = np.zeros(label_count + 1, bool)
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        is_wide = columns.stop - columns.start > 0.6 * labels.shape[1]
        is_compact[label] = not is_wide and rows.stop - rows.start < labels.shape[0]
    return labels * is_compact[labels]


def label_static_shapes(frame: np.ndarray, strict: bool) -> np.ndarray:
    """Label the compact shapes that differ from their row medians. The background is 0.

    If ``strict``, the background must be uncluttered, and shapes that touch the border are dropped.
    """
    deviation = np.abs(frame - np.sort(frame, 1)[:, frame.shape[1] // 2, None])
    if strict and np.mean(deviation < _ROW_TOLERANCE) < 0.7:
        return np.zeros(frame.shape, np.int32)
    labels = label_compact_shapes(deviation, np.median(deviation[::2, ::2]))
    if strict:
        is_interior = np.ones(labels.max() + 1, bool)
        is_interior[labels[[0, -1]]] = is_interior[labels[:, [0, -1]]] = False
        labels *= is_interior[labels]
    return labels
