import numpy as np

from sklearn_vnmf.datasets import make_recordings


def test_simulated_motion_matches_timeline():
    (clip,), (timeline,), _ = make_recordings(1, seconds=25, noise=0, overlap=True)
    change = np.abs(np.diff(clip.source.astype(int), axis=0)).sum((1, 2))
    for t in range(len(change)):
        near = {s.label for s in timeline if s.start - 0.35 < t / 10 < s.end + 0.25}
        inside = {s.label for s in timeline if s.start + 0.25 < t / 10 < s.end - 0.35}
        if near == inside:
            assert (change[t] > 0) == bool(inside - {"crouch"})
    (timeline,) = make_recordings(1, pauses=False, frame_shape=(8, 8))[1]
    assert [s.start for s in timeline] + [40] == [0] + [s.end for s in timeline]
