"""The base class of the crop stages, which apply a ``WindowTracker`` to each clip."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .._utils.cache import get_or_compute, make_cache_key
from .._utils.fingerprint import compute_fingerprint
from .._utils.sampling import sample_at_frame_rate
from .._utils.spill_file import SpillFile
from ..base import Stage
from ..clips.boxes import validate_boxes
from ..clips.clip import Clip, LazyClip
from ..clips.estimator import pack_cells
from ..clips.spill import FrameStore
from ..tracking.interface import WindowPlan, WindowTracker


class CropStage(Stage):
    """A stage that tracks the subject of a video and returns the crops."""

    needs = "video"
    fps: float | None
    memory: Any

    def transform_clip(self, clip: Clip, spill: SpillFile | None = None) -> Clip:
        """Crop a clip, and align the crops to the heading if the stage does that."""
        return self._align_crops(self._crop_upright(clip, spill))

    def _crop_upright(self, clip: Clip, spill: SpillFile | None) -> CroppedClip:
        """Compute the track of a clip, and crop its frames in the same pass where possible."""
        tracker, frame_indices = self._make_tracker(), self._select_frames(clip)
        store = FrameStore(spill or SpillFile(), (len(frame_indices), *tracker.shape))
        plan = get_or_compute(
            self.memory,
            partial(self._make_plan_key, clip, tracker),
            partial(tracker.track_and_crop, clip, frame_indices, store.put),
        )
        return self._make_cropped_clip(clip, tracker, plan, store)

    def _make_plan_key(self, clip: Clip, tracker: WindowTracker) -> str:
        return make_cache_key(clip.recipe, self.fps, compute_fingerprint(tracker))

    def _make_cropped_clip(
        self, clip: Clip, tracker: WindowTracker, plan: WindowPlan, store: FrameStore
    ) -> CroppedClip:
        """Return the crops of ``plan``, of which ``store`` has those that tracking has made."""
        cropped = CroppedClip(clip, tracker, plan, self.memory)
        cropped.store = store.select(plan.kept_rows)
        if self.memory is not None:
            if not len(cropped.store.find_missing(np.arange(1))):
                deque(cropped.frames(), maxlen=0)  # Copy the new crops from the store to the cache.
            cropped.store = None
        return cropped

    def _is_upright_crop(self, clip: Clip) -> bool:
        """Return whether ``clip`` is an earlier result that needs no tracking."""
        return False

    def _make_tracker(self) -> WindowTracker:
        raise NotImplementedError

    def _align_crops(self, crops: CroppedClip) -> Clip:
        raise NotImplementedError

    def _select_frames(self, clip: Clip) -> np.ndarray:
        if not len(clip):
            raise ValueError(f"{clip.name} has no frames; check its range, or remove it from X.")
        if self.fps is None:
            return np.arange(len(clip))
        return sample_at_frame_rate(clip.seconds(), self.fps)

    def _transform_clips(self, clips: list[Clip], is_table: bool) -> np.ndarray:
        return pack_cells(self._map_crops(self._make_snapshot().transform_clip, clips), is_table)

    def _map_crops(self, crop_clip: Callable[..., Clip], clips: list[Clip]) -> list[Any]:
        """Apply ``crop_clip`` to each clip, with one spill file for all."""
        if all(map(self._is_upright_crop, clips)):  # A worker's copy would not share its flow.
            return [crop_clip(clip, spill=None) for clip in clips]
        for clip in clips:
            if clip.boxes is not None:
                validate_boxes(clip)
        spill = SpillFile() if self.memory is None else None
        return self._map_clips(partial(crop_clip, spill=spill), clips)


class CroppedClip(LazyClip):
    """The lazily evaluated crops of a clip, as defined by a ``WindowPlan``."""

    def __init__(
        self, clip: Clip, tracker: WindowTracker, plan: WindowPlan, memory: Any, color: bool = False
    ) -> None:
        description = plan.describe(clip).replace(channels="rgb" if color else "grey")
        step = partial(tracker.iter_color_crops if color else tracker.iter_grey_crops, plan)
        super().__init__(clip, step, tracker.shape + (3,) * color, description, memory)
        self.tracker, self.plan = tracker, plan

    def in_color(self, side: int | None = None) -> Clip:
        """Crop the same windows from the RGB source, without suppressing distractors."""
        tracker = self.tracker if side is None else self.tracker._replace(shape=(side, side))
        memory = self.memory if side is None else None
        return CroppedClip(self.source.in_color(), tracker, self.plan, memory, color=True)
