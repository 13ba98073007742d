"""Grey uint8 frames of a clip at a reduced resolution, for tracking."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from .._utils.pixels import rescale_intensity, to_grey, to_uint8
from .._utils.sampling import sample_uniform_indices
from .._video import reader
from .._video.ffmpeg_index import PacketMap
from .._video.luma_kernel import downsample_luma_into
from ..clips.clip import Clip

_SAMPLE_COUNT = 16
_MIN_KEYFRAME_COUNT = 5
_RANGE_MARGIN = 0.25


def select_sample_indices(clip: Clip, start: int = 0, stop: int | None = None) -> np.ndarray:
    """Return evenly spaced frames of a range: keyframes if possible, which decode on their own."""
    indices = range(len(clip))[start:stop]
    packet_map = reader.get_frame_index(clip.file).locations if clip.is_file else None
    if isinstance(packet_map, PacketMap):
        is_keyframe = packet_map.packets["is_keyframe"][packet_map.packet_indices]
        keyframes = start + np.flatnonzero(is_keyframe[clip.span.start :][start : indices.stop])
        if len(keyframes) >= _MIN_KEYFRAME_COUNT:
            return keyframes[sample_uniform_indices(len(keyframes), _SAMPLE_COUNT)]
    return start + sample_uniform_indices(len(indices), _SAMPLE_COUNT)


class ScaledFrames:
    """Reads a clip as means of square blocks, on a grid that starts at the source's origin.

    ``samples`` holds frames from the whole clip at full resolution. If they are not uint8, their
    range of values, with a margin, becomes 0 to 255.
    """

    def __init__(self, clip: Clip, empty_arena: np.ndarray | None = None) -> None:
        self.clip = clip
        self.origin = np.array(clip.region[:2] if clip.region else (0, 0))
        self.sample_indices = select_sample_indices(clip)
        samples = list(self._iter_grey(self.sample_indices))
        low, high = min(map(np.min, samples)), max(map(np.max, samples))
        margin = _RANGE_MARGIN * (high - low)  # For a subject that no sample shows.
        self.limits = (low - margin if low < 0 else max(low - margin, 0)), high + margin
        self.samples = list(map(self.convert_to_uint8, samples))
        # Its exposure is fitted later, so only its range of values must fit into uint8.
        self.empty_arena = (
            None if empty_arena is None else to_uint8(empty_arena / (empty_arena.max() or 1))
        )

    def add_samples(self, indices: np.ndarray) -> None:
        """Append the frames at the ascending ``indices`` to ``samples``."""
        self.samples += map(self.convert_to_uint8, self._iter_grey(indices))

    def convert_to_uint8(self, image: np.ndarray) -> np.ndarray:
        """Convert a result of ``to_grey`` to the grey levels of the frames."""
        return image if image.dtype == np.uint8 else to_uint8(rescale_intensity(image, self.limits))

    def downsample(self, image: np.ndarray, factor: int) -> np.ndarray:
        """Return the means of the complete blocks of a uint8 image of the clip's size."""
        left, top = (-self.origin % factor).tolist()
        shape = (image.shape[0] - top) // factor, (image.shape[1] - left) // factor
        means = np.empty(shape, np.uint8)
        downsample_luma_into(np.ascontiguousarray(image), top, left, factor, False, means)
        return means

    def reduce_source_frame(self, frame: np.ndarray, factor: int) -> np.ndarray:
        """Return the clip's region of a whole frame of its source, reduced by ``factor``."""
        (grey,) = to_grey(frame[None, *self.clip.inside])
        return self.downsample(self.convert_to_uint8(grey), factor)

    def iter_frames(self, indices: np.ndarray, factor: int) -> Iterator[np.ndarray]:
        """Yield the frames at ``indices``, reduced by ``factor``."""
        clip = self.clip
        if not (clip.is_file and clip.dtype == np.uint8):
            for frame in self._iter_grey(indices):
                yield self.downsample(self.convert_to_uint8(frame), factor)
            return
        left, top = -(-self.origin // factor)
        right, bottom = (self.origin + clip.shape[2:0:-1]) // factor
        for frame in reader.decode_frames(clip.file, indices + clip.span.start, False, factor):
            yield np.ascontiguousarray(frame[top:bottom, left:right])

    def convert_to_source(self, positions: np.ndarray, factor: int) -> np.ndarray:
        """Convert positions (..., 2) in the reduced frames to source pixels."""
        return (positions - (-self.origin // factor)) * factor + (factor - 1) / 2

    def _iter_grey(self, indices: np.ndarray) -> Iterator[np.ndarray]:
        return chain.from_iterable(map(to_grey, self.clip.chunks(indices)))
