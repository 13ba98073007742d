"""Multiplicative updates (3.5.5, 4.3.6, 4.3.7) for any energy of a convolutional model."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .convolution import Convolution, pad_to_canvas
from .energy_terms import (
    EPSILON,
    EnergyTerm,
    EnergyWeights,
    backpropagate_normalization,
    normalize_patterns,
    sum_terms,
    sum_values_by_name,
)

_MAX_CONVERGED_DECREASE = 0.01  # Relative decrease of the energy in the last iteration.

type TermFunction = Callable[[np.ndarray], dict[str, EnergyTerm]]


class FrameProblem(NamedTuple):
    """The energy of one frame, as functions of its reconstruction and of its activations."""

    compute_reconstruction_terms: TermFunction
    compute_activation_terms: TermFunction


def make_field_problem(
    field: np.ndarray, pattern_size: tuple[int, ...], weights: EnergyWeights
) -> FrameProblem:
    """Return energy 3.150 for a field (H, W, C)."""
    canvas = pad_to_canvas(field, pattern_size)
    compute_terms = partial(weights.compute_reconstruction_terms, v=canvas)
    return FrameProblem(compute_terms, weights.compute_activation_terms)


def _apply_multiplicative_update(x: np.ndarray, term: EnergyTerm) -> np.ndarray:
    """Return ``x * negative / positive``. FFT rounding errors can make either part negative."""
    x = x * np.maximum(term.negative, 0) / np.maximum(term.positive, 1e-12)
    return np.where(x < EPSILON, 0, x)  # Denormal numbers are slow.


def compute_activation_gradient(
    problem: FrameProblem, convolution: Convolution, activations: np.ndarray
) -> EnergyTerm:
    """Return the energy and its gradient with respect to the activations."""
    reconstruction = convolution.reconstruct_canvas(convolution.compute_spectrum(activations))
    value, *parts = sum_terms(problem.compute_reconstruction_terms(reconstruction).values())
    positive, negative = (
        convolution.backpropagate_to_activations(convolution.compute_spectrum(part))
        for part in parts
    )
    activation_terms = problem.compute_activation_terms(activations)
    return sum_terms([EnergyTerm(value, positive, negative), *activation_terms.values()])


def compute_pattern_gradient(
    problem: FrameProblem, convolution: Convolution, activations: np.ndarray
) -> tuple[EnergyTerm, dict[str, float]]:
    """Return the energy with its gradient with respect to the patterns, and each term's value.

    The patterns must have unit norm, so that the activation terms do not depend on them.
    """
    spectrum = convolution.compute_spectrum(activations)
    terms = problem.compute_reconstruction_terms(convolution.reconstruct_canvas(spectrum))
    _, *parts = sum_terms(terms.values())
    positive, negative = (
        convolution.backpropagate_to_patterns(convolution.compute_spectrum(part), spectrum)
        for part in parts
    )
    values = sum_values_by_name(terms, problem.compute_activation_terms(activations))
    return EnergyTerm(sum(values.values()), positive, negative), values


def infer_activations(
    problem: FrameProblem, convolution: Convolution, activations: np.ndarray, n_iter: int
) -> np.ndarray:
    """Apply ``n_iter`` updates to the activations, with the patterns fixed."""
    for _ in range(n_iter):
        gradient = compute_activation_gradient(problem, convolution, activations)
        activations = _apply_multiplicative_update(activations, gradient)
    return activations


def learn_patterns(
    problems: list[FrameProblem],
    activations: list[np.ndarray],
    patterns: np.ndarray,
    inhibition: float,
    n_iter: int,
) -> tuple[np.ndarray, list[dict[str, float]]]:
    """Update activations and patterns alternately.

    Returns the patterns, and for each iteration the mean of each energy term over the frames.
    """
    history, activations = [], list(activations)
    frame_shapes = [array.shape[-3:-1] for array in activations]
    for _ in range(n_iter):
        convolutions = {shape: Convolution(patterns, shape) for shape in set(frame_shapes)}
        gradient, frame_values = EnergyTerm(0.0, 0.0), []
        for i, problem in enumerate(problems):
            convolution = convolutions[frame_shapes[i]]
            activations[i] = infer_activations(problem, convolution, activations[i], 1)
            term, values = compute_pattern_gradient(problem, convolution, activations[i])
            # The self-overlap (3.149) is radial: it changes the step size, but not the gradient.
            squares = np.square(activations[i]).reshape(-1, len(patterns)).sum(0)
            self_overlap = EnergyTerm(0.0, -(inhibition * squares[:, None, None, None]) * patterns)
            gradient = sum_terms([gradient, term, self_overlap])
            frame_values.append(values)
        gradient = EnergyTerm(0.0, *(np.maximum(part, 0) for part in gradient[1:]))
        gradient = backpropagate_normalization(gradient, patterns)
        updated = _apply_multiplicative_update(patterns, gradient)
        # The second summand preserves a pattern that has no activations.
        patterns = normalize_patterns(updated + 1e-9 * patterns + EPSILON)
        history.append(
            {name: float(np.mean([frame[name] for frame in frame_values])) for name in values}
        )
    return patterns, history


def learn_field_patterns(
    fields: list[np.ndarray],
    patterns: np.ndarray,
    weights: EnergyWeights,
    n_iter: int,
    rng: np.random.RandomState,
) -> tuple[np.ndarray, list[dict[str, float]]]:
    """Run ``learn_patterns`` on energy 3.150, starting from small random activations."""
    problems = [make_field_problem(field, patterns.shape[1:3], weights) for field in fields]
    noise = (rng.random_sample((*field.shape[:2], len(patterns))) / 100 for field in fields)
    activations = [array.astype(np.float32) for array in noise]
    return learn_patterns(problems, activations, patterns, weights.inhibition, n_iter)


def has_converged(history: list[dict[str, float]]) -> bool:
    """Return whether the last iteration decreased the energy by little, or none was requested."""
    if len(history) < 2:
        return not history
    previous_energy, last_energy = (sum(values.values()) for values in history[-2:])
    return previous_energy <= (1 + _MAX_CONVERGED_DECREASE) * last_energy
