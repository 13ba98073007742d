"""Concatenation of the cells of one sample into a single clip."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import chain, islice

import numpy as np

from .._utils.cache import make_cache_key
from .._utils.sampling import sample_midpoint_indices
from .clip import Clip, LazyClip


class JoinedClip(LazyClip):
    """Clips concatenated along their last axis. A grey video counts as one channel.

    Sequences may be sampled at different frames. The result has the frames of the longest, and the
    others are resampled by nearest neighbour.
    """

    def __init__(self, parts: list[Clip]) -> None:
        shapes = [(*part.shape, 1) if part.ndim == 3 else part.shape for part in parts]
        reference = parts[0]
        if reference.ndim == 2:
            reference = select_reference_clip(parts)
            step = partial(_concatenate_sequences, parts)
        elif len({shape[:-1] for shape in shapes}) == 1:
            step = partial(_concatenate_fields, parts)
        else:
            raise ValueError(
                f"The streams of {reference.name} have the shapes {shapes}, which must be equal "
                "except for the last axis. Pool each stream before joining them."
            )
        frame_shape = *shapes[0][1:-1], sum(shape[-1] for shape in shapes)
        description = reference.description.replace(channels="other")
        super().__init__(reference, step, frame_shape, description)
        self.parts = parts

    @cached_property
    def recipe(self) -> str:
        """A cache key that changes whenever the content of the clip does."""
        return make_cache_key(*(part.recipe for part in self.parts))


def get_joined_clips(clip: Clip) -> list[Clip]:
    """Return the parts of a ``JoinedClip``, or ``[clip]`` for any other clip."""
    return clip.parts if isinstance(clip, JoinedClip) else [clip]


def select_reference_clip(clips: list[Clip]) -> Clip:
    """Return the longest clip, preferring any clip with frame numbers to a bare array."""
    return max(clips, key=lambda clip: (not clip.is_plain, len(clip)))


def find_nearest_frames(clip: Clip, reference: Clip) -> np.ndarray:
    """Return the index of the nearest frame of ``clip`` for each frame of ``reference``.

    A bare array has no frame numbers, so its rows are assumed to be evenly spaced.
    """
    if clip.is_plain or reference.is_plain:
        return sample_midpoint_indices(len(clip), len(reference))
    if np.array_equal(clip.frame_numbers, reference.frame_numbers):  # They may repeat.
        return np.arange(len(clip))
    midpoints = (clip.frame_numbers[:-1] + clip.frame_numbers[1:]) / 2
    return np.searchsorted(midpoints, reference.frame_numbers)


def _concatenate_sequences(
    parts: list[Clip], reference: Clip, indices: np.ndarray
) -> Iterator[np.ndarray]:
    sequences = [part[find_nearest_frames(part, reference)[indices]] for part in parts]
    yield np.concatenate(sequences, -1, dtype=np.float32)


def _concatenate_fields(
    parts: list[Clip], reference: Clip, indices: np.ndarray
) -> Iterator[np.ndarray]:
    other_frames = [chain.from_iterable(part.chunks(indices)) for part in parts[1:]]
    for chunk in reference.chunks(indices):
        chunks = [chunk, *(np.array(list(islice(frames, len(chunk)))) for frames in other_frames)]
        fields = [field[..., None] if field.ndim == 3 else field for field in chunks]
        yield np.concatenate(fields, -1, dtype=np.float32)
