import pickle

import numpy as np
import pytest
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sklearn_vnmf import Clip, ComplexCellPooling, FigureCrop, TemporalPooling
from sklearn_vnmf.datasets import make_actions
from tests.helpers import fit_transform_clip, make_moving_patch_video, make_texture, write_video

LINEAR_PATH = np.array([(5 + 3 * t, 40) for t in range(30)])


def compute_track(clip, **options):
    return FigureCrop(32, **options).fit_transform([clip])[0, 0].track


def contains_box(window, left, top, right, bottom):
    x, y, width, height = window.T
    return np.all((x <= left) & (y <= top) & (x + width >= right) & (y + height >= bottom))


def test_window_tracks_subject_smoothly():
    windows = compute_track(make_moving_patch_video(LINEAR_PATH))
    assert np.abs(windows[:, :2] + windows[:, 2:] / 2 - (LINEAR_PATH + 12)).max() < 3
    assert np.abs(np.diff(windows, 2, axis=0)).max() < 0.2
    assert 24 < windows[0, 2] < 45


def test_subject_is_detected_with_panning_camera():
    scene = make_texture((96, 200))
    video = np.array([scene[:, 2 * t : 2 * t + 128] for t in range(20)])
    video[:, 30:54, 70:94] = make_texture((24, 24), 1)
    windows = compute_track(video)
    assert contains_box(windows, 72, 32, 92, 52)
    assert windows[0, 2] < 70


def test_window_contains_body_on_uniform_background():
    video = np.zeros((20, 96, 128))
    video[:, 30:80, 60:70] = 1
    for t, frame in enumerate(video):
        frame[32 + 2 * (t % 5) : 36 + 2 * (t % 5), 70:85] = 1
    windows = compute_track(video)
    assert np.ptp(windows, axis=0).max() == 0
    assert contains_box(windows, 60, 31, 85, 79)
    assert windows[0, 2] < 80


def test_window_contains_both_partners():
    left, right = ([(x + t % 4, 30) for t in range(16)] for x in (40, 90))
    video = np.maximum(*(make_moving_patch_video(path, (96, 200), 16) for path in (left, right)))
    assert contains_box(compute_track(video), 41, 31, 108, 45)


@pytest.mark.parametrize("noise", [0, 0.01, 1], ids=["static", "weak noise", "strong noise"])
def test_window_is_full_frame_without_subject(noise, rng):
    video = make_texture((40, 60)) + noise * rng.random((8, 40, 60))
    assert (compute_track(video) == (0, 0, 60, 40)).all()


@pytest.mark.parametrize("shape", [(1, 40, 60), (2, 40, 60), (9, 1, 50), (20, 5, 2), (1, 1, 1)])
@pytest.mark.parametrize("fps", [0.01, 500])
def test_crop_accepts_minimal_shapes_and_extreme_fps(shape, fps, rng):
    frames = fit_transform_clip(FigureCrop(8), Clip(1.0 * (rng.random(shape) > 0.9), fps=fps))
    assert frames.shape[1:] == (8, 8)
    assert 0 <= frames.min() <= frames.max() <= 1


def test_trim_keeps_frames_before_exit_and_after_reentry():
    outbound_path = [(5 * t, 40) for t in range(30)]
    video = make_moving_patch_video(
        outbound_path + [(150, 40)] * 25 + outbound_path[::-1], (96, 180)
    )[..., :128]
    kept_indices = FigureCrop(8).fit_transform([video])[0, 0].frame_numbers
    assert np.isin([*range(20), *range(65, 85)], kept_indices).all()
    assert 42 not in kept_indices


@pytest.mark.slow
def test_crop_is_robust_to_resolution():
    small, large = (
        fit_transform_clip(
            FigureCrop(32), make_actions(1, actions=["walk"], frame_shape=shape)[0][0]
        )
        for shape in [(120, 160), (600, 800)]
    )
    assert np.abs(small - large).mean() < 0.05


def test_window_tracks_subject_across_intervals():
    path = np.array([(5 + abs(t % 180 - 90), 40) for t in range(500)])
    windows = compute_track(make_moving_patch_video(path))
    assert np.abs(windows[:, :2] + windows[:, 2:] / 2 - (path + 12)).max() < 10


def test_fps_drops_frames_only_from_faster_clips():
    video = make_moving_patch_video(LINEAR_PATH)
    clips = [Clip(video, fps=50), Clip(video, fps=10)]
    fast, slow = FigureCrop(8, fps=25).fit_transform(clips)[:, 0]
    assert fast.frame_numbers.tolist() == list(range(0, 30, 2))
    assert len(slow) == 30


def test_boxes_and_masks_override_detection():
    video = make_moving_patch_video(LINEAR_PATH)
    boxes = np.array([(100.0 - t, 5, 10, 20) for t in range(30)])
    masks = np.zeros(video.shape, bool)
    for t, mask in enumerate(masks):
        mask[5:25, 100 - t : 110 - t] = True
    boxes[10:14] = np.nan
    expected = np.array([(95 - t, 5, 20, 20) for t in range(30)])
    for annotation in boxes, masks:
        np.testing.assert_allclose(
            compute_track(Clip(video, boxes=annotation), margin=0), expected, atol=0.05
        )
    assert np.allclose(compute_track(Clip(video, boxes=boxes[0]), margin=0), expected[0])


@pytest.mark.parametrize("boxes", [np.ones((3, 4)), [0, 0, 0, 5], np.full((30, 4), np.nan)])
def test_invalid_boxes_error_names_clip(boxes):
    with pytest.raises(ValueError, match="clip 1"):
        FigureCrop().transform(
            [
                make_moving_patch_video(LINEAR_PATH),
                Clip(make_moving_patch_video(LINEAR_PATH), boxes=boxes),
            ]
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"boxes": (0.2, 0.3, 0.5, 0.5)}, "fractions of the frame"),
        ({"boxes": (128, 10, 20, 20)}, "outside its frame"),
        ({"boxes": (5, 5, 20, 20), "region": (64, 0, 64, 96)}, "outside its frame"),
    ],
)
def test_crop_rejects_normalized_and_out_of_bounds_boxes(options, message):
    with pytest.raises(ValueError, match=message):
        compute_track(Clip(make_moving_patch_video(LINEAR_PATH), **options))


def test_region_equals_slice_with_track_in_source_coordinates():
    arena, other = (
        make_moving_patch_video(LINEAR_PATH),
        make_moving_patch_video(LINEAR_PATH[::-1], seed=3),
    )
    region_clip = Clip(np.concatenate([other, arena], 2), region=(128, 0, 128, 96))
    sliced, from_region = FigureCrop(32).fit_transform([arena, region_clip])[:, 0]
    np.testing.assert_array_equal(from_region, sliced)
    np.testing.assert_allclose(from_region.track - sliced.track, [(128, 0, 0, 0)] * 30)


def test_source_and_region_masks_give_same_track():
    video, masks = make_moving_patch_video(LINEAR_PATH), np.zeros((30, 96, 128), bool)
    masks[:, 40:60, 70:90] = masks[:, :5, :5] = True
    for annotation in masks, masks[:, 20:, 64:]:
        windows = compute_track(Clip(video, boxes=annotation, region=(64, 20, 64, 76)), margin=0)
        np.testing.assert_allclose(windows, [(70, 40, 20, 20)] * 30)


@pytest.mark.parametrize("focus", ["action", "motion"])
def test_large_margin_gives_full_frame(focus):
    assert (
        compute_track(make_moving_patch_video(LINEAR_PATH), margin=1000, focus=focus)
        == (0, 0, 128, 96)
    ).all()


def test_motion_focus_snaps_large_window_to_frame():
    video = make_moving_patch_video([(10 + t % 4, 8) for t in range(16)], (96, 128), 76)
    assert (compute_track(video, focus="motion")[:, 2:] == (128, 96)).all()
    assert (compute_track(video)[:, 2] == compute_track(video)[:, 3]).all()


def test_normalize_false_preserves_values():
    video = (200 * make_moving_patch_video(LINEAR_PATH)).astype(np.uint8)
    cropped = fit_transform_clip(FigureCrop((96, 128), margin=1000, normalize=False), video)
    np.testing.assert_allclose(cropped, video / 255, atol=1e-6)


def test_window_persists_while_subject_is_idle():
    steps = np.concatenate([np.ones(40), np.zeros(80), np.ones(40)])
    path = np.column_stack([5 + np.cumsum(2 * steps), np.full(160, 60)]).astype(int)
    video = Clip(make_moving_patch_video(path, (120, 200), 12), fps=10)
    windows = compute_track(video, trim=False, stretch=4, focus="motion")
    assert len(windows) == 160
    assert windows[:, 2].max() < 40
    assert np.abs(windows[:, :2] + windows[:, 2:] / 2 - (path + 6)).max() < 8


def test_recomputed_crops_equal_stored_crops():
    path = [(5 + abs(t % 180 - 90), 40) for t in range(60)]
    path = path[:1] * 70 + path
    cropped = FigureCrop(16, stretch=1).fit_transform([make_moving_patch_video(path)])[0, 0]
    assert 60 <= len(cropped) < 80
    unpickled = pickle.loads(pickle.dumps(cropped))
    np.testing.assert_array_equal(unpickled[40:50], cropped[40:50])
    np.testing.assert_array_equal(unpickled, cropped)


def test_cross_validation_preserves_boxes():
    video, y = np.zeros((3, 20, 40)), np.arange(8) % 2
    video[:, :, 20:] = 1
    clips = [Clip(video, boxes=(4 + 20 * label, 5, 10, 10)) for label in y]
    model = make_pipeline(FigureCrop(8), ComplexCellPooling(), TemporalPooling(), SVC())
    assert (cross_val_predict(model, clips, y, cv=2) == y).all()


def test_pickled_crop_excludes_pixels(tmp_path):
    path = write_video(
        tmp_path / "a.mkv", (255 * make_moving_patch_video(LINEAR_PATH)).astype(np.uint8)
    )
    cropped = FigureCrop().fit_transform([path])[0, 0]
    data = pickle.dumps(cropped)
    assert len(data) < 20_000
    np.testing.assert_array_equal(np.asarray(pickle.loads(data)), np.asarray(cropped))


@pytest.mark.parametrize(
    "parameters",
    [
        {"focus": "motion"},
        {"trim": False},
        {"normalize": False},
        {"margin": 0.3},
        {"smoothing": 1.0},
        {"stretch": 0.4},
        {"fps": 10},
    ],
    ids=str,
)
def test_parameter_changes_result(parameters):
    path = [(2, 4)] * 25 + [(2 + t * t // 20, 4) for t in range(30)]
    video = make_moving_patch_video(path, (48, 80), 32) * 0.5
    default_crops, changed_crops = (
        fit_transform_clip(FigureCrop(8, **options), video) for options in ({}, parameters)
    )
    assert not np.array_equal(default_crops, changed_crops)
