"""Conversion of timestamps that repeat, jump or restart to increasing frame times."""

import numpy as np

_MAX_STEP_SECONDS = 10  # FFmpeg's command line tools use this threshold for discontinuities.
_MAX_PAUSE_SECONDS = 60  # Other formats can pause for this long, as screen recordings do.
_MAX_REORDER_SECONDS = 1  # In those formats, a shorter step back is a frame out of order.
_JUMP_RATIO = 10  # The minimum ratio of a jump to the interval that it is compared with.


def repair_timestamps(
    timestamps: np.ndarray, default_period: float, allows_discontinuities: bool
) -> np.ndarray:
    """Return strictly increasing seconds from the first frame, given timestamps in seconds.

    Frames are ``default_period`` apart if a timestamp is NaN or all are equal.
    """
    if np.isnan(timestamps).any() or np.ptp(timestamps) == 0:
        return np.arange(len(timestamps)) * default_period
    steps = np.diff(timestamps)
    if steps.min() > 0 and steps.max() <= _MAX_STEP_SECONDS:
        return timestamps - timestamps[0]
    resets = np.flatnonzero(steps < (0 if allows_discontinuities else -_MAX_REORDER_SECONDS)) + 1
    timestamps = np.concatenate([np.sort(run) for run in np.split(timestamps, resets)])
    steps = np.diff(timestamps)
    period = float(np.median(steps[steps > 0])) if (steps > 0).any() else default_period
    is_jump = (steps < 0) | _detect_forward_jumps(steps, period, allows_discontinuities)
    offsets = np.cumsum(np.where(is_jump, steps - period, 0))
    times = timestamps - timestamps[0] - np.append(0, offsets)
    return _interpolate_duplicates(times, period)


def _detect_forward_jumps(
    steps: np.ndarray, period: float, allows_discontinuities: bool
) -> np.ndarray:
    """Return a mask of the steps that are clock jumps rather than elapsed time."""
    if allows_discontinuities:
        return steps > max(_MAX_STEP_SECONDS, _JUMP_RATIO * period)
    # Players reproduce pauses in these formats, so annotation times include them. Only a pause
    # that is much longer than the rest of the recording is removed.
    is_pause = steps > max(_MAX_PAUSE_SECONDS, _JUMP_RATIO * period)
    recorded_seconds = steps[(steps > 0) & ~is_pause].sum()
    return is_pause & (steps > _JUMP_RATIO * recorded_seconds)


def _interpolate_duplicates(times: np.ndarray, period: float) -> np.ndarray:
    """Space frames with equal times evenly up to the next distinct time."""
    unique_times, first_indices = np.unique(times, return_index=True)
    end_time = unique_times[-1] + period * (len(times) - first_indices[-1])
    knots = np.append(first_indices, len(times))
    return np.interp(np.arange(len(times)), knots, np.append(unique_times, end_time))
