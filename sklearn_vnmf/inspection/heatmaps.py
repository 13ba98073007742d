"""Rendering of occlusion relevances as heatmaps over the frames of a video."""

import numpy as np
from scipy import ndimage

from .._utils.resampling import crop_and_resize
from ..clips.clip import Clip
from ..clips.estimator import add_channel_axis, count_channels
from ..clips.joined import find_nearest_frames
from ..features.pooling import compute_block_bounds


def compute_heatmaps(
    fields: dict[str, Clip],
    frames: Clip,
    pattern_relevance: dict[str, np.ndarray],
    block_relevance: np.ndarray,
    frame_relevance: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positive and the negative relevance of each pixel, with a joint maximum of 1.

    ``fields`` has each stream's last intermediate result with a height and a width.
    """
    arguments = fields, frames, pattern_relevance, block_relevance, frame_relevance
    heat, heat_against = (_compute_heatmap(*arguments, sign) for sign in (1, -1))
    max_heat = max(heat.max(), heat_against.max(), 1e-30)
    return heat / max_heat, heat_against / max_heat


def _compute_heatmap(
    fields: dict[str, Clip],
    frames: Clip,
    pattern_relevance: dict[str, np.ndarray],
    block_relevance: np.ndarray,
    frame_relevance: np.ndarray,
    sign: int,
) -> np.ndarray:
    """Distribute the relevances of one ``sign`` over the pixels of ``frames``.

    The maximum of each frame is approximately proportional to its ``frame_relevance``.
    """
    spatial_weights = _upsample_blocks(sign * block_relevance, frames.shape[1:]) ** 2
    responses = np.zeros(frames.shape)
    for name, field in fields.items():
        relevance = np.maximum(sign * pattern_relevance.get(name, np.empty(0)), 0)
        has_responses = field.description.channels == "responses"
        if has_responses and count_channels(field) == len(relevance):
            responses += _sum_weighted_responses(field, frames, relevance)
    heatmap = responses * spatial_weights
    if not heatmap.any():
        heatmap = heatmap + spatial_weights
    maxima = heatmap.max((1, 2))
    frame_scales = np.maximum(sign * frame_relevance, 0) / (maxima + 0.1 * maxima.mean() + 1e-30)
    return heatmap * frame_scales[:, None, None]


def _upsample_blocks(block_values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return each pixel's mean over the blocks that contain it, smoothed and clipped at 0."""
    sums, counts = np.zeros(shape), np.zeros(shape)
    bounds = compute_block_bounds(shape, block_values.shape)
    for value, (top, bottom, left, right) in zip(block_values.flat, bounds, strict=True):
        sums[top:bottom, left:right] += value
        counts[top:bottom, left:right] += 1
    return np.maximum(ndimage.gaussian_filter(sums / counts, min(shape) / 24), 0)


def _sum_weighted_responses(field: Clip, frames: Clip, relevance: np.ndarray) -> np.ndarray:
    """Sum the channels of ``field`` on ``frames``, each scaled to a total of its ``relevance``."""
    responses = np.maximum(add_channel_axis(field[find_nearest_frames(field, frames)]), 0)
    weighted = responses @ (relevance / (responses.sum((0, 1, 2)) + 1e-30)).astype(np.float32)
    height, width = weighted.shape[1:]
    resized = crop_and_resize(weighted, (0, 0, width, height), frames.shape[1:])
    sigma = min(frames.shape[1:]) / 28
    return ndimage.gaussian_filter(resized, (0.5, sigma, sigma))
