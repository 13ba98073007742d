"""Image moments of the thresholded difference between frames."""

import numpy as np

from .._utils.jit import jit_inline, jit_kernel

N_MOMENTS = 7  # The sums of e, e x, e y, e x², e y², e x y, and of e along the image border.


@jit_kernel
def fill_difference_moments(
    frames: np.ndarray,
    references: np.ndarray,
    reference_indices: np.ndarray,
    threshold: float,
    row_weights: np.ndarray,
    column_weights: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill ``out[t]`` with the moments of the evidence e that frame t differs from its reference.

    A pixel's evidence rises from 0 at ``threshold`` to 1 at twice that. It is limited to that of
    the pixel above, which removes isolated pixels, and weighted by ``row_weights[t, y]`` times
    ``column_weights[t, x]``.
    """
    n_frames, height, width = frames.shape
    scale, zero, one = np.float32(1 / threshold), np.float32(0), np.float32(1)
    above, sums, y_sums = np.empty((3, width), np.float32)
    for t in range(n_frames):
        frame, reference, weights = frames[t], references[reference_indices[t]], column_weights[t]
        yy_sums = np.zeros(width, np.float32)
        above[:], sums[:], y_sums[:] = 1, 0, 0
        border = np.float64(0)
        for y in range(height):
            weight, centre_y = row_weights[t, y], np.float32(y + 0.5)
            if y == height - 1:
                border -= sums.sum()
            for x in range(width):
                raw = min(max(abs(frame[y, x] - reference[y, x]) * scale - one, zero), one)
                evidence = min(raw, above[x]) * weight * weights[x]
                above[x] = raw
                sums[x] += evidence
                y_sums[x] += evidence * centre_y
                yy_sums[x] += evidence * centre_y * centre_y
            if y == 0 or y == height - 1:
                border += sums.sum()
        out[t] = 0
        for x in range(width):
            out[t, 0] += sums[x]
            out[t, 1] += sums[x] * (x + 0.5)
            out[t, 2] += y_sums[x]
            out[t, 3] += sums[x] * (x + 0.5) ** 2
            out[t, 4] += yy_sums[x]
            out[t, 5] += y_sums[x] * (x + 0.5)
        out[t, 6] = border + sums[0] + sums[width - 1]


@jit_inline
def _has_evidence(frame: np.ndarray, reference: np.ndarray, scales: np.ndarray, y: int) -> bool:
    """Return whether any pixel of row ``y`` reaches its threshold. This loop vectorises."""
    row, count = np.uintp(y), np.int32(0)
    for x in range(frame.shape[1]):
        is_above = abs(frame[row, x] - reference[row, x]) * scales[row, x] >= np.float32(1)
        count = np.int32(count + is_above)
    return bool(count > 0)


@jit_inline
def _update_evidence(
    frame: np.ndarray,
    reference: np.ndarray,
    scales: np.ndarray,
    y: int,
    last_row: int,
    rows: np.ndarray,
) -> int:
    """If row ``y`` has evidence, write it to ``rows[0]`` and return ``y``; otherwise ``last_row``.

    ``rows`` is (3, W + 1), and ``rows[1]`` holds the raw evidence of ``last_row``.
    """
    if not _has_evidence(frame, reference, scales, y):
        return last_row
    if last_row != y - 1:
        rows[1] = 0
    zero, one, row = np.float32(0), np.float32(1), np.uintp(y)
    evidence, above, raw = rows[0], rows[1], rows[2]
    for x in range(frame.shape[1]):
        difference = abs(frame[row, x] - reference[row, x])
        raw[x + 1] = min(max(difference * scales[row, x] - one, zero), one)
    for x in range(frame.shape[1]):
        evidence[x] = min(raw[x + 1], max(above[x], raw[x]))
        above[x] = raw[x + 1]
    return y


@jit_kernel
def fill_cell_moments(
    frames: np.ndarray,
    references: np.ndarray,
    reference_indices: np.ndarray,
    thresholds: np.ndarray,
    cell_size: int,
    out: np.ndarray,
) -> None:
    """Add the moments of ``fill_difference_moments`` to ``out`` (T, rows, columns, N_MOMENTS).

    The moments are summed per square cell, and ``thresholds`` (H, W) has a value per pixel. A
    pixel's evidence is limited to the larger of that above it and that to its left.
    """
    n_frames, height, width = frames.shape
    scales, rows = np.float32(1) / thresholds, np.zeros((3, width + 1), np.float32)
    for t in range(n_frames):
        frame, reference = frames[t], references[reference_indices[t]]
        last_row = -2  # The last one with evidence.
        for y in range(height):
            last_row = _update_evidence(frame, reference, scales, y, last_row, rows)
            if last_row != y:
                continue
            cells, centre_y = out[t, y // cell_size], y + 0.5
            for x in range(width):
                e, centre_x = rows[0, x], x + 0.5
                if e > 0:
                    column = x // cell_size
                    cells[column, 0] += e
                    cells[column, 1] += e * centre_x
                    cells[column, 2] += e * centre_y
                    cells[column, 3] += e * centre_x * centre_x
                    cells[column, 4] += e * centre_y * centre_y
                    cells[column, 5] += e * centre_x * centre_y
                    if x == 0 or y == 0 or x == width - 1 or y == height - 1:
                        cells[column, 6] += e


@jit_kernel
def sum_change_areas(
    frames: np.ndarray,
    reference_indices: np.ndarray,
    threshold: float,
    masks: np.ndarray,
    size: int,
) -> np.ndarray:
    """Return the sum of the evidence of ``fill_cell_moments`` within the cells ``masks[t]``.

    Frame t is compared with the frames at ``reference_indices[t]``, (T, N), in one pass. The result
    is (T, N). ``size`` is the side of a cell.
    """
    n_frames, height, width = frames.shape
    scales = np.full((height, width), np.float32(1) / np.float32(threshold), np.float32)
    rows, areas = np.zeros((3, width + 1), np.float32), np.zeros(reference_indices.shape)
    is_needed = np.zeros(masks.shape[1] + 1, np.bool_)
    for t in range(n_frames):
        for cell_row in range(masks.shape[1]):
            is_needed[cell_row] = masks[t, cell_row].any()
        for n in range(areas.shape[1]):
            frame, reference, last_row = frames[t], frames[reference_indices[t, n]], -2
            for y in range(height):
                if not (is_needed[y // size] or is_needed[(y + 1) // size]):
                    continue
                last_row = _update_evidence(frame, reference, scales, y, last_row, rows)
                if last_row != y:
                    continue
                for x in range(width):
                    if rows[0, x] > 0 and masks[t, y // size, x // size]:
                        areas[t, n] += rows[0, x]
    return areas
