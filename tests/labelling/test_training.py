import numpy as np
import pytest

from sklearn_vnmf import UNSCORED, BoutClassifier, Clip, Segment
from sklearn_vnmf.clips.estimator import pack_cells
from sklearn_vnmf.labelling.features import FeatureBlock
from sklearn_vnmf.labelling.labels import Interval
from sklearn_vnmf.labelling.learning_curve import (
    compute_learning_curve,
    list_labelled_samples,
    score_held_out_samples,
)
from sklearn_vnmf.labelling.training import Trainer
from sklearn_vnmf.timelines.intervals import find_unscored_segments


def make_block(start, end):
    """Return features that are 1 in every other period of 10 s, from 0 s of the recording."""
    times = np.arange(10 * start, 10 * end) / 10
    noise = np.random.default_rng(0).normal(0, 0.05, (len(times), 2))
    sequence = Clip(noise + (times % 20 < 10)[:, None], fps=10)
    return FeatureBlock(Interval(0, start, end), pack_cells([sequence])[0])


def make_timeline(starts, duration):
    """Label two seconds from each start, according to the features."""
    bouts = [Segment(start, start + 2, "dig") for start in starts if start % 20 < 10]
    return bouts + find_unscored_segments([(start, start + 2) for start in starts], duration)


def make_trainer(blocks):
    """Return a trainer for one recording of 120 s."""
    trainer = Trainer()
    trainer.set_recordings([np.arange(1201) / 10], ["a"])
    trainer.add_blocks(blocks)
    return trainer


def test_predictions_of_excerpts_have_the_times_of_the_recording():
    trainer = make_trainer([make_block(5, 45), make_block(65, 105)])
    timeline = make_timeline([7, 14, 22, 33, 66, 75], 120)
    (prediction,) = trainer.train_classifier([timeline]).predictions
    unscored = [segment[:2] for segment in prediction if segment.label == UNSCORED]
    assert unscored == [(0, 5), (45, 65), (105, 120)]
    labels = {t: next(s.label for s in prediction if s.start <= t < s.end) for t in (85, 95)}
    assert labels == {85: "dig", 95: None}


def test_background_alone_trains_no_classifier():
    trainer = make_trainer([make_block(0, 40)])
    assert trainer.train_classifier([make_timeline([14], 120)]).predictions is None
    assert trainer.get_classifier() is None


def test_ranking_avoids_labels_and_exclusions_and_follows_new_blocks():
    trainer, timelines = make_trainer([make_block(65, 85)]), [make_timeline([65, 67], 120)]
    excluded = [Interval(0, 0, 10), Interval(0, 75, 120)]

    def rank_spans():
        return np.array(trainer.rank_segments(timelines, excluded, 8, 2.0, 0))[:, 1:]

    assert 69 <= rank_spans().min() < rank_spans().max() <= 75
    trainer.add_blocks([make_block(0, 120)])
    assert 10 <= rank_spans().min() < 65


def test_adjacent_labels_are_one_sample_and_long_runs_are_split():
    timeline = make_timeline([2, 4, *range(20, 90, 2)], 100)
    samples = list_labelled_samples([make_block(0, 100)], [timeline])
    assert [sample.seconds for sample in samples] == pytest.approx([4, 70 / 3, 70 / 3, 70 / 3])


@pytest.mark.slow
def test_curve_predicts_only_samples_that_its_classifier_has_not_seen(monkeypatch):
    starts = [2, 6, 12, 16, 22, 26, 43, 46, 53, 56, 73, 76]
    samples = list_labelled_samples([make_block(0, 80)], [make_timeline(starts, 80)])
    training_sizes = []

    class CheckedClassifier(BoutClassifier):
        def fit(self, X, y):
            self.training_ids_ = set(map(id, X[:, 0]))
            training_sizes.append(len(X))
            return super().fit(X, y)

        def predict(self, X):
            assert self.training_ids_.isdisjoint(map(id, X[:, 0]))
            return super().predict(X)

    monkeypatch.setattr("sklearn_vnmf.labelling.learning_curve.BoutClassifier", CheckedClassifier)
    curve = compute_learning_curve(samples, score_held_out_samples)
    assert training_sizes == [3] * 4 + [6] * 4 + [9] * 4
    assert [point.training_seconds for point in curve] == [6, 12, 18]
    assert curve[-1].lower < 0.9 < curve[-1].accuracy <= curve[-1].upper
