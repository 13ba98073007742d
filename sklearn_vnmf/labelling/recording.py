"""A recording as the annotation page plays it: frame times, JPEG frames and the subject."""

import io
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from PIL import Image

from .._utils.pixels import rescale_intensity, to_uint8
from .._utils.sampling import sample_uniform_indices
from .._video.frame_index import DEFAULT_FPS
from ..clips.clip import Clip
from ..io.timebase import get_frame_edges
from ..timelines.segments import TIME_DECIMALS, Timeline

_MAX_IMAGE_SIDE = 1280
_JPEG_QUALITY = 85
_INTENSITY_SAMPLE_COUNT = 8  # Frames.
_RADIUS_PER_LENGTH = 0.8  # Of the circle around a tracked subject,
_MIN_RADIUS = 0.03  # and its minimum, relative to the longer side of the frame.


class Recording:
    """One arena and subject of a video file, from its first frame.

    Attributes
    ----------
    clip : Clip
        It has a frame rate, also if the file stores none.
    edges : ndarray of shape (frames + 1,)
        The start of each frame and the end of the last, in seconds.
    duration, video_duration : float
        The seconds of ``clip`` and of the file. They differ only if ``clip`` has a ``stop``.
    """

    def __init__(self, clip: Clip) -> None:
        self.clip = clip if clip.times is not None else clip.reopened(fps=DEFAULT_FPS)
        video = Clip(self.clip.source, fps=self.clip.fps)
        video_edges = np.round(get_frame_edges(video), TIME_DECIMALS)
        self.edges = video_edges[: len(self.clip) + 1]
        self.duration, self.video_duration = float(self.edges[-1]), float(video_edges[-1])
        self.frame_rate = len(video) / self.video_duration

    def find_frames(self, start: float, end: float) -> range:
        """Return the frames between the edges nearest to two times, and at least one."""
        first, stop = _find_nearest_edges(self.edges, np.array([start, end])).tolist()
        first = min(first, len(self.clip) - 1)
        return range(first, max(stop, first + 1))

    def snap_times(self, start: float, end: float) -> tuple[float, float]:
        """Return the start and the end of ``find_frames(start, end)``."""
        frames = self.find_frames(start, end)
        return float(self.edges[frames.start]), float(self.edges[frames.stop])

    def iter_images(self, frames: range) -> Iterator[bytes]:
        """Yield each of ``frames`` as a JPEG image."""
        for chunk in self._color_clip.chunks(np.array(frames)):
            if chunk.dtype != np.uint8:
                chunk = to_uint8(rescale_intensity(np.nan_to_num(chunk), self._intensity_limits))
            for frame in chunk:
                image, buffer = Image.fromarray(frame), io.BytesIO()
                image.thumbnail((_MAX_IMAGE_SIDE, _MAX_IMAGE_SIDE), Image.Resampling.BOX)
                image.save(buffer, "JPEG", quality=_JPEG_QUALITY)
                yield buffer.getvalue()

    @cached_property
    def subject_circles(self) -> np.ndarray | None:
        """The (x, y, radius) of the tracked subject in each frame, in source pixels, or NaN."""
        if (tracks := self.clip.get_frame_tracks()) is None:
            return None
        subject_index = tracks.get_subject_index(str(self.clip.subject))
        lengths = tracks.lengths[:, subject_index]
        length = np.nanmedian(lengths) if np.isfinite(lengths).any() else 0.0
        radius = max(_RADIUS_PER_LENGTH * length, _MIN_RADIUS * max(self.clip.shape[1:3]))
        return np.column_stack([tracks.positions[:, subject_index], np.full(len(tracks), radius)])

    @cached_property
    def _color_clip(self) -> Clip:
        return self.clip.in_color()

    @cached_property
    def _intensity_limits(self) -> tuple[float, float]:
        sample = self._color_clip[sample_uniform_indices(len(self.clip), _INTENSITY_SAMPLE_COUNT)]
        return float(np.nanmin(sample)), float(np.nanmax(sample))


def snap_timeline(timeline: Timeline, edges: np.ndarray) -> Timeline:
    """Move all times to the nearest of ``edges``, and drop the segments that become empty."""
    times = np.reshape([segment[:2] for segment in timeline], (-1, 2))
    spans = edges[_find_nearest_edges(edges, times)].tolist()
    return [
        segment._replace(start=start, end=end)
        for segment, (start, end) in zip(timeline, spans, strict=True)
        if start < end
    ]


def _find_nearest_edges(edges: np.ndarray, times: np.ndarray) -> np.ndarray:
    indices = np.searchsorted(edges[1:-1], times)
    return indices + (times - edges[indices] > edges[indices + 1] - times)
