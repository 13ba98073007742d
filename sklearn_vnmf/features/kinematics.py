"""Egocentric kinematics of a tracked subject, and its relation to its nearest partner."""

from typing import Any

import numpy as np

from .._utils.parameter_names import format_parameter
from ..base import MultiStreamStage
from ..clips.clip import Clip
from ..tracking.arena_tracker import measure_poses
from .egocentric import compute_kinematic_features, compute_partner_features


class Kinematics(MultiStreamStage):
    """Describe the movement of the subject in its own frame of reference, in body lengths.

    The result has three cells, which :class:`BoutClassifier` weights separately: the speed and the
    angular velocity (clockwise is positive); the forward and the rightward speed; and the log
    elongation and log relative length. If a training recording has tracks of several subjects, a
    fourth cell describes the nearest partner: its proximity, and that of its head and its tail to
    the subject's head; the cosines and then the sines of its bearing, of the subject's bearing from
    it, and of the relative heading; the approach speed of each; and its speed.

    After :class:`ArenaCrop`, the input is the ``poses`` of the description. If that stage tracks no
    body, as in a close-up, the result has no cell. Without it, the input is the ``tracks`` of each
    clip, or else the body that background subtraction finds.

    Parameters
    ----------
    frame_shape : tuple of int, default=None
        Shape of a frame if X is a numeric 2-D array, where by default a row is one frame. Ignored
        otherwise.

    Attributes
    ----------
    min_subjects_, max_subjects_ : int
        The range of the number of tracked subjects in a training recording. If all had a partner, a
        recording without one is refused. If none had, partners are ignored. Otherwise a missing
        partner is infinitely far away, as is one that is not visible.

    See Also
    --------
    Posture : Describes the silhouette, also where no body can be tracked.
    Clip : Accepts the tracks of several subjects.

    Examples
    --------
    >>> from sklearn_vnmf import Kinematics
    >>> from sklearn_vnmf.datasets import make_recordings
    >>> recordings, _, _ = make_recordings(2, view="top", paired=True, seconds=3)
    >>> [cell.shape for cell in Kinematics().fit_transform(recordings)[0]]
    [(30, 2), (30, 2), (30, 2), (30, 12)]
    """

    needs = "video"

    def __init__(self, *, frame_shape: Any = None) -> None:
        self.frame_shape = frame_shape

    def fit_clips(self, clips: list[Clip], y: Any) -> None:
        """Count the tracked subjects of each recording."""
        subject_counts = list(map(_count_subjects, clips))
        self.min_subjects_, self.max_subjects_ = min(subject_counts), max(subject_counts)

    def _count_streams(self) -> int:
        return 0 if self.min_subjects_ == 0 else 3 + (self.max_subjects_ > 1)

    def _compute_streams(self, clip: Clip) -> list[Clip]:
        if not self._count_streams():
            return []
        if _count_subjects(clip) < min(self.min_subjects_, 2):
            raise ValueError(
                f"The model was trained with the tracks of {self.min_subjects_} or more subjects "
                f"per video, but {clip.name} has those of {_count_subjects(clip)}. Track "
                f"all subjects with {format_parameter('n_subjects', self.min_subjects_)}, or pass "
                "their tracks. In Python, datasets.list_recordings does either."
            )
        poses = clip.description.poses
        poses = measure_poses(clip) if poses is None else poses
        cells = compute_kinematic_features(poses, clip.seconds())
        if self.max_subjects_ > 1:
            cells.append(compute_partner_features(poses, clip.seconds()))
        return [clip.with_frames(cell.astype(np.float32), channels="other") for cell in cells]


def _count_subjects(clip: Clip) -> int:
    """Return the number of tracks, which is 0 if ``ArenaCrop`` has found no body to track."""
    if (poses := clip.description.poses) is not None:
        return poses.shape[1]
    if clip.description.end_times is not None:
        return 0
    return 1 if clip.tracks is None else len(clip.tracks.subjects)
