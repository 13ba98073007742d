"""Compiled loops over grey frames: block means, value range, noise level and motion evidence."""

import numpy as np

from .._utils.jit import jit_helper, jit_kernel, jit_specialized
from .._utils.simd import LANES, broadcast, load, maximum, minimum, reduce_max, reduce_min

_NOISE_SAMPLE_STRIDE = 5


@jit_specialized
def _sum_blocks(line: np.ndarray, block_size: int, scale: np.float32, out: np.ndarray) -> None:
    for j in range(len(out)):
        total = np.float32(0)
        for x in range(block_size):
            total += line[np.uintp(j * block_size + x)]
        out[j] = total * scale


@jit_kernel
def fill_block_means(images: np.ndarray, block_size: int, out: np.ndarray) -> None:
    """Set ``out[n, i, j]`` to the mean of block (i, j) of ``images[n]``."""
    column_sums = np.empty(out.shape[2] * block_size, np.float32)
    scale = np.float32(1 / block_size**2)
    for n in range(len(images)):
        for i in range(out.shape[1]):
            row = images[n, i * block_size]
            for x in range(len(column_sums)):
                column_sums[x] = row[x]
            for k in range(1, block_size):
                row = images[n, i * block_size + k]
                for x in range(len(column_sums)):
                    column_sums[x] += np.float32(row[x])
            if block_size == 2:  # A constant block_size lets the compiler vectorize the loop.
                _sum_blocks(column_sums, 2, scale, out[n, i])
            elif block_size == 3:
                _sum_blocks(column_sums, 3, scale, out[n, i])
            elif block_size == 4:
                _sum_blocks(column_sums, 4, scale, out[n, i])
            else:
                _sum_blocks(column_sums, block_size, scale, out[n, i])


@jit_kernel
def fill_motion_evidence(
    before: np.ndarray, after: np.ndarray, noise_floor: float, misalignment: float, out: np.ndarray
) -> None:
    """Set ``out = d² / (d² + (g + noise_floor)²)``, which measures displacement, not contrast.

    g is the gradient magnitude, and d the part of the absolute frame difference that exceeds
    ``noise_floor + misalignment * g``. The outermost pixels of ``out`` are not written.
    """
    floor, tolerance = np.float32(noise_floor), np.float32(misalignment)
    for i in range(1, before.shape[0] - 1):
        a, b, out_row = before[i], after[i], out[i]
        a_up, a_down, b_up, b_down = before[i - 1], before[i + 1], after[i - 1], after[i + 1]
        for j in range(len(a) - 2):
            gradient_x = a[j + 2] - a[j] + b[j + 2] - b[j]
            gradient_y = a_down[j + 1] - a_up[j + 1] + b_down[j + 1] - b_up[j + 1]
            g = (abs(gradient_x) + abs(gradient_y)) * np.float32(0.25)
            d = max(abs(b[j + 1] - a[j + 1]) - floor - tolerance * g, np.float32(0))
            out_row[j + 1] = d * d / (d * d + (g + floor) * (g + floor))


@jit_kernel
def compute_neighbour_range(values: np.ndarray) -> tuple[float, float]:
    """Return the minimum of the maxima of adjacent ``values``, and the maximum of their minima."""
    lows, highs = broadcast(np.inf), broadcast(-np.inf)
    n_vectorised = max(len(values) - 1, 0) // LANES * LANES
    for i in range(0, n_vectorised, LANES):
        left, right = load(values, (i,)), load(values, (i + 1,))
        lows, highs = minimum(lows, maximum(left, right)), maximum(highs, minimum(left, right))
    low, high = reduce_min(lows), reduce_max(highs)
    for i in range(n_vectorised, len(values) - 1):
        low = min(low, max(values[i], values[i + 1]))
        high = max(high, min(values[i], values[i + 1]))
    return low, high


@jit_helper
def select_upper_median(values: np.ndarray) -> float:
    """Return ``sorted(values)[len(values) // 2]`` by quickselect, which reorders ``values``."""
    rank, first, last = len(values) // 2, 0, len(values) - 1
    while first < last:
        pivot, i, j = values[rank], first, last
        while i <= j:
            while values[i] < pivot:
                i += 1
            while pivot < values[j]:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        first, last = (i if j < rank else first), (j if rank < i else last)
    return values[rank]


@jit_kernel
def compute_median_difference(before: np.ndarray, after: np.ndarray) -> float:
    """Return the median absolute difference between two frames, on a sparse grid of pixels."""
    rows = range(0, before.shape[0], _NOISE_SAMPLE_STRIDE)
    columns = range(0, before.shape[1], _NOISE_SAMPLE_STRIDE)
    differences = np.empty(len(rows) * len(columns))
    for i, y in enumerate(rows):
        for j, x in enumerate(columns):
            differences[i * len(columns) + j] = abs(after[y, x] - before[y, x])
    return select_upper_median(differences)
