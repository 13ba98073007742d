"""Label-free sampling of short training excerpts from long recordings."""

from collections.abc import Sequence

import numpy as np
from sklearn.cluster import kmeans_plusplus

from .._utils.sampling import sample_midpoint_indices
from ..clips.clip import Clip

_EXCERPT_COUNT, _EXCERPT_FRAMES = 120, 16
_MAX_CANDIDATES = 2000  # Excerpts whose motion is measured.
_PROFILE_BINS = 16


def sample_excerpts(clips: Sequence[Clip]) -> list[tuple[int, int, int]]:
    """Return excerpts as (clip index, start, stop).

    Half are spaced uniformly in time. The others are k-means++ seeds of motion profiles, so rare
    movements are represented even where the subject rests for most of the time.
    """
    excerpts = [
        (index, start, min(start + _EXCERPT_FRAMES, len(clip)))
        for index, clip in enumerate(clips)
        for start in range(0, len(clip), _EXCERPT_FRAMES)
    ]
    if len(excerpts) <= _EXCERPT_COUNT:
        return excerpts
    candidate_indices = sample_midpoint_indices(len(excerpts), min(len(excerpts), _MAX_CANDIDATES))
    candidates = np.array(excerpts)[candidate_indices]
    profiles = []
    for index in np.unique(candidates[:, 0]):
        profiles += _compute_motion_profiles(
            clips[index], candidates[candidates[:, 0] == index, 1:]
        )
    uniform = sample_midpoint_indices(len(candidates), _EXCERPT_COUNT // 2)
    remaining = np.delete(np.arange(len(candidates)), uniform)
    _, seeds = kmeans_plusplus(np.array(profiles)[remaining], _EXCERPT_COUNT // 2, random_state=0)
    return [excerpts[i] for i in candidate_indices[np.union1d(uniform, remaining[seeds])]]


def _compute_motion_profiles(clip: Clip, ranges: np.ndarray) -> list[np.ndarray]:
    """Return the mean absolute frame difference in horizontal bands, for each (start, stop)."""
    indices = np.concatenate([np.arange(start, stop) for start, stop in ranges])
    frames = (frame for chunk in clip.chunks(indices) for frame in chunk)
    profiles = []
    for start, stop in ranges:
        excerpt = np.array([next(frames).ravel() for _ in range(start, stop)], np.float32)
        change = np.abs(np.diff(excerpt, axis=0)).sum(0) / len(excerpt)
        bands = np.array_split(change, min(_PROFILE_BINS, len(change)))
        profiles.append(np.array([band.mean() for band in bands]))
    return profiles
