"""Motion detection by frame differencing, robust to noise, flicker and camera translation."""

from typing import NamedTuple

import numpy as np

from .._utils.resampling import resample_images
from .._utils.sampling import sample_at_frame_rate
from .camera_motion import estimate_camera_path, estimate_exposure_gains
from .frame_statistics import (
    MAX_THUMBNAIL_PIXELS,
    Frames,
    compute_block_means,
    compute_downscale_factor,
    compute_value_range,
    sample_uniformly,
)
from .motion_kernels import compute_median_difference, fill_motion_evidence

CELL_SIZE = 4  # Evidence is summed in square cells, and zero-padded to a multiple of their size.
_COMPARISON_FPS = 12.5  # Fixed, so that the clip's frame rate has little effect.
_MIN_COMPARED_FRAMES = 12  # Below this count, up to twice as many are compared, at any rate.
_MIN_NOISE_FLOOR = 0.03  # Fraction of the clip's contrast; a smaller difference is not motion.
_NOISE_FACTOR = 5  # Ratio of the noise floor to the median absolute difference.
_MISALIGNMENT = 0.3  # Pixels of residual error after compensating for a moving camera.


class Motion(NamedTuple):
    """The motion in a sequence of frames. Lengths are in thumbnail pixels."""

    thumbnails: np.ndarray  #: (T, H, W), exposure-corrected, with values from about 0 to about 1.
    downscale_factor: int  #: Frame pixels per thumbnail pixel, along each axis.
    exposure_gains: np.ndarray  #: (T,), the divisor of each frame.
    camera_path: np.ndarray  #: (T, 2), the cumulative shift of the scene.
    pairs: np.ndarray  #: (P, 2), the indices of the compared frames.
    evidence: np.ndarray  #: (P, H, W), from 0 to 1, aligned with the first frame of each pair.


def dilate_mask(mask: np.ndarray, radius: int = 1, axes: tuple[int, ...] = (-2, -1)) -> np.ndarray:
    """Dilate a mask by a box. On small masks this is many times faster than SciPy's dilation."""
    for axis in axes * radius:
        source = mask.swapaxes(0, axis)
        mask = mask.copy()
        target = mask.swapaxes(0, axis)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return mask


def make_consecutive_pairs(indices: np.ndarray) -> np.ndarray:
    """Return each index with its successor, as an array (len(indices) - 1, 2)."""
    return np.column_stack([indices[:-1], indices[1:]])


def align_frame(
    thumbnails: np.ndarray, camera_path: np.ndarray, reference_index: int, moving_index: int
) -> np.ndarray:
    """Register one frame to a reference frame, which supplies the pixels that are out of view."""
    dx, dy = (camera_path[moving_index] - camera_path[reference_index]).tolist()
    if not (dx or dy):
        return thumbnails[moving_index]
    height, width = thumbnails.shape[1:]
    shifted = resample_images(thumbnails[moving_index][None], (height, width), (dx, dy), (1, 1))[0]
    x, y = np.arange(width) + dx, np.arange(height)[:, None] + dy
    is_in_view = (x >= 0) & (x <= width - 1) & (y >= 0) & (y <= height - 1)
    return np.where(is_in_view, shifted, thumbnails[reference_index])


def _compute_evidence(
    thumbnails: np.ndarray, camera_path: np.ndarray, pairs: np.ndarray
) -> np.ndarray:
    padded_shape = [length + -length % CELL_SIZE for length in thumbnails.shape[1:]]
    evidence = np.zeros((len(pairs), *padded_shape), np.float32)
    misalignment = _MISALIGNMENT * camera_path.any()
    for (first, second), out in zip(pairs.tolist(), evidence, strict=True):
        before, after = thumbnails[first], align_frame(thumbnails, camera_path, first, second)
        noise_floor = _NOISE_FACTOR * compute_median_difference(before, after)
        fill_motion_evidence(before, after, max(_MIN_NOISE_FLOOR, noise_floor), misalignment, out)
    return evidence


def detect_motion(frames: Frames, times: np.ndarray) -> Motion:
    """Detect motion in grey frames of any dtype and value range. ``times`` are in seconds."""
    downscale_factor = compute_downscale_factor(frames[0].shape, MAX_THUMBNAIL_PIXELS)
    thumbnails = compute_block_means(frames, downscale_factor)
    gains = estimate_exposure_gains(thumbnails)
    low, high = compute_value_range(sample_uniformly(thumbnails, 16))
    contrast = high - low or float(np.ptp(thumbnails)) or 1.0
    if (gains != 1).any():
        thumbnails /= gains[:, None, None]
    thumbnails -= low
    thumbnails /= contrast

    indices = sample_at_frame_rate(times - times[0], _COMPARISON_FPS)
    if len(indices) < _MIN_COMPARED_FRAMES:
        indices = np.arange(0, len(frames), 1 + len(frames) // (2 * _MIN_COMPARED_FRAMES + 1))
    pairs = make_consecutive_pairs(indices)
    camera_path = estimate_camera_path(thumbnails, pairs)
    evidence = _compute_evidence(thumbnails, camera_path, pairs)
    return Motion(thumbnails, downscale_factor, gains, camera_path, pairs, evidence)


def subsample_motion(motion: Motion, stride: int) -> Motion:
    """Recompute the evidence from every ``stride``-th compared frame, to reveal slower motion."""
    pairs = make_consecutive_pairs(np.unique(motion.pairs)[::stride])
    evidence = _compute_evidence(motion.thumbnails, motion.camera_path, pairs)
    return motion._replace(pairs=pairs, evidence=evidence)
