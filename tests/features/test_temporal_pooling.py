import numpy as np
import pytest

from sklearn_vnmf import TemporalPooling


@pytest.mark.parametrize("length", [1, 2, 7])
def test_segment_means_match_repeated_frames(length, rng):
    frames = rng.random((length, 2))
    thirds = np.repeat(frames, 3, 0).reshape(3, length, 2).mean(1)
    expected = np.concatenate([frames.mean(0), frames.std(0), *thirds])
    np.testing.assert_allclose(TemporalPooling().fit_transform([frames])[0], expected, rtol=1e-6)
