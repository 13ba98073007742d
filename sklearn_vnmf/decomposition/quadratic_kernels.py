"""Coordinate descent on many small non-negative quadratic problems that share a Hessian."""

import numpy as np

from .._utils.jit import jit_helper, jit_kernel

_TILE_SIZE = 64  # Problems that are solved together, one per SIMD lane.


@jit_kernel
def minimize_group_lasso(
    hessian: np.ndarray,
    linear: np.ndarray,
    solutions: np.ndarray,
    curvatures: np.ndarray,
    sparsity: float,
    n_sweeps: int,
    tolerance: float,
) -> float:
    """Minimise ``x A x / 2 - b x + sparsity * (sum of the L2 norms of x's groups)`` for ``x >= 0``.

    ``A`` is ``hessian``, and ``x`` and ``b`` are rows of ``solutions`` and ``linear``.
    ``solutions`` is updated in place by proximal block coordinate descent. ``curvatures`` has an
    entry per group of adjacent variables, which bounds the eigenvalues of its block of ``A``.

    A row stops when no step exceeds ``tolerance`` times its largest entry, so its result does not
    depend on the other rows. Returns the largest such ratio in the last sweep of any row.
    """
    real, group_size = solutions.dtype.type, len(hessian) // len(curvatures)
    zero, epsilon = real(0), real(1e-30)
    # Each tile is transposed, so that the innermost loops run over its problems.
    x = np.zeros((len(hessian), _TILE_SIZE), real)
    b = np.zeros((len(hessian), _TILE_SIZE), real)
    candidate = np.zeros((group_size, _TILE_SIZE), real)
    is_running, max_step = np.zeros(_TILE_SIZE, real), np.zeros(_TILE_SIZE, real)
    max_entry, shrinkage = np.zeros(_TILE_SIZE, real), np.zeros(_TILE_SIZE, real)
    max_relative_step = 0.0
    for start in range(0, len(solutions), _TILE_SIZE):
        n_rows = min(_TILE_SIZE, len(solutions) - start)
        for r in range(_TILE_SIZE):
            is_running[r] = r < n_rows
        for r in range(n_rows):
            for j in range(len(hessian)):
                x[j, r], b[j, r] = solutions[start + r, j], linear[start + r, j]
        for _ in range(n_sweeps):
            for r in range(_TILE_SIZE):
                max_step[r] = max_entry[r] = 0
            for group in range(len(curvatures)):
                step_size = real(1 / curvatures[group])
                threshold = real(sparsity / curvatures[group])
                # A projected gradient step, then soft thresholding of the group's norm.
                for r in range(_TILE_SIZE):
                    shrinkage[r] = 0
                for i in range(group_size):
                    j = group * group_size + i
                    _compute_negative_gradient(hessian[j], x, b[j], candidate[i])
                    for r in range(_TILE_SIZE):
                        candidate[i, r] = max(x[j, r] + step_size * candidate[i, r], zero)
                        shrinkage[r] += candidate[i, r] * candidate[i, r]
                for r in range(_TILE_SIZE):
                    norm = np.sqrt(shrinkage[r])
                    shrinkage[r] = max(norm - threshold, zero) / max(norm, epsilon)
                for i in range(group_size):
                    j = group * group_size + i
                    for r in range(_TILE_SIZE):
                        step = is_running[r] * (candidate[i, r] * shrinkage[r] - x[j, r])
                        x[j, r] += step
                        max_step[r] = max(max_step[r], abs(step))
                        max_entry[r] = max(max_entry[r], x[j, r])
            n_running = 0
            for r in range(_TILE_SIZE):
                is_running[r] *= max_step[r] > tolerance * max_entry[r]
                n_running += is_running[r] > 0
            if n_running == 0:
                break
        for r in range(n_rows):
            max_relative_step = max(max_relative_step, max_step[r] / max(max_entry[r], epsilon))
            for j in range(len(hessian)):
                solutions[start + r, j] = x[j, r]
    return max_relative_step


@jit_helper
def _compute_negative_gradient(
    row: np.ndarray, x: np.ndarray, b: np.ndarray, out: np.ndarray
) -> None:
    """``out = b - row @ x``, unrolled by four to reduce the number of stores."""
    for r in range(_TILE_SIZE):
        out[r] = b[r]
    n_unrolled = len(row) - len(row) % 4
    for k in range(0, n_unrolled, 4):
        a0, a1, a2, a3 = row[k], row[k + 1], row[k + 2], row[k + 3]
        x0, x1, x2, x3 = x[k], x[k + 1], x[k + 2], x[k + 3]
        for r in range(_TILE_SIZE):
            out[r] -= (a0 * x0[r] + a1 * x1[r]) + (a2 * x2[r] + a3 * x3[r])
    for k in range(n_unrolled, len(row)):
        a0, x0 = row[k], x[k]
        for r in range(_TILE_SIZE):
            out[r] -= a0 * x0[r]


@jit_kernel
def minimize_over_unit_rows(
    gram: np.ndarray,
    channel_hessian: np.ndarray,
    linear: np.ndarray,
    patterns: np.ndarray,
    eigenvalue_bound: float,
    n_sweeps: int,
) -> None:
    """Minimise ``sum(P * (gram @ P @ A / 2 - linear))`` over non-negative rows of unit norm.

    ``P`` is ``patterns``, updated in place. ``A`` applies ``channel_hessian`` to each group of
    adjacent columns, and ``eigenvalue_bound`` is at least its largest eigenvalue. If
    ``channel_hessian`` is 1 x 1, each step is the exact minimiser for its row.
    """
    n_channels, n_features = len(channel_hessian), patterns.shape[1]
    overlap, candidate = np.empty(n_features, patterns.dtype), np.empty(n_features, patterns.dtype)
    for _ in range(n_sweeps):
        for j in range(len(patterns)):
            for p in range(n_features):
                overlap[p] = 0
                candidate[p] = linear[j, p] + eigenvalue_bound * gram[j, j] * patterns[j, p]
            for k in range(len(patterns)):
                weight, pattern = gram[j, k], patterns[k]
                for p in range(n_features):
                    overlap[p] += weight * pattern[p]
            for a in range(n_channels):
                for b in range(n_channels):
                    for p in range(n_features // n_channels):
                        candidate[np.uint64(p * n_channels + a)] -= (
                            channel_hessian[a, b] * overlap[np.uint64(p * n_channels + b)]
                        )
            squared_norm = 0.0
            for p in range(n_features):
                candidate[p] = max(candidate[p], 0)
                squared_norm += candidate[p] * candidate[p]
            if squared_norm > 1e-30:
                for p in range(n_features):
                    patterns[j, p] = candidate[p] * (1 / np.sqrt(squared_norm))
