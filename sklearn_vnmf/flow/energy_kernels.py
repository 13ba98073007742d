"""One step of iteratively reweighted least squares (IRLS) on the flow's activations ``h``.

The energy is the sum of robust brightness and gradient constancy terms on the reconstructed flow,
the norms of the activations (sparsity), and the norms of the differences between neighbouring
activations (total variation). Each norm is majorised by a quadratic at its current value, which
gives a sparse linear system with one 2 x 2 block per activation.

Images are padded planes (see ``plane_kernels``), and ``settings`` is a ``LevelSettings``.
"""

from typing import Any

import numpy as np

from .._utils.jit import jit_helper, jit_inline
from .._utils.simd import (
    LANES,
    Vector,
    absolute,
    floor,
    get_lane_indices,
    load,
    maximum,
    select_less,
    sqrt,
    store,
)
from .plane_kernels import (
    clamp_row,
    compute_distance_outside,
    compute_gradient,
    pad_row,
    sample_bicubic,
)


@jit_helper
def warp_frame(
    first: np.ndarray, second: np.ndarray, flow: np.ndarray, width: int, shift: Any, out: np.ndarray
) -> None:
    """Warp ``second`` backwards by ``flow + shift``, and compare it with ``first``.

    The planes of ``out`` are the mean of the two frames, their difference (the residual), and a
    mask that is 1 where the flow ends inside the frame.
    """
    mean, residual, mask = out[0], out[1], out[2]
    for y in range(len(first)):
        for x in range(LANES, LANES + width, LANES):
            dx, dy = load(flow, (0, y, x)) + shift[0], load(flow, (1, y, x)) + shift[1]
            reference, warped = load(first, (y, x)), sample_bicubic(second, width, y, x, dx, dy)
            store(mean, (y, x), 0.5 * (reference + warped))
            store(residual, (y, x), warped - reference)
            distance = compute_distance_outside(first, width, y, x, dx, dy)
            store(mask, (y, x), select_less(distance, 0.25, 1, 0))
        pad_row(mean, y, width)
        pad_row(residual, y, width)


@jit_helper
def _estimate_noise(residual: np.ndarray, width: int) -> float:
    """Return the power mean of ``|residual|`` with exponent 1/2, which is robust to outliers."""
    total, count = 0.0, 0
    for y in range(0, len(residual), 3):
        for x in range(LANES, LANES + width, 3):
            total += np.sqrt(abs(residual[y, x]))
            count += 1
    return (total / count) ** 2


@jit_inline
def _compute_hessian(plane: np.ndarray, y: int, x: int) -> tuple[Vector, Vector, Vector]:
    """Return the second derivatives xx, xy and yy, by central differences."""
    up, down = clamp_row(plane, y - 1), clamp_row(plane, y + 1)
    twice_centre = 2 * load(plane, (y, x))
    xx = load(plane, (y, x - 1)) + load(plane, (y, x + 1)) - twice_centre
    yy = load(plane, (up, x)) + load(plane, (down, x)) - twice_centre
    xy = load(plane, (down, x + 1)) + load(plane, (up, x - 1))
    xy -= load(plane, (down, x - 1)) + load(plane, (up, x + 1))
    return xx, 0.25 * xy, yy


@jit_helper
def compute_motion_tensor(warped: np.ndarray, width: int, settings: Any, out: np.ndarray) -> None:
    """Linearise the data term into a quadratic in each pixel's flow increment.

    ``warped`` is the output of `warp_frame`. The planes of ``out`` are the coefficients xx, xy, yy,
    x and y. Each constraint is normalised by its gradient magnitude, so its error is in pixels.
    """
    mean, residual = warped[0], warped[1]
    noise_floor = settings.noise_factor * _estimate_noise(residual, width)
    floor_squared = np.float32(settings.gradient_floor**2 + noise_floor**2)
    epsilon_squared = np.float32(settings.data_epsilon**2)
    for y in range(len(mean)):
        up, down = clamp_row(mean, y - 1), clamp_row(mean, y + 1)
        for x in range(LANES, LANES + width, LANES):
            ix, iy = compute_gradient(mean, y, x)
            ixx, ixy, iyy = _compute_hessian(mean, y, x)
            it, mask = load(residual, (y, x)), load(warped, (2, y, x))
            ixt = 0.5 * (load(residual, (y, x + 1)) - load(residual, (y, x - 1)))
            iyt = 0.5 * (load(residual, (down, x)) - load(residual, (up, x)))
            # The weights of brightness constancy (a), and of gradient constancy in x (b) and y (c).
            a = 1 / (ix * ix + iy * iy + floor_squared)
            b = 1 / (ixx * ixx + ixy * ixy + floor_squared)
            c = 1 / (ixy * ixy + iyy * iyy + floor_squared)
            a *= mask * settings.brightness_weight / sqrt(a * it * it + epsilon_squared)
            robust_weight = mask / sqrt(b * ixt * ixt + c * iyt * iyt + epsilon_squared)
            b, c = b * robust_weight, c * robust_weight
            store(out, (0, y, x), a * ix * ix + b * ixx * ixx + c * ixy * ixy)
            store(out, (1, y, x), a * ix * iy + b * ixx * ixy + c * ixy * iyy)
            store(out, (2, y, x), a * iy * iy + b * ixy * ixy + c * iyy * iyy)
            store(out, (3, y, x), a * ix * it + b * ixx * ixt + c * ixy * iyt)
            store(out, (4, y, x), a * iy * it + b * ixy * ixt + c * iyy * iyt)
        for plane_index in range(5):
            pad_row(out[plane_index], y, width)


@jit_inline
def _compute_edge_weight(
    guide: np.ndarray, h: np.ndarray, y: int, x: int, y2: int, x2: int, settings: Any
) -> Vector:
    du = load(h, (0, y, x)) - load(h, (0, y2, x2))
    dv = load(h, (1, y, x)) - load(h, (1, y2, x2))
    contrast = absolute(load(guide, (y, x)) - load(guide, (y2, x2))) * (1 / settings.edge_contrast)
    norm = sqrt(du * du + dv * dv + settings.smoothness_epsilon**2)
    return settings.smoothness / ((1 + contrast) * norm)


@jit_helper
def compute_smoothness_weights(
    guide: np.ndarray, h: np.ndarray, width: int, settings: Any, out: np.ndarray
) -> None:
    """Compute the IRLS weight between each activation and its right and lower neighbours.

    The weights are small across the edges of the image ``guide``, and zero across its border.
    """
    for y in range(len(guide)):
        down = clamp_row(guide, y + 1)
        for x in range(LANES, LANES + width, LANES):
            right = _compute_edge_weight(guide, h, y, x, y, x + 1, settings)
            columns = get_lane_indices() + (x - LANES)
            store(out, (0, y, x), select_less(columns, width - 1, right, 0))
            lower = _compute_edge_weight(guide, h, y, x, down, x, settings)
            store(out, (1, y, x), lower * (down - y))


@jit_helper
def invert_diagonal_blocks(
    system: np.ndarray, weights: np.ndarray, h: np.ndarray, width: int, sparsity: float
) -> None:
    """Overwrite the pooled motion tensor in ``system`` with the terms that `solve_sor` needs.

    Planes 0 to 2 become the inverse of each 2 x 2 diagonal block, with the off-diagonal entry
    negated. Planes 3 and 4 become the right-hand side.
    """
    for y in range(h.shape[1]):
        up = weights.shape[1] - 1 if y == 0 else y - 1  # The last row's vertical weights are zero.
        for x in range(LANES, LANES + width, LANES):
            u, v = load(h, (0, y, x)), load(h, (1, y, x))
            xx, xy, yy = load(system, (0, y, x)), load(system, (1, y, x)), load(system, (2, y, x))
            store(system, (3, y, x), xx * u + xy * v - load(system, (3, y, x)))
            store(system, (4, y, x), xy * u + yy * v - load(system, (4, y, x)))
            ridge = load(weights, (0, y, x)) + load(weights, (0, y, x - 1)) + 1e-6
            ridge += load(weights, (1, y, x)) + load(weights, (1, up, x))
            ridge += sparsity / sqrt(u * u + v * v + 1e-3)
            inverse_determinant = 1 / (maximum(xx * yy - xy * xy, 0) + ridge * (xx + yy + ridge))
            store(system, (0, y, x), (yy + ridge) * inverse_determinant)
            store(system, (1, y, x), xy * inverse_determinant)
            store(system, (2, y, x), (xx + ridge) * inverse_determinant)


@jit_inline
def _sum_neighbours(weights: np.ndarray, h: np.ndarray, axis: int, y: int, x: int) -> Vector:
    last_row = h.shape[1] - 1
    up, down = last_row if y == 0 else y - 1, min(y + 1, last_row)
    total = load(weights, (0, y, x)) * load(h, (axis, y, x + 1))
    total += load(weights, (0, y, x - 1)) * load(h, (axis, y, x - 1))
    total += load(weights, (1, y, x)) * load(h, (axis, down, x))
    return total + load(weights, (1, up, x)) * load(h, (axis, up, x))


@jit_helper
def solve_sor(
    system: np.ndarray, weights: np.ndarray, h: np.ndarray, width: int, settings: Any
) -> None:
    """Update ``h`` by ``settings.n_sweeps`` sweeps of red-black successive over-relaxation (SOR).

    The passes form a wavefront, each one row behind the previous, so their rows stay in the cache.
    """
    height, n_passes = h.shape[1], 2 * settings.n_sweeps
    odd_lane_step = (get_lane_indices() - 2 * floor(get_lane_indices() * 0.5)) * settings.relaxation
    for wavefront in range(height + n_passes - 1):
        step = odd_lane_step if wavefront % 2 else settings.relaxation - odd_lane_step
        for y in range(min(wavefront, height - 1), max(wavefront - n_passes, -1), -1):
            u, v = load(h, (0, y, 0)), load(h, (1, y, 0))
            for x in range(LANES, LANES + width, LANES):
                rhs_u = load(system, (3, y, x)) + _sum_neighbours(weights, h, 0, y, x)
                rhs_v = load(system, (4, y, x)) + _sum_neighbours(weights, h, 1, y, x)
                # Stores are delayed by one iteration, which avoids a store-forwarding stall.
                store(h, (0, y, x - LANES), u)
                store(h, (1, y, x - LANES), v)
                u, v, xy = load(h, (0, y, x)), load(h, (1, y, x)), load(system, (1, y, x))
                u += step * (load(system, (0, y, x)) * rhs_u - xy * rhs_v - u)
                v += step * (load(system, (2, y, x)) * rhs_v - xy * rhs_u - v)
            last_x = ((width - 1) // LANES + 1) * LANES
            store(h, (0, y, last_x), u)
            store(h, (1, y, last_x), v)
    for y in range(height):
        pad_row(h[0], y, width)
        pad_row(h[1], y, width)
