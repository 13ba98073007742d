"""Agreement between two timelines: a prediction and the ground truth, or two raters."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.metrics import make_scorer
from sklearn.utils import check_scalar

from ._comparison import align_timelines
from ._counts import (
    average_f1,
    compute_confusion_matrix,
    compute_f1,
    compute_kappa,
    count_abstentions,
    count_bouts,
    count_seconds,
    divide_or_nan,
)


def frame_accuracy(
    y_true: Any, y_pred: Any, *, duration: Any = None, predicted_unscored: str = "exclude"
) -> float:
    """Return the fraction of time in which two timelines have the same labels.

    Background counts as a label, and where behaviours overlap, all of them must agree. Like every
    metric in this module, it is computed in continuous time and needs no frame rate, pools the
    recordings, and excludes point events and, by default, time that either argument marks as
    ``UNSCORED``.

    Parameters
    ----------
    y_true, y_pred : timelines
        One timeline each, a list or dict of them, or rows of annotations. Recordings are paired by
        name if both arguments have names, and otherwise by index.
    duration : float or list of float, default=None
        The length of each recording in seconds. By default, the end of the last segment in either
        argument, which is correct for predictions because they cover the whole recording.
    predicted_unscored : {"exclude", "wrong"}, default="exclude"
        How time counts that only ``y_pred`` marks as ``UNSCORED``. Use "wrong" to evaluate a model,
        which could otherwise raise its score by abstaining. The metrics are then not symmetric.

    Returns
    -------
    float
        From 0 to 1; NaN if no time was scored.

    See Also
    --------
    cohen_kappa : Agreement corrected for chance.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import frame_accuracy
    >>> frame_accuracy([(0, 4, "walk"), (6, 10, "sit")], [(0, 5, "walk"), (5, 10, "sit")])
    0.8
    """
    alignment = align_timelines(y_true, y_pred, duration, predicted_unscored)
    return divide_or_nan(alignment.seconds[alignment.is_correct].sum(), alignment.seconds.sum())


def cohen_kappa(
    y_true: Any, y_pred: Any, *, duration: Any = None, predicted_unscored: str = "exclude"
) -> float:
    """Return Cohen's kappa, the chance-corrected agreement, weighted by time.

    Background is a category, as is each combination of overlapping behaviours.

    Parameters
    ----------
    y_true, y_pred : timelines
        As for :func:`frame_accuracy`. The metric is symmetric.
    duration : float or list of float, default=None
        As for :func:`frame_accuracy`. Pass it for two raters, whose rows may end early.
    predicted_unscored : {"exclude", "wrong"}, default="exclude"
        As for :func:`frame_accuracy`. With "wrong", that time enters the chance agreement as the
        most frequent true category, which gives a lower bound for any labels in that time.

    Returns
    -------
    float
        1 for perfect agreement and 0 at chance level; NaN if both use one category throughout.

    See Also
    --------
    agreement_table : Kappa for each behaviour.

    References
    ----------
    J. Cohen, "A coefficient of agreement for nominal scales", 1960.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import cohen_kappa
    >>> cohen_kappa([(0, 5, "freeze")], [(1, 6, "freeze")], duration=10)
    0.6
    """
    alignment = align_timelines(y_true, y_pred, duration, predicted_unscored)
    return compute_kappa(alignment)


def frame_f1(
    y_true: Any, y_pred: Any, *, average: str | None = "macro", predicted_unscored: str = "exclude"
) -> Any:
    """Return the F1 score of each behaviour's time. Background is excluded.

    Parameters
    ----------
    y_true, y_pred : timelines
        As for :func:`frame_accuracy`. The metric is symmetric.
    average : {"macro", "micro"} or None, default="macro"
        "macro" is the mean over the behaviours, and "micro" pools their seconds.
    predicted_unscored : {"exclude", "wrong"}, default="exclude"
        As for :func:`frame_accuracy`. With "wrong", that time is a false negative of the behaviours
        that occur in it, and a false positive of all others.

    Returns
    -------
    float or dict
        From 0 to 1. With ``average=None``, a dict with each behaviour's F1.

    See Also
    --------
    bout_f1 : Counts bouts, and therefore penalizes over-segmentation.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import frame_f1
    >>> frame_f1([(0, 4, "walk"), (4, 5, "fall")], [(0, 6, "walk")], average=None)
    {'fall': 0.0, 'walk': 0.8}
    """
    alignment = align_timelines(y_true, y_pred, None, predicted_unscored)
    return average_f1(alignment.labels, count_seconds(alignment), average)


def bout_f1(
    y_true: Any,
    y_pred: Any,
    *,
    overlap: float = 0.5,
    average: str | None = "micro",
    predicted_unscored: str = "exclude",
) -> Any:
    """Return the segmental F1 score, which matches bouts by their intersection over union.

    Adjacent segments with the same label form one bout. Each bout matches at most one other bout,
    which must have the same label.

    Parameters
    ----------
    y_true, y_pred : timelines
        As for :func:`frame_accuracy`. The metric is symmetric.
    overlap : float, default=0.5
        The minimum intersection over union of a match. With 0, any positive overlap matches.
    average : {"micro", "macro"} or None, default="micro"
        "micro" pools the bouts of all behaviours, and "macro" is the mean over the behaviours.
    predicted_unscored : {"exclude", "wrong"}, default="exclude"
        As for :func:`frame_accuracy`. With "wrong", the true bouts in that time remain to be
        matched, and each ``UNSCORED`` interval is one false bout of each behaviour, or one in
        total with ``average="micro"``.

    Returns
    -------
    float or dict
        From 0 to 1. With ``average=None``, a dict with each behaviour's F1.

    See Also
    --------
    frame_f1 : Counts seconds.

    References
    ----------
    C. Lea, M. Flynn, R. Vidal, A. Reiter and G. Hager, "Temporal convolutional networks for action
    segmentation and detection", 2017.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import bout_f1
    >>> bout_f1([(0, 10, "groom")], [(0, 6, "groom"), (7, 8, "groom"), (9, 10, "groom")])
    0.5
    """
    alignment = align_timelines(y_true, y_pred, None, predicted_unscored)
    counts = count_bouts(alignment, overlap)
    return average_f1(alignment.labels, counts, average, count_abstentions(alignment))


def confusion_seconds(
    y_true: Any, y_pred: Any, *, duration: Any = None, predicted_unscored: str = "exclude"
) -> tuple[np.ndarray, list[Any]]:
    """Return the confusion matrix of two timelines, in seconds.

    Parameters
    ----------
    y_true, y_pred : timelines
        As for :func:`frame_accuracy`.
    duration : float or list of float, default=None
        As for :func:`frame_accuracy`.
    predicted_unscored : {"exclude", "wrong"}, default="exclude"
        As for :func:`frame_accuracy`. With "wrong", ``UNSCORED`` is the last category if it occurs.

    Returns
    -------
    seconds : ndarray of shape (categories, categories)
        A row for each true category, and a column for each predicted one.
    categories : list
        None for background, a behaviour's label, or a tuple of labels that overlap.

    See Also
    --------
    sklearn.metrics.ConfusionMatrixDisplay : Draws the result.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import confusion_seconds
    >>> confusion_seconds([(0, 4, "walk")], [(1, 5, "walk")], duration=8)
    (array([[3., 1.],
           [1., 3.]]), [None, 'walk'])
    """
    return compute_confusion_matrix(align_timelines(y_true, y_pred, duration, predicted_unscored))


def agreement_table(
    y_true: Any,
    y_pred: Any,
    *,
    overlap: float = 0.5,
    duration: Any = None,
    predicted_unscored: str = "exclude",
) -> list[dict[str, Any]]:
    """Return per-behaviour agreement between a prediction and the ground truth, or two raters.

    Parameters
    ----------
    y_true, y_pred : timelines
        As for :func:`frame_accuracy`.
    overlap : float, default=0.5
        As for :func:`bout_f1`.
    duration : float or list of float, default=None
        As for :func:`frame_accuracy`.
    predicted_unscored : {"exclude", "wrong"}, default="exclude"
        As for :func:`frame_accuracy`. With "wrong", that time is an error for every behaviour, as
        in :func:`frame_f1`, but is not part of ``predicted_bouts`` and ``predicted_seconds``.

    Returns
    -------
    list of dict
        One row per behaviour, suitable for ``pandas.DataFrame``: ``label``; the time-weighted
        ``precision``, ``recall``, ``f1`` and ``kappa``; ``bout_f1``; and ``true_bouts``,
        ``predicted_bouts``, ``true_seconds`` and ``predicted_seconds``.

    See Also
    --------
    bout_table : Counts and durations for each recording.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import agreement_table
    >>> (row,) = agreement_table([(0, 5, "freeze")], [(1, 6, "freeze")], duration=10)
    >>> row["label"], row["f1"], row["kappa"], row["bout_f1"]
    ('freeze', 0.8, 0.6, 1.0)
    """
    alignment = align_timelines(y_true, y_pred, duration, predicted_unscored)
    n_abstentions = count_abstentions(alignment)
    second_counts = count_seconds(alignment).tolist()
    bout_counts = count_bouts(alignment, overlap).tolist()
    rows = []
    for column, label in enumerate(alignment.labels):
        correct_seconds, true_seconds, positive_seconds = second_counts[column]
        matched_bouts, true_bouts, predicted_bouts = bout_counts[column]
        if true_bouts + predicted_bouts == 0:  # The label occurs only in unscored time.
            continue
        true, predicted = alignment.true[:, [column]], alignment.predicted[:, [column]]
        binary_alignment = alignment._replace(labels=[label], true=true, predicted=predicted)
        rows.append(
            {
                "label": label,
                "precision": divide_or_nan(correct_seconds, positive_seconds),
                "recall": divide_or_nan(correct_seconds, true_seconds),
                "f1": compute_f1(correct_seconds, true_seconds, positive_seconds),
                "kappa": compute_kappa(binary_alignment),
                "bout_f1": compute_f1(matched_bouts, true_bouts, predicted_bouts + n_abstentions),
                "true_bouts": true_bouts,
                "predicted_bouts": predicted_bouts,
                "true_seconds": true_seconds,
                "predicted_seconds": float(alignment.seconds @ predicted[:, 0]),
            }
        )
    return rows


def make_scorers(overlap: float = 0.5) -> dict[str, Any]:
    """Return scorers of timelines, for the ``scoring`` parameter of scikit-learn's searches.

    Pass one scorer, or the whole dict for multi-metric evaluation. The scorers use
    ``predicted_unscored="wrong"``: annotated time that a model leaves ``UNSCORED`` is an error.

    Parameters
    ----------
    overlap : float, default=0.5
        As for :func:`bout_f1`.

    Returns
    -------
    dict
        The scorers "frame_accuracy", "cohen_kappa", "frame_f1" and "bout_f1".

    See Also
    --------
    sklearn.metrics.make_scorer : Makes a scorer from any of these metrics, with other options.

    Examples
    --------
    >>> from sklearn_vnmf.metrics import make_scorers
    >>> list(make_scorers(overlap=0.25))
    ['frame_accuracy', 'cohen_kappa', 'frame_f1', 'bout_f1']
    """
    check_scalar(overlap, "overlap", Real, min_val=0, max_val=1)
    return {
        "frame_accuracy": make_scorer(frame_accuracy, predicted_unscored="wrong"),
        "cohen_kappa": make_scorer(cohen_kappa, predicted_unscored="wrong"),
        "frame_f1": make_scorer(frame_f1, predicted_unscored="wrong"),
        "bout_f1": make_scorer(bout_f1, overlap=overlap, predicted_unscored="wrong"),
    }
