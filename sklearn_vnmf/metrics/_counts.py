"""Counts of seconds and of bouts in aligned timelines, and the scores that follow from them."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._utils.run_lengths import find_true_runs
from ..timelines.segments import UNSCORED
from ._comparison import Alignment


def divide_or_nan(numerator: Any, denominator: Any) -> float:
    """Return the quotient, or NaN if ``denominator`` is 0."""
    return float(numerator / denominator) if denominator > 0 else np.nan


def compute_confusion_matrix(alignment: Alignment) -> tuple[np.ndarray, list[Any]]:
    """Return the confusion matrix in seconds, and the label combinations that occur."""
    true = np.column_stack([alignment.true, np.zeros_like(alignment.is_abstained)])
    predicted = np.column_stack([alignment.predicted, alignment.is_abstained])
    # With reversed columns, np.unique sorts single labels in the order of their columns.
    reversed_rows = np.vstack([true, predicted])[:, ::-1]
    reversed_combinations, codes = np.unique(reversed_rows, axis=0, return_inverse=True)
    matrix = np.zeros((len(reversed_combinations), len(reversed_combinations)))
    np.add.at(matrix, tuple(codes.reshape(2, -1)), alignment.seconds)
    is_present = matrix.any(0) | matrix.any(1)
    column_labels = [*alignment.labels, UNSCORED]
    categories: list[Any] = []
    for combination in reversed_combinations[is_present, ::-1]:
        labels = tuple(column_labels[column] for column in np.flatnonzero(combination))
        categories.append(labels[0] if len(labels) == 1 else labels or None)
    return matrix[np.ix_(is_present, is_present)], categories


def compute_kappa(alignment: Alignment) -> float:
    """Return Cohen's kappa weighted by time, or NaN if the chance agreement is 1."""
    matrix, _ = compute_confusion_matrix(alignment)
    total, true_seconds = matrix.sum(), matrix.sum(1)
    chance_agreement = true_seconds @ matrix.sum(0)
    # Otherwise, abstaining would lower the chance agreement, and thereby raise kappa.
    chance_agreement += (alignment.seconds @ alignment.is_abstained) * true_seconds.max(initial=0)
    if np.isclose(chance_agreement, total**2, rtol=1e-12, atol=0):
        return np.nan
    return float((total * np.trace(matrix) - chance_agreement) / (total**2 - chance_agreement))


def count_seconds(alignment: Alignment) -> np.ndarray:
    """Return each label's true positive, true and predicted seconds, as (labels, 3)."""
    _, seconds, true, predicted, is_abstained = alignment
    predicted = np.where(is_abstained[:, None], ~true, predicted)
    return np.column_stack([seconds @ (true & predicted), seconds @ true, seconds @ predicted])


def count_bouts(alignment: Alignment, overlap: float) -> np.ndarray:
    """Return each label's number of matched, true and predicted bouts, as (labels, 3)."""
    check_scalar(overlap, "overlap", Real, min_val=0, max_val=1)
    counts = np.zeros((len(alignment.labels), 3), int)
    for column in range(len(alignment.labels)):
        true = alignment.find_bouts(alignment.true[:, column])
        predicted = alignment.find_bouts(alignment.predicted[:, column])
        counts[column] = _count_matches(true, predicted, overlap), len(true), len(predicted)
    return counts


def count_abstentions(alignment: Alignment) -> int:
    """Return the number of intervals that only the prediction leaves ``UNSCORED``."""
    return len(find_true_runs(alignment.is_abstained))


def count_pooled_bouts(alignment: Alignment, overlap: float) -> tuple[int, int, int]:
    """Return the matched, true and predicted bouts of all labels; an abstention is a false bout."""
    n_matched, n_true, n_predicted = count_bouts(alignment, overlap).sum(0).tolist()
    return n_matched, n_true, n_predicted + count_abstentions(alignment)


def compute_f1(true_positives: float, true: float, predicted: float) -> float:
    """Return the F1 score of counts, or 1 if both ``true`` and ``predicted`` are 0."""
    return float(2 * true_positives / (true + predicted)) if true + predicted else 1.0


def average_f1(
    labels: list[Any], counts: np.ndarray, average: str | None, extra_false_positives: int = 0
) -> Any:
    """Return the F1 of ``counts`` (labels, 3), averaged or as a dict by label."""
    if average not in ("micro", "macro", None):
        raise ValueError(f"average must be 'micro', 'macro' or None, got {average!r}.")
    penalty = np.array([0, 0, extra_false_positives])
    scores = {
        label: compute_f1(*row + penalty)
        for label, row in zip(labels, counts, strict=True)
        if row.any()
    }
    if average is None:
        return scores
    if average == "macro" and scores:
        return float(np.mean(list(scores.values())))
    return compute_f1(*counts.sum(0) + penalty)


def _count_matches(true: np.ndarray, predicted: np.ndarray, overlap: float) -> int:
    """Count one-to-one matches of bouts with an intersection over union of at least ``overlap``.

    Both arrays are sorted by time, so greedily taking the earliest pair gives a maximum matching.
    """
    n_matches = i = j = 0
    while i < len(true) and j < len(predicted):
        (true_start, true_end), (predicted_start, predicted_end) = true[i], predicted[j]
        intersection = min(true_end, predicted_end) - max(true_start, predicted_start)
        union = max(true_end, predicted_end) - min(true_start, predicted_start)
        if intersection > 0 and intersection >= overlap * union - 1e-9:
            n_matches, i, j = n_matches + 1, i + 1, j + 1
        elif true_end < predicted_end:
            i += 1
        else:
            j += 1
    return n_matches
