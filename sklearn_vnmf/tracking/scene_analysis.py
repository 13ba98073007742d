"""Background subtraction and subject detection in one scene of a fixed camera.

A scene is an interval of grey float32 thumbnails (T, H, W) without an abrupt change of the light or
of the camera's position. The subject's mask and the background are passed on from scene to scene,
so a subject that rests for hours is never absorbed into the background.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from . import background as backgrounds
from .appearance import predict_subject_probability
from .foreground import (
    CHANGE_LAGS,
    FAINT_THRESHOLD,
    FOREGROUND_THRESHOLD,
    MIN_AREA,
    MOTION_THRESHOLD,
    MULTIPLE_SUBJECTS,
    ForegroundMeasurements,
    SubjectPath,
    moments_to_blobs,
)
from .frame_statistics import compute_block_means, select_probes
from .moment_kernels import N_MOMENTS, fill_cell_moments, sum_change_areas
from .motion_detection import CELL_SIZE, dilate_mask
from .overlays import find_overlay_cells, remove_touching
from .scene_changes import compute_contrast
from .scene_state import BackgroundSample, SceneStart, SceneState, cells_to_pixels
from .subject_selection import (
    Detections,
    compute_size_likelihood,
    estimate_subject_size,
    group_components,
    label_components,
    select_subject,
)

_NOISE_DEVIATIONS = 3.4  # The threshold of motion, in standard deviations of the noise.
_MISALIGNMENT = 0.3  # Pixels by which an edge of the background may be displaced.
_MIN_DETECTION_SCORE = 0.35  # The size likelihood times the mean probability of a static subject.
_OVERLAY_PRIOR = 0.7  # The factor on that score within a clock or a screen.
_MIN_RELATIVE_MOTION = 0.05  # A smaller moving area, relative to the subject's, is noise.
_BODY_SCALE = 0.15  # Of the density filter, relative to the square root of the subject's area.
_BODY_DENSITY_RANGE = 0.2, 0.4  # Relative to the maximum; a cell's weight rises from 0 to 1.
_MIN_SECONDS_ELSEWHERE = 1.0  # A subject seen elsewhere for this long is not that static object.

#: The typical ``area`` and ``length`` relative to the longer side, and the ``appearance`` or None.
type SubjectModel = dict[str, Any]


class Scene(NamedTuple):
    """The result of ``analyse_scene``."""

    measurements: ForegroundMeasurements
    subject_cells: np.ndarray  #: (T, rows, columns)
    distractor_cells: np.ndarray  #: (T, rows, columns): clocks, screens and other moving objects.
    subject_count: np.ndarray  #: (T,), including other moving objects of a similar size.
    background: np.ndarray  #: (H, W), in the units of the frames at an exposure of 1.
    contrast: float
    exposures: np.ndarray  #: (T,), the brightness of each frame relative to the background.
    residuals: np.ndarray  #: (T, H, W), the frames minus the background, relative to ``contrast``.
    start: SceneStart


def _compute_cell_moments(
    images: np.ndarray, references: np.ndarray, indices: np.ndarray, threshold: Any
) -> np.ndarray:
    grid_shape = [-(-length // CELL_SIZE) for length in images.shape[1:]]
    moments = np.zeros((len(images), *grid_shape, N_MOMENTS), np.float32)
    thresholds = np.full(images.shape[1:], threshold, np.float32)
    fill_cell_moments(images, references, indices, thresholds, CELL_SIZE, moments)
    return moments


def _estimate_noise_threshold(differences: np.ndarray) -> float:
    """Return a multiple of the root mean square frame difference of the median cell.

    The median of single pixels would be 0 where the noise is weaker than the quantization.
    """
    cell_size = min(CELL_SIZE, *differences.shape[1:])
    variances = compute_block_means(np.square(differences), cell_size)
    return _NOISE_DEVIATIONS * float(np.sqrt(np.median(variances)))


def _sum_cells(moments: np.ndarray, mask: np.ndarray) -> np.ndarray:
    weights = np.float32(mask).reshape(len(mask), 1, -1)
    return (weights @ moments.reshape(len(mask), -1, N_MOMENTS))[:, 0].astype(float)


def _compute_body_weights(areas: np.ndarray, subject_area: float) -> np.ndarray:
    """Weight the cells of ``areas`` (T, rows, columns) by their local density, from 0 to 1.

    Like an opening, this removes what is thin compared with the body: tails and displaced edges.
    """
    sigma = _BODY_SCALE * np.sqrt(subject_area) / CELL_SIZE
    density = ndimage.gaussian_filter(areas, sigma, truncate=2.5, axes=(1, 2))
    density /= np.maximum(density.max((1, 2), keepdims=True), 1e-9)
    low, high = _BODY_DENSITY_RANGE
    return np.clip((density - low) / (high - low), 0, 1) * (areas > 0)


class _SceneAnalysis:
    """The intermediate results for one scene, in units of its contrast."""

    def __init__(self, frames: np.ndarray, fps: float, model: SubjectModel | None) -> None:
        self.fps, self.model, self.side = fps, model, max(frames.shape[1:])
        self.area = model["area"] * self.side**2 if model else 0.0
        self.exposures = backgrounds.compute_exposures(frames, fps)
        self.contrast = compute_contrast(frames, self.exposures)
        self.frames, self.gains = frames, 1 / (self.exposures * np.float32(self.contrast))
        indices = backgrounds.select_keyframes(frames, self.gains)
        keyframes = frames[indices] * self.gains[indices, None, None]
        self.median = np.median(keyframes, 0)
        aligned = self.median + backgrounds.subtract_background(keyframes, self.median)
        weights = np.ones_like(keyframes)
        self.appearance = model and model["appearance"]
        if self.appearance:
            probabilities = [predict_subject_probability(k, self.appearance) for k in keyframes]
            weights = np.square(1 - np.array(probabilities)) + np.float32(0.01)
        self.sample = BackgroundSample(aligned, weights)

    def subtract(self, background: np.ndarray) -> None:
        """Measure the foreground and the motion, given a background."""
        self.background = background
        self.residuals = backgrounds.subtract_background(self.frames, background, self.gains)
        indices = np.arange(len(self.frames))
        self.next_indices = np.where(indices == indices[-1], max(len(indices) - 2, 0), indices + 1)
        probes = select_probes(indices)
        differences = self.residuals[self.next_indices[probes]] - self.residuals[probes]
        self.noise = _estimate_noise_threshold(differences)
        edges = ndimage.gaussian_gradient_magnitude(background, 1)
        thresholds = max(FOREGROUND_THRESHOLD, self.noise / 2) + _MISALIGNMENT * edges
        zero = np.zeros_like(self.residuals[:1])
        self.foreground = _compute_cell_moments(self.residuals, zero, 0 * indices, thresholds)
        self.motion = _compute_cell_moments(
            self.residuals, self.residuals, self.next_indices, max(MOTION_THRESHOLD, self.noise)
        )

    def find_overlay(self, initial_cells: np.ndarray | None) -> np.ndarray:
        """Return the cells of clocks and screens."""
        threshold = max(MOTION_THRESHOLD, self.noise)
        overlay = find_overlay_cells(
            self.residuals, self.motion[..., 0], self.foreground[..., 0], threshold, self.fps
        )
        if self.model and self.model["length"] >= MULTIPLE_SUBJECTS:
            return overlay & (overlay.mean() < 0.1)
        return overlay if initial_cells is None else remove_touching(overlay, initial_cells)

    def detect_subject(self, overlay: np.ndarray, initial_cells: np.ndarray | None) -> Detections:
        """Divide the foreground between the subject and other moving objects."""
        self.foreground[:, overlay] = 0
        components = label_components(self.foreground, self.motion[..., 0])
        nothing, no_objects = (
            np.zeros(components.labels.shape, bool),
            np.zeros(len(self.frames), int),
        )
        if self.model is None:
            size = estimate_subject_size(components)
        elif self.model["length"] >= MULTIPLE_SUBJECTS:
            return Detections(components.labels > 0, nothing, no_objects)
        else:
            size = self.area, self.model["length"] * self.side
        if size is None:
            return Detections(nothing, nothing, no_objects)
        self.area, length = size[0], max(size[1], CELL_SIZE)
        selected = select_subject(components, self.area, length, self.fps, initial_cells)
        return group_components(components, selected, length)

    def find_static_subject(
        self, subject_cells: np.ndarray, overlay: np.ndarray
    ) -> np.ndarray | None:
        """Return the pixel mask of a subject that the background has absorbed, if there is one."""
        if not (self.model and self.appearance) or self.model["length"] >= MULTIPLE_SUBJECTS:
            return None
        area = self.area
        probability = predict_subject_probability(self.background, self.appearance)
        is_likely = probability > 0.5
        labels, count = ndimage.label(dilate_mask(is_likely))
        areas = np.bincount(labels[is_likely], minlength=count + 1)
        sums = np.bincount(labels[is_likely], probability[is_likely], count + 1)
        scores = compute_size_likelihood(areas, area) * sums / np.maximum(areas, 1)
        # A subject that keeps moving on one spot is also detected as an overlay.
        scores[labels[cells_to_pixels(overlay, labels.shape)]] *= _OVERLAY_PRIOR
        if scores.max() < _MIN_DETECTION_SCORE:
            return None
        mask = dilate_mask(labels == scores.argmax(), 2)
        is_adjacent = dilate_mask(mask, CELL_SIZE)[::CELL_SIZE, ::CELL_SIZE]
        sums = _sum_cells(self.foreground, subject_cells)
        is_visible = sums[:, 0] > 0.4 * area
        is_elsewhere = is_visible & ~(subject_cells & is_adjacent).any((1, 2))
        centres = moments_to_blobs(sums[is_visible], self.side).centre
        is_travelling = is_visible.any() and np.ptp(centres, axis=0).max() > self.model["length"]
        if is_travelling or is_elsewhere.sum() > _MIN_SECONDS_ELSEWHERE * self.fps:
            return None
        return mask

    def measure(self, subject_cells: np.ndarray, is_observed: np.ndarray) -> ForegroundMeasurements:
        """Measure the subject's silhouette, and the motion in the cells ``is_observed``."""
        indices = np.arange(len(self.frames))
        lags = [max(1, round(lag * self.fps)) for lag in CHANGE_LAGS]
        later_indices = np.column_stack([self.next_indices, *(indices + lag for lag in lags)])
        later_indices = np.minimum(later_indices, indices[-1])
        threshold = max(FOREGROUND_THRESHOLD, self.noise)
        areas = sum_change_areas(self.residuals, later_indices, threshold, is_observed, CELL_SIZE)
        for column, lag in enumerate(lags, 1):  # Centre each lagged difference on its frame.
            latest = max(indices[-1] - lag, 0)
            areas[:, column] = areas[np.clip(indices - lag // 2, 0, latest), column]
        # Over the whole image, the area of faint change would measure the noise.
        faint_threshold = max(FAINT_THRESHOLD, self.noise / 2)
        faint_areas = sum_change_areas(
            self.residuals,
            self.next_indices.reshape(-1, 1),
            faint_threshold,
            subject_cells,
            CELL_SIZE,
        )
        body_weights = _compute_body_weights(self.foreground[..., 0] * subject_cells, self.area)
        silhouette = moments_to_blobs(_sum_cells(self.foreground, body_weights), self.side)
        motion = moments_to_blobs(_sum_cells(self.motion, is_observed), self.side)
        if (motion.area <= MIN_AREA).all():  # There is no position to hold.
            motion = motion._replace(centre=silhouette.centre)
        return ForegroundMeasurements(
            motion,
            silhouette,
            np.hstack([faint_areas, areas]) / self.side**2,
            self.foreground[..., 0].sum((1, 2), float) / self.side**2,
        )


def _path_to_cells(path: SubjectPath, shape: tuple[int, ...]) -> np.ndarray:
    """Return the mask (T, rows, columns) of the cells within the extent of the path."""
    side = max(shape)
    y, x = ((np.arange(0, length, CELL_SIZE) + CELL_SIZE / 2) / side for length in shape)
    x_radius, y_radius = path.extent / 2 + CELL_SIZE / 2 / side
    in_rows = np.abs(y - path.centres[:, 1:]) < y_radius
    in_columns = np.abs(x - path.centres[:, :1]) < x_radius
    return in_rows[:, :, None] & in_columns[:, None]


def analyse_scene(
    frames: np.ndarray,
    fps: float,
    model: SubjectModel | None = None,
    state: SceneState | None = None,
    path: SubjectPath | None = None,
    empty_arena: np.ndarray | None = None,
) -> Scene:
    """Estimate the background of one scene, and find and measure the subject in each frame.

    ``model`` describes the subject, ``state`` is from the previous scene, and ``path`` is the
    subject's known position. The image ``empty_arena`` is the background if it matches the scene.
    """
    analysis = _SceneAnalysis(frames, fps, model)
    path_cells = None if path is None else _path_to_cells(path, frames.shape[1:])
    first_path_cells = None if path_cells is None else path_cells[0]
    background = sample = None
    if empty_arena is not None:
        background = backgrounds.align_reference(empty_arena, analysis.median)
    is_known = background is not None or bool(state and state.has_seen_subject)
    if background is None:
        sample = analysis.sample
        background = sample.estimate(state, first_path_cells)
    analysis.subtract(background)

    start = SceneStart(background, sample, first_path_cells)
    if path_cells is not None:
        subject_cells = is_observed = path_cells
        distractor_cells, object_count = ~subject_cells, np.zeros(len(frames), int)
    else:
        initial_cells = None if state is None else state.subject_cells
        overlay = analysis.find_overlay(initial_cells)
        detections = analysis.detect_subject(overlay, initial_cells)
        mask = None if is_known else analysis.find_static_subject(detections.subject_cells, overlay)
        if mask is not None:
            initial_cells = mask[::CELL_SIZE, ::CELL_SIZE]
            overlay = remove_touching(overlay, initial_cells)
            analysis.subtract(backgrounds.estimate_background(*analysis.sample, mask))
            detections = analysis.detect_subject(overlay, initial_cells)
        subject_cells, others, object_count, first_labels, first_label = detections
        start = SceneStart(background, sample, None, overlay, first_labels, first_label)
        distractor_cells = (dilate_mask(others, axes=(0, 1, 2)) | overlay) & ~subject_cells
        is_observed = ~distractor_cells
    measurements = analysis.measure(subject_cells, is_observed)
    # Motion that no subject explains still means that the arena is not empty.
    min_motion = max(_MIN_RELATIVE_MOTION * (model["area"] if model else 0), MIN_AREA)
    is_occupied = subject_cells.any((1, 2)) | (measurements.motion.area > min_motion)
    subject_count = np.maximum(is_occupied, object_count)
    background = analysis.background * np.float32(analysis.contrast)
    return Scene(
        measurements,
        subject_cells,
        distractor_cells,
        subject_count,
        background,
        analysis.contrast,
        analysis.exposures,
        analysis.residuals,
        start,
    )
