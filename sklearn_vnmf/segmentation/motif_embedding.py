"""A label-free embedding in which one movement has one position, whoever performs it.

Two kinds of pairs of time steps stand in for labels: a step and its successor, and a step and its
nearest neighbours in other recordings. A linear projection (slow feature analysis) and then a
Laplacian eigenmap keep the two steps of each pair close together.
"""

from typing import Any

import numpy as np
from scipy import linalg
from scipy.special import softmax
from sklearn.cluster import kmeans_plusplus

from .._utils.linalg import normalize_l2
from .motif_features import MotifSample

# These constants were chosen on the benchmarks.
_MIN_BLOCKS, _MAX_BLOCKS = 5, 32
_MAX_NEIGHBOURS = 6
_BETWEEN_BLOCK_PENALTY = 3.0
_RIDGE_PENALTY = 0.3  # Relative to the mean variance of a feature.
_PROJECTION_RANK = 30
_LANDMARK_COUNT = 300
_CONCENTRATION = 10.0  # Of the von Mises-Fisher kernel around a landmark.

#: The arrays ``projection``, ``landmarks`` and ``eigenmap``.
type Embedding = dict[str, Any]


def assign_blocks(groups: np.ndarray) -> np.ndarray:
    """Return the block of each row, given its group. The rows of a group are in temporal order.

    A block is usually a group. A group with more than a fifth of the rows is divided in time,
    so that a single recording has neighbours too, and many small groups share a block.
    """
    midpoints, offset = np.empty(len(groups)), 0
    for group in np.unique(groups):
        rows = np.flatnonzero(groups == group)
        for part in np.array_split(rows, int(np.ceil(_MIN_BLOCKS * len(rows) / len(groups)))):
            midpoints[part] = offset + len(part) / 2
            offset += len(part)
    return np.unique(midpoints * _MAX_BLOCKS // len(groups), return_inverse=True)[1]


def find_cross_block_neighbours(features: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Return the indices (N, neighbours) of each row's most similar rows, one per other block.

    The similarity is the cosine. With a single block, each row is its own neighbour.
    """
    directions = normalize_l2(features, 1)
    n_blocks = blocks.max() + 1
    nearest = np.empty((len(blocks), n_blocks), np.intp)
    similarities = np.empty(nearest.shape)
    for block in range(n_blocks):
        rows = np.flatnonzero(blocks == block)
        products = directions @ directions[rows].T
        nearest[:, block] = rows[products.argmax(1)]
        similarities[:, block] = np.where(blocks == block, -np.inf, products.max(1))
    count = np.clip(n_blocks // 2, 1, _MAX_NEIGHBOURS)
    return np.take_along_axis(nearest, np.argsort(-similarities, 1)[:, :count], 1)


def fit_embedding(sample: MotifSample, rank: int, random_state: np.random.RandomState) -> Embedding:
    """Fit an embedding with at most ``rank`` dimensions."""
    blocks = assign_blocks(sample.groups)
    measure_neighbours = find_cross_block_neighbours(sample.measures, blocks)
    projection = _fit_projection(sample, blocks, measure_neighbours)
    directions = normalize_l2(sample.features @ projection, 1)
    landmark_count = min(_LANDMARK_COUNT, len(directions))
    landmarks, _ = kmeans_plusplus(directions, landmark_count, random_state=random_state)
    embedding = {"projection": projection, "landmarks": landmarks}

    weights = _compute_landmark_weights(sample.features, embedding)
    partner_weights = _compute_landmark_weights(sample.successors, embedding)
    for neighbours in measure_neighbours, find_cross_block_neighbours(directions, blocks):
        partner_weights += weights[neighbours].mean(1)
    affinity = weights.T.astype(float) @ partner_weights
    affinity += affinity.T
    degrees = np.diag(affinity.sum(1))
    return embedding | {"eigenmap": _compute_leading_eigenvectors(affinity, degrees, rank)}


def apply_embedding(features: np.ndarray, embedding: Embedding) -> np.ndarray:
    """Return a unit vector for each row of ``features``, which depends on that row alone."""
    return normalize_l2(_compute_landmark_weights(features, embedding) @ embedding["eigenmap"], 1)


def _fit_projection(
    sample: MotifSample, blocks: np.ndarray, measure_neighbours: np.ndarray
) -> np.ndarray:
    """Return the directions that vary much overall, but little within pairs and between blocks."""
    features = sample.features
    block_means = np.array([features[blocks == block].mean(0) for block in np.unique(blocks)])
    covariance = _compute_scatter(features)
    nuisance = _compute_scatter(features - sample.successors) / 2
    nuisance += _BETWEEN_BLOCK_PENALTY * _compute_scatter(block_means[blocks])
    nuisance += _RIDGE_PENALTY * (covariance.diagonal().mean() or 1) * np.eye(len(covariance))
    slow_features = features @ _compute_leading_eigenvectors(covariance, nuisance, _PROJECTION_RANK)
    for neighbours in measure_neighbours, find_cross_block_neighbours(slow_features, blocks):
        differences = features[:, None] - features[neighbours]
        nuisance += _compute_scatter(np.concatenate(differences)) / 2
    return _compute_leading_eigenvectors(covariance, nuisance, _PROJECTION_RANK)


def _compute_scatter(rows: np.ndarray) -> np.ndarray:
    return (rows.T @ rows).astype(float) / len(rows)


def _compute_leading_eigenvectors(matrix: np.ndarray, metric: np.ndarray, count: int) -> np.ndarray:
    """Return the columns v that maximize vᵀ ``matrix`` v subject to vᵀ ``metric`` v = 1."""
    _, eigenvectors = linalg.eigh(matrix, metric)
    return eigenvectors[:, -count:].astype(np.float32)


def _compute_landmark_weights(features: np.ndarray, embedding: Embedding) -> np.ndarray:
    directions = normalize_l2(features @ embedding["projection"], 1)
    return softmax(_CONCENTRATION * directions @ embedding["landmarks"].T, 1)
