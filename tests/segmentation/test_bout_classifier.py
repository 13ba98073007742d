import numpy as np
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline

import sklearn_vnmf as sv
from sklearn_vnmf import metrics
from tests.segmentation.planted import (
    make_planted_dataset,
    make_planted_sequence,
    make_small_classifier,
    make_timeline,
)


def test_grid_search_accepts_timelines():
    X, y = make_planted_dataset(4)
    splits = {"cv": LeaveOneGroupOut()}
    search = GridSearchCV(
        make_small_classifier(),
        {"alpha": [1e7, 0.2]},
        scoring=metrics.make_scorers(),
        refit="bout_f1",
        **splits,
    ).fit(X, y, groups=[0, 0, 1, 1])
    assert search.best_params_ == {"alpha": 0.2}
    assert search.best_score_ > 0.95
    assert metrics.bout_f1(y, cross_val_predict(make_small_classifier(), X, y, cv=2)) > 0.95
    assert search.best_estimator_.score(X, y) > 0.95


def test_results_are_independent_of_n_jobs():
    X, y = make_planted_dataset(2, seconds=120)  # Each recording has several batches of steps.
    serial, parallel = (make_small_classifier(n_jobs=n_jobs).fit(X, y) for n_jobs in (None, 3))
    assert parallel.predict(X).tolist() == serial.predict(X).tolist()
    expected, actual = serial.predict_proba(X)[0], parallel.predict_proba(X)[0]
    np.testing.assert_array_equal(actual.probabilities, expected.probabilities)


def test_pipeline_scores_under_metadata_routing():
    X, y = make_planted_dataset(4)
    with sklearn.config_context(enable_metadata_routing=True):
        model = make_pipeline(make_small_classifier().set_fit_request(groups=True))
        assert model.fit(X, y, groups=[0, 0, 1, 1]).score(X, y) > 0.95
    with pytest.raises(ValueError, match="sample_weight must be None"):
        model.score(X, y, sample_weight=[1, 2, 3, 4])


def test_overlapping_behaviours_get_separate_tracks():
    X, y = make_planted_dataset(4, lambda seed: make_timeline(seed) + make_timeline(seed + 9, "c"))
    model = make_small_classifier().fit(X[:3], y[:3])
    assert model.tracks_ == [[0, 1], [2]]
    assert metrics.bout_f1(y[3:], model.predict(X[3:])) > 0.9
    assert make_small_classifier(overlap=True).fit(X[:2], y[:2]).tracks_ == [[0], [1], [2]]
    assert make_small_classifier(overlap=False).fit(X[:2], y[:2]).tracks_ == [[0, 1, 2]]
    ragged = [(0, 5.2, "a"), (5, 10, "b")]
    assert make_small_classifier().fit(
        [make_planted_sequence(ragged, 10, 0)], [ragged]
    ).tracks_ == [[0, 1]]


def test_rare_brief_behaviour_is_detected():
    def make(seed):
        return [*make_timeline(seed), (50 + seed, 50.3 + seed, "c")]

    X, y = make_planted_dataset(6, make, seconds=60, noise=0.15)
    predicted = sv.BoutClassifier().fit(X[:4], y[:4]).predict(X[4:])
    assert metrics.bout_f1(y[4:], predicted, overlap=0.3, average=None)["c"] == 1


def test_unscored_time_is_excluded_from_training():
    X, y = make_planted_dataset(4)
    partly = [[s for s in timeline if s[1] < 15] + [(15, 40, sv.UNSCORED)] for timeline in y]
    partly = [[*timeline, (timeline[-2][1], 15, sv.UNSCORED)] for timeline in partly]
    assert (
        metrics.bout_f1(y[3:], make_small_classifier().fit(X[:3], partly[:3]).predict(X[3:])) > 0.9
    )


def test_single_recording_generalizes_to_other_frame_rates():
    X, y = make_planted_dataset(2)
    model = make_small_classifier().fit(X[:1], y[:1])
    for fps in 5, 30:
        assert (
            metrics.bout_f1(y[1:], model.predict([make_planted_sequence(y[1], 40, 1, fps)])) > 0.85
        )


def test_time_lapse_uses_its_frame_interval():
    X, y = make_planted_dataset(3)
    slow = [sv.Clip(clip.source, fps=1 / 60) for clip in X]
    y = [[(600 * start, 600 * end, label) for start, end, label in timeline] for timeline in y]
    assert (
        metrics.bout_f1(y[2:], make_small_classifier().fit(slow[:2], y[:2]).predict(slow[2:]))
        > 0.85
    )
    with pytest.raises(ValueError, match="a frame every 60 s"):
        make_small_classifier().fit(*make_planted_dataset(2)).predict(slow)


def test_streams_of_different_rates_are_aligned():
    X, y = make_planted_dataset(3)
    rows = np.empty((3, 2), object)
    for row, clip in zip(rows, X, strict=True):
        row[0] = clip.with_frames(np.ones((len(clip), 1)))
        row[1] = clip.with_frames(np.tile(clip[2::4], 30), slice(2, None, 4), channels="embedding")
    model = make_small_classifier().fit(rows[:2], y[:2])
    assert metrics.bout_f1(y[2:], model.predict(rows[2:])) > 0.8


def test_confidences_are_calibrated():
    X, y = make_planted_dataset(16, noise=2.2)
    model, confidences, accuracies = make_small_classifier().fit(X[:8], y[:8]), [], []
    for true, timeline in zip(y[8:], model.predict(X[8:]), strict=True):
        confidences.append(sum((s.end - s.start) * s.confidence for s in timeline) / 40)
        accuracies.append(metrics.frame_accuracy(true, timeline))
    assert np.mean(accuracies) < 0.9
    assert np.mean(confidences) == pytest.approx(np.mean(accuracies), abs=0.06)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b"], "a timeline for each recording"),
        ([[(0, 1, "a")]], "2 recordings, and y has 1"),
        ([[(0, 1, "a")], [(30, 400, "a")]], "clip 1 lasts 40 s"),
        ([[(1, 1, "a")], []], "nothing to learn"),
        ([[(0, 1, "a"), (0, 40, sv.UNSCORED)], [(0, 40, sv.UNSCORED)]], "no scored time"),
    ],
)
def test_fit_rejects_invalid_timelines(y, message):
    with pytest.raises(ValueError, match=message):
        make_small_classifier().fit(make_planted_dataset(2)[0], y)


@pytest.mark.parametrize("key", ["bouts__groups", "groups"])
def test_pipeline_passes_groups_under_metadata_routing(key):
    X, y = make_planted_dataset(3)
    pipeline = Pipeline([("bouts", make_small_classifier())])
    routing = sklearn.config_context(enable_metadata_routing=True)
    with routing, pytest.warns(UserWarning, match="only one group"):
        pipeline.fit(X, y, **{key: [7, 7, 7]})


def test_fit_warns_if_behaviours_are_confined_to_one_group():
    X, y = make_planted_dataset(4, lambda seed: make_timeline(seed, "ab"[seed // 2]))
    with pytest.warns(UserWarning, match="optimistic for a new group"):
        make_small_classifier().fit(X, y, groups=[0, 0, 1, 1])
    make_small_classifier().fit(X, y, groups=[0, 1, 0, 1])


def test_predict_proba_gives_steps_with_times():
    X, y = make_planted_dataset(3, noise=0.2)
    model = make_small_classifier().fit(X[:2], y[:2])
    ((times, probabilities),) = model.predict_proba(X[2:])
    np.testing.assert_allclose(times, np.arange(400) / 10)
    expected = np.asarray(make_planted_sequence(y[2], 40, 0, noise=0))[:, :2]
    assert np.mean((probabilities > 0.5) == expected) > 0.97
    assert probabilities.sum(1).max() <= 1 + 1e-6


@pytest.mark.parametrize("normalize", ["local", "recording"])
def test_normalization_removes_offsets_between_recordings(normalize):
    X, y = make_planted_dataset(4, noise=0.3)
    offsets = np.random.default_rng(0).normal(0, 1.5, (4, 4))
    shifted = [
        sv.Clip(clip.source + offset, fps=10) for clip, offset in zip(X, offsets, strict=True)
    ]
    model = make_small_classifier(normalize=normalize).fit(shifted[:3], y[:3])
    assert metrics.bout_f1(y[3:], model.predict(shifted[3:])) > 0.9


def test_labels_do_not_depend_on_distant_frames():
    X, y = make_planted_dataset(4)
    model = make_small_classifier().fit(X[:3], y[:3])
    rest = make_planted_sequence([], 300, 9).source
    extended = sv.Clip(np.concatenate([X[3].source, rest]), fps=10)
    alone, embedded = model.predict_proba([X[3], extended])
    np.testing.assert_allclose(embedded.probabilities[:300], alone.probabilities[:300], atol=1e-3)
    assert not [bout for bout in model.predict([extended])[0] if bout.label and bout.end > 41]


@pytest.mark.parametrize("label", "ab")
def test_recording_of_single_behaviour_keeps_its_label(label):
    model = make_small_classifier().fit(*make_planted_dataset(4))
    timeline = [(0, 40, label)]
    predicted = model.predict([make_planted_sequence(timeline, 40, 9)])
    assert metrics.frame_accuracy([timeline], predicted) > 0.95


def test_unannotated_seconds_estimates_missing_bouts():
    X, y = make_planted_dataset(4, noise=0.2)
    assert make_small_classifier().fit(X, y).unannotated_seconds_.sum() < 2
    incomplete = [timeline[:4] for timeline in y]
    missing_seconds = sum(end - start for timeline in y for start, end, _ in timeline[4:])
    estimate = make_small_classifier().fit(X, incomplete).unannotated_seconds_.sum()
    assert 0.4 * missing_seconds < estimate < 1.5 * missing_seconds
