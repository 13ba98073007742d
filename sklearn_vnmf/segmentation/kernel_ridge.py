"""Kernel ridge regression with the Nyström approximation, and stacking of several regressions."""

import numpy as np
from scipy import linalg
from scipy.optimize import minimize
from scipy.special import log_softmax

from .._utils.linalg import compute_squared_distances

DEFAULT_GAIN = 7.0  # Maps ridge scores near 0 and 1 to log odds; the optimizer starts there.
_JITTER = 1e-4  # Keeps the normal equations positive definite where landmarks coincide.
# Held-out training recordings resemble the others more than new recordings do, so stacking is
# regularized: the gains towards their mean, and that mean and the offsets towards 0. The penalties
# were fitted to the benchmarks. They are added to the logarithm of the loss, so they matter less
# where the loss is small.
_GAIN_VARIANCE_PENALTY, _GAIN_MEAN_PENALTY, _OFFSET_PENALTY = 0.04, 0.002, 0.1
_LOSS_FLOOR = 0.05


def compute_nystroem_basis(rows: np.ndarray, landmarks: np.ndarray, gamma: float) -> np.ndarray:
    """Return the RBF kernel between ``rows`` and ``landmarks``, and a last column of ones."""
    kernel = compute_squared_distances(rows, landmarks)
    kernel *= -gamma
    basis = np.ones((len(rows), len(landmarks) + 1), np.float32)
    basis[:, :-1] = np.exp(kernel, out=kernel)
    return basis


def compute_rkhs_penalty(landmarks: np.ndarray, gamma: float) -> np.ndarray:
    """Return the matrix of the squared RKHS norm of coefficients of the Nyström basis."""
    landmarks = landmarks.astype(float)
    return np.pad(np.exp(-gamma * compute_squared_distances(landmarks, landmarks)), (0, 1))


def fit_ridge_with_folds(
    design: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    folds: np.ndarray,
    n_folds: int,
    penalty: np.ndarray,
) -> np.ndarray:
    """Return the coefficients with each fold held out, followed by those for all rows.

    They minimize the weighted squared error plus the quadratic form ``penalty``. The normal
    equations are sums over the folds, so holding one out costs only another solve.
    """
    grams, moments = [], []
    for fold in range(n_folds):
        root_weights = np.sqrt(weights[folds == fold, None])
        rows = design[folds == fold] * root_weights
        grams.append(rows.T @ rows)
        moments.append(rows.T @ (targets[folds == fold] * root_weights))
    total_gram = sum(grams) + penalty + _JITTER * np.eye(len(penalty))
    total_moments = np.sum(moments, 0)
    coefficients = [
        _solve_positive_definite(total_gram - gram, total_moments - moment)
        for gram, moment in zip([*grams, 0], [*moments, 0], strict=True)
    ]
    return np.array(coefficients, np.float32)


def _solve_positive_definite(matrix: np.ndarray, targets: np.ndarray) -> np.ndarray:
    upper_factor = np.linalg.cholesky(matrix).T  # SciPy's factorization holds the GIL.
    return linalg.cho_solve((upper_factor, False), targets, check_finite=False)


def fit_stacking(
    scores: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a non-negative gain per model and an offset per class that minimize the log loss.

    ``scores`` (N, classes, models) must be out-of-fold. With fewer than two classes, all models get
    the same gain.
    """
    n_rows, n_classes, n_models = scores.shape
    initial = np.concatenate([np.full(n_models, DEFAULT_GAIN / n_models), np.zeros(n_classes)])
    if len(np.unique(classes)) < 2:
        return initial[:n_models], initial[n_models:]
    weights, one_hot = weights / weights.sum(), np.eye(n_classes)[classes]
    is_present = one_hot.any(0)  # The offsets of the other classes stay 0.

    def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        gains, offsets = np.split(parameters, [n_models])
        log_probabilities = log_softmax(scores @ gains + offsets, 1)
        errors = (np.exp(log_probabilities) - one_hot) * weights[:, None]
        gradient = np.concatenate([np.tensordot(errors, scores, 2), errors.sum(0) * is_present])
        loss = _LOSS_FLOOR - weights @ log_probabilities[np.arange(n_rows), classes]
        gain_penalty = _GAIN_VARIANCE_PENALTY * (gains - gains.mean())
        gain_penalty += _GAIN_MEAN_PENALTY * gains.mean()
        penalty_gradient = np.concatenate([gain_penalty, _OFFSET_PENALTY * offsets])
        value = np.log(loss) + penalty_gradient @ parameters / 2
        return value, gradient / loss + penalty_gradient

    bounds = [(0, None)] * n_models + [(None, None) if flag else (0, 0) for flag in is_present]
    solution = minimize(compute_loss, initial, jac=True, method="L-BFGS-B", bounds=bounds).x
    return solution[:n_models], solution[n_models:]
