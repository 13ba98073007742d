from functools import cache

import numpy as np
import pytest

from sklearn_vnmf.features.dtw import compute_dtw_distances


@pytest.mark.parametrize(("n_references", "n_steps"), [(4, 5), (35, 2), (3, 1)])
def test_dtw_distances_match_recursive_definition(n_references, n_steps, rng):
    a, b = rng.random((3, n_steps, 2)), rng.random((n_references, n_steps, 2))

    @cache
    def compute_path_cost(m, n, i, j):
        if min(i, j) < 0:
            return 0 if i == j else np.inf
        cost = np.sum((a[m, i] - b[n, j]) ** 2)
        warped = min(compute_path_cost(m, n, i - 1, j), compute_path_cost(m, n, i, j - 1)) + 0.01
        return cost + min(compute_path_cost(m, n, i - 1, j - 1) + cost, warped)

    last = n_steps - 1
    expected = [
        [compute_path_cost(m, n, last, last) / 2 for n in range(n_references)] for m in range(3)
    ]
    np.testing.assert_allclose(compute_dtw_distances(a, b), expected, rtol=1e-5, atol=1e-6)


def test_dtw_distances_do_not_depend_on_other_queries(rng):
    sequences = rng.random((70, 16, 9))
    distances = compute_dtw_distances(sequences, sequences)
    np.testing.assert_allclose(distances.diagonal(), 0, atol=1e-5)
    np.testing.assert_array_equal(
        compute_dtw_distances(sequences[65:66], sequences), distances[65:66]
    )
