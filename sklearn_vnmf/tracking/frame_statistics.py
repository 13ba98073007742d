"""Statistics of grey frames: block means, value range, median, and the area inside the borders."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from .._utils.resampling import as_kernel_array
from .motion_kernels import compute_neighbour_range, fill_block_means

MAX_THUMBNAIL_PIXELS = 20_000  # 640 x 480 becomes 160 x 120.
_BATCH_BYTES = 2**19  # Small enough for a batch to stay in the CPU cache.
_MAX_PROBE_COUNT = 16
_MIN_CONTRAST = 0.1  # Fraction of the white level that an ordinary image spans.
_MAX_OVERSHOOT = 0.1  # Fraction by which exposure correction can exceed black and white.

_N_BORDER_SAMPLES = 8  # Frames that are inspected for borders.
_BAR_TOLERANCE = 0.03  # Compression noise in a letterbox bar, as a fraction of the contrast.
_N_TRANSITION_ROWS = 2  # Blurred rows between a bar and the image.
_MAX_TELEMETRY_ROWS = 4  # Rows of camera metadata on one side.

type Frames = Sequence[np.ndarray] | np.ndarray


@lru_cache(maxsize=1024)
def _compute_sample_indices(length: int, max_count: int) -> list[int]:
    return np.unique(np.linspace(0, length - 1, max_count).astype(int)).tolist()


def sample_uniformly(items: Frames, max_count: int) -> np.ndarray:
    """Stack at most ``max_count`` evenly spaced items, including the first and the last.

    Indices are truncated, whereas ``sample_uniform_indices`` rounds them. The crop windows of
    saved models depend on this choice.
    """
    return np.array([items[index] for index in _compute_sample_indices(len(items), max_count)])


def select_probes(items: np.ndarray) -> np.ndarray:
    """Return a strided view of at most ``_MAX_PROBE_COUNT`` items, starting with the first."""
    return items[:: len(items) // _MAX_PROBE_COUNT + 1]


def iter_frame_batches(frames: Frames) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield ``(slice, stacked frames)``, so that small frames share a kernel call."""
    if isinstance(frames, np.ndarray):
        yield slice(None), frames
        return
    batch_size = max(_BATCH_BYTES // frames[0].nbytes, 1)
    for start in range(0, len(frames), batch_size):
        batch_slice = slice(start, start + batch_size)
        yield batch_slice, np.array(frames[batch_slice]) if batch_size > 1 else frames[start][None]


def compute_block_means(frames: Frames, block_size: int) -> np.ndarray:
    """Average frames over square blocks. Incomplete blocks at the edges are dropped."""
    height, width = frames.shape[1:] if isinstance(frames, np.ndarray) else frames[0].shape
    means = np.empty((len(frames), height // block_size, width // block_size), np.float32)
    for batch_slice, batch in iter_frame_batches(frames):
        fill_block_means(as_kernel_array(batch), block_size, means[batch_slice])
    return means


def compute_downscale_factor(shape: tuple[int, ...], max_pixels: int) -> int:
    """Return the block size that reduces a frame of ``shape`` (H, W) to at most ``max_pixels``."""
    height, width = shape
    return min(math.ceil(math.sqrt(height * width / max_pixels)), height, width)


def compute_upper_median(values: np.ndarray) -> np.ndarray:
    """Return the median along axis 0; for an even count, the larger of the two central values."""
    return np.sort(values, 0)[len(values) // 2]


def compute_row_medians(values: np.ndarray) -> np.ndarray:
    """Return ``np.median(values, 1, keepdims=True)``, faster, through NumPy's vectorised sort."""
    length = values.shape[1]
    return np.sort(values, 1)[:, (length - 1) // 2 : length // 2 + 1].mean(1, keepdims=True)


def compute_median_frame(frames: Frames, n_samples: int = 7) -> np.ndarray:
    """Return the per-pixel median of ``n_samples`` frames.

    A partial bubble sort network is faster than ``np.median`` for such a small ``n_samples``.
    """
    samples = list(sample_uniformly(frames, n_samples))
    for n_sorted in range(len(samples) // 2 + 1):
        for i in range(len(samples) - 1 - n_sorted):
            minimum = np.minimum(samples[i], samples[i + 1])
            samples[i + 1] = np.maximum(samples[i], samples[i + 1])
            samples[i] = minimum
    return samples[len(samples) // 2]


def compute_value_range(frames: np.ndarray) -> tuple[float, float]:
    """Return the minimum and the maximum, ignoring isolated hot and dead pixels."""
    values = as_kernel_array(np.asarray(frames, np.float32)).reshape(-1)
    low, high = compute_neighbour_range(values)
    return (low, high) if low < high else (float(values.min()), float(values.max()))


def infer_white_level(low: float, high: float) -> float | None:
    """Return the white level of an image with this value range, or None for depth or thermal data.

    ``low`` and ``high`` are relative to the white level of the dtype. An ordinary image has 8-bit
    values stored in 16 bits, values from 0 to 1, or values from 0 to 255.
    """
    for white_level in 255 / 65535, 1.0, 255.0:
        if -_MAX_OVERSHOOT * white_level <= low and high <= (1 + _MAX_OVERSHOOT) * white_level:
            return white_level if high - low >= _MIN_CONTRAST * white_level else None
    return None


def _count_telemetry_rows(is_outlier: np.ndarray) -> int:
    """Count the leading rows in which many values lie far outside the range of the scene."""
    is_leading_outlier = is_outlier[:_MAX_TELEMETRY_ROWS]
    if len(is_outlier) <= 4 * _MAX_TELEMETRY_ROWS or not np.count_nonzero(is_leading_outlier):
        return 0
    outlier_rows = np.flatnonzero(is_leading_outlier.mean(1) > 0.2)
    return int(outlier_rows[-1]) + 1 if len(outlier_rows) else 0


def _count_bar_rows(minima: np.ndarray, maxima: np.ndarray, tolerance: float) -> int:
    """Count the leading rows of constant value that end at an edge along most of their length.

    The edge distinguishes a letterbox bar from a uniform background around a figure.
    """
    level = float(minima[0, 0])
    if float(maxima[0].max()) - float(minima[0].min()) > tolerance:
        return 0
    is_constant = (maxima.max(1) <= level + tolerance) & (minima.min(1) >= level - tolerance)
    row_count = int(np.argmin(is_constant))
    image_row = row_count + _N_TRANSITION_ROWS
    if row_count == 0 or image_row >= len(minima):
        return 0
    is_brighter = minima[image_row] > level + 2 * tolerance
    is_darker = maxima[image_row] < level - 2 * tolerance
    return row_count if (is_brighter | is_darker).mean() > 0.6 else 0


def find_image_area(frames: Frames) -> tuple[slice, slice]:
    """Return the rows and the columns inside any letterbox bars and telemetry rows."""
    samples = sample_uniformly(frames, _N_BORDER_SAMPLES)
    minima, maxima = samples.min(0), samples.max(0)
    if min(minima.shape) <= 4 * _MAX_TELEMETRY_ROWS:
        return slice(0, minima.shape[0]), slice(0, minima.shape[1])
    interior = (slice(_MAX_TELEMETRY_ROWS, -_MAX_TELEMETRY_ROWS),) * 2
    scene_min, _ = compute_value_range(minima[interior])
    _, scene_max = compute_value_range(maxima[interior])
    contrast = scene_max - scene_min
    is_outlier = np.zeros(minima.shape, bool)
    if contrast > 0:
        is_outlier = (minima < scene_min - contrast) | (maxima > scene_max + contrast)

    def count_border_rows(minima: np.ndarray, maxima: np.ndarray, is_outlier: np.ndarray) -> int:
        bar_rows = _count_bar_rows(minima, maxima, _BAR_TOLERANCE * contrast)
        return max(bar_rows, _count_telemetry_rows(is_outlier))

    def find_image_rows(*images: np.ndarray) -> slice:
        height = len(images[0])
        start = count_border_rows(*images)
        stop = height - count_border_rows(*(image[::-1] for image in images))
        return slice(start, stop) if stop - start > height / 8 else slice(0, height)

    images = minima, maxima, is_outlier
    rows = find_image_rows(*images)
    columns = find_image_rows(*(image[rows].T for image in images))
    if columns != slice(0, minima.shape[1]):
        rows = find_image_rows(*(image[:, columns] for image in images))
    return rows, columns
