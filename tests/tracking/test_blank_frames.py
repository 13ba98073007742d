"""FigureCrop ignores blank frames and undoes fades, but keeps a scene that is merely empty."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_vnmf import Clip, FigureCrop
from sklearn_vnmf.datasets import make_actions
from sklearn_vnmf.tracking.blank_frames import repair_blank_frames


@pytest.fixture(scope="module")
def video():
    return make_actions(1, actions=["box"])[0][0]


def crop_clip(clip, **options):
    return FigureCrop(32, **options).fit_transform([clip])[0, 0]


def repair_video(frames):
    repaired, is_blank = repair_blank_frames(list(frames), np.arange(len(frames)) / 25)
    return np.array(repaired), is_blank


def make_silhouette_video(left_edges):
    frames = np.zeros((len(left_edges), 48, 64), np.uint8)
    for frame, left in zip(frames, left_edges, strict=True):
        frame[10:40, max(left, 0) : max(left + 14, 0)] = 255
    return frames


@pytest.mark.parametrize("index", [0, 20, 40])
@pytest.mark.parametrize(
    ("dtype", "scale", "offset", "level", "noise"),
    [
        (np.uint8, 1, 0, 0, 0),
        (np.uint8, 1, 0, 255, 0),
        (np.uint8, 1, 0, 120, 3),
        (np.uint16, 1, 30_000, 0, 0),
        (np.float32, 1 / 255, 0, 0.06, 0.01),
    ],
)
def test_crops_do_not_depend_on_blank_frames(index, dtype, scale, offset, level, noise, video, rng):
    clean = (video.astype(float) * scale + offset).astype(dtype)
    blank_frames = rng.normal(level, noise, (2, *clean.shape[1:])).astype(dtype)
    actual = crop_clip(np.concatenate([clean[:index], blank_frames, clean[index:]]))
    assert not np.isin([index, index + 1], actual.frame_numbers).any()
    assert_allclose(actual, crop_clip(clean), atol=0.08 if index == 20 else 1e-3)


@pytest.mark.parametrize("level", [0, 255])
@pytest.mark.parametrize("is_silhouette", [False, True])
def test_repair_undoes_fades(level, is_silhouette, video):
    clean = make_silhouette_video(range(5, 45)) if is_silhouette else video
    opacity = np.interp(range(40), (0, 8, 31, 39), (0, 1, 1, 0))[:, None, None]
    repaired, is_blank = repair_video(np.rint(opacity * clean + (1 - opacity) * level))
    assert np.flatnonzero(is_blank).tolist() == [0, 1, 38, 39]
    assert np.abs(repaired - clean)[~is_blank].mean((1, 2)).max() < 3


def test_repair_detects_white_frames_inside_bars(video):
    frames = np.concatenate([np.full_like(video[:2], 255), video])
    _, is_blank = repair_video(np.pad(frames, ((0, 0), (15, 15), (0, 0))))
    assert np.flatnonzero(is_blank).tolist() == [0, 1]


def test_repair_detects_black_frames_before_silhouette():
    _, is_blank = repair_video(make_silhouette_video([-99, -99, *range(10, 40)]))
    assert np.flatnonzero(is_blank).tolist() == [0, 1]


@pytest.mark.parametrize("case", ["entry", "fast entry", "blinking", "dim", "black"])
def test_repair_keeps_valid_frames_of_low_contrast(case, video):
    frames = {
        "entry": make_silhouette_video(range(-20, 70)),
        "fast entry": make_silhouette_video(range(-26, 80, 4)),
        "blinking": make_silhouette_video([20, 20, -99, -99] * 6),
        "dim": np.concatenate([video // 8, video[:5]]),
        "black": 0 * video,
    }[case]
    repaired, is_blank = repair_video(frames)
    assert not is_blank.any()
    assert_array_equal(repaired, frames)


def test_untrimmed_crop_repeats_nearest_valid_frame(video):
    cropped = crop_clip(np.concatenate([0 * video[:2], video]), trim=False)
    expected = np.asarray(crop_clip(video, trim=False))[[0, 0, *range(40)]]
    assert_allclose(cropped, expected, atol=1e-3)
    assert_array_equal(pickle.loads(pickle.dumps(cropped)), cropped)


def test_blank_interval_does_not_widen_value_range(video):
    frames = video + np.uint16(30_000)
    cropped = crop_clip(Clip(np.concatenate([0 * frames, 0 * frames, frames])), stretch=1.6)
    assert cropped.frame_numbers[0] >= 80
    assert np.ptp(np.asarray(cropped)) > 0.9
