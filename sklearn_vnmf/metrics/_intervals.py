"""Confidence intervals of scores, from the variance between groups."""

from typing import Any

import numpy as np
from scipy import stats

from ._comparison import align_recordings
from ._counts import count_pooled_bouts

CONFIDENCE_LEVEL = 0.95


def compute_accuracy_interval(
    is_correct: np.ndarray, groups: np.ndarray | None
) -> tuple[float, float]:
    """Return the Wilson score interval of the accuracy on new groups.

    Errors within a group may be correlated. The interval therefore uses the effective sample size
    that matches the cluster-robust variance, capped at the number of clips, and Student's t
    quantile with one degree of freedom fewer than there are groups.
    """
    accuracy, n_clips = float(is_correct.mean()), len(is_correct)
    _, group_indices = np.unique(range(n_clips) if groups is None else groups, return_inverse=True)
    n_groups = int(group_indices.max()) + 1
    group_residuals = np.bincount(group_indices, is_correct - accuracy)
    variance = n_groups / (n_groups - 1) * np.sum(group_residuals**2) / n_clips**2
    return _compute_wilson_interval(accuracy, variance, n_clips, n_groups)


def compute_score_intervals(
    y_true: Any,
    y_pred: Any,
    groups: Any = None,
    *,
    overlap: float = 0.5,
    duration: Any = None,
    predicted_unscored: str = "exclude",
) -> dict[str, tuple[float, float]]:
    """Return 95% confidence intervals of the pooled frame accuracy and bout F1 on new groups.

    Each is a Wilson score interval with an effective sample size, as Korn and Graubard use for
    clustered data. That size matches the delete-one-group jackknife variance, and is at most the
    number of bouts. The quantile is Student's t with one degree of freedom fewer than there are
    groups. Unlike a bootstrap interval, it is therefore wide for two or three groups, even if they
    happen to agree. It does not include the variance from the choice of training data.

    Parameters
    ----------
    y_true, y_pred : timelines
        As for :func:`frame_accuracy`.
    groups : array of shape (n_recordings,), default=None
        The group of each recording of ``y_true``. By default, each recording is a group.
    overlap : float, default=0.5
        As for :func:`bout_f1`.
    duration : float or list of float, default=None
        As for :func:`frame_accuracy`.
    predicted_unscored : {"exclude", "wrong"}, default="exclude"
        As for :func:`frame_accuracy`.

    Returns
    -------
    dict
        The (low, high) of "frame_accuracy" and of "bout_f1". Both limits are NaN if fewer than two
        groups have scored time or, for the bout F1, bouts.

    See Also
    --------
    frame_accuracy, bout_f1 : The point estimates.

    References
    ----------
    E. Korn and B. Graubard, "Confidence intervals for proportions with small expected number of
    positive counts estimated from survey data", Survey Methodology 24, 1998.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import compute_score_intervals
    >>> true = [[(start, start + 5, "dig") for start in range(0, 100, 10)]] * 4
    >>> low, high = compute_score_intervals(true, true)["bout_f1"]
    >>> round(low, 2), round(high, 2)
    (0.8, 1.0)
    """
    alignments = align_recordings(y_true, y_pred, duration, predicted_unscored)
    groups = np.arange(len(alignments)) if groups is None else np.asarray(groups)
    if groups.shape != (len(alignments),):
        raise ValueError(f"groups must have shape ({len(alignments)},), got {groups.shape}.")
    _, group_indices = np.unique(groups, return_inverse=True)
    counts = [
        (part.seconds @ part.is_correct, part.seconds.sum(), *count_pooled_bouts(part, overlap))
        for part in alignments
    ]
    correct_seconds, seconds, n_matched, n_true, n_predicted = (
        np.bincount(group_indices, column) for column in np.transpose(counts)
    )
    n_bouts = (n_true + n_predicted) / 2
    max_size = max(float(n_true.sum()), int(np.count_nonzero(seconds)))
    return {
        "frame_accuracy": compute_ratio_interval(correct_seconds, seconds, max_size),
        "bout_f1": compute_ratio_interval(n_matched, n_bouts, n_bouts.sum()),
    }


def compute_ratio_interval(
    successes: np.ndarray, totals: np.ndarray, max_size: float
) -> tuple[float, float]:
    """Return the interval of ``successes.sum() / totals.sum()``; both have an item per group."""
    successes, totals = successes[totals > 0], totals[totals > 0]
    n_groups = len(totals)
    if n_groups < 2:
        return np.nan, np.nan
    proportion = min(successes.sum() / totals.sum(), 1.0)
    jackknife_estimates = (successes.sum() - successes) / (totals.sum() - totals)
    variance = (n_groups - 1) * np.var(jackknife_estimates)
    return _compute_wilson_interval(proportion, variance, max_size, n_groups)


def _compute_wilson_interval(
    proportion: float, variance: float, max_size: float, n_groups: int
) -> tuple[float, float]:
    """Return the Wilson interval for the sample size at which a proportion has ``variance``."""
    binomial_variance = proportion * (1 - proportion)
    effective_size = max_size if variance < 1e-12 else min(max_size, binomial_variance / variance)
    quantile = stats.t.ppf((1 + CONFIDENCE_LEVEL) / 2, n_groups - 1)
    shrinkage = quantile**2 / effective_size
    centre = (proportion + shrinkage / 2) / (1 + shrinkage)
    radius = np.sqrt(shrinkage * binomial_variance + shrinkage**2 / 4) / (1 + shrinkage)
    return max(float(centre - radius), 0.0), min(float(centre + radius), 1.0)
