"""Window statistics around selected rows of a feature sequence.

Window sums are differences of cumulative sums. Those are kept in a circular buffer that advances
with the selected rows, so the time is independent of the gaps between them.
"""

import numpy as np

from .._utils.jit import jit_inline, jit_kernel

_RISE_WEIGHT, _PEAK_WEIGHT = 2.0, 0.5  # In a far view; chosen on the benchmarks.


@jit_inline
def _accumulate_rows(
    features: np.ndarray, start: int, stop: int, totals: np.ndarray, square_totals: np.ndarray
) -> None:
    """Add the rows ``start:stop``. The sums before row t are at index t modulo the buffer size."""
    mask = len(totals) - 1
    for t in range(start, stop):
        current, following = t & mask, (t + 1) & mask
        for d in range(totals.shape[1]):
            totals[following, d] = totals[current, d] + features[t, d]
        for d in range(totals.shape[1]):
            square_totals[following, d] = square_totals[current, d] + features[t, d] ** 2


@jit_inline
def _average_window(
    totals: np.ndarray, start: int, stop: int, first: int, end: int, out: np.ndarray
) -> None:
    """Average the rows from ``start`` to ``stop``, clipped to a non-empty part of first:end."""
    start = min(max(start, first), end - 1)
    stop = min(max(stop, start + 1), end)
    scale, mask = 1 / (stop - start), len(totals) - 1
    for d in range(len(out)):
        out[d] = (totals[stop & mask, d] - totals[start & mask, d]) * scale


@jit_inline
def _find_peak(
    features: np.ndarray, start: int, stop: int, first: int, end: int, out: np.ndarray
) -> None:
    """Find the maximum of the three-row sums from ``start`` to ``stop``, within first:end."""
    out[:] = -np.inf
    for t in range(max(start, first), min(stop, end)):
        earlier, later = max(t - 1, first), min(t + 1, end - 1)
        for d in range(len(out)):
            total = features[earlier, d] + features[t, d] + features[later, d]
            out[d] = total if total > out[d] else out[d]


@jit_inline
def _standardize_statistics(
    mean: np.ndarray, variance: float, n_spans: int, statistics: np.ndarray
) -> None:
    """Convert ``statistics`` to those of the features minus ``mean``, over √``variance``."""
    scale = np.float32(1 / np.sqrt(variance))
    for k in range(len(statistics)):
        is_mean, is_peak = k == 0 or (k % 2 == 1 and k < 2 * n_spans), k >= 2 * n_spans + 2
        mean_weight = np.float32(is_mean + _PEAK_WEIGHT * is_peak)
        for d in range(len(mean)):
            statistics[k, d] = (statistics[k, d] - mean_weight * mean[d]) * scale


@jit_kernel
def compute_context(
    features: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
    spans: np.ndarray,
    is_far: bool,
    variance_floor: float,
    out: np.ndarray,
    reliabilities: np.ndarray,
) -> None:
    """Fill ``out`` (rows, statistics, D) from the first D columns of ``features``.

    ``rows`` are ascending, and the windows of ``rows[i]`` are clipped to ``bounds[i] = (first,
    end)``. With b and a the means over a span before and after the row, the statistics are:

    - the mean of the row and its two neighbours;
    - (a + b) / 2 and a weighted (a - b) / 2, for the first two of the four ``spans``, or for all
      if ``is_far``;
    - the standard deviation within twice the first span on each side;
    - if ``is_far``, the weighted maximum of the three-row means over the third span before the
      row, and the same after it.

    If ``variance_floor`` is positive, the features are standardized locally. With m the mean and v
    the total variance within the last span of a row, they become (x - m) / √(v + floor), and
    ``reliabilities`` receives v / (v + floor), which is near 0 where nothing changes.
    """
    width, radius = out.shape[2], spans[-1]
    n_spans, rise_weight = (len(spans), _RISE_WEIGHT) if is_far else (2, 1.0)
    buffer_size = 2 ** int(np.ceil(np.log2(2 * radius + 2)))
    totals, square_totals = np.zeros((buffer_size, width)), np.zeros((buffer_size, width))
    before, after = np.empty(width, np.float32), np.empty(width, np.float32)
    accumulated_end = 0
    for i in range(len(rows)):
        row, first, end = rows[i], max(bounds[i, 0], 0), min(bounds[i, 1], len(features))
        start = max(accumulated_end, row - radius)
        accumulated_end = min(row + radius + 1, len(features))
        _accumulate_rows(features, start, accumulated_end, totals, square_totals)

        _average_window(totals, row - 1, row + 2, first, end, out[i, 0])
        for k in range(n_spans):
            _average_window(totals, row - spans[k], row, first, end, before)
            _average_window(totals, row + 1, row + spans[k] + 1, first, end, after)
            for d in range(width):
                out[i, 2 * k + 1, d] = (after[d] + before[d]) * np.float32(0.5)
            for d in range(width):
                out[i, 2 * k + 2, d] = (after[d] - before[d]) * np.float32(rise_weight / 2)

        mean, mean_square = before, after
        start, stop = row - 2 * spans[0], row + 2 * spans[0] + 1
        _average_window(totals, start, stop, first, end, mean)
        _average_window(square_totals, start, stop, first, end, mean_square)
        for d in range(width):
            out[i, 2 * n_spans + 1, d] = np.sqrt(max(mean_square[d] - mean[d] ** 2, np.float32(0)))

        for side in range(2 * is_far):
            peak, half_span = before, spans[2] // 2
            centre = min(max(row + (2 * side - 1) * half_span, first), end - 1)
            _find_peak(features, centre - half_span, centre + half_span + 1, first, end, peak)
            for d in range(width):
                out[i, 2 * n_spans + 2 + side, d] = peak[d] * np.float32(_PEAK_WEIGHT / 3)

        if variance_floor > 0:
            _average_window(totals, row - radius, row + radius + 1, first, end, mean)
            _average_window(square_totals, row - radius, row + radius + 1, first, end, mean_square)
            variance = 0.0
            for d in range(width):
                variance += mean_square[d] - mean[d] ** 2
            variance = max(variance, 0)
            reliabilities[i] = variance / (variance + variance_floor)
            _standardize_statistics(mean, variance + variance_floor, n_spans, out[i])
