"""What one scene passes on to the next, and the test of whether it affects that scene's result.

Scenes can be analysed in parallel by speculation: with ``UNKNOWN_STATE`` in place of the state of
the previous scene. Once that state is known, ``SceneStart.agrees_with`` validates the result.
"""

from typing import NamedTuple

import numpy as np

from .background import estimate_background
from .motion_detection import CELL_SIZE, dilate_mask
from .overlays import remove_touching


class SceneState(NamedTuple):
    """The end of a scene."""

    background: np.ndarray | None
    subject_cells: np.ndarray | None  #: (rows, columns), the subject's mask in the last frame.
    has_seen_subject: bool


UNKNOWN_STATE = SceneState(None, None, has_seen_subject=True)


def cells_to_pixels(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Upsample cell masks (..., rows, columns) to images of ``shape``."""
    return cells.repeat(CELL_SIZE, -1).repeat(CELL_SIZE, -2)[..., : shape[0], : shape[1]]


class BackgroundSample(NamedTuple):
    """The keyframes of a scene, with aligned illumination, and the weight of each pixel."""

    keyframes: np.ndarray
    weights: np.ndarray

    def estimate(self, state: SceneState | None, path_cells: np.ndarray | None) -> np.ndarray:
        """Return the background without the subject, which is at ``path_cells`` if given."""
        reference, cells, _ = state or UNKNOWN_STATE
        cells = cells if path_cells is None else path_cells
        if cells is None or (state is not None and reference is None):
            return estimate_background(*self)
        mask = cells_to_pixels(dilate_mask(cells), self.keyframes.shape[1:])
        return estimate_background(*self, mask, reference)


class SceneStart(NamedTuple):
    """The decisions in a scene that the previous scene's state can change."""

    background: np.ndarray
    sample: BackgroundSample | None  #: None if the background is a given image.
    path_cells: np.ndarray | None  #: The first cells of a given path. Without one, also:
    overlay: np.ndarray | None = None
    first_labels: np.ndarray | None = None  #: The components of the first frame,
    first_label: int = 0  #: and the one that was selected, or 0.

    def agrees_with(self, state: SceneState | None) -> bool:
        """Return True only if ``state`` gives exactly the result that ``UNKNOWN_STATE`` gave."""
        if state is None or state.subject_cells is None or not state.has_seen_subject:
            return False
        overlay = self.overlay
        if overlay is not None and (remove_touching(overlay, state.subject_cells) != overlay).any():
            return False
        # The state only penalizes the Viterbi paths that do not continue its subject.
        if self.first_labels is not None:
            continued_labels = set(self.first_labels[state.subject_cells].tolist()) - {0}
            if self.first_label not in (continued_labels or {0}):
                return False
        if self.sample is None:
            return True
        return np.array_equal(self.sample.estimate(state, self.path_cells), self.background)
