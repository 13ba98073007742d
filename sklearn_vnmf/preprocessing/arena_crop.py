"""A window of constant size on the subject of a long recording."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._utils import constraints
from .._utils.blas import limit_blas_threads
from .._utils.cache import iter_cached_results, make_cache_key
from .._utils.progress import report_progress
from .._utils.sampling import sample_uniform_indices
from .._utils.spill_file import SpillFile
from ..clips.boxes import DEFAULT_BODY_LENGTH
from ..clips.clip import Clip
from ..clips.estimator import pack_cells
from ..clips.rotated import RotatedClip
from ..clips.spill import FrameStore
from ..tracking.arena_scheduling import iter_plans
from ..tracking.arena_tracker import ArenaPlan, ArenaTracker
from ..tracking.empty_arena import read_empty_arena
from ..tracking.foreground import MULTIPLE_SUBJECTS
from ..tracking.poses import HEADING, smooth_headings
from ..tracking.subject_model import Probe, fit_subject_model, iter_probes
from ..tracking.view_detection import View, detect_view
from .crop_stage import CroppedClip, CropStage

_PROBE_COUNT = 12  # Excerpts of the training recordings in which the subject is measured.
_MAX_FOLLOWED_LENGTH = 0.3  # Relative to the longer side of the frame.
_WINDOW_PER_LENGTH, _MIN_WINDOW = 1.7, 0.03


class ArenaCrop(CropStage):
    """Reduce a long recording from a fixed camera to small frames that follow the subject.

    Unlike that of :class:`FigureCrop`, the window has a constant size and stays on a resting
    subject. It follows a body of any size that has ``tracks``, or that travels along its own axis
    as an animal does. Any other subject is followed only if it is small; otherwise the whole frame
    is kept, and with it the location of each event. The ``boxes`` or ``tracks`` of a :class:`Clip`
    isolate their subject: everything beyond a margin around it is replaced by the background.

    ``fit`` learns the subject's size, its appearance and the view from its motion, without labels.
    The description of each result has the ``subject_count``, which is 0 while the arena is empty
    and NaN while the tracks have no position, and the ``poses`` of a tracked body.

    Parameters
    ----------
    size : int, default=64
        Height and width of the result.
    window : "auto", float or None, default="auto"
        The side of the window, as a fraction of the frame's longer side. None keeps the whole
        frame. With "auto", it is 1.7 times the length of a tracked body, or of a subject shorter
        than 0.3; a longer subject gets its ``boxes`` with a margin, or else the whole frame.
    align : "auto" or bool, default="auto"
        Whether to rotate the crops so that the head points up, as suits a view from above or below.
        :class:`Posture` then omits the position and the direction in the image. "auto" aligns a
        body that travels along its axis, if that axis has no dominant orientation in the image.
        Ignored with ``background="median"``, which tracks no body.
    fps : float, default=10
        Drop frames from faster recordings to reach this rate. None keeps all.
    background : {"adaptive", "median"}, default="adaptive"
        The background model. "adaptive" excludes the subject even while it rests, starts anew when
        the light or the camera's position changes, and suppresses clocks and other moving objects.
        "median" is a running temporal median, which does none of that.
    empty_arena : path or array, default=None
        An image of the arena without the subject, of the size of the frames. It is the background
        wherever it matches the scene. Ignored with ``background="median"``.
    normalize : bool, default=False
        Whether to divide the grey crops by the 99th percentile of their scene, which removes the
        exposure. Otherwise white is 1. Ignored with ``background="median"``.
    frame_shape : tuple of int, default=None
        Shape of a frame if X is a numeric 2-D array, where by default a row is one frame. Ignored
        otherwise.
    memory : str or joblib.Memory, default=None
        The cache for each recording's measurements and crops.
    n_jobs : int, default=None
        The number of workers. They process chunks of up to 900 analysed frames, or whole recordings
        with ``background="median"``. The results do not depend on it.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    window_ : float or None
        The window that is used.
    align_ : bool
        Whether the crops are aligned.
    body_length_ : float or None
        The median length of the body without its tail, relative to the frame's longer side. None if
        no body is tracked.
    n_subjects_ : list of int
        The distinct numbers of subjects in the ``tracks`` of the training recordings.
    subject_ : dict or None
        The subject's median ``length`` and ``area`` relative to the frame's longer side, and its
        ``appearance`` model. None if nothing moved in the training recordings.

    See Also
    --------
    Posture : Describes the silhouette that this stage finds.
    make_segmenter : Starts with this stage.

    Examples
    --------
    >>> from sklearn_vnmf import ArenaCrop
    >>> from sklearn_vnmf.datasets import make_recordings
    >>> recordings, _, _ = make_recordings(1, actions=["walk"], seconds=6, figure_scale=0.4)
    >>> crop = ArenaCrop().fit(recordings)
    >>> crop.window_ < 0.5, crop.transform(recordings)[0, 0].shape
    (True, (60, 64, 64))
    """

    _constraints = {
        "size": constraints.allow_integers(),
        "window": constraints.allow_options("auto", None) | constraints.allow_numbers(0.01, 1),
        "align": constraints.allow_options("auto") | constraints.BOOLEAN,
        "fps": constraints.POSITIVE | constraints.NONE,
        "background": constraints.allow_options("adaptive", "median"),
        "empty_arena": constraints.PATH | constraints.ARRAY | constraints.NONE,
        "normalize": constraints.BOOLEAN,
    }

    def __init__(
        self,
        size: int = 64,
        *,
        window: str | float | None = "auto",
        align: str | bool = "auto",
        fps: float | None = 10,
        background: str = "adaptive",
        empty_arena: Any = None,
        normalize: bool = False,
        frame_shape: Any = None,
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.size = size
        self.window = window
        self.align = align
        self.fps = fps
        self.background = background
        self.empty_arena = empty_arena
        self.normalize = normalize
        self.frame_shape = frame_shape
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit_clips(self, clips: list[Clip], y: Any) -> None:
        """Learn the subject and the view from excerpts, and choose the window."""
        probed = [clips[index] for index in sample_uniform_indices(len(clips), _PROBE_COUNT)]
        probes = self._probe_clips(probed, _PROBE_COUNT // len(probed))
        self.subject_ = fit_subject_model([sample for probe in probes for sample in probe.samples])
        tracks = [clip.tracks for clip in clips if clip.tracks is not None]
        self.n_subjects_ = sorted({len(clip_tracks.subjects) for clip_tracks in tracks})
        self.align_ = False
        self.body_length_: float | None = None
        if self.background != "median":
            self._fit_body(probes)
        self.window_ = self._choose_window()

    def _fit_body(self, probes: list[Probe]) -> None:
        """Decide whether there is a body to track, and whether the crops are aligned to it."""
        is_alone = self.subject_ is not None and self.subject_["length"] < MULTIPLE_SUBJECTS
        view = detect_view([probe.travel for probe in probes]) if is_alone else View.OTHER
        self.align_ = view is View.TOP if self.align == "auto" else bool(self.align)
        if view is not View.OTHER or self.align_ or self.n_subjects_:
            lengths = [probe.body_length for probe in probes if probe.body_length > 0]
            self.body_length_ = float(np.median(lengths or DEFAULT_BODY_LENGTH))

    def _choose_window(self) -> float | None:
        if self.window != "auto":
            return None if self.window is None else float(self.window)
        length = self.body_length_
        if length is None:
            if self.subject_ is None or self.subject_["length"] >= _MAX_FOLLOWED_LENGTH:
                return None
            length = self.subject_["length"]
        return max(_WINDOW_PER_LENGTH * length, _MIN_WINDOW)

    def _probe_clips(self, clips: list[Clip], probe_count: int) -> list[Probe]:
        """Analyse up to ``probe_count`` excerpts of each clip."""

        def make_key(index: int) -> str:
            return make_cache_key(clips[index].recipe, self.fps, probe_count, self.background)

        def compute(indices: list[int]) -> Iterator[tuple[int, list[Probe]]]:
            missing = [clips[index] for index in indices]
            frame_indices = list(map(self._select_frames, missing))
            return iter_probes(missing, frame_indices, probe_count, self.background, self.n_jobs)

        with limit_blas_threads():
            probes = dict(iter_cached_results(self.memory, make_key, len(clips), compute))
        return [probe for index in range(len(clips)) for probe in probes[index]]

    def _transform_clips(self, clips: list[Clip], is_table: bool) -> np.ndarray:
        if self.background == "median":
            return super()._transform_clips(clips, is_table)
        spill = SpillFile() if self.memory is None else None
        crops = self._crop_in_chunks(clips, spill)
        return pack_cells(list(map(self._align_crops, crops)), is_table)

    def _crop_upright(self, clip: Clip, spill: SpillFile | None) -> CroppedClip:
        if self.background == "median":
            return super()._crop_upright(clip, spill)
        return self._crop_in_chunks([clip], spill)[0]

    def _crop_in_chunks(self, clips: list[Clip], spill: SpillFile | None) -> list[CroppedClip]:
        """Track and crop in chunks of time, which the clips of one file share."""
        tracker, frame_indices = self._make_tracker(), list(map(self._select_frames, clips))
        stores = {
            index: FrameStore(spill or SpillFile(), (len(indices), *tracker.shape))
            for index, indices in enumerate(frame_indices)
        }

        def make_key(index: int) -> str:
            return self._make_plan_key(clips[index], tracker)

        def compute(indices: list[int]) -> Iterator[tuple[int, ArenaPlan]]:
            reporter.advance(len(clips) - len(indices))
            requests = [(clips[index], frame_indices[index]) for index in indices]
            return iter_plans(
                tracker, requests, lambda i: stores[indices[i]], self.n_jobs, reporter.advance
            )

        crops, title = {}, type(self).__name__
        progress = report_progress(title, len(clips), self.verbose, independent=not self.verbose)
        with limit_blas_threads(), progress as reporter:
            for index, plan in iter_cached_results(self.memory, make_key, len(clips), compute):
                store = stores.pop(index)  # With ``memory``, this frees its temporary file.
                crops[index] = self._make_cropped_clip(clips[index], tracker, plan, store)
        return [crops[index] for index in range(len(clips))]

    def _make_tracker(self) -> ArenaTracker:
        return ArenaTracker(
            shape=(self.size, self.size),
            window=self.window_,
            background=self.background,
            normalize=self.normalize,
            model=self.subject_,
            empty_arena=read_empty_arena(self.empty_arena),
            body_length=self.body_length_,
            crops_boxes=self.window == "auto" and self.window_ is None,
        )

    def _align_crops(self, crops: CroppedClip) -> Clip:
        if not self.align_ or (poses := crops.description.poses) is None:
            return crops
        return RotatedClip(crops, smooth_headings(poses[:, 0, HEADING], crops.seconds()))

    def _get_result_params(self) -> dict[str, Any]:
        return super()._get_result_params() | {"empty_arena": read_empty_arena(self.empty_arena)}
