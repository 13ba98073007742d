"""Shape, position and velocity features of the subject's silhouette and of its motion."""

from typing import Any

import numpy as np

from .._utils import constraints
from .._utils.sampling import compute_frame_rate
from ..base import MultiStreamStage
from ..clips.arraylike import stack_into_chunks
from ..clips.clip import Clip, LazyClip
from ..clips.rotated import RotatedClip
from ..preprocessing.crop_stage import CroppedClip
from ..tracking.arena_tracker import ArenaPlan
from ..tracking.foreground import ForegroundMeasurements, concatenate_measurements
from ..tracking.median_background import measure_with_median_background
from ..tracking.scene_sequence import iter_scenes
from ..tracking.subject_path import get_subject_path
from ..tracking.subject_tracker import iter_grey_frames
from .silhouette import compute_posture_features


class Posture(MultiStreamStage):
    """Measure the subject's silhouette and the moving region in each frame.

    The silhouette is the foreground in front of a fixed camera. It distinguishes a subject that
    lies from one that sits or has left, where motion features see nothing. Directly after
    :class:`ArenaCrop`, the measurements are those that the crop made in the whole arena. After any
    other step, they are made in the frames of that step.

    The result has two cells per recording. The first is invariant to rotation: area, length, width,
    speed, distance from the centre, and the areas of change at several time scales. The second adds
    position, direction of travel, and horizontal and vertical extent. It is omitted after a crop
    that is aligned to the heading.

    Parameters
    ----------
    background : {"adaptive", "median"}, default="adaptive"
        The background model, as in :class:`ArenaCrop`. Ignored directly after that stage. With
        "median", the crop's measurements are also used after frame-by-frame steps that follow it.
    oriented : bool, default=True
        Whether to return the second cell.
    frame_shape : tuple of int, default=None
        Shape of a frame if X is a numeric 2-D array, where by default a row is one frame. Ignored
        otherwise.

    See Also
    --------
    StreamPCA : Describes what the subject's parts do.

    Examples
    --------
    >>> from sklearn_vnmf import Posture
    >>> from sklearn_vnmf.datasets import make_recordings
    >>> recordings, _, _ = make_recordings(1, seconds=3)
    >>> [cell.shape for cell in Posture().fit_transform(recordings)[0]]
    [(30, 30), (30, 42)]
    """

    needs = "video"
    _constraints = {
        "background": constraints.allow_options("adaptive", "median"),
        "oriented": constraints.BOOLEAN,
    }

    def __init__(
        self, *, background: str = "adaptive", oriented: bool = True, frame_shape: Any = None
    ) -> None:
        self.background = background
        self.oriented = oriented
        self.frame_shape = frame_shape

    def _count_columns(self, clip: Clip, is_table: bool) -> int:
        return 1 if clip.description.angles is not None else super()._count_columns(clip, is_table)

    def _count_streams(self) -> int:
        return 2 if self.oriented else 1

    def _compute_streams(self, clip: Clip) -> list[Clip]:
        fps = compute_frame_rate(clip.seconds())
        crop = clip.source if isinstance(clip, RotatedClip) else clip
        while self.background == "median" and _is_mapped_per_frame(crop):
            crop = crop.source
        if isinstance(crop, CroppedClip) and isinstance(crop.plan, ArenaPlan):
            measurements, shape = crop.plan.measurements, crop.source.shape
        else:
            measurements, shape = self._measure_frames(clip, fps), clip.shape
        frame_centre = np.array(shape[2:0:-1]) / max(shape[1:3]) / 2
        invariant, oriented = compute_posture_features(measurements, frame_centre, fps)
        cells = [invariant]
        if self.oriented and clip.description.angles is None:
            cells.append(np.hstack([invariant, oriented]))
        return [clip.with_frames(cell.astype(np.float32), channels="other") for cell in cells]

    def _measure_frames(self, clip: Clip, fps: float) -> ForegroundMeasurements:
        indices = np.arange(len(clip))
        frames, path = iter_grey_frames(clip, indices), get_subject_path(clip, indices)
        if self.background == "median":
            return measure_with_median_background(stack_into_chunks(frames), len(clip), fps, path)
        scenes = iter_scenes(frames, len(clip), fps, path)
        return concatenate_measurements(analysed.scene.measurements for analysed in scenes)


def _is_mapped_per_frame(clip: Clip) -> bool:
    is_computed = isinstance(clip, LazyClip) and not isinstance(clip, CroppedClip)
    return is_computed and len(clip.source) == len(clip)
