"""The descriptors by which TemporalEmbedding compares clips, and their distances."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils import gen_batches

from .._utils.linalg import normalize_l2
from .._utils.parallel import map_in_threads
from ..clips.clip import Clip
from .cooccurrences import compute_cooccurrences, compute_lagged_cooccurrences
from .dtw import compute_dtw_distances
from .euclidean import compute_euclidean_distances
from .space_time_patterns import SpaceTimePatterns
from .streams import StreamLayout, load_streams
from .trajectories import compute_trajectory

# The lagged part of the co-occurrences' weight. It was tuned on the data sets in docs/accuracy.md.
_LAGGED_WEIGHT = 0.25
_QUERIES_PER_TASK = 64

#: The co-occurrences, the trajectory, the lagged co-occurrences and, if there is a second layer,
#: its encoding. They are those of one clip, or of several clips stacked on a first axis.
type Descriptors = list[np.ndarray]


def compute_descriptors(
    clip: Clip,
    *,
    layouts: list[StreamLayout],
    mirror: float,
    n_steps: int,
    centering: float,
    trajectory_basis: np.ndarray,
    focus: bool,
    lags: Sequence[int],
    patterns: SpaceTimePatterns | None,
) -> Descriptors:
    """Return the descriptors of one clip, each with unit norm."""
    streams = load_streams(clip, layouts, mirror)
    descriptors = [
        compute_cooccurrences(streams, focus),
        normalize_l2(compute_trajectory(streams, n_steps, centering) @ trajectory_basis),
        compute_lagged_cooccurrences(streams, lags),
    ]
    if patterns is not None:
        descriptors.append(patterns._encode_streams(streams))
    return [descriptor.astype(np.float32, copy=False) for descriptor in descriptors]


def stack_descriptors(descriptors: list[Descriptors]) -> Descriptors:
    """Stack the descriptors of several clips."""
    return [np.array(arrays) for arrays in zip(*descriptors, strict=True)]


def compute_descriptor_distances(
    queries: Descriptors, references: Descriptors, n_jobs: int | None = None
) -> np.ndarray:
    """Return the squared distances, with shape (queries, references, descriptors)."""
    batches = gen_batches(len(queries[0]), _QUERIES_PER_TASK)
    tasks = [([stacked[batch] for stacked in queries], references) for batch in batches]
    return np.concatenate(map_in_threads(_compute_batch_distances, tasks, n_jobs))


def _compute_batch_distances(queries: Descriptors, references: Descriptors) -> np.ndarray:
    distances = []
    for query_array, reference_array in zip(queries, references, strict=True):
        if query_array.shape[1:] != reference_array.shape[1:]:  # The kernels check no bounds.
            raise ValueError(
                f"A descriptor has the shape {query_array.shape[1:]}, but those of the training "
                f"clips have {reference_array.shape[1:]}. Call fit after changing a parameter."
            )
        is_trajectory = query_array.ndim == 3
        compute = compute_dtw_distances if is_trajectory else compute_euclidean_distances
        distances.append(compute(query_array, reference_array))
    return np.stack(distances, -1)


def compute_distance_weights(
    distances: np.ndarray, order_weight: float, has_lags: bool, pattern_weight: float | None
) -> np.ndarray:
    """Return the weight of each descriptor, divided by its mean distance between references.

    ``pattern_weight`` is the second layer's fraction of the total, or None without that layer.
    """
    lagged_weight = _LAGGED_WEIGHT if has_lags else 0.0
    weights = np.array([1 - lagged_weight, order_weight, lagged_weight])
    if pattern_weight is not None:
        weights = np.append((1 - pattern_weight) * weights, pattern_weight * weights.sum())
    return weights / np.maximum(distances.mean((0, 1)), 1e-6)
