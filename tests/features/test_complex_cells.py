import pickle

import numpy as np
import pytest

from sklearn_vnmf import ComplexCellPooling
from tests.helpers import fit_transform_clip


@pytest.mark.parametrize("pooling", ["sum", "max"])
@pytest.mark.parametrize("n_patterns", [1, 5, 19])
def test_pooling_matches_naive_loops(pooling, n_patterns, rng):
    activations = rng.random((2, 12, 20, n_patterns)) ** 8
    expected = np.zeros((2, 2, 4, n_patterns))
    for t, y, x, j in np.ndindex(expected.shape):
        block = activations[t, 4 * y : 4 * y + 8, 4 * x : 4 * x + 8, j]
        cutoff = max(0.05, 0.1 * block.max())
        expected[t, y, x, j] = getattr(np, pooling)(block * (block >= cutoff))
    actual = fit_transform_clip(
        ComplexCellPooling((2, 4), pooling=pooling, normalize=False), activations
    )
    np.testing.assert_allclose(actual, expected.reshape(2, -1), rtol=1e-5)


def test_normalize_scales_each_frame_or_the_whole_clip(rng):
    activations = rng.random((3, 9, 11, 2)) * np.array([0, 1, 5])[:, None, None, None]
    sums = fit_transform_clip(ComplexCellPooling(normalize=False), activations)
    per_frame, per_clip = (
        fit_transform_clip(ComplexCellPooling(normalize=mode), activations)
        for mode in (True, "clip")
    )
    np.testing.assert_allclose((per_frame**2).sum(1), [0, 1, 1], rtol=1e-5)
    np.testing.assert_allclose(per_clip**2, 3 * sums / sums.sum(), rtol=1e-5)


def test_step_and_max_frames_select_frames():
    activations = np.arange(1.0, 21).reshape(20, 1, 1, 1)
    for options, expected in ({"step": 7}, [1, 8, 15]), ({"max_frames": 2}, [6, 16]):
        stage = ComplexCellPooling(1, normalize=False, **options)
        assert fit_transform_clip(stage, activations).ravel().tolist() == expected


def test_output_width_is_independent_of_frame_size_and_grid_is_pickled(rng):
    X = ComplexCellPooling().fit_transform(
        [rng.random((2, *size, 3)) for size in [(1, 2), (50, 9)]]
    )
    assert X[0, 0].shape == X[1, 0].shape == (2, 147)
    assert pickle.loads(pickle.dumps(2 * X))[0, 0].description.grid == (7, 7)
