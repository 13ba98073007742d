import pytest

from tests._video.helpers import LONG_VIDEO, make_encoder_setup
from tests.helpers import write_video


@pytest.fixture(scope="package")
def h264_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("h264") / "a.mp4"
    return write_video(path, LONG_VIDEO, "libx264", prepare=make_encoder_setup(bf="0"))
