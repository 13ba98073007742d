import numpy as np
import pytest
from scipy.spatial.distance import cdist

from sklearn_vnmf.features.euclidean import compute_euclidean_distances


@pytest.mark.parametrize("n_features", [0, 3, 16, 1024, 2077])
@pytest.mark.parametrize(("n_queries", "n_references"), [(1, 1), (2, 4), (5, 11)])
def test_distances_match_scipy(n_queries, n_references, n_features, rng):
    queries = 1000 + rng.random((n_queries, n_features), np.float32)
    references = 1000 + rng.random((n_references, n_features), np.float32)
    expected = cdist(queries, references, "sqeuclidean")
    np.testing.assert_allclose(compute_euclidean_distances(queries, references), expected, 1e-6)


def test_distances_do_not_depend_on_other_queries(rng):
    vectors = rng.random((7, 1500))
    distances = compute_euclidean_distances(vectors, vectors)
    np.testing.assert_array_equal(distances, distances.T)
    np.testing.assert_array_equal(distances.diagonal(), 0)
    np.testing.assert_array_equal(
        compute_euclidean_distances(vectors[3:4], vectors), distances[3:4]
    )
