import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from sklearn_vnmf import Clip, read_video
from tests._video.helpers import VIDEO


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"byteorder": ">"},
        {"bigtiff": True},
    ],
)
def test_read_video_reads_tiff_variants(options, tmp_path):
    stack = VIDEO[:6].astype(np.uint16) * 100
    tifffile.imwrite(tmp_path / "a.TIFF", stack, **options)
    assert_array_equal(read_video(tmp_path / "a.TIFF"), stack)
    assert_array_equal(read_video(tmp_path / "a.TIFF", 2, 4), stack[2:4])


def test_tiff_accepts_rgb_and_rejects_extra_axes(tmp_path):
    tifffile.imwrite(tmp_path / "rgb.tif", np.stack([VIDEO[:5]] * 3, -1), photometric="rgb")
    assert_array_equal(read_video(tmp_path / "rgb.tif"), VIDEO[:5])
    tifffile.imwrite(
        tmp_path / "two.tif",
        VIDEO[:10].reshape(5, 2, 48, 64),
        imagej=True,
        metadata={"axes": "TCYX"},
    )
    with pytest.raises(ValueError, match=r"two\.tif.*TCYX"):
        read_video(tmp_path / "two.tif")


@pytest.mark.parametrize(
    ("options", "times"),
    [
        ({"imagej": True, "metadata": {"finterval": 0.5}}, [0, 0.5, 1]),
        ({"imagej": True, "metadata": {"finterval": 20, "tunit": "ms"}}, [0, 0.02, 0.04]),
        ({"imagej": True, "truncate": True, "byteorder": ">", "metadata": {"fps": 1}}, [0, 1, 2]),
        ({"ome": True, "metadata": {"TimeIncrement": 1, "TimeIncrementUnit": "min"}}, [0, 60, 120]),
        ({"ome": True, "metadata": {"Plane": {"DeltaT": [1, 1.5, 3]}}}, [0, 0.5, 2]),
        ({"ome": True, "metadata": {}}, None),
        ({"imagej": True, "metadata": {"finterval": 0}}, None),
    ],
)  # fmt: skip
def test_tiff_times_come_from_metadata(options, times, tmp_path):
    stack = VIDEO[:3].astype(np.uint16)
    options = options | {"metadata": options["metadata"] | {"axes": "TYX"}}
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack", **options)
    clip = Clip(tmp_path / "a.tif")
    assert_array_equal(clip, stack)
    assert clip.times is None if times is None else np.allclose(clip.times, times)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_tiff_orientation_matches_pillow(orientation, tmp_path):
    tags = [(274, "H", 1, orientation, False)]
    tifffile.imwrite(tmp_path / "a.btf", VIDEO[:5], bigtiff=True, extratags=tags)
    expected = Image.fromarray(VIDEO[0])
    expected.getexif()[274] = orientation
    assert_array_equal(read_video(tmp_path / "a.btf")[0], ImageOps.exif_transpose(expected))


def test_tiff_accepts_cmyk_and_singleton_axes(tmp_path):
    cmyk_images = [Image.fromarray(frame).convert("CMYK") for frame in VIDEO[:5]]
    cmyk_images[0].save(tmp_path / "cmyk.tif", save_all=True, append_images=cmyk_images[1:])
    tifffile.imwrite(tmp_path / "last.tif", VIDEO[:5, ..., None])
    tifffile.imwrite(tmp_path / "first.tif", VIDEO[None, :5, None])
    for name in "cmyk.tif", "last.tif", "first.tif":
        assert_array_equal(read_video(tmp_path / name), VIDEO[:5])


@pytest.mark.parametrize(
    "options",
    [{"imagej": True}, {"imagej": True, "truncate": True}, {"truncate": True}, {"ome": True}],
)
@pytest.mark.parametrize("kept_fraction", [0.001, 0.5, 0.99])
def test_truncated_tiff_is_rejected(options, kept_fraction, tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, VIDEO[:10], **options)
    path.write_bytes(path.read_bytes()[: int(kept_fraction * path.stat().st_size)])
    with pytest.raises(ValueError, match="cut short"):
        read_video(path)


def test_tiff_with_two_recordings_is_rejected(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for position in VIDEO[:5], VIDEO[5:10]:
            writer.write(position, metadata={"axes": "TYX"})
    with pytest.raises(ValueError, match="two recordings"):
        read_video(tmp_path / "a.ome.tif")


@pytest.mark.parametrize(
    ("n_pages", "options"),
    [
        (2, {"imagej": True}),
        (2, {"imagej": True, "truncate": True}),
        (2, {"imagej": True, "metadata": {"axes": "CYX", "finterval": 0.5}}),
        (6, {"imagej": True, "software": False}),  # ImageJ itself writes no Software tag.
        (2, {"ome": True}),
        (6, {"ome": True, "metadata": {"axes": "CYX", "Channel": {"Name": list("abcdef")}}}),
        (6, {"ome": True, "metadata": {"axes": "CYX", "Creator": "Bio-Formats"}}),
        (6, {"metadata": {"axes": "CYX"}}),
        (6, {"metadata": {"axes": "EYX"}}),
    ],
)
def test_tiff_channel_pages_are_not_read_as_frames(n_pages, options, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VIDEO[:n_pages], **options)
    with pytest.raises(ValueError, match=f"{n_pages} pages lie along a (channel|lambda) axis"):
        read_video(tmp_path / "a.tif")


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {}])
@pytest.mark.parametrize(
    ("n_pages", "metadata"), [(2, {"axes": "TYX"}), (2, {"axes": "ZYX"}), (5, {})]
)
def test_tiff_time_depth_and_default_axes_are_read_as_frames(n_pages, metadata, options, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", VIDEO[:n_pages], metadata=metadata, **options)
    assert_array_equal(read_video(tmp_path / "a.tif"), VIDEO[:n_pages])


@pytest.mark.parametrize("n_channels", [2, 3])
@pytest.mark.parametrize("planarconfig", ["contig", "separate"])
@pytest.mark.parametrize("ome", [False, True])
def test_tiff_with_several_grey_samples_is_rejected(n_channels, planarconfig, ome, tmp_path):
    image = np.stack(VIDEO[:n_channels], -1 if planarconfig == "contig" else 0)
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, image, photometric="minisblack", planarconfig=planarconfig, ome=ome)
    with pytest.raises(ValueError, match=f"{n_channels} channels per pixel"):
        read_video(path)


@pytest.mark.parametrize("mode", ["LA", "RGBA", "RGBX"])
def test_tiff_alpha_and_padding_samples_are_dropped(mode, tmp_path):
    Image.fromarray(VIDEO[0]).convert(mode).save(tmp_path / "a.tif")
    assert_array_equal(read_video(tmp_path / "a.tif"), VIDEO[:1])
