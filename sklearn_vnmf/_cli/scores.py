"""The metrics of an evaluation of clips, as lines and tables."""

from typing import Any

import numpy as np
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from ..metrics._intervals import CONFIDENCE_LEVEL, compute_accuracy_interval
from .formatting import Block


def summarize_clip_scores(
    y: np.ndarray, predicted: np.ndarray, groups: np.ndarray | None
) -> list[Block]:
    """Return the accuracy with its interval and baselines, and metrics per class and group."""
    is_correct = y == predicted
    classes = np.unique(y)
    precision, recall, f1, support = precision_recall_fscore_support(
        y, predicted, labels=classes, average=None, zero_division=0
    )
    low, high = compute_accuracy_interval(is_correct, groups)
    unit = "clips" if groups is None else "groups"
    lines = [
        f"Accuracy: {is_correct.mean():.3f} ({is_correct.sum()} of {len(y)})",
        f"{CONFIDENCE_LEVEL:.0%} interval, from the variance between {unit}: "
        f"{low:.3f} to {high:.3f}",
        f"Balanced accuracy: {recall.mean():.3f}",
        f"Chance: {support.max() / len(y):.3f}, and balanced {1 / len(classes):.3f}",
    ]
    class_rows = zip(classes, precision, recall, f1, support.astype(int), strict=True)
    blocks: list[Block] = [lines, [("class", "precision", "recall", "F1", "clips"), *class_rows]]
    if groups is not None:
        group_table: list[tuple[Any, ...]] = [("group", "accuracy", "correct", "clips")]
        for group in dict.fromkeys(groups.tolist()):
            outcomes = is_correct[groups == group]
            group_table.append((group, outcomes.mean(), outcomes.sum(), len(outcomes)))
        blocks.append(group_table)
    return blocks


def tabulate_confusion_matrix(y: np.ndarray, predicted: np.ndarray) -> list[Block]:
    """Return the confusion matrix and its title."""
    classes = np.unique(y)
    table: list[tuple[Any, ...]] = [("", *range(1, len(classes) + 1))]
    for index, counts in enumerate(confusion_matrix(y, predicted, labels=classes)):
        table.append((f"{index + 1:>2} {classes[index]}", *(count or "." for count in counts)))
    return [["Confusion matrix (rows: true class, columns: predicted class)"], table]
