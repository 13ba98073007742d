"""The options and the video lookup that every format's reader receives."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._utils.parameter_names import format_parameter
from .annotation import Annotation
from .timebase import Timebase
from .video_lookup import VideoFinder


@dataclass(frozen=True)
class ReadOptions:
    """The parameters of the public loaders that affect reading."""

    fps: float | None = None
    videos: Any = None
    sheet: str | None = None
    tiers: Any = None
    time_unit: str | None = None
    group_column: str | None = None


@dataclass
class ReadContext:
    """The state for reading one annotation file."""

    path: Path
    options: ReadOptions
    is_only_source: bool = True
    notes: list[str] = field(default_factory=list)  #: Warnings for the user.

    def __post_init__(self) -> None:
        self.finder = VideoFinder(self.path, self.options.videos, not self.is_only_source)
        self._timebases: dict[tuple[str | None, float | None], Timebase] = {}

    def get_timebase(self, file: str | None, fps: float | None = None) -> Timebase:
        """Return the timebase of the video named ``file``."""
        if (file, fps) not in self._timebases:
            path = self.finder.find_video(file)
            self._timebases[file, fps] = Timebase(path, fps, self.options.fps)
        return self._timebases[file, fps]

    def resolve_frame_rate(self, annotation: Annotation) -> Timebase:
        """Set ``annotation.fps`` for times that are frame indices, and return their timebase."""
        fps = self.options.fps
        if fps is not None and annotation.fps not in (None, fps):
            raise annotation.make_error(
                f"the frame rate is {annotation.fps:g}, but {format_parameter('fps', fps)}"
            )
        annotation.fps = annotation.fps or fps
        timebase = self.get_timebase(annotation.file, annotation.fps)
        if annotation.fps is None and timebase.frame_edges is None:
            reason = "was not found" if timebase.path is None else "stores no frame rate"
            raise annotation.make_error(
                f"the table counts frames, but the video {reason}; pass {format_parameter('fps')}"
            )
        return timebase

    def convert_player_times(self, annotations: Iterable[Annotation]) -> None:
        """Convert times from the player's clock to the timeline, in place."""
        for annotation in annotations:
            timebase = self.get_timebase(annotation.file, annotation.fps)
            has_duration = annotation.end > annotation.start
            annotation.start = timebase.player_to_seconds(annotation.start)
            annotation.end = timebase.player_to_seconds(annotation.end)
            if has_duration and annotation.end == 0:  # It ends before the first frame.
                annotation.label = None
