"""The energy terms of the thesis, each with its value and the two parts of its gradient.

The gradient is ``positive - negative``. For non-negative arguments both parts are non-negative, as
multiplicative updates require. Channels are on the last axis, and split signs are interleaved:
x+, x-, y+, y-. As in the thesis, ``r`` is the reconstruction and ``v`` is the data.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

EPSILON = 1e-20


class EnergyTerm(NamedTuple):
    """An energy and its gradient with respect to one array."""

    value: float
    positive: Any
    negative: Any = 0.0

    @property
    def gradient(self) -> np.ndarray:
        """The signed gradient."""
        return self.positive - self.negative

    def apply_weight(self, weight: float) -> EnergyTerm:
        """Return the term multiplied by ``weight``."""
        return EnergyTerm(weight * self.value, weight * self.positive, weight * self.negative)


def sum_terms(terms: Iterable[EnergyTerm]) -> EnergyTerm:
    """Add terms whose gradients are with respect to the same array."""
    return EnergyTerm(*(sum(parts[1:], parts[0]) for parts in zip(*terms, strict=True)))


def compute_inner_product(a: np.ndarray, b: np.ndarray) -> float:
    """Return ``sum(a * b)`` without starting BLAS threads."""
    axes = list(range(a.ndim))
    return float(np.einsum(a, axes, b, axes, []))


def split_signs(x: np.ndarray) -> np.ndarray:
    """Split each channel into its positive and its negative part (3.75, 3.76)."""
    out = np.empty((*x.shape, 2), x.dtype)
    out[..., 0], out[..., 1] = x, -x
    return np.maximum(out, 0, out=out).reshape(*x.shape[:-1], -1)


def merge_signs(x: np.ndarray) -> np.ndarray:
    """Invert ``split_signs``."""
    return x[..., 0::2] - x[..., 1::2]


def _swap_signs(x: np.ndarray) -> np.ndarray:
    """Swap the positive and the negative part of each split channel."""
    return x[..., np.arange(x.shape[-1]) ^ 1]


def normalize_patterns(patterns: np.ndarray) -> np.ndarray:
    """Scale each pattern to unit L2 norm over all its pixels and channels (3.65)."""
    squared_norms = (patterns * patterns).sum(tuple(range(1, patterns.ndim)), keepdims=True)
    return patterns / np.sqrt(np.maximum(squared_norms, EPSILON))


def backpropagate_normalization(term: EnergyTerm, patterns: np.ndarray) -> EnergyTerm:
    """Backpropagate a gradient through ``normalize_patterns``, per pattern (3.23, 3.24)."""
    axes = tuple(range(1, patterns.ndim))
    radial_positive = patterns * (patterns * term.positive).sum(axes, keepdims=True)
    radial_negative = patterns * (patterns * term.negative).sum(axes, keepdims=True)
    return EnergyTerm(term.value, term.positive + radial_negative, term.negative + radial_positive)


def compute_strict_error(r: np.ndarray, v: np.ndarray) -> EnergyTerm:
    """Return half the squared error between reconstruction ``r`` and data ``v`` (3.78)."""
    error = r - v
    return EnergyTerm(compute_inner_product(error, error) / 2, r, v)


def compute_weak_error(r: np.ndarray, v: np.ndarray) -> EnergyTerm:
    """Return the error as ``compute_strict_error`` does, but after merging the signs (3.79)."""
    error = merge_signs(r - v)
    value = compute_inner_product(error, error) / 2
    return EnergyTerm(value, r + _swap_signs(v), v + _swap_signs(r))


def compute_opposition_term(r: np.ndarray) -> EnergyTerm:
    """Return half the overlap of opposite directions in the reconstruction (3.128, 4.23)."""
    swapped = _swap_signs(r)
    return EnergyTerm(compute_inner_product(r, swapped) / 4, swapped / 2)


def compute_squared_norm_term(x: np.ndarray) -> EnergyTerm:
    """Return half the sum of squares.

    The overlap of the partial reconstructions (3.145) is this term of the reconstruction minus this
    term of the activations, since a pattern of unit norm has a self-overlap of 1.
    """
    return EnergyTerm(compute_inner_product(x, x) / 2, x)


def compute_l1_term(x: np.ndarray) -> EnergyTerm:
    """Return the L1 norm of a non-negative array (3.19, 3.25, D.13)."""
    return EnergyTerm(float(x.sum()), 1.0)


def compute_group_lasso_term(x: np.ndarray, axis: int) -> EnergyTerm:
    """Return the sum of the L2 norms along ``axis`` (3.73)."""
    norms = np.sqrt((x * x).sum(axis, keepdims=True))
    return EnergyTerm(float(norms.sum()), x / (norms + EPSILON))


def compute_brightness_term(r: np.ndarray, gradient: np.ndarray, change: np.ndarray) -> EnergyTerm:
    """Return the linearised brightness constancy error of the flow ``r`` (4.22).

    ``gradient`` and ``change`` are the image's spatial and temporal derivatives. All three
    arguments have split signs.
    """
    swapped = _swap_signs(gradient)
    positive_error = change[..., :1] + (gradient * r).sum(-1, keepdims=True)
    negative_error = change[..., 1:] + (swapped * r).sum(-1, keepdims=True)
    error = positive_error - negative_error
    return EnergyTerm(
        compute_inner_product(error, error) / 2,
        gradient * positive_error + swapped * negative_error,
        gradient * negative_error + swapped * positive_error,
    )


@dataclass(frozen=True)
class EnergyWeights:
    """The weights of energy 3.150 and of its variants."""

    sparsity: float = 0.1
    inhibition: float = 0.2
    opposition: float = 0.0
    weak: bool = False

    def compute_penalty_terms(self, r: np.ndarray) -> dict[str, EnergyTerm]:
        """Return the weighted terms that depend only on the reconstruction ``r``."""
        terms = {"inhibition": compute_squared_norm_term(r).apply_weight(self.inhibition)}
        if self.opposition:
            terms["opposition"] = compute_opposition_term(r).apply_weight(self.opposition)
        return terms

    def compute_reconstruction_terms(self, r: np.ndarray, v: np.ndarray) -> dict[str, EnergyTerm]:
        """Return all weighted terms that depend on the reconstruction ``r`` of the data ``v``."""
        compute_error = compute_weak_error if self.weak else compute_strict_error
        return {"reconstruction": compute_error(r, v), **self.compute_penalty_terms(r)}

    def compute_activation_terms(
        self, activations: np.ndarray, vector_axis: int | None = None
    ) -> dict[str, EnergyTerm]:
        """Return the weighted terms that depend directly on the activations.

        With ``vector_axis``, sparsity applies to the norms along that axis. The self-overlap of the
        activations is subtracted from the positive part of the gradient, as in 3.48.
        """
        if vector_axis is None:
            sparsity_term = compute_l1_term(activations)
        else:
            sparsity_term = compute_group_lasso_term(activations, vector_axis)
        return {
            "sparsity": sparsity_term.apply_weight(self.sparsity),
            "inhibition": compute_squared_norm_term(activations).apply_weight(-self.inhibition),
        }

    def compute_term_hessians(self, n_channels: int) -> dict[str, np.ndarray]:
        """Return each reconstruction term's Hessian with respect to the channels of one pixel."""
        identity = np.eye(n_channels, dtype=np.float32)
        terms = self.compute_reconstruction_terms(identity, np.zeros_like(identity))
        return {name: term.gradient for name, term in terms.items()}

    def compute_channel_matrices(self, n_channels: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the matrices of the gradient ``r @ channel_hessian - v @ data_matrix``."""
        hessians = self.compute_term_hessians(n_channels)
        return np.sum(list(hessians.values()), 0), hessians["reconstruction"]


def sum_values_by_name(*groups: dict[str, EnergyTerm]) -> dict[str, float]:
    """Return the total value of the terms of each name."""
    names = dict.fromkeys(name for group in groups for name in group)
    return {name: sum(group[name].value for group in groups if name in group) for name in names}


def collect_energy_curves(
    history: list[dict[str, float]], earlier: dict[str, np.ndarray] | None = None
) -> dict[str, np.ndarray]:
    """Convert per-iteration term values to one array per term, appended to those in ``earlier``."""
    curves = dict(earlier or {})
    for name in history[0] if history else ():
        curves[name] = np.append(curves.get(name, []), [values[name] for values in history])
    return curves
