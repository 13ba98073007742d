"""Calibration of the confidences of predicted bouts."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_scalar

from ..timelines.intervals import compute_label_indicators, compute_scored_mask, find_change_points
from ..timelines.segments import Timeline, list_behaviours
from ._comparison import pair_timelines, unify_label_spellings


class ReliabilityCurve(NamedTuple):
    """The result of ``compute_reliability_curve``."""

    confidence: np.ndarray
    accuracy: np.ndarray
    seconds: np.ndarray
    expected_calibration_error: float


def compute_reliability_curve(y_true: Any, y_pred: Any, *, n_bins: int = 10) -> ReliabilityCurve:
    """Compare the confidences of predicted bouts with the fraction of their time that is correct.

    Each bout is weighted by its duration in the time that ``y_true`` scored. Background,
    ``UNSCORED`` segments and bouts without a confidence are excluded.

    Parameters
    ----------
    y_true, y_pred : timelines
        As for :func:`frame_accuracy`. The confidences are those of ``y_pred``.
    n_bins : int, default=10
        The number of equally wide bins of confidence. Empty bins are omitted from the result.

    Returns
    -------
    confidence, accuracy, seconds : ndarray of shape (at most n_bins,)
        Each bin's mean confidence, fraction of correct time, and total time.
    expected_calibration_error : float
        The mean absolute difference of ``confidence`` and ``accuracy``, weighted by ``seconds``;
        NaN if there is no bout.

    See Also
    --------
    sklearn_vnmf.plotting.ReliabilityDisplay : Draws the curve.

    References
    ----------
    M. Naeini, G. Cooper and M. Hauskrecht, "Obtaining well calibrated probabilities using Bayesian
    binning", AAAI, 2015.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import compute_reliability_curve
    >>> curve = compute_reliability_curve([(0, 5, "dig")], [(0, 10, "dig", 0.75)])
    >>> curve.accuracy, curve.expected_calibration_error
    (array([0.5]), 0.25)
    """
    check_scalar(n_bins, "n_bins", Integral, min_val=1)
    pairs = unify_label_spellings(pair_timelines(y_true, y_pred))
    bouts = [bout for true, predicted in pairs for bout in _evaluate_bouts(true, predicted)]
    confidences, scored_seconds, correct_seconds = np.reshape(bouts, (-1, 3)).T
    if len(invalid := confidences[(confidences < 0) | (confidences > 1)]):
        raise ValueError(f"The confidences of y_pred must be from 0 to 1, got {invalid[0]:g}.")
    bin_indices = np.minimum((confidences * n_bins).astype(int), n_bins - 1)
    sums = np.zeros((n_bins, 3))
    np.add.at(
        sums, bin_indices, np.c_[scored_seconds, confidences * scored_seconds, correct_seconds]
    )
    seconds, expected, correct = sums[sums[:, 0] > 0].T
    error = np.abs(expected - correct).sum() / seconds.sum() if len(seconds) else np.nan
    return ReliabilityCurve(expected / seconds, correct / seconds, seconds, float(error))


def _evaluate_bouts(true: Timeline, predicted: Timeline) -> list[tuple[float, float, float]]:
    """Return the confidence, the scored seconds and the correct seconds of each predicted bout."""
    labels, edges = list_behaviours([predicted]), find_change_points(true + predicted)
    seconds = np.diff(edges) * compute_scored_mask(true + predicted, edges[:-1])
    is_annotated = compute_label_indicators(true, labels, edges[:-1])
    bouts = []
    for start, end, label, confidence in predicted:
        if label in labels and not np.isnan(confidence):
            span = slice(*np.searchsorted(edges, (start, end)))
            correct_seconds = seconds[span] @ is_annotated[span, labels.index(label)]
            bouts.append((confidence, seconds[span].sum(), correct_seconds))
    return bouts
