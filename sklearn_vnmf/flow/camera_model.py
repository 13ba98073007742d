"""A polynomial model of the flow (2, H, W) that camera motion causes in a scene with depth.

The constants were tuned on the pairs of benchmarks/flow_cases.py.
"""

from functools import lru_cache

import numpy as np
from numpy.polynomial.polynomial import polyvander

MAX_DEGREE = 4  # Zoom and rotation need degree 1; the ground and walls of a street need more.
MAX_PAN_RESIDUAL = 0.012  # Flow with a smaller `compute_pan_residual` is a pan.
# The maximum ratio of the affine residual to the pan residual, in planar scenes and with depth.
_MAX_PLANAR_RATIO, _MAX_DEPTH_RATIO = 0.15, 0.55
_MIN_FORWARD_DIVERGENCE = 0.08  # A larger divergence implies forward motion, whatever else moves.
_MIN_INTENSITY_CHANGE = 0.006  # In units of contrast; above the noise of the downsampled frames.
_MIN_SAMPLES_PER_SIDE = 16
_BORDER_FRACTION = 0.05  # Flow that ends within this fraction of the shorter side is down-weighted.
_RIDGE_PENALTY = 2e-4  # On the terms of degree 2 and higher.
_N_IRLS_ITERATIONS = 6


def compute_distance_inside(flow: np.ndarray, step: int = 1) -> np.ndarray:
    """Return the distance from every ``step``-th endpoint to the border, negative outside."""
    height, width = flow.shape[1:]
    x = flow[0, ::step, ::step] + np.arange(0, width, step, dtype=np.float32)
    y = flow[1, ::step, ::step] + np.arange(0, height, step, dtype=np.float32)[:, None]
    return np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y))


@lru_cache(64)
def _make_design(shape: tuple[int, ...], degree: int, step: int) -> tuple[np.ndarray, ...]:
    """Return the powers of y and of x, the exponents of each term, and the design matrix."""
    y_basis, x_basis = (polyvander(np.linspace(-1, 1, size), degree) for size in shape)
    y_powers, x_powers = np.nonzero(np.add.outer(range(degree + 1), range(degree + 1)) <= degree)
    design = y_basis[::step, None, y_powers] * x_basis[::step, x_powers]
    return y_basis, x_basis, y_powers, x_powers, design.reshape(-1, len(y_powers))


def fit_polynomial_flow(
    flow: np.ndarray, degree: int, is_valid: np.ndarray | None = None
) -> np.ndarray:
    """Fit a polynomial of ``degree`` to ``flow`` by IRLS with Cauchy weights, and evaluate it.

    With the mask ``is_valid`` (H, W), only those pixels are fitted, if there are any.
    """
    shorter_side = min(flow.shape[1:])
    step = max(shorter_side // _MIN_SAMPLES_PER_SIDE, 1)
    y_basis, x_basis, y_powers, x_powers, design = _make_design(flow.shape[1:], degree, step)
    targets = flow[:, ::step, ::step].reshape(2, -1).T
    ridge = np.diag(np.where(y_powers + x_powers > 1, _RIDGE_PENALTY, 1e-6))
    is_inside = compute_distance_inside(flow, step).ravel() >= 0.5 + _BORDER_FRACTION * shorter_side
    weights = prior_weights = np.where(is_inside, 1, 1e-3)
    is_fitted = np.ones(len(targets), bool)
    if is_valid is not None and is_valid[::step, ::step].any():
        is_fitted = is_valid[::step, ::step].ravel()
        weights = prior_weights = 1.0 * is_fitted
    for _ in range(_N_IRLS_ITERATIONS):
        weighted_design = design.T * (weights / weights.sum())
        coefficients = np.linalg.solve(weighted_design @ design + ridge, weighted_design @ targets)
        residuals = np.hypot(*(design @ coefficients - targets).T)
        weights = prior_weights / (1 + (residuals / (np.median(residuals[is_fitted]) + 1e-3)) ** 2)
    coefficient_grid = np.zeros((2, degree + 1, degree + 1))
    coefficient_grid[:, y_powers, x_powers] = coefficients.T
    return (y_basis @ coefficient_grid).astype(np.float32) @ x_basis.T.astype(np.float32)


def _compute_median_magnitude(flows: np.ndarray) -> np.ndarray:
    """Return the median magnitude of each flow (N, 2, H, W), as a fraction of the shorter side."""
    return np.median(np.hypot(flows[:, 0], flows[:, 1]), (1, 2)) / min(flows.shape[2:])


def compute_pan_residual(flows: np.ndarray) -> np.ndarray:
    """Return the median deviation of each flow (N, 2, H, W) from its median translation.

    The medians make it insensitive to a single moving subject.
    """
    return _compute_median_magnitude(flows - np.median(flows, (2, 3), keepdims=True))


def has_global_change(pair: np.ndarray) -> bool:
    """Return whether most pixels differ between the two frames of ``pair`` (2, H, W).

    It is false for a textureless or static background, over which a subject's flow may propagate.
    """
    return bool(np.median(np.abs(pair[1] - pair[0])) > _MIN_INTENSITY_CHANGE)


def _compute_border_divergence(flow: np.ndarray) -> float:
    """Estimate the mean divergence of ``flow`` from its medians along the four borders."""
    height, width = flow.shape[1:]
    left, right = np.median(flow[0][:, [0, -1]], 0)
    top, bottom = np.median(flow[1][[0, -1]], 1)
    return float((right - left) / width + (bottom - top) / height)


def select_degree(flow: np.ndarray) -> int | None:
    """Return the polynomial degree of the camera's flow, or None for a pan or for object motion."""
    pan_residual = compute_pan_residual(flow[None])[0]
    if pan_residual <= MAX_PAN_RESIDUAL:
        return None
    affine_residual = _compute_median_magnitude((flow - fit_polynomial_flow(flow, 1))[None])[0]
    ratio = affine_residual / pan_residual
    if ratio < _MAX_PLANAR_RATIO:
        return 1
    if ratio < _MAX_DEPTH_RATIO or _compute_border_divergence(flow) > _MIN_FORWARD_DIVERGENCE:
        return MAX_DEGREE
    return None
