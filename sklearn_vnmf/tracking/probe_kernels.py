"""Kernels that compare a grey uint8 frame with the background at a few hundred pixels.

A probe is a row (y, x, grey level, tolerance, edge height) of the background. ``shift`` is the
displacement (y, x) of the frame from the background, in whole pixels.
"""

import numpy as np

from .._utils.jit import jit_helper, jit_inline, jit_kernel

_BLACK_OFFSET = 4.0  # Grey levels that keep the ratio of two dark pixels near 1.
_MAX_ERROR = 40.0  # Grey levels; this limits the influence of a subject that covers a probe.
_DISTANCE_PENALTY = 0.12  # The relative increase of the error for a change of the shift by 1 pixel.
_MIN_IMPROVEMENT = 0.2  # Grey levels of mean error, to accept a new shift.


@jit_inline
def _read_probe(frame: np.ndarray, probes: np.ndarray, index: int, dy: int, dx: int) -> float:
    row = min(max(probes[index, 0] + dy, 0), frame.shape[0] - 1)
    column = min(max(probes[index, 1] + dx, 0), frame.shape[1] - 1)
    return frame[row, column]


@jit_helper
def _estimate_gain(frame: np.ndarray, probes: np.ndarray, dy: int, dx: int) -> float:
    """Return the interquartile mean of the ratios of the background to the frame."""
    count = len(probes)
    ratios = np.empty(count)
    for index in range(count):
        value = _read_probe(frame, probes, index, dy, dx)
        ratio = (probes[index, 2] + _BLACK_OFFSET) / (value + _BLACK_OFFSET)
        while index > 0 and ratios[index - 1] > ratio:  # Insertion sort.
            ratios[index] = ratios[index - 1]
            index -= 1
        ratios[index] = ratio
    return ratios[count // 4 : count - count // 4].mean()


@jit_helper
def _compute_error(frame: np.ndarray, probes: np.ndarray, gain: float, dy: int, dx: int) -> float:
    """Return the mean error, each limited to what a displacement of its edge can cause."""
    total = 0.0
    for index in range(len(probes)):
        value = gain * _read_probe(frame, probes, index, dy, dx)
        total += min(abs(value - probes[index, 2]), probes[index, 4], _MAX_ERROR)
    return total / len(probes)


@jit_kernel
def register_frame(
    frame: np.ndarray,
    probes: np.ndarray,
    gain_probe_count: int,
    edge_probe_count: int,
    shift: tuple[int, int],
    radius: int,
) -> tuple[float, tuple[int, int], float]:
    """Return the gain, the best shift within ``radius`` of ``shift``, and the mismatch.

    The first probes determine the gain, which maps the frame to the background's exposure, and the
    last ones the shift. The mismatch is the fraction of the probes that exceed their tolerance.
    """
    gain = _estimate_gain(frame, probes[:gain_probe_count], shift[0], shift[1])
    edge_probes = probes[len(probes) - edge_probe_count :]
    error = _compute_error(frame, edge_probes, gain, shift[0], shift[1])
    best_error = error - _MIN_IMPROVEMENT
    best_dy, best_dx = shift
    for dy in range(shift[0] - radius, shift[0] + radius + 1):
        for dx in range(shift[1] - radius, shift[1] + radius + 1):
            error = _compute_error(frame, edge_probes, gain, dy, dx)
            error *= 1 + _DISTANCE_PENALTY * np.sqrt(abs(dy - shift[0]) + abs(dx - shift[1]))
            if error < best_error:
                best_error, best_dy, best_dx = error, dy, dx
    mismatch_count = 0
    for index in range(len(probes)):
        value = gain * _read_probe(frame, probes, index, best_dy, best_dx)
        mismatch_count += abs(value - probes[index, 2]) > probes[index, 3]
    return gain, (best_dy, best_dx), mismatch_count / len(probes)
