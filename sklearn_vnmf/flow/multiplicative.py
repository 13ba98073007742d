"""Single-scale optical flow by multiplicative updates, as in section 4.3 of the thesis.

Activations ``h`` are (4, H, W, J) and patterns (J, k, k, 1): the directions x+, x-, y+ and y- share
the patterns.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ..decomposition.convolution import Convolution, pad_to_canvas, reconstruct_fields
from ..decomposition.energy_terms import (
    EnergyTerm,
    EnergyWeights,
    compute_brightness_term,
    compute_weak_error,
    merge_signs,
    normalize_patterns,
    split_signs,
)
from ..decomposition.multiplicative import FrameProblem, infer_activations
from ..features.gradients import compute_spatial_derivatives


def make_gaussian_patterns(size: int) -> np.ndarray:
    """Return one isotropic Gaussian and four elongated ones, 45 degrees apart (4.4.3)."""
    offsets = np.arange(size) - size // 2
    points = (offsets + 1j * offsets[:, None]) / size
    rotated_points = points * np.exp(1j * np.pi / 4 * np.arange(4))[:, None, None]
    isotropic = np.abs(points * 6) ** 2
    elongated = (rotated_points.real * 4) ** 2 + (rotated_points.imag * 12) ** 2
    gaussians = np.exp(-np.array([isotropic, *elongated]) / 2)
    return normalize_patterns(gaussians).astype(np.float32)[..., None]


def _swap_gradient_axes(term: EnergyTerm) -> EnergyTerm:
    """Swap the first and last axes of the gradient of ``term``, whose parts may be scalars."""
    positive, negative = (part.swapaxes(0, -1) if np.ndim(part) else part for part in term[1:])
    return EnergyTerm(term.value, positive, negative)


def _make_problem(
    compute_data_term: Callable[[np.ndarray], EnergyTerm], weights: EnergyWeights
) -> FrameProblem:
    """Combine a data term on split flow (..., 4) with the penalties of ``weights``."""

    def compute_reconstruction_terms(reconstruction: np.ndarray) -> dict[str, EnergyTerm]:
        flow = reconstruction.swapaxes(0, -1)  # The terms expect the directions on the last axis.
        terms = {"data": compute_data_term(flow), **weights.compute_penalty_terms(flow)}
        return {name: _swap_gradient_axes(term) for name, term in terms.items()}

    compute_activation_terms = partial(weights.compute_activation_terms, vector_axis=0)
    return FrameProblem(compute_reconstruction_terms, compute_activation_terms)


def make_pair_problem(
    pair: np.ndarray, pattern_shape: tuple[int, ...], weights: EnergyWeights
) -> FrameProblem:
    """Build energy 4.27 for a ``pair`` of frames (2, H, W) with values from 0 to 1."""
    gradient = compute_spatial_derivatives(pair.mean(0)[None, ..., None])[0] / 2
    gradient = pad_to_canvas(split_signs(gradient), pattern_shape)
    change = pad_to_canvas(split_signs((pair[1] - pair[0])[..., None]), pattern_shape)
    compute_data_term = partial(compute_brightness_term, gradient=gradient, change=change)
    return _make_problem(compute_data_term, weights)


def initialize_activations(frame_shape: tuple[int, ...], n_patterns: int) -> np.ndarray:
    """Return constant activations, which sum to zero flow. The thesis uses random ones."""
    return np.full((4, *frame_shape, n_patterns), 0.01, np.float32)


def solve_pair(
    pair: np.ndarray, patterns: np.ndarray, weights: EnergyWeights, n_iter: int
) -> np.ndarray:
    """Return the activations that minimise energy 4.27 for a ``pair`` of frames (4.3.7)."""
    frame_shape = pair.shape[1:]
    problem = make_pair_problem(pair, patterns.shape[1:3], weights)
    h = initialize_activations(frame_shape, len(patterns))
    return infer_activations(problem, Convolution(patterns, frame_shape), h, n_iter)


def encode_flow(
    flow: np.ndarray, patterns: np.ndarray, weights: EnergyWeights, n_iter: int
) -> np.ndarray:
    """Return the activations that best reconstruct a given ``flow`` (H, W, 2)."""
    model = Convolution(patterns, flow.shape[:2])
    target = pad_to_canvas(split_signs(flow), model.size)[None]
    h = np.maximum(
        model.backpropagate_to_activations(model.compute_spectrum(target.swapaxes(0, -1))), 0
    )
    h /= np.square(patterns.sum((1, 2, 3))).sum()
    problem = _make_problem(partial(compute_weak_error, v=target), weights)
    return infer_activations(problem, model, h, n_iter)


def activations_to_flow(h: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Reconstruct the signed flow (H, W, 2) from the activations ``h`` (4.19)."""
    signed_activations = np.moveaxis(merge_signs(np.moveaxis(h, 0, -1)), -1, 0)
    return np.moveaxis(reconstruct_fields(signed_activations, patterns)[..., 0], 0, -1)
