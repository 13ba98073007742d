"""Detection of objects that move at constant velocity, in a mask (P, rows, columns) of cells."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .motion_detection import dilate_mask

_MAX_TRACKLETS = 6

# These were tuned on the perturbations of benchmarks/footage.py and the sets of docs/accuracy.md.
_MIN_TRACKLET_FRAMES = 4  # Frames in which an object must be separate from all others.
_MAX_AREA_RATIO = 1.8  # Between the areas of linked blobs in consecutive frames.
_MAX_RESIDUAL = 0.12  # Deviation from a straight line, as a fraction of the distance covered.
_MIN_PRESENCE = 0.9  # Fraction of the frames in which the object is at its extrapolated position.
_MAX_CLUTTER = 0.3  # Fraction of active cells on its path, ahead of it and behind it.


class Tracklet(NamedTuple):
    """The cell coordinates of a blob whose area is stable over consecutive frames."""

    frames: np.ndarray
    rows: np.ndarray
    columns: np.ndarray


class LinearTrack(NamedTuple):
    """The complete path of an object that moves at constant velocity."""

    cells: np.ndarray  #: (P, rows, columns), a mask.
    velocity: np.ndarray  #: Rows and columns per frame.


def find_tracklets(is_active: np.ndarray) -> list[Tracklet]:
    """Link overlapping blobs (connected components) of consecutive frames into tracklets.

    The longest tracklets are returned, in ascending order of their mean area.
    """
    structure = np.zeros((3, 3, 3))
    structure[1] = 1  # 8-connected within a frame, and not connected between frames.
    labels, blob_count = ndimage.label(is_active, structure)
    n_labels = blob_count + 1
    cell_labels = labels[is_active]
    areas = np.bincount(cell_labels, minlength=n_labels)
    overlap = is_active[:-1] & is_active[1:]
    links = np.unique(labels[:-1][overlap].astype(np.int64) * n_labels + labels[1:][overlap])
    sources, targets = np.divmod(links, n_labels)
    is_similar = np.abs(np.log(areas[sources] / areas[targets])) < np.log(_MAX_AREA_RATIO)
    sources, targets = sources[is_similar], targets[is_similar]

    roots, lengths = np.arange(n_labels), np.ones(n_labels, int)
    for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
        roots[target], lengths[target] = roots[source], lengths[source] + 1
    longest_first = np.argsort(-lengths)[: np.sum(lengths >= _MIN_TRACKLET_FRAMES)]
    selected_roots = list(dict.fromkeys(roots[longest_first]))[:_MAX_TRACKLETS]
    selected_roots.sort(key=lambda root: areas[roots == root].mean())
    coordinates = np.array(np.unravel_index(np.flatnonzero(is_active), is_active.shape))
    return [Tracklet(*coordinates[:, roots[cell_labels] == root]) for root in selected_roots]


def _make_box_mask(low: np.ndarray, high: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return a mask of ``shape`` that is set from ``low[t]`` to ``high[t]`` in each frame t."""
    rows, columns = np.arange(shape[1]), np.arange(shape[2])
    row_mask = (rows >= low[:, :1]) & (rows <= high[:, :1])
    column_mask = (columns >= low[:, 1:]) & (columns <= high[:, 1:])
    return row_mask[:, :, None] & column_mask[:, None]


def extrapolate_tracklet(is_active: np.ndarray, tracklet: Tracklet) -> LinearTrack | None:
    """Fit a constant velocity by least squares; return the track if it explains the whole path.

    A passer-by satisfies this even when occluded by the subject. A hand does not, nor does a
    partner who approaches and stops.
    """
    positions = np.column_stack([tracklet.rows, tracklet.columns])
    times = tracklet.frames - tracklet.frames.mean()
    velocity = times @ positions / (times @ times)
    offsets = positions - times[:, None] * velocity
    _, starts, areas = np.unique(tracklet.frames, return_index=True, return_counts=True)

    # The box uses quartiles over the frames, since in some the blob may have merged with another.
    quartile_index = len(starts) // 4
    low = np.sort(np.minimum.reduceat(offsets, starts), 0)[quartile_index] - 0.9
    high = np.sort(np.maximum.reduceat(offsets, starts), 0)[-1 - quartile_index] + 0.9
    is_travelling = (np.abs(velocity) * len(is_active) > 0.9 * (high - low)).any()
    residual = np.hypot(*np.std(np.add.reduceat(offsets, starts) / areas[:, None], 0))
    if not is_travelling or residual > _MAX_RESIDUAL * np.hypot(*velocity) * len(starts):
        return None

    shifts = (np.arange(len(is_active)) - tracklet.frames.mean())[:, None] * velocity
    cells = is_active & _make_box_mask(low + shifts, high + shifts, is_active.shape)
    centres = (low + high) / 2 + shifts
    is_in_view = ((centres >= 0) & (centres <= np.array(is_active.shape[1:]) - 1)).all(1)
    is_present = cells.sum((1, 2))[is_in_view] > 0.4 * areas.mean()
    if len(is_present) < 2 * _MIN_TRACKLET_FRAMES or is_present.mean() < _MIN_PRESENCE:
        return None
    vacant_path = cells.any(0) & ~dilate_mask(cells)
    is_isolated = is_active[vacant_path].sum() < _MAX_CLUTTER * vacant_path.sum()
    return LinearTrack(cells, velocity) if is_isolated else None
