"""Detection of blank frames, and correction of the fades next to them.

A frame's contrast is the standard deviation of its thumbnail. A frame without contrast is either
blank, or shows a uniform background that the subject has yet to enter. Histograms distinguish the
two: a fade changes all values by one affine map, whereas an entry changes the histogram's shape.
"""

import numpy as np

from .._utils.run_lengths import find_true_runs
from .frame_statistics import compute_block_means, find_image_area

_THUMBNAIL_SIZE = 24  # The shorter side, in blocks. Averaging suppresses sensor and codec noise.
_MIN_FRAME_SIZE = 16  # Pixels. Smaller frames are not inspected.
# Fractions of the typical contrast.
_MAX_BLANK_CONTRAST = 0.2
_MAX_LONG_BLANK_CONTRAST = 0.05  # A long run with more contrast is a dimly lit scene.
_MAX_FADE_START_CONTRAST = 0.6  # More contrast next to a blank frame implies a cut.
_FADE_END_CONTRAST = 0.95

_MAX_SHORT_RUN_SECONDS = 1.0
_MIN_FADE_CORRELATION = 0.8  # Between the sorted values of the first and the last frame of a fade.
_MIN_BLINK_COUNT = 3  # A subject that disappears this often is blinking.


def repair_blank_frames(
    frames: list[np.ndarray], times: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Undo fades, and replace each blank frame by the nearest valid one.

    Return the frames and a mask of the blank ones. If all frames are uniform, none is blank.
    """
    is_blank = np.zeros(len(frames), bool)
    if min(frames[0].shape) < _MIN_FRAME_SIZE:
        return frames, is_blank
    values = _compute_sorted_values(frames)
    contrasts, levels = values.std(1), values[:, values.shape[1] // 2]
    is_visible = contrasts > _MAX_BLANK_CONTRAST * contrasts.max()
    if is_visible.all() or is_visible.sum() < 2:
        return frames, is_blank
    typical_contrast = np.median(contrasts[is_visible])
    is_faint = contrasts < _MAX_BLANK_CONTRAST * typical_contrast
    is_background = np.abs(levels - np.median(levels[is_visible])) < typical_contrast / 2
    runs = find_true_runs(is_faint)
    is_blinking = len(find_true_runs(is_faint & is_background)) >= _MIN_BLINK_COUNT

    repaired = list(frames)
    for run_index, (start, stop) in enumerate(runs):
        is_long = times[stop - 1] - times[start] > _MAX_SHORT_RUN_SECONDS
        is_dim = np.median(contrasts[start:stop]) > _MAX_LONG_BLANK_CONTRAST * typical_contrast
        if (is_long and is_dim) or (is_blinking and is_background[start:stop].all()):
            continue
        is_blank[start:stop] = ~is_background[start:stop]
        previous_stop = runs[run_index - 1, 1] if run_index else 0
        next_start = runs[run_index + 1, 0] if run_index + 1 < len(runs) else len(frames)
        for neighbours in np.arange(previous_stop, start)[::-1], np.arange(stop, next_start):
            if (transition := _find_transition(values, contrasts, neighbours)) is None:
                continue
            is_blank[start:stop] = True
            *fade_indices, reference = transition
            for index in fade_indices:
                gain = float(contrasts[reference] / contrasts[index])
                offset = float(levels[reference] - gain * levels[index])
                repaired[index] = _apply_affine_map(frames[index], gain, offset)
    valid_indices = np.flatnonzero(~is_blank)
    return [repaired[i] for i in valid_indices[find_nearest_valid_rows(is_blank)]], is_blank


def find_nearest_valid_rows(is_blank: np.ndarray) -> np.ndarray:
    """Return, for each frame, the position of its nearest valid frame among the valid frames."""
    valid_indices = np.flatnonzero(~is_blank)
    midpoints = (valid_indices[:-1] + valid_indices[1:]) / 2
    return np.searchsorted(midpoints, np.arange(len(is_blank)))


def _compute_sorted_values(frames: list[np.ndarray]) -> np.ndarray:
    """Return the sorted block means inside any borders, with shape (frames, blocks)."""
    block_size = max(min(frames[0].shape) // _THUMBNAIL_SIZE, 2)
    thumbnails = compute_block_means(frames, block_size)
    # A block that overlaps a border is excluded.
    rows, columns = (
        slice(-(-axis.start // block_size), axis.stop // block_size)
        for axis in find_image_area(frames)
    )
    interior = thumbnails[:, rows, columns]
    return np.sort((interior if interior.size else thumbnails).reshape(len(frames), -1))


def _find_transition(
    values: np.ndarray, contrasts: np.ndarray, neighbours: np.ndarray
) -> np.ndarray | None:
    """Return the indices of a fade, followed by the first frame with full contrast.

    ``neighbours`` are the frames on one side of a faint run, nearest first. A cut is a fade of no
    frames. The result is None if there are no neighbours, or if a subject enters.
    """
    if not len(neighbours):
        return None
    relative_contrasts = contrasts[neighbours] / np.quantile(contrasts[neighbours], 0.75)
    if relative_contrasts[0] > _MAX_FADE_START_CONTRAST:
        return neighbours[:1]
    transition = neighbours[: np.argmax(relative_contrasts >= _FADE_END_CONTRAST) + 1]
    correlation = np.corrcoef(values[transition[[0, -1]]])[0, 1]
    return transition if correlation > _MIN_FADE_CORRELATION else None


def _apply_affine_map(frame: np.ndarray, gain: float, offset: float) -> np.ndarray:
    """Return ``gain * frame + offset`` in the dtype of ``frame``."""
    result = gain * frame.astype(np.float32) + offset
    if np.issubdtype(frame.dtype, np.integer):
        limits = np.iinfo(frame.dtype)
        result = np.clip(np.rint(result), limits.min, limits.max)
    return result.astype(frame.dtype)
