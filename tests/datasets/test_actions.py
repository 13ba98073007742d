import numpy as np
from scipy import ndimage

from sklearn_vnmf.datasets import make_actions


def test_make_actions_is_seeded_and_returns_true_flow():
    options = {"actions": ["walk"], "n_frames": 2, "noise": 0, "frame_shape": (192, 256)}
    (clip,), _, _, (flow,) = make_actions(1, return_flow=True, **options)
    np.testing.assert_array_equal(clip, make_actions(1, **options)[0][0])
    assert (clip != make_actions(1, random_state=1, **options)[0][0]).any()
    before, after = clip.astype(float)
    warped = ndimage.map_coordinates(
        after, np.indices(after.shape) + flow[0].transpose(2, 0, 1)[::-1]
    )
    mask = flow[0].any(-1)
    assert np.abs(warped - before)[mask].mean() < 0.3 * np.abs(after - before)[mask].mean()
