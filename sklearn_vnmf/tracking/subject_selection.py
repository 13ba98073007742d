"""Selection of the subject among the connected components of the foreground.

Components are labelled on a grid of cells. A Viterbi pass picks one per frame, or none, by motion,
size and continuity, so a subject that rests stays selected. Lengths are in thumbnail pixels.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .foreground import compute_weighted_median

_MIN_CELL_AREA = 1.0  # The foreground evidence of an active cell.
_MAX_CANDIDATES = 6  # The largest components of a frame.
_MIN_RELATIVE_AREA = 0.1  # A component below this fraction of the subject's area is penalized.
_LOG_AREA_STD = 1.0
_MOVING_FRACTION = 0.1  # A component gets the full motion reward if this fraction of it moves.
# The scores, in seconds of full motion reward.
_PRESENCE_REWARD = 0.005  # Per second.
_SWITCH_COST = 4.0  # For leaving a component that persists.
_ENTRY_COST = 0.03  # For selecting a component that appears, or losing one that disappears.
_MIN_PEER_AREA = 0.35  # Of a further subject, relative to the largest.
_GROUP_RADIUS = 0.75  # Fragments within this multiple of the subject's length belong to it.

_IN_PLANE = np.pad(np.ones((1, 3, 3)), ((1, 1), (0, 0), (0, 0)))


class Components(NamedTuple):
    """The connected components of all frames. Index 0 is the background."""

    labels: np.ndarray  #: (T, rows, columns)
    frame_indices: np.ndarray
    areas: np.ndarray
    centres: np.ndarray  #: (N, 2), x and y.
    lengths: np.ndarray
    moving_areas: np.ndarray


class Detections(NamedTuple):
    """The foreground, divided between the subject and other moving objects."""

    subject_cells: np.ndarray  #: (T, rows, columns)
    other_cells: np.ndarray  #: (T, rows, columns)
    object_count: np.ndarray  #: (T,), the separate moving objects as large as the largest.
    #: If one component was selected per frame: the labels of the first frame, and the selected one.
    first_labels: np.ndarray | None = None
    first_label: int = 0


def label_components(moments: np.ndarray, moving_areas: np.ndarray) -> Components:
    """Label the foreground's cell ``moments`` (T, rows, columns, N_MOMENTS) frame by frame."""
    is_active = moments[..., 0] > _MIN_CELL_AREA
    labels, count = ndimage.label(is_active, _IN_PLANE)
    cell_labels = labels[is_active]
    columns = *moments[is_active][:, :5].T, moving_areas[is_active]
    areas, x, y, xx, yy, moving = (np.bincount(cell_labels, c, count + 1) for c in columns)
    centres = np.column_stack([x, y]) / np.maximum(areas, 1e-9)[:, None]
    variances = (xx + yy) / np.maximum(areas, 1e-9) - np.square(centres).sum(1)
    frame_indices = np.full(count + 1, -1)
    frame_indices[cell_labels] = np.nonzero(is_active)[0]
    lengths = np.sqrt(12 * np.maximum(variances, 0))
    return Components(labels, frame_indices, areas, centres, lengths, moving)


def estimate_subject_size(components: Components) -> tuple[float, float] | None:
    """Return the motion-weighted median area and length, or None if there is no foreground."""
    weights = np.sqrt(
        components.moving_areas if components.moving_areas.any() else components.areas
    )
    if not weights.any():
        return None
    area = compute_weighted_median(components.areas, weights)
    return area, compute_weighted_median(components.lengths, weights)


def compute_size_likelihood(areas: np.ndarray, subject_area: float) -> np.ndarray:
    """Return a log-normal likelihood that is 1 at ``subject_area``."""
    return np.exp(-0.5 * np.square(np.log(np.maximum(areas, 1e-9) / subject_area) / _LOG_AREA_STD))


def _list_candidates(components: Components) -> tuple[np.ndarray, np.ndarray]:
    """Return the labels (T, 1 + candidates) after a column of 0, and each label's column."""
    order = np.lexsort((-components.areas, components.frame_indices))[1:]
    frame_indices = components.frame_indices[order]
    ranks = np.arange(len(order)) - np.searchsorted(frame_indices, frame_indices)
    is_kept = ranks < _MAX_CANDIDATES
    candidates = np.zeros((len(components.labels), 1 + _MAX_CANDIDATES), int)
    candidates[frame_indices[is_kept], 1 + ranks[is_kept]] = order[is_kept]
    columns = np.zeros(len(components.areas), int)
    columns[order[is_kept]] = 1 + ranks[is_kept]
    return candidates, columns


def _compute_transition_costs(
    components: Components, candidates: np.ndarray, columns: np.ndarray, length: float
) -> np.ndarray:
    """Return the costs (T - 1, from, to) between candidates; column 0 is "no subject"."""
    centres = components.centres[candidates]
    distances = np.linalg.norm(centres[:-1, :, None] - centres[1:, None], axis=-1)
    costs = _SWITCH_COST * np.clip((distances / length - 0.5) / 2, 0.01, 1)
    earlier, later = components.labels[:-1], components.labels[1:]
    is_shared = (earlier > 0) & (later > 0)
    overlaps = np.zeros(costs.shape, bool)
    overlaps[np.nonzero(is_shared)[0], columns[earlier[is_shared]], columns[later[is_shared]]] = (
        True
    )
    overlaps[:, 0], overlaps[:, :, 0] = False, False
    costs[overlaps] = 0
    # Entering or leaving is cheap where the component is about to vanish.
    sizes = np.maximum(components.areas[candidates], 1e-9)
    next_sizes = np.max(overlaps * sizes[1:, None], 2)
    previous_sizes = np.max(overlaps * sizes[:-1, :, None], 1)
    costs[:, :, 0] = np.where(next_sizes > 0.3 * sizes[:-1], _SWITCH_COST, _ENTRY_COST)
    costs[:, 0] = np.where(previous_sizes > 0.3 * sizes[1:], _SWITCH_COST, _ENTRY_COST)
    costs[:, 0, 0] = 0
    return costs


def select_subject(
    components: Components, area: float, length: float, fps: float, initial_cells: np.ndarray | None
) -> np.ndarray:
    """Return the label of the subject's main component in each frame, or 0 where it is absent.

    ``area`` and ``length`` are the subject's typical size. ``initial_cells`` is its mask just
    before the first frame, if that is known.
    """
    candidates, columns = _list_candidates(components)
    areas = components.areas
    is_large = areas > _MIN_RELATIVE_AREA * area
    moving_fractions = components.moving_areas / (_MOVING_FRACTION * np.maximum(areas, 1e-9))
    rewards = np.minimum(moving_fractions, 1) * compute_size_likelihood(areas, area)
    rewards += np.where(is_large, _PRESENCE_REWARD, -4 * _PRESENCE_REWARD)
    scores = np.where(candidates > 0, rewards[candidates] / fps, -np.inf)
    scores[:, 0] = 0
    costs = _compute_transition_costs(components, candidates, columns, length)
    is_small = ~is_large[candidates]
    costs[:, :, 0] = np.where(
        is_small[:-1], np.minimum(costs[:, :, 0], _ENTRY_COST), costs[:, :, 0]
    )
    costs[:, 0] = np.where(is_small[1:], np.minimum(costs[:, 0], _ENTRY_COST), costs[:, 0])

    totals = scores[0].copy()
    if initial_cells is not None:
        continues = np.isin(candidates[0], components.labels[0][initial_cells]) & (
            candidates[0] > 0
        )
        continues[0] = not continues.any()
        totals -= _SWITCH_COST / 2 * ~continues
    predecessors = np.zeros(candidates.shape, int)
    for t in range(1, len(candidates)):
        options = totals[:, None] - costs[t - 1]
        predecessors[t], totals = options.argmax(0), options.max(0) + scores[t]
    path = np.full(len(candidates), totals.argmax())
    for t in range(len(candidates) - 1, 0, -1):
        path[t - 1] = predecessors[t, path[t]]
    return candidates[np.arange(len(path)), path]


def group_components(components: Components, selected: np.ndarray, length: float) -> Detections:
    """Assign the components to the subject, to other moving objects, or to neither.

    Another object, such as a hand, never touches the subject, and counts only while the subject is
    present. The remaining components near the selected one are fragments of the subject.
    """
    is_active = components.labels > 0
    tubes, tube_count = ndimage.label(is_active, np.ones((3, 3, 3)))
    tube_of_label = np.zeros(len(components.areas), int)
    tube_of_label[components.labels[is_active]] = tubes[is_active]
    main_labels = selected[components.frame_indices]
    distances = np.linalg.norm(components.centres - components.centres[main_labels], axis=1)
    is_near = distances < _GROUP_RADIUS * length

    def sum_tubes(values: np.ndarray) -> np.ndarray:
        return np.bincount(tube_of_label, values, tube_count + 1)

    is_moving = sum_tubes(components.moving_areas) > _MOVING_FRACTION * sum_tubes(components.areas)
    is_separate = sum_tubes(1.0 * is_near) < 0.5 * sum_tubes(np.ones(len(is_near)))
    is_separate[tube_of_label[selected]] = False
    is_other = (is_moving & is_separate)[tube_of_label] & (main_labels > 0)
    is_subject = is_near & ~is_other & (main_labels > 0)
    is_other[0] = is_subject[0] = False
    count = _count_moving_objects(components, _GROUP_RADIUS * length)
    labels = components.labels
    return Detections(is_subject[labels], is_other[labels], count, labels[0], int(selected[0]))


def _count_moving_objects(components: Components, radius: float) -> np.ndarray:
    """Count each frame's largest moving component, and the similar ones beyond ``radius`` of it."""
    labels = np.flatnonzero(components.moving_areas > _MOVING_FRACTION * components.areas)
    labels = labels[np.argsort(components.areas[labels])]
    frame_indices = components.frame_indices[labels]
    largest = np.zeros(len(components.labels), int)
    largest[frame_indices] = labels
    references = largest[frame_indices]
    distances = np.linalg.norm(components.centres[labels] - components.centres[references], axis=1)
    is_similar = components.areas[labels] > _MIN_PEER_AREA * components.areas[references]
    is_counted = (labels == references) | (is_similar & (distances > radius))
    return np.bincount(frame_indices[is_counted], minlength=len(largest))
