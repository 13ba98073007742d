"""The cross-validated frame accuracy as a function of the labelled time."""

import math
import warnings
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..clips.clip import Clip
from ..clips.estimator import pack_cells
from ..metrics import frame_accuracy
from ..metrics._intervals import compute_ratio_interval
from ..segmentation.bout_classifier import BoutClassifier
from ..segmentation.time_grid import get_end_time
from ..timelines.intervals import find_unscored_intervals, find_unscored_segments
from ..timelines.segments import TIME_DECIMALS, Timeline
from .features import FeatureBlock, shift_timeline
from .labels import clip_segments

_FOLD_COUNT = 4
MIN_SAMPLE_COUNT = 2 * _FOLD_COUNT
_MAX_SAMPLE_SECONDS = 30.0
_CONTEXT_SECONDS = 9.0  # That of BoutClassifier, on each side.


class LabelledSample(NamedTuple):
    """Contiguous reviewed time, with the features of its context. It is held out as a whole."""

    cells: np.ndarray
    timeline: Timeline  #: The context is ``UNSCORED``.
    seconds: float  #: The reviewed time.


class CurvePoint(NamedTuple):
    """The frame accuracy on all samples, each predicted by a classifier that has not seen it."""

    training_seconds: float  #: The mean over the folds.
    accuracy: float
    lower: float  #: The 95% confidence interval over the samples.
    upper: float


def list_reviewed_spans(
    block: FeatureBlock, timelines: Sequence[Timeline]
) -> list[tuple[float, float]]:
    """Return each run of reviewed time, in the time of ``block``. Long runs are split evenly."""
    unscored_intervals = find_unscored_intervals(block.select_timeline(timelines)).tolist()
    duration = round(block.interval.end - block.interval.start, TIME_DECIMALS)
    spans: list[tuple[float, float]] = []
    for run in find_unscored_segments(unscored_intervals, duration):
        count = math.ceil((run.end - run.start) / _MAX_SAMPLE_SECONDS)
        spans += pairwise(np.linspace(run.start, run.end, count + 1).tolist())
    return spans


def list_labelled_samples(
    blocks: Sequence[FeatureBlock], timelines: Sequence[Timeline]
) -> list[LabelledSample]:
    """Return a sample for each span of ``list_reviewed_spans``."""
    samples = []
    for block in blocks:
        timeline, spans = block.select_timeline(timelines), list_reviewed_spans(block, timelines)
        samples += [_make_sample(block.cells, timeline, *span) for span in spans]
    return samples


def _make_sample(cells: np.ndarray, timeline: Timeline, start: float, end: float) -> LabelledSample:
    seconds = cells[0].seconds()
    first = np.searchsorted(seconds[1:], start - _CONTEXT_SECONDS, "right")
    rows = slice(first, np.searchsorted(seconds, end + _CONTEXT_SECONDS))
    offset = float(seconds[first])
    sequences = [_slice_sequence(cell, rows, offset) for cell in cells]
    segments = shift_timeline(clip_segments(timeline, start, end), -offset)
    context = find_unscored_segments([(start - offset, end - offset)], get_end_time(sequences[0]))
    return LabelledSample(pack_cells(sequences)[:, 0], segments + context, end - start)


def _slice_sequence(sequence: Clip, rows: slice, offset: float) -> Clip:
    end_times = sequence.description.end_times
    return sequence.with_frames(
        sequence[rows],
        rows,
        times=sequence.seconds()[rows] - offset,
        end_times=None if end_times is None else end_times[rows] - offset,
    )


def compute_learning_curve(
    samples: Sequence[LabelledSample], score: Callable[..., list[float]]
) -> list[CurvePoint]:
    """Hold out each fold in turn, and train on one, two and three of the other folds.

    ``score`` returns the result of ``score_held_out_samples``, and decides when and where it runs.
    """
    folds = [samples[index::_FOLD_COUNT] for index in range(_FOLD_COUNT)]
    seconds = np.array([sample.seconds for fold in folds for sample in fold])
    curve = []
    for fold_count in range(1, _FOLD_COUNT):
        accuracies: list[float] = []
        for index, test_samples in enumerate(folds):
            training_folds = (folds[index - 1 - offset] for offset in range(fold_count))
            training_samples = [sample for fold in training_folds for sample in fold]
            accuracies += score(training_samples, test_samples)
        correct_seconds = seconds * np.nan_to_num(accuracies)
        curve.append(
            CurvePoint(
                float(seconds.sum() * fold_count / _FOLD_COUNT),
                float(correct_seconds.sum() / seconds.sum()),
                *compute_ratio_interval(correct_seconds, seconds, len(samples)),
            )
        )
    return curve


def score_held_out_samples(
    training_samples: Sequence[LabelledSample], test_samples: Sequence[LabelledSample]
) -> list[float]:
    """Fit a classifier, and return its frame accuracy on each of ``test_samples``."""
    predictions = _predict_samples(training_samples, test_samples)
    return list(map(_score_sample, test_samples, predictions, strict=True))


def _score_sample(sample: LabelledSample, prediction: Timeline) -> float:
    duration = get_end_time(sample.cells[0])
    return frame_accuracy(
        [sample.timeline], [prediction], duration=duration, predicted_unscored="wrong"
    )


def _predict_samples(
    training_samples: Sequence[LabelledSample], test_samples: Sequence[LabelledSample]
) -> list[Timeline]:
    X = np.stack([sample.cells for sample in training_samples])
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            classifier = BoutClassifier().fit(X, [sample.timeline for sample in training_samples])
        except ValueError:  # The samples have no bout, so all time is predicted as background.
            return [[] for _ in test_samples]
        return list(classifier.predict(np.stack([sample.cells for sample in test_samples])))
