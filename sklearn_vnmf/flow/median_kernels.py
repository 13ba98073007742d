"""Median and occlusion-aware weighted median filters for the flow's activations ``h``."""

from typing import Any

import numpy as np

from .._utils.jit import jit_helper, jit_inline
from .._utils.simd import LANES, Vector, broadcast, load, maximum, minimum, select_less, store
from .plane_kernels import allocate_planes, clamp_row, pad_row

_N_BISECTIONS = 8


@jit_inline
def _sort_three(a: Vector, b: Vector, c: Vector) -> tuple[Vector, Vector, Vector]:
    low, high = minimum(a, b), maximum(a, b)
    return minimum(low, c), maximum(low, minimum(high, c)), maximum(high, c)


@jit_inline
def _sort_row_window(plane: np.ndarray, y: int, x: int) -> tuple[Vector, Vector, Vector]:
    return _sort_three(load(plane, (y, x - 1)), load(plane, (y, x)), load(plane, (y, x + 1)))


@jit_helper
def filter_median(plane: np.ndarray, out: np.ndarray, width: int) -> None:
    """Apply a 3 x 3 median filter, by a sorting network."""
    for y in range(len(plane)):
        for x in range(LANES, LANES + width, LANES):
            a = _sort_row_window(plane, clamp_row(plane, y - 1), x)
            b = _sort_row_window(plane, y, x)
            c = _sort_row_window(plane, clamp_row(plane, y + 1), x)
            low, high = _sort_three(a[0], b[0], c[0])[2], _sort_three(a[2], b[2], c[2])[0]
            middle = _sort_three(a[1], b[1], c[1])[1]
            store(out, (y, x), _sort_three(low, middle, high)[1])
        pad_row(out, y, width)


@jit_helper
def compute_visibility(
    h: np.ndarray, residual: np.ndarray, width: int, settings: Any, out: np.ndarray
) -> None:
    """Compute weights that are small at occlusions: negative divergence or a large ``residual``."""
    for y in range(len(out)):
        up, down = clamp_row(out, y - 1), clamp_row(out, y + 1)
        for x in range(LANES, LANES + width, LANES):
            divergence = load(h, (0, y, x + 1)) - load(h, (0, y, x - 1))
            divergence += load(h, (1, down, x)) - load(h, (1, up, x))
            convergence = minimum(divergence, 0) * (1 / settings.occlusion_convergence)
            error = load(residual, (y, x)) * (1 / settings.occlusion_error)
            occlusion = 1 + convergence * convergence + error * error
            store(out, (y, x), 1 / (occlusion * occlusion))
        pad_row(out, y, width)


@jit_inline
def _sum_weights_below(neighbours: np.ndarray, field: int, threshold: Vector) -> Vector:
    """Sum the weights of the neighbours whose ``field`` is below ``threshold``.

    The number of neighbours must be 4 n + 1. Four accumulators hide the latency of the additions.
    """
    a = _select_weight(neighbours, field, 0, threshold)
    b, c, d = broadcast(0), broadcast(0), broadcast(0)
    for i in range(1, neighbours.shape[1], 4):
        a += _select_weight(neighbours, field, i, threshold)
        b += _select_weight(neighbours, field, i + 1, threshold)
        c += _select_weight(neighbours, field, i + 2, threshold)
        d += _select_weight(neighbours, field, i + 3, threshold)
    return (a + b) + (c + d)


@jit_inline
def _select_weight(neighbours: np.ndarray, field: int, index: int, threshold: Vector) -> Vector:
    value, weight = load(neighbours, (field, index, 0)), load(neighbours, (0, index, 0))
    return select_less(value, threshold, weight, 0)


@jit_helper
def filter_weighted_median(
    guide: np.ndarray,
    visibility: np.ndarray,
    h: np.ndarray,
    width: int,
    settings: Any,
    out: np.ndarray,
) -> None:
    """Apply a median filter to ``h``, weighted by ``visibility`` and by similarity in ``guide``.

    The median is found by bisection, which needs no sorting and runs in all lanes at once.
    """
    radius, step = settings.median_radius, settings.median_step
    neighbours = allocate_planes(3, (2 * radius + 1) ** 2, 1)  # The fields are weight, u and v.
    for y in range(len(guide)):
        for x in range(LANES, LANES + width, LANES):
            centre, half_weight, index = load(guide, (y, x)), broadcast(0), 0
            low_u = high_u = load(h, (0, y, x))
            low_v = high_v = load(h, (1, y, x))
            for i in range(-radius, radius + 1):
                y2 = clamp_row(guide, y + i * step)
                for x2 in range(x - radius * step, x + radius * step + 1, step):
                    contrast = (load(guide, (y2, x2)) - centre) * (1 / settings.median_contrast)
                    weight = load(visibility, (y2, x2)) / (1 + contrast * contrast)
                    u, v = load(h, (0, y2, x2)), load(h, (1, y2, x2))
                    store(neighbours, (0, index, 0), weight)
                    store(neighbours, (1, index, 0), u)
                    store(neighbours, (2, index, 0), v)
                    low_u, high_u = minimum(low_u, u), maximum(high_u, u)
                    low_v, high_v = minimum(low_v, v), maximum(high_v, v)
                    half_weight += 0.5 * weight
                    index += 1
            for _ in range(_N_BISECTIONS):
                u, v = 0.5 * (low_u + high_u), 0.5 * (low_v + high_v)
                weight_below_u = _sum_weights_below(neighbours, 1, u)
                weight_below_v = _sum_weights_below(neighbours, 2, v)
                low_u = select_less(weight_below_u, half_weight, u, low_u)
                high_u = select_less(weight_below_u, half_weight, high_u, u)
                low_v = select_less(weight_below_v, half_weight, v, low_v)
                high_v = select_less(weight_below_v, half_weight, high_v, v)
            store(out, (0, y, x), 0.5 * (low_u + high_u))
            store(out, (1, y, x), 0.5 * (low_v + high_v))
        pad_row(out[0], y, width)
        pad_row(out[1], y, width)
