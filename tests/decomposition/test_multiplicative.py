from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_vnmf import VNMFPatterns
from sklearn_vnmf.decomposition.convolution import Convolution
from sklearn_vnmf.decomposition.energy_terms import (
    EnergyWeights,
    backpropagate_normalization,
    normalize_patterns,
    split_signs,
)
from sklearn_vnmf.decomposition.multiplicative import (
    compute_activation_gradient,
    compute_pattern_gradient,
    learn_patterns,
    make_field_problem,
)
from sklearn_vnmf.flow.multiplicative import make_pair_problem
from tests.decomposition import naive
from tests.helpers import compute_numeric_gradient


def assert_gradients_match(problem, patterns, activations, compute_energy):
    """Compare the value and both gradients with ``compute_energy(patterns, activations)``."""
    convolution = Convolution(patterns, activations.shape[-3:-1])
    activation_term = compute_activation_gradient(problem, convolution, activations)
    assert activation_term.value == pytest.approx(compute_energy(patterns, activations))
    expected = compute_numeric_gradient(partial(compute_energy, patterns), activations)
    assert_allclose(activation_term.gradient, expected, atol=1e-5)

    pattern_term, _ = compute_pattern_gradient(problem, convolution, activations)
    expected = compute_numeric_gradient(
        lambda patterns: compute_energy(normalize_patterns(patterns), activations), patterns
    )
    actual = backpropagate_normalization(pattern_term, patterns).gradient
    assert_allclose(actual, expected, atol=1e-5)


@pytest.mark.parametrize("options", [{}, {"weak": True}, {"weak": True, "opposition": 1.0}])
def test_field_problem_gradients_match_finite_differences(options, rng):
    field, activations = split_signs(rng.normal(size=(4, 5, 1))), rng.random((4, 5, 2))
    patterns = normalize_patterns(rng.random((2, 3, 2, 2)))
    problem = make_field_problem(field, (3, 2), EnergyWeights(**options))
    compute_energy = partial(naive.compute_energy, field, **options)
    assert_gradients_match(problem, patterns, activations, compute_energy)


def test_flow_problem_gradients_match_finite_differences(rng):
    problem = make_pair_problem(rng.random((2, 4, 3)), (2, 3), EnergyWeights(0.05, 0.1, 1.0))
    activations, patterns = rng.random((4, 4, 3, 2)), normalize_patterns(rng.random((2, 2, 3, 1)))

    def compute_energy(patterns, activations):
        convolution = Convolution(patterns, (4, 3))
        return compute_activation_gradient(problem, convolution, activations).value

    assert_gradients_match(problem, patterns, activations, compute_energy)


def test_learn_patterns_matches_naive_updates(rng):
    fields = rng.random((2, 6, 5, 2)).astype(np.float32)
    patterns = normalize_patterns(rng.random((2, 3, 2, 2)))
    activations = list(rng.random((2, 6, 5, 2)))
    problems = [make_field_problem(field, (3, 2), EnergyWeights()) for field in fields]
    actual, _ = learn_patterns(problems, activations, patterns, inhibition=0.2, n_iter=4)
    for _ in range(4):
        for i, field in enumerate(fields):
            activations[i] = naive.update_activations(field, patterns, activations[i])
        patterns = naive.update_patterns(fields, patterns, activations)
    assert_allclose(actual, patterns, atol=1e-6)


def test_multiplicative_solver_decreases_energy_monotonically(rng):
    fields = rng.random((2, 6, 5, 2)).astype(np.float32)
    model = VNMFPatterns(
        2, (3, 2), solver="mu", signs="none", normalize=None, max_iter=30, random_state=0
    )
    energies = sum(model.fit([fields]).energy_.values())
    assert np.all(np.diff(energies) < 0)
