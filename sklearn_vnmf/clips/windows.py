"""Sliding windows over a recording, each as a clip, from a single decoding pass."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from .._utils.resampling import rescale_images
from .boxes import get_frame_boxes
from .clip import Clip, InMemoryClip
from .description import Description

_MAX_FRAME_PIXELS = 640 * 480  # Larger frames are scaled down before they are buffered.


class WindowClip(InMemoryClip):
    """The frames ``rows`` of a recording, indexed from 0. They can be read again in colour."""

    def __init__(
        self, recording: Clip, rows: np.ndarray, frames: np.ndarray, boxes: np.ndarray | None = None
    ) -> None:
        seconds = recording.seconds()[rows]
        channels = recording.description.channels
        description = Description(np.arange(len(rows)), channels, seconds - seconds[0])
        super().__init__(recording, description, frames)
        self._recording, self._rows = recording, rows
        self.boxes = None if boxes is None or np.isnan(boxes).any(1).all() else boxes

    def slice_frames(self, start: Any, stop: Any) -> WindowClip:
        """Return the frames from ``start`` to ``stop`` as a new window."""
        boxes = None if self.boxes is None else self.boxes[start:stop]
        return WindowClip(self._recording, self._rows[start:stop], self.source[start:stop], boxes)

    def in_color(self, side: int | None = None) -> Clip:
        """Read the same frames in RGB."""
        if self.description.channels == "rgb":
            return self
        recording = self._recording.in_color()
        frames = np.array(list(_iter_scaled_frames(recording, self._rows)))
        return WindowClip(recording, self._rows, frames)


def iter_sliding_windows(
    recording: Clip, start_times: np.ndarray, duration: float
) -> Iterator[WindowClip]:
    """Yield windows of ``duration`` seconds at the increasing ``start_times``."""
    seconds = recording.seconds() - recording.seconds()[0]
    starts = np.minimum(np.searchsorted(seconds, start_times - 1e-9), len(recording) - 1)
    stops = np.maximum(np.searchsorted(seconds, start_times + duration - 1e-9), starts + 1)
    boxes, scale = get_frame_boxes(recording), _compute_scale(recording)
    frames = _iter_scaled_frames(recording, np.arange(stops[-1]))
    buffer: deque[np.ndarray] = deque(maxlen=int(np.max(stops - starts)))
    n_read = 0
    for start, stop in zip(starts, stops, strict=True):
        buffer.extend(islice(frames, stop - n_read))
        n_read = stop
        window_frames = np.array(list(buffer)[start - stop :])
        window_boxes = None if boxes is None else boxes[start:stop] * scale
        yield WindowClip(recording, np.arange(start, stop), window_frames, window_boxes)


def _compute_scale(recording: Clip) -> float:
    height, width = recording.shape[1:3]
    return min(1.0, (_MAX_FRAME_PIXELS / (height * width)) ** 0.5)


def _iter_scaled_frames(recording: Clip, rows: np.ndarray) -> Iterator[np.ndarray]:
    scale = _compute_scale(recording)
    for frame in chain.from_iterable(recording.chunks(rows)):
        if scale < 1:
            planes = rescale_images(np.moveaxis(np.atleast_3d(frame), -1, 0), scale)
            scaled = np.moveaxis(planes, 0, -1) if frame.ndim == 3 else planes[0]
            frame = (scaled if frame.dtype.kind == "f" else scaled.round()).astype(frame.dtype)
        yield frame
