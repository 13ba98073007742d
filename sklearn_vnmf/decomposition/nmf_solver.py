"""Sparse NMF (3.3, 3.4) and its linear dynamics (appendix D), by block coordinate descent.

``data`` is (N, P * F): the frames of all clips, with P positions of F interleaved channels.
``last_rows`` holds the index of each clip's last frame. The channels belong either to the patterns,
(J, P * F), or to the activations, (N, J * F). The energy is quadratic in each of the activations,
patterns and transitions, so all updates use small Gram matrices, and ``data`` is read only in
products with the patterns and the activations.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .energy_terms import EnergyWeights, compute_l1_term, normalize_patterns
from .quadratic_kernels import minimize_group_lasso, minimize_over_unit_rows

_N_INNER_SWEEPS = 3
_MAX_FINAL_SWEEPS, _FINAL_TOLERANCE = 1000, 1e-5
# With nearly dependent patterns, the activations keep changing at almost constant energy. They
# therefore count as converged once the relative step is below this looser limit.
_MAX_CONVERGED_STEP = 1e-2
_CONVERGENCE_WINDOW = 10  # Iterations over which the decrease of the energy is measured.
_MIN_RELATIVE_ENERGY = 1e-6  # Floor of the energy in that test, relative to that of the data.


class SufficientStatistics(NamedTuple):
    """Additive sums over activations h and data v, which determine patterns and transitions."""

    gram: np.ndarray  #: The sum of h[t]' h[t].
    cross: np.ndarray  #: The sum of h[t]' v[t].
    lagged_gram: np.ndarray  #: The sum of h[t]' h[t] over the frames that have a successor.
    lagged_cross: np.ndarray  #: The sum of h[t]' v[t + 1].
    constants: np.ndarray  #: The two baseline errors, the sparsity term and the self-overlap.


@dataclass(frozen=True)
class Objective:
    """The weights of energy D.15, and the layout of the channels."""

    weights: EnergyWeights
    n_channels: int = 1
    has_vector_activations: bool = False
    pattern_sparsity: float = 0.0
    transition_weight: float = 0.0
    transition_sparsity: float = 0.0

    @cached_property
    def term_hessians(self) -> dict[str, np.ndarray]:
        """See ``EnergyWeights.compute_term_hessians``."""
        return self.weights.compute_term_hessians(self.n_channels)

    @cached_property
    def channel_matrices(self) -> tuple[np.ndarray, np.ndarray]:
        """See ``EnergyWeights.compute_channel_matrices``."""
        return self.weights.compute_channel_matrices(self.n_channels)

    @property
    def group_size(self) -> int:
        """The number of activations per pattern."""
        return self.n_channels if self.has_vector_activations else 1

    def make_basis(self, patterns: np.ndarray) -> np.ndarray:
        """Return the matrix for which ``activations @ basis`` is the reconstruction."""
        if self.group_size == 1:
            return patterns
        return np.kron(patterns, np.eye(self.group_size, dtype=patterns.dtype))


def _mix_channels(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Multiply each group of interleaved channels in ``rows`` by ``matrix``."""
    if len(matrix) == 1:
        return rows * matrix[0, 0]
    return (rows.reshape(-1, len(matrix)) @ matrix).reshape(rows.shape)


def solve_activations(
    data: np.ndarray,
    last_rows: np.ndarray,
    patterns: np.ndarray,
    transition: np.ndarray | None,
    objective: Objective,
    warm_start: np.ndarray | None = None,
) -> tuple[np.ndarray, bool]:
    """Return the optimal activations, and whether they converged.

    With ``warm_start``, only ``_N_INNER_SWEEPS`` sweeps are run from those activations.
    """
    basis = objective.make_basis(patterns)
    channel_hessian, data_matrix = objective.channel_matrices
    hessian = _mix_channels(basis, channel_hessian) @ basis.T
    hessian[np.diag_indices_from(hessian)] -= objective.weights.inhibition
    linear = data @ _mix_channels(basis, data_matrix).T
    if warm_start is None:
        activations = np.zeros_like(linear)
        n_sweeps, tolerance = _MAX_FINAL_SWEEPS, _FINAL_TOLERANCE
    else:
        activations = warm_start.copy()
        n_sweeps, tolerance = _N_INNER_SWEEPS, 0.0

    def minimize_into(hessian: np.ndarray, linear: np.ndarray, out: np.ndarray) -> bool:
        blocks = hessian.reshape(2 * (len(patterns), objective.group_size))
        diagonal_blocks = np.einsum("jajb->jab", blocks)
        gershgorin_bounds = np.maximum(np.abs(diagonal_blocks).sum(2).max(1), 1e-6)
        sparsity = float(objective.weights.sparsity)
        relative_step = minimize_group_lasso(
            hessian, linear, out, gershgorin_bounds, sparsity, n_sweeps, tolerance
        )
        return bool(relative_step <= _MAX_CONVERGED_STEP)

    if transition is None:
        return activations, minimize_into(hessian, linear, activations)
    # The last frame of a clip has no successor, so its problem has no transition term.
    last_activations = activations[last_rows]
    last_converged = minimize_into(hessian, linear[last_rows], last_activations)
    predictions = transition.T @ patterns
    linear[:-1] += linear[1:] @ (objective.transition_weight * transition)
    hessian = hessian + objective.transition_weight * (predictions @ predictions.T)
    converged = minimize_into(hessian, linear, activations)
    activations[last_rows] = last_activations
    return activations, converged and last_converged


def _compute_baseline_errors(
    data: np.ndarray, last_rows: np.ndarray, objective: Objective
) -> tuple[float, float]:
    """Return the error of a zero reconstruction over all frames, and without each clip's first."""
    _, data_matrix = objective.channel_matrices
    weighted = _mix_channels(data, data_matrix) if objective.weights.weak else data
    row_errors = np.einsum("np,np->n", data, weighted) / 2
    first_rows = np.append(0, last_rows[:-1] + 1)
    total_error = float(row_errors.sum(dtype=float))
    return total_error, total_error - float(row_errors[first_rows].sum(dtype=float))


def _compute_statistics(
    data: np.ndarray,
    last_rows: np.ndarray,
    activations: np.ndarray,
    objective: Objective,
    has_transition: bool,
    baseline_errors: tuple[float, float],
) -> SufficientStatistics:
    """Return the sufficient statistics. The lagged ones are zero unless ``has_transition``."""
    grouped = activations.reshape(len(activations), -1, objective.group_size)
    terms = objective.weights.compute_activation_terms(
        grouped, 2 if objective.group_size > 1 else None
    )
    constants = np.array([*baseline_errors, terms["sparsity"].value, terms["inhibition"].value])
    gram, cross = activations.T @ activations, activations.T @ data
    if not has_transition:
        return SufficientStatistics(gram, cross, np.zeros(()), np.zeros(()), constants)
    predecessors = activations.copy()
    predecessors[last_rows] = 0
    lagged_gram, lagged_cross = predecessors.T @ predecessors, predecessors[:-1].T @ data[1:]
    return SufficientStatistics(gram, cross, lagged_gram, lagged_cross, constants)


def _update_patterns(
    statistics: SufficientStatistics,
    patterns: np.ndarray,
    transition: np.ndarray | None,
    objective: Objective,
) -> np.ndarray:
    """Return the patterns after ``_N_INNER_SWEEPS`` sweeps of coordinate descent."""
    channel_hessian, data_matrix = objective.channel_matrices
    gram, linear = statistics.gram, _mix_channels(statistics.cross, data_matrix)
    n_patterns, group_size = len(patterns), objective.group_size
    if group_size > 1 or len(channel_hessian) == 1:  # The patterns have no channels to keep.
        blocks = gram.reshape(n_patterns, group_size, n_patterns, group_size)
        gram = np.einsum("jakb,ab->jk", blocks, channel_hessian)
        linear = np.einsum("japa->jp", linear.reshape(n_patterns, group_size, -1, group_size))
        channel_hessian = np.ones((1, 1))
    if transition is not None:
        weight = objective.transition_weight
        gram = gram + weight * (transition @ statistics.lagged_gram @ transition.T)
        linear = linear + weight * (transition @ statistics.lagged_cross)
    linear = linear - objective.pattern_sparsity
    gershgorin_bound = float(np.abs(channel_hessian).sum(1).max())
    gram, channel_hessian, linear = (
        np.ascontiguousarray(array, patterns.dtype) for array in (gram, channel_hessian, linear)
    )
    updated = patterns.copy()
    minimize_over_unit_rows(
        gram, channel_hessian, linear, updated, gershgorin_bound, _N_INNER_SWEEPS
    )
    return updated


def _update_transition(
    statistics: SufficientStatistics,
    patterns: np.ndarray,
    transition: np.ndarray,
    objective: Objective,
) -> np.ndarray:
    """Return the transition matrix after one sweep of coordinate descent over each column."""
    weight, sparsity = objective.transition_weight, float(objective.transition_sparsity)
    gram = weight * (patterns @ patterns.T)
    linear = weight * (statistics.lagged_cross @ patterns.T)
    columns = transition.T.copy()
    for i, cooccurrences in enumerate(statistics.lagged_gram.astype(patterns.dtype)):
        if cooccurrences[i] * weight <= 1e-12:  # The column does not affect the prediction error.
            columns[i] = 0
            continue
        other_columns = cooccurrences @ columns - cooccurrences[i] * columns[i]
        target = (linear[i] - other_columns @ gram).astype(patterns.dtype)
        hessian = cooccurrences[i] * gram
        diagonal = hessian.diagonal().copy()
        minimize_group_lasso(hessian, target[None], columns[i : i + 1], diagonal, sparsity, 1, 0.0)
    return columns.T.copy()


def _compute_energy_terms(
    statistics: SufficientStatistics,
    patterns: np.ndarray,
    transition: np.ndarray | None,
    objective: Objective,
) -> dict[str, float]:
    """Return the value of each weighted term."""
    gram, cross, lagged_gram, lagged_cross, constants = statistics
    baseline_error, baseline_prediction_error, sparsity, self_overlap = constants
    _, data_matrix = objective.channel_matrices
    basis = objective.make_basis(patterns).astype(float)
    weighted_basis = gram @ basis
    terms = {
        name: np.sum(weighted_basis * _mix_channels(basis, hessian)) / 2
        for name, hessian in objective.term_hessians.items()
    }
    terms["reconstruction"] += baseline_error - np.sum(cross * _mix_channels(basis, data_matrix))
    terms["inhibition"] += self_overlap
    terms["sparsity"] = sparsity
    if objective.pattern_sparsity:
        terms["pattern_sparsity"] = objective.pattern_sparsity * compute_l1_term(patterns).value
    if transition is not None:
        predictions = transition.T @ basis
        explained = np.sum(predictions * (lagged_cross - lagged_gram @ predictions / 2))
        terms["transition"] = objective.transition_weight * (baseline_prediction_error - explained)
        l1_norm = compute_l1_term(transition).value
        terms["transition_sparsity"] = objective.transition_sparsity * l1_norm
    return {name: float(value) for name, value in terms.items()}


class Factorization(NamedTuple):
    """The result of ``factorize_data``."""

    patterns: np.ndarray
    transition: np.ndarray | None
    statistics: SufficientStatistics
    history: list[dict[str, float]]
    converged: bool  #: Whether ``tolerance`` was reached within ``max_iter`` iterations.


class _Momentum(NamedTuple):
    """The adaptive extrapolation weight of Ang and Gillis, Neural Computation 31, 2019."""

    weight: float = 0.0
    max_weight: float = 1.0

    def increase_weight(self) -> _Momentum:
        """Return the momentum after an accepted step. The first step has none."""
        weight = 0.5 if self.weight == 0 else 1.05 * self.weight
        return _Momentum(min(weight, self.max_weight), min(1.01 * self.max_weight, 1.0))

    def decrease_weight(self) -> _Momentum:
        """Return the momentum after a rejected step, whose weight becomes the maximum."""
        return _Momentum(self.weight / 2, self.weight)

    def extrapolate_step(self, old: np.ndarray, new: np.ndarray) -> np.ndarray:
        """Extend the step from ``old`` to ``new``, and clip the result at zero."""
        return np.maximum(new + self.weight * (new - old), 0)


def factorize_data(
    data: np.ndarray,
    last_rows: np.ndarray,
    patterns: np.ndarray,
    transition: np.ndarray | None,
    objective: Objective,
    *,
    max_iter: int,
    tolerance: float,
    prior_statistics: SufficientStatistics | None = None,
) -> Factorization:
    """Update activations, patterns and transitions alternately, with extrapolation.

    An extrapolated iteration that increases the energy is rejected. ``prior_statistics`` represents
    the frames of earlier calls, for online learning.
    """
    baseline_errors = _compute_baseline_errors(data, last_rows, objective)
    min_energy = _MIN_RELATIVE_ENERGY * baseline_errors[0]
    has_transition = transition is not None
    activations = np.zeros((len(data), len(patterns) * objective.group_size), data.dtype)
    lookahead_activations, lookahead_patterns, momentum = activations, patterns, _Momentum()
    history: list[dict[str, float]] = []
    energies: list[float] = []
    converged = False
    while len(history) < max_iter and not converged:
        new_activations, _ = solve_activations(
            data, last_rows, lookahead_patterns, transition, objective, lookahead_activations
        )
        lookahead_activations = momentum.extrapolate_step(activations, new_activations)
        new_statistics = _compute_statistics(
            data, last_rows, lookahead_activations, objective, has_transition, baseline_errors
        )
        if prior_statistics is not None:
            sums = map(np.add, new_statistics, prior_statistics, strict=True)
            new_statistics = SufficientStatistics(*sums)
        new_patterns = _update_patterns(new_statistics, lookahead_patterns, transition, objective)
        new_transition = None
        if transition is not None:
            new_transition = _update_transition(new_statistics, new_patterns, transition, objective)
        terms = _compute_energy_terms(new_statistics, new_patterns, new_transition, objective)

        if momentum.weight > 0 and sum(terms.values()) > energies[-1]:
            lookahead_activations, lookahead_patterns, terms = activations, patterns, history[-1]
            momentum = momentum.decrease_weight()
        else:
            extrapolated = momentum.extrapolate_step(patterns, new_patterns)
            lookahead_patterns = normalize_patterns(extrapolated)
            activations, patterns = new_activations, new_patterns
            transition, statistics = new_transition, new_statistics
            momentum = momentum.increase_weight()

        history.append(terms)
        energies.append(sum(terms.values()))
        if len(energies) > _CONVERGENCE_WINDOW:
            decrease = energies[-1 - _CONVERGENCE_WINDOW] - energies[-1]
            converged = decrease <= tolerance * max(abs(energies[-1]), min_energy)
    return Factorization(patterns, transition, statistics, history, converged)
