"""Non-negative patterns of whitened vectors, and their VLAD encoding.

VLAD is the vector of locally aggregated descriptors. The constants were tuned on the tuning sets
in docs/accuracy.md.
"""

import numpy as np
from scipy import sparse

from .._utils.linalg import normalize_l2
from .._utils.sampling import sample_uniform_indices
from .cooccurrences import raise_singular_values

_WHITENING_POWER = 0.4  # Of the variances. Full whitening has 0.5.
_MIN_VARIANCE = 1e-6  # Of unit vectors along a principal axis; less is mostly rounding error.
_KMEANS_ITERATIONS = 8
_MIN_VECTORS_PER_PATTERN = 8  # A pattern that is fitted to a single vector leaves no residual.
_INVERSE_TEMPERATURE = 30  # Of the softmax over the cosine similarities to the patterns.
_RESIDUAL_POWER = 0.5  # Of the norms and singular values; it reduces the weight of repetitions.


def fit_whitening(vectors: np.ndarray, max_rank: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of unit ``vectors``, and their partial PCA whitening matrix (D, rank)."""
    mean = vectors.mean(0)
    centred = vectors - mean
    variances, axes = np.linalg.eigh(centred.T @ centred / len(vectors))
    variances, axes = variances[::-1][:max_rank], axes[:, ::-1][:, :max_rank]
    scales = (variances > _MIN_VARIANCE) / np.maximum(variances, _MIN_VARIANCE) ** _WHITENING_POWER
    return mean, np.ascontiguousarray(axes * scales)


def whiten_vectors(vectors: np.ndarray, mean: np.ndarray, whitening: np.ndarray) -> np.ndarray:
    """Centre and whiten ``vectors``, and scale each to unit norm."""
    return normalize_l2(vectors @ whitening - mean @ whitening, 1)


def learn_patterns(whitened: np.ndarray, max_count: int) -> np.ndarray:
    """Return non-negative unit patterns of the rectified vectors, by spherical k-means."""
    rectified = _rectify(whitened)
    count = np.clip(len(whitened) // _MIN_VECTORS_PER_PATTERN, 1, max_count)
    patterns = rectified[sample_uniform_indices(len(rectified), count)]
    vector_indices, ones = np.arange(len(rectified)), np.ones(len(rectified), np.float32)
    for _ in range(_KMEANS_ITERATIONS):
        nearest = (rectified @ patterns.T).argmax(1)
        membership = sparse.csr_array((ones, (nearest, vector_indices)), (count, len(rectified)))
        sums = membership @ rectified
        patterns = np.where(sums.any(1, keepdims=True), normalize_l2(sums, 1), patterns)
    return patterns


def compute_assignments(whitened: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Return the soft winner-take-all responses (vectors, patterns). Each row sums to 1."""
    logits = _rectify(whitened) @ patterns.T
    logits -= logits.max(1, keepdims=True)
    logits *= _INVERSE_TEMPERATURE
    assignments = np.exp(logits, out=logits)
    assignments /= assignments.sum(1, keepdims=True)
    return assignments


def compute_centroids(whitened: np.ndarray, assignments: np.ndarray) -> np.ndarray:
    """Return the mean of the vectors that are assigned to each pattern."""
    return assignments.T @ whitened / assignments.sum(0)[:, None]


def encode_residuals(
    whitened: np.ndarray, activations: np.ndarray, centroids: np.ndarray
) -> np.ndarray:
    """Return the VLAD encoding, a flattened array (patterns, rank) with unit norm.

    Each row sums the residuals from one centroid, weighted by ``activations``. The norms of the
    rows, and then the singular values of the array, are power-normalized.
    """
    residuals = (activations.T @ whitened - activations.sum(0)[:, None] * centroids).astype(float)
    norms = np.linalg.norm(residuals, axis=1, keepdims=True)
    residuals *= np.where(norms > 0, norms, 1) ** (_RESIDUAL_POWER - 1)
    encoding = raise_singular_values(residuals, _RESIDUAL_POWER)
    return normalize_l2(encoding).astype(np.float32).ravel()


def _rectify(vectors: np.ndarray) -> np.ndarray:
    """Split each dimension into its positive and its negative part, as VNMF does with a vector."""
    return np.maximum(np.hstack([vectors, -vectors]), 0)
