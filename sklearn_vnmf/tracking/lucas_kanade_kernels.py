"""Robust Lucas-Kanade estimation of the translation between a pair of thumbnails (2, H, W).

Each block of a grid gives one estimate, and their median ignores the blocks of a moving subject.
"""

import numpy as np

from .._utils.jit import jit_helper, jit_kernel
from .motion_kernels import select_upper_median

BLOCKS_PER_SIDE = 6
_MIN_GRADIENT = 0.002  # Fraction of the contrast; blocks with less texture are ignored.
_MAX_ITERATIONS = 6
_STEP_TOLERANCE = 0.15  # Pixels.
_STATIC_STEP_RATIO = 0.2  # A block is static if its step is below this fraction of the median.


@jit_helper
def _compute_block_steps(
    pair: np.ndarray, dx: float, dy: float, stride: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and y steps of the textured blocks from (dx, dy), or 0 if under half are.

    The sums are centred, so that a brightness offset has no effect. Every ``stride``-th pixel is
    read.
    """
    before, after = pair[0], pair[1]
    left, top = int(np.floor(dx)), int(np.floor(dy))
    fraction_x, fraction_y = dx - left, dy - top
    x0, y0 = max(1, -left), max(1, -top)
    width = before.shape[1] - 1 - max(left, 0) - x0
    height = before.shape[0] - 1 - max(top, 0) - y0
    steps_x, steps_y = np.empty(BLOCKS_PER_SIDE**2), np.empty(BLOCKS_PER_SIDE**2)
    n_textured = 0
    for block in range(BLOCKS_PER_SIDE**2):
        row, column = divmod(block, BLOCKS_PER_SIDE)
        row_start = y0 + row * height // BLOCKS_PER_SIDE
        row_stop = y0 + (row + 1) * height // BLOCKS_PER_SIDE
        column_start = x0 + column * width // BLOCKS_PER_SIDE
        column_stop = x0 + (column + 1) * width // BLOCKS_PER_SIDE
        # The pixel count, and the sums of the x, y and t derivatives and of their products.
        n = x = y = t = xx = xy = yy = xt = yt = 0.0
        for i in range(row_start, row_stop, stride):
            upper_row, lower_row = after[i + top], after[i + top + 1]
            for j in range(column_start, column_stop, stride):
                k = j + left
                upper = upper_row[k] + fraction_x * (upper_row[k + 1] - upper_row[k])
                lower = lower_row[k] + fraction_x * (lower_row[k + 1] - lower_row[k])
                grad_t = upper + fraction_y * (lower - upper) - before[i, j]
                grad_x = (before[i, j + 1] - before[i, j - 1]) / 2
                grad_y = (before[i + 1, j] - before[i - 1, j]) / 2
                n, x, y, t = n + 1, x + grad_x, y + grad_y, t + grad_t
                xx, xy, yy = xx + grad_x * grad_x, xy + grad_x * grad_y, yy + grad_y * grad_y
                xt, yt = xt + grad_x * grad_t, yt + grad_y * grad_t
        n = max(n, 1.0)
        xx, xy, yy = xx - x * x / n, xy - x * y / n, yy - y * y / n
        xt, yt = xt - x * t / n, yt - y * t / n
        if (xx + yy) / n > _MIN_GRADIENT**2:
            damping = 0.01 * (xx + yy)  # Regularizes the aperture problem.
            xx, yy = xx + damping, yy + damping
            determinant = xx * yy - xy * xy
            steps_x[n_textured] = (xy * yt - yy * xt) / determinant
            steps_y[n_textured] = (xy * xt - xx * yt) / determinant
            n_textured += 1
    if 2 * n_textured < BLOCKS_PER_SIDE**2:
        steps_x[0], steps_y[0], n_textured = 0, 0, 1
    return steps_x[:n_textured], steps_y[:n_textured]


@jit_kernel
def refine_shift(pair: np.ndarray, dx: float, dy: float, stride: int) -> tuple[float, float]:
    """Iterate from the shift (dx, dy), taking the median step of the blocks."""
    for _ in range(_MAX_ITERATIONS):
        steps_x, steps_y = _compute_block_steps(pair, dx, dy, stride)
        step_x, step_y = select_upper_median(steps_x), select_upper_median(steps_y)
        dx, dy = dx + step_x, dy + step_y
        if max(abs(step_x), abs(step_y)) < _STEP_TOLERANCE:
            break
    return dx, dy


@jit_kernel
def measure_residual(pair: np.ndarray, dx: float, dy: float, stride: int) -> tuple[float, float]:
    """Return the median size of the steps from (dx, dy), and the fraction of static blocks."""
    steps_x, steps_y = _compute_block_steps(pair, dx, dy, stride)
    sizes = np.empty(len(steps_x))
    for block in range(len(sizes)):
        sizes[block] = max(abs(steps_x[block]), abs(steps_y[block]))
    median_size, n_static = select_upper_median(sizes), 0
    for size in sizes:
        n_static += size < _STATIC_STEP_RATIO * median_size
    return median_size, n_static / len(sizes)
