"""Convert the ``tracks`` argument of the locomotion measures and displays to one form."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._utils.parameter_names import format_parameter
from ..clips.boxes import get_frame_box
from ..clips.clip import Clip
from ..clips.tracks import Tracks
from ._trajectory import DEFAULT_SMOOTHING_SECONDS, Trajectory, compute_trajectory
from ._zones import Zone, make_zone


@dataclass(frozen=True, eq=False)
class SubjectPath:
    """One subject of ``tracks``, with what is known about its recording."""

    name: Any  #: The value of the column ``recording``.
    tracks: Tracks
    subject: str
    metadata: Mapping[str, Any]
    region: tuple[int, ...] | None = None  #: The arena, or else the frame, in source pixels.
    video: Clip | None = None

    def compute_trajectory(
        self,
        fps: float | None = None,
        smoothing_seconds: float = DEFAULT_SMOOTHING_SECONDS,
        min_movement: float | None = None,
    ) -> Trajectory:
        """Return the smoothed path. ``fps`` applies if the tracks have no times."""
        times = self.tracks.times
        if np.isnan(times).any():
            if fps is None:
                raise ValueError(
                    f"The tracks of the recording {self.name} have no times. Pass their video, or "
                    f"its frame rate as {format_parameter('fps')}."
                )
            times = self.tracks.frames / fps
        if len(times) < 2 or np.diff(times).min() < 0 or np.ptp(times) == 0:
            raise ValueError(
                f"The tracks of the recording {self.name} must have at least two frames, with "
                "increasing times."
            )
        times, rows = np.unique(times - times[0], return_index=True)
        index = self.tracks.get_subject_index(self.subject)
        lengths = self.tracks.lengths[:, index]
        body_length = np.median(lengths[lengths > 0]) if (lengths > 0).any() else np.nan
        positions = self.tracks.positions[rows, index]
        return compute_trajectory(times, positions, body_length, smoothing_seconds, min_movement)

    def make_zones(self, zones: Mapping[str, Any] | None) -> dict[str, Zone]:
        """Return ``zones`` in the source pixels of this arena."""
        if zones and self.region is None and self.metadata.get("arena"):
            raise ValueError(
                f"Zones are relative to the arena, but the region of {self.name} is unknown. Pass "
                "the video with its tracks and its arenas."
            )
        shapes = (zones or {}).items()
        return {str(name): make_zone(name, shape, self.region) for name, shape in shapes}


def name_items(tracks: Any) -> dict[Any, Any]:
    """Return the items of the argument ``tracks`` by their key or index."""
    if isinstance(tracks, Mapping):
        return dict(tracks)
    is_single = isinstance(tracks, Tracks | Clip | SubjectPath | str) or not np.iterable(tracks)
    return dict(enumerate([tracks] if is_single else tracks))


def list_subject_paths(item: Any, key: Any = 0) -> list[SubjectPath]:
    """Return the subjects of one item of ``tracks``."""
    if isinstance(item, SubjectPath):
        return [item]
    if isinstance(item, Tracks):
        return [SubjectPath(key, item, subject, {"subject": subject}) for subject in item.subjects]
    tracks = item.get_frame_tracks() if isinstance(item, Clip) else None
    if tracks is None:
        raise ValueError(
            f"tracks must hold Tracks, or clips with tracks, got {item!r}. Get them from "
            "datasets.read_tracks, track_subjects or datasets.list_recordings(..., n_subjects=1)."
        )
    if item.times is not None and (item.fps is not None or np.isnan(tracks.times).any()):
        tracks = replace(tracks, times=item.times)
    name = item.name if isinstance(key, int) and (item.is_file or item.metadata) else key
    metadata = {**item.metadata, "subject": item.metadata.get("subject") or item.subject}
    return [SubjectPath(name, tracks, item.subject, metadata, get_frame_box(item), item)]
