import numpy as np
import pytest

from sklearn_vnmf import UNSCORED, metrics


def test_bland_altman_matches_published_example():
    """The peak expiratory flow rates of Bland and Altman (1986): mean -2.1, deviation 38.8."""
    large = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
    mini = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
    expected = -2.1, -2.1 - 1.96 * 38.8, -2.1 + 1.96 * 38.8
    assert metrics.compute_bland_altman(mini, large) == pytest.approx(expected, abs=0.1)


def test_icc_matches_published_example():
    """Table 2 of Shrout and Fleiss (1979), for which ICC(2,1) is 0.29."""
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    assert metrics.compute_icc(ratings) == pytest.approx((0.29, 0.019, 0.761), abs=0.001)


def test_duration_statistics_handle_degenerate_input():
    assert metrics.compute_icc([[1, 1], [5, 5]]).icc == 1
    for ratings in [[1, 2]], [[3, 3], [3, 3]], [[1, 2], [2, 1]]:
        assert np.isnan(metrics.compute_icc(ratings)).all()
    np.testing.assert_array_equal(metrics.compute_bland_altman([1], [3]), [2, np.nan, np.nan])
    with pytest.raises(ValueError, match="inconsistent"):
        metrics.compute_bland_altman([1, 2], [3])
    assert metrics.compare_durations([], []) == []
    assert metrics.compare_durations([(0, 5, UNSCORED)], [(0, 5, "a")]) == []


def test_compare_durations_uses_scored_time():
    true = [[(0, 10, "a")], [(0, 4, "a"), (5, 9, UNSCORED)], [], [(0, 9, UNSCORED)]]
    predicted = [[(0, 7, "a"), (7, 10, UNSCORED)], [(0, 9, "a")], [], [(0, 9, "a")]]
    (row,) = metrics.compare_durations(true, predicted)
    assert (row["true_seconds"], row["predicted_seconds"]) == ([7, 4, 0], [7, 5, 0])
    assert row["bias"] == pytest.approx(1 / 3)
    assert row["icc"] == metrics.compute_icc([[7, 7], [4, 5], [0, 0]]).icc
    (row,) = metrics.compare_durations(true, predicted, predicted_unscored="wrong")
    assert (row["true_seconds"], row["predicted_seconds"]) == ([10, 4, 0], [7, 5, 0])
