"""``OpticalFlowVNMF`` against planted flow."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal

from sklearn_vnmf import Clip, FigureCrop, OpticalFlowVNMF
from sklearn_vnmf.datasets import make_actions
from tests.helpers import (
    fit_transform_clip,
    make_moving_patch_video,
    make_panning_video,
    make_texture,
)

parametrize_presets = pytest.mark.parametrize("preset", ["fast", "balanced", "accurate"])


@parametrize_presets
@pytest.mark.parametrize("shift", [(0.3, 0), (2, -1), (-7.5, 4.25)])
def test_flow_recovers_translation(preset, shift):
    flow = fit_transform_clip(OpticalFlowVNMF(preset), make_panning_video(shift, shape=(70, 93)))
    assert flow.shape == (3, 70, 93, 2)
    assert np.abs(flow[:, 10:-10, 10:-10] - shift).mean() < 0.06
    assert_array_equal(flow[-1], flow[-2])


@pytest.mark.parametrize("shift", [(0.5, 0), (2, -1), (-7.5, 4.25)])
def test_draft_preset_approximates_translation(shift):
    flow = fit_transform_clip(OpticalFlowVNMF("draft"), make_panning_video(shift, shape=(64, 64)))
    assert np.abs(flow[:, 10:-10, 10:-10] - shift).mean() < 0.25


@parametrize_presets
def test_flow_recovers_large_displacement_of_small_object(preset):
    video = make_moving_patch_video([(40, 40), (64, 52)], (144, 176), 48)
    flow = fit_transform_clip(OpticalFlowVNMF(preset), video)[0]
    assert_allclose(np.median(flow[48:80, 48:80], (0, 1)), (24, 12), atol=0.3)
    assert np.abs(flow[120:]).max() < 0.1


@parametrize_presets
def test_flow_of_limbs_matches_ground_truth(preset):
    clips, _, _, true_flows = make_actions(1, n_frames=3, return_flow=True)
    flows = np.array(
        [np.asarray(cell) for cell in OpticalFlowVNMF(preset).fit_transform(clips)[:, 0]]
    )
    is_moving = np.linalg.norm(true_flows, axis=-1) > 0.5
    errors, magnitudes = (
        np.linalg.norm(x, axis=-1)[is_moving] for x in (flows - true_flows, true_flows)
    )
    assert errors.mean() < 0.5 * magnitudes.mean()


def make_fast_camera_pair(motion, shape=(120, 160)):
    """Return two frames and their flow. About a quarter of the pixels leave the frame."""
    points = np.arange(shape[1]) + 1j * np.arange(shape[0])[:, None]
    points -= points.mean()
    inverse_depth = 0.1 + 0.2 * np.abs(points.imag) / shape[0]  # Floor and ceiling planes.
    flow = points * {"zoom": 0.25, "rotation": np.expm1(0.25j), "forward": inverse_depth}[motion]
    scene = make_texture((300, 300)) + make_texture((300, 300), 1, sigma=5)
    frames = [
        ndimage.map_coordinates(scene, [150 + grid.imag, 150 + grid.real])
        for grid in (points + flow, points)
    ]
    return np.array(frames), np.stack([flow.real, flow.imag], -1)


@parametrize_presets
@pytest.mark.parametrize("motion", ["zoom", "rotation", "forward"])
def test_flow_extrapolates_fast_camera_motion_out_of_frame(preset, motion):
    video, true_flow = make_fast_camera_pair(motion)
    errors = np.linalg.norm(
        fit_transform_clip(OpticalFlowVNMF(preset), video)[0] - true_flow, axis=-1
    )
    tolerance = 0.09 if motion == "forward" else 0.03
    assert errors.mean() < tolerance * np.linalg.norm(true_flow, axis=-1).mean()


def test_fast_camera_motion_does_not_affect_other_pairs():
    (before, after), _ = make_fast_camera_pair("zoom")
    video = np.array([np.roll(before, 2, 1), before, after, after])
    flows = fit_transform_clip(OpticalFlowVNMF("fast"), video)
    for t in range(3):
        expected = fit_transform_clip(OpticalFlowVNMF("fast"), video[t : t + 2])[0]
        assert_array_equal(flows[t], expected)


def test_flow_is_invariant_to_dtype_and_range():
    video = (255 * make_panning_video((1.5, 1))).clip(0, 255).astype(np.uint8)
    expected = fit_transform_clip(OpticalFlowVNMF(), video)
    for converted in (
        video.astype(np.uint16) * 257,
        video / 255,
        video * 1e-8,
        video * 1e8,
        video - 100.0,
        np.stack([video] * 3, -1),
    ):
        assert_array_equal(fit_transform_clip(OpticalFlowVNMF(), converted), expected)


@pytest.mark.parametrize(
    "parameters",
    [
        {"preset": "draft"},
        {"preset": "fast"},
        {},
        {"preset": "accurate"},
        {"solver": "mu", "n_updates": 3},
    ],
)
def test_flow_is_zero_for_static_black_and_single_frames(parameters):
    for video in make_panning_video((0, 0)), np.zeros((3, 20, 20)), make_texture((20, 20))[None]:
        assert not fit_transform_clip(OpticalFlowVNMF(**parameters), video).any()


def test_flow_ignores_sensor_noise(rng):
    noise = 0.5 + 0.01 * rng.normal(size=(6, 64, 64))
    assert not fit_transform_clip(OpticalFlowVNMF(), noise).any()
    noisy = make_panning_video((0, 0), 6) + 0.01 * rng.normal(size=(6, 48, 64))
    assert np.abs(fit_transform_clip(OpticalFlowVNMF(), noisy)).mean() < 0.005


def test_indexed_flow_matches_full_flow():
    video = make_moving_patch_video([(10 + t * t // 8, 30) for t in range(25)])
    cell = OpticalFlowVNMF().fit_transform([video])[0, 0]
    expected = np.asarray(cell)
    for key in 7, -1, slice(3, None, 4), [24, 2, 23, 2], (5, 40, slice(None), 0):
        assert_array_equal(cell[key], expected[key])


@pytest.mark.parametrize(
    "parameters", [{"preset": "fast"}, {}, {"solver": "mu"}, {"patterns": np.ones((2, 3, 3))}]
)
def test_activations_reconstruct_flow(parameters):
    video = make_moving_patch_video([(40, 30), (41, 30)], (64, 96))
    model = OpticalFlowVNMF(**parameters)
    flow, h = fit_transform_clip(model, video)[0], model.activations([video])[0, 0][0]
    assert min(h.min(), model.components_.min()) >= 0
    assert_allclose(np.linalg.norm(model.components_, axis=(1, 2)), 1, atol=1e-5)
    upsampled = np.zeros((*np.multiply(h.shape[:2], model.stride_), *h.shape[2:]))
    upsampled[:: model.stride_, :: model.stride_] = h
    centre = model.components_.shape[1] // 2
    for axis in 0, 1:
        signed = upsampled[..., 2 * axis] - upsampled[..., 2 * axis + 1]
        reconstruction = sum(
            signal.convolve2d(signed[..., j], w) for j, w in enumerate(model.components_)
        )
        assert_allclose(
            reconstruction[centre:, centre:][4:60, 4:92], flow[4:60, 4:92, axis], atol=1e-3
        )
    assert flow[36:48, 46:58, 0].mean() > 0.25
    assert (h.max((2, 3)) < 0.01 * h.max()).mean() > 0.5


@pytest.mark.parametrize("solver", ["mu", "pyramid"])
def test_learned_patterns_lower_energy_and_recover_translation(solver):
    video = make_panning_video((0.4, 0), 3, (24, 24))
    parameters = {
        "n_components": 2,
        "pattern_size": 4,
        "n_epochs": 20,
        "inhibition": 0.001,
        "random_state": 0,
    }
    model = OpticalFlowVNMF(solver=solver, patterns="learned", **parameters)
    flow = fit_transform_clip(model, video)
    assert model.components_.shape == (2, 4, 4)
    assert model.energy_["data"][-1] < 0.5 * model.energy_["data"][0]
    assert_allclose(np.median(flow, (0, 1, 2)), (0.4, 0), atol=0.2)


def test_remove_camera_motion_keeps_object_motion():
    scene = make_texture((140, 180))
    video = np.array(
        [scene, ndimage.affine_transform(scene, 0.99 * np.eye(2), (2, -3), mode="nearest")]
    )
    video[0, 50:80, 60:90] = video[1, 55:85, 63:93] = make_texture((30, 30), 1)
    flow = fit_transform_clip(OpticalFlowVNMF(remove_camera_motion=True), video)[0]
    assert np.abs(flow[100:130, 10:160]).max() < 0.3
    assert_allclose(flow[65, 75], (3 - 3.8, 5 + 1.35), atol=0.4)


def estimate_global_shift(before, after):
    """Return the cross-correlation peak as constant flow; a substitute for a third-party solver."""
    correlation = np.fft.ifft2(np.fft.fft2(after) * np.fft.fft2(before).conj()).real
    dy, dx = np.unravel_index(correlation.argmax(), correlation.shape)
    return np.broadcast_to([dx, dy], (*before.shape, 2))


def test_callable_solver_provides_flow():
    model = OpticalFlowVNMF(solver=estimate_global_shift)
    assert np.all(fit_transform_clip(model, make_panning_video((3, 1))) == (3, 1))


@pytest.mark.parametrize(
    ("solver", "message"),
    [
        (lambda a, b: np.array([a, b]), r"dx and dy last, got shape \(2, 48, 64\) for clip 0"),
        (lambda a, b: np.full((*a.shape, 2), np.nan), "got NaN or inf for clip 0"),
    ],
)
def test_callable_solver_output_is_validated(solver, message):
    with pytest.raises(ValueError, match=message):
        fit_transform_clip(OpticalFlowVNMF(solver=solver), make_panning_video((3, 1)))


def test_activations_rejects_callable_solver():
    clips = [make_panning_video((3, 1))]
    model = OpticalFlowVNMF(solver=estimate_global_shift).fit(clips)
    with pytest.raises(ValueError, match="activations requires solver='pyramid' or 'mu'"):
        model.activations(clips)


def test_learning_patterns_rejects_single_frames():
    with pytest.raises(ValueError, match="at least 2 frames"):
        OpticalFlowVNMF(patterns="learned").fit([make_texture((20, 20))[None]])


LEARNING_PARAMETERS = {"n_components": 3, "n_epochs": 2, "random_state": 1}
UPDATE_PARAMETERS = {"inhibition": 0.5, "n_updates": 2}
ALL_SOLVER_PARAMETERS = {
    "preset": "fast",
    "pattern_size": 3,
    "sparsity": 10.0,
    **LEARNING_PARAMETERS,
    **UPDATE_PARAMETERS,
}
GIVEN_PATTERNS = np.ones((2, 3, 3))


@pytest.mark.parametrize(
    ("parameters", "ignored"),
    [
        ({}, {"pattern_size": 3, **LEARNING_PARAMETERS, **UPDATE_PARAMETERS}),
        ({"patterns": GIVEN_PATTERNS}, {"pattern_size": 5, **LEARNING_PARAMETERS}),
        ({"solver": "mu"}, {"preset": "fast", **LEARNING_PARAMETERS}),
        ({"solver": "mu", "patterns": GIVEN_PATTERNS}, {"pattern_size": 5, **LEARNING_PARAMETERS}),
        (
            {"solver": "mu", "patterns": "learned", **LEARNING_PARAMETERS},
            {"preset": "fast"},
        ),
        ({"solver": estimate_global_shift}, ALL_SOLVER_PARAMETERS),
        ({"solver": estimate_global_shift}, {"patterns": "learned", **LEARNING_PARAMETERS}),
        ({"solver": estimate_global_shift}, {"patterns": GIVEN_PATTERNS}),
    ],
)
def test_ignored_parameters_have_no_effect(parameters, ignored):
    video = make_panning_video((1, 0), 2, (24, 24))
    reference, model = OpticalFlowVNMF(**parameters), OpticalFlowVNMF(**parameters, **ignored)
    expected = fit_transform_clip(reference, video)
    assert expected.any()
    assert_array_equal(fit_transform_clip(model, video), expected)
    assert_array_equal(model.components_, reference.components_)
    assert model.stride_ == reference.stride_


def test_callable_solver_needs_no_fit_with_learned_patterns():
    model = OpticalFlowVNMF(solver=estimate_global_shift, patterns="learned")
    assert np.all(np.asarray(model.transform([make_panning_video((3, 1))])[0, 0]) == (3, 1))


def test_fps_rescales_flow():
    flow = fit_transform_clip(OpticalFlowVNMF(fps=25), Clip(make_panning_video((1, 0)), fps=50))
    assert_allclose(np.median(flow, (0, 1, 2)), (2, 0), atol=0.05)


@pytest.mark.parametrize("speed", [1, 3])
def test_flow_includes_motion_of_crop_window(speed):
    video = make_moving_patch_video([(8 + speed * t, 36) for t in range(30)])
    cropped = FigureCrop(64).fit_transform([video])
    flow = np.asarray(OpticalFlowVNMF().fit_transform(cropped)[0, 0])
    zoom = 64 / cropped[0, 0].track[0, 2]
    assert np.ptp(cropped[0, 0].track[:, 0]) > 25 * speed
    assert_allclose(np.median(flow[:, 24:40, 24:40], (0, 1, 2)), (speed * zoom, 0), atol=0.1 * zoom)
