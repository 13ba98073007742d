import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_vnmf import VNMFPatterns
from sklearn_vnmf.decomposition.energy_terms import normalize_patterns, split_signs
from sklearn_vnmf.decomposition.responses import compute_matched_filters
from tests.decomposition import naive
from tests.helpers import compute_numeric_gradient, fit_transform_clip


def make_fixed_model(patterns, signs="none", **options):
    return VNMFPatterns(init=patterns, max_iter=0, normalize=None, signs=signs, **options)


@pytest.mark.parametrize("seed", range(12))
def test_correlation_matches_naive_for_random_shapes(seed):
    rng = np.random.default_rng(seed)
    height, width, n_patterns, kh, kw, n_channels = rng.integers(1, (14, 22, 36, 7, 10, 4))
    field = rng.random((height, width, n_channels))
    field *= rng.random((height, width, 1)) < rng.random()
    patterns = normalize_patterns(rng.random((n_patterns, kh, kw, n_channels)))
    actual = fit_transform_clip(make_fixed_model(patterns), field[None])[0]
    assert_allclose(actual, naive.correlate_field(field, patterns), atol=1e-5)


@pytest.mark.parametrize(("kh", "kw"), [(4, 4), (5, 3)])
def test_activation_is_at_pattern_center(kh, kw, rng):
    patterns, fields = normalize_patterns(rng.random((1, kh, kw, 1))), np.zeros((1, 12, 12, 1))
    fields[0, 3 : 3 + kh, 5 : 5 + kw] = 2 * patterns[0]
    model = make_fixed_model(patterns, response="sparse", sparsity=0)
    activations = fit_transform_clip(model, fields)
    assert np.argwhere(activations).tolist() == [[0, 3 + kh // 2, 5 + kw // 2, 0]]
    assert_allclose(model.inverse_transform([activations])[0, 0], fields, atol=1e-5)


@pytest.mark.parametrize(
    ("signs", "weights"),
    [
        ("strict", {}),
        ("strict", {"inhibition": 0.0}),
        ("strict", {"opposition": 1.0}),
        ("weak", {"opposition": 1.0}),
    ],
)
def test_greedy_code_is_stationary_point(signs, weights, rng):
    field, patterns = rng.normal(size=(5, 9, 1)), normalize_patterns(rng.random((2, 3, 2, 2)) ** 3)
    model = make_fixed_model(patterns, signs, response="sparse", tol=1e-4, **weights)
    activations = fit_transform_clip(model, field[None])[0].astype(float)

    def compute_energy(activations):
        weak = signs == "weak"
        return naive.compute_energy(split_signs(field), patterns, activations, weak=weak, **weights)

    gradient = compute_numeric_gradient(compute_energy, activations)
    assert activations.min() == 0 < activations.max()
    assert gradient.min() > -1e-3
    assert np.abs(gradient[activations > 0]).max() < 1e-3


def test_greedy_code_reaches_energy_of_multiplicative_updates(rng):
    field, patterns = rng.random((14, 20, 1)) ** 4, normalize_patterns(rng.random((3, 4, 4, 1)))
    energies = {}
    for solver in "greedy", "mu":
        model = make_fixed_model(patterns, response="sparse", solver=solver, tol=0.01)
        activations = fit_transform_clip(model, field[None])[0]
        energies[solver] = naive.compute_energy(field, patterns, activations)
    zero_code_energy = naive.compute_energy(field, patterns, np.zeros_like(activations))
    assert energies["greedy"] <= 1.02 * energies["mu"] < zero_code_energy


def test_refined_response_applies_ten_updates(rng):
    field, patterns = rng.random((6, 7, 2)), normalize_patterns(rng.random((2, 3, 3, 2)))
    expected = naive.correlate_field(field, patterns)
    for _ in range(10):
        expected = naive.update_activations(field, patterns, expected)
    actual = fit_transform_clip(make_fixed_model(patterns, response="refined"), field[None])[0]
    assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize("n_patterns", [1, 5, 20])
def test_competition_subtracts_fraction_of_maximum(n_patterns, rng):
    field, patterns = rng.normal(size=(7, 9, 2)), rng.random((n_patterns, 3, 2, 4))
    model = make_fixed_model(
        patterns, "strict", response="competitive", competition=0.7, random_state=0
    )
    actual = fit_transform_clip(model, field[None])[0]
    correlations = naive.correlate_field(field, model.filters_)
    maxima = np.maximum(correlations.max(2, keepdims=True), 0)
    assert_allclose(actual, np.maximum(correlations - 0.7 * maxima, 0), atol=1e-5)


def test_matched_filters_suppress_shared_component(rng):
    shared = np.ones((1, 3, 3, 1))
    patterns = normalize_patterns(shared + np.eye(9)[:4].reshape(4, 3, 3, 1))
    patches = rng.normal(size=(500, 1, 1, 1)) * shared + 0.1 * rng.normal(size=(500, 3, 3, 1))
    flat_patterns = patterns.reshape(4, 9)
    responses = compute_matched_filters(patterns, patches).reshape(4, 9) @ flat_patterns.T
    assert (flat_patterns @ flat_patterns.T).min() > 0.9
    assert (responses / responses.diagonal())[~np.eye(4, dtype=bool)].max() < 0.5


def test_binning_averages_full_and_partial_blocks(rng):
    fields = rng.random((1, 5, 7, 1))
    expected = [[fields[0, y : y + 3, x : x + 3].mean() for x in (0, 3, 6)] for y in (0, 3)]
    actual = fit_transform_clip(make_fixed_model(np.ones((1, 1, 1, 1)), binning=3), fields)
    assert_allclose(actual[0, ..., 0], expected, rtol=1e-5)
