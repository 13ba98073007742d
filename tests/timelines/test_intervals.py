import numpy as np

from sklearn_vnmf import UNSCORED, Segment
from sklearn_vnmf.timelines import intervals

TIMELINE = [
    Segment(1, 3, "a"),
    Segment(3, 8, "a"),
    Segment(2, 4, "b"),
    Segment(5, 6, UNSCORED),
    Segment(9, 9, "b"),
]


def test_compute_label_indicators_uses_half_open_intervals():
    indicators = intervals.compute_label_indicators(TIMELINE, ["b", "a"], np.array([0, 2, 4, 8, 9]))
    np.testing.assert_array_equal(indicators, [[0, 0], [1, 1], [0, 1], [0, 0], [0, 0]])


def test_merge_bouts_joins_adjacent_segments_and_removes_unscored_time():
    bouts = intervals.merge_bouts(TIMELINE, ["a", "b", "absent"])
    assert [rows.tolist() for rows in bouts] == [[[1, 5], [6, 8]], [[2, 4]], []]


def test_find_unscored_segments_returns_complement():
    segments = intervals.find_unscored_segments([(4, 6), (1, 2), (5, 7)], 10)
    assert intervals.find_unscored_intervals(segments).tolist() == [[0, 1], [2, 4], [7, 10]]
