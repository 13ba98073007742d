"""Detection of the idle and the duplicate frames that ``FigureCrop(trim=True)`` drops."""

import numpy as np
from scipy import ndimage

_IDLE_THRESHOLD = 0.03  # Fraction of the subject's peak activity.
_MAX_PAUSE_SECONDS = 0.6  # An idle interval up to this long is part of the action.
_PADDING_SECONDS = 0.2  # Kept on each side of the action, out of a longer idle interval.
_DUPLICATE_THRESHOLD = 0.03  # A duplicate's squared difference, relative to its neighbours'.
_MIN_DUPLICATE_FRACTION = 0.12  # If such frames are rarer, they are pauses and not duplicates.


def find_active_frames(activity: np.ndarray, pairs: np.ndarray, n_frames: int) -> np.ndarray:
    """Return a mask of the frames with motion, from the ``activity`` of each of the ``pairs``."""
    peak_activity = np.sort(activity)[-min(3, len(activity))]
    is_active = np.zeros(n_frames, bool)
    for first, second in pairs[activity > _IDLE_THRESHOLD * peak_activity].tolist():
        is_active[first : second + 1] = True
    is_active[pairs[-1, 1] :] = is_active[pairs[-1, 1]]
    return is_active


def pad_active_frames(is_active: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Extend ``is_active`` over short pauses, and by a padding at each end of longer ones."""
    previous_active = np.maximum.accumulate(np.where(is_active, times, -np.inf))
    next_active = np.minimum.accumulate(np.where(is_active, times, np.inf)[::-1])[::-1]
    pause_length = np.minimum(next_active, times[-1]) - np.maximum(previous_active, times[0])
    distance = np.minimum(times - previous_active, next_active - times)
    return (pause_length <= _MAX_PAUSE_SECONDS) | (distance <= _PADDING_SECONDS)


def find_duplicate_frames(thumbnails: np.ndarray) -> np.ndarray:
    """Return a mask of the frames that repeat their predecessor, as after frame rate conversion."""
    is_duplicate = np.zeros(len(thumbnails), bool)
    if len(thumbnails) < 8:
        return is_duplicate
    differences = np.diff(thumbnails, axis=0)
    energy = np.einsum("tyx,tyx->t", differences, differences)
    if energy.min() >= _DUPLICATE_THRESHOLD * energy.max():
        return is_duplicate
    max_before = ndimage.maximum_filter1d(energy, 5, origin=2, mode="mirror")
    max_after = ndimage.maximum_filter1d(energy, 5, origin=-2, mode="mirror")
    neighbour_energy = np.minimum(max_before, max_after)
    is_duplicate[1:] = energy < _DUPLICATE_THRESHOLD * neighbour_energy
    is_moving = neighbour_energy > _DUPLICATE_THRESHOLD * neighbour_energy.max()
    duplicate_count = is_duplicate[1:][is_moving].sum()
    return is_duplicate & (duplicate_count > max(_MIN_DUPLICATE_FRACTION * is_moving.sum(), 2))
