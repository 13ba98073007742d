"""Measurement of the subject's body in the thumbnails of the scene analysis, in the same pass."""

import numpy as np

from .._utils.jit import jit_kernel
from .._utils.sampling import sample_uniform_indices
from .body_detection import BodyDetector
from .body_kernels import AREA, COLUMN_COUNT, LENGTH, WIDTH, X, Y
from .body_model import Background, find_blobs, fit_body_model
from .motion_detection import CELL_SIZE, dilate_mask
from .scene_analysis import Scene
from .scene_state import cells_to_pixels

_SAMPLE_COUNT = 12
_NEUTRAL_LEVEL = 128  # The grey level that stands for no difference from the background.
_GAIN = _NEUTRAL_LEVEL - 1  # Grey levels per unit of the scene's contrast.


@jit_kernel
def _render_residual(residual: np.ndarray, cells: np.ndarray, out: np.ndarray) -> None:
    """Fill the uint8 image ``out`` with ``residual`` within ``cells``, and with 0 elsewhere."""
    height, width = out.shape
    out.reshape(-1)[:] = _NEUTRAL_LEVEL
    for row, column in np.argwhere(cells):
        for y in range(row * CELL_SIZE, min((row + 1) * CELL_SIZE, height)):
            for x in range(column * CELL_SIZE, min((column + 1) * CELL_SIZE, width)):
                out[y, x] = min(max(_GAIN * residual[y, x] + _NEUTRAL_LEVEL + 0.5, 0), 255)


def measure_bodies(scene: Scene) -> np.ndarray:
    """Return the row of the largest body within ``scene.subject_cells`` for each frame, or NaN.

    Its centre, from the top left corner, and its axes are relative to the frame's longer side.
    """
    shape = scene.background.shape
    bodies = np.full((len(scene.residuals), COLUMN_COUNT), np.nan, np.float32)
    rows = np.flatnonzero(scene.subject_cells.any((1, 2)))
    if len(rows) == 0:
        return bodies
    cells = dilate_mask(scene.subject_cells, axes=(1, 2))
    background = Background(np.full(shape, _NEUTRAL_LEVEL, np.float32), 0.5)
    sampled_rows = rows[sample_uniform_indices(len(rows), _SAMPLE_COUNT)]
    samples = _GAIN * scene.residuals[sampled_rows] * cells_to_pixels(cells[sampled_rows], shape)
    model = fit_body_model(background, samples, find_blobs(samples, background, 1), 1)
    if model is None:
        return bodies
    detector, image = BodyDetector(background, model, 1), np.empty(shape, np.uint8)
    for row in rows:
        _render_residual(scene.residuals[row], cells[row], image)
        if len(components := detector.detect(image, 1.0)):
            bodies[row] = components[components[:, AREA].argmax()]
    bodies[:, [X, Y]] += 0.5
    bodies[:, [X, Y, LENGTH, WIDTH]] /= max(shape)
    return bodies
