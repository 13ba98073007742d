"""Locally greedy coordinate descent (LGCD) on the activations of one frame.

The energy is quadratic in the activations. ``descent`` (H, W, J) holds its negative gradient
without the sparsity term, so the optimum of one activation is
``max(0, activation + (descent - sparsity) / curvature)``. ``gram[j]`` holds the Hessian between an
activation of pattern j and its neighbours, so changing that activation by ``step`` subtracts
``step * gram[j]`` from ``descent`` around it.

Each tile of the frame has an upper bound on its ``descent``, and is searched only when that bound
exceeds a threshold, which decays from the initial maximum to the tolerance.
"""

import numpy as np

from .._utils.jit import jit_helper, jit_kernel
from .._utils.simd import LANES, broadcast, load, maximum, reduce_max, store

_TILE_SIZE = 8
_THRESHOLD_DECAY = 0.7  # Factor per sweep.
_MAX_SWEEPS = 2000


@jit_helper
def _compute_tile_max(descent: np.ndarray, ty: int, tx: int) -> float:
    """Return the maximum of ``descent`` in the tile (ty, tx)."""
    tile_max = broadcast(-np.inf)
    row_size = (min(_TILE_SIZE * (tx + 1), descent.shape[1]) - _TILE_SIZE * tx) * descent.shape[2]
    for y in range(_TILE_SIZE * ty, min(_TILE_SIZE * (ty + 1), len(descent))):
        row_max = broadcast(-np.inf)
        for i in range(0, row_size, LANES):
            row_max = maximum(row_max, load(descent, (y, _TILE_SIZE * tx, i)))
        tile_max = maximum(tile_max, row_max)
    return reduce_max(tile_max)


@jit_helper
def _find_tile_argmax(
    descent: np.ndarray, ty: int, tx: int, tile_max: float
) -> tuple[int, int, int]:
    """Return the first (y, x, j) in the tile (ty, tx) at which ``descent`` equals ``tile_max``."""
    for y in range(_TILE_SIZE * ty, min(_TILE_SIZE * (ty + 1), len(descent))):
        for x in range(_TILE_SIZE * tx, min(_TILE_SIZE * (tx + 1), descent.shape[1])):
            for group in range(0, descent.shape[2], LANES):
                if reduce_max(load(descent, (y, x, group))) == tile_max:
                    for j in range(group, group + LANES):
                        if descent[y, x, j] == tile_max:
                            return y, x, j
    return _TILE_SIZE * ty, _TILE_SIZE * tx, 0


@jit_helper
def _update_descent(
    descent: np.ndarray, gram: np.ndarray, y: int, x: int, j: int, step: float,
    max_increase: float, bounds: np.ndarray, is_tight: np.ndarray,
) -> None:  # fmt: skip
    """Subtract ``step * gram[j]`` around (y, x), and add ``max_increase`` to the tiles' bounds."""
    radius_y, radius_x = gram.shape[1] // 2, gram.shape[2] // 2
    top, bottom = max(y - radius_y, 0), min(y + radius_y + 1, len(descent))
    left, right = max(x - radius_x, 0), min(x + radius_x + 1, descent.shape[1])
    for row in range(top, bottom):
        for i in range(0, (right - left) * descent.shape[2], LANES):
            change = step * load(gram, (j, row - y + radius_y, left - x + radius_x, i))
            store(descent, (row, left, i), load(descent, (row, left, i)) - change)
    for ty in range(top // _TILE_SIZE, (bottom - 1) // _TILE_SIZE + 1):
        for tx in range(left // _TILE_SIZE, (right - 1) // _TILE_SIZE + 1):
            bounds[ty, tx] += max_increase
            is_tight[ty, tx] = False


@jit_helper
def _find_locally_maximal_tile(
    descent: np.ndarray, bounds: np.ndarray, is_tight: np.ndarray, ty: int, tx: int
) -> tuple[int, int]:
    """Hill-climb from the tile (ty, tx), whose bound is tight, until no neighbour exceeds it."""
    while True:
        y0, x0 = ty, tx
        for y in range(max(y0 - 1, 0), min(y0 + 2, bounds.shape[0])):
            for x in range(max(x0 - 1, 0), min(x0 + 2, bounds.shape[1])):
                if bounds[y, x] > bounds[ty, tx] and not is_tight[y, x]:
                    bounds[y, x], is_tight[y, x] = _compute_tile_max(descent, y, x), True
                if bounds[y, x] > bounds[ty, tx]:
                    ty, tx = y, x
        if ty == y0 and tx == x0:
            return ty, tx


@jit_kernel
def run_greedy_descent(
    descent: np.ndarray, gram: np.ndarray, gram_range: np.ndarray, sparsity: float,
    tolerance: float, activations: np.ndarray, support: np.ndarray,
) -> tuple[int, bool]:  # fmt: skip
    """Update ``activations`` until no entry of the projected gradient exceeds ``tolerance``.

    On entry, ``descent`` is the correlation of the frame with the patterns, ``activations`` is
    zero, and ``gram_range`` is the minimum and maximum of ``gram``. The (y, x, j) of the non-zero
    activations are written to ``support``. Returns their count and whether the descent converged.
    """
    n_tile_rows = (len(descent) + _TILE_SIZE - 1) // _TILE_SIZE
    n_tile_columns = (descent.shape[1] + _TILE_SIZE - 1) // _TILE_SIZE
    bounds = np.empty((n_tile_rows, n_tile_columns), np.float32)
    is_tight = np.empty((n_tile_rows, n_tile_columns), np.bool_)
    radius_y, radius_x = gram.shape[1] // 2, gram.shape[2] // 2
    n_nonzero, threshold = 0, 0.0
    for ty in range(n_tile_rows):
        for tx in range(n_tile_columns):
            bounds[ty, tx], is_tight[ty, tx] = _compute_tile_max(descent, ty, tx), True
            threshold = max(threshold, bounds[ty, tx] - sparsity)
    tolerance = max(tolerance, 1e-6 * threshold)  # The precision of float32.
    for _ in range(_MAX_SWEEPS):
        threshold, n_updates = max(threshold * _THRESHOLD_DECAY, tolerance), 0
        # Increase the activations whose negative gradient exceeds the threshold.
        for ty in range(n_tile_rows):
            for tx in range(n_tile_columns):
                for _ in range(_TILE_SIZE * _TILE_SIZE):
                    if bounds[ty, tx] - sparsity > threshold and not is_tight[ty, tx]:
                        bounds[ty, tx], is_tight[ty, tx] = _compute_tile_max(descent, ty, tx), True
                    if not bounds[ty, tx] - sparsity > threshold:
                        break
                    y, x = _find_locally_maximal_tile(descent, bounds, is_tight, ty, tx)
                    y, x, j = _find_tile_argmax(descent, y, x, bounds[y, x])
                    step = (descent[y, x, j] - sparsity) / gram[j, radius_y, radius_x, j]
                    if activations[y, x, j] == 0:
                        support[n_nonzero, 0] = y
                        support[n_nonzero, 1] = x
                        support[n_nonzero, 2] = j
                        n_nonzero += 1
                    activations[y, x, j] += step
                    max_increase = -step * gram_range[0]
                    _update_descent(descent, gram, y, x, j, step, max_increase, bounds, is_tight)
                    n_updates += 1
        # Decrease the non-zero activations whose gradient exceeds the threshold.
        for i in range(n_nonzero - 1, -1, -1):
            y, x, j = support[i, 0], support[i, 1], support[i, 2]
            if descent[y, x, j] - sparsity < -threshold:
                curvature = gram[j, radius_y, radius_x, j]
                step = max((descent[y, x, j] - sparsity) / curvature, -activations[y, x, j])
                activations[y, x, j] += np.float32(step)
                max_increase = -step * gram_range[1]
                _update_descent(descent, gram, y, x, j, step, max_increase, bounds, is_tight)
                n_updates += 1
                if activations[y, x, j] <= 0:
                    n_nonzero -= 1
                    for axis in range(3):
                        support[i, axis] = support[n_nonzero, axis]
        if threshold == tolerance and n_updates == 0:
            return n_nonzero, True
    return n_nonzero, False
