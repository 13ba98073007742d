"""The interface through which both crop stages get their windows."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, Self

import numpy as np

from ..clips.clip import Clip
from ..clips.description import Description

#: Receives rows of the analysed frames, and their crops.
type CropSink = Callable[[np.ndarray, np.ndarray], None]


class WindowPlan(Protocol):
    """The cacheable result of tracking, from which a clip's crops can be recomputed."""

    @property
    def frame_indices(self) -> np.ndarray:
        """The frames of the clip that were analysed."""

    @property
    def kept_rows(self) -> np.ndarray:
        """The rows of the analysed frames that form the result."""

    def describe(self, clip: Clip) -> Description:
        """Return the description of the crops of ``clip``, with the windows as its ``track``."""


class WindowTracker(Protocol):
    """An immutable algorithm that puts a window on each frame of a clip."""

    @property
    def shape(self) -> tuple[int, int]:
        """The height and width of a crop."""

    def _replace(self, *, shape: tuple[int, int]) -> Self: ...

    def track_and_crop(
        self, clip: Clip, frame_indices: np.ndarray, store_crops: CropSink
    ) -> WindowPlan:
        """Analyse ``frame_indices``, and pass on the crops that can be made in the same pass."""

    def iter_grey_crops(self, plan: Any, clip: Clip, indices: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the crops at ``indices`` of the result, in chunks."""

    def iter_color_crops(self, plan: Any, clip: Clip, indices: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the same windows from the RGB frames of ``clip``."""
