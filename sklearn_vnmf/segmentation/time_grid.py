"""The uniform time steps at which a segmenter classifies a recording."""

from collections.abc import Sequence

import numpy as np

from .._utils.sampling import sample_midpoint_indices
from ..clips.clip import Clip

_MAX_STEPS_PER_FRAME = 100


def estimate_step(clips: Sequence[Clip]) -> float:
    """Return the median frame interval in seconds, with the rate rounded to two digits."""
    frame_rate = np.median([len(clip) / clip.description.duration for clip in clips])
    return 1 / float(f"{frame_rate:.2g}")


def get_end_time(clip: Clip) -> float:
    """Return the time in seconds at which the last frame of ``clip`` ends."""
    if clip.description.end_times is not None:
        return float(clip.description.end_times[-1])
    return float(clip.seconds()[0] + clip.description.duration)


def make_step_edges(clip: Clip, step: float) -> np.ndarray:
    """Return the boundaries of steps of ``step`` seconds that cover ``clip``."""
    duration = get_end_time(clip)
    n_steps = max(1, round(duration / step))
    if n_steps > _MAX_STEPS_PER_FRAME * len(clip):
        raise ValueError(
            f"{clip.name} has a frame every {duration / len(clip):.3g} s, but the training data "
            f"has one every {step:.3g} s. If the rate is wrong, set it with Clip(..., fps=...)."
        )
    return np.append(np.arange(n_steps) * step, duration)


def find_step_rows(stream: Clip, clip: Clip, edges: np.ndarray) -> np.ndarray:
    """Return the row of ``stream``, a part of ``clip``, that is nearest to each step's start."""
    if stream.is_plain and stream is not clip:  # A bare array is taken as uniformly sampled.
        return sample_midpoint_indices(len(stream), len(edges) - 1)
    seconds = stream.seconds()
    return np.searchsorted((seconds[:-1] + seconds[1:]) / 2, edges[:-1])
