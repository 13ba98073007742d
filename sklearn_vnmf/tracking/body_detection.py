"""Frame-by-frame detection of bodies, with compensation of the exposure and of camera shake."""

import numpy as np
from scipy import ndimage

from . import body_kernels as kernels
from .body_kernels import ANGLE, COLUMN_COUNT, LENGTH, WIDTH, X, Y
from .body_model import Background, BodyModel, compute_edges
from .motion_detection import dilate_mask
from .probe_kernels import register_frame

_RANDOM_PROBE_COUNT, _GAIN_PROBE_COUNT = 400, 48
_EDGE_GRID_SIZE = 12  # Each cell of this grid has one probe on its strongest edge.
_MISMATCH_OPACITY = 0.25
_MAX_GAIN_GRID_SIZE, _GAIN_FILTER_SIZE, _MAX_LOCAL_GAIN = 48, 5, 2.5
_MAX_RELATIVE_AREA, _MIN_PIXEL_LIMIT = 12, 1000  # A larger component, such as a shadow, is cut off.
_EXTRA_CANDIDATES = 4  # Beyond twice the number of subjects.


def _select_probes(image: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the flat indices of bright pixels, then of random ones, then of those on edges."""
    indices = np.random.default_rng(0).integers(image.size, size=_RANDOM_PROBE_COUNT)
    values = image.flat[indices]
    order = np.argsort((values < np.median(values)) | (values >= 254), stable=True)
    edge_indices = []
    for rows in np.array_split(np.arange(image.shape[0]), min(_EDGE_GRID_SIZE, image.shape[0])):
        band = edges[rows]
        strengths, best_rows = band.max(0), rows[band.argmax(0)]
        for columns in np.array_split(
            np.arange(len(strengths)), min(_EDGE_GRID_SIZE, len(strengths))
        ):
            column = columns[strengths[columns].argmax()]
            edge_indices.append(best_rows[column] * image.shape[1] + column)
    return np.concatenate([indices[order], edge_indices])


def _round_levels(image: np.ndarray) -> np.ndarray:
    return np.clip(np.rint(image), 0, 255).astype(np.uint8)


class BodyDetector:
    """Segments uint8 frames. ``labels`` and the splitting methods refer to the most recent one."""

    def __init__(self, background: Background, model: BodyModel, n_subjects: int) -> None:
        self.model, self._scales = model, model.compute_scales()
        self._size_prior = model.radius, model.min_area, model.length
        self.labels = np.zeros(background.image.shape, np.uint8)
        max_pixels = max(_MAX_RELATIVE_AREA * n_subjects * model.max_area, _MIN_PIXEL_LIMIT)
        self._points = np.empty((round(max_pixels), 4), np.float32)
        self._bodies = np.empty((2 * n_subjects + _EXTRA_CANDIDATES, COLUMN_COUNT), np.float32)
        self.set_background(background)

    def set_background(self, background: Background, shift: tuple[int, int] = (0, 0)) -> None:
        """Use ``background``, from which the frames are displaced by ``shift`` (y, x)."""
        self.background = background
        self._layers = _round_levels(np.array([background.image, background.compute_tolerances()]))
        edges = compute_edges(background.image)
        rows, columns = np.unravel_index(_select_probes(background.image, edges), self.labels.shape)
        values, tolerances = self._layers[:, rows, columns]
        tolerances = np.ceil(tolerances + _MISMATCH_OPACITY * self.model.contrast)
        probes = np.column_stack([rows, columns, values, tolerances, 2 * edges[rows, columns]])
        self._probes = probes.astype(np.int32)
        self._set_shift(shift)

    def _set_shift(self, shift: tuple[int, int]) -> None:
        self.shift = shift
        self._image, self._tolerances = np.roll(self._layers, shift, (1, 2))
        for tolerances, offset in zip((self._tolerances, self._tolerances.T), shift, strict=True):
            tolerances[slice(offset) if offset >= 0 else slice(offset, None)] = 255

    def register(self, frame: np.ndarray, radius: int = 1) -> tuple[float, float]:
        """Update ``shift`` within ``radius``. Return the gain, and the fraction that mismatches."""
        edge_probe_count = len(self._probes) - _RANDOM_PROBE_COUNT
        gain, shift, mismatch = register_frame(
            frame, self._probes, _GAIN_PROBE_COUNT, edge_probe_count, self.shift, radius
        )
        if shift != self.shift:
            self._set_shift(shift)
        return gain, mismatch

    def measure_mismatch(self, frame: np.ndarray) -> float:
        """Return the fraction of ``frame`` that differs from the background, at ``shift``."""
        return self.register(frame, 0)[1]

    def remove_shadows(self, frame: np.ndarray) -> np.ndarray:
        """Divide ``frame`` by its local gain: the median ratio to the background around a body.

        What is too dark for a shadow, such as a person in front of the arena, becomes background.
        """
        step = round(max(self.model.length / 2, max(frame.shape) / _MAX_GAIN_GRID_SIZE, 1))
        grid = (slice(step // 2, None, step),) * 2
        ratios = (self._image[grid] + np.float32(1)) / (frame[grid] + np.float32(1))
        gains = ndimage.median_filter(ratios, _GAIN_FILTER_SIZE, mode="mirror")
        is_occluded = dilate_mask(gains > _MAX_LOCAL_GAIN)

        def upsample(cells: np.ndarray) -> np.ndarray:
            pixels = np.pad(cells, (0, 1), "edge").repeat(step, 1).repeat(step, 0)
            return pixels[: frame.shape[0], : frame.shape[1]]

        corrected = np.minimum(upsample(gains) * frame, 255).astype(np.uint8)
        np.copyto(corrected, self._image, where=upsample(is_occluded))
        return corrected

    def detect(self, frame: np.ndarray, gain: float) -> np.ndarray:
        """Return a row for each connected component, which the next call overwrites."""
        self._scene = frame, gain, self._image, self._tolerances, self._scales
        count = kernels.segment_bodies(
            self._scene, self._size_prior, self.labels, self._points, self._bodies
        )
        return self._bodies[:count]

    def split(self, index: int, bodies: np.ndarray) -> float:
        """Fit the rows ``bodies`` to the component ``index``; return the fraction they cover."""
        x, y, length = self._bodies[index, [X, Y, LENGTH]].tolist()
        left, top = max(int(x - length), 0), max(int(y - length), 0)
        window = self.labels[top : int(y + length) + 2, left : int(x + length) + 2]
        rows, columns = np.nonzero(window == index + 1)
        points = np.empty((len(rows), 2), np.float32)
        points[:, 0], points[:, 1] = columns + left, rows + top
        return kernels.split_component(self._scene, self.labels, index + 1, points, bodies)

    def split_evenly(self, index: int, count: int) -> np.ndarray:
        """Divide a component into ``count`` typical bodies, in line or side by side."""
        component = self._bodies[index]
        offsets = (np.arange(count) + 0.5) / count - 0.5
        candidates = []
        for axis, extent in enumerate(component[[LENGTH, WIDTH]]):
            direction = component[ANGLE] + axis * np.pi / 2
            bodies = np.tile(component, (count, 1))
            bodies[:, X] += extent * offsets * np.cos(direction)
            bodies[:, Y] += extent * offsets * np.sin(direction)
            bodies[:, LENGTH], bodies[:, WIDTH] = self.model.length, self.model.width
            candidates.append((self.split(index, bodies), bodies))
        return max(candidates, key=lambda candidate: candidate[0])[1]
