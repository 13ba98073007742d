"""Estimation of the camera's exposure gain, translation (Lucas-Kanade) and flow (RANSAC)."""

import numpy as np

from .frame_statistics import compute_block_means, compute_upper_median, sample_uniformly
from .lucas_kanade_kernels import BLOCKS_PER_SIDE, measure_residual, refine_shift

_MIN_EXPOSURE_CHANGE = 0.01  # Fraction of the contrast; a smaller change is not corrected.

_N_PROBE_PAIRS = 5  # Frame pairs that decide whether the camera moves at all.
_MIN_SHIFTED_FRACTION = 0.35  # It moves if a larger fraction of those shows a global shift.
_MIN_SHIFT = 0.05  # Pixels; a static camera can appear to move this far.
_MIN_SHIFT_TO_RESIDUAL = 3  # Ratio of a camera shift to the median residual of the blocks.
_MAX_STATIC_FRACTION = 0.15  # A larger fraction of static blocks implies a static camera.

_RANSAC_POINTS_PER_SIDE = 12
_RANSAC_THRESHOLD = 0.005  # Maximum inlier residual, as a fraction of the frame's longer side.


def estimate_exposure_gains(frames: np.ndarray) -> np.ndarray:
    """Return the brightness of each thumbnail relative to the median frame.

    The gain is the median over blocks, so that a moving subject does not affect it.
    """
    stride = max(min(frames.shape[1:]) // 24, 1)
    samples = frames[:, ::stride, ::stride]
    blocks = compute_block_means(samples, min(3, *samples.shape[1:])).reshape(len(frames), -1)
    reference = compute_upper_median(blocks)
    is_lit = reference > 0.05 * np.abs(blocks).max()
    if is_lit.mean() < 0.5:
        return np.ones(len(frames), np.float32)
    gains = compute_upper_median((blocks[:, is_lit] / reference[is_lit]).T)
    if np.ptp(gains) * reference.max() < _MIN_EXPOSURE_CHANGE * np.ptp(reference):
        return np.ones(len(frames), np.float32)
    return np.clip(gains, 0.25, 4)


def _estimate_shift(pair: np.ndarray) -> tuple[float, float]:
    """Return the dominant translation (x, y) between two frames, on a two-level pyramid."""
    dx, dy = refine_shift(compute_block_means(pair, 2), 0.0, 0.0, stride=1)
    return refine_shift(pair, 2 * dx, 2 * dy, stride=2)


def _has_global_shift(pair: np.ndarray) -> bool:
    """Return whether the whole image translates rigidly, with no static background."""
    median_step, static_fraction = measure_residual(pair, 0.0, 0.0, stride=2)
    if median_step < _MIN_SHIFT or static_fraction > _MAX_STATIC_FRACTION:
        return False
    dx, dy = _estimate_shift(pair)
    residual, _ = measure_residual(pair, dx, dy, stride=2)
    return max(abs(dx), abs(dy)) > max(_MIN_SHIFT, _MIN_SHIFT_TO_RESIDUAL * residual)


def estimate_camera_path(frames: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return the cumulative shift (x, y) of the scene in each thumbnail of contrast 1.

    A sample of the frame index ``pairs`` is tested first. If the camera is static in that
    sample, the path is zero.
    """
    path = np.zeros((len(frames), 2))
    if not len(pairs) or min(frames.shape[1:]) < 6 * BLOCKS_PER_SIDE:
        return path
    probe_pairs = sample_uniformly(pairs, _N_PROBE_PAIRS)
    if sum(map(_has_global_shift, frames[probe_pairs])) > _MIN_SHIFTED_FRACTION * len(probe_pairs):
        shifts = [_estimate_shift(frames[t : t + 2]) for t in range(len(frames) - 1)]
        path[1:] = np.cumsum(shifts, 0)
    return path


def estimate_camera_flow(flow: np.ndarray) -> np.ndarray:
    """Fit a similarity transform to a flow field (H, W, 2) by RANSAC, and return its flow."""
    from skimage.measure import ransac  # Slow to import, and rarely needed.
    from skimage.transform import SimilarityTransform

    rows, columns = (
        np.unique(np.linspace(0, length - 1, _RANSAC_POINTS_PER_SIDE + 2)[1:-1].astype(int))
        for length in flow.shape[:2]
    )
    points = np.stack(np.meshgrid(columns, rows), -1).reshape(-1, 2)
    vectors = flow[points[:, 1], points[:, 0]]
    if len(points) < 3 or np.mean(vectors.any(1)) < 0.5:
        return np.zeros_like(flow)
    transform, _ = ransac(
        (points, points + vectors),
        SimilarityTransform,
        min_samples=2,
        residual_threshold=_RANSAC_THRESHOLD * max(flow.shape),
        max_trials=30,
        stop_probability=0.99,
        rng=0,
    )
    slope_x, slope_y, offset = (transform.params - np.eye(3))[:2].T.astype(np.float32)
    y, x = (np.arange(length, dtype=np.float32)[:, None] for length in flow.shape[:2])
    return (y * slope_y + offset)[:, None] + x * slope_x
