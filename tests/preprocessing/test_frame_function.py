import numpy as np

from sklearn_vnmf import FrameFunction
from tests.helpers import fit_transform_clip


def test_frame_function_ignores_neighbours_without_function(rng):
    video = rng.random((5, 6, 8), np.float32)
    actual = fit_transform_clip(FrameFunction(neighbours=(1, 2)), video)
    np.testing.assert_array_equal(actual, video)


def test_frame_function_ignores_color_for_sequences(rng):
    sequence = rng.random((5, 4), np.float32)
    actual = fit_transform_clip(FrameFunction(np.sqrt, color=True), sequence)
    np.testing.assert_array_equal(actual, np.sqrt(sequence))
