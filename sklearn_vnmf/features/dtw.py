"""Dynamic time warping (DTW), vectorised over the reference sequences.

Each distance is accumulated in a fixed order, so it does not depend on the other queries.
"""

import numpy as np

from .._utils.jit import jit_helper, jit_inline, jit_kernel
from .._utils.resampling import as_kernel_array
from .._utils.simd import LANES, Vector, broadcast, load, maximum, minimum, store

# The extra cost of a step in which only one sequence advances. It was tuned on the data sets in
# docs/accuracy.md.
_WARP_PENALTY = 0.01
_GROUP_SIZE = 2 * LANES  # References that are processed together.
_MAX_QUERY_STEPS = 1024  # Per batch, so that the local costs stay in the CPU cache.

type VectorPair = tuple[Vector, Vector]


def compute_dtw_distances(queries: np.ndarray, references: np.ndarray) -> np.ndarray:
    """Return the DTW distance from each query to each reference, both of shape (clips, steps, D).

    The local cost is the squared Euclidean distance. The step pattern is symmetric: a diagonal step
    counts its cost twice. The total is halved, so that it is the squared Euclidean distance between
    the two sequences if the diagonal path is optimal.
    """
    references = as_kernel_array(np.asarray(references, np.float32))
    # Costs are expanded into norms and dot products. An origin within the data limits cancellation.
    origin = references[0, 0]
    queries = np.subtract(queries, origin, dtype=np.float32, order="C")
    distances = np.empty((len(queries), len(references)))
    batch_size = max(_MAX_QUERY_STEPS // queries.shape[1], 1)
    for start in range(0, len(queries), batch_size):
        batch = slice(start, start + batch_size)
        _fill_distances(queries[batch], references, origin, distances[batch])
    return distances


@jit_kernel
def _fill_distances(
    queries: np.ndarray, references: np.ndarray, origin: np.ndarray, out: np.ndarray
) -> None:
    """Fill ``out`` with the distances from ``queries`` to ``references - origin``."""
    n_queries, n_steps, n_features = queries.shape
    query_steps = queries.reshape(n_queries * n_steps, n_features)
    query_norms = np.zeros(len(query_steps), np.float32)
    for feature in range(n_features):
        for row in range(len(query_steps)):
            query_norms[row] += query_steps[row, feature] * query_steps[row, feature]
    columns = np.zeros((n_features, _GROUP_SIZE), np.float32)
    costs = np.empty((len(query_steps), n_steps, _GROUP_SIZE), np.float32)
    cumulative = np.empty((n_steps, _GROUP_SIZE), np.float32)
    for start in range(0, len(references), _GROUP_SIZE):
        group = references[start : start + _GROUP_SIZE]
        for step in range(n_steps):
            for feature in range(n_features):
                for lane in range(len(group)):
                    columns[feature, lane] = group[lane, step, feature] - origin[feature]
            _fill_local_costs(query_steps, query_norms, columns, step, costs)
        for query in range(n_queries):
            _accumulate_costs(costs[query * n_steps : (query + 1) * n_steps], cumulative)
            for lane in range(len(group)):
                out[query, start + lane] = cumulative[-1, lane] / 2


@jit_inline
def _add_products(sums: VectorPair, values: VectorPair, factor: np.float32) -> VectorPair:
    return sums[0] + values[0] * factor, sums[1] + values[1] * factor


@jit_helper
def _fill_local_costs(
    rows: np.ndarray, row_norms: np.ndarray, columns: np.ndarray, step: int, out: np.ndarray
) -> None:
    """Set ``out[i, step, j]`` to the squared distance from ``rows[i]`` to ``columns[:, j]``.

    ``row_norms`` holds the squared norms of ``rows``.
    """
    low_norms = high_norms = broadcast(0)
    for feature in range(len(columns)):
        low, high = load(columns, (feature, 0)), load(columns, (feature, LANES))
        low_norms, high_norms = low_norms + low * low, high_norms + high * high
    last = len(rows) - 1
    for first in range(0, len(rows), 4):  # The sums of four rows are kept in registers.
        a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        sums_a = sums_b = sums_c = sums_d = broadcast(0), broadcast(0)
        for feature in range(len(columns)):
            values = load(columns, (feature, 0)), load(columns, (feature, LANES))
            sums_a = _add_products(sums_a, values, rows[a, feature])
            sums_b = _add_products(sums_b, values, rows[b, feature])
            sums_c = _add_products(sums_c, values, rows[c, feature])
            sums_d = _add_products(sums_d, values, rows[d, feature])
        for row, sums in (a, sums_a), (b, sums_b), (c, sums_c), (d, sums_d):
            store(out, (row, step, 0), maximum(low_norms + row_norms[row] - 2 * sums[0], 0))
            store(out, (row, step, LANES), maximum(high_norms + row_norms[row] - 2 * sums[1], 0))


@jit_helper
def _accumulate_costs(costs: np.ndarray, cumulative: np.ndarray) -> None:
    """Set ``cumulative[j]`` to the minimum cost of aligning the query with j + 1 reference steps.

    ``costs`` has shape (query steps, reference steps, references).
    """
    for lane in range(0, _GROUP_SIZE, LANES):
        for j in range(len(cumulative)):
            store(cumulative, (j, lane), np.inf)
        for i in range(len(costs)):
            diagonal, left = broadcast(np.inf if i else 0.0), broadcast(np.inf)
            for j in range(len(cumulative)):
                cost, above = load(costs, (i, j, lane)), load(cumulative, (j, lane))
                left = minimum(diagonal + 2 * cost, minimum(above, left) + (cost + _WARP_PENALTY))
                store(cumulative, (j, lane), left)
                diagonal = above
