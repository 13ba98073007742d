"""Compiled loops of subject localization: local regression, profile statistics and mean shift."""

import numpy as np

from .._utils.jit import jit_helper, jit_kernel

_GAUSSIAN_RADIUS_IN_SIGMAS = 4
_MEAN_SHIFT_ITERATIONS = 5


@jit_kernel
def regress_locally(values: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """Evaluate at each index the weighted least squares line in a Gaussian window of ``sigma``."""
    radius = int(min(_GAUSSIAN_RADIUS_IN_SIGMAS * sigma + 0.5, len(values)))
    window, fitted = np.ones(radius + 1), np.empty(len(values))
    for offset in range(1, radius + 1):
        window[offset] = np.exp(-0.5 * (offset / sigma) ** 2)
    for centre in range(len(values)):
        # The sums of the weight w, and of its products with the offset t and the value v.
        w = wt = wtt = wv = wtv = 0.0
        for i in range(max(centre - radius, 0), min(centre + radius + 1, len(values))):
            t = i - centre
            weight = window[abs(t)] * weights[i]
            w, wt, wtt = w + weight, wt + weight * t, wtt + weight * t * t
            wv, wtv = wv + weight * values[i], wtv + weight * t * values[i]
        slope = (wtv / w - wt * wv / w**2) / (wtt / w - (wt / w) ** 2 + 1e-3)
        fitted[centre] = (wv - slope * wt) / w
    return fitted


@jit_helper
def _compute_mean_and_std(profile: np.ndarray) -> tuple[float, float]:
    """Return the mean and the standard deviation of the position, weighted by ``profile``."""
    total = first_moment = second_moment = 0.0
    for i in range(len(profile)):
        total += profile[i]
        first_moment += profile[i] * (i + 0.5)
        second_moment += profile[i] * (i + 0.5) ** 2
    mean = first_moment / total
    return mean, np.sqrt(second_moment / total - mean**2 + 1 / 12)


@jit_kernel
def find_mode(density: np.ndarray, bandwidth_in_stds: float) -> tuple[float, float, float, float]:
    """Return x, y and their standard deviations at a mode of ``density`` (H, W), by mean shift.

    The Gaussian kernel starts flat. Its sigma is then ``bandwidth_in_stds`` times the larger
    standard deviation.
    """
    height, width = density.shape
    kernel_x, kernel_y = np.ones(width), np.ones(height)
    for _ in range(_MEAN_SHIFT_ITERATIONS):
        profile_x, profile_y = np.zeros(width), np.zeros(height)
        for y in range(height):
            row_total = 0.0
            for x in range(width):
                weight = density[y, x] * kernel_x[x] * kernel_y[y]
                profile_x[x] += weight
                row_total += weight
            profile_y[y] = row_total
        centre_x, std_x = _compute_mean_and_std(profile_x)
        centre_y, std_y = _compute_mean_and_std(profile_y)
        bandwidth = bandwidth_in_stds * max(std_x, std_y)
        for kernel, centre in (kernel_x, centre_x), (kernel_y, centre_y):
            for i in range(len(kernel)):
                kernel[i] = np.exp(-0.5 * ((i + 0.5 - centre) / bandwidth) ** 2)
    return centre_x, centre_y, std_x, std_y
