import numpy as np
from numpy.testing import assert_allclose

from sklearn_vnmf.features import network_embedding


def test_projection_shrinks_within_class_variance(rng):
    classes = np.arange(40) % 2
    rows = (
        rng.normal(size=(40, 30)) * np.r_[0.1, 6, np.ones(28) / 4]
        + np.eye(30)[0] * classes[:, None]
    )
    mean, axes, _ = network_embedding.fit_projection(rows, classes)
    informative, nuisance = np.linalg.norm(axes[:2], axis=1)
    assert nuisance < 0.5 * informative
    assert_allclose(mean, rows.mean(0), atol=1e-5)
