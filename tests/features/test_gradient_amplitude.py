"""``GradientAmplitude`` against NumPy's central differences."""

import numpy as np
from numpy.testing import assert_allclose

from sklearn_vnmf import GradientAmplitude
from tests.helpers import fit_transform_clip


def test_gradient_amplitude_matches_numpy_and_ignores_polarity(rng):
    video = rng.integers(0, 256, (2, 7, 9), np.uint8)
    dy, dx = np.gradient(video / 255, axis=(1, 2))
    amplitude = fit_transform_clip(GradientAmplitude(), video)
    assert_allclose(amplitude[:, 1:-1, 1:-1, 0], 2 * np.hypot(dx, dy)[:, 1:-1, 1:-1], atol=1e-6)
    assert_allclose(fit_transform_clip(GradientAmplitude(), 255 - video), amplitude, atol=1e-6)
