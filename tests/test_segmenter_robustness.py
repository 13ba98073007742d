"""Small cases of the conditions in benchmarks/robustness.py, on simulated recordings."""

import numpy as np
import pytest

import sklearn_vnmf as sv
from benchmarks.recording_changes import (
    SCENE_CHANGES,
    make_plate,
    render_empty_arena,
    render_timeline,
)
from sklearn_vnmf import metrics
from sklearn_vnmf.datasets import make_recordings
from sklearn_vnmf.tracking import scene_sequence
from tests.helpers import make_panning_video

pytestmark = pytest.mark.slow

SEED = 1000
TIMELINE = [(1, 4.5, "walk"), (6.5, 10, "crouch"), (12, 15, "box"), (17, 20.5, "jack")]


@pytest.fixture(scope="module")
def segmenter():
    X, y, _ = make_recordings(4, seconds=30, figure_scale=0.3)
    return sv.make_segmenter(random_state=0).set_params(bouts__n_landmarks=200).fit(X, y)


@pytest.fixture(scope="module")
def frames():
    return render_timeline(TIMELINE, 22, SEED)


def assert_accurate_and_calibrated(segmenter, frames, expected, min_accuracy=0.9):
    (timeline,) = segmenter.predict([sv.Clip(frames, fps=10)])
    accuracy = metrics.frame_accuracy(expected, timeline, duration=len(frames) / 10)
    durations = [segment.end - segment.start for segment in timeline]
    assert accuracy > min_accuracy
    assert np.average([s.confidence for s in timeline], weights=durations) > accuracy - 0.1


@pytest.mark.parametrize("change", [name for name in SCENE_CHANGES if name != "noisy infrared"])
def test_scene_change_keeps_accuracy(segmenter, frames, change):
    assert_accurate_and_calibrated(segmenter, SCENE_CHANGES[change](frames), TIMELINE, 0.88)


def test_rest_over_several_intervals_is_background(segmenter, monkeypatch):
    monkeypatch.setattr(scene_sequence, "_INTERVAL_FRAMES", 150)
    frames = render_timeline(TIMELINE[:1], 60, SEED)
    assert_accurate_and_calibrated(segmenter, frames, TIMELINE[:1], 0.98)


def test_static_behaviour_survives_change_of_light(segmenter):
    timeline = [(1, 4, "walk"), (5, 30, "crouch")]
    frames = SCENE_CHANGES["lamp"](render_timeline(timeline, 30, SEED))
    assert_accurate_and_calibrated(segmenter, frames, timeline)


@pytest.mark.parametrize("label", ["walk", "box", "jack", "crouch"])
def test_recording_of_single_behaviour_keeps_its_label(segmenter, label):
    frames = render_timeline([(-1, 13, label)], 12, SEED)
    assert_accurate_and_calibrated(segmenter, frames, [(0, 12, label)])


def test_empty_arena_is_background(segmenter, frames):
    empty = render_empty_arena(12, SEED)
    shifted = [(start + 12, end + 12, label) for start, end, label in TIMELINE]
    assert_accurate_and_calibrated(segmenter, np.concatenate([empty, frames, empty]), shifted, 0.96)
    assert_accurate_and_calibrated(segmenter, empty, [(0, 12, None)], 0.99)


def test_two_black_frames_are_bridged_and_blackout_is_unscored(segmenter, frames):
    frames = frames.copy()
    frames[:2] = frames[80:82] = 0
    assert_accurate_and_calibrated(segmenter, frames, TIMELINE)
    frames[120:150] = 0
    with pytest.warns(UserWarning, match="image is blank"):
        (timeline,) = segmenter.predict([sv.Clip(frames, fps=10)])
    (span,) = [segment[:2] for segment in timeline if segment.label == sv.UNSCORED]
    assert span == pytest.approx((12, 15), abs=0.25)


def test_plate_of_several_arenas_is_unscored(segmenter):
    with pytest.warns(UserWarning, match="several subjects"):
        (timeline,) = segmenter.predict([sv.Clip(make_plate(12, SEED), fps=10)])
    assert [segment.label for segment in timeline] == [sv.UNSCORED]


def test_excerpt_agrees_with_whole_recording(segmenter, frames):
    whole, excerpt = segmenter.predict([sv.Clip(frames, fps=10), sv.Clip(frames[70:160], fps=10)])
    expected = [
        (max(s.start - 7, 0), min(s.end - 7, 9), s.label)
        for s in whole
        if s.end > 7 and s.start < 16
    ]
    assert metrics.frame_accuracy(expected, excerpt) > 0.9


def test_footage_of_another_kind_is_unscored(segmenter):
    frames = np.uint8(255 * make_panning_video((0.7, 0.2), 80, (96, 128)))
    with pytest.warns(UserWarning, match="100.0% of clip 0 is UNSCORED"):
        segmenter.predict([sv.Clip(frames, fps=10)])
