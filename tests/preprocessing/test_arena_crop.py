import numpy as np
import pytest
from PIL import Image

import sklearn_vnmf as sv
from benchmarks.recording_changes import SCENE_CHANGES
from sklearn_vnmf.datasets import make_recordings
from sklearn_vnmf.tracking import scene_sequence
from tests.helpers import make_texture


@pytest.mark.slow
def test_window_follows_small_subject_and_stays_while_it_rests(monkeypatch):
    monkeypatch.setattr(scene_sequence, "_INTERVAL_FRAMES", 100)
    positions = np.concatenate([np.linspace(10, 130, 80), np.full(320, 130)]).astype(int)
    video = np.full((400, 120, 160), 60, np.uint8)
    video[:, :6] = 200
    for frame, x in zip(video, positions, strict=True):
        frame[70:78, x : x + 16] = 220
    crop = sv.ArenaCrop(32)
    cropped = crop.fit_transform([sv.Clip(video, fps=10)])
    track = cropped[0, 0].track
    assert 16 < 160 * crop.window_ < 55
    np.testing.assert_allclose((track[:, 0] + track[:, 2] / 2)[5:], positions[5:] + 8, atol=2.5)
    assert cropped[0, 0][-1][16, 16] == pytest.approx(220 / 255, abs=0.01)
    assert cropped[0, 0].in_color(48)[:2].shape == (2, 48, 48, 3)
    root_areas = np.asarray(sv.Posture().fit_transform(cropped)[0, 0])[:, 0]
    assert 160 * root_areas[-1] == pytest.approx(np.sqrt(16 * 8), rel=0.2)
    assert sv.ArenaCrop(window=None).fit_transform([video])[0, 0].track[0].tolist() == [
        0,
        0,
        160,
        120,
    ]


def test_two_alternating_subjects_keep_whole_frame():
    video = np.zeros((200, 120, 160), np.uint8)
    for t, frame in enumerate(video):
        for x, y in (10, 5 + min(t, 100)), (140, 5 + max(t - 100, 0)):
            frame[y : y + 10, x : x + 10] = 200
    assert sv.ArenaCrop().fit([sv.Clip(video[:, :, :80], fps=10)]).window_ is not None
    assert sv.ArenaCrop().fit([sv.Clip(video, fps=10)]).window_ is None


@pytest.mark.slow
@pytest.mark.parametrize("region", [None, (4, 2, 156, 118)])
def test_boxes_select_subject(region, monkeypatch):
    monkeypatch.setattr(scene_sequence, "_INTERVAL_FRAMES", 40)
    video = np.zeros((100, 120, 160), np.uint8)
    boxes = np.array([(10.0 + t, 20, 10, 10) for t in range(100)])
    for t, frame in enumerate(video):
        frame[20:30, 10 + t : 20 + t] = frame[80:110, 120 - t : 150 - t] = 200
    boxes_with_gap = np.where(np.arange(100)[:, None] == 50, np.nan, boxes)
    cropped = sv.ArenaCrop().fit_transform(
        [sv.Clip(video, fps=10, boxes=boxes_with_gap, region=region)]
    )
    track = cropped[0, 0].track
    np.testing.assert_allclose(track[:, :2] + track[:, 2:] / 2, boxes[:, :2] + 5, atol=2)
    np.testing.assert_allclose(track[:, 2:], 17, rtol=0.1)
    root_areas = np.asarray(sv.Posture().fit_transform(cropped)[0, 0])[:, 0]
    assert 160 * np.median(root_areas) == pytest.approx(10, rel=0.2)


def make_resting_subject_video():
    arena = (60 + 60 * make_texture((60, 80))).astype(np.uint8)
    video = np.repeat(arena[None], 30, 0)
    video[:, 20:30, 50:56] = 230
    return arena, video


@pytest.mark.parametrize("as_file", [False, True])
def test_empty_arena_image_reveals_subject_that_never_moves(as_file, tmp_path):
    arena, video = make_resting_subject_video()
    clips = [sv.Clip(video, fps=10), sv.Clip(video, fps=10, region=(40, 10, 40, 40))]
    assert not sv.ArenaCrop(window=0.3).fit_transform(clips)[0, 0].description.subject_count.any()
    image = (0.8 * arena).astype(np.uint8)
    if as_file:
        Image.fromarray(image).save(image := tmp_path / "arena.png")
    for cropped in sv.ArenaCrop(window=0.3, empty_arena=image).fit_transform(clips)[:, 0]:
        assert (cropped.description.subject_count == 1).all()
        np.testing.assert_allclose(
            cropped.track[0, :2] + cropped.track[0, 2:] / 2, (53, 25), atol=1
        )


def test_empty_arena_of_other_size_is_rejected():
    arena, video = make_resting_subject_video()
    with pytest.raises(ValueError, match=r"empty_arena has shape \(30, 80\).*clip 0"):
        sv.ArenaCrop(empty_arena=arena[:30]).fit_transform([video])


@pytest.mark.slow
@pytest.mark.parametrize("window", [None, 0.5])
def test_recomputed_crops_equal_stored_ones_and_omit_distractor(window):
    (clip,), _, _ = make_recordings(1, seconds=10, figure_scale=0.3, pauses=False)
    frames = SCENE_CHANGES["clock"](SCENE_CHANGES["lamp"](np.asarray(clip)).repeat(2, 0))
    cropped = sv.ArenaCrop(window=window, normalize=True).fit_transform([sv.Clip(frames, fps=10)])[
        0, 0
    ]
    stored, cropped.store = np.asarray(cropped), None
    np.testing.assert_allclose(cropped[::7], stored[::7], atol=1e-6)
    if window is None:
        assert stored[:90, 3:9, 18:24].std(0).max() < 0.03
