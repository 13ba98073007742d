import numpy as np
from scipy.spatial.distance import cdist

from sklearn_vnmf.features.mds import compute_mds_projection


def test_mds_preserves_distances_of_reference_and_new_points(rng):
    points = rng.normal(size=(12, 3))
    distances = cdist(points, points[:8], "sqeuclidean")
    axes = compute_mds_projection(distances[:8])
    coordinates = (distances[:8].mean(0) - distances) / 2 @ axes
    np.testing.assert_allclose(cdist(coordinates, coordinates), cdist(points, points), atol=1e-7)
