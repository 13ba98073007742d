"""Conversions between a video's frame indices, its timeline and a media player's clock.

A timeline counts seconds from the first frame. A player counts from the start of the container,
which is earlier if the audio stream starts first, and it ignores an overridden frame rate.
"""

import os
from functools import cached_property
from typing import Any, NamedTuple

import av
import numpy as np

from ..clips.clip import Clip


class ContainerInfo(NamedTuple):
    """What a media player reads from the header of a file."""

    first_frame_time: float = 0.0
    duration: float | None = None
    has_audio: bool = False


def probe_container(path: str) -> ContainerInfo:
    """Read the header of a video. A file that FFmpeg cannot open gives the defaults."""
    options = {"protocol_whitelist": "none"}  # A playlist must not open other files or URLs.
    try:
        with open(path, "rb") as file, av.open(file, "r", container_options=options) as container:
            stream: Any = container.streams.best("video")
            first_frame_time = 0.0
            if stream is not None and stream.start_time and container.start_time is not None:
                stream_start = float(stream.start_time * stream.time_base)
                first_frame_time = round(stream_start - container.start_time / av.time_base, 6)
            duration = container.duration / av.time_base if container.duration else None
            return ContainerInfo(max(first_frame_time, 0), duration, bool(container.streams.audio))
    except OSError, av.FFmpegError:
        return ContainerInfo()


def get_frame_edges(clip: Clip) -> np.ndarray:
    """Return the start time of each frame, followed by the end time of the last."""
    starts = clip.seconds()
    return np.append(starts, starts[0] + clip.description.duration)


def apply_default_fps(clip: Any, fps: float | None) -> Any:
    """Return ``clip`` with the frame rate ``fps`` if its video stores none."""
    video = clip if isinstance(clip, Clip) else Clip(clip)
    return video.reopened(fps=fps) if fps is not None and video.times is None else clip


class Timebase:
    """The clocks of one video, which may be missing. Conversions accept scalars and arrays.

    ``fps`` overrides the video's timestamps; ``default_fps`` applies if it has none.
    """

    def __init__(
        self, path: str | None, fps: float | None = None, default_fps: float | None = None
    ) -> None:
        self.path = path if path is not None and os.path.exists(path) else None
        self.fps = fps
        self.default_fps = default_fps

    @cached_property
    def container(self) -> ContainerInfo:
        """The video's header."""
        return ContainerInfo() if self.path is None else probe_container(self.path)

    @cached_property
    def _stored_edges(self) -> np.ndarray | None:
        if self.path is None:
            return None
        clip = Clip(self.path)
        return None if clip.times is None else get_frame_edges(clip)

    @cached_property
    def frame_edges(self) -> np.ndarray | None:
        """The frame edges on the timeline, or None if the video or its frame rate is missing."""
        if self.fps is None and self._stored_edges is not None:
            return self._stored_edges
        fps = self.fps or self.default_fps
        if self.path is None or fps is None:
            return None
        return np.arange(len(Clip(self.path)) + 1) / fps

    @cached_property
    def _edge_indices(self) -> np.ndarray:
        return np.arange(len(Clip(self.path)) + 1.0)

    @cached_property
    def player_duration(self) -> float | None:
        """The time on the player's clock at which the last frame ends, if it is known."""
        if self._stored_edges is None:
            return None
        return self.container.first_frame_time + float(self._stored_edges[-1])

    def frames_to_seconds(self, frames: Any) -> Any:
        """Convert frame indices to timeline seconds. Requires ``fps`` or ``frame_edges``."""
        if self.fps is not None:
            return frames / self.fps
        return _map_linearly(frames, self._edge_indices, self.frame_edges)

    def seconds_to_frames(self, seconds: Any) -> Any:
        """Invert :meth:`frames_to_seconds`. The result may be fractional."""
        if self.fps is not None:
            return seconds * self.fps
        return _map_linearly(seconds, self.frame_edges, self._edge_indices)

    def player_to_seconds(self, times: Any) -> Any:
        """Convert player times to timeline seconds. The time before the first frame maps to 0."""
        seconds = np.maximum(times - self.container.first_frame_time, np.minimum(times, 0))
        if self.fps is None or self._stored_edges is None:
            return seconds
        return _map_linearly(seconds, self._stored_edges, self.frame_edges)

    def seconds_to_player(self, seconds: Any) -> Any:
        """Convert timeline seconds to player times."""
        if self.fps is not None and self._stored_edges is not None:
            seconds = _map_linearly(seconds, self.frame_edges, self._stored_edges)
        return seconds + self.container.first_frame_time


def _map_linearly(values: Any, inputs: Any, outputs: Any) -> Any:
    """Interpolate linearly, and extrapolate with the mean slope. Both grids start at 0."""
    excess = values - np.clip(values, 0, inputs[-1])
    return np.interp(values, inputs, outputs) + excess * outputs[-1] / inputs[-1]
