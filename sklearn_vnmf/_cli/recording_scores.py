"""The metrics of an evaluation of recordings, as lines and tables."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import metrics
from ..datasets._recording_dataset import RecordingDataset
from ..metrics._intervals import CONFIDENCE_LEVEL
from ..timelines.segments import UNSCORED, Segment
from .formatting import Block

BOUT_OVERLAP = 0.5
#: The heading of each column of ``agreement_table`` that is printed.
_BEHAVIOUR_HEADINGS = {
    "label": "behaviour",
    "precision": "precision",
    "recall": "recall",
    "f1": "F1",
    "kappa": "kappa",
    "bout_f1": "bout F1",
    "true_bouts": "annotated",
    "predicted_bouts": "predicted",
}
_COUNT_AS_WRONG: dict[str, Any] = {"predicted_unscored": "wrong"}


class RecordingScores:
    """The statistics of out-of-fold predictions, in which predicted ``UNSCORED`` time is wrong."""

    def __init__(self, dataset: RecordingDataset, predicted: list[Any]) -> None:
        self.dataset, self.predicted = dataset, predicted
        self.durations = [clip.description.duration for clip in dataset.clips]
        timelines = dataset.timelines, predicted
        options = {"duration": self.durations, **_COUNT_AS_WRONG}
        self.accuracy, self.kappa, self.bout_f1 = self._compute_scores(range(len(predicted)))
        self.agreement = metrics.agreement_table(*timelines, overlap=BOUT_OVERLAP, **options)
        self.intervals = metrics.compute_score_intervals(
            *timelines, dataset.groups, overlap=BOUT_OVERLAP, **options
        )
        self.confusion, self.categories = metrics.confusion_seconds(*timelines, **options)
        is_unscored = [category == UNSCORED for category in self.categories]
        self.unscored_fraction = self.confusion[:, is_unscored].sum() / self.confusion.sum()
        self.reliability = metrics.compute_reliability_curve(*timelines)
        self.duration_agreement = metrics.compare_durations(*timelines, **_COUNT_AS_WRONG)

    def summarize_agreement(self) -> list[Block]:
        """Return the agreement with the annotations overall, per behaviour and per group."""
        n_annotated = sum(row["true_bouts"] for row in self.agreement)
        n_predicted = sum(row["predicted_bouts"] for row in self.agreement)
        category, baseline_accuracy, baseline_f1 = self.compute_baseline()
        lines = [
            f"Frame accuracy: {self.accuracy:.3f} ({self.format_interval('frame_accuracy')})",
            f"Cohen's kappa: {self.kappa:.3f}",
            f"Bout F1 at IoU {BOUT_OVERLAP}: {self.bout_f1:.3f} ({self.format_interval('bout_f1')}"
            f"; {n_predicted} predicted, {n_annotated} annotated)",
            "Intervals: Wilson score, from the jackknife variance between groups, with Student's t",
            f"Majority baseline, always {format_category(category)}: frame accuracy "
            f"{baseline_accuracy:.3f}, bout F1 {baseline_f1:.3f}",
            f"Predicted as UNSCORED: {self.unscored_fraction:.1%} of the scored time"
            + (", counted as wrong for every behaviour" if self.unscored_fraction else ""),
        ]
        if not math.isnan(error := self.reliability.expected_calibration_error):
            lines.append(f"Expected calibration error of the bout confidences: {error:.3f}")
        group_table: list[tuple[Any, ...]] = [
            ("group", "frame accuracy", "kappa", "bout F1", "recordings")
        ]
        for group in dict.fromkeys(self.dataset.groups.tolist()):
            indices = np.flatnonzero(self.dataset.groups == group).tolist()
            group_table.append((group, *self._compute_scores(indices), len(indices)))
        blocks: list[Block] = [lines, _tabulate_behaviours(self.agreement), group_table]
        return blocks + self._summarize_without_unscored() if self.unscored_fraction else blocks

    def format_interval(self, metric: str) -> str:
        """Format the confidence interval of "frame_accuracy" or "bout_f1"."""
        low, high = self.intervals[metric]
        if math.isnan(low):
            return "no CI, since fewer than 2 groups have data"
        return f"{CONFIDENCE_LEVEL:.0%} CI {low:.3f} to {high:.3f}"

    def compute_baseline(self) -> tuple[Any, float, float]:
        """Return the longest annotated category, and the scores of always predicting it."""
        annotated_seconds = self.confusion.sum(1)
        category = self.categories[annotated_seconds.argmax()]
        labels = category if isinstance(category, tuple) else (category,)
        constant = [[Segment(0, end, label) for label in labels] for end in self.durations]
        bout_f1 = metrics.bout_f1(self.dataset.timelines, constant, overlap=BOUT_OVERLAP)
        return category, annotated_seconds.max() / annotated_seconds.sum(), bout_f1

    def tabulate_confusion(self) -> list[Block]:
        """Return the title and the table of the confusion matrix."""
        table: list[tuple[Any, ...]] = [("", *range(1, len(self.categories) + 1))]
        for index, category in enumerate(self.categories):
            cells = (f"{seconds:.1f}" if seconds else "." for seconds in self.confusion[index])
            table.append((f"{index + 1:>2} {format_category(category)}", *cells))
        return [["Confusion matrix in seconds (rows: annotated, columns: predicted)"], table]

    def tabulate_durations(self) -> list[Block]:
        """Return the title and the table of the agreement of total durations."""
        title = [
            "Total duration per recording, in seconds: Bland-Altman bias (predicted - annotated)",
            "and 95% limits of agreement, and ICC(2,1) of Shrout and Fleiss with its 95% CI",
        ]
        keys = "label", "bias", "lower_limit", "upper_limit", "icc", "icc_low", "icc_high"
        header = "behaviour", "bias", "lower limit", "upper limit", "ICC(2,1)", "CI low", "CI high"
        rows = [tuple(row[key] for key in keys) for row in self.duration_agreement]
        return [title, [header, *rows]]

    def _summarize_without_unscored(self) -> list[Block]:
        timelines = self.dataset.timelines, self.predicted
        accuracy = metrics.frame_accuracy(*timelines, duration=self.durations)
        if math.isnan(accuracy):
            return []
        bout_f1 = metrics.bout_f1(*timelines, overlap=BOUT_OVERLAP)
        rows = metrics.agreement_table(*timelines, overlap=BOUT_OVERLAP, duration=self.durations)
        scores = f"frame accuracy {accuracy:.3f}, bout F1 {bout_f1:.3f}"
        return [
            [f"With the predicted UNSCORED time excluded: {scores}"],
            _tabulate_behaviours(rows),
        ]

    def _compute_scores(self, indices: Sequence[int]) -> tuple[float, float, float]:
        y_true = [self.dataset.timelines[index] for index in indices]
        y_pred = [self.predicted[index] for index in indices]
        duration = [self.durations[index] for index in indices]
        return (
            metrics.frame_accuracy(y_true, y_pred, duration=duration, **_COUNT_AS_WRONG),
            metrics.cohen_kappa(y_true, y_pred, duration=duration, **_COUNT_AS_WRONG),
            metrics.bout_f1(y_true, y_pred, overlap=BOUT_OVERLAP, **_COUNT_AS_WRONG),
        )


def _tabulate_behaviours(agreement: list[dict[str, Any]]) -> Block:
    rows = [tuple(row[key] for key in _BEHAVIOUR_HEADINGS) for row in agreement]
    return [tuple(_BEHAVIOUR_HEADINGS.values()), *rows]


def format_category(category: Any) -> str:
    """Return the name of a category of ``confusion_seconds``."""
    if isinstance(category, tuple):
        return " + ".join(map(str, category))
    return "(background)" if category is None else str(category)
