from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import sklearn_vnmf as sv
from sklearn_vnmf.datasets import make_actions
from tests.classification.helpers import CLIPS, LABELS, make_single_stream_pipeline
from tests.helpers import make_texture

pytestmark = pytest.mark.slow

SEGMENTER_DIRECTORY = Path(__file__).parents[1] / "saved" / "format2"


def test_label_timeline_recovers_concatenated_clips(model):
    clips, _, _ = make_actions(4, actions=model.classes_, n_frames=50, frame_shape=(60, 80))
    box, walk, wave = clips[9:]
    pause = np.repeat(box[-1:], 75, 0)
    segments = sv.label_timeline(model, np.concatenate([box, pause, wave, walk, box]))
    assert [s.label for s in segments] == ["box", None, "wave2", "walk", "box"]
    assert [s.start for s in segments] == [0, *(s.end for s in segments[:-1])]
    assert [s.end for s in segments] == pytest.approx([2, 5, 7, 9, 11], abs=0.5)


@pytest.mark.parametrize("is_calibrated", [False, True])
def test_label_timeline_predicts_static_class(is_calibrated):
    clips, y, groups = make_actions(5, actions=["box", "jack"], n_frames=24, frame_shape=(60, 80))
    static_clips = [np.repeat(clip[:1], 24, 0) for clip in clips[::2]]
    X_train, y_train = clips[:8] + static_clips[:4], [*y[:8], *["rest"] * 4]
    model = sv.make_two_stream(random_state=0)
    if is_calibrated:
        model = sv.calibrate(model, X_train, y_train, [*groups[:8], *range(4)])
    else:
        model.fit(X_train, y_train)
    recording = np.concatenate([clips[8]] * 2 + [static_clips[4]] * 2 + [clips[9]] * 2)
    assert [s.label for s in sv.label_timeline(model, recording)] == ["box", "rest", "jack"]


@pytest.mark.parametrize("n_frames", [1, 2, 129])
def test_label_timeline_gives_no_label_to_static_scene(model, n_frames, rng):
    video = make_texture((40, 50)) + rng.normal(0, 0.01, (n_frames, 40, 50))
    assert [s.label for s in sv.label_timeline(model, video)] == [None]


def test_label_timeline_confidence_matches_binary_logistic_regression():
    classifier = sv.SoftmaxClassifier(LogisticRegression())
    model = make_single_stream_pipeline(classifier).fit(CLIPS, LABELS)
    (segment,) = sv.label_timeline(model, CLIPS[0], window=1, step=1)
    features = model[:-1].transform(CLIPS[:1])
    expected = model[-1].estimator_.predict_proba(features).max()
    assert segment.confidence == pytest.approx(expected, abs=1e-5)


def test_label_timeline_ignores_window_and_step_for_segmenter():
    segmenter = sv.load_model(SEGMENTER_DIRECTORY / "segmenter.vnmf")
    recording = SEGMENTER_DIRECTORY / "recording.mkv"
    actual = sv.label_timeline(segmenter, recording, window=1, step=0.5)
    assert [s[:3] for s in actual] == [s[:3] for s in segmenter.predict([recording])[0]]
