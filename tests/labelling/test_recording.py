import numpy as np
import tifffile

from sklearn_vnmf import Clip, Segment
from sklearn_vnmf.labelling.recording import Recording, snap_timeline
from tests.helpers import write_video

from .helpers import decode_image, write_numbered_video


def test_variable_frame_rate_gives_each_frame_its_timestamp(tmp_path):
    times = np.cumsum(np.resize([0.02, 0.1, 0.033], 60)) - 0.02
    recording = Recording(Clip(write_numbered_video(tmp_path / "a.mkv", 60, times=times)))
    np.testing.assert_allclose(recording.edges[:-1], times)
    frames = recording.find_frames(times[31] + 0.004, times[40] - 0.004)
    assert [round(decode_image(data).mean()) for data in recording.iter_images(frames)] == list(
        range(31, 40)
    )


def test_snapped_range_has_at_least_one_frame(tmp_path):
    recording = Recording(Clip(write_numbered_video(tmp_path / "a.mkv", 10)))
    assert recording.snap_times(0.31, 0.32) == (0.3, 0.4)
    assert recording.snap_times(0.99, 1.0) == (0.9, 1.0)


def test_snapped_timeline_has_no_segment_shorter_than_a_frame():
    timeline = [Segment(0, 0.98, "dig"), Segment(0.98, 1.01, "rear"), Segment(1.01, 2.2, None)]
    assert snap_timeline(timeline, np.arange(3.0)) == [Segment(0, 1, "dig"), Segment(1, 2, None)]


def test_dim_16_bit_stack_is_scaled_equally_in_all_frames(tmp_path):
    frames = np.broadcast_to(np.arange(100, 200, 10, np.uint16), (16, 16, 10)).T
    tifffile.imwrite(tmp_path / "a.tif", frames)
    images = Recording(Clip(tmp_path / "a.tif")).iter_images(range(10))
    means = [decode_image(data).mean() for data in images]
    np.testing.assert_allclose(means, np.linspace(0, 255, 10), atol=2)


def test_large_frame_is_reduced_and_a_region_keeps_its_colour(tmp_path):
    frames = np.zeros((1, 32, 2560, 3), np.uint8)
    frames[:, :, 2000:, 0] = 255
    path = write_video(tmp_path / "a.mkv", frames)
    (whole,) = Recording(Clip(path)).iter_images(range(1))
    (arena,) = Recording(Clip(path, region=(2000, 0, 48, 32))).iter_images(range(1))
    assert decode_image(whole).shape == (16, 1280, 3)
    np.testing.assert_allclose(decode_image(arena), np.full((32, 48, 3), [255, 0, 0]), atol=3)


def test_rotated_video_is_upright(tmp_path):
    frames = np.zeros((1, 16, 48), np.uint8)
    frames[:, :, :16] = 255
    path = write_video(tmp_path / "a.mkv", frames, prepare=lambda s: s.set_display_rotation(90))
    (image,) = Recording(Clip(path)).iter_images(range(1))
    np.testing.assert_allclose(decode_image(image)[..., 0], np.rot90(frames[0]), atol=3)
