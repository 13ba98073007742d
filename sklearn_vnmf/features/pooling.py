"""Pooling over space and over time."""

from functools import cache
from itertools import product

import numpy as np

from .._utils.resampling import as_kernel_array
from .._utils.simd import round_up_to_lanes
from .pooling_kernel import pool_blocks


@cache
def compute_block_bounds(shape: tuple[int, ...], grid: tuple[int, int]) -> np.ndarray:
    """Return (top, bottom, left, right) of non-empty, half-overlapping blocks, row by row."""
    spans = []
    for length, block_count in zip(shape, grid, strict=True):
        edges = np.arange(block_count + 2) * length // (block_count + 1)
        starts = edges[:-2]
        stops = np.maximum(edges[2:], starts + 1)
        spans.append(list(zip(starts, stops, strict=True)))
    return np.array([(*rows, *columns) for rows, columns in product(*spans)], np.intp)


def pool_activations(
    activations: np.ndarray,
    grid: tuple[int, int],
    threshold: float,
    relative_threshold: float,
    use_max: bool,
) -> np.ndarray:
    """Pool float32 activations (N, H, W, J) into (N, blocks * J), by equations 5.5 to 5.7."""
    n_frames, height, width, n_patterns = activations.shape
    bounds = compute_block_bounds((height, width), grid)
    if padding := round_up_to_lanes(n_patterns) - n_patterns:
        activations = np.pad(activations, ((0, 0), (0, 0), (0, 0), (0, padding)))
    pooled = np.empty((n_frames, len(bounds), n_patterns + padding), np.float32)
    pool_blocks(
        as_kernel_array(activations), bounds, threshold, relative_threshold, use_max, pooled
    )
    return pooled[..., :n_patterns].reshape(n_frames, -1)


def normalize_hellinger(features: np.ndarray, per_frame: bool) -> np.ndarray:
    """Divide features (T, D) by each frame's sum, or by the mean sum, and take square roots."""
    sums = features.sum(1, keepdims=True)
    if not per_frame:
        sums = sums.mean()
    return np.sqrt(features / np.where(sums > 0, sums, 1))


def compute_segment_weights(n_frames: int, n_segments: int) -> np.ndarray:
    """Return the weights (segments, frames) that average a clip over segments of equal length.

    A frame that contains a boundary contributes proportionally to both segments.
    """
    boundaries = np.arange(n_segments + 1)[:, None] * n_frames / n_segments
    fraction_before_boundary = np.clip(boundaries - np.arange(n_frames), 0, 1)
    return np.diff(fraction_before_boundary, axis=0) * n_segments / n_frames
