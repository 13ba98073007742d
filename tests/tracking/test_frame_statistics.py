import numpy as np
import pytest

from sklearn_vnmf.tracking.frame_statistics import (
    compute_block_means,
    compute_median_frame,
    compute_value_range,
    find_image_area,
)
from tests.helpers import make_moving_patch_video


def test_find_image_area_keeps_uniform_background():
    video = 1.0 * (make_moving_patch_video([(5 + 3 * t, 40) for t in range(30)]) > 0.2)
    assert find_image_area(video) == (slice(0, 96), slice(0, 128))


@pytest.mark.parametrize("block_size", [1, 2, 3, 7])
def test_compute_block_means_matches_numpy(block_size, rng):
    frames = rng.integers(0, 256, (2, 23, 30), np.uint8)
    n_rows, n_columns = 23 // block_size, 30 // block_size
    blocks = frames[:, : n_rows * block_size, : n_columns * block_size]
    expected = blocks.reshape(2, n_rows, block_size, n_columns, block_size).mean((2, 4))
    np.testing.assert_allclose(compute_block_means(frames, block_size), expected, 1e-6)


def test_compute_median_frame_matches_numpy(rng):
    frames = rng.random((7, 9, 11))
    np.testing.assert_array_equal(compute_median_frame(frames), np.median(frames, 0))


@pytest.mark.parametrize("length", [2, 9, 17, 50])
def test_compute_value_range_ignores_isolated_extremes(length, rng):
    values = np.repeat(rng.random(length, np.float32), 2)
    expected = values.min(), values.max()
    assert compute_value_range(np.concatenate([[9], values, [-9]])) == expected
    assert compute_value_range(values[:1]) == (values[0], values[0])
