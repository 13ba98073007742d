import numpy as np
import pytest

from sklearn_vnmf._utils.linalg import normalize_l2
from sklearn_vnmf.features.cooccurrences import compute_lagged_cooccurrences
from sklearn_vnmf.features.trajectories import compute_trajectory


@pytest.mark.parametrize("n_frames", [1, 7])
def test_motionless_clip_has_constant_trajectory_and_no_lagged_cooccurrences(n_frames, rng):
    motionless = [np.tile(rng.random((1, 2, 2, 3), np.float32), (n_frames, 1, 1, 1))]
    assert not compute_lagged_cooccurrences(motionless, [1, 9]).any()
    assert not compute_trajectory(motionless, 4, 1.0).any()
    pose = normalize_l2(motionless[0][0].ravel())
    np.testing.assert_allclose(compute_trajectory(motionless, 4, 0.5), [pose / 2] * 4, atol=1e-6)


def test_trajectory_is_robust_to_motionless_padding():
    steps = np.exp(-((np.arange(30)[:, None] / 6 - np.arange(6)) ** 2)).reshape(30, 1, 1, 6)
    padded = np.pad(steps, ((40, 5), (0, 0), (0, 0), (0, 0)), "edge")
    short, long = (compute_trajectory([stream], 16, 1.0) for stream in (steps, padded))
    assert np.sum(short * long) > 0.95
