"""Pixel binning: downsampling by block means, including the partial blocks at the borders."""

import numpy as np

from .._utils.jit import jit_kernel
from .._utils.resampling import as_kernel_array
from .._utils.simd import LANES, broadcast, load, store


@jit_kernel
def _fill_binned_fields(fields: np.ndarray, block_size: int, out: np.ndarray) -> None:
    """``out[n, y, x] = mean(fields[n, y*b : (y+1)*b, x*b : (x+1)*b])`` for ``b = block_size``."""
    n_frames, height, width, n_channels = fields.shape
    row_size = width * n_channels
    rows = fields.reshape(n_frames, height, row_size)
    out_rows = out.reshape(n_frames, out.shape[1], -1)
    column_sums = np.zeros(row_size + block_size * n_channels + LANES, np.float32)
    window_sums = np.empty(row_size + LANES, np.float32)
    # For each element of an output row: its index in window_sums, and 1 / block width.
    starts = np.empty(out_rows.shape[2], np.uint64)
    column_weights = np.empty(out_rows.shape[2], np.float32)
    for i in range(len(starts)):
        x, c = divmod(i, n_channels)
        starts[i] = x * block_size * n_channels + c
        column_weights[i] = 1 / min(block_size, width - x * block_size)
    n_vectorised = row_size // LANES * LANES
    for n in range(n_frames):
        for y in range(out.shape[1]):
            top, bottom = y * block_size, min(y * block_size + block_size, height)
            row_weight = np.float32(1 / (bottom - top))
            for i in range(0, n_vectorised, LANES):
                total = broadcast(0)
                for row in range(top, bottom):
                    total += load(rows, (n, row, i))
                store(column_sums, (i,), total)
            for i in range(n_vectorised, row_size):
                column_sums[i] = 0
                for row in range(top, bottom):
                    column_sums[i] += rows[n, row, i]
            for i in range(0, row_size, LANES):
                total = broadcast(0)
                for column in range(block_size):
                    total += load(column_sums, (i + column * n_channels,))
                store(window_sums, (i,), row_weight * total)
            for i in range(len(starts)):
                out_rows[n, y, i] = column_weights[i] * window_sums[starts[i]]


def compute_binned_shape(shape: tuple[int, ...], block_size: int) -> tuple[int, ...]:
    """Return the (height, width) of a frame of this ``shape`` after ``bin_fields``."""
    return tuple(-(-length // block_size) for length in shape)


def bin_fields(fields: np.ndarray, block_size: int) -> np.ndarray:
    """Average float32 fields (N, H, W, C) over blocks. The last row and column may be partial."""
    if block_size == 1:
        return fields
    height, width = compute_binned_shape(fields.shape[1:3], block_size)
    out = np.empty((len(fields), height, width, fields.shape[3]), np.float32)
    _fill_binned_fields(as_kernel_array(fields), block_size, out)
    return out
