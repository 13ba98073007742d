import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_vnmf import Clip, PatchPatterns, VNMFPatterns


def test_auto_signs_of_vectors_do_not_depend_on_values(rng):
    rightward_flow = rng.random((3, 10, 10, 2)) * [1, 0]
    model = VNMFPatterns(2, 3, random_state=0).fit([rightward_flow])
    assert model.components_.shape == (2, 3, 3, 4)
    assert not model.components_[..., 1:].any()
    assert not np.any(model.transform([-rightward_flow])[0, 0][:])


def test_negative_grey_values_are_rejected(rng):
    video = rng.random((3, 10, 10, 1))
    with pytest.raises(ValueError, match=r"clip 1.*signs='strict'"):
        VNMFPatterns().fit([video, -video])


def test_normalize_sets_scale_invariance(rng):
    clip = rng.random((4, 10, 10, 1)) * np.array([1, 0.5, 1, 1])[:, None, None, None]

    def compute_responses(normalize, *clips):
        model = VNMFPatterns(2, 3, normalize=normalize, random_state=0).fit([clip])
        return [np.asarray(cell) for cell in model.transform(list(clips))[:, 0]]

    original, doubled = compute_responses("fit", clip, 2 * clip)
    assert_allclose(doubled, 2 * original, rtol=1e-5)
    assert_allclose(*compute_responses("clip", clip, 2 * clip), rtol=1e-5)
    frame_gains = np.arange(1, 5)[:, None, None, None]
    assert_allclose(*compute_responses("frame", clip, clip * frame_gains), rtol=1e-5)
    for normalize in "fit", "clip", "frame":
        assert compute_responses(normalize, 1e-3 * clip)[0].max() < 0.05


def test_lazy_result_is_unaffected_by_refit(rng):
    clip = rng.random((3, 10, 10, 1))
    model = VNMFPatterns(2, 3, random_state=0).fit([clip])
    expected = np.asarray(model.transform([clip])[0, 0])
    lazy_result = model.transform([clip])[0, 0]
    model.set_params(n_components=5).fit([clip**3])
    assert_array_equal(lazy_result, expected)


@pytest.mark.parametrize("model", [VNMFPatterns(2, 3), PatchPatterns(None, 3, n_patches=50)])
@pytest.mark.parametrize(
    ("channels", "outside_value"), [("grey", -1), ("other", -1), ("other", np.nan)]
)
def test_values_outside_region_do_not_affect_signs(model, channels, outside_value, rng):
    frames = rng.random((3, 10, 16, 1))
    frames[:, :, :6] = outside_value
    model.set_params(random_state=0)
    expected = model.fit_transform([Clip(frames[:, :, 6:], channels=channels)])[0, 0]
    actual = model.fit_transform([Clip(frames, region=(6, 0, 10, 10), channels=channels)])[0, 0]
    assert model.signs_ == "none"
    assert_array_equal(actual, expected)
