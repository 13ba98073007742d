"""``suggest_segments`` on videos."""

import numpy as np
import pytest

import sklearn_vnmf as sv
from sklearn_vnmf.timelines.intervals import find_unscored_segments

VIDEO = np.zeros((50, 32, 32), np.uint8)


@pytest.mark.slow
def test_second_round_avoids_labelled_and_blank_time(tmp_path):
    (recording,), (timeline,), _ = sv.datasets.make_recordings(1, seconds=16)
    frames = np.array(recording)
    frames[len(frames) * 3 // 4 :] = 0
    X = [sv.Clip(frames, fps=len(frames) / 16)]
    options = {"duration": 1.0, "memory": tmp_path, "random_state": 0}
    first = [segment[1:] for segment in sv.suggest_segments(X, n_segments=4, **options)]
    timelines = [[*timeline, *find_unscored_segments(first, 16)]]
    second = [s[1:] for s in sv.suggest_segments(X, timelines, n_segments=99, **options)]
    assert len(first) == 4
    assert len(second) >= 3
    edges = np.ravel(sorted(first + second))
    assert (np.diff(edges) >= 0).all()
    assert edges[-1] < 12.3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n_segments": 0}, "n_segments must be an integer of at least 1"),
        ({"duration": -2}, "duration must be a number"),
        ({"timelines": [[], []]}, "has 1 recordings.* 2 timelines"),
        ({"timelines": ["walk"]}, "timelines must have a list"),
        ({"timelines": [[(0, 500, "walk")]]}, "until 500 s"),
        ({"recordings": np.ones((5, 3))}, "recordings must be a list"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(ValueError, match=message):
        sv.suggest_segments(**{"recordings": [VIDEO], "n_segments": 1} | arguments)
