"""The selection of segments to label, on feature sequences."""

from itertools import combinations

import numpy as np
import pytest

import sklearn_vnmf as sv
from sklearn_vnmf.segmentation.bout_classifier import FrameProbabilities
from sklearn_vnmf.segmentation.candidate_pool import make_candidate_pool
from sklearn_vnmf.segmentation.herding import select_greedily

from .planted import make_planted_dataset, make_planted_sequence, reveal_segments


def is_overlapping(first, second):
    return first[0] == second[0] and min(first[2], second[2]) - max(first[1], second[1]) > 1e-6


@pytest.fixture(scope="module")
def pool():
    return make_candidate_pool(make_planted_dataset(3)[0], random_state=0)


def test_lazy_greedy_selection_equals_exhaustive_one(rng):
    kernel, weights, priorities = rng.random((900, 40)) ** 8, rng.random(40), rng.random(900)
    priorities[::3] = 0
    expected = [5]
    for _ in range(8):
        gains = np.maximum(kernel - kernel[expected].max(0), 0) @ weights
        expected.append(np.argmax(priorities * gains))
    selected = select_greedily(
        kernel.__getitem__, weights, priorities, np.array([5]), 8, np.arange(900).__eq__
    )
    assert selected == expected[1:]


@pytest.mark.parametrize("seed", range(3))
def test_segments_avoid_each_other_and_used_time_until_none_is_left(pool, seed):
    rng = np.random.default_rng(seed)
    starts = rng.uniform(0, 35, 12)
    used = [(i % 3, start, start + rng.uniform(0.1, 5)) for i, start in enumerate(starts)]
    timelines = reveal_segments([[]] * 3, used[:8], 40)
    segments = pool.select_segments(1000, timelines, excluded=used[8:])
    assert all(start >= 0 and end == start + 2 <= 40 for _, start, end in segments)
    assert not any(is_overlapping(*pair) for pair in combinations(segments, 2))
    assert not any(is_overlapping(segment, other) for segment in segments for other in used)
    for index, interval in zip(pool.recording_indices, pool.intervals, strict=True):
        assert any(is_overlapping((index, *interval), other) for other in segments + used)


def test_timeline_without_unscored_time_is_fully_labelled(pool):
    assert pool.select_segments(3, [[], [], []]) == []
    segments = pool.select_segments(3, [[], [(0, 40, sv.UNSCORED)], []])
    assert [segment.recording_index for segment in segments] == [1, 1, 1]


def test_rare_behaviours_are_found_in_long_rest():
    timeline = [(500, 505, "a"), (1500, 1504, "b"), (2800, 2806, "c")]
    recording = make_planted_sequence(timeline, 3600, seed=0, noise=0.2)
    segments = make_candidate_pool([recording], random_state=0).select_segments(8)
    for start, end, _ in timeline:
        assert any(is_overlapping(segment, (0, start, end)) for segment in segments)


def test_uncertain_time_is_preferred(pool):
    times = np.arange(400) / 10
    certain = np.tile([1.0, 1.0], (400, 1))  # Two tracks.
    uncertain = np.where((times[:, None] > 20) & (times[:, None] < 30), 0.5, certain)
    probabilities = [FrameProbabilities(times, values) for values in (certain, uncertain, certain)]
    for segment in pool.select_segments(2, probabilities=probabilities):
        assert is_overlapping(segment, (1, 20, 30))


def test_recording_without_prediction_counts_as_uncertain(pool):
    certain = FrameProbabilities(np.arange(400) / 10, np.ones((400, 1)))
    (segment,) = pool.select_segments(1, probabilities=[certain, certain, None])
    assert segment.recording_index == 2


def test_recording_shorter_than_duration_is_one_segment():
    recordings = [make_planted_sequence([], 1.2, seed=0)]
    assert make_candidate_pool(recordings).select_segments(5) == [(0, 0.0, 1.2)]
