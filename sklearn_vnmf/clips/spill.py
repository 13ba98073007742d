"""Temporary storage for frames that are expensive to recompute."""

import copy
import math
from collections.abc import Callable, Iterator
from itertools import chain, islice, pairwise

import numpy as np

from .._utils.spill_file import SpillFile
from .arraylike import split_indices


class FrameStore:
    """The float32 frames of one clip that have been computed so far.

    Its region of ``file`` has one flag byte per frame, followed by the frames. All state is in the
    file, so processes that share the file also share the frames. Only the first ``capacity`` frames
    fit in the file's size limit; the others are never stored.
    """

    def __init__(self, file: SpillFile, shape: tuple[int, ...]) -> None:
        self.file, self.shape = file, shape
        self._frame_bytes = math.prod(shape[1:]) * np.float32().nbytes
        self._offset, self.capacity = file.allocate(1 + self._frame_bytes, shape[0])
        self._slots: np.ndarray | None = None  # The slot of each frame, if it is not its index.

    def put(self, indices: np.ndarray, frames: np.ndarray) -> None:
        """Store ``frames`` at ``indices``."""
        frames = np.ascontiguousarray(frames, np.float32)
        for slot, rows in _iter_runs(self._get_slots(indices)):
            run = frames[rows][: max(self.capacity - slot, 0)]
            if run.size:
                self.file.write(self._get_frame_offset(slot), run.data)
                self.file.write(self._offset + slot, b"\1" * len(run))

    def get(self, indices: np.ndarray) -> np.ndarray:
        """Return the frames at ``indices``, all of which must be stored."""
        frames = np.empty((len(indices), *self.shape[1:]), np.float32)
        for slot, rows in _iter_runs(self._get_slots(indices)):
            self.file.read_into(self._get_frame_offset(slot), frames[rows].data)
        return frames

    def select(self, indices: np.ndarray) -> FrameStore:
        """Return a store of the frames at ``indices``, backed by the same region."""
        store = copy.copy(self)
        store.shape, store._slots = (len(indices), *self.shape[1:]), self._get_slots(indices)
        return store

    def find_missing(self, indices: np.ndarray) -> np.ndarray:
        """Return the ``indices`` whose frames are not stored."""
        flags = np.zeros(self.capacity + 1, bool)  # The last stands for all slots beyond the file.
        self.file.read_into(self._offset, flags[:-1].data)
        return indices[~flags.take(self._get_slots(indices), mode="clip")]

    def iter_chunks(
        self, compute_chunks: Callable[[np.ndarray], Iterator[np.ndarray]], indices: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield the frames at ``indices`` in chunks, computing and storing the missing ones."""
        missing = self.find_missing(indices)  # Only once, since other workers may add frames.
        is_missing = np.zeros(self.shape[0], bool)
        is_missing[missing] = True
        computed = chain.from_iterable(compute_chunks(missing)) if len(missing) else iter(())
        for rows in split_indices(indices, self.shape[1:]):
            is_new = is_missing[rows]
            if not is_new.any():
                yield self.get(rows)
                continue
            chunk = np.array(list(islice(computed, is_new.sum())), np.float32)
            self.put(rows[is_new], chunk)
            if not is_new.all():
                new_frames, chunk = chunk, np.empty((len(rows), *self.shape[1:]), np.float32)
                chunk[is_new], chunk[~is_new] = new_frames, self.get(rows[~is_new])
            yield chunk

    def _get_slots(self, indices: np.ndarray) -> np.ndarray:
        return indices if self._slots is None else self._slots[indices]

    def _get_frame_offset(self, slot: int) -> int:
        return self._offset + self.capacity + slot * self._frame_bytes


def _iter_runs(slots: np.ndarray) -> Iterator[tuple[int, slice]]:
    """Yield the first slot of each run of consecutive ``slots``, and the run's position."""
    values = np.asarray(slots).tolist()
    starts = [i for i, slot in enumerate(values) if i == 0 or slot != values[i - 1] + 1]
    for start, stop in pairwise([*starts, len(values)]):
        yield values[start], slice(start, stop)
