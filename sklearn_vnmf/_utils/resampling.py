"""Separable image resampling with a triangle filter: bilinear, antialiased when downsampling."""

import numpy as np
from numpy.typing import ArrayLike

from .jit import jit_helper, jit_inline, jit_kernel
from .simd import LANES, broadcast, load, store


@jit_helper
def _compute_taps(
    output_size: int, input_size: int, origin: float, step: float, blur: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the source indices and filter weights along one axis, both (output_size, n_taps)."""
    radius = max(1.0, step * blur)
    n_taps = 2 * int(np.ceil(radius))  # Even, as _blend_rows requires.
    indices = np.empty((output_size, n_taps), np.uintp)
    weights = np.empty((output_size, n_taps), np.float32)
    for i in range(output_size):
        centre = origin + i * step
        first_index = int(np.floor(centre - radius)) + 1
        weight_sum = 0.0
        for tap in range(n_taps):
            weight = max(0.0, radius - abs(first_index + tap - centre))
            indices[i, tap] = min(max(first_index + tap, 0), input_size - 1)
            weights[i, tap] = weight
            weight_sum += weight
        for tap in range(n_taps):
            weights[i, tap] /= weight_sum
    return indices, weights


@jit_inline
def _blend_rows(
    image: np.ndarray, rows: np.ndarray, weights: np.ndarray, left: int, right: int, out: np.ndarray
) -> None:
    """Set ``out[left:right]`` to ``weights @ image[rows, left:right]``, two rows per pass."""
    for x in range(left, right):
        out[x] = 0
    for tap in range(0, len(rows), 2):
        upper, lower = rows[tap], rows[tap + 1]
        upper_weight, lower_weight = weights[tap], weights[tap + 1]
        for x in range(left, right):
            total = out[x] + upper_weight * np.float32(image[upper, x])
            out[x] = total + lower_weight * np.float32(image[lower, x])


@jit_kernel
def _resample_into(images: np.ndarray, grids: np.ndarray, blur: float, out: np.ndarray) -> None:
    """Set ``out[n, i, j] = images[n, y0 + i * dy, x0 + j * dx]``, replicating the border.

    ``grids`` has one row (x0, y0, dx, dy) per image, or a single row for all images. The vertical
    pass writes a band of ``LANES`` rows transposed, so that the horizontal pass is vectorised too.
    """
    height, width = out.shape[1], out.shape[2]
    input_height, input_width = images.shape[1], images.shape[2]
    row_buffer = np.zeros(input_width, np.float32)
    input_band = np.zeros((input_width, LANES), np.float32)
    output_band = np.empty((width, LANES), np.float32)
    for n in range(len(images)):
        if n < len(grids):
            rows, y_weights = _compute_taps(height, input_height, grids[n, 1], grids[n, 3], blur)
            columns, x_weights = _compute_taps(width, input_width, grids[n, 0], grids[n, 2], blur)
        left, right = columns[0, 0], columns[-1, -1] + np.uintp(1)
        for top in range(0, height, LANES):
            n_rows = min(LANES, height - top)
            for i in range(n_rows):
                _blend_rows(images[n], rows[top + i], y_weights[top + i], left, right, row_buffer)
                for x in range(left, right):
                    input_band[x, i] = row_buffer[x]
            for j in range(width):
                total = broadcast(0)
                for tap in range(columns.shape[1]):
                    total += x_weights[j, tap] * load(input_band, (np.intp(columns[j, tap]), 0))
                store(output_band, (j, 0), total)
            for i in range(n_rows):
                for j in range(width):
                    out[n, top + i, j] = output_band[j, i]


def as_kernel_array(array: np.ndarray) -> np.ndarray:
    """Return ``array`` C-contiguous and writeable, so that kernels need a single specialisation."""
    flags = array.flags
    return array if flags.c_contiguous and flags.writeable else array.copy()


def _resample_on_grids(
    images: np.ndarray, shape: tuple[int, ...], grids: np.ndarray, blur: float
) -> np.ndarray:
    out = np.empty((len(images), *shape), np.float32)
    _resample_into(as_kernel_array(images), grids, blur, out)
    return out


def resample_images(
    images: np.ndarray,
    shape: tuple[int, ...],
    origin: tuple[float, float],
    step: tuple[float, float],
    blur: float = 1.0,
) -> np.ndarray:
    """Sample ``images`` (N, H, W) on a regular grid of ``shape``.

    ``origin`` and ``step`` are (x, y) in source pixels. The filter radius is ``blur * step``, and
    at least one pixel.
    """
    return _resample_on_grids(images, shape, np.array([(*origin, *step)], float), blur)


def crop_and_resize(images: np.ndarray, boxes: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Crop ``images`` (N, H, W) to ``boxes`` and resize the crops to ``shape``.

    ``boxes`` is one (x, y, width, height) for all images, or one per image.
    """
    grids = np.array(boxes, float, order="C", ndmin=2)
    origins, steps = grids[:, :2], grids[:, 2:]
    steps /= shape[::-1]
    origins += (steps - 1) / 2
    return _resample_on_grids(images, shape, grids, 1.0)


def rescale_images(images: np.ndarray, factor: float) -> np.ndarray:
    """Resize ``images`` (N, H, W) by ``factor``, to at least one pixel per axis."""
    height, width = images.shape[1:]
    shape = max(1, round(height * factor)), max(1, round(width * factor))
    return crop_and_resize(images, (0, 0, width, height), shape)
