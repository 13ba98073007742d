"""Learning from short labelled segments between unscored time."""

import numpy as np
import pytest

import sklearn_vnmf as sv
from sklearn_vnmf.segmentation import bout_completion, hsmm
from sklearn_vnmf.segmentation.cross_validation import make_step_folds
from sklearn_vnmf.segmentation.frame_scorer import FrameScores

from .planted import (
    make_planted_dataset,
    make_planted_sequence,
    make_small_classifier,
    reveal_segments,
)

pytestmark = pytest.mark.filterwarnings("ignore:Most annotated time")


def make_renewal_sequence(medians, n_cycles, rng):
    durations = np.exp(np.log(medians) + 0.5 * rng.standard_normal((n_cycles, len(medians))))
    states = np.tile(np.arange(len(medians)), n_cycles)
    return np.repeat(states, np.round(durations).astype(int).ravel())


def test_durations_are_recovered_from_windows_shorter_than_bouts(rng):
    states = make_renewal_sequence([15, 60, 120], 1500, rng)
    windows = np.where(np.arange(len(states)) % 100 < 20, states, -1)
    model = hsmm.fit_bout_model([windows], 3)
    np.testing.assert_allclose(model.median_steps, [15, 60, 120], rtol=0.3)
    assert model.transitions.argmax(1).tolist() == [1, 2, 0]


def test_durations_are_finite_without_any_observed_boundary():
    model = hsmm.fit_bout_model([np.repeat([-1, 1, -1, 1, -1], 20)], 3)
    assert (model.median_steps > 20).all()
    assert (model.median_steps < 2000).all()
    assert np.isfinite(hsmm.make_duration_tables(model)[0]).all()


@pytest.mark.parametrize(
    ("states", "lengths", "expected"),
    [
        ([-1, 1, -1, 0, 1, -1], [50, 5, 50, 3, 2, 50], True),
        ([0, 1, 0, 1, 0, -1], [5, 5, 5, 5, 5, 500], False),
        ([1, -1, 0, -1, 1], [50, 5, 50, 5, 50], False),
    ],
    ids=["fragments", "annotated start", "short gaps"],
)
def test_only_fragments_count_as_scattered(states, lengths, expected):
    assert bout_completion.are_labels_scattered([np.repeat(states, lengths)[:, None]]) == expected


def test_only_bouts_with_a_label_are_kept_with_their_boundaries():
    decoded = np.repeat([0, 1, 2, 1], 20)[:, None]
    labels = np.where(np.arange(80) == 30, 1, -1)[:, None]
    kept = bout_completion.keep_labelled_bouts(decoded, labels)[:, 0]
    np.testing.assert_array_equal(kept, np.repeat([-1, 0, 1, 2, -1], [8, 12, 20, 12, 28]))


def test_score_bias_of_each_recording_is_shrunk_by_the_prior():
    memberships = [np.tile(row, (30, 1)) for row in ([0.8, 0.2], [0.2, 0.8])]
    memberships[0][20:] = 100  # Outside the mask.
    scores = [FrameScores(np.zeros((30, 2)), values, *[None] * 4) for values in memberships]
    masks = [np.arange(30) < 20] * 2
    first, second = bout_completion.remove_score_bias(scores, masks, gain=10, prior_step_count=40)
    np.testing.assert_allclose(first.log_probabilities, np.tile([-1, 1], (30, 1)))
    np.testing.assert_allclose(second.log_probabilities, np.tile([1, -1], (30, 1)))


def test_unlabelled_groups_do_not_occupy_folds():
    labelled, unlabelled = np.ones((4, 1), int), np.full((4, 1), -1)
    folds, follows_groups = make_step_folds([labelled] * 2 + [unlabelled] * 18, np.arange(20))
    assert follows_groups
    assert folds[0][0] != folds[1][0]


def make_long_timeline(seed):
    edges = np.cumsum(np.random.default_rng(seed).uniform(6, 10, 12))
    return [(edges[i], edges[i + 1], "ab"[i // 2 % 2]) for i in range(0, 9, 2)]


@pytest.fixture(scope="module")
def dataset():
    return make_planted_dataset(4, make_long_timeline, seconds=100)


def test_whole_bouts_are_learned_from_fragments(dataset):
    X, y = dataset
    segments = [(index, start, start + 2) for index in (0, 1) for start in range(3, 98, 13)]
    model = make_small_classifier().fit(X[:3], reveal_segments(y[:3], segments, 100))
    predicted = model.predict(X[3:])
    assert sv.metrics.bout_f1(y[3:], predicted, predicted_unscored="wrong") > 0.9
    np.testing.assert_allclose(model.median_seconds_[0], 8, rtol=0.4)
    assert model.unannotated_seconds_[2] == 0


def test_recordings_of_one_behaviour_each_are_learned_from_fragments():
    y = [[(0, 60, label)] for label in "ababab"]
    X = [make_planted_sequence(timeline, 60, seed) for seed, timeline in enumerate(y)]
    segments = [(index, start, start + 2) for index in range(4) for start in (10, 40)]
    model = make_small_classifier().fit(X[:4], reveal_segments(y[:4], segments, 60))
    assert model.score(X[4:], y[4:]) > 0.95


def test_overlapping_behaviours_are_learned_from_fragments():
    y = [
        [*make_long_timeline(seed), *[(start, start + 11, "c") for start in range(seed, 80, 23)]]
        for seed in range(3)
    ]
    X = [make_planted_sequence(timeline, 100, seed) for seed, timeline in enumerate(y)]
    segments = [(index, start, start + 2) for index in (0, 1) for start in range(3, 98, 7)]
    model = make_small_classifier(overlap=True).fit(X[:2], reveal_segments(y[:2], segments, 100))
    assert model.score(X[2:], y[2:]) > 0.85


def test_labels_that_contradict_each_other_still_give_a_model(dataset):
    X = [dataset[0][0]] * 2
    y = [[(8, 10, first), (16, 18, second)] for first, second in ("ab", "ba")]
    segments = [(index, start, start + 2) for index in (0, 1) for start in (8, 16)]
    model = make_small_classifier().fit(X, reveal_segments(y, segments, 100))
    assert {segment.label for segment in model.predict(X)[0]} <= {"a", "b"}


def test_example_bouts_keep_their_durations(dataset):
    X, y = dataset
    segments = [(index, start, end) for index in range(4) for start, end, _ in y[index]]
    model = make_small_classifier().fit(X, reveal_segments(y, segments, 100))
    np.testing.assert_allclose(model.median_seconds_[0][1:], 8, rtol=0.1)


@pytest.mark.parametrize("seconds", [0.1, 2.0])
def test_one_segment_gives_a_model_that_scores_the_training_recordings(dataset, seconds):
    X, y = dataset
    start = y[0][0][0] + 1
    timelines = reveal_segments(y[:2], [(0, start, start + seconds)], 100)
    timelines = [[s for s in timeline if s[2] != "b"] for timeline in timelines]
    predicted = make_small_classifier().fit(X[:2], timelines).predict(X[:2])
    assert {segment.label for timeline in predicted for segment in timeline} == {"a"}


def test_predict_with_proba_equals_both_methods(dataset):
    X, y = dataset
    model = make_small_classifier().fit(X[:1], y[:1])
    (timeline,), (result,) = model.predict_with_proba(X[3:])
    assert timeline == model.predict(X[3:])[0]
    np.testing.assert_array_equal(result.probabilities, model.predict_proba(X[3:])[0].probabilities)
