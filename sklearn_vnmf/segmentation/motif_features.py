"""The principal components of each stream's far context, from which motifs are learned."""

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from .._utils.linalg import compute_principal_axes
from .._utils.sampling import sample_systematically
from .context_features import RecordingContext, View, split_rows_by_recording
from .frame_features import compute_rms_norm

_SAMPLE_SIZE = 4000
_MIN_CHANGE = 1e-6  # So that a recording in which nothing changes is sampled too.
_SUCCESSOR_SECONDS = 0.5
_COMPONENT_COUNT = 40
# The seconds that each statistic of a far view covers, in the order of ``compute_context``.
_WINDOW_SECONDS = np.array([0.3, 0.7, 0.7, 2, 2, 6, 6, 18, 18, 1.3, 6, 6])
# A statistic has half of its weight if the recordings hold this number of its windows. Otherwise,
# in a few minutes of video, each motif would be one episode with its unique long context.
_PRIOR_WINDOW_COUNT = 30
# The differences between after and before. Those of pattern activations would divide each movement
# into its approach and its aftermath, whereas those of a measure tell rising from falling.
_RISE_STATISTICS = [2, 4, 6, 8]

#: The ``mean`` and the ``matrix`` that map a stream's far context to its components.
type ContextProjection = dict[str, Any]


class MotifSample(NamedTuple):
    """N time steps from all recordings, in temporal order."""

    features: np.ndarray  #: (N, D), the centred components of all streams.
    successors: np.ndarray  #: (N, D), the same a moment later.
    #: (N, M), the components of physical measures, which mean the same in every recording. Without
    #: such a stream, those of all streams.
    measures: np.ndarray
    groups: np.ndarray  #: (N,)


def sample_steps(
    contexts: Sequence[RecordingContext], masks: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Return ascending steps of each recording within its mask; rests are sampled more sparsely."""
    changes = np.concatenate([context.compute_changes() for context in contexts], dtype=float)
    weights = (changes + _MIN_CHANGE) * np.concatenate(masks)
    rows, _ = sample_systematically(weights, _SAMPLE_SIZE)
    return split_rows_by_recording(rows, contexts)


def fit_context_projections(
    contexts: Sequence[RecordingContext],
    steps: Sequence[np.ndarray],
    groups: np.ndarray,
    is_measure: Sequence[bool],
    step: float,
) -> tuple[list[ContextProjection], MotifSample]:
    """Fit a PCA of each stream's context at ``steps``; also return the components there."""
    pairs = [pair for pair in zip(contexts, steps, strict=True) if len(pair[1])]
    lag = max(round(_SUCCESSOR_SECONDS / step), 1)
    successor_pairs = [
        (context, np.minimum(indices + lag, context.bounds[indices, 1] - 1))
        for context, indices in pairs
    ]
    n_windows = step * sum(len(context) for context, _ in pairs) / _WINDOW_SECONDS
    weights = n_windows / (n_windows + _PRIOR_WINDOW_COUNT)
    projections, features, successors = [], [], []
    for stream, keeps_rises in enumerate(is_measure):
        rows, successor_rows = (
            np.vstack([_compute_far_view(context, stream, indices) for context, indices in part])
            for part in (pairs, successor_pairs)
        )
        projections.append(_fit_projection(rows, weights, keeps_rises))
        features.append(_apply_projection(rows, projections[-1]))
        successors.append(_apply_projection(successor_rows, projections[-1]))
    measures = list(compress(features, is_measure)) or features
    step_groups = np.repeat(groups, list(map(len, steps)))
    sample = MotifSample(
        np.hstack(features), np.hstack(successors), np.hstack(measures), step_groups
    )
    return projections, sample


def project_context(
    context: RecordingContext, steps: np.ndarray, projections: Sequence[ContextProjection]
) -> np.ndarray:
    """Return the components of all streams at ascending ``steps``."""
    components = [
        _apply_projection(_compute_far_view(context, stream, steps), projection)
        for stream, projection in enumerate(projections)
    ]
    return np.hstack(components)


def _compute_far_view(context: RecordingContext, stream: int, steps: np.ndarray) -> np.ndarray:
    view_index = context.views.index(View((stream,), None, is_far=True))
    return context.compute_features(view_index, steps)[0]


def _fit_projection(rows: np.ndarray, weights: np.ndarray, keeps_rises: bool) -> ContextProjection:
    """Fit a PCA of the statistics times their ``weights``, with a total variance of 1."""
    weights = weights.astype(np.float32)
    weights[_RISE_STATISTICS] *= keeps_rises
    factors = np.repeat(weights, rows.shape[1] // len(weights))
    matrix = factors[:, None] * compute_principal_axes(rows * factors, _COMPONENT_COUNT).T
    mean = rows.mean(0)
    return {"mean": mean, "matrix": matrix / compute_rms_norm((rows - mean) @ matrix)}


def _apply_projection(rows: np.ndarray, projection: ContextProjection) -> np.ndarray:
    return (rows - projection["mean"]) @ projection["matrix"]
