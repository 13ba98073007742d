"""Segmentation of motion evidence into components, and their ranking by saliency.

The evidence is summed in cells. A motion component is a spatio-temporal connected component of
active cells, or a screen or a passer-by that has been separated from one.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .component_kernels import find_bounding_box, sum_component
from .frame_statistics import compute_block_means
from .motion_detection import CELL_SIZE, dilate_mask
from .tracklets import extrapolate_tracklet, find_tracklets

_CHANGE_THRESHOLD = 0.02  # The evidence above which a pixel counts as changed.
_MIN_FRAMES_FOR_SCREENS = 7  # In fewer frames of evidence, any motion can be uninterrupted.
_MAX_SCREENS = 4
_MAX_CONNECTED_COMPONENTS = 24  # Weaker components are treated as noise.

# These were tuned on the perturbations of benchmarks/footage.py and the sets of docs/accuracy.md.
_CENTRE_PRIOR_STD = 0.19  # Of the subject's offset from the centre, as a fraction of the frame.
_CENTRE_PRIOR_FLOOR = 0.02  # The value of that prior far from the centre.
_SIZE_EXPONENT = 0.35  # Saliency grows with this power of the area times the evidence.
_MIN_BODY_WEIGHT = 0.05  # A static shape with this fraction of the evidence is part of the body.
_TRAVEL_PENALTY = 0.5  # Factor on the saliency of a travelling component.
_MIN_SCREEN_CHANGE_RATE = 0.5  # Fraction of the frames in which the pixels of a screen change.
_MAX_SURROUND_RATIO = 0.3  # The change rate around a screen, relative to that inside it.
_MIN_DISTINCT_EVIDENCE = 0.3  # The mean evidence of a distractor's changed pixels.


class MotionComponent(NamedTuple):
    """One source of motion. Lengths are in cells."""

    cells: np.ndarray  #: (P, rows, columns), a mask.
    frame_indices: set[int]  #: The frames in which it moves.
    footprint: np.ndarray  #: (rows, columns), the union of ``cells`` over time.
    box: np.ndarray  #: ((top, left), (bottom, right)) around its footprint and its body.
    shape_labels: np.ndarray  #: The static shapes that form its body.
    saliency: float
    length: float  #: Its extent within one frame.
    is_travelling: bool  #: Whether the distance that it covers exceeds its length.
    is_screen: bool
    is_distinct: bool  #: Whether its motion exceeds the sway of a stationary body.
    velocity: np.ndarray | None  #: In cells per frame, if it is constant.


class CellStatistics(NamedTuple):
    """The measurements per cell from which motion components are described."""

    energy: np.ndarray  #: (P, rows, columns), the sum of the evidence.
    changed_area: np.ndarray  #: (P, rows, columns), the number of changed pixels.
    change_rate: np.ndarray  #: The fraction of frames in which the changing pixels change.
    shape_labels: np.ndarray  #: The label of the static shape in or next to the cell, or 0.
    shape_areas: np.ndarray  #: The pixel count of each static shape, indexed by label.
    screen_masks: list[np.ndarray]  #: The cells of each screen.


def compute_cell_sums(frames: np.ndarray) -> np.ndarray:
    """Sum ``frames`` (N, H, W) over each cell."""
    return compute_block_means(frames, CELL_SIZE) * CELL_SIZE**2


def _find_screens(change_rate: np.ndarray) -> list[np.ndarray]:
    """Return a cell mask for each region that changes continuously inside a static surround.

    The centre of a waving hand also changes continuously, but its change rate decays gradually.
    """
    is_changing = ndimage.uniform_filter(change_rate, 3) > _MIN_SCREEN_CHANGE_RATE
    if np.count_nonzero(is_changing) < CELL_SIZE**2:
        return []
    labels, _ = ndimage.label(is_changing)
    areas = np.bincount(labels.ravel())[1:]
    screen_masks = []
    for index in np.argsort(-areas)[:_MAX_SCREENS]:
        if areas[index] < CELL_SIZE**2:
            break
        region = labels == index + 1
        padded_region = dilate_mask(region, 2)
        surround = dilate_mask(padded_region, 2) & ~padded_region
        height, width = (np.count_nonzero(region.any(axis)) for axis in (1, 0))
        is_compact = min(height, width) > CELL_SIZE and areas[index] > 0.55 * height * width
        if is_compact and surround.any():
            surround_ratio = np.median(change_rate[surround]) / change_rate[region].mean()
            if surround_ratio < _MAX_SURROUND_RATIO:
                screen_masks.append(compute_cell_sums(padded_region[None].view(np.uint8))[0] > 0)
    return screen_masks


def compute_cell_statistics(
    evidence: np.ndarray, energy: np.ndarray, shape_labels: np.ndarray
) -> CellStatistics:
    """Measure each cell of ``evidence`` (P, H, W). ``energy`` holds its cell sums."""
    is_changed = (evidence > _CHANGE_THRESHOLD).view(np.uint8)
    change_rate = is_changed.sum(0, np.float32) / len(evidence)
    squared_rate_sums, rate_sums = compute_cell_sums(np.array([change_rate**2, change_rate]))
    cell_centres = slice(CELL_SIZE // 2, None, CELL_SIZE)
    dilated_labels = shape_labels
    if shape_labels.any():
        dilated_labels = ndimage.maximum_filter(shape_labels, CELL_SIZE + 2)
    return CellStatistics(
        energy=energy,
        changed_area=compute_cell_sums(is_changed),
        change_rate=squared_rate_sums / np.maximum(rate_sums, 1e-9),
        shape_labels=dilated_labels[cell_centres, cell_centres],
        shape_areas=np.bincount(shape_labels.ravel()),
        screen_masks=_find_screens(change_rate) if len(evidence) >= _MIN_FRAMES_FOR_SCREENS else [],
    )


def _find_connected_components(is_active: np.ndarray, energy: np.ndarray) -> list[np.ndarray]:
    """Return masks of the strongest connected components, bridging gaps of up to two frames."""
    labels, label_count = ndimage.label(dilate_mask(is_active, axes=(0,)), np.ones((3, 3, 3)))
    total_energy = np.bincount(labels[is_active], energy[is_active], label_count + 1)[1:]
    strongest_labels = np.argsort(-total_energy)[:_MAX_CONNECTED_COMPONENTS] + 1
    return [is_active & (labels == label) for label in strongest_labels]


def _describe_component(
    statistics: CellStatistics,
    cells: np.ndarray,
    is_screen: bool = False,
    velocity: np.ndarray | None = None,
) -> MotionComponent:
    """Measure the geometry and the saliency of the component in the mask ``cells``."""
    cell_energy, frame_areas, moments = sum_component(
        cells, statistics.energy, statistics.changed_area
    )
    total_weight, footprint = cell_energy.sum(), cell_energy > 0
    mean_position, within_variances, between_variances = moments.tolist()
    # These are the widths of uniform distributions of the same variance, on their longer axis.
    length = math.sqrt(12 * max(within_variances) + 1)
    distance = math.sqrt(12 * max(between_variances))

    shape_weights = np.bincount(statistics.shape_labels.ravel(), cell_energy.ravel())
    is_body = shape_weights > _MIN_BODY_WEIGHT * total_weight
    is_body[0] = False
    (shape_labels,), body_mask = is_body.nonzero(), is_body[statistics.shape_labels]
    if len(shape_labels):
        body_start, body_stop = find_bounding_box(body_mask)
        length = max(length, float((body_stop - body_start).max() - 1))
    is_travelling = distance > length

    total_area, body_area = frame_areas.sum(), statistics.shape_areas[shape_labels].sum()
    area = max(frame_areas @ frame_areas / total_area, body_area)
    offset = math.hypot(*(np.add(mean_position, 0.5) / footprint.shape - 0.5))
    centre_prior = _CENTRE_PRIOR_FLOOR + math.exp(-0.5 * (offset / _CENTRE_PRIOR_STD) ** 2)
    intermittency = 1.05 - np.vdot(cell_energy, statistics.change_rate) / total_weight
    saliency = (area * total_weight) ** _SIZE_EXPONENT * centre_prior * intermittency**2

    # Clock digits and key frame artefacts change in isolated frames, and get no saliency.
    is_moving = frame_areas > 0
    is_sustained = (is_moving[1:] & is_moving[:-1]).any() or len(cells) < 3
    return MotionComponent(
        cells=cells,
        frame_indices=set(is_moving.nonzero()[0].tolist()),
        footprint=footprint,
        box=find_bounding_box(footprint | body_mask),
        shape_labels=shape_labels,
        saliency=float(saliency * is_sustained * (_TRAVEL_PENALTY if is_travelling else 1)),
        length=length,
        is_travelling=is_travelling,
        is_screen=is_screen,
        is_distinct=is_screen or total_weight > _MIN_DISTINCT_EVIDENCE * total_area,
        velocity=velocity,
    )


def find_motion_components(
    statistics: CellStatistics, is_active: np.ndarray
) -> list[MotionComponent]:
    """Partition the active cells into components, in descending order of saliency.

    Screens and passers-by are extracted first, so that they stay separate where they touch others.
    """
    components = []
    for screen_mask in statistics.screen_masks:
        if (cells := is_active & screen_mask).any():
            components.append(_describe_component(statistics, cells, is_screen=True))
            is_active = is_active & ~screen_mask

    is_large_shape = statistics.shape_areas[statistics.shape_labels] > 4 * CELL_SIZE**2
    is_near_body = dilate_mask((statistics.shape_labels > 0) & is_large_shape)
    for tracklet in find_tracklets(is_active):
        n_cells = len(tracklet.frames)
        is_assigned = np.count_nonzero(is_active[tracklet]) <= 0.5 * n_cells
        is_limb = np.count_nonzero(is_near_body[tracklet.rows, tracklet.columns]) >= 0.25 * n_cells
        if not (is_assigned or is_limb) and (track := extrapolate_tracklet(is_active, tracklet)):
            components.append(_describe_component(statistics, track.cells, velocity=track.velocity))
            is_active = is_active & ~track.cells

    for cells in _find_connected_components(is_active, statistics.energy):
        components.append(_describe_component(statistics, cells))
    return sorted(components, key=lambda component: -component.saliency)
