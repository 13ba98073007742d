import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import sklearn_vnmf as sv
from sklearn_vnmf import metrics
from sklearn_vnmf.datasets import load_recordings, make_recordings, write_annotations
from tests.helpers import write_video

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def recordings():
    return make_recordings(4, actions=["walk", "box", "crouch"], seconds=20, frame_shape=(60, 80))


@pytest.fixture(scope="module")
def segmenter(recordings):
    X, y, _ = recordings
    return sv.make_segmenter(random_state=0).fit(X[:3], y[:3])


def test_segmenter_generalizes_to_new_subject(segmenter, recordings):
    X, y, _ = recordings
    (timeline,) = segmenter.predict(X[3:])
    assert segmenter.classes_.tolist() == ["box", "crouch", "walk"]
    assert metrics.bout_f1(y[3], timeline) > 0.85
    assert [s.start for s in timeline] + [20] == [0] + [s.end for s in timeline]
    assert all(0 < segment.confidence < 1 for segment in timeline)


def test_saved_model_predicts_regions_from_table(segmenter, recordings, tmp_path):
    X, y, _ = recordings
    video = write_video(tmp_path / "two.mkv", np.dstack([X[2].source, X[3].source]), fps=10)
    halves = [sv.Clip(video, region=(x, 0, 80, 60)) for x in (0, 80)]
    write_annotations(tmp_path / "scored.csv", y[2:], halves)
    regions, timelines, _ = load_recordings(tmp_path / "scored.csv")
    sv.save_model(segmenter, tmp_path / "model.vnmf")
    predicted = sv.load_model(tmp_path / "model.vnmf").predict(regions)
    assert metrics.frame_accuracy(timelines, y[2:]) == 1
    assert metrics.frame_accuracy(segmenter.predict(X[2:]), predicted) > 0.995


def test_black_and_noise_videos_are_unscored(segmenter, rng):
    noise = rng.integers(0, 200, (100, 60, 80), np.uint8)
    for video in noise, 0 * noise, 0 * noise[:1]:
        with pytest.warns(UserWarning, match="100.0% of clip 0 is UNSCORED"):
            (timeline,) = segmenter.predict([sv.Clip(video, fps=10)])
        assert [segment.label for segment in timeline] == [sv.UNSCORED]


def test_frozen_standing_subject_is_background(segmenter, recordings, rng):
    frozen = np.repeat(recordings[0][3].source[:1], 100, axis=0)
    videos = frozen, frozen + rng.integers(0, 4, frozen.shape, np.uint8)
    for timeline in segmenter.predict([sv.Clip(video, fps=10) for video in videos]):
        assert [segment.label for segment in timeline] == [None]


def test_label_timeline_returns_prediction_of_segmenter(segmenter, recordings):
    video = recordings[0][3]
    assert sv.label_timeline(segmenter, video) == segmenter.predict([video])[0]


@pytest.mark.parametrize("fps", [1, 3])
def test_timeline_ends_with_recording_at_any_frame_rate(recordings, fps):
    X, y, _ = recordings
    classifier = sv.BoutClassifier(n_landmarks=10, unfamiliar="background")
    model = make_pipeline(sv.ArenaCrop(16, fps=fps), sv.Posture(), classifier).fit(X[:2], y[:2])
    assert max(segment.end for segment in model.predict(X[3:])[0]) == pytest.approx(20)
