import numpy as np
import pytest
from scipy import optimize, stats

from sklearn_vnmf import UNSCORED, metrics
from sklearn_vnmf.metrics._intervals import compute_accuracy_interval, compute_ratio_interval


@pytest.mark.parametrize("n_groups", [2, 3, 4, 10])
@pytest.mark.parametrize(("mean", "concentration"), [(0.65, 15), (0.9, 20), (0.8, 1000)])
def test_ratio_interval_covers_population_score(n_groups, mean, concentration, rng):
    is_covered = []
    for _ in range(300):
        totals = rng.integers(10, 100, n_groups)
        scores = rng.beta(mean * concentration, (1 - mean) * concentration, n_groups)
        low, high = compute_ratio_interval(rng.binomial(totals, scores), totals, totals.sum())
        is_covered.append(low <= mean <= high)
    assert np.mean(is_covered) >= 0.92


@pytest.mark.parametrize("name", ["frame_accuracy", "bout_f1"])
def test_score_intervals_match_naive_jackknife(name):
    bouts = [(start, start + 8, "a") for start in range(0, 200, 10)]
    true, predicted = [bouts] * 4, [bouts[:count] for count in (20, 18, 3, 12)]
    groups, metric = np.array(["x", "x", "y", "z"]), getattr(metrics, name)
    estimates = []
    for group in "xyz":
        indices = np.flatnonzero(groups != group)
        estimates.append(metric([true[i] for i in indices], [predicted[i] for i in indices]))
    score = metric(true, predicted)
    size = score * (1 - score) / (2 / 3 * np.sum((estimates - np.mean(estimates)) ** 2))

    def compute_excess(limit):
        return abs(score - limit) - stats.t.ppf(0.975, 2) * np.sqrt(limit * (1 - limit) / size)

    expected = optimize.brentq(compute_excess, 0, score), optimize.brentq(compute_excess, score, 1)
    assert metrics.compute_score_intervals(true, predicted, groups)[name] == pytest.approx(expected)


def test_score_intervals_need_two_scored_groups():
    timelines = [[(0, 5, "a")], [(0, 5, UNSCORED)]]
    assert np.isnan(list(metrics.compute_score_intervals(timelines, timelines).values())).all()
    with pytest.raises(ValueError, match=r"groups must have shape \(2,\)"):
        metrics.compute_score_intervals(timelines, timelines, ["x"])


@pytest.mark.parametrize("concentration", [200, 4])
def test_wilson_interval_has_nominal_coverage_with_group_effects(concentration, rng):
    groups, is_covered = np.repeat(np.arange(10), 30), []
    for _ in range(400):
        draws = rng.random(300)
        group_accuracies = rng.beta(0.7 * concentration, 0.3 * concentration, 10)
        low, high = compute_accuracy_interval(draws < group_accuracies[groups], groups)
        is_covered.append(low < 0.7 < high)
    assert 0.93 <= np.mean(is_covered) < 0.995


def test_wilson_interval_has_positive_width_at_perfect_accuracy():
    low, high = compute_accuracy_interval(np.ones(12, bool), np.arange(12) // 3)
    assert 0.4 < low < 0.8 < high == pytest.approx(1)
