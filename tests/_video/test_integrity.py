import io

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_vnmf import Clip, read_video
from tests._video.helpers import (
    LONG_VIDEO,
    UNIFORM_TIMES,
    VIDEO,
    make_encoder_setup,
    remux_video,
)
from tests.helpers import write_video


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"), [("a.gif", "gif", "gray"), ("a.ts", "libx264", None)]
)
def test_truncation_is_detected_without_declared_duration(name, codec, pixel_format, tmp_path):
    path = write_video(tmp_path / name, VIDEO, codec, pix_fmt=pixel_format)
    assert len(read_video(path)) == len(VIDEO)
    path.write_bytes(path.read_bytes()[:-1001])
    with pytest.raises(ValueError, match="cut short"):
        read_video(path)


def test_complete_file_with_wrong_header_is_read(h264_path, tmp_path):
    class UnseekableFile(io.BytesIO):
        def seekable(self):
            return False

    avi = write_video(tmp_path / "a.avi", LONG_VIDEO[:20])
    (tmp_path / "piped.avi").write_bytes(
        remux_video(avi, UnseekableFile(), format="avi").getvalue()
    )
    assert_array_equal(read_video(tmp_path / "piped.avi"), LONG_VIDEO[:20])
    for path, name, offset, value in [
        (avi, b"strh", 40, (999).to_bytes(4, "little")),
        (
            write_video(tmp_path / "a.mp4", LONG_VIDEO[:20]),
            b"mvhd",
            20,
            (99_000).to_bytes(4, "big"),
        ),
        (write_video(tmp_path / "a.mkv", LONG_VIDEO[:20]), b"\x44\x89\x88", 3, b"\x40\xf0"),
    ]:
        data = bytearray(path.read_bytes())
        start = data.index(name) + offset
        data[start : start + len(value)] = value
        path.write_bytes(data)
        assert_array_equal(read_video(path), LONG_VIDEO[:20])


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.avi", "ffv1"), ("a.mkv", "ffv1"), ("a.flv", "flv"), ("a.wmv", "wmv2")],
)
@pytest.mark.parametrize("is_padded", [False, True])
def test_truncation_at_packet_boundary_is_detected(name, codec, is_padded, tmp_path):
    path = write_video(tmp_path / name, LONG_VIDEO[:200], codec)
    with av.open(str(path)) as container:
        end = [packet.pos for packet in container.demux(video=0)][150]
    data = path.read_bytes()
    path.write_bytes(data[:end].ljust(len(data) * is_padded, b"\0"))
    with pytest.raises(ValueError, match="cut short"):
        read_video(path)


@pytest.mark.parametrize("name", ["a.avi", "a.mkv", "a.ts"])
def test_reading_across_skipped_bytes_is_rejected(name, tmp_path):
    path = write_video(
        tmp_path / name, LONG_VIDEO[:200], "mpeg4", prepare=make_encoder_setup(g="1", qmax="2")
    )
    end = read_video(path, -20)
    data = bytearray(path.read_bytes())
    fifth = len(data) // 5
    data[2 * fifth : 3 * fifth] = bytes(fifth)
    path.write_bytes(data)
    with pytest.raises(ValueError, match=r"between [23]\.\d+ s and [45]\.\d+ s are lost"):
        read_video(path)
    assert Clip(path).times[-1] == pytest.approx(UNIFORM_TIMES[199])
    assert_array_equal(read_video(path, -20), end)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.mkv", "ffv1", {}), ("a.wmv", "wmv2", {}), ("a.ts", "libx264", {"muxrate": "500000"})],
)
def test_pause_is_not_reported_as_corruption(name, codec, options, tmp_path):
    times = UNIFORM_TIMES[:100] + 5 * (np.arange(100) >= 70)
    path = write_video(tmp_path / name, LONG_VIDEO[:100], codec, times=times, options=options)
    assert np.abs(read_video(path) - LONG_VIDEO[:100].astype(float)).mean() < 5
    assert_allclose(Clip(path).times, times, atol=1e-3)


def test_truncation_between_mp4_fragments_is_detected(tmp_path):
    options = {"movflags": "frag_keyframe+empty_moov+dash+global_sidx"}
    path = write_video(tmp_path / "a.mp4", VIDEO, "mpeg4", options=options)
    assert len(Clip(path)) == len(VIDEO)
    data = path.read_bytes()
    path.write_bytes(data[: data.index(b"moof", len(data) // 2) - 4])
    with pytest.raises(ValueError, match="cut short"):
        read_video(path)


@pytest.mark.parametrize("name", ["a.avi", "a.mkv"])
def test_truncation_is_detected_if_few_bytes_are_zeroed(name, tmp_path):
    path = write_video(tmp_path / name, VIDEO, "libx264")
    with av.open(str(path)) as container:
        end = [packet.pos for packet in container.demux(video=0)][70]
    data = path.read_bytes()
    path.write_bytes(data[:end].ljust(len(data), b"\0"))
    with pytest.raises(ValueError, match="cut short"):
        read_video(path)
