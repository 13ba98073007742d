from itertools import pairwise, product

import numpy as np
import pytest

from sklearn_vnmf._utils.run_lengths import find_run_boundaries
from sklearn_vnmf.segmentation import hsmm
from sklearn_vnmf.segmentation.training_sample import make_targets


def compute_naive_score(states, scores, model):
    log_mass, log_survival, log_decay = hsmm.make_duration_tables(model)
    edges, table_length = find_run_boundaries(states), log_mass.shape[1]
    total = scores[np.arange(len(states)), states].sum()
    for start, end in pairwise(edges):
        state, length = states[start], end - start
        table = log_survival if start == 0 or end == len(states) else log_mass
        total += (
            table[state, min(length, table_length) - 1]
            + max(length - table_length, 0) * log_decay[state]
        )
        if start:
            total += np.log(model.transitions[states[start - 1], state])
    return total


@pytest.mark.parametrize("table_length", [2, 3, 200])
def test_decode_states_matches_exhaustive_search(table_length, rng, monkeypatch):
    monkeypatch.setattr(hsmm, "_TABLE_LENGTH", table_length)
    paths = np.array(list(product(range(2), repeat=8)))
    for _ in range(4):
        model = hsmm.make_uniform_model(rng.uniform(1, 5, 2), rng.uniform(0.3, 1, 2))
        scores = 2 * rng.standard_normal((8, 2))
        best = max(compute_naive_score(path, scores, model) for path in paths)
        assert compute_naive_score(
            hsmm.decode_states(scores, model), scores, model
        ) == pytest.approx(best)


def test_duration_tables_are_normalized_with_given_median():
    log_mass, log_survival, log_decay = hsmm.make_duration_tables(
        hsmm.make_uniform_model(np.array([9, 5000]))
    )
    tail_mass = np.exp(log_mass[:, -1]) / (1 - np.exp(log_decay))
    np.testing.assert_allclose(np.exp(log_mass[:, :-1]).sum(1) + tail_mass, 1)
    assert np.exp(log_survival[0, 8]) > 0.5 > np.exp(log_survival[0, 10])
    assert np.exp(log_survival[1, -1] + 4800 * log_decay[1]) == pytest.approx(0.5, abs=0.02)


def test_transitions_disambiguate_states_with_equal_scores(rng):
    true_states = np.repeat(np.tile([0, 1, 2, 3], 10), np.tile([20, 8, 300, 8], 10))
    model = hsmm.fit_bout_model([true_states, np.array([-1, -1])], 4)
    np.testing.assert_allclose(model.median_steps, [20, 8, 300, 8])
    emission_groups = np.array([0, 1, 2, 1])
    scores = 2.0 * (
        emission_groups[true_states][:, None] == emission_groups
    ) + 0.7 * rng.standard_normal((len(true_states), 4))
    decoded = hsmm.decode_states(0.5 * scores, model)
    assert len(find_run_boundaries(decoded)) == 41
    assert np.mean(decoded == true_states) > 0.98


def test_decode_states_handles_single_and_forbidden_states():
    assert (
        hsmm.decode_states(np.zeros((5, 1)), hsmm.make_uniform_model(np.ones(1))).tolist()
        == [0] * 5
    )
    scores = np.array([[0, -np.inf], [-np.inf, 0], [0, -np.inf]])
    assert hsmm.decode_states(scores, hsmm.make_uniform_model(np.full(2, 50))).tolist() == [0, 1, 0]


def test_boundary_scores_determine_bout_position():
    states = np.repeat([0, 1, 0, -1, 1], [10, 8, 10, 2, 5])
    memberships, starts, ends = np.moveaxis(make_targets(states, np.arange(35), np.ones(2)), 1, 0)
    assert np.argwhere(starts == 1).tolist() == [[10, 1], [18, 0]]
    assert np.argwhere(ends == 1).tolist() == [[10, 0], [18, 1]]
    assert memberships.sum(0).tolist() == [20, 13]
    model = hsmm.make_uniform_model(np.full(2, 10))
    decoded = hsmm.decode_states(np.zeros((28, 2)), model, 9 * starts[:28], 9 * ends[:28])
    assert decoded.tolist() == states[:28].tolist()
