import json
import os
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from sklearn_vnmf import Clip, GradientAmplitude, read_video
from sklearn_vnmf._utils import limits
from sklearn_vnmf._video import ffmpeg_index, reader
from sklearn_vnmf.datasets import load_video_folder
from tests._video.helpers import FORMATS, VIDEO, assert_frames_close
from tests.helpers import write_video


@pytest.mark.parametrize(("name", "codec"), FORMATS)
def test_read_video_range_equals_slice(name, codec, tmp_path):
    path = write_video(
        tmp_path / name, VIDEO, codec, prepare=lambda s: setattr(s.codec_context, "gop_size", 16)
    )
    all_frames = read_video(path)
    assert_frames_close(all_frames, VIDEO)
    for start, stop in (0, 5), (7, 20), (47, 70), (63, 64), (80, 500), (-5, None):
        assert_array_equal(read_video(path, start, stop), all_frames[start:stop])
    clip = Clip(path, 40, 60)
    assert (clip.shape, clip.dtype) == ((20, 48, 64), np.uint8)
    assert_array_equal(clip[[9, 2]], all_frames[[49, 42]])
    assert_allclose(clip.times, np.arange(20) / 25, atol=1e-3)


def test_file_identity_depends_only_on_content(tmp_path, monkeypatch):
    for max_blocks in 1024, 1:  # With 1, the digest samples the file.
        monkeypatch.setattr(reader, "_MAX_HASHED_BLOCKS", max_blocks)
        path = write_video(tmp_path / f"{max_blocks}.avi", VIDEO, "rawvideo", pix_fmt="gray")
        clip, old_stat = Clip(path), path.stat()
        assert len(clip) == len(VIDEO)
        path.chmod(0o600)
        os.link(path, tmp_path / f"{max_blocks}.link")
        assert_array_equal(clip, VIDEO)
        write_video(path, VIDEO[::-1], "rawvideo", pix_fmt="gray")
        os.utime(path, ns=(old_stat.st_atime_ns, old_stat.st_mtime_ns))
        assert path.stat().st_size == old_stat.st_size
        with pytest.raises(ValueError, match="changed while it was in use"):
            np.asarray(clip)
        assert_array_equal(read_video(path), VIDEO[::-1])


def test_clip_keeps_variable_frame_times(tmp_path, rng):
    times = np.append(0, np.cumsum(rng.integers(20, 90, 19))) / 1000
    clip = Clip(write_video(tmp_path / "a.mkv", VIDEO[:20], times=times))
    assert_array_equal(clip, VIDEO[:20])
    assert_allclose(clip.times, times)


def test_read_video_ignores_audio_and_invalid_metadata(tmp_path):
    with av.open(str(tmp_path / "a.mov"), "w") as container:
        container.metadata["title"] = "cafXX"
        audio_stream, stream = (
            container.add_stream("pcm_s16le", 8000, layout="mono"),
            container.add_stream("png", 25),
        )
        stream.codec_context.height, stream.codec_context.width, stream.codec_context.pix_fmt = (
            48,
            64,
            "gray",
        )
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.int16), "s16", "mono")
        silence.sample_rate = 8000
        container.mux(audio_stream.encode(silence))
        for image in VIDEO[:5]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray")))
        container.mux(stream.encode())
    (tmp_path / "a.mov").write_bytes(
        (tmp_path / "a.mov").read_bytes().replace(b"cafXX", b"caf\xe9\xff")
    )
    assert_array_equal(read_video(tmp_path / "a.mov"), VIDEO[:5])


@pytest.mark.parametrize(
    ("name", "options"), [("a.gif", {"duration": 40}), ("a.tif", {"compression": "tiff_lzw"})]
)
def test_read_video_reads_pillow_stacks(name, options, tmp_path):
    images = [Image.fromarray(frame[:25, :15]) for frame in VIDEO[:6]]
    images[0].save(tmp_path / name, save_all=True, append_images=images[1:], **options)
    assert_allclose(read_video(tmp_path / name), VIDEO[:6, :25, :15], atol=1)


def test_fit_reports_all_unreadable_files(tmp_path):
    paths = [write_video(tmp_path / name, VIDEO, codec) for name, codec in FORMATS[:6]]
    paths.append(
        write_video(tmp_path / "fast.mp4", VIDEO, "libx264", options={"movflags": "faststart"})
    )
    tifffile.imwrite(tmp_path / "a.tif", VIDEO)
    paths.append(tmp_path / "a.tif")
    for path in paths:
        path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "notes.txt").write_text("no video\n" * 500)
    paths += [tmp_path / name for name in ("empty.mp4", "notes.txt", "missing.avi")]
    with pytest.raises(ValueError, match=f"{len(paths)} clips cannot be used") as error_info:
        GradientAmplitude().fit([*paths, VIDEO])
    assert all(str(path) in str(error_info.value) for path in paths)


def test_read_video_opens_only_local_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "a.mkv", VIDEO[:3])
    for name in "file:a.mkv", "concat:a.mkv|a.mkv", f"file://{tmp_path}/a.mkv":
        with pytest.raises(FileNotFoundError, match="local file"):
            read_video(name)
    Path("list.mp4").write_text("ffconcat version 1.0\nfile a.mkv\n")
    with pytest.raises(ValueError, match=r"list\.mp4"):
        read_video("list.mp4")
    if os.name == "posix":
        assert len(read_video(shutil.copy("a.mkv", "take:1.mkv"))) == 3


def test_read_video_enforces_size_limits(tmp_path):
    with pytest.raises(ValueError, match="limit of 16384"):
        read_video(
            write_video(
                tmp_path / "wide.mkv", np.zeros((1, 2, limits.MAX_FRAME_SIDE + 2), np.uint8)
            )
        )
    with pytest.raises(ValueError, match="GiB"):
        np.asarray(Clip(np.broadcast_to(np.uint8(0), (10**5, 1080, 1920))))


@pytest.mark.parametrize("seconds", [24 * 3600 + 60, 30 * 86_400])
def test_recording_of_several_days_is_read(seconds, tmp_path):
    times = np.linspace(0, seconds, 61)
    clip = Clip(write_video(tmp_path / "a.mkv", VIDEO[:61], times=times))
    assert_allclose(clip.times, times)
    assert_array_equal(clip[-1], VIDEO[60])


def test_overlong_recording_is_rejected_before_decoding(tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.webm", VIDEO[:5], "libvpx", times=np.arange(5) * 8 * 86_400)
    monkeypatch.delattr(ffmpeg_index, "decode_packets")
    with pytest.raises(ValueError, match=r"32\.00 days exceed the limit of 31 days"):
        read_video(path)


@pytest.mark.parametrize(("name", "n_demuxed"), [("a.mp4", 0), ("a.avi", 0), ("a.ts", 71)])
def test_demuxing_stops_at_frame_limit(name, n_demuxed, tmp_path, monkeypatch):
    path = write_video(tmp_path / name, VIDEO, "mpeg4")
    packet_sizes, iter_packets = [], ffmpeg_index.iter_packets

    def record_packets(stream):
        for packet in iter_packets(stream):
            packet_sizes.append(packet.size)
            yield packet

    monkeypatch.setattr(ffmpeg_index, "iter_packets", record_packets)
    monkeypatch.setattr(limits, "MAX_FRAMES", 70)
    with pytest.raises(ValueError, match="limit of 70 frames"):
        read_video(path)
    assert len(packet_sizes) == n_demuxed


def load_real_cases(name):
    """Return the path and expected result of each case in a directory of real files."""
    if "SKLEARN_VNMF_TEST_DATA" not in os.environ:
        pytest.skip("SKLEARN_VNMF_TEST_DATA is not set")
    directory = Path(os.environ["SKLEARN_VNMF_TEST_DATA"], name)
    cases = json.loads((directory / "expected.json").read_text())
    return [(directory / name, expected) for name, expected in cases.items()]


@pytest.mark.parametrize("name", ["video_files", "trouble_files"])
@pytest.mark.filterwarnings("ignore:.*one_bad_frame.avi has frames that cannot be decoded")
def test_read_video_matches_expected_results_of_real_files(name):
    for path, expected in load_real_cases(name):
        if "refused" in expected:
            with pytest.raises(ValueError, match=expected["refused"]):
                read_video(path)
        elif "clips" not in expected:
            all_frames = read_video(path)
            assert list(all_frames.shape) == expected["shape"], path
            assert all_frames.mean() > 1, path
            for start in len(all_frames) * 12 // 25, len(all_frames) * 4 // 5:
                stop = start + 5
                assert_array_equal(read_video(path, start, stop), all_frames[start:stop])
            if "last_second" in expected:
                assert Clip(path).times[-1] == pytest.approx(expected["last_second"], abs=0.005)


def test_load_video_folder_ignores_gopro_previews_and_thumbnails(tmp_path):
    source, expected = next(case for case in load_real_cases("trouble_files") if "clips" in case[1])
    # The takes are identical copies, which is an error. A trailing MP4 box makes each unique.
    for index, path in enumerate(source.glob("*/*")):
        target = tmp_path / path.relative_to(source)
        target.parent.mkdir(exist_ok=True)
        target.write_bytes(path.read_bytes() + b"\0\0\0\x09free" + bytes([index]))
    assert {path.suffix for path in tmp_path.glob("*/*")} == {".MP4", ".LRV", ".THM"}
    paths, labels, _ = load_video_folder(tmp_path)
    assert [Path(path).suffix for path in paths] == [".MP4"] * expected["clips"]
    assert list(labels) == ["a", "a", "b", "b"]
