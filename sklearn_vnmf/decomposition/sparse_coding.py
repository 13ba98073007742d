"""Convolutional sparse coding by locally greedy coordinate descent."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .energy_terms import EnergyWeights
from .filter_bank import FilterBank
from .greedy_kernel import run_greedy_descent
from .sparse_convolution_kernel import accumulate_convolution

_MIN_CURVATURE = 1e-3


class SparseCode(NamedTuple):
    """The non-zero activations of one frame."""

    indices: np.ndarray  #: Rows of (y, x, pattern index).
    values: np.ndarray

    def add_reconstruction(self, patterns: np.ndarray, canvas: np.ndarray) -> None:
        """Add the convolution of the activations with ``patterns`` to ``canvas``."""
        self._accumulate_convolution(patterns, canvas, adjoint=False)

    def add_weighted_patches(self, sums: np.ndarray, canvas: np.ndarray) -> None:
        """Add each activation times its patch of ``canvas`` to ``sums[pattern index]``."""
        self._accumulate_convolution(sums, canvas, adjoint=True)

    def _accumulate_convolution(
        self, patterns: np.ndarray, canvas: np.ndarray, adjoint: bool
    ) -> None:
        flat_indices = self.indices * (1, canvas.shape[2], 1)
        flat_patterns = patterns.reshape(*patterns.shape[:2], -1)
        flat_canvas = canvas.reshape(len(canvas), -1)
        accumulate_convolution(flat_indices, self.values, flat_patterns, flat_canvas, adjoint)


class GreedyEncoder:
    """Encodes frames with fixed patterns (J, kh, kw, C), whose Gram tensor it computes once."""

    def __init__(self, patterns: np.ndarray, weights: EnergyWeights, tolerance: float) -> None:
        n_patterns, kh, kw, n_channels = patterns.shape
        channel_hessian, data_matrix = weights.compute_channel_matrices(n_channels)
        self._n_patterns = n_patterns
        self._sparsity, self._tolerance = float(weights.sparsity), float(tolerance)
        self._filter_bank = FilterBank(patterns @ data_matrix)
        self._gram = FilterBank(patterns).correlate(patterns @ channel_hessian, full=True)
        # An activation does not inhibit itself.
        diagonal = np.arange(n_patterns), kh - 1, kw - 1, np.arange(n_patterns)
        self._gram[diagonal] = np.maximum(self._gram[diagonal] - weights.inhibition, _MIN_CURVATURE)
        self._gram_range = np.array([min(self._gram.min(), 0), self._gram.max()])

    def encode_sparse(self, field: np.ndarray) -> SparseCode:
        """Return the non-zero activations of one field (H, W, C)."""
        activations = np.zeros((*field.shape[:2], self._n_patterns), np.float32)
        indices = self._encode_into(field, activations).astype(np.intp)
        return SparseCode(indices, activations[tuple(indices.T)])

    def encode_dense(self, fields: np.ndarray) -> np.ndarray:
        """Return the activations (N, H, W, J) of fields (N, H, W, C)."""
        activations = np.zeros((*fields.shape[:3], self._n_patterns), np.float32)
        for field, out in zip(fields, activations, strict=True):
            self._encode_into(field, out)
        return activations

    def _encode_into(self, field: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Write the activations to the zeroed ``out``, and return the indices of non-zero ones."""
        support = np.empty((out.size, 3), np.int32)  # Untouched pages use no physical memory.
        descent = self._filter_bank.correlate(field[None])[0]
        n_nonzero, converged = run_greedy_descent(
            descent, self._gram, self._gram_range, self._sparsity, self._tolerance, out, support
        )
        if not converged:
            message = (
                f"Sparse coding of a frame did not converge to the tolerance {self._tolerance:g}. "
                "Increase tol."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return support[:n_nonzero]
