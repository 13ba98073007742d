from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn import metrics as reference
from sklearn.base import BaseEstimator

from sklearn_vnmf import UNSCORED, Segment, metrics


def sample_frame_labels(rng, labels="-abc"):
    """Return a label for each of 200 frames of 0.1 s, where "-" is background."""
    return np.repeat(rng.choice(list(labels), 200), rng.integers(1, 12, 200))[:200]


def frames_to_timeline(frames):
    return [(i * 0.1, (i + 1) * 0.1, None if x == "-" else x) for i, x in enumerate(frames)]


def find_bout_frames(frames, label):
    indices = np.flatnonzero(frames == label)
    return [set(run) for run in np.split(indices, np.flatnonzero(np.diff(indices) > 1) + 1)]


@pytest.mark.parametrize("seed", range(5))
def test_time_metrics_match_sklearn_frame_metrics(seed):
    rng = np.random.default_rng(seed)
    true, predicted = ([sample_frame_labels(rng) for _ in range(3)] for _ in range(2))
    timelines = [[frames_to_timeline(frames) for frames in side] for side in (true, predicted)]
    frames = np.concatenate(true), np.concatenate(predicted)
    assert metrics.frame_accuracy(*timelines) == pytest.approx(reference.accuracy_score(*frames))
    assert metrics.cohen_kappa(*timelines) == pytest.approx(reference.cohen_kappa_score(*frames))
    for average in "micro", "macro":
        expected = reference.f1_score(*frames, labels=list("abc"), average=average)
        assert metrics.frame_f1(*timelines, average=average) == pytest.approx(expected)
    seconds, categories = metrics.confusion_seconds(*timelines)
    assert categories == [None, "a", "b", "c"]
    np.testing.assert_allclose(seconds, reference.confusion_matrix(*frames) / 10)
    for row in metrics.agreement_table(*timelines):
        binary = [side == row["label"] for side in frames]
        assert row["kappa"] == pytest.approx(reference.cohen_kappa_score(*binary))
        assert row["precision"] == pytest.approx(reference.precision_score(*binary))
        assert row["recall"] == pytest.approx(reference.recall_score(*binary))


@pytest.mark.parametrize("overlap", [0, 0.1, 0.25, 0.5, 1])
def test_bout_f1_matches_optimal_assignment(overlap, rng):
    for _ in range(10):
        frames = sample_frame_labels(rng, "-a"), sample_frame_labels(rng, "-a")
        true, predicted = (find_bout_frames(side, "a") for side in frames)
        iou = np.array([[len(a & b) / len(a | b) for b in predicted] for a in true])
        is_match = (iou >= overlap) & (iou > 0)
        matches = is_match[linear_sum_assignment(is_match, maximize=True)].sum()
        score = metrics.bout_f1(*map(frames_to_timeline, frames), overlap=overlap)
        assert score == pytest.approx(2 * matches / (len(true) + len(predicted)))


def test_agreement_table_does_not_merge_bouts_across_recordings():
    timelines = [[(0, 2, "a")], [(0, 2, "a")]]
    assert metrics.agreement_table(timelines, timelines)[0]["true_bouts"] == 2


def test_metrics_count_each_overlapping_behaviour():
    true, predicted = [(0, 10, "sit"), (2, 4, "eat")], [(0, 10, "sit")]
    assert metrics.frame_accuracy(true, predicted) == 0.8
    assert metrics.frame_f1(true, predicted, average=None) == {"eat": 0, "sit": 1}
    assert metrics.confusion_seconds(true, predicted)[1] == ["sit", ("eat", "sit")]


def test_metrics_exclude_unscored_time_and_point_events():
    true = [(0, 4, "a"), (1, 1, "peck"), (5, 20, UNSCORED)]
    predicted = [(0, 4, "a"), (6, 9, "a"), (9, 20, "b")]
    for metric in metrics.frame_accuracy, metrics.cohen_kappa, metrics.frame_f1, metrics.bout_f1:
        assert metric(true, predicted) == 1
    assert [row["label"] for row in metrics.agreement_table(true, predicted)] == ["a"]


def test_metrics_handle_empty_timelines():
    assert metrics.bout_f1([], []) == metrics.frame_f1([[], []], [[(0, 1, None)], []]) == 1
    assert metrics.bout_f1([(0, 1, "a")], []) == 0
    assert np.isnan(metrics.frame_accuracy([], []))
    assert np.isnan(metrics.cohen_kappa([], [], duration=5))


def test_frame_accuracy_accepts_every_timeline_format():
    rows = [
        {"file": "/a/one.mp4", "start": 0, "end": 2, "label": "x"},
        {"file": "/a/two.mp4", "start": 1, "end": 3, "label": "y"},
        {"file": "/a/two.mp4", "start": 3, "end": 4, "label": None},
    ]
    lists = [[Segment(0, 2, "x")], [[1, 3, np.str_("y")]]]
    relocated_rows = [{**row, "file": row["file"].replace("/a/", "C:\\b\\")} for row in rows[::-1]]
    timelines_by_name = {"two.mp4": lists[1], "one.mp4": lists[0]}
    for y_pred in (
        rows,
        pd.DataFrame(rows),
        lists,
        relocated_rows,
        timelines_by_name,
        [pd.DataFrame(lists[0]), rows[1:]],
    ):
        assert metrics.frame_accuracy(rows, y_pred) == 1


@pytest.mark.parametrize(
    ("predicted", "message"),
    [
        ([(3, 1, "a")], "Segment 0 of y_pred .* start=3, end=1"),
        ([[(0, 1, "a"), (np.nan, 1, "a")]], r"Segment 1 of y_pred\[0\] .* seconds"),
        ([(0, 1)], "a start, an end and a label"),
        ([{"start": 0, "end": 1, "confidence": 1}], "a start, an end and a label"),
        (["a", "b"], "A timeline must be a list"),
        ([[], []], "1 timelines, and y_pred has 2"),
        ([{"start": 0, "end": 1, "label": "a", "rater": name} for name in "AB"], "raters A, B"),
    ],
)
def test_frame_accuracy_rejects_invalid_timeline(predicted, message):
    with pytest.raises(ValueError, match=message):
        metrics.frame_accuracy([(0, 1, "a")], predicted)


def test_bout_f1_reports_unpaired_recordings():
    with pytest.raises(ValueError, match="only one of them has 'b', 'c'"):
        metrics.bout_f1({"a": [], "b": []}, {"a": [], "c": []})


def test_frame_f1_unifies_label_spellings():
    first, second = [(0, 2, "groom"), (2, 4, "a")], [(0, 2, "Groom "), (2, 4, "A")]
    assert metrics.frame_f1(first, second, average=None) == {"groom": 1, "a": 0, "A": 0}


@pytest.mark.parametrize("names", [(1, 2), (Path("a.mp4"), Path("b.mp4"))])
def test_frame_accuracy_pairs_dicts_by_key(names):
    first = dict(zip(names, [[(1, 2, "x")], [(5, 6, "x")]], strict=True))
    assert metrics.frame_accuracy(first, dict(reversed(first.items()))) == 1


def test_metrics_count_predicted_unscored_time_as_wrong():
    true = [(0, 4, "a"), (6, 8, "a"), (10, 12, UNSCORED)]
    predicted = [(0, 4, "a"), (5, 12, UNSCORED)]
    options = {"predicted_unscored": "wrong"}
    assert metrics.frame_accuracy(true, predicted) == metrics.bout_f1(true, predicted) == 1
    assert metrics.frame_accuracy(true, predicted, **options) == 0.5
    assert metrics.bout_f1(true, predicted, **options) == 0.5
    seconds, categories = metrics.confusion_seconds(true, predicted, **options)
    assert categories == [None, "a", UNSCORED]
    assert seconds.tolist() == [[1, 0, 3], [0, 4, 2], [0, 0, 0]]
    (row,) = metrics.agreement_table(true, predicted, **options)
    assert (row["precision"], row["recall"], row["bout_f1"]) == (4 / 7, 4 / 6, 0.5)
    assert (row["predicted_seconds"], row["predicted_bouts"]) == (4, 1)
    with pytest.raises(ValueError, match="predicted_unscored"):
        metrics.frame_accuracy(true, predicted, predicted_unscored="ignore")


@pytest.mark.parametrize("name", ["frame_accuracy", "cohen_kappa", "frame_f1", "bout_f1"])
def test_scorers_do_not_reward_abstaining_on_errors(name, rng):
    class FixedSegmenter(BaseEstimator):
        def predict(self, X):
            return X

    scorer = partial(metrics.make_scorers()[name], FixedSegmenter())
    for _ in range(5):
        true = sample_frame_labels(rng).astype(object)
        predicted = true.copy()
        predicted[80:120] = "a"
        abstained = np.where(predicted == true, predicted, UNSCORED)
        y, *candidates = ([frames_to_timeline(side)] for side in (true, predicted, abstained))
        assert scorer(candidates[1], y) < 1
        if name != "bout_f1":  # Abstaining also changes the boundaries of bouts.
            assert scorer(candidates[1], y) <= scorer(candidates[0], y) + 1e-9
