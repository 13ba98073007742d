"""Image resampling against explicit filter matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_vnmf._utils.resampling import crop_and_resize
from sklearn_vnmf._utils.simd import LANES


def make_triangle_filter_matrix(output_size, input_size, start, length):
    """Return the weights (output_size, input_size) of a crop, with the border replicated."""
    step = length / output_size
    centres = start + (np.arange(output_size) + 0.5) * step - 0.5
    indices = np.arange(-100, input_size + 100)
    weights = np.maximum(max(step, 1) - np.abs(indices - centres[:, None]), 0)
    clamp_matrix = np.eye(input_size)[np.clip(indices, 0, input_size - 1)]
    return weights / weights.sum(1, keepdims=True) @ clamp_matrix


@pytest.mark.parametrize("shape", [(1, 1), (5, 33), (LANES, 7), (2 * LANES + 3, 20)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_crop_and_resize_matches_filter_matrices(shape, dtype, rng):
    images = rng.integers(0, 256, (6, 37, 41)).astype(dtype)
    boxes = np.hstack([rng.uniform(-15, 30, (6, 2)), rng.uniform(2, 60, (6, 2))])
    expected = []
    for image, (x, y, width, height) in zip(images, boxes, strict=True):
        vertical = make_triangle_filter_matrix(shape[0], 37, y, height)
        horizontal = make_triangle_filter_matrix(shape[1], 41, x, width)
        expected.append(vertical @ image @ horizontal.T)
    assert_allclose(crop_and_resize(images, boxes, shape), expected, atol=1e-3)
    assert_array_equal(
        crop_and_resize(images, boxes[0], shape), crop_and_resize(images, boxes[[0] * 6], shape)
    )
