"""Agreement of measurements, such as the total duration of a behaviour in each recording."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from ..timelines.segments import TIME_DECIMALS
from ._comparison import align_recordings
from ._intervals import CONFIDENCE_LEVEL

_LIMIT_DEVIATIONS = 1.96  # Standard deviations from the bias to each limit of agreement.


class LimitsOfAgreement(NamedTuple):
    """The result of ``compute_bland_altman``."""

    bias: float
    lower_limit: float
    upper_limit: float


class IntraclassCorrelation(NamedTuple):
    """The result of ``compute_icc``."""

    icc: float
    icc_low: float
    icc_high: float


def compute_bland_altman(reference: Any, measured: Any) -> LimitsOfAgreement:
    """Return the Bland-Altman bias and 95% limits of agreement of paired measurements.

    Parameters
    ----------
    reference, measured : array of shape (n_samples,)
        Two measurements of each of independent samples.

    Returns
    -------
    bias : float
        The mean of ``measured - reference``.
    lower_limit, upper_limit : float
        The bias minus and plus 1.96 standard deviations of the differences; NaN for one sample.

    See Also
    --------
    compare_durations : Applies this to the durations in timelines.

    References
    ----------
    J. M. Bland and D. Altman, "Statistical methods for assessing agreement between two methods of
    clinical measurement", The Lancet 327, 1986.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import compute_bland_altman
    >>> compute_bland_altman([10, 20, 30], [9, 20, 31])
    LimitsOfAgreement(bias=0.0, lower_limit=-1.96, upper_limit=1.96)
    """
    check_consistent_length(reference, measured)
    pairs = check_array(np.c_[column_or_1d(reference), column_or_1d(measured)], dtype=float)
    differences = pairs[:, 1] - pairs[:, 0]
    bias = float(differences.mean())
    radius = _LIMIT_DEVIATIONS * float(differences.std(ddof=1)) if len(pairs) > 1 else np.nan
    return LimitsOfAgreement(bias, bias - radius, bias + radius)


def compute_icc(ratings: Any) -> IntraclassCorrelation:
    """Return the intraclass correlation ICC(2,1) of Shrout and Fleiss, with its 95% interval.

    This form has two-way random effects, and measures the absolute agreement of single ratings, so
    a constant bias lowers it. McGraw and Wong call it ICC(A,1).

    Parameters
    ----------
    ratings : array of shape (n_samples, n_raters)
        Each rater's measurement of each sample.

    Returns
    -------
    icc : float
        At most 1. NaN for one sample, or if the ratings vary neither by sample nor by rater.
    icc_low, icc_high : float
        The confidence limits from the F distribution, with Satterthwaite's degrees of freedom; NaN
        where those are undefined, as for identical ratings.

    See Also
    --------
    compare_durations : Applies this to the durations in timelines.

    References
    ----------
    P. Shrout and J. Fleiss, "Intraclass correlations: uses in assessing rater reliability",
    Psychological Bulletin 86, 1979.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import compute_icc
    >>> round(compute_icc([[10, 12], [20, 19], [30, 33], [40, 38]]).icc, 2)
    0.99
    """
    ratings = check_array(ratings, dtype=float, ensure_min_features=2, input_name="ratings")
    n, k = ratings.shape
    if n < 2 or np.ptp(ratings) == 0:
        return IntraclassCorrelation(np.nan, np.nan, np.nan)
    sample_means, rater_means = ratings.mean(1, keepdims=True), ratings.mean(0)
    # The mean squares of the two-way analysis of variance.
    sample_ms = k * sample_means.var(ddof=1)
    rater_ms = n * rater_means.var(ddof=1)
    residuals = ratings - sample_means - rater_means + ratings.mean()
    error_ms = np.sum(residuals**2) / ((n - 1) * (k - 1))
    disagreement = (k * rater_ms + (k * n - k - n) * error_ms) / n
    if sample_ms + disagreement == 0:
        return IntraclassCorrelation(np.nan, np.nan, np.nan)
    icc = (sample_ms - error_ms) / (sample_ms + disagreement)

    rater_term = k * icc * rater_ms
    error_term = (n * (1 + (k - 1) * icc) - k * icc) * error_ms
    with np.errstate(all="ignore"):
        degrees_of_freedom = (rater_term + error_term) ** 2 / (
            rater_term**2 / (k - 1) + error_term**2 / ((n - 1) * (k - 1))
        )
        tail = (1 - CONFIDENCE_LEVEL) / 2
        scaled_ms = sample_ms / stats.f.ppf([1 - tail, tail], n - 1, degrees_of_freedom)
        low, high = (scaled_ms - error_ms) / (scaled_ms + disagreement)
    if not (np.isfinite(low) and low < icc < high):  # The approximation fails near 0 degrees.
        low = high = np.nan
    return IntraclassCorrelation(float(icc), float(low), float(high))


def compare_durations(
    y_true: Any, y_pred: Any, *, predicted_unscored: str = "exclude"
) -> list[dict[str, Any]]:
    """Return the agreement of each behaviour's total duration per recording.

    The recordings are treated as independent. Those that are wholly excluded as ``UNSCORED`` are
    omitted.

    Parameters
    ----------
    y_true, y_pred : timelines
        As for :func:`frame_accuracy`.
    predicted_unscored : {"exclude", "wrong"}, default="exclude"
        As for :func:`frame_accuracy`. With "wrong", that time adds only to the true durations.

    Returns
    -------
    list of dict
        One row per behaviour: ``label``; ``bias``, ``lower_limit`` and ``upper_limit`` in seconds,
        from :func:`compute_bland_altman`; ``icc``, ``icc_low`` and ``icc_high`` from
        :func:`compute_icc`; and the lists ``true_seconds`` and ``predicted_seconds``.

    See Also
    --------
    sklearn_vnmf.plotting.BlandAltmanDisplay : Draws the durations of one row.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import compare_durations
    >>> true, predicted = [[(0, 10, "dig")], [(0, 30, "dig")]], [[(0, 12, "dig")], [(0, 34, "dig")]]
    >>> (row,) = compare_durations(true, predicted)
    >>> row["bias"], round(row["icc"], 2)
    (3.0, 0.98)
    """
    alignments = align_recordings(y_true, y_pred, None, predicted_unscored)
    labels = alignments[0].labels
    # A recording without any segment has one interval, and is all background.
    scored = [part for part in alignments if part.seconds.any() or len(part.seconds) == 1]
    seconds = np.reshape(
        [[part.seconds @ part.true, part.seconds @ part.predicted] for part in scored],
        (len(scored), 2, len(labels)),
    ).round(TIME_DECIMALS)
    return [
        {
            "label": label,
            **compute_bland_altman(true, predicted)._asdict(),
            **compute_icc(np.column_stack([true, predicted]))._asdict(),
            "true_seconds": true.tolist(),
            "predicted_seconds": predicted.tolist(),
        }
        for label, (true, predicted) in zip(labels, seconds.T, strict=True)
        if true.any() or predicted.any()
    ]
