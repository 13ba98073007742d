import os

import av
import numpy as np
import pytest

from sklearn_vnmf import Clip, FigureCrop, read_video, write_labelled_video
from sklearn_vnmf.io.labelled_video import is_labelled_video
from tests.helpers import write_video

BLACK_VIDEO = np.zeros((4, 120, 240), np.uint8)
LEFT, RIGHT = (0, 0, 120, 120), (120, 40, 120, 80)


@pytest.fixture
def recording(tmp_path):
    return write_video(tmp_path / "recording.mp4", BLACK_VIDEO, codec="libx264", fps=2)


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_write_labelled_video_encodes_and_tags_bt709(suffix, tmp_path):
    colors = np.array([(255, 0, 0), (0, 255, 0), (40, 80, 220), (255, 255, 255)], np.uint8)
    path = tmp_path / f"output{suffix}"
    write_labelled_video(path, np.broadcast_to(colors[:, None, None], (4, 31, 32, 3)), [])
    with av.open(path) as container:
        frames = list(container.decode(video=0))
    assert {(frame.colorspace, frame.color_range) for frame in frames} == {(1, 1)}  # BT.709, MPEG
    red, _, blue = colors.T / 255
    luma = colors / 255 @ (0.2126, 0.7152, 0.0722)
    expected = (
        16 + 219 * luma,
        128 + 224 * (blue - luma) / 1.8556,
        128 + 224 * (red - luma) / 1.5748,
    )
    yuv = np.transpose([[bytes(plane)[0] for plane in frame.planes] for frame in frames])
    np.testing.assert_allclose(yuv, expected, atol=3)
    np.testing.assert_allclose(read_video(path, color=True)[:, 16, 16], colors, atol=6)


def test_write_labelled_video_refuses_existing_file_before_reading_input(tmp_path):
    path = tmp_path / "output.mp4"
    path.write_text("another recording")
    with pytest.raises(FileExistsError, match="overwrite=True"):
        write_labelled_video(path, tmp_path / "missing.mp4", [])
    assert path.read_text() == "another recording"
    write_labelled_video(path, BLACK_VIDEO, [], overwrite=True)
    assert is_labelled_video(path)


@pytest.mark.parametrize("overwrite", [False, True])
def test_write_labelled_video_never_replaces_its_input(overwrite, recording, tmp_path):
    content = recording.read_bytes()
    (tmp_path / "symlink.mp4").symlink_to(recording)
    os.link(recording, tmp_path / "hardlink.mp4")
    cropped = FigureCrop().fit_transform([Clip(recording, boxes=RIGHT)])[0, 0]
    regions = [Clip(recording, region=region) for region in (LEFT, RIGHT)]
    for path in recording, tmp_path / "symlink.mp4", tmp_path / "hardlink.mp4":
        for clip, timeline in (str(recording), []), (cropped, []), (regions, [[], []]):
            with pytest.raises(ValueError, match="is the recording itself"):
                write_labelled_video(path, clip, timeline, overwrite=overwrite)
    assert recording.read_bytes() == content


@pytest.mark.parametrize("is_file", [True, False])
def test_write_labelled_video_draws_each_region(is_file, recording, tmp_path):
    source = recording if is_file else BLACK_VIDEO
    clips = [Clip(source, fps=2, region=region) for region in (LEFT, RIGHT)]
    timelines = [[(0, 1, "a label that is wider than its region")], [(0.5, 1.5, "rear")]]
    windows = [None, np.tile((150, 80, 30, 30), (4, 1))]
    write_labelled_video(tmp_path / "output.mp4", clips, timelines, windows=windows)
    is_drawn = read_video(tmp_path / "output.mp4") > 40
    assert is_drawn.shape == BLACK_VIDEO.shape
    assert is_drawn[:, 2, 2].tolist() == [True, True, False, False]  # The left caption.
    assert is_drawn[:, 42, 122].tolist() == [False, True, True, False]  # The right caption.
    assert not is_drawn[:, :36, 124:].any()
    assert is_drawn[:, 60, 0].all() and is_drawn[:, 40, 220].all()  # The outlines.
    assert is_drawn[:, 95, 150].all()  # The window.


def test_write_labelled_video_crops_to_common_region(recording, tmp_path):
    clip, timeline = Clip(recording, region=RIGHT), [(0, 2, "rear")]
    write_labelled_video(tmp_path / "one.mp4", clip, timeline)
    write_labelled_video(tmp_path / "two.mp4", [clip, clip], [timeline, timeline])
    for name, expected in ("one.mp4", [True, False]), ("two.mp4", [True, True]):
        frames = read_video(tmp_path / name)
        assert frames.shape == (4, 80, 120)
        assert (frames[0, [2, 22], 2] > 40).tolist() == expected


def test_write_labelled_video_rejects_inconsistent_lists(recording, tmp_path):
    path, left = tmp_path / "output.mp4", Clip(recording, region=LEFT)
    with pytest.raises(ValueError, match="timeline must have one item for each of the 2 clips"):
        write_labelled_video(path, [left, left], [[]])
    for other in Clip(BLACK_VIDEO), Clip(recording, start=1), Clip(recording, fps=9):
        with pytest.raises(ValueError, match=r"clip\[1\] differs from clip\[0\]"):
            write_labelled_video(path, [left, other], [[], []])
    assert list(tmp_path.iterdir()) == [recording]


@pytest.mark.parametrize("suffix", [".mp4", ".webm"])
def test_is_labelled_video_reads_metadata_not_name(suffix, recording, tmp_path):
    write_labelled_video(tmp_path / f"day2{suffix}", recording, [])
    assert is_labelled_video(tmp_path / f"day2{suffix}")
    assert not is_labelled_video(recording.rename(tmp_path / "day1_labelled.mp4"))
    for name, content in ("empty", ""), ("text", "not a video"):
        (tmp_path / f"{name}{suffix}").write_text(content)
    (tmp_path / f"directory{suffix}").mkdir()
    for name in "empty", "text", "directory", "missing":
        assert not is_labelled_video(tmp_path / f"{name}{suffix}")


def test_write_labelled_video_rejects_wrong_window_count(tmp_path):
    with pytest.raises(ValueError, match="a box for each frame"):
        write_labelled_video(tmp_path / "a.mp4", BLACK_VIDEO, [], windows=[(0, 0, 9, 9)])
