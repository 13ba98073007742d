import numpy as np
import pytest

import sklearn_vnmf as sv
from sklearn_vnmf import metrics
from sklearn_vnmf.segmentation import novelty
from sklearn_vnmf.segmentation.frame_scorer import FrameScores
from tests.segmentation.planted import (
    make_planted_dataset,
    make_planted_sequence,
    make_small_classifier,
)


@pytest.fixture(scope="module")
def dataset():
    return make_planted_dataset(4, noise=0.2)


@pytest.fixture(scope="module")
def classifier(dataset):
    X, y = dataset
    return make_small_classifier().fit(X[:3], y[:3])


def add_subject_count(clip, count):
    return clip.with_frames(np.asarray(clip), subject_count=count)


def get_unscored_spans(timeline):
    return [segment[:2] for segment in timeline if segment.label == sv.UNSCORED]


def test_unfamiliar_features_are_unscored_with_share_and_cause(classifier, dataset):
    features = dataset[0][3].source.copy()
    features[200:] = 8 * np.random.default_rng(0).standard_normal((200, 4))
    with pytest.warns(UserWarning, match=r"[56]\d\.\d% of clip 0 .* unlike the training data"):
        (timeline,) = classifier.predict([sv.Clip(features, fps=10)])
    ((start, end),) = get_unscored_spans(timeline)
    assert 16 < start < 21
    assert end == 40
    assert metrics.frame_accuracy(dataset[1][3], timeline) > 0.85


def test_unfamiliar_background_option_gives_low_confidence(dataset):
    X, y = dataset
    model = make_small_classifier(unfamiliar="background").fit(X[:3], y[:3])
    (((_, _, label, confidence),),) = model.predict([sv.Clip(X[3].source + 30, fps=10)])
    assert label is None
    assert confidence < 0.1


def test_quarter_frame_rate_is_unscored(classifier, dataset):
    clip = sv.Clip(dataset[0][3].source[::4], fps=2.5)
    with pytest.warns(UserWarning, match="100.0% .* frame rate"):
        assert get_unscored_spans(classifier.predict([clip])[0]) == [(0, 40)]
    with pytest.warns(UserWarning, match="frame rate"):
        assert np.isnan(classifier.predict_proba([clip])[0].probabilities).all()


def test_long_blank_interval_is_unscored_and_short_one_is_bridged(classifier, dataset):
    count = np.ones(400)
    count[50:53] = count[300:350] = np.nan
    with pytest.warns(UserWarning, match="12.5% .* 5.0 s because the image is blank"):
        (timeline,) = classifier.predict([add_subject_count(dataset[0][3], count)])
    assert get_unscored_spans(timeline) == [(30, 35)]
    assert [s.start for s in timeline] + [40] == [0] + [s.end for s in timeline]


def test_several_subjects_are_unscored_unless_training_had_them(classifier, dataset):
    X, y = dataset
    crowded = [add_subject_count(clip, np.full(400, 2.0)) for clip in X]
    with pytest.warns(UserWarning, match="several subjects"):
        assert get_unscored_spans(classifier.predict(crowded[3:])[0]) == [(0, 40)]
    assert make_small_classifier().fit(crowded[:3], y[:3]).score(crowded[3:], y[3:]) > 0.9


def test_empty_arena_is_background_unless_training_labelled_it(classifier, dataset):
    X, y = dataset
    (timeline,) = classifier.predict([add_subject_count(X[3], np.zeros(400))])
    assert [segment[:3] for segment in timeline] == [(0, 40, None)]
    assert timeline[0].confidence > 0.9
    counts = [1 - make_planted_sequence(timeline, 40, 0, noise=0).source[:, 0] for timeline in y]
    hidden = list(map(add_subject_count, X, counts, strict=True))
    assert make_small_classifier().fit(hidden[:3], y[:3]).score(hidden[3:], y[3:]) > 0.9


def test_reject_outlier_bouts_drops_low_memberships_unless_all_are_low():
    statistics = {"means": np.array([np.nan, 0.9]), "std": 0.1}
    statistics |= {"degrees_of_freedom": 50, "false_discovery_rate": 0.05}
    states = np.tile([0, 1, 1], 6)

    def find_kept_bouts(*memberships):
        scores = FrameScores(None, np.repeat(memberships, 3)[:, None] * [0, 1], *[None] * 4)
        return novelty.reject_outlier_bouts(states, scores, statistics)[1::3].tolist()

    assert find_kept_bouts(0.9, 0.4, 0.8, 1.0, 0.5, 0.9) == [1, 0, 1, 1, 0, 1]
    assert find_kept_bouts(0.5, 0.4, 0.5, 0.5, 0.45, 0.5) == [1] * 6
    assert novelty._has_static_background(states, 0.1 + states)
    assert not novelty._has_static_background(states, np.maximum(states, np.arange(18) % 2))


@pytest.mark.parametrize(
    ("memberships", "overlapped", "expected"),
    [
        ([0.9, 0.9, 0.4, 0.9, 0.9, 0.5], [], [1, 1, 0, 1, 1, 0]),
        ([0.9, 0.9, 0.4, 0.9, 0.9, 0.5], [2], [1, 1, 1, 1, 1, 0]),
        ([0.9, 0.9, 0.9, 0.5, 0.4, 0.5], [], [1, 1, 1, 1, 1, 1]),
    ],
    ids=["outliers", "overlap", "change of light"],
)
def test_reject_local_outliers_compares_bout_with_both_sides(memberships, overlapped, expected):
    statistics = {"means": np.array([np.nan, 0.9]), "std": 0.1}
    statistics |= {"degrees_of_freedom": 50, "false_discovery_rate": 0.05}
    states = np.array([np.tile([0, 1, 1], 6), np.isin(np.arange(18) // 3, overlapped)])
    scores = FrameScores(None, np.repeat(memberships, 3)[:, None] * [0, 1], *[None] * 4)
    result = novelty.reject_local_outliers(states, [scores, None], [statistics, None], step=2)
    assert result[0, 1::3].tolist() == expected
