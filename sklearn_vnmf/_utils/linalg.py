"""Normalization, pairwise distances, truncated SVD and principal component analysis."""

import numpy as np
from sklearn.utils.extmath import randomized_svd


def normalize_l2(array: np.ndarray, axis: int | tuple[int, ...] | None = None) -> np.ndarray:
    """Scale ``array`` to unit Euclidean norm over ``axis``. Zero vectors stay zero."""
    norms = np.sqrt(np.sum(array * array, axis, keepdims=True))
    return array / np.where(norms > 0, norms, 1)


def compute_squared_distances(rows: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Return the squared distance from each row to each landmark."""
    distances = rows @ (-2 * landmarks.T)
    distances += np.einsum("ij,ij->i", rows, rows)[:, None]
    distances += np.einsum("ij,ij->i", landmarks, landmarks)
    return np.maximum(distances, 0, out=distances)


def compute_truncated_svd(
    matrix: np.ndarray, rank: int, n_iter: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return at most ``rank`` leading singular values and right singular vectors (as rows).

    The SVD is randomized, with ``n_iter`` power iterations and a fixed seed.
    """
    _, singular_values, axes = randomized_svd(matrix, rank, n_iter=n_iter, random_state=0)
    return singular_values, axes


def compute_principal_axes(features: np.ndarray, count: int) -> np.ndarray:
    """Return the leading principal axes of the rows, with shape (at most ``count``, D)."""
    centred = features - features.mean(0)
    _, axes = compute_truncated_svd(centred, min(count, *centred.shape), n_iter=2)
    return axes.astype(np.float32)
