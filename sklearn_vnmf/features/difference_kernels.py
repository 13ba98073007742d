"""Differences between neighbouring pixels and frames, with the result's channels last."""

import numpy as np

from .._utils.jit import jit_kernel


@jit_kernel
def compute_central_differences(fields: np.ndarray) -> np.ndarray:
    """Filter fields (N, H, W, C) with (-1, 0, 1), as (N, H, W, C, 2): along x, then along y.

    Border pixels are replicated.
    """
    n_frames, height, width, n_channels = fields.shape
    row_size = width * n_channels
    rows = fields.reshape(n_frames, height, row_size)
    out = np.empty((n_frames, height, 2 * row_size), fields.dtype)
    padded = np.empty(row_size + 2 * n_channels, fields.dtype)
    left, middle, right = padded, padded[n_channels:], padded[2 * n_channels :]
    for n in range(n_frames):
        for y in range(height):
            row, result = rows[n, y], out[n, y]
            above, below = rows[n, max(y - 1, 0)], rows[n, min(y + 1, height - 1)]
            for i in range(row_size):
                middle[i] = row[i]
            for c in range(n_channels):
                left[c], middle[row_size + c] = row[c], row[row_size - n_channels + c]
            for i in range(row_size):
                result[2 * i] = right[i] - left[i]
                result[2 * i + 1] = below[i] - above[i]
    return out.reshape(n_frames, height, width, n_channels, 2)


@jit_kernel
def compute_interpolated_differences(
    frames: np.ndarray, indices: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return the differences (N, pixels, K) between K + 1 linearly interpolated frames.

    Each interpolates between the two rows of ``frames`` (F, pixels) at ``indices`` (N, K + 1, 2).
    ``weights`` (N, K + 1) is the weight of the second row.
    """
    n_outputs, n_times = weights.shape
    interpolated = np.empty((n_times, frames.shape[1]), np.float32)
    out = np.empty((n_outputs, frames.shape[1], n_times - 1), np.float32)
    for n in range(n_outputs):
        for k in range(n_times):
            first, second = frames[indices[n, k, 0]], frames[indices[n, k, 1]]
            weight = weights[n, k]
            for pixel in range(len(first)):
                interpolated[k, pixel] = first[pixel] + weight * (second[pixel] - first[pixel])
        for k in range(n_times - 1):
            before, after = interpolated[k], interpolated[k + 1]
            for pixel in range(len(before)):
                out[n, pixel, k] = after[pixel] - before[pixel]
    return out
