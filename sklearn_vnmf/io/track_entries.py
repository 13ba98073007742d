"""The content of a track file, independent of its format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._utils.limits import MAX_FRAMES
from .._utils.parameter_names import format_parameter
from ..clips.tracks import Tracks
from .keypoints import check_tail_base, find_body_end, measure_bodies

DEFAULT_SUBJECT = "track_1"


@dataclass(frozen=True)
class TrackEntry:
    """The tracks of one video, or of one of its arenas."""

    tracks: Tracks
    video: str | None = None  #: The path as written in the file.
    arena: str | None = None
    region: tuple[int, ...] | None = None  #: The arena's (x, y, width, height), if it is stated.
    #: The extra columns of each subject.
    subject_metadata: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)
    #: Whether the file omits the frames without a subject, and does not state the video's length.
    is_sparse: bool = False


class SubjectRows(NamedTuple):
    """The measurements of one subject, in any order of frames."""

    frames: np.ndarray
    values: np.ndarray  #: Per frame: x and y, and optionally heading, length, width and time.


class Poses(NamedTuple):
    """The keypoints of one subject."""

    frames: np.ndarray
    keypoint_names: Sequence[str]
    points: np.ndarray  #: Shape (frames, keypoints, 3): x, y and likelihood.


@dataclass(frozen=True)
class PoseConverter:
    """The conversion of the keypoints in the file ``path`` to tracks."""

    path: Path
    head: Any = None
    tail: Any = None
    min_likelihood: float | None = None

    def __post_init__(self) -> None:
        if self.min_likelihood is not None and not 0 <= self.min_likelihood <= 1:
            raise ValueError(
                f"{format_parameter('min_likelihood')} must be between 0 and 1, got "
                f"{self.min_likelihood!r}."
            )

    def convert_poses(
        self,
        poses: Mapping[str, Poses],
        default_min_likelihood: float = 0,
        frame_range: range | None = None,
    ) -> Tracks:
        """Return the tracks of the subjects in ``poses``."""
        threshold = default_min_likelihood if self.min_likelihood is None else self.min_likelihood
        subjects = {}
        for subject, (frames, names, points) in poses.items():
            head = find_body_end(names, "head", self.head, self.path.name)
            tail = find_body_end(names, "tail", self.tail, self.path.name)
            is_missing = (points[..., 2:] < threshold) | ~np.isfinite(points[..., :2])
            coordinates = np.where(is_missing, np.nan, points[..., :2])
            if self.tail is None:
                check_tail_base(names, coordinates, head, tail, self.path.name)
            subjects[subject] = SubjectRows(frames, measure_bodies(coordinates, head, tail))
        return assemble_tracks(subjects, self.path, frame_range)


def assemble_tracks(
    subjects: Mapping[str, SubjectRows], path: Path, frame_range: range | None = None
) -> Tracks:
    """Return tracks with a row for each frame of ``frame_range``, by default from first to last."""
    all_frames = np.concatenate([[], *(rows.frames for rows in subjects.values())])
    if len(all_frames) == 0:
        raise ValueError(f"{path.name} has no tracked frames.")
    is_valid = (all_frames >= 0) & (all_frames < MAX_FRAMES) & (all_frames == all_frames.round())
    if not is_valid.all():
        raise ValueError(
            f"{path.name}: a frame index must be an integer from 0 to {MAX_FRAMES:,}, got "
            f"{all_frames[~is_valid][0]:g}."
        )
    start, stop = int(all_frames.min()), int(all_frames.max()) + 1
    if frame_range is not None:
        start, stop = min(start, frame_range.start), max(stop, frame_range.stop)
    if (stop - start) * len(subjects) > MAX_FRAMES:
        raise ValueError(
            f"{path.name} has {len(subjects)} subjects in {stop - start:,} frames, which exceeds "
            f"the limit of {MAX_FRAMES:,} positions. Merge the tracks of each animal, or split it."
        )
    values = np.full((6, stop - start, len(subjects)), np.nan)
    for index, (subject, rows) in enumerate(subjects.items()):
        row_indices = rows.frames.astype(int) - start
        if (counts := np.bincount(row_indices, minlength=1)).max() > 1:
            raise ValueError(
                f"{path.name} has several positions for the subject {subject!r} in frame "
                f"{start + counts.argmax()}. Each animal needs its own subject name or track."
            )
        values[: rows.values.shape[1], row_indices, index] = rows.values.T
    frames = np.arange(start, stop)
    positions = np.dstack([values[0], values[1]])
    positions[np.isnan(positions).any(axis=-1)] = np.nan
    times = _interpolate_times(frames, np.fmax.reduce(values[5], axis=1), path)
    return Tracks(frames, times, tuple(subjects), positions, values[2] % 360, *values[3:5].copy())


def _interpolate_times(frames: np.ndarray, times: np.ndarray, path: Path) -> np.ndarray:
    """Fill in the times of the frames that have no row, between those that have one."""
    is_known = np.isfinite(times)
    if not is_known.any():
        return times
    if (is_decreasing := np.diff(times[is_known]) < 0).any():
        frame = frames[is_known][1 + is_decreasing.argmax()]
        raise ValueError(f"{path.name}: the time decreases at frame {frame}.")
    return np.interp(frames, frames[is_known], times[is_known], left=np.nan, right=np.nan)
