"""Cropping of clips to a window that tracks the subject."""

from typing import Any

import numpy as np
from scipy.sparse import issparse

from .._utils import constraints
from .._utils.sampling import sample_uniform_indices
from ..clips.clip import Clip
from ..clips.estimator import pack_cells
from ..clips.rotated import RotatedClip
from ..clips.spill import SpillFile
from ..tracking.clip_orientation import estimate_orientation, is_top_view
from ..tracking.poses import HEADING, get_given_poses, smooth_headings
from ..tracking.subject_tracker import SubjectTracker
from .crop_stage import CroppedClip, CropStage

_MAX_VIEW_CLIPS = 60  # The number of training clips from which the view is inferred.


class FigureCrop(CropStage):
    """Detect the subject, track it with a smooth window, and resize that to a fixed size.

    The subject is the most salient source of motion, with any partner who interacts with it.
    Distractors (clocks, screens, foliage, passers-by) do not widen the window, and inside it they
    are replaced by the static background. Letterbox bars, camera shake and exposure changes are
    removed. The window is square, and is fixed unless the subject travels. If there is no motion,
    it is the whole frame. Detection is skipped for a :class:`Clip` with ``boxes`` or ``tracks``,
    and restricted to the ``region`` of a clip that has one.

    Each result is a grey float32 :class:`Clip`. Its ``track`` holds the window (x, y, width,
    height) of each frame, and its ``frame_numbers`` are the indices of the kept frames.

    Parameters
    ----------
    size : int or (int, int), default=128
        Height and width of the result.
    focus : {"action", "motion"}, default="action"
        What the window contains. "action" is the subject. For a stationary subject it is the region
        of the dominant motion, such as a waving hand, unless the background is uniform. "motion" is
        all motion, as in a group, with the static shapes that it touches; distractors, bars and
        shake are then not removed. Along an axis that this window would nearly span, it is the
        whole frame, which changes the aspect ratio.
    align : "auto" or bool, default="auto"
        Whether to rotate each crop so that the subject points up, as suits a view from above or
        below. The heading is that of the clip's ``tracks``, or else one estimate per clip. "auto"
        aligns if the subjects of the training clips are spread over the image along both axes, and
        no class has a preferred orientation or axis of motion. Before ``fit``, it does not align.
    trim : bool, default=True
        Whether to drop duplicate and blank frames, and long intervals in which the subject is idle.
        A clip without motion keeps all but its blank frames.
    normalize : bool, default=True
        Whether to correct the exposure and fades, and rescale the values to [0, 1], whatever their
        dtype and range. A blank frame that is not dropped is replaced by the nearest valid frame.
        Otherwise uint8 and uint16 are divided by their maximum, and other dtypes keep their values.
    margin : float, default=0.1
        Padding on each side of the subject, as a fraction of its longer side. A very large value,
        such as 1000, keeps the whole frame, resized to ``size``.
    smoothing : float, default=0.3
        Standard deviation, in seconds, of the kernel that smooths the window's path. A clip with
        an unknown frame rate is assumed to have 25 frames per second.
    stretch : float, default=12.0
        A long clip is analysed in intervals of about ``stretch`` seconds, or shorter ones if the
        frames would take over 128 MiB. Each interval has its own window size, or keeps the previous
        window while the subject is idle.
    fps : float, default=None
        Maximum frame rate. Frames of faster clips are dropped to reach it.
    frame_shape : tuple of int, default=None
        Shape of a frame, if X is a numeric 2-D array. By default a row is one frame.
    memory : str or joblib.Memory, default=None
        Cache for each clip's track and cropped frames.
    n_jobs : int, default=None
        The number of workers. Each processes whole clips.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    align_ : bool
        Whether the crops are aligned.

    See Also
    --------
    Clip : Accepts a region, or boxes around the subject.
    sklearn_vnmf.plotting.TrackDisplay : Draws the windows.

    Examples
    --------
    >>> from sklearn_vnmf import FigureCrop
    >>> from sklearn_vnmf.datasets import make_actions
    >>> clips, _, _ = make_actions(1, actions=["walk"])
    >>> cropped = FigureCrop(64).fit_transform(clips)[0, 0]
    >>> cropped.shape, cropped.track.shape
    ((40, 64, 64), (40, 4))
    """

    _constraints = {
        "size": constraints.SIZE,
        "focus": constraints.allow_options("action", "motion"),
        "align": constraints.allow_options("auto") | constraints.BOOLEAN,
        **dict.fromkeys(["trim", "normalize"], constraints.BOOLEAN),
        "margin": constraints.allow_numbers(),
        **dict.fromkeys(["smoothing", "stretch"], constraints.POSITIVE),
        "fps": constraints.POSITIVE | constraints.NONE,
    }

    def __init__(
        self,
        size: int | tuple[int, int] = 128,
        *,
        focus: str = "action",
        align: str | bool = "auto",
        trim: bool = True,
        normalize: bool = True,
        margin: float = 0.1,
        smoothing: float = 0.3,
        stretch: float = 12.0,
        fps: float | None = None,
        frame_shape: Any = None,
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.size = size
        self.focus = focus
        self.align = align
        self.trim = trim
        self.normalize = normalize
        self.margin = margin
        self.smoothing = smoothing
        self.stretch = stretch
        self.fps = fps
        self.frame_shape = frame_shape
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit_clips(self, clips: list[Clip], y: Any) -> None:
        """With ``align="auto"``, infer from a sample of the clips whether they are top views."""
        if self.align != "auto":
            self.align_ = bool(self.align)
            return
        indices = sample_uniform_indices(len(clips), _MAX_VIEW_CLIPS)
        crops = [clips[index] for index in indices]
        if not all(map(self._is_upright_crop, crops)):
            crops = self._map_crops(self._crop_upright, crops)
        labels = np.asarray(y.toarray() if issparse(y) else y, object)
        has_labels = labels.shape[:1] == (len(clips),)
        self.align_ = is_top_view(crops, labels[indices] if has_labels else np.zeros(len(crops)))

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit and transform, tracking each clip only once."""
        if self.align != "auto":
            return super().fit_transform(X, y)
        clips, is_table = self._prepare_clips(X, reset=True)
        crops = self._map_crops(self._crop_upright, clips)
        self._fit(crops, is_table, y)
        return pack_cells(list(map(self._align_crops, crops)), is_table)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags

    def _crop_upright(self, clip: Any, spill: SpillFile | None) -> CroppedClip:
        return clip if self._is_upright_crop(clip) else super()._crop_upright(clip, spill)

    def _is_upright_crop(self, clip: Clip) -> bool:
        """Return whether ``clip`` is a result with ``align=False``, which folds can share."""
        if self.align != "auto" or not isinstance(clip, CroppedClip):
            return False
        has_same_frames = np.array_equal(clip.plan.frame_indices, self._select_frames(clip.source))
        return has_same_frames and clip.tracker == self._make_tracker()

    def _align_crops(self, crops: CroppedClip) -> Clip:
        if not (getattr(self, "align_", False) if self.align == "auto" else self.align):
            return crops
        poses = get_given_poses(crops.source)
        if poses is not None and np.isfinite(poses[:, 0, HEADING]).any():
            headings = smooth_headings(poses[:, 0, HEADING], crops.source.seconds())
            headings = headings[crops.plan.frame_indices[crops.plan.kept_rows]]
        else:
            headings = np.full(len(crops), estimate_orientation(crops).heading)
        return RotatedClip(crops, headings).share_store()

    def _make_tracker(self) -> SubjectTracker:
        return SubjectTracker(
            shape=constraints.expand_size(self.size),
            margin=self.margin,
            smoothing=self.smoothing,
            interval_seconds=self.stretch,
            include_all_motion=self.focus == "motion",
            trim=self.trim,
            normalize=self.normalize,
        )
