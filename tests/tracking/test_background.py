import numpy as np
import pytest
from scipy import ndimage

from sklearn_vnmf.tracking.background import (
    compute_exposures,
    estimate_background,
    inpaint,
    select_keyframes,
    subtract_background,
)
from sklearn_vnmf.tracking.moment_kernels import N_MOMENTS, fill_cell_moments, sum_change_areas
from sklearn_vnmf.tracking.scene_changes import find_scene_changes
from tests.helpers import make_texture

ARENA = np.float32(0.3 + 0.5 * make_texture((48, 64), sigma=2.5))


def render_square(positions):
    frames = np.repeat(ARENA[None], len(positions), 0)
    for frame, x in zip(frames, positions, strict=True):
        frame[20:28, x : x + 8] = 1.5
    return frames


def test_cell_moments_match_naive_sums(rng):
    frames, reference = rng.random((2, 10, 13), np.float32), np.zeros((1, 10, 13), np.float32)
    frames[:, 5] = 0  # A row that is skipped.
    moments = np.zeros((2, 3, 4, N_MOMENTS), np.float32)
    thresholds = np.full((10, 13), 0.4, np.float32)
    fill_cell_moments(frames, reference, np.zeros(2, int), thresholds, 4, moments)
    raw = np.pad(np.clip(frames / 0.4 - 1, 0, 1), ((0, 0), (1, 0), (1, 0)))
    evidence = np.minimum(raw[:, 1:, 1:], np.maximum(raw[:, :-1, 1:], raw[:, 1:, :-1]))
    y, x = np.indices((10, 13)) + 0.5
    expected = [
        (evidence * term)[:, 4:8, 8:12].sum((1, 2)) for term in (1, x, y, x * x, y * y, x * y)
    ]
    np.testing.assert_allclose(moments[:, 1, 2, :6].T, expected, rtol=1e-4)


def test_change_areas_equal_masked_cell_areas(rng):
    frames = rng.random((5, 14, 13), np.float32) * (rng.random((14, 1)) < 0.7)
    masks = rng.random((5, 4, 4)) < 0.2
    reference_indices = rng.integers(5, size=(5, 2))
    thresholds = np.full((14, 13), 0.2, np.float32)
    areas = sum_change_areas(frames, reference_indices, 0.2, masks, 4)
    for column, indices in zip(areas.T, reference_indices.T, strict=True):
        moments = np.zeros((5, 4, 4, N_MOMENTS), np.float32)
        fill_cell_moments(frames, frames, indices.copy(), thresholds, 4, moments)
        np.testing.assert_allclose(column, np.sum(moments[..., 0] * masks, (1, 2)), rtol=1e-5)
    assert areas.any()


def test_subtract_background_removes_light_gradient_and_subpixel_shift():
    frame = ndimage.shift(ARENA, (0.3, -0.4), mode="nearest") * np.linspace(0.7, 1.3, 64) + 0.05
    frame[20:30, 20:30] += 0.5
    (residual,) = subtract_background(np.float32(frame[None]), ARENA)
    residual[20:30, 20:30] -= 0.5
    assert np.abs(residual[1:-1, 1:-1]).max() < 0.03


def test_background_excludes_subject_that_rests_most_of_the_time():
    frames = render_square([*range(0, 48, 2), *[48] * 500])
    keyframes = frames[select_keyframes(frames, np.ones(len(frames)))]
    np.testing.assert_allclose(estimate_background(keyframes, np.ones_like(keyframes)), ARENA)


@pytest.mark.parametrize(("reference", "tolerance"), [(0.5 * ARENA, 0.01), (None, 0.3)])
def test_background_is_filled_in_under_subject_mask(reference, tolerance):
    keyframes = render_square([30] * 3)
    mask = ndimage.binary_dilation(keyframes[0] > 1)
    background = estimate_background(keyframes, np.ones_like(keyframes), mask, reference)
    np.testing.assert_allclose(background, ARENA, atol=tolerance)


def test_scene_changes_are_lasting_and_abrupt():
    frames = render_square(np.arange(300) // 2 % 56)
    assert find_scene_changes(frames) == []
    frames[40:42] *= 3  # A flash.
    frames[100:, :, :30] *= 1.5
    frames[200:] = np.roll(frames[200:], 3, 2)
    assert find_scene_changes(frames) == [100, 200]


def test_background_ignores_mask_of_ghost_in_reference():
    keyframes, reference = np.repeat(ARENA[None], 3, 0), render_square([30])[0]
    mask = ndimage.binary_dilation(reference > 1)
    background = estimate_background(keyframes, np.ones_like(keyframes), mask, reference)
    np.testing.assert_array_equal(background, ARENA)


def test_inpaint_continues_edge():
    image = np.float32(np.repeat([1, 0], 20)[:, None] * np.ones(40))
    mask = np.zeros((40, 40), bool)
    mask[20:30, 15:22] = True  # Its upper neighbours are all on the other side of the edge.
    np.testing.assert_allclose(inpaint(np.where(mask, 5, image), mask), image, atol=0.01)


def test_inpaint_fills_corner_of_image():
    mask = np.zeros((10, 10), bool)
    mask[:4, :4] = True
    np.testing.assert_allclose(inpaint(np.where(mask, 5.0, 2.0), mask), 2)


def test_exposures_follow_dimming_and_ignore_subject():
    gains = np.linspace(1.4, 0.6, 100, dtype=np.float32)
    frames = render_square(np.arange(100) // 2) * gains[:, None, None]
    np.testing.assert_allclose(compute_exposures(frames, fps=10), gains, rtol=0.03)
