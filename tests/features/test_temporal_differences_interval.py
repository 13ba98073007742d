import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_vnmf import Clip, TemporalDifferences


@pytest.mark.parametrize("fps", [10, 25, 60])
def test_differences_interpolate_at_interval_in_seconds(fps, rng):
    video, times = rng.random((70, 48, 64)), np.arange(70) / fps
    sample_times = times[:, None] + [-0.16, -0.08, 0, 0.08, 0.16]
    expected = np.diff(np.interp(sample_times, times, video[:, 3, 5]))
    differences = TemporalDifferences(2).fit_transform([Clip(video, fps=fps)])[0, 0]
    assert_allclose(differences[:, 3, 5], expected, atol=1e-3)
    assert_allclose(differences[[1, 4, 69], 3, 5], expected[[1, 4, 69]], atol=1e-3)
