import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sklearn_vnmf as sv
from tests.helpers import (
    make_moving_patch_video,
    write_video,
)

MOVING_PATCH = make_moving_patch_video([(8 + 3 * t, 36) for t in range(30)])


def test_region_crops_frames_and_is_validated(tmp_path):
    video = (255 * MOVING_PATCH).astype(np.uint8)
    path = write_video(tmp_path / "a.mkv", video)
    for source in video, path:
        clip = sv.Clip(source, 2, 9, region=(5, 20, 100, 60))
        assert_array_equal(clip, video[2:9, 20:80, 5:105])
    with pytest.raises(ValueError, match=r"region .* of clip 0 does not lie inside"):
        sv.FigureCrop().fit([sv.Clip(video, region=(100, 0, 50, 50))])
    with pytest.raises(ValueError, match="not as fractions"):
        sv.Clip(video, region=(0, 0, 0.5, 1))
