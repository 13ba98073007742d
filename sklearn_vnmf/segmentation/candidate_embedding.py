"""The space in which active learning compares segments, and the sample that represents it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, gen_batches

from .._utils.linalg import compute_principal_axes, compute_squared_distances
from .._utils.sampling import sample_systematically
from .context_features import RecordingContext
from .frame_features import compute_rms_norm

_N_COMPONENTS = 64
_N_REFERENCES = 1500
_SAMPLE_COUNT = 1000  # For the principal axes, and for the density.
_SATURATION_SECONDS = 40.0  # A tight cluster of this length has half the weight of an endless one.
_BATCH_SIZE = 2000


def embed_steps(contexts: Sequence[RecordingContext], steps: Sequence[np.ndarray]) -> np.ndarray:
    """Return the principal components of the context features at each recording's ``steps``.

    The mean squared distance between two rows is 1.
    """
    pairs = [pair for pair in zip(contexts, steps, strict=True) if len(pair[1])]
    if not pairs:
        return np.zeros((0, 1), np.float32)
    stride = sum(map(len, steps)) // _SAMPLE_COUNT + 1
    sample = [_compute_joint_features(context, indices[::stride]) for context, indices in pairs]
    axes = compute_principal_axes(np.concatenate(sample), _N_COMPONENTS)
    embeddings = np.concatenate(
        [
            _compute_joint_features(context, indices[batch]) @ axes.T
            for context, indices in pairs
            for batch in gen_batches(len(indices), _BATCH_SIZE)
        ]
    )
    embeddings -= embeddings.mean(0)
    return embeddings / np.float32(np.sqrt(2) * compute_rms_norm(embeddings))


def _compute_joint_features(context: RecordingContext, steps: np.ndarray) -> np.ndarray:
    """Concatenate the views of all streams together."""
    n_streams = len(context.streams)
    indices = [i for i, view in enumerate(context.views) if len(view.streams) == n_streams]
    return np.hstack([context.compute_features(index, steps)[0] for index in indices])


def sample_references(
    embeddings: np.ndarray, seconds_per_row: float, random_state: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and weights of a sample, in proportion to the inverse kernel density.

    Hours of rest then count little more than minutes of it, and a rare behaviour is represented.
    """
    if not len(embeddings):
        return np.zeros(0, int), np.zeros(0)
    order = check_random_state(random_state).permutation(len(embeddings))
    centres = embeddings[order[:_SAMPLE_COUNT]]
    densities = np.concatenate(
        [
            np.exp(-compute_squared_distances(embeddings[order[batch]], centres)).mean(1)
            for batch in gen_batches(len(order), _BATCH_SIZE)
        ],
        dtype=float,
    )
    similar_seconds = densities * len(embeddings) * seconds_per_row
    inverse_densities = 1 / (_SATURATION_SECONDS + similar_seconds)
    rows, weights = sample_systematically(inverse_densities, _N_REFERENCES)
    return order[rows], weights
