"""Forecasting by dynamic mode decomposition (DMD), from the sufficient statistics of SNNLDS.

Powers of the model's transition matrix are unsuitable. By the Perron-Frobenius theorem, a
non-negative matrix can represent a slow oscillation only by damping it relative to the mean. The
transition here is therefore the unconstrained least-squares one, fitted to the part of the frames
that the activations explain.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from .nmf_solver import SufficientStatistics

_MIN_SINGULAR_VALUE_RATIO = 0.02  # Smaller singular values, relative to the largest, are noise.
# A mode's decay is 1 - |eigenvalue|. These limits were tuned on simulated cycles, with and without
# noise. A mode is persistent up to a decay of _MODEL_ERROR_DECAY + _NOISE_FACTOR * minimum decay.
_MODEL_ERROR_DECAY = 0.015
_NOISE_FACTOR = 3.0
_MAX_PERSISTENT_DECAY = 0.025  # If the minimum decay exceeds this, no mode is persistent.


class LinearSystem(NamedTuple):
    """The matrices of ``state = frame @ encoder``, ``state @ transition``, ``state @ decoder``."""

    encoder: np.ndarray
    transition: np.ndarray
    decoder: np.ndarray


def fit_linear_system(statistics: SufficientStatistics) -> LinearSystem:
    """Return the least-squares predictor of the next frame, with persistent modes undamped."""
    gram, cross, lagged_gram, lagged_cross = (np.asarray(sums, float) for sums in statistics[:4])
    # Regress the current and the next frame on the whitened activations.
    eigenvalues, eigenvectors = linalg.eigh(gram)
    is_nonzero = eigenvalues > 1e-6 * eigenvalues.max()
    whitening = eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero])
    current_coefficients = whitening.T @ cross
    lagged_precision = np.linalg.pinv(whitening.T @ lagged_gram @ whitening, 1e-6)
    next_coefficients = lagged_precision @ whitening.T @ lagged_cross
    # The state is the frame's principal components, scaled to equal mean squares.
    left, singular_values, right = np.linalg.svd(current_coefficients, full_matrices=False)
    is_signal = singular_values > _MIN_SINGULAR_VALUE_RATIO * singular_values.max(initial=0)
    encoder = right[is_signal].T / singular_values[is_signal]
    decoder = right[is_signal] * singular_values[is_signal, None]
    transition = left[:, is_signal].T @ next_coefficients @ encoder
    if is_signal.any():
        transition = _remove_damping(transition)
    return LinearSystem(encoder, transition, decoder)


def _remove_damping(transition: np.ndarray) -> np.ndarray:
    """Make ``transition`` orthogonal on its persistent modes. The others decay, so none grows."""
    min_decay = max(1 - np.abs(linalg.eigvals(transition)).max(), 0)
    if min_decay > _MAX_PERSISTENT_DECAY:
        return transition
    min_modulus = 1 - _MODEL_ERROR_DECAY - _NOISE_FACTOR * min_decay
    schur_form, basis, n_persistent = linalg.schur(
        transition, sort=lambda real, imaginary: np.hypot(real, imaginary) >= min_modulus
    )
    persistent_block = schur_form[:n_persistent, :n_persistent]
    persistent_block[...] = linalg.polar(persistent_block)[0]
    return basis @ schur_form @ basis.T


def forecast_frames(system: LinearSystem, last_frames: np.ndarray, n_frames: int) -> np.ndarray:
    """Return the frames (sequences, n_frames, D) that follow ``last_frames`` (sequences, D)."""
    state = last_frames @ system.encoder
    states = np.empty((len(state), n_frames, len(system.transition)))
    for t in range(n_frames):
        state = states[:, t] = state @ system.transition
    return states @ system.decoder
