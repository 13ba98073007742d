"""The filters and samplers of the flow kernels against SciPy."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from sklearn_vnmf._utils.simd import LANES, load, store
from sklearn_vnmf.flow import plane_kernels
from sklearn_vnmf.flow.median_kernels import filter_median


@njit
def apply_filters(image, dx, dy):
    height, width = image.shape
    planes = plane_kernels.allocate_planes(7, height, width)
    plane_kernels.copy_to_plane(planes[4], image)
    plane_kernels.copy_to_plane(planes[5], dx)
    plane_kernels.copy_to_plane(planes[6], dy)
    plane_kernels.blur_plane(planes[4], planes[0], width, 0.25, 2)
    filter_median(planes[4], planes[1], width)
    for y in range(height):
        for x in range(LANES, LANES + width, LANES):
            u, v = load(planes, (5, y, x)), load(planes, (6, y, x))
            store(planes, (2, y, x), plane_kernels.sample_bilinear(planes[4], width, y, x, u, v))
            store(planes, (3, y, x), plane_kernels.sample_bicubic(planes[4], width, y, x, u, v))
    return planes[:4, :, LANES : LANES + width]


def interpolate_bicubic(image, ys, xs, a=-0.55):
    def compute_weight(distance):
        t = np.abs(distance)
        return np.where(t <= 1, (a + 2) * t**3 - (a + 3) * t**2 + 1, a * (t - 1) * (t - 2) ** 2)

    padded, total = np.pad(image, 2, "edge"), 0
    for i, j in np.ndindex(4, 4):
        rows, columns = ys.astype(int) + i - 1, xs.astype(int) + j - 1
        total += (
            compute_weight(ys - rows) * compute_weight(xs - columns) * padded[rows + 2, columns + 2]
        )
    return total


@pytest.mark.parametrize("shape", [(1, 1), (3, 7), (9, 8), (5, 16), (6, 17), (11, 45)])
@pytest.mark.parametrize("flow_noise", [0, 0.2, 6])
def test_filters_and_samplers_match_scipy(shape, flow_noise, rng):
    image = rng.random(shape, np.float32)
    dx, dy = np.float32([[[1.3]], [[-0.6]]] + flow_noise * rng.normal(size=(2, *shape)))
    blurred, medians, linear, cubic = apply_filters(image, dx, dy)
    taps = np.array([0.25, 0, 0.5, 0, 0.25])
    assert_allclose(blurred, ndimage.correlate(image, np.outer(taps, taps), mode="nearest"), 1e-5)
    assert_array_equal(medians, ndimage.median_filter(image, 3, mode="nearest"))
    rows, columns = np.indices(shape)
    ys, xs = np.clip(rows + dy, 0, shape[0] - 1), np.clip(columns + dx, 0, shape[1] - 1)
    assert_allclose(linear, ndimage.map_coordinates(image, [ys, xs], order=1), atol=1e-5)
    assert_allclose(cubic, interpolate_bicubic(image, ys, xs), atol=1e-5)
