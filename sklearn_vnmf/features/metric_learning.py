"""Supervised steps of the embedding: within-class whitening and class separability."""

import numpy as np
from scipy.cluster import hierarchy
from sklearn.utils.multiclass import type_of_target

from .._utils.linalg import normalize_l2
from .mds import compute_mds_projection, project_distances

# The multiple of the mean within-class variance that is added to each variance before whitening.
# It was tuned on the data sets in docs/accuracy.md.
_SHRINKAGE = 1.0
_CLIPS_PER_CLUSTER = 5  # The mean size of the classes that continuous targets are clustered into.
_FOLD_COUNT, _RIDGE_PENALTY = 5, 1.0  # Of the classifier that measures separability.


def fit_whitened_mds(
    distances: np.ndarray, classes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Fit classical MDS and within-class whitening to a matrix of squared distances.

    Return the mean distances and the axes for ``project_distances``, and the class separability
    before whitening.
    """
    mean_distances = distances.mean(0)
    axes = compute_mds_projection(distances)
    coordinates = project_distances(distances, mean_distances, axes).astype(float)
    whitened_axes = axes @ compute_within_class_whitening(coordinates, classes)
    return mean_distances, whitened_axes, compute_class_separability(coordinates, classes)


def compute_within_class_whitening(rows: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the inverse square root of the regularized within-class scatter matrix.

    This is also known as within-class covariance normalization (WCCN).
    """
    membership = classes[:, None] == np.unique(classes)
    class_means = membership.T @ rows / membership.sum(0)[:, None]
    residuals = rows - membership @ class_means
    variances, directions = np.linalg.eigh(residuals.T @ residuals)
    deviations = np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-6)
    return (directions / deviations) @ directions.T


def compute_class_separability(rows: np.ndarray, classes: np.ndarray) -> float:
    """Return the squared signal-to-noise ratio of a cross-validated ridge classifier of ``rows``.

    The ratio is r² / (1 - r²), for the correlation r between the out-of-fold scores and the one-hot
    classes; it varies less than the accuracy. A negative r counts as 0. The chance level of r² is
    added to both terms. The square gives a clearly weaker embedding a negligible weight in a join.
    """
    membership = classes[:, None] == np.unique(classes)
    class_sizes = membership.sum(0)
    # Folds are contiguous within each class, so a subject's consecutive clips tend to share one.
    folds = (_FOLD_COUNT * (membership.cumsum(0) - 1) // class_sizes)[membership]
    targets = membership.astype(float)
    scores = predict_ridge_out_of_fold(rows, targets, folds)
    is_predictable = class_sizes > 1  # The only sample of a class is never in its training folds.
    centred = np.array([values - values.mean(0) for values in (scores, targets)])
    unit_scores, unit_targets = normalize_l2(centred[..., is_predictable], (1, 2))
    correlation = max(float(np.vdot(unit_scores, unit_targets)), 0)
    chance_level = 1 / len(rows)
    return ((correlation**2 + chance_level) / (1 - correlation**2 + chance_level)) ** 2


def predict_ridge_out_of_fold(
    rows: np.ndarray, targets: np.ndarray, folds: np.ndarray
) -> np.ndarray:
    """Predict each fold's ``targets`` by ridge regression on the other folds, in closed form.

    The intercept is the coefficient of a constant feature of 1, and is also penalized.
    """
    rows = rows.astype(float)
    precision = np.linalg.inv(rows @ rows.T + 1 + _RIDGE_PENALTY * np.eye(len(rows)))
    dual_coefficients = precision @ targets
    predictions = targets.copy()
    for fold in np.unique(folds):
        test = folds == fold
        predictions[test] -= np.linalg.solve(precision[np.ix_(test, test)], dual_coefficients[test])
    return predictions


def encode_target_classes(y: np.ndarray) -> np.ndarray:
    """Return one integer class per sample: by equal targets, or by Ward clusters if continuous."""
    targets = y.reshape(len(y), -1)
    if targets.dtype.kind == "f" and len(y) > 1 and type_of_target(y).startswith("continuous"):
        deviations = targets.std(0)
        linkage = hierarchy.ward(targets / np.where(deviations > 0, deviations, 1))
        return hierarchy.fcluster(linkage, max(len(y) // _CLIPS_PER_CLUSTER, 2), "maxclust")
    codes = [np.unique(column, return_inverse=True)[1] for column in targets.T]
    return np.unique(np.column_stack(codes), axis=0, return_inverse=True)[1].ravel()
