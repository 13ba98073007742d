"""Clips whose frames are stored in a spill file."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from joblib.externals.loky.backend import reduction

from .._utils.spill_file import SpillFile
from .arraylike import split_indices
from .clip import Clip, DerivedClip, InMemoryClip
from .spill import FrameStore


class SpilledClip(DerivedClip):
    """A float32 result in a spill file, so that memory use does not grow with the clip count.

    It is pickled with its frames, as an ``InMemoryClip``, unless the receiver shares the file.
    """

    def __init__(self, clip: Clip, store: FrameStore) -> None:
        super().__init__(clip, clip.description, clip.shape)
        self.source, self._store = None, store

    @property
    def has_private_frames(self) -> bool:
        """Whether sending the clip to another process would copy frames."""
        return not self._store.file.is_shared

    @cached_property
    def recipe(self) -> str:
        """A cache key that changes whenever the content of the clip does."""
        return InMemoryClip(self, self.description, np.asarray(self)).recipe

    def chunks(self, numbers: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the frames at the increasing indices ``numbers``, in chunks."""
        return map(self._store.get, split_indices(numbers, self.shape[1:]))

    def __reduce__(self) -> tuple[Any, ...]:
        loaded_clip = InMemoryClip(self, self.description, np.asarray(self))
        return object.__new__, (InMemoryClip,), vars(loaded_clip)


def _reduce_for_loky(clip: SpilledClip) -> tuple[Any, ...]:
    if clip._store.file.share():
        return object.__new__, (SpilledClip,), vars(clip)
    return clip.__reduce__()


reduction.register(SpilledClip, _reduce_for_loky)


def spill_clip(clip: Clip, file: SpillFile) -> Clip:
    """Move the frames of ``clip`` to ``file``, or return ``clip`` if the file is full."""
    store, indices = FrameStore(file, clip.shape), np.arange(len(clip))
    store.put(indices, np.asarray(clip))
    return clip if len(store.find_missing(indices)) else SpilledClip(clip, store)
