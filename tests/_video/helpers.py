import av
import numpy as np
from numpy.testing import assert_array_equal

from sklearn_vnmf import Clip
from tests.helpers import make_moving_patch_video

_TRAJECTORY = [(t % 40, t // 40 * 3) for t in range(400)]
_SHORT_TRAJECTORY = [(t % 40, 10) for t in range(90)]
VIDEO = (255 * make_moving_patch_video(_SHORT_TRAJECTORY, (48, 64), 16)).astype(np.uint8)
LONG_VIDEO = (255 * make_moving_patch_video(_TRAJECTORY, (48, 64), 16)).astype(np.uint8)
UNIFORM_TIMES = np.arange(len(LONG_VIDEO)) / 25
FORMATS = [
    ("a.mp4", "libx264"), ("a.MOV", "libx265"), ("a.avi", "mpeg4"), ("b.avi", "libx264"),
    ("a.mkv", "ffv1"), ("a.webm", "libvpx-vp9"), ("a.mpg", "mpeg2video"), ("a.ts", "libx264"),
    ("é à%d.wmv", "wmv2"),
]  # fmt: skip


def assert_frames_close(video, expected):
    assert video.shape == expected.shape
    assert np.abs(video.astype(float) - expected).mean() < 5


def assert_random_access_matches(path, all_frames):
    clip, last = Clip(path), len(all_frames) - 1
    assert clip.shape == all_frames.shape
    for key in (
        *(slice(start, start + 4) for start in (last // 4, last * 3 // 4, last * 7 // 8)),
        *(slice(1, None, 3), [2, last // 2, last], [last]),
    ):
        assert_array_equal(clip[key], all_frames[key])


def make_encoder_setup(**options):
    def prepare(stream):
        stream.codec_context.gop_size = 20
        stream.codec_context.options = {k.replace("_", "-"): v for k, v in options.items()}

    return prepare


def remux_video(
    source, target, restamp=lambda index, seconds: seconds, packet_range=slice(None), **options
):
    """Copy a video's packets with the timestamps ``restamp(index, seconds)``."""
    with (
        av.open(str(source)) as source_container,
        av.open(target, "w", **options) as target_container,
    ):
        stream = target_container.add_stream_from_template(source_container.streams.video[0])
        packets = [packet for packet in source_container.demux(video=0) if packet.size]
        for index, packet in list(enumerate(packets))[packet_range]:
            seconds = float(packet.pts * packet.time_base)
            shift = round((restamp(index, seconds) - seconds) / packet.time_base)
            packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
            packet.stream = stream
            target_container.mux(packet)
    return target
