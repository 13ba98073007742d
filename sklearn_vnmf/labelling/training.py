"""The work that follows each label: a retraining, predictions, and a ranking of segments."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._utils.blas import limit_blas_threads
from ..segmentation.bout_classifier import BoutClassifier
from ..segmentation.candidate_pool import CandidatePool, make_candidate_pool
from ..timelines.intervals import find_unscored_segments
from ..timelines.segments import Timeline, list_behaviours
from .features import FeatureBlock, replace_blocks, shift_timeline, stack_cells
from .labels import Interval
from .recording import snap_timeline


class TrainingResult(NamedTuple):
    """What the page shows of a retraining."""

    #: For each recording, or None if nothing was learned. Time without features is ``UNSCORED``.
    predictions: list[Timeline] | None = None
    notes: Sequence[str] = ()  #: The warnings of the fit, or the reason why it failed.


class Trainer:
    """The features, the classifier and the candidate pool, which stay in one worker process.

    Call ``set_recordings`` first.
    """

    def __init__(self) -> None:
        self._blocks: list[FeatureBlock] = []
        self._pool: CandidatePool | None = None
        self._classifier: BoutClassifier | None = None
        self._probabilities: Sequence[Any] | None = None  # For each block.

    def set_recordings(self, frame_edges: Sequence[np.ndarray], groups: Sequence[str]) -> None:
        """Store the frame edges and the cross-validation group of each recording."""
        self._frame_edges, self._groups = frame_edges, groups

    def add_blocks(self, blocks: Sequence[FeatureBlock]) -> None:
        """Replace the features of the recordings that occur in ``blocks``."""
        self._blocks = replace_blocks(self._blocks, blocks)
        self._pool = self._probabilities = None

    def get_classifier(self) -> BoutClassifier | None:
        """Return the classifier of the last retraining."""
        return self._classifier

    def train_classifier(
        self, timelines: Sequence[Timeline], n_jobs: int | None = None
    ) -> TrainingResult:
        """Fit a classifier on the timeline of each recording, and predict all features."""
        self._classifier = self._probabilities = None
        X, y = stack_cells(self._blocks), self._select_timelines(timelines)
        if not list_behaviours(y):
            return TrainingResult()
        groups = [self._groups[block.interval.recording_index] for block in self._blocks]
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as records:
            self._classifier = BoutClassifier(n_jobs=n_jobs).fit(X, y, groups)
        notes = [str(record.message) for record in records if len(set(groups)) > 1]
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Of unscored time.
            block_predictions, self._probabilities = self._classifier.predict_with_proba(X)
        self._classifier.set_params(n_jobs=None)  # It may be saved for another computer.

        predictions: list[Timeline] = [[] for _ in timelines]
        for block, prediction in zip(self._blocks, block_predictions, strict=True):
            index, start, _ = block.interval
            predictions[index] += shift_timeline(prediction, start)
        predictions = list(map(_complete_prediction, predictions, self._frame_edges, strict=True))
        return TrainingResult(predictions, notes)

    def rank_segments(
        self,
        timelines: Sequence[Timeline],
        excluded: Sequence[Interval],
        count: int,
        duration: float,
        random_state: int | None,
    ) -> list[Interval]:
        """Return up to ``count`` disjoint segments of unreviewed time, the best first."""
        intervals = [block.interval for block in self._blocks]  # The recordings of the pool.
        block_exclusions = [
            (block_index, other.start - start, other.end - start)
            for block_index, (index, start, end) in enumerate(intervals)
            for other in excluded
            if other.recording_index == index and other.start < end and start < other.end
        ]
        with limit_blas_threads():
            if self._pool is None:
                self._pool = make_candidate_pool(stack_cells(self._blocks), duration, random_state)
            suggestions = self._pool.select_segments(
                count,
                self._select_timelines(timelines),
                excluded=block_exclusions,
                probabilities=self._probabilities,
            )
        ranking = []
        for block_index, start, end in suggestions:
            index, offset, _ = intervals[block_index]
            ranking.append(Interval(index, offset + start, offset + end))
        return ranking

    def _select_timelines(self, timelines: Sequence[Timeline]) -> list[Timeline]:
        return [block.select_timeline(timelines) for block in self._blocks]


def _complete_prediction(prediction: Timeline, edges: np.ndarray) -> Timeline:
    """Mark the time without a prediction as ``UNSCORED``, and align all times with the labels'."""
    gaps = find_unscored_segments([segment[:2] for segment in prediction], edges[-1])
    return snap_timeline(sorted(prediction + gaps, key=lambda segment: segment[:2]), edges)
