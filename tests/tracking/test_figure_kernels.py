import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from sklearn_vnmf.tracking.component_kernels import find_bounding_box, sum_component
from sklearn_vnmf.tracking.localization_kernels import find_mode, regress_locally
from sklearn_vnmf.tracking.lucas_kanade_kernels import measure_residual, refine_shift
from sklearn_vnmf.tracking.motion_kernels import compute_median_difference


@pytest.mark.parametrize("n_levels", [1, 3, 1000])
def test_compute_median_difference_matches_sorting(n_levels, rng):
    for shape in rng.integers(1, 60, (20, 2)):
        before, after = rng.integers(0, n_levels, (2, *shape)).astype(np.float32)
        differences = np.sort(np.abs(after - before)[::5, ::5], None)
        assert compute_median_difference(before, after) == differences[len(differences) // 2]


def test_refine_shift_recovers_translation(rng):
    image = ndimage.gaussian_filter(rng.standard_normal((60, 80), np.float32), 3)
    pair = np.array([image, ndimage.shift(image, (0.6, -1.3), mode="nearest")])
    dx, dy = refine_shift(pair, 0.0, 0.0, 1)
    assert_allclose((dx, dy), (-1.3, 0.6), atol=0.05)
    assert measure_residual(pair, dx, dy, 1)[0] < 0.1
    assert refine_shift(np.zeros_like(pair), 0.0, 0.0, 1) == (0, 0)


def test_sum_component_decomposes_variance(rng):
    energy, areas = rng.random((2, 5, 6, 7), np.float32)
    cells = rng.random(energy.shape) > 0.6
    cells[2] = False
    cell_energy, frame_areas, (mean, within, between) = sum_component(cells, energy, areas)
    assert_allclose(cell_energy, (energy * cells).sum(0), 1e-6)
    assert_allclose(frame_areas, (areas * cells).sum((1, 2)), 1e-6)
    frames, positions, weights = np.nonzero(cells)[0], np.argwhere(cells)[:, 1:], energy[cells]
    centroids = np.array([np.average(positions, 0, weights * (frames == t)) for t in frames])
    assert_allclose(mean, np.average(positions, 0, weights))
    assert_allclose(within, np.average((positions - centroids) ** 2, 0, weights))
    assert_allclose(between, np.average((centroids - mean) ** 2, 0, weights))


def test_find_bounding_box_encloses_mask():
    mask = np.zeros((6, 9), bool)
    mask[[1, 3, 4], [5, 8, 2]] = True
    assert_array_equal(find_bounding_box(mask), [[1, 2], [5, 9]])


def test_regress_locally_matches_weighted_least_squares(rng):
    values, weights, times = rng.random(12), 0.1 + rng.random(12), np.arange(12)
    expected = []
    for offsets in times - times[:, None]:
        window = weights * np.exp(-0.5 * (offsets / 3) ** 2)
        expected.append(np.polyfit(offsets, values, 1, w=np.sqrt(window))[1])
    assert_allclose(regress_locally(values, weights, 3.0), expected, atol=1e-3)


def test_find_mode_ignores_weaker_blob():
    density = np.zeros((40, 60))
    density[8:12, 10:16], density[30:32, 50:52] = 1, 0.5
    assert_allclose(find_mode(density, 2.0)[:2], (13, 10), atol=0.1)
