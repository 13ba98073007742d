import numpy as np
import pytest
from scipy import ndimage

from sklearn_vnmf import OpticalFlowVNMF
from sklearn_vnmf.flow import matching, pyramid
from sklearn_vnmf.persistence.migrations import migrate_state
from tests.helpers import make_texture


def make_shifted_textures(dx, dy):
    scene = np.float32(make_texture((140, 160), sigma=1))
    pair = np.array([scene[30:110, 30:130], scene[30 - dy : 110 - dy, 30 - dx : 130 - dx]])
    return matching.normalize_texture(pair)


def test_match_patches_finds_planted_shift():
    matches = matching.match_patches(make_shifted_textures(21, -9))
    np.testing.assert_array_equal(
        np.unique(matches[:, 3:-1, 2:-7].reshape(2, -1), axis=1), [[21], [-9]]
    )


def test_match_patches_equals_naive_search(rng):
    textures = rng.normal(size=(2, 23, 37)).astype(np.float32)
    first, second = np.pad(textures, [(0, 0), (2, 1), (5, 5)])
    matches = matching.match_patches(textures)
    for row, column in np.ndindex(matches.shape[1:]):
        y, x = matching.GRID_STEP * row, matching.GRID_STEP * column
        scores = {}
        for v, u in np.ndindex(textures.shape[1:]):
            if abs(v - y) <= 5 and abs(u - x) <= 10:
                candidate = second[v : v + 4, u : u + 11]
                product = np.vdot(first[y : y + 4, x : x + 11], candidate)
                scores[u - x, v - y] = product / np.linalg.norm(candidate)
        assert tuple(matches[:, row, column]) == max(scores, key=scores.get)


def test_random_matches_are_unsupported_and_replaced(rng):
    y, x = np.indices((16, 20))
    expected = np.float32([0.1 * x * y, -0.8 * y])
    is_outlier = rng.random(x.shape) < 0.3
    matches = expected + is_outlier * rng.uniform(15, 150, expected.shape)
    is_supported = matching.find_supported_matches(matches)
    assert np.mean(is_supported == ~is_outlier) > 0.98
    flow = matching.GRID_STEP * matching.interpolate_matches(matches, is_supported)
    assert np.abs(flow - expected).mean() < 0.1


def test_find_better_pixels_prefers_true_flow_in_each_half():
    textures = make_shifted_textures(3, 2)
    flow, other = np.zeros((2, 2, *textures.shape[1:]))
    flow[:, :, :50] = other[:, :, 50:] = np.reshape([3, 2], (2, 1, 1))
    is_better = matching.find_better_pixels(textures, flow, other)
    assert is_better[:, :45].all()
    assert not is_better[:, 55:].any()


def test_fusion_repairs_flow_that_followed_static_shadows():
    y, x = np.indices((100, 150))
    expected = np.float32([-0.002 * x * y, -0.1 * y])
    second = 0.3 * make_texture(x.shape, sigma=1)
    first = ndimage.map_coordinates(second, [y + expected[1], x + expected[0]], order=1)
    pair = np.float32(np.array([[first, second]]) + make_texture(x.shape, sigma=8))
    shift = np.array([[-3.0, 1.0]])
    h = np.zeros_like(pair)
    pyramid._fuse_with_matches(pair, shift, h, pyramid.PRESETS["balanced"].settings)
    assert np.median(np.hypot(*(h[0] + shift[0, :, None, None] - expected))) < 0.5


def test_is_misaligned_detects_wrong_flow():
    pair = make_shifted_textures(3, 2)
    flow = np.broadcast_to(np.reshape([3.0, 2.0], (2, 1, 1)), pair.shape)
    assert not matching.is_misaligned(pair, flow)
    assert matching.is_misaligned(pair, -flow)


@pytest.mark.parametrize("preset", ["fast", "balanced"])
def test_match_patches_recovers_large_displacement_of_fine_texture(preset):
    """The coarse texture is sheared, and the fine texture moves beyond the pyramid's range."""
    coarse, fine = make_texture((130, 400), sigma=6), make_texture((90, 400), sigma=1)
    fine = fine - ndimage.gaussian_filter(fine, 2) + coarse.mean()
    sheared = ndimage.affine_transform(coarse, [[1, 0], [0.2, 1]], order=1)
    first = np.vstack([coarse[:, 70:370], fine[:, 70:370]])
    second = np.vstack([sheared[:, 70:370], fine[:, 10:310]])
    errors = []
    for match_patches in False, True:
        model = OpticalFlowVNMF(preset, match_patches=match_patches)
        flow = model.transform([np.array([first, second])])[0, 0][0]
        errors.append(np.median(np.abs(flow[140:, :230, 0] - 60)))
    assert errors[0] > 20
    assert errors[1] < 1


def test_saved_flow_without_match_patches_keeps_it_disabled():
    state = OpticalFlowVNMF().get_params()
    assert migrate_state("OpticalFlowVNMF", state)["match_patches"]
    del state["match_patches"]
    assert not migrate_state("OpticalFlowVNMF", state)["match_patches"]
