"""The log odds of a label at some steps of a recording, with and without occlusion."""

import copy
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp

from .._utils.run_lengths import forward_fill
from ..clips.estimator import pack_cells
from ..clips.joined import get_joined_clips
from ..segmentation.bout_classifier import BoutClassifier
from ..segmentation.context_features import RecordingContext
from ..segmentation.frame_scorer import FrameScores
from ..segmentation.step_status import StepStatus, get_subject_counts
from ..segmentation.time_grid import find_step_rows
from .feature_sources import FeatureSource, Occlusion, SourceExcerpt, get_stream_prefix

_MAX_LOG_ODDS = 100.0  # A state that training did not show has infinite log odds.


class ScoredRecording:
    """The unoccluded context and scores of a whole recording, as ``predict`` computes them."""

    def __init__(self, classifier: BoutClassifier, sources: list[FeatureSource]) -> None:
        self.classifier, self.sources = classifier, sources
        cells = [cell for source in sources for cell in source.cells]
        (self.clip,), _ = classifier._validate_clips(pack_cells(cells).T, reset=False)
        with warnings.catch_warnings():  # The rest of the recording is irrelevant here.
            warnings.filterwarnings("ignore", ".*UNSCORED")
            self.edges, self.scores, self.status = classifier._score_recording(self.clip)
        self.context, _ = classifier._make_context(self.clip)
        self.is_measured = np.ones(len(self.status), bool)
        if classifier.unfamiliar == "unscored":
            self.context.restrict(self.status == StepStatus.NORMAL)
            self.is_measured = np.isfinite(get_subject_counts(self.clip, self.edges))
        parts = get_joined_clips(self.clip)
        self.cell_rows = [find_step_rows(part, self.clip, self.edges) for part in parts]

    def compute_normalization_gains(self) -> list[np.ndarray]:
        """Return each column's factor in per-recording normalization, which is an affine map."""
        streams = zip(self.context.normalized_streams, self.context.streams, strict=True)
        return [
            normalized[self.is_measured].std(0) / np.maximum(stream[self.is_measured].std(0), 1e-12)
            for normalized, stream in streams
        ]


def compute_log_odds(
    classifier: BoutClassifier, scores: Sequence[FrameScores], label: Any
) -> np.ndarray:
    """Return the log odds of ``label`` at each step. None is background on all tracks."""
    if label is None:
        targets = [(track_scores, 0) for track_scores in scores]
    else:
        tracks = zip(scores, classifier._get_track_labels(), strict=True)
        targets = [(s, 1 + labels.index(label)) for s, labels in tracks if label in labels]
    log_probability, log_complement = 0.0, -np.inf
    for track_scores, state in targets:
        log_probabilities = track_scores.log_probabilities.astype(float)
        log_others = logsumexp(np.delete(log_probabilities, state, 1), 1)
        log_complement = np.logaddexp(log_complement, log_probability + log_others)
        log_probability = log_probability + log_probabilities[:, state]
    return np.clip(np.subtract(log_probability, log_complement), -_MAX_LOG_ODDS, _MAX_LOG_ODDS)


class ScoreWindow:
    """Scores ascending ``steps`` from their context alone, with the recording's statistics fixed.

    ``gains`` is the result of ``ScoredRecording.compute_normalization_gains``.
    """

    def __init__(
        self, recording: ScoredRecording, gains: list[np.ndarray], steps: np.ndarray, label: Any
    ) -> None:
        self._classifier, self._gains, self._label = recording.classifier, gains, label
        context = recording.context
        first = max(steps[0] - context.spans[-1], 0)
        end = min(steps[-1] + context.spans[-1] + 1, len(context))
        self._first, self._steps = first, steps - first
        self._context = copy.copy(context)
        self._context.edges = context.edges[first : end + 1]
        self._context.bounds = context.bounds[first:end] - first
        self._context.streams = [stream[first:end] for stream in context.streams]
        self._context.normalized_streams = [s[first:end] for s in context.normalized_streams]

        is_measured = recording.is_measured[first:end]
        rows = (forward_fill(rows[first:end], is_measured) for rows in recording.cell_rows)
        means = (scale["mean"] for scale in self._classifier.context_.scales_)
        self.excerpts = [
            SourceExcerpt(
                source,
                get_stream_prefix(source, recording.sources),
                [next(rows) for _ in source.cells],
                [next(means) for _ in source.cells],
            )
            for source in recording.sources
        ]
        self.total_log_odds = self._sum_log_odds(self._context)

    def measure_occlusion(self, occlude: Occlusion) -> float:
        """Return the decrease in the total log odds when the streams are occluded."""
        changes = [change for e in self.excerpts for change in e.compute_changes(occlude)]
        pairs = zip(changes, self._classifier.context_.scales_, strict=True)
        return self._measure_changes(
            [None if change is None else change @ scale["matrix"] for change, scale in pairs]
        )

    def measure_period(self, start: int, stop: int) -> float:
        """Return the decrease when all streams have their training mean in a range of steps."""
        steps = self._first + np.arange(len(self._context))[:, None]
        is_occluded = (start <= steps) & (steps < stop)
        return self._measure_changes([-stream * is_occluded for stream in self._context.streams])

    def _measure_changes(self, changes: list[np.ndarray | None]) -> float:
        if not any(change is not None and change.any() for change in changes):
            return 0.0
        context = copy.copy(self._context)
        context.streams = list(context.streams)
        context.normalized_streams = list(context.normalized_streams)
        for index, change in enumerate(changes):
            if change is not None:
                context.streams[index] = np.float32(context.streams[index] + change)
                normalized = context.normalized_streams[index] + self._gains[index] * change
                context.normalized_streams[index] = np.float32(normalized)
        return self.total_log_odds - self._sum_log_odds(context)

    def _sum_log_odds(self, context: RecordingContext) -> float:
        selection: Any = _StepSelection(context, self._steps)
        scores = self._classifier.scorer_.predict(selection)
        return float(compute_log_odds(self._classifier, scores, self._label).sum())


class _StepSelection:
    """A view of a ``RecordingContext`` that has only ``steps``, so that no others are scored."""

    def __init__(self, context: RecordingContext, steps: np.ndarray) -> None:
        self._context, self._steps, self.views = context, steps, context.views

    def __len__(self) -> int:
        return len(self._steps)

    def compute_features(self, view_index: int, steps: np.ndarray) -> Any:
        """Return the result of ``RecordingContext.compute_features`` for indices into the view."""
        return self._context.compute_features(view_index, self._steps[steps])
