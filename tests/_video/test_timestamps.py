import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_vnmf import Clip, read_video
from sklearn_vnmf._video.timestamps import repair_timestamps
from tests._video.helpers import (
    LONG_VIDEO,
    UNIFORM_TIMES,
    assert_random_access_matches,
    remux_video,
)
from tests.helpers import write_video


@pytest.mark.parametrize(
    ("timestamps", "allows_discontinuities", "expected"),
    [
        ([5, 6, 6, 8, 9], False, [0, 1, 2, 3, 4]),
        ([0, 1, 2, 2], False, [0, 1, 2, 3]),
        ([7, 7, 7], False, [0, 0.5, 1]),
        ([0, np.nan, 2], True, [0, 0.5, 1]),
        ([0, 0.2, 0.1, 0.3], False, [0, 0.1, 0.2, 0.3]),
        ([8, 9, 10, 0, 1], False, [0, 1, 2, 3, 4]),
        ([0, 1, 2, 30, 31], True, [0, 1, 2, 3, 4]),
        ([0, 1, 2, 30, 31], False, [0, 1, 2, 30, 31]),  # A pause in a screen recording.
        ([0, 1, 2, 3600, 3601], False, [0, 1, 2, 3, 4]),
        ([0, 300, 600], True, [0, 300, 600]),  # A time-lapse recording.
    ],
)
def test_repair_timestamps_returns_increasing_times(timestamps, allows_discontinuities, expected):
    assert_allclose(
        repair_timestamps(np.array(timestamps, float), 0.5, allows_discontinuities), expected
    )


@pytest.mark.parametrize(
    ("name", "restamp"),
    [
        ("repeat.mkv", lambda index, seconds: seconds - 0.04 * (index == 30)),
        ("late.mkv", lambda index, seconds: seconds + 25 * 3600),
        ("jump.ts", lambda index, seconds: seconds + 3600 * (index >= 210)),
        ("jump.mp4", lambda index, seconds: seconds + 3600 * (index >= 210)),
    ],
)
def test_clip_times_ignore_clock_anomalies(name, restamp, h264_path, tmp_path):
    path = remux_video(h264_path, str(tmp_path / name), restamp)
    assert_allclose(Clip(path).times, UNIFORM_TIMES, atol=1e-3)
    assert_random_access_matches(path, read_video(h264_path))


def test_concatenated_streams_keep_first_clock_and_size(tmp_path):
    first = write_video(tmp_path / "a.ts", LONG_VIDEO[:60], "libx264")
    second = write_video(tmp_path / "b.ts", LONG_VIDEO[60:120].repeat(2, 1).repeat(2, 2), "libx264")
    first.write_bytes(first.read_bytes() + second.read_bytes())
    all_frames = read_video(first)
    assert np.abs(all_frames - LONG_VIDEO[:120].astype(float)).mean((1, 2)).max() < 5
    assert_allclose(Clip(first).times, UNIFORM_TIMES[:120], atol=1e-3)
    assert_random_access_matches(first, all_frames)


def test_raw_stream_uses_header_frame_rate(tmp_path):
    path = write_video(tmp_path / "a.h264", LONG_VIDEO[:9], "libx264", fps=120)
    assert_allclose(Clip(path).times, np.arange(9) / 120)
