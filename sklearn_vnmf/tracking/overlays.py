"""Detection of burned-in clocks and screens at the edge of a fixed camera's image."""

import numpy as np
from scipy import ndimage

from .._utils.sampling import sample_uniform_indices
from .motion_components import compute_cell_statistics, compute_cell_sums
from .motion_detection import CELL_SIZE, dilate_mask
from .motion_kernels import fill_motion_evidence

_EDGE_FRACTION = 0.22  # An overlay lies within this fraction of the height from the top or bottom.
_BIN_SECONDS = 2.0
_MIN_BINS, _MIN_ACTIVE_FRACTION = 3, 0.95  # A clock changes in at least this fraction of the bins.
_SAMPLED_PAIRS = 40
_CLOCK_WIDTH = 3  # The slower digits lie within this many times the height of the changing ones.


def find_overlay_cells(
    frames: np.ndarray,
    moving_areas: np.ndarray,
    foreground_areas: np.ndarray,
    threshold: float,
    fps: float,
) -> np.ndarray:
    """Return a mask (rows, columns) of the cells that hold a clock or a screen.

    ``moving_areas`` (T, rows, columns) was measured in ``frames`` with ``threshold``. A region is
    part of a body, and no overlay, if ``foreground_areas`` often extends around it.
    """
    n_bins = int(len(frames) / fps / _BIN_SECONDS)
    overlay = np.zeros(moving_areas.shape[1:], bool)
    if n_bins < _MIN_BINS:
        return overlay
    activity = [(part > 0.5).any(0) for part in np.array_split(moving_areas, n_bins)]
    is_persistent = np.mean(activity, 0) > _MIN_ACTIVE_FRACTION
    if not is_persistent.any():
        return overlay
    for screen in _find_screens(frames, overlay.shape, threshold):
        is_persistent |= screen
    n_rows = len(overlay)
    labels, _ = ndimage.label(is_persistent, np.ones((3, 3)))
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        surround = dilate_mask(labels == label, 2) & ~dilate_mask(labels == label)
        is_isolated = np.mean(foreground_areas[:, surround].sum(1) > CELL_SIZE**2) < 0.5
        if is_isolated and min(rows.stop, n_rows - rows.start) <= np.ceil(_EDGE_FRACTION * n_rows):
            left = max(columns.start - _CLOCK_WIDTH * (rows.stop - rows.start), 0)
            overlay[rows, left : columns.stop] = True
    return dilate_mask(overlay)


def remove_touching(overlay: np.ndarray, subject_cells: np.ndarray) -> np.ndarray:
    """Return ``overlay`` without its regions that contain much of ``subject_cells``."""
    labels, count = ndimage.label(overlay)
    overlaps = np.bincount(labels[subject_cells], minlength=count + 1)
    return overlay & (overlaps <= 0.3 * subject_cells.sum())[labels]


def _find_screens(
    frames: np.ndarray, grid_shape: tuple[int, ...], threshold: float
) -> list[np.ndarray]:
    indices = sample_uniform_indices(len(frames) - 1, _SAMPLED_PAIRS)
    evidence = np.zeros((len(indices), *(CELL_SIZE * n for n in grid_shape)), np.float32)
    for index, out in zip(indices, evidence, strict=True):
        fill_motion_evidence(frames[index], frames[index + 1], threshold, 0.0, out)
    no_shapes = np.zeros(evidence.shape[1:], int)
    return compute_cell_statistics(evidence, compute_cell_sums(evidence), no_shapes).screen_masks
