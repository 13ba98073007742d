"""Remove the outliers, jumps and jitter from a sequence of positions."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, stats

from .._utils.jit import jit_kernel

DEFAULT_SMOOTHING_SECONDS = 0.07
_MAX_GAP_SECONDS = 0.25
_MAX_OUTLIER_SECONDS = 0.1
_OUTLIER_DEVIATIONS = 6  # In standard deviations of the jitter.
#: A jump is this many times faster than the two steps on either side.
_JUMP_SPEED_RATIO = 5
_MIN_JUMP_SPEED, _EXCURSION_SPEED = 20, 3  # Body lengths per second.
#: The default ``min_movement``: in standard deviations of the smoothed jitter, within limits.
_MOVEMENT_DEVIATIONS = 8
_MOVEMENT_RANGE = 0.05, 0.5  # Body lengths.
_MIN_MOVEMENT_PIXELS = 1.5  # More than a diagonal step between integer coordinates.
#: The substitute for an unknown body length, as a fraction of the diagonal of the visited area.
_BODY_FRACTION_OF_EXTENT = 0.1
_MAX_SAMPLES_PER_FRAME = 10


class Trajectory(NamedTuple):
    """A smoothed path, sampled at equal intervals. Lengths are in pixels."""

    interval: float  #: The seconds for which each sample stands.
    positions: np.ndarray  #: Shape (samples, 2); NaN where the subject is not tracked.
    #: The distance from each sample to the next; NaN at the end of each continuous section.
    steps: np.ndarray
    is_interpolated: np.ndarray
    body_length: float
    min_movement: float

    @property
    def duration(self) -> float:
        """The seconds from the first sample to the end of the last."""
        return len(self.steps) * self.interval

    @property
    def is_tracked(self) -> np.ndarray:
        """Whether each sample has a position."""
        return np.isfinite(self.positions[:, 0])


def compute_trajectory(
    times: np.ndarray,
    positions: np.ndarray,
    body_length: float = np.nan,
    smoothing_seconds: float = DEFAULT_SMOOTHING_SECONDS,
    min_movement: float | None = None,
) -> Trajectory:
    """Clean the ``positions`` (frames, 2) at ``times``, which start at 0 and increase."""
    interval = max(np.median(np.diff(times)), times[-1] / len(times) / _MAX_SAMPLES_PER_FRAME)
    sample_times = np.linspace(0, times[-1], round(times[-1] / interval) + 1)
    interval = float(sample_times[1])
    smoothed = np.full((len(sample_times), 2), np.nan)
    steps = np.full(len(sample_times), np.nan)
    rows = np.flatnonzero(np.isfinite(positions).all(axis=1))
    if len(rows) == 0:
        return Trajectory(interval, smoothed, steps, np.isfinite(steps), body_length, np.nan)

    jitter = _estimate_jitter(positions)
    tolerance = max(_OUTLIER_DEVIATIONS * jitter, _MIN_MOVEMENT_PIXELS)
    max_movement = _MOVEMENT_RANGE[1] * body_length
    if np.isnan(body_length):
        low, high = np.quantile(positions[rows], [0.01, 0.99], axis=0)
        body_length = _BODY_FRACTION_OF_EXTENT * float(np.hypot(*(high - low)))
    # At a low frame rate, a real excursion can last a single frame.
    excursion = _EXCURSION_SPEED * body_length * max(interval - _MAX_OUTLIER_SECONDS, 0)
    rows = rows[~_find_outliers(positions[rows], interval, tolerance + excursion)]
    weights = _make_gaussian_weights(smoothing_seconds / interval, len(sample_times))
    if min_movement is None:
        noise_limit = np.fmin(_MOVEMENT_DEVIATIONS * jitter * np.linalg.norm(weights), max_movement)
        min_movement = max(noise_limit, _MOVEMENT_RANGE[0] * body_length, _MIN_MOVEMENT_PIXELS)

    is_break = _find_breaks(times[rows], positions[rows], interval, tolerance, body_length)
    for section_rows in np.split(rows, np.flatnonzero(is_break) + 1):
        first, last = np.rint(times[section_rows[[0, -1]]] / interval).astype(int)
        samples = slice(first, last + 1)
        for axis in range(2):
            values = np.interp(
                sample_times[samples], times[section_rows], positions[section_rows, axis]
            )
            smoothed[samples, axis] = _smooth_values(values, weights)
        steps[first:last] = _measure_steps(smoothed[samples], min_movement)
    is_measured = np.interp(sample_times, times, np.isin(np.arange(len(times)), rows)) > 0.5
    is_interpolated = np.isfinite(smoothed[:, 0]) & ~is_measured
    return Trajectory(interval, smoothed, steps, is_interpolated, body_length, float(min_movement))


def _estimate_jitter(positions: np.ndarray) -> float:
    """Return the standard deviation of white noise, from the third differences.

    They cancel the velocity and the acceleration, and multiply the variance of noise by 20.
    """
    differences = np.abs(np.diff(positions, 3, axis=0))
    differences = differences[np.isfinite(differences).all(axis=1)]
    if len(differences) == 0:
        return 0.0
    return float(np.median(differences, axis=0).max() / stats.norm.ppf(0.75) / np.sqrt(20))


def _find_outliers(positions: np.ndarray, interval: float, tolerance: float) -> np.ndarray:
    """Return which positions are too far from the running median (a Hampel filter)."""
    radius = max(2, round(_MAX_OUTLIER_SECONDS / interval))
    medians = [ndimage.median_filter(axis, 2 * radius + 1, mode="nearest") for axis in positions.T]
    steps = np.hypot(*np.diff(positions, axis=0, prepend=positions[:1]).T)
    # Where the subject reverses, the median lags by up to ``radius`` ordinary steps.
    lags = radius * ndimage.median_filter(steps, 4 * radius + 1, mode="reflect")
    return np.hypot(*(positions.T - medians)) > tolerance + lags


def _find_breaks(
    times: np.ndarray, positions: np.ndarray, interval: float, tolerance: float, body_length: float
) -> np.ndarray:
    """Return for each pair of successive positions whether a long gap or a jump separates them."""
    durations = np.diff(times)
    distances = np.hypot(*np.diff(positions, axis=0).T)
    speeds = distances / durations
    neighbour_speeds = ndimage.maximum_filter(speeds, footprint=[1, 1, 0, 1, 1], mode="constant")
    is_isolated = (speeds > _JUMP_SPEED_RATIO * neighbour_speeds) & (distances > 2 * tolerance)
    is_gap = durations > 1.5 * interval
    is_long_gap = is_gap & (durations - interval > _MAX_GAP_SECONDS)
    return is_long_gap | (is_isolated & (is_gap | (speeds > _MIN_JUMP_SPEED * body_length)))


def _make_gaussian_weights(sigma: float, max_radius: int) -> np.ndarray:
    radius = min(round(4 * sigma), max_radius)
    weights = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2) if radius else np.ones(1)
    return weights / weights.sum()


def _smooth_values(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Convolve with point-reflected ends, so that a uniform motion keeps its full length."""
    padded = np.pad(values, len(weights) // 2, "reflect", reflect_type="odd")
    return np.convolve(padded, weights, "valid")


def _measure_steps(positions: np.ndarray, min_movement: float) -> np.ndarray:
    """Return the distance per sample along the polyline of ``_select_vertices``."""
    vertices = _select_vertices(positions, min_movement)
    if len(vertices) == 1:
        return np.zeros(len(positions) - 1)
    vertices = np.union1d(vertices, len(positions) - 1)
    lengths = np.hypot(*np.diff(positions[vertices], axis=0).T)
    return np.repeat(lengths / np.diff(vertices), np.diff(vertices))


@jit_kernel
def _select_vertices(positions: np.ndarray, min_movement: float) -> np.ndarray:
    """Return 0, and each index that is ``min_movement`` from the previous one (radial distance)."""
    vertices = [0]
    for index in range(1, len(positions)):
        x_offset = positions[index, 0] - positions[vertices[-1], 0]
        y_offset = positions[index, 1] - positions[vertices[-1], 1]
        if np.hypot(x_offset, y_offset) >= min_movement:
            vertices.append(index)
    return np.array(vertices)
