"""A calibrated model rejects clips of several actions, and labels long clips of one action."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import sklearn_vnmf as sv
from sklearn_vnmf.datasets import make_actions
from sklearn_vnmf.features.active_duration import compute_active_duration

pytestmark = pytest.mark.slow

ACTIONS = ["box", "jack", "wave2"]


@pytest.fixture(scope="module")
def dataset():
    return make_actions(6, actions=ACTIONS, n_frames=30, frame_shape=(60, 80))


@pytest.fixture(scope="module")
def model(dataset):
    clips, y, groups = dataset
    return sv.calibrate(sv.make_two_stream(random_state=0), clips[:15], y[:15], groups[:15])


@pytest.fixture(scope="module")
def long_videos():
    return make_actions(1, actions=ACTIONS, n_frames=150, frame_shape=(60, 80), random_state=1)[0]


def test_active_duration_excludes_trimmed_intervals():
    times = np.arange(40) / 10
    assert compute_active_duration(times) == pytest.approx(4)
    assert compute_active_duration(times + 60 * (times > 2)) == pytest.approx(4, abs=0.25)
    assert compute_active_duration(times[:1]) == 0


def test_long_clip_of_several_actions_is_rejected(model, long_videos):
    video = np.concatenate(long_videos)
    assert model[-1].duration_limit == pytest.approx(1.5 * 1.2 + 0.5)
    assert_allclose(model.predict_proba([video]), 1 / 3, atol=1e-6)
    [answer] = sv.label_clips(model, [video])
    assert answer.label is None
    assert "far longer" in answer.doubt
    assert "different labels" in answer.doubt
    assert "label_timeline" in answer.doubt


def test_two_actions_within_duration_limit_are_rejected(model, long_videos):
    model = copy.deepcopy(model).set_params(svc__duration_limit=np.inf)
    video = np.concatenate([long_videos[0][:45], long_videos[1][:45]])
    [answer] = sv.label_clips(model, [video])
    assert answer.label is None
    assert "several actions" in answer.doubt


def test_long_clip_of_one_action_keeps_label(model, long_videos):
    X = pd.DataFrame({"video": list(map(sv.Clip, long_videos))})
    answers = sv.label_clips(model, X)
    assert [answer.label for answer in answers] == ACTIONS
    assert min(answer.confidence for answer in answers) > 0.6


def test_idle_time_does_not_count_towards_duration(model, dataset):
    video = dataset[0][16][[0] * 200 + list(range(30)) + [29] * 200]
    assert model.predict_proba([video]).max() > 0.6
    assert sv.label_clips(model, [video])[0].label == "jack"


def test_label_timeline_accepts_window_beyond_duration_limit(model, long_videos):
    assert [bout.label for bout in sv.label_timeline(model, long_videos[1], window=5, step=2)] == [
        "jack"
    ]


def test_model_without_duration_column_rejects_long_clip(dataset, long_videos):
    clips, y, _ = dataset
    pipeline = sv.make_two_stream(dynamics=True, random_state=0)
    model = sv.calibrate(pipeline, clips[:12], y[:12], n_folds=2)
    [answer] = sv.label_clips(model, [np.concatenate(long_videos)])
    assert answer.label is None
    assert "far longer" in answer.doubt
