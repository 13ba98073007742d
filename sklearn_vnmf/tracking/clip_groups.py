"""Grouping of the clips that can share a decoding pass: arenas or subjects of one video."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._utils.spill_file import get_usable_temp_bytes
from ..clips.buffered import MAX_MEMORY_BYTES, count_frame_bytes
from ..clips.clip import Clip
from .subject_tracker import compute_buffer_downscale

_MAX_GROUP_SIZE = 32  # Bounds the crops that a task returns.
_MAX_BUFFER_BYTES = 2**32


def is_bufferable(clip: Clip) -> bool:
    """Return whether ``iter_grey_frames`` gives the same pixels for a buffered copy of ``clip``."""
    if not clip.is_file or clip.channels == "rgb":
        return False
    return clip.region is not None or compute_buffer_downscale(clip) == 1


def group_clips(
    clips: Sequence[Clip], buffer_lengths: Sequence[int], n_workers: int
) -> list[list[int]]:
    """Return the indices of the clips with the same file, range and frame rate.

    A group's buffers, of ``buffer_lengths`` frames, leave half of the temporary disk space free.
    """
    max_bytes = np.clip(get_usable_temp_bytes() // n_workers, MAX_MEMORY_BYTES, _MAX_BUFFER_BYTES)
    groups: list[list[int]] = []
    open_groups: dict[Any, list[int]] = {}
    for index, clip in enumerate(clips):
        key = (clip.file, clip.span, clip.fps) if is_bufferable(clip) else index
        group = open_groups.get(key, [])
        byte_count = buffer_lengths[index] * count_frame_bytes([clips[i] for i in (*group, index)])
        if not 0 < len(group) < _MAX_GROUP_SIZE or byte_count > max_bytes:
            group = open_groups[key] = []
            groups.append(group)
        group.append(index)
    return groups
