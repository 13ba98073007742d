from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_vnmf.decomposition import energy_terms
from sklearn_vnmf.decomposition.energy_terms import merge_signs, split_signs
from tests.helpers import compute_numeric_gradient

_rng = np.random.default_rng(1)
DATA, CHANGE = split_signs(_rng.normal(size=(3, 2))), split_signs(_rng.normal(size=(3, 1)))
TERMS = {
    "strict error": partial(energy_terms.compute_strict_error, v=DATA),
    "weak error": partial(energy_terms.compute_weak_error, v=DATA),
    "opposition": energy_terms.compute_opposition_term,
    "squared norm": energy_terms.compute_squared_norm_term,
    "l1": energy_terms.compute_l1_term,
    "group lasso": partial(energy_terms.compute_group_lasso_term, axis=1),
    "brightness": partial(energy_terms.compute_brightness_term, gradient=DATA, change=CHANGE),
}


@pytest.mark.parametrize("compute_term", TERMS.values(), ids=TERMS)
def test_term_gradient_matches_finite_differences(compute_term, rng):
    x = rng.random((3, 4)) + 0.1
    term = compute_term(x)
    assert np.min(term.positive) >= 0
    assert np.min(term.negative) >= 0
    expected = compute_numeric_gradient(lambda x: compute_term(x).value, x)
    assert_allclose(term.gradient, expected, atol=1e-6)


def test_split_signs_interleaves_channels_and_round_trips(rng):
    assert split_signs(np.array([[2.0, -3.0]])).tolist() == [[2, 0, 0, 3]]
    x = rng.normal(size=(4, 5, 3))
    assert np.array_equal(merge_signs(split_signs(x)), x)
