import numpy as np
import pytest

from sklearn_vnmf.decomposition.energy_terms import EnergyWeights, normalize_patterns, split_signs
from sklearn_vnmf.decomposition.nmf_solver import Objective, factorize_data, solve_activations
from tests.helpers import compute_numeric_gradient

WEIGHTS, WEAK_WEIGHTS = EnergyWeights(0.1, 0.2), EnergyWeights(0.1, 0.2, 1.0, weak=True)
OBJECTIVES = {
    "sparse": Objective(WEIGHTS, pattern_sparsity=0.05),
    "dynamic": Objective(WEIGHTS, transition_weight=0.3, transition_sparsity=0.02),
    "strict": Objective(EnergyWeights(0.1, 0.2, 1.0), n_channels=2),
    "weak": Objective(WEAK_WEIGHTS, n_channels=2),
    "strict vectors": Objective(WEIGHTS, n_channels=2, has_vector_activations=True),
    "weak vectors": Objective(WEAK_WEIGHTS, n_channels=2, has_vector_activations=True),
}
LAST_ROWS = np.array([4, 5, 11])


def compute_naive_energy(data, objective, activations, patterns, transition):
    weights = objective.weights
    energy = objective.pattern_sparsity * patterns.sum()
    if transition is not None:
        energy += objective.transition_sparsity * transition.sum()
    for t, vectors in enumerate(activations.reshape(len(data), len(patterns), -1)):
        parts = [np.outer(*pair).ravel() for pair in zip(patterns, vectors, strict=True)]
        reconstruction = sum(parts)
        error = data[t] - reconstruction
        if weights.weak:
            error = error[::2] - error[1::2]
        energy += error @ error / 2 + weights.sparsity * np.linalg.norm(vectors, axis=1).sum()
        energy += weights.inhibition * sum(part @ (reconstruction - part) for part in parts) / 2
        energy += weights.opposition * reconstruction[::2] @ reconstruction[1::2] / 2
        if transition is not None and t not in LAST_ROWS:
            prediction = (transition @ activations[t]) @ patterns
            energy += objective.transition_weight * np.sum((data[t + 1] - prediction) ** 2) / 2
    return energy


def assert_stationary(x, gradient, atol=2e-3):
    """Assert the Karush-Kuhn-Tucker conditions for ``x >= 0``."""
    assert gradient.min() > -atol
    assert np.abs(gradient[x > 1e-9]).max() < atol


@pytest.mark.parametrize("objective", OBJECTIVES.values(), ids=OBJECTIVES)
def test_factorize_data_reaches_stationary_point_of_naive_energy(objective, rng):
    data = split_signs(rng.normal(size=(12, 3)))
    patterns = normalize_patterns(rng.random((2, 6 // objective.group_size)))
    transition = np.zeros((2, 2)) if objective.transition_weight else None
    patterns, transition, _, history, _ = factorize_data(
        data, LAST_ROWS, patterns, transition, objective, max_iter=1500, tolerance=0
    )
    activations, _ = solve_activations(data, LAST_ROWS, patterns, transition, objective)

    def compute_energy(activations=activations, patterns=patterns, transition=transition):
        unit_patterns = normalize_patterns(patterns)
        return compute_naive_energy(data, objective, activations, unit_patterns, transition)

    energies = [sum(terms.values()) for terms in history]
    assert np.all(np.diff(energies) < 1e-9)
    assert energies[-1] == pytest.approx(compute_energy(), rel=1e-4)
    # The norm of a group is not differentiable at zero.
    is_active = np.repeat(activations.reshape(12, 2, -1).any(2), objective.group_size, 1)
    gradient = compute_numeric_gradient(compute_energy, activations)
    assert_stationary(activations, is_active * gradient)
    gradient = compute_numeric_gradient(lambda x: compute_energy(patterns=x), patterns)
    assert_stationary(patterns, gradient)
    if transition is not None:
        gradient = compute_numeric_gradient(lambda x: compute_energy(transition=x), transition)
        assert_stationary(transition, gradient)
