"""Detection of abrupt changes of a fixed camera's scene: a light is switched, or the camera moves.

Frames are grey float32 thumbnails (T, H, W).
"""

import numpy as np
from scipy import ndimage

from .frame_statistics import compute_block_means, compute_row_medians, select_probes

_BLOCKS_PER_SIDE = 8  # Along the shorter side.
# A block changes if its mean absolute difference exceeds these multiples of the image contrast
# and of the block's mean gradient.
_MIN_CHANGE, _MIN_TEXTURE_RATIO = 0.01, 0.7
_MIN_SPIKE_RATIO, _MEDIAN_LENGTH = 2.5, 9  # A spike, relative to the running median of the change.
_MIN_CHANGED_FRACTION = 0.3  # Of the blocks.
_MIN_MEAN_SCENE_FRAMES = 200
_FADE_STRIDE = 8  # Frames that are this far apart reveal a change that fades in.
_PERSISTENCE_OFFSETS = 8, 24, 56  # Frames before and after a lasting change, which must all differ.
_BLANK_BLOCKS_PER_SIDE = 12
_NOISE_RANGE = 6  # The range of the block means of pure noise, in standard deviations.
_MIN_CONTRAST = 0.01  # Relative to the maximum value; a frame with less contrast is blank.


def compute_contrast(frames: np.ndarray, exposures: np.ndarray | None = None) -> float:
    """Return the range of the pixel values of a sample of ``frames``, without the outliers."""
    sample = select_probes(frames)[:, ::2, ::2]
    if exposures is not None:
        sample = sample / select_probes(exposures)[:, None, None]
    low, high = np.quantile(sample, (0.005, 0.995))
    return float(max(high - low, 0.2 * np.ptp(sample)) or np.abs(high) or 1)


def find_scene_changes(frames: np.ndarray) -> list[int]:
    """Return the indices of the frames that start a new scene, without 0.

    A change that does not last, such as a flash, starts no scene. Nor do frequent changes, which
    mean that the camera or a subject that fills the image keeps moving.
    """
    block_size = min(frames.shape[1:]) // _BLOCKS_PER_SIDE
    if block_size < 2:
        return []
    min_change = _MIN_CHANGE * compute_contrast(frames)
    jumps = 1 + _find_spikes(frames, block_size, min_change)
    fades = _find_spikes(frames[::_FADE_STRIDE], block_size, min_change)
    starts: list[int] = []
    for index in [*jumps.tolist(), *(_FADE_STRIDE * fades + _FADE_STRIDE // 2).tolist()]:
        is_apart = all(abs(index - other) > _FADE_STRIDE for other in starts)
        if (
            is_apart
            and index < len(frames)
            and _is_persistent(frames, index, block_size, min_change)
        ):
            starts.append(index)
    return sorted(starts) if len(starts) <= 2 + len(frames) / _MIN_MEAN_SCENE_FRAMES else []


def _compute_block_changes(before: np.ndarray, after: np.ndarray, block_size: int) -> np.ndarray:
    """Return the mean absolute difference per block, after compensating a step of the exposure."""
    means_before, means_after = (compute_block_means(f, block_size) + 1e-9 for f in (before, after))
    ratios = (means_after / np.maximum(means_before, 1e-9)).reshape(len(before), -1)
    gains = np.clip(compute_row_medians(ratios), 0.7, 1.4)
    differences = before * gains[:, None]
    differences -= after
    return compute_block_means(np.abs(differences, out=differences), block_size)


def _compute_thresholds(frame: np.ndarray, block_size: int, min_change: float) -> np.ndarray:
    texture = compute_block_means(np.hypot(*np.gradient(frame))[None], block_size)[0]
    return np.maximum(_MIN_TEXTURE_RATIO * texture, min_change)


def _find_spikes(frames: np.ndarray, block_size: int, min_change: float) -> np.ndarray:
    """Return the indices of the consecutive pairs in which many blocks change abruptly."""
    if len(frames) < 2:
        return np.empty(0, int)
    batches = (frames[start : start + 33] for start in range(0, len(frames) - 1, 32))
    changes = np.concatenate([_compute_block_changes(b[:-1], b[1:], block_size) for b in batches])
    medians = ndimage.median_filter(changes, _MEDIAN_LENGTH, mode="mirror", axes=0)
    is_spike = changes > np.maximum(_MIN_SPIKE_RATIO * medians, min_change)
    for index in np.flatnonzero(is_spike.mean((1, 2)) > _MIN_CHANGED_FRACTION):
        is_spike[index] &= changes[index] > _compute_thresholds(
            frames[index], block_size, min_change
        )
    return np.flatnonzero(is_spike.mean((1, 2)) > _MIN_CHANGED_FRACTION)


def _is_persistent(frames: np.ndarray, index: int, block_size: int, min_change: float) -> bool:
    """Return whether many blocks differ between all frames before ``index`` and all after it."""
    offsets = np.array(_PERSISTENCE_OFFSETS)
    before = frames.take(np.repeat(index - offsets, len(offsets)), 0, mode="clip")
    after = frames.take(np.tile(index + offsets, len(offsets)), 0, mode="clip")
    changes = _compute_block_changes(before, after, block_size).min(0)
    thresholds = _compute_thresholds(before[0], block_size, min_change)
    return bool(np.mean(changes > thresholds) > _MIN_CHANGED_FRACTION)


def find_blank_frames(frames: np.ndarray) -> np.ndarray:
    """Return a mask of the frames that are uniform apart from noise."""
    block_size = max(min(frames.shape[1:]) // _BLANK_BLOCKS_PER_SIDE, 1)
    contrasts = np.ptp(compute_block_means(frames, block_size), axis=(1, 2))
    rows = frames[:, ::4]
    noise = np.diff(rows, axis=2, prepend=rows[..., :1]).std((1, 2)) / block_size
    return contrasts <= np.maximum(_NOISE_RANGE * noise, _MIN_CONTRAST * np.abs(rows).max((1, 2)))
