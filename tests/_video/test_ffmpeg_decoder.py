import warnings

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_vnmf import Clip, read_video
from sklearn_vnmf._video import ffmpeg_decoder, reader
from tests._video.helpers import (
    LONG_VIDEO,
    UNIFORM_TIMES,
    assert_random_access_matches,
    make_encoder_setup,
    remux_video,
)
from tests.helpers import write_video


def zero_packets(path, indices):
    with av.open(str(path)) as container:
        byte_ranges = [(packet.pos, packet.size) for packet in container.demux(video=0)]
    data = bytearray(path.read_bytes())
    for position, size in (byte_ranges[index] for index in indices):
        data[position : position + size] = bytes(size)
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("name", "codec", "options", "can_seek"),
    [
        ("a.mp4", "libx264", {}, True),
        ("a.mkv", "libx264", {"x264_params": "open-gop=1:bframes=5"}, True),
        ("a.ts", "libx264", {}, True),
        ("a.h264", "libx264", {}, True),
        ("a.avi", "libx264", {}, True),
        ("a.avi", "mpeg4", {"bf": "2"}, True),
        ("a.mpg", "mpeg2video", {"bf": "2"}, True),
        ("a.webm", "libvpx", {"auto_alt_ref": "1", "cpu_used": "16"}, True),
        ("a.mov", "png", {}, True),
        ("a.mp4", "libx264", {"x264_params": "intra-refresh=1"}, False),
    ],
)
def test_random_access_matches_sequential_decoding(
    name, codec, options, can_seek, tmp_path, monkeypatch
):
    pixel_format = "gray" if codec == "png" else None
    path = write_video(
        tmp_path / name,
        LONG_VIDEO,
        codec,
        pix_fmt=pixel_format,
        prepare=make_encoder_setup(**options),
    )
    if can_seek:
        monkeypatch.delattr(ffmpeg_decoder, "_decode_sequentially")
    all_frames = read_video(path)
    assert np.abs(all_frames - LONG_VIDEO.astype(float)).mean((1, 2)).max() < 7
    assert_allclose(Clip(path).times, UNIFORM_TIMES, atol=1e-3)
    assert_random_access_matches(path, all_frames)


def test_packets_before_start_yield_no_frames(h264_path, tmp_path):
    all_frames = read_video(h264_path)
    trimmed = remux_video(h264_path, str(tmp_path / "a.mp4"), lambda index, seconds: seconds - 0.2)
    assert_random_access_matches(trimmed, all_frames[5:])
    stream = remux_video(h264_path, str(tmp_path / "a.ts"))
    joined_late = remux_video(stream, str(tmp_path / "b.ts"), packet_range=slice(5, None))
    assert_random_access_matches(joined_late, all_frames[20:])


@pytest.mark.parametrize("lost_indices", [[0], [45], [44, 45, 46], [99]])
def test_few_lost_frames_repeat_previous_frame(lost_indices, tmp_path):
    path = write_video(tmp_path / "a.avi", LONG_VIDEO[:100], "mjpeg", pix_fmt="yuvj420p")
    expected = read_video(path)
    expected[lost_indices] = expected[lost_indices[0] - 1 if lost_indices[0] else 1]
    zero_packets(path, lost_indices)
    with pytest.warns(
        UserWarning, match=rf"a\.avi has frames that cannot.*{len(lost_indices)} of 100"
    ):
        assert_array_equal(read_video(path), expected)
    assert_allclose(Clip(path).times, UNIFORM_TIMES[:100])
    with warnings.catch_warnings(action="ignore"):
        assert_array_equal(read_video(path, lost_indices[-1]), expected[lost_indices[-1] :])
        assert_random_access_matches(path, expected)


def test_lost_inter_frame_keeps_frame_indices(h264_path, tmp_path):
    (path := tmp_path / "a.mp4").write_bytes(h264_path.read_bytes())
    zero_packets(path, [115])
    with pytest.warns(UserWarning, match=r"a\.mp4 has frames"):
        all_frames = read_video(path)
    intact_indices = np.r_[:115, 120:400]
    assert_array_equal(all_frames[intact_indices], read_video(h264_path)[intact_indices])
    with warnings.catch_warnings(action="ignore"):
        assert_random_access_matches(path, all_frames)


@pytest.mark.parametrize(
    ("lost_indices", "message"),
    [(range(40, 60), "frames 40 to 59 cannot"), (range(30, 99, 2), "35 of 100 frames cannot")],
)
def test_many_lost_frames_are_rejected(lost_indices, message, tmp_path):
    path = write_video(tmp_path / "a.avi", LONG_VIDEO[:100], "mjpeg", pix_fmt="yuvj420p")
    start = read_video(path, 0, 25)
    zero_packets(path, lost_indices)
    with pytest.raises(ValueError, match=message):
        read_video(path)
    assert_array_equal(read_video(path, 0, 25), start)


def test_inexact_decoding_is_close_and_independent_of_requested_frames(tmp_path):
    path = write_video(
        tmp_path / "a.mp4", LONG_VIDEO[:60], "libx264", prepare=make_encoder_setup(bf="3")
    )
    file, indices = reader.identify_file(str(path)), np.arange(60)
    frames = np.array(list(reader.decode_frames(file, indices, exact=False)))
    errors = np.abs(frames.astype(int) - read_video(path)).mean((1, 2))
    assert 0 < errors.max() < 0.5
    assert np.mean(errors == 0) > 0.25
    assert_array_equal(list(reader.decode_frames(file, indices[50::3], exact=False)), frames[50::3])
