"""FigureCrop's window and crops are robust to distractors and to recording artefacts."""

from functools import partial

import numpy as np
import pytest
from scipy import ndimage
from sklearn.pipeline import make_pipeline

from sklearn_vnmf import Clip, FigureCrop, OpticalFlowVNMF, make_two_stream
from sklearn_vnmf.datasets import make_actions
from tests.helpers import fit_transform_clip, make_texture

FRAME_SHAPE = 120, 160


@pytest.fixture(scope="module")
def clips():
    names = ["box", "jack", "walk"]
    videos = make_actions(1, actions=names, frame_shape=FRAME_SHAPE)[0]
    return dict(zip(names, videos, strict=True))


def crop_clip(clip, **options):
    return FigureCrop(32, **options).fit_transform([clip])[0, 0]


def compute_centres(track):
    return track[:, :2] + track[:, 2:] / 2


def assert_similar_windows(perturbed, clean, offset=(0, 0), tolerance=0.15):
    side = clean.track[0, 2]
    assert abs(perturbed.track[0, 2] / side - 1) < tolerance
    error = compute_centres(perturbed.track).mean(0) - offset - compute_centres(clean.track).mean(0)
    assert np.abs(error).max() < tolerance * side


def embed_in_wide_scene(video):
    """Embed a clip at (100, 60) in a static scene of 280 x 400."""
    scene = np.pad(video[0], ((60, 100), (100, 140)), "edge")
    scene = np.repeat(ndimage.median_filter(scene, 3)[None], len(video), 0)
    scene[:, 60:180, 100:260] = video
    return scene


def add_screen(video, x, y, side):
    video, texture = video.copy(), 255 * make_texture((side, side), 5, 2)
    for t, frame in enumerate(video):
        frame[y : y + side, x : x + side] = np.roll(texture, (t, 2 * t), (0, 1))
    return video


def add_clock(video, x, y, period):
    video = video.copy()
    for t, frame in enumerate(video):
        digit = np.random.default_rng(t // period).integers(0, 2, (5, 3))
        frame[y : y + 15, x : x + 9] = 255 * np.kron(digit, np.ones((3, 3)))
    return video


def add_passer_by(video, y, height):
    video = video.copy()
    for t, frame in enumerate(video):
        frame[y : y + height, 10 + 3 * t : 10 + 3 * t + height // 3] = 255
    return video


def add_camera_shake(video):
    path = ndimage.gaussian_filter1d(np.random.default_rng(0).normal(0, 5, (len(video), 2)), 2, 0)
    shift = partial(ndimage.shift, order=1, mode="nearest")
    return np.array([shift(frame, step) for frame, step in zip(video, path, strict=True)])


def add_idle_frames(video, idle_count):
    padded = video[[0] * idle_count + list(range(len(video))) + [-1] * idle_count]
    noise = np.random.default_rng(0).integers(-1, 2, padded.shape)
    return np.clip(padded + noise, 0, 255).astype(np.uint8)


DISTRACTORS = {
    "screen in a corner": partial(add_screen, x=330, y=5, side=60),
    "screen at the side": partial(add_screen, x=30, y=120, side=30),
    "fast clock": partial(add_clock, x=200, y=250, period=1),
    "slow clock": partial(add_clock, x=290, y=130, period=25),
    "passer-by above": partial(add_passer_by, y=5, height=40),
    "passer-by below": partial(add_passer_by, y=200, height=60),
}


@pytest.mark.parametrize("action", ["box", "jack", "walk"])
@pytest.mark.parametrize("distractor", DISTRACTORS)
def test_window_ignores_distractors(clips, action, distractor):
    scene = embed_in_wide_scene(clips[action])
    assert_similar_windows(
        crop_clip(DISTRACTORS[distractor](scene)), crop_clip(scene), tolerance=0.05
    )


@pytest.mark.parametrize("distractor", ["screen in a corner", "fast clock", "passer-by below"])
def test_distractors_inside_window_are_suppressed(clips, distractor):
    scene = embed_in_wide_scene(clips["jack"])
    clean, perturbed = (
        fit_transform_clip(FigureCrop((70, 100), margin=1000, normalize=False), video)
        for video in (scene, DISTRACTORS[distractor](scene))
    )
    assert np.abs(np.diff(perturbed - clean, axis=0)).max() < 0.05
    assert np.abs(np.diff(perturbed, axis=0)).max() > 0.1


@pytest.mark.parametrize("action", ["jack", "walk"])
def test_window_is_robust_to_wide_scene(clips, action):
    video = clips[action]
    assert_similar_windows(crop_clip(embed_in_wide_scene(video)), crop_clip(video), (100, 60), 0.2)


def test_crop_preserves_aspect_ratio_in_portrait_video():
    y, x = np.ogrid[:200, :90]
    discs = [np.hypot(x - 45, y - 100 - 25 * np.sin(t)) < 35 for t in range(20)]
    frame = (
        fit_transform_clip(FigureCrop(64), np.array(discs) + 0.2 * make_texture((200, 90)))[0] > 0.5
    )
    assert abs(frame.any(0).sum() - frame.any(1).sum()) <= 1


@pytest.mark.parametrize("bars", [((0, 0), (90, 90)), ((25, 40), (0, 0)), ((8, 8), (30, 30))])
def test_crop_excludes_letterbox_bars(clips, bars):
    clean, perturbed = crop_clip(clips["walk"]), crop_clip(np.pad(clips["walk"], ((0, 0), *bars)))
    np.testing.assert_allclose(perturbed, clean, atol=1e-4)
    np.testing.assert_allclose(
        perturbed.track[:, 1::-1] - clean.track[:, 1::-1] - np.array(bars)[:, 0], 0, atol=1e-6
    )


def test_crop_ignores_telemetry_rows_and_hot_pixels(clips, rng):
    thermal = clips["box"] + np.uint16(30_000)
    thermal[:, 5, 5] = 65_535
    telemetry = np.broadcast_to(rng.integers(0, 9000, (2, 160), np.uint16), (len(thermal), 2, 160))
    perturbed = crop_clip(np.concatenate([thermal, telemetry], 1))
    assert np.abs(np.asarray(perturbed) - np.asarray(crop_clip(clips["box"]))).mean() < 0.02


@pytest.mark.parametrize(
    "convert",
    [np.uint16, np.int32, lambda v: v + np.uint16(30_000), lambda v: v * 1e-6, lambda v: v - 300.0],
)
def test_crop_is_invariant_to_dtype_and_range(clips, convert):
    clean, perturbed = crop_clip(clips["box"]), crop_clip(convert(clips["box"]))
    np.testing.assert_allclose(perturbed.track, clean.track, atol=0.05)
    np.testing.assert_allclose(perturbed, clean, atol=0.01)


@pytest.mark.parametrize("floor_contrast", [0, 0.3])
@pytest.mark.parametrize("speed", [0.1, 0.3, 4])
def test_window_tracks_small_subject(floor_contrast, speed, rng):
    path = np.column_stack([200 + speed * np.arange(60), np.full(60, 330)])
    video = np.repeat(
        200 - 100 * floor_contrast * make_texture((480, 640))[None].astype(np.float32), 60, 0
    )
    y, x = np.ogrid[320:340, :640]
    for frame, (left, top) in zip(video, path, strict=True):
        frame[320:340] -= 120 * np.clip(3 - np.hypot((x - left) / 2, y - top), 0, 1)
    windows = crop_clip(video.astype(np.uint8) + rng.integers(0, 4, video.shape, np.uint8)).track
    assert len(windows) > 40
    assert windows[:, 2].max() < 80
    assert np.abs(compute_centres(windows)[len(windows) // 2] - path[30]).max() < 12


def test_crop_removes_camera_shake(clips):
    video = embed_in_wide_scene(clips["box"]) * (0.7 + 0.3 * make_texture((280, 400), sigma=3))
    assert_similar_windows(crop_clip(add_camera_shake(video)), crop_clip(video))
    flow_pipeline = make_pipeline(FigureCrop(64), OpticalFlowVNMF("fast"))
    assert np.median(np.abs(fit_transform_clip(flow_pipeline, add_camera_shake(video)))) < 0.05
    assert (
        np.median(np.abs(fit_transform_clip(flow_pipeline[1:], add_camera_shake(video)[:4]))) > 0.2
    )


def test_crop_removes_flicker(clips):
    gains = 0.8 + 0.2 * np.sin(np.arange(40))[:, None, None]
    clean, perturbed = crop_clip(clips["box"]), crop_clip(gains * clips["box"])
    assert_similar_windows(perturbed, clean, tolerance=0.03)
    assert np.abs(np.asarray(perturbed) - np.asarray(clean)).mean() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize("idle_count", [50, 700])
def test_trim_keeps_only_event_in_long_clip(clips, idle_count):
    video = add_clock(add_idle_frames(clips["jack"], idle_count), 2, 2, 25)
    perturbed = crop_clip(video)
    assert np.isin(idle_count + np.arange(2, 38), perturbed.frame_numbers).all()
    assert len(perturbed) < 60
    assert_similar_windows(perturbed, crop_clip(clips["jack"]))


def test_trim_keeps_all_frames_of_static_clip(clips):
    assert len(crop_clip(add_idle_frames(clips["box"][:1], 30))) == 61


def test_trim_drops_duplicate_frames(clips):
    perturbed = crop_clip(Clip(np.repeat(clips["walk"][::2], 2, 0), fps=25))
    assert perturbed.frame_numbers[:20].tolist() == list(range(0, 40, 2))


@pytest.mark.slow
def test_predictions_are_robust_to_combined_perturbations():
    videos, y, groups = make_actions(4, actions=["walk", "jack", "bend"], frame_shape=FRAME_SHAPE)
    model = make_two_stream(random_state=0).fit(videos[:9], y[groups < 3])
    scenes = (embed_in_wide_scene(add_idle_frames(video, 40)) for video in videos[9:])
    perturbed = [add_screen(scene, 330, 5, 60).astype(np.uint16) for scene in scenes]
    assert model.predict(perturbed).tolist() == y[9:].tolist()
