"""Random sampling of training frames, without computing the other frames."""

import numpy as np

from .clip import Clip


def sample_frame_indices(
    clips: list[Clip], count: int, rng: np.random.RandomState, n_excluded: int = 0
) -> list[tuple[Clip, np.ndarray]]:
    """Sample ``count`` frames, divided evenly among ``clips``, as (clip, indices) pairs.

    The last ``n_excluded`` frames of each clip are excluded.
    """
    selected_clips = [clips[i] for i in rng.permutation(len(clips))[:count]]
    selected_clips.sort(key=len)  # Longer clips make up for the shortfall of shorter ones.
    samples = []
    for i, clip in enumerate(selected_clips):
        n_available = len(clip) - n_excluded
        n_sampled = min(n_available, count // (len(selected_clips) - i))
        if n_sampled > 0:
            samples.append((clip, np.sort(rng.choice(n_available, n_sampled, replace=False))))
            count -= n_sampled
    return samples
