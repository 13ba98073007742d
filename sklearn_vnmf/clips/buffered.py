"""Clips of one video file whose frames are decoded once for all of them."""

import math
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from .._utils.spill_file import SpillFile
from .._video import reader
from .arraylike import compute_chunk_length
from .boxes import get_frame_box
from .clip import Clip

MAX_MEMORY_BYTES = 3 * 2**27  # Of all buffers of one call. More goes to a temporary file.
_BLOCK_BYTES = 2**24  # As float32.


class _SpilledFrames:
    """An array of frames in a region of a spill file, which is read by slices."""

    def __init__(
        self, file: SpillFile, offset: int, shape: tuple[int, ...], dtype: np.dtype
    ) -> None:
        self._file, self._offset, self._frame_shape, self._dtype = file, offset, shape, dtype
        self._frame_bytes = math.prod(shape) * dtype.itemsize

    def __setitem__(self, row: int, frame: np.ndarray) -> None:
        self._file.write(self._offset + row * self._frame_bytes, np.ascontiguousarray(frame).data)

    def __getitem__(self, rows: slice) -> np.ndarray:
        frames = np.empty((rows.stop - rows.start, *self._frame_shape), self._dtype)
        self._file.read_into(self._offset + rows.start * self._frame_bytes, frames.data)
        return frames


class BufferedClip(Clip):
    """A grey file clip whose frames at ``indices``, and no others, are read from ``buffer``.

    It always has a ``region``, so that no reader bypasses ``chunks`` to decode the file.
    """

    def __init__(
        self, clip: Clip, indices: np.ndarray, buffer: np.ndarray | _SpilledFrames
    ) -> None:
        vars(self).update(vars(clip))
        self.region, self._indices, self._buffer = get_frame_box(clip), indices, buffer

    def chunks(self, numbers: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the frames at the increasing indices ``numbers``, in chunks."""
        rows = np.searchsorted(self._indices, numbers)
        block_indices = rows // compute_chunk_length(self.shape[1:], _BLOCK_BYTES)
        for block_rows in np.split(rows, np.flatnonzero(np.diff(block_indices)) + 1):
            block = self._buffer[block_rows[0] : block_rows[-1] + 1]
            yield block if len(block) == len(block_rows) else block[block_rows - block_rows[0]]


def count_frame_bytes(clips: Sequence[Clip]) -> int:
    """Return the size of one frame of each distinct region of ``clips``."""
    distinct_clips = {clip.region: clip for clip in clips}.values()
    return sum(math.prod(clip.shape[1:]) * clip.dtype.itemsize for clip in distinct_clips)


def iter_buffered_clips(
    clips: Sequence[Clip], intervals: Sequence[np.ndarray]
) -> Iterator[list[Clip]]:
    """Yield buffered copies of ``clips`` for each array of frame indices, in one decoding pass.

    The clips must be grey, and have the same file and range. Each step overwrites the buffers.
    """
    distinct_clips = {clip.region: clip for clip in clips}
    buffers = _allocate_buffers(list(distinct_clips.values()), max(map(len, intervals)))
    region_buffers = dict(zip(distinct_clips, buffers, strict=True))
    frames = reader.decode_frames(clips[0].file, np.concatenate(intervals) + clips[0].span.start)
    for indices in intervals:
        for row, frame in enumerate(islice(frames, len(indices))):
            for region, clip in distinct_clips.items():
                region_buffers[region][row] = frame[clip.inside]
        yield [BufferedClip(clip, indices, region_buffers[clip.region]) for clip in clips]


def _allocate_buffers(clips: list[Clip], frame_count: int) -> list[np.ndarray | _SpilledFrames]:
    if frame_count * count_frame_bytes(clips) <= MAX_MEMORY_BYTES:
        return [np.empty((frame_count, *clip.shape[1:]), clip.dtype) for clip in clips]
    file, offset = SpillFile(), 0
    buffers: list[np.ndarray | _SpilledFrames] = []
    for clip in clips:
        buffers.append(_SpilledFrames(file, offset, clip.shape[1:], clip.dtype))
        offset += frame_count * count_frame_bytes([clip])
    return buffers
