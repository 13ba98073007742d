import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from sklearn_vnmf import Clip, read_video
from tests._video.helpers import VIDEO


def test_directory_of_stacks_is_concatenated(tmp_path):
    for name, frames in ("a2.tif", VIDEO[:5]), ("a10.tif", VIDEO[5:11]):
        tifffile.imwrite(tmp_path / name, frames, imagej=True, metadata={"axes": "TYX", "fps": 10})
    assert_array_equal(read_video(tmp_path), VIDEO[:11])
    assert_array_equal(read_video(tmp_path, 3, 7), VIDEO[3:7])
    assert_allclose(Clip(tmp_path).times, np.arange(11) / 10, atol=1e-9)


@pytest.mark.parametrize(
    "names",
    [
        [f"t{index / 25}" for index in range(30)],
        [f"{index / 25:g}s" for index in range(30)],
        [f"{index / 25:.3f}" for index in range(30)],
        [f"take1.{index}" for index in range(30)],
    ],
)
def test_images_are_sorted_by_decimal_names(names, tmp_path):
    for name, frame in zip(names, VIDEO, strict=False):
        Image.fromarray(frame).save(tmp_path / f"{name}.bmp")
    assert_array_equal(read_video(tmp_path), VIDEO[:30])


@pytest.mark.parametrize("suffix", ["png", "TIF"])
def test_image_sequence_ignores_other_files_and_checks_size(suffix, tmp_path):
    for index, frame in enumerate(VIDEO[:12], 1):
        Image.fromarray(frame).save(tmp_path / f"frame{index}.{suffix}")
    for name in ".DS_Store", "._frame1.png", "Thumbs.db", "notes.txt", "Folder.jpg":
        (tmp_path / name).write_text("not an image")
    assert_array_equal(read_video(tmp_path), VIDEO[:12])
    assert_array_equal(read_video(tmp_path, 9), VIDEO[9:12])
    Image.fromarray(VIDEO[0, :9]).save(tmp_path / f"frame13.{suffix}")
    with pytest.raises(ValueError, match="frame 12 is"):
        read_video(tmp_path)
