import numpy as np
from scipy import ndimage

from sklearn_vnmf.tracking.motion_detection import dilate_mask


def test_dilate_mask_matches_scipy(rng):
    mask = rng.random((7, 9, 11)) > 0.97
    expected = ndimage.binary_dilation(mask, np.ones((1, 5, 5)))
    np.testing.assert_array_equal(dilate_mask(mask, 2), expected)
