import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import sklearn_vnmf as sv
from sklearn_vnmf.classification.novelty_detection import estimate_distance_limit
from sklearn_vnmf.datasets import make_actions
from tests.classification.helpers import CLIPS, LABELS
from tests.helpers import make_panning_video


@pytest.fixture(scope="module")
def dataset():
    return make_actions(10, actions=["box", "walk", "wave2"], n_frames=24, frame_shape=(60, 80))


@pytest.mark.slow
@pytest.mark.parametrize("dynamics", [False, True])
def test_label_clips_rejects_outliers_and_accepts_new_groups(dynamics, dataset, rng):
    clips, y, groups = dataset
    pipeline = sv.make_two_stream(dynamics=dynamics, random_state=0)
    model = sv.calibrate(pipeline, clips[:15], y[:15], groups[:15])
    background = np.clip(np.median(clips[16], 0) + rng.normal(0, 1, clips[16].shape), 0, 255)
    outliers_by_reason = {
        "blank": 0 * clips[15],
        "nothing moves": np.repeat(clips[15][:1], 24, 0),
        "nothing moves in it": background.astype(np.uint8),
    }
    if not dynamics:  # Temporal means do not separate this clip from the training clips.
        noisy_pan = rng.random((24, 60, 80)) / 2 + make_panning_video((2, 1), 24, (60, 80))
        outliers_by_reason["like no training clip"] = noisy_pan
    outliers = list(outliers_by_reason.values())
    for reason, answer in zip(outliers_by_reason, sv.label_clips(model, outliers), strict=True):
        assert answer.label is None
        assert np.isnan(answer.confidence)
        assert reason in answer.doubt
    if not dynamics:
        assert_allclose(model.predict_proba(outliers), 1 / 3, atol=1e-6)
    assert set(model.predict(outliers)) <= set(y)
    assert sum(answer.label is not None for answer in sv.label_clips(model, clips[15:])) >= 14


def test_label_clips_rejects_static_clip_when_crop_is_not_first_step():
    stages = sv.Stage(), sv.FigureCrop(24), sv.ComplexCellPooling(3), sv.FrameClassifier()
    model = sv.calibrate(make_pipeline(*stages), CLIPS, LABELS)
    assert sv.label_clips(model, [CLIPS[0][[0] * 8]])[0].label is None


@pytest.mark.slow
def test_label_clips_accepts_class_with_one_training_clip():
    clips, y, _ = make_actions(56, actions=["walk", "jack"], n_frames=25, frame_shape=(48, 64))
    train = [*range(0, 100, 2), 1]
    model = sv.calibrate(sv.make_two_stream(random_state=0), [clips[i] for i in train], y[train])
    assert [answer.label for answer in sv.label_clips(model, clips[100:])] == y[100:].tolist()


@pytest.mark.parametrize("n_samples", [6, 20, 200])
def test_distance_limit_covers_planted_distribution(n_samples, rng):
    limits = [estimate_distance_limit(rng.lognormal(0, 0.3, n_samples)) for _ in range(200)]
    coverage = np.mean(rng.lognormal(0, 0.3, (1000, 1)) <= limits)
    assert 0.98 < coverage < 0.9999


def test_log_odds_shrink_to_zero_at_distance_limit():
    model = sv.SoftmaxClassifier(distance_limit=10, distance="last column")
    model.fit([[0, 0], [1, 0]], ["a", "b"])
    X = [[1, distance] for distance in (0, 7, 8.5, 10, 50)]  # All rows have the same margins.
    probabilities = model.predict_proba(X)
    log_odds = np.log(probabilities[:, 1] / probabilities[:, 0])
    assert_allclose(log_odds / log_odds[0], [1, 1, 0.5, 0, 0], atol=1e-6)
    assert set(model.predict(X)) == {"b"}
