"""The part of TemporalEmbedding that embeds the streams of pretrained networks."""

import numpy as np

from .._utils.linalg import compute_squared_distances, normalize_l2
from ..clips.clip import Clip
from ..clips.joined import JoinedClip, get_joined_clips
from .mds import compute_mds_projection
from .metric_learning import compute_class_separability, compute_within_class_whitening
from .pooling import compute_segment_weights

_SEGMENT_COUNT = 3


def split_pretrained_streams(clips: list[Clip]) -> tuple[list[Clip], np.ndarray | None]:
    """Return the clips without their pretrained streams, and one summary row of those per clip."""
    pattern_clips, summaries = [], []
    for clip in clips:
        pretrained = _get_pretrained_streams(clip)
        remaining = [stream for stream in get_joined_clips(clip) if stream not in pretrained]
        if pretrained:
            summaries.append(np.hstack([_summarize_stream(stream) for stream in pretrained]))
        if remaining:
            pattern_clips.append(JoinedClip(remaining) if pretrained else clip)
    return pattern_clips, np.array(summaries) if summaries else None


def compute_max_squared_norm(clips: list[Clip]) -> float:
    """Return the largest squared norm of a pretrained vector: n_views * transformer_weight²."""
    streams = (stream for clip in clips for stream in _get_pretrained_streams(clip))
    return max(float(np.square(np.asarray(stream)).sum(1).max()) for stream in streams)


def fit_projection(
    summaries: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the mean, the MDS axes after within-class whitening, and the class separability."""
    mean = summaries.mean(0)
    centred = (summaries - mean).astype(float)
    axes = centred.T @ compute_mds_projection(compute_squared_distances(centred, centred))
    coordinates = project_summaries(summaries, mean, axes)
    whitened_axes = axes @ compute_within_class_whitening(coordinates, classes)
    separability = compute_class_separability(coordinates, classes)
    return mean.astype(np.float32), whitened_axes.astype(np.float32), separability


def project_summaries(summaries: np.ndarray, mean: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the coordinates of ``summaries`` along ``axes``, as rows of unit norm."""
    return normalize_l2((summaries - mean) @ axes, 1)


def _get_pretrained_streams(clip: Clip) -> list[Clip]:
    streams = get_joined_clips(clip)
    return [stream for stream in streams if stream.description.channels == "embedding"]


def _summarize_stream(stream: Clip) -> np.ndarray:
    """Return the mean of a sequence (T, D) over the whole clip, and over each third."""
    frames = np.asarray(stream)
    segment_means = compute_segment_weights(len(frames), _SEGMENT_COUNT) @ frames
    return np.concatenate([frames.mean(0), segment_means.ravel() / np.sqrt(_SEGMENT_COUNT)])
