"""Weighted moments and extents of a motion component, on its grid of cells."""

import numpy as np

from .._utils.jit import jit_kernel


@jit_kernel
def sum_component(
    cells: np.ndarray, energy: np.ndarray, changed_area: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sum the measurements (P, rows, columns) within the mask ``cells``, weighted by ``energy``.

    Return the energy of each cell, the changed area of each frame, and the position's moments
    (3, 2): the mean, the within-frame variance and the between-frame variance, of row and column.
    """
    n_frames, n_rows, n_columns = cells.shape
    cell_energy, frame_areas = np.zeros((n_rows, n_columns)), np.zeros(n_frames)
    moments, total_weight = np.zeros((3, 2)), 0.0
    for t in range(n_frames):
        frame_weight = y = x = yy = xx = 0.0
        for row in range(n_rows):
            for column in range(n_columns):
                if cells[t, row, column]:
                    weight = np.float64(energy[t, row, column])
                    cell_energy[row, column] += weight
                    frame_areas[t] += changed_area[t, row, column]
                    frame_weight += weight
                    y, yy = y + weight * row, yy + weight * row * row
                    x, xx = x + weight * column, xx + weight * column * column
        total_weight += frame_weight
        for axis, first, second in (0, y, yy), (1, x, xx):
            centroid = first / max(frame_weight, 1e-9)
            moments[0, axis] += first
            moments[1, axis] += second - first * centroid
            moments[2, axis] += first * centroid
    for axis in range(2):
        moments[0, axis] /= total_weight
        moments[1, axis] /= total_weight
        moments[2, axis] = max(moments[2, axis] / total_weight - moments[0, axis] ** 2, 0.0)
    return cell_energy, frame_areas, moments


@jit_kernel
def find_bounding_box(mask: np.ndarray) -> np.ndarray:
    """Return ((top, left), (bottom, right)) of a non-empty 2-D mask; the ends are exclusive."""
    top, left, bottom, right = mask.shape[0], mask.shape[1], 0, 0
    for row in range(mask.shape[0]):
        for column in range(mask.shape[1]):
            if mask[row, column]:
                top, bottom = min(top, row), row + 1
                left, right = min(left, column), max(right, column + 1)
    return np.array(((top, left), (bottom, right)))
