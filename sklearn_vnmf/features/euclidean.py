"""Squared Euclidean distances between long vectors.

Unlike in a matrix product, each distance is accumulated in a fixed order, so it does not depend on
the other queries. It is also free of cancellation.
"""

import numpy as np

from .._utils.jit import jit_inline, jit_kernel
from .._utils.resampling import as_kernel_array
from .._utils.simd import LANES, Vector, broadcast, load, store

_BLOCK_FEATURES = 1024  # A block of four references stays in the L1 cache.

type VectorQuad = tuple[Vector, Vector, Vector, Vector]


def compute_euclidean_distances(queries: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Return the squared distance from each query to each reference, both of shape (clips, D)."""
    queries = np.asarray(queries, np.float32)
    references = as_kernel_array(np.asarray(references, np.float32))
    n_vectorised = queries.shape[1] // LANES * LANES
    distances = np.zeros((len(queries), len(references)))
    for start in range(0, n_vectorised, _BLOCK_FEATURES):
        stop = min(start + _BLOCK_FEATURES, n_vectorised)
        block = queries[:, start:stop].copy()  # Rows at a large stride would evict each other.
        _add_block_distances(block, references, start, distances)
    for feature in range(n_vectorised, queries.shape[1]):
        distances += np.square(queries[:, feature, None] - references[:, feature])
    return distances


@jit_inline
def _add_squares(sums: VectorQuad, values: VectorQuad, query: Vector) -> VectorQuad:
    a, b, c, d = values[0] - query, values[1] - query, values[2] - query, values[3] - query
    return sums[0] + a * a, sums[1] + b * b, sums[2] + c * c, sums[3] + d * d


@jit_kernel
def _add_block_distances(
    queries: np.ndarray, references: np.ndarray, start: int, out: np.ndarray
) -> None:
    """Add the squared distances from ``queries`` to the features from ``start`` to ``out``.

    The sums of two queries and four references are kept in registers.
    """
    lane_sums, last = np.empty((2, 4, LANES), np.float32), len(references) - 1
    for j in range(0, len(references), 4):
        a, b, c, d = j, min(j + 1, last), min(j + 2, last), min(j + 3, last)
        for i in range(0, len(queries), 2):
            next_i = min(i + 1, len(queries) - 1)
            sums = next_sums = broadcast(0), broadcast(0), broadcast(0), broadcast(0)
            for k in range(0, queries.shape[1], LANES):
                values = (
                    load(references, (a, start + k)),
                    load(references, (b, start + k)),
                    load(references, (c, start + k)),
                    load(references, (d, start + k)),
                )
                sums = _add_squares(sums, values, load(queries, (i, k)))
                next_sums = _add_squares(next_sums, values, load(queries, (next_i, k)))
            for column in range(4):
                store(lane_sums, (0, column, 0), sums[column])
                store(lane_sums, (1, column, 0), next_sums[column])
            for row in range(next_i + 1 - i):
                for column in range(d + 1 - j):
                    total = np.float32(0)
                    for lane in range(LANES):
                        total += lane_sums[row, column, lane]
                    out[i + row, j + column] += total
