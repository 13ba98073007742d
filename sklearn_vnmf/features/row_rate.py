"""Resampling of sequences to the row rate of the training data.

Lags are counted in rows, so they span the same time only in sequences with the same rate.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from .._utils.interpolation import interpolate_rows
from .._utils.sampling import sample_midpoint_indices
from ..clips.clip import Clip, LazyClip
from ..clips.joined import JoinedClip, get_joined_clips
from .active_duration import compute_active_duration

_MAX_RATE_RATIO = 1.25  # Closer rates, such as 25 and 30 per second, count as equal.


def compute_row_rate(clip: Clip) -> float | None:
    """Return the rows per second of a sequence, or None if that is unknown."""
    times = clip.description.times
    duration = 0.0 if times is None else compute_active_duration(times)
    return len(clip) / duration if duration > 0 else None


def compute_max_row_rate(clips: Sequence[Clip]) -> float | None:
    """Return the highest known row rate among ``clips``, or None."""
    return max(filter(None, map(compute_row_rate, clips)), default=None)


def match_row_rate(clip: Clip, rate: float | None, max_row_count: int) -> Clip:
    """Return ``clip`` at ``rate`` rows per second, but not lengthened beyond ``max_row_count``.

    The limit imitates the pooling stage, which lowers the rate of a long clip to ``max_frames``.
    """
    clip_rate = compute_row_rate(clip)
    if rate is None or clip_rate is None:
        return clip
    factor = min(rate / clip_rate, max(max_row_count / len(clip), 1))
    if 1 / _MAX_RATE_RATIO <= factor <= _MAX_RATE_RATIO:
        return clip
    return JoinedClip([_resample_sequence(stream, factor) for stream in get_joined_clips(clip)])


def _resample_sequence(sequence: Clip, factor: float) -> Clip:
    """Interpolate lazily. Each new row has the description of the nearest row of ``sequence``."""
    row_count = max(round(factor * len(sequence)), min(len(sequence), 2))
    description = sequence.description.select(sample_midpoint_indices(len(sequence), row_count))
    step = partial(_iter_resampled_rows, row_count)
    resampled = LazyClip(sequence, step, sequence.shape[1:], description)
    resampled.is_plain = sequence.is_plain
    return resampled


def _iter_resampled_rows(
    row_count: int, sequence: Clip, indices: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the rows at ``indices`` of ``row_count`` rows that cover ``sequence`` uniformly."""
    rows = np.asarray(sequence, np.float32)
    positions = np.clip((indices + 0.5) * len(rows) / row_count - 0.5, 0, len(rows) - 1)
    yield interpolate_rows(rows, positions)
