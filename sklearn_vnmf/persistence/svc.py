"""Store a fitted SVC without scikit-learn's private state.

Training samples that are not support vectors do not affect the solution. A refit on the support
vectors alone, with the same kernel and class weights, therefore reproduces it.
"""

import copy
import math
import warnings
from itertools import combinations
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from .migrations import State

_KERNELS = "linear", "poly", "rbf", "sigmoid"
_TIGHT_TOL = 1e-9
_N_PROBES = 200  # Support vectors at which two solutions are compared.
_MAX_REFIT_COST = 2e10  # A few seconds; see _is_refit_cheap.
_MAX_ITER_PER_VECTOR = 1000


def find_refit_problem(svc: Any, gamma: float | None = None, atol: float = 1e-6) -> State | None:
    """Return the data and solver settings whose fit reproduces the margins within ``atol``.

    The result is None for Platt scaling, a custom kernel, sparse data and most sample weights.
    """
    vectors = svc.support_vectors_
    if getattr(svc, "probability", False) is True or svc.kernel not in _KERNELS:
        return None
    if not isinstance(vectors, np.ndarray) or not _is_refit_cheap(vectors):
        return None
    probes = vectors[:: math.ceil(len(vectors) / _N_PROBES)]
    gamma = _resolve_gamma(svc, probes) if gamma is None else gamma
    expected = _compute_pairwise_margins(svc, gamma, probes)
    order = np.argsort(svc.support_)
    problem = {
        "vectors": vectors[order],
        "labels": np.repeat(np.arange(len(svc.classes_)), svc.n_support_)[order],
        "rows": svc.support_[order],
        "classes": svc.classes_,
        "class_weight": svc.class_weight_,
        "shape_fit": tuple(svc.shape_fit_),
        "feature_names": getattr(svc, "feature_names_in_", None),
    }
    kernel = {"kernel": svc.kernel, "gamma": gamma, "degree": svc.degree, "coef0": svc.coef0}
    # If every sample was a support vector, the original tol repeats the original fit exactly.
    for tol in svc.tol, _TIGHT_TOL:
        problem["solver"] = {**kernel, "C": svc.C, "shrinking": svc.shrinking, "tol": tol}
        if len(set(problem["labels"])) == len(svc.classes_):
            actual = _compute_pairwise_margins(refit_svc(problem, {}), gamma, probes)
            if np.abs(actual - expected).max() <= atol:
                return problem
    return None


def refit_svc(problem: State, parameters: State) -> SVC:
    """Fit an SVC to a result of :func:`find_refit_problem`, and set its ``parameters``."""
    vectors = problem["vectors"]
    if not _is_refit_cheap(vectors):
        raise ValueError(f"The support vectors of shape {vectors.shape} are too large to refit.")
    svc = SVC(
        **problem["solver"],
        class_weight=dict(enumerate(problem["class_weight"])),
        max_iter=_MAX_ITER_PER_VECTOR * len(vectors),
        random_state=0,  # It has no effect, but None would draw from NumPy's global generator.
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The result was checked on saving.
        svc.fit(vectors, problem["labels"])
    svc.classes_, svc.shape_fit_ = problem["classes"], problem["shape_fit"]
    svc.support_ = problem["rows"][svc.support_].astype(svc.support_.dtype)
    if problem["feature_names"] is not None:
        svc.feature_names_in_ = problem["feature_names"]
    kernel = {name: problem["solver"][name] for name in ("kernel", "degree", "coef0")}
    return svc.set_params(**SVC().get_params() | parameters | kernel)


def _is_refit_cheap(vectors: np.ndarray) -> bool:
    """Return whether the kernel matrix is cheap; libsvm's overhead equals 1000 features."""
    n_vectors, n_features = vectors.shape
    return 0 < n_vectors**2 * (n_features + 1000) <= _MAX_REFIT_COST


def _compute_pairwise_margins(svc: Any, gamma: float, X: np.ndarray) -> np.ndarray:
    """Compute the one-versus-one decision function from an SVC's public attributes."""
    kernel_parameters = {"gamma": gamma, "degree": svc.degree, "coef0": svc.coef0}
    kernel = pairwise_kernels(
        X, svc.support_vectors_, svc.kernel, filter_params=True, **kernel_parameters
    )
    class_indices = np.split(np.arange(kernel.shape[1]), np.cumsum(svc.n_support_)[:-1])
    margins = []
    for i, j in combinations(range(len(class_indices)), 2):
        first = kernel[:, class_indices[i]] @ svc.dual_coef_[j - 1, class_indices[i]]
        second = kernel[:, class_indices[j]] @ svc.dual_coef_[i, class_indices[j]]
        margins.append(first + second)
    return np.column_stack(margins) + svc.intercept_


def _resolve_gamma(svc: SVC, probes: np.ndarray) -> float:
    """Return the numeric value of ``gamma``.

    With ``gamma="scale"`` it depends on the variance of all training samples, which an SVC does
    not expose. It is then recovered by a least-squares fit to the SVC's decision function.
    """
    if not isinstance(svc.gamma, str):
        return float(svc.gamma)
    if svc.gamma == "auto" or svc.kernel == "linear":
        return 1 / probes.shape[1]
    initial_gamma = 1 / (probes.shape[1] * (svc.support_vectors_.var() or 1))
    pairwise_svc = copy.copy(svc).set_params(decision_function_shape="ovo", break_ties=False)
    vars(pairwise_svc).pop("feature_names_in_", None)
    probes = (probes + np.roll(probes, 1, axis=0) / 2) / 1.5  # Between the support vectors.
    margins = pairwise_svc.decision_function(probes).ravel()

    def compute_residuals(log_ratio: np.ndarray) -> np.ndarray:
        gamma = initial_gamma * np.exp(log_ratio[0])
        return _compute_pairwise_margins(svc, gamma, probes).ravel() - margins

    log_ratio = least_squares(compute_residuals, [0.0], xtol=1e-15, ftol=None, gtol=1e-15).x[0]
    return float(initial_gamma * np.exp(log_ratio))
