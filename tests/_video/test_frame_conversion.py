import io
from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from sklearn_vnmf import Clip, read_video
from sklearn_vnmf._utils.pixels import compute_luma
from sklearn_vnmf._video import reader
from sklearn_vnmf._video.luma_kernel import downsample_luma_into
from tests._video.helpers import (
    UNIFORM_TIMES,
    VIDEO,
    assert_frames_close,
    assert_random_access_matches,
)
from tests.helpers import write_video


def decode_file(path, **options):
    file = reader.identify_file(str(path))
    return np.array(
        list(reader.decode_frames(file, np.arange(reader.get_frame_index(file).count), **options))
    )


@pytest.mark.parametrize("n_rotations", [1, 2, 3])
@pytest.mark.parametrize("mirrored", [False, True])
def test_read_video_applies_display_matrix(n_rotations, mirrored, tmp_path):
    path = write_video(
        tmp_path / "a.mov",
        VIDEO[:3],
        "libx264",
        prepare=lambda s: s.set_display_rotation(90 * n_rotations, hflip=mirrored),
    )
    assert_frames_close(
        read_video(path), np.rot90(VIDEO[:3], n_rotations, (1, 2))[..., :: -1 if mirrored else 1]
    )


def test_read_video_keeps_bit_depth_and_odd_sizes(tmp_path, rng):
    frames_16_bit = rng.integers(0, 2**16, (3, 11, 13), np.uint16)
    assert_array_equal(read_video(write_video(tmp_path / "a.mkv", frames_16_bit)), frames_16_bit)
    frames_10_bit = read_video(
        write_video(tmp_path / "b.mkv", frames_16_bit, pix_fmt="yuv444p10le")
    )
    assert np.abs(frames_10_bit.astype(int) - frames_16_bit).mean() < 100


def test_read_video_applies_sample_aspect_ratio(tmp_path):
    def set_aspect_ratio(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    assert_frames_close(
        read_video(write_video(tmp_path / "a.mp4", VIDEO[:3], "libx264", prepare=set_aspect_ratio)),
        VIDEO[:3].repeat(2, 2),
    )


def test_decode_frames_converts_between_rgb_and_grey(tmp_path, rng):
    rgb = rng.integers(0, 256, (3, 10, 12, 3), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", rgb, photometric="rgb")
    (tmp_path / "images").mkdir()
    for index, image in enumerate(rgb):
        Image.fromarray(image).save(tmp_path / f"images/{index}.png")
    for path in write_video(tmp_path / "a.mkv", rgb), tmp_path / "a.tif", tmp_path / "images":
        assert_array_equal(decode_file(path, color=True), rgb)
        assert_array_equal(decode_file(path), compute_luma(rgb).round())
    grey = write_video(tmp_path / "grey.mkv", VIDEO[:3])
    assert_array_equal(decode_file(grey, color=True), np.stack([VIDEO[:3]] * 3, -1))


@pytest.mark.parametrize("colorspace", [1, 2, 8, 9])  # BT.709, none, YCgCo and BT.2020.
@pytest.mark.parametrize("is_full_range", [False, True])
def test_decode_frames_returns_luma_plane(colorspace, is_full_range, tmp_path, rng):
    planes = rng.integers(0, 256, (24, 32), np.uint8)
    planes[:16] = np.arange(512).reshape(16, 32) % 256
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", 25)
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = 16, 32, "yuv420p"
        codec.colorspace, codec.color_range = colorspace, 1 + is_full_range
        container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, "yuv420p")))
        container.mux(stream.encode())
    expanded = ((planes[:16] - 16.0) * 255 / 219).round().clip(0, 255)
    assert_array_equal(
        decode_file(tmp_path / "a.mkv")[0], planes[:16] if is_full_range else expanded
    )
    assert decode_file(tmp_path / "a.mkv", color=True).shape == (1, 16, 32, 3)


@pytest.mark.parametrize("n_rotations", range(4))
@pytest.mark.parametrize("pixel_format", ["yuv444p", "yuv444p10le", "bgr0"])
def test_decode_frames_downsamples_after_rotation(n_rotations, pixel_format, tmp_path, rng):
    path = write_video(
        tmp_path / "a.mkv",
        rng.integers(0, 256, (2, 23, 31), np.uint8),
        pix_fmt=pixel_format,
        prepare=lambda stream: stream.set_display_rotation(90 * n_rotations),
    )
    for color, factor in (False, 2), (False, 3), (False, 4), (False, 7), (True, 3):
        all_frames = decode_file(path, color=color)
        height, width = all_frames.shape[1] // factor, all_frames.shape[2] // factor
        blocks = all_frames[:, : height * factor, : width * factor].reshape(
            2, height, factor, width, factor, -1
        )
        downsampled = decode_file(path, color=color, downsample_factor=factor)
        assert downsampled.dtype == all_frames.dtype
        assert_allclose(downsampled, blocks.mean((2, 4)).reshape(downsampled.shape), atol=1)


def test_read_video_applies_exif_orientation(tmp_path):
    image = Image.fromarray(VIDEO[0])
    exif = image.getexif()
    exif[274] = 6
    image.save(tmp_path / "1.jpg", exif=exif, quality=95)
    assert_frames_close(read_video(tmp_path), np.rot90(VIDEO[:1], -1, (1, 2)))


def make_moving_bar(n_frames):
    """A bar that moves by 4 pixels per frame, in limited-range luma."""
    video = np.full((n_frames, 32, 64), 16, np.uint8)
    for index, frame in enumerate(video):
        frame[:, 4 * index : 4 * index + 8] = 235
    return video


def encode_exp_golomb(value):
    return f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1)


def encode_h264_fields(frames):
    """Encode alternate rows of each frame as one H.264 field of I_PCM macroblocks."""

    def make_nal_unit(nal_type, bits):
        bits += "1" + "0" * (-(len(bits) + 1) % 8)
        return b"\0\0\0\1" + bytes([0x60 | nal_type]) + int(bits, 2).to_bytes(len(bits) // 8)

    def encode_values(*values):
        return "".join(map(encode_exp_golomb, values))

    sequence = f"{77:08b}{0:08b}{30:08b}{encode_values(0, 0, 2, 1)}0{encode_values(3, 0)}00100"
    headers = make_nal_unit(7, sequence) + make_nal_unit(
        8, f"{encode_values(0, 0)}00{encode_values(0, 0, 0)}000{encode_values(0, 0, 0)}000"
    )
    for index, frame in enumerate(frames):
        is_bottom = index % 2
        marking = "0" if is_bottom else encode_values(index) + "00"
        bits = f"{encode_values(0, 7, 0)}00001{is_bottom}{marking}{encode_values(0)}"
        for block in np.hsplit(frame[is_bottom::2], 4):
            bits += encode_values(25)
            bits += "0" * (-len(bits) % 8) + "".join(
                f"{v:08b}" for v in [*block.flat, *[128] * 128]
            )
        yield make_nal_unit(1, bits) if is_bottom else headers + make_nal_unit(5, bits)


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_read_video_deinterlaces_field_coded_video(name, tmp_path):
    frames = make_moving_bar(14)
    fields = list(encode_h264_fields(frames))
    with (
        av.open(io.BytesIO(b"".join(fields)), format="h264") as raw,
        av.open(str(tmp_path / name), "w") as container,
    ):
        stream = container.add_stream_from_template(raw.streams.video[0])
        for index, field in enumerate(fields):
            packet = av.Packet(field)
            packet.pts, packet.dts, packet.duration = index, index, 1
            packet.time_base, packet.is_keyframe = Fraction(1, 50), index % 2 == 0
            packet.stream = stream
            container.mux(packet)
    assert_allclose(Clip(tmp_path / name).times, UNIFORM_TIMES[:7], atol=1e-3)
    assert_random_access_matches(tmp_path / name, np.where(frames[::2] > 16, 255, 0))


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {"x264-params": "interlaced=1", "crf": "5"}),
        ("a.mpg", "mpeg2video", {"flags": "+ildct+ilme"}),
        ("a.mov", "mjpeg", {"field_order": "tt"}),
    ],
)
def test_read_video_deinterlaces_frame_coded_video(name, codec, options, tmp_path):
    def prepare(stream):
        stream.codec_context.options = options

    frames = make_moving_bar(14)
    interlaced = frames[::2].copy()
    interlaced[:, 1::2] = frames[1::2, 1::2]
    pixel_format = "yuvj422p" if codec == "mjpeg" else None
    path = write_video(tmp_path / name, interlaced, codec, pix_fmt=pixel_format, prepare=prepare)
    for video in read_video(path), read_video(path, color=True)[..., 1]:
        assert np.abs(video - frames[::2].astype(float)).max() < 100  # Combing would differ by 219.


def test_limited_range_is_expanded_with_correct_rounding():
    levels, expanded = np.arange(256, dtype=np.uint8)[None], np.empty((1, 256), np.uint8)
    downsample_luma_into(levels, 0, 0, 1, True, expanded)
    assert_array_equal(expanded, np.clip(np.rint((levels - 16.0) * 255 / 219), 0, 255))
