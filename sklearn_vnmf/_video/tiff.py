"""Indexing and decoding of multi-page TIFF files, of which FFmpeg reads only the first page."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from .._utils.limits import check_frame_size
from .frame_index import FrameIndex
from .tiff_metadata import check_axes, find_ome_pixels, read_imagej_times, read_ome_times

_TRUNCATION_MESSAGE = "it is cut short; copy or export it again"
_DESCRIPTION_TAG = 270
_ALPHA_SAMPLES = {EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA}
_LAB_COLOR_SPACES = {PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.ITULAB}
# Orientation tag -> (row step, column step, whether the result is then transposed).
_ORIENTATIONS = {
    2: (1, -1, False),
    3: (-1, -1, False),
    4: (-1, 1, False),
    5: (1, 1, True),
    6: (-1, 1, True),
    7: (-1, -1, True),
    8: (1, -1, True),
}


@contextmanager
def _open_tiff(path: str) -> Iterator[Any]:
    try:
        with tifffile.TiffFile(path) as file:
            yield file
    except (IndexError, KeyError, TypeError, struct.error, tifffile.TiffFileError) as error:
        raise ValueError(f"it is corrupt or cut short ({error})") from error


def build_index(path: str) -> FrameIndex:
    """Return the frame count and times of a stack; raise ValueError if it is not one recording.

    The locations are page indices, or None if all frames follow the first page contiguously.
    """
    with _open_tiff(path) as file:
        all_pages = (page.aspage() for page in file.pages)
        pages = [page for page in all_pages if not page.is_reduced]  # Without thumbnails.
        if not pages or _has_truncated_pages(file, pages) or _has_unreadable_description(file):
            raise ValueError(_TRUNCATION_MESSAGE)
        first_page = pages[0]
        check_frame_size(first_page.imagelength, first_page.imagewidth)
        if len({(page.shape, page.dtype) for page in pages}) > 1:
            raise ValueError("its pages differ in shape or dtype; save one recording per file")
        if file.is_ome:  # ``file.series`` would open the other files of a multi-file data set.
            n_frames, pixels = len(pages), find_ome_pixels(first_page.description)
            times = None if pixels is None else read_ome_times(pixels, n_frames)
        else:
            n_frames = _count_frames(file, pages)
            times = read_imagej_times(file.imagej_metadata, n_frames) if file.is_imagej else None
        page_indices = [page.index for page in pages] if n_frames == len(pages) else None
        image = _convert_page(np.zeros(first_page.shape, first_page.dtype), first_page)
        return FrameIndex(n_frames, image.shape[:2], image.dtype, times, page_indices)


def _has_truncated_pages(file: Any, pages: list[Any]) -> bool:
    """Return whether pixel data extend past the end of the file, or the page list is unfinished."""
    handle = file.filehandle
    handle.seek(file.pages.next_page_offset or 0)
    is_terminated = handle.read(file.tiff.offsetsize) == bytes(file.tiff.offsetsize)
    data_end = max(max(np.add(page.dataoffsets, page.databytecounts)) for page in pages)
    return data_end > handle.size or not is_terminated


def _has_unreadable_description(file: Any) -> bool:
    """Return whether the first page has an ImageDescription tag that tifffile had to drop.

    OME-TIFF stores it at the end of the file. Without it, channels would be read as frames.
    """
    first_page, handle, tiff = file.pages.first, file.filehandle, file.tiff
    handle.seek(first_page.offset)
    (n_tags,) = struct.unpack(tiff.tagnoformat, handle.read(tiff.tagnosize))
    tags = (handle.read(tiff.tagsize) for _ in range(n_tags))
    codes = [struct.unpack_from(f"{tiff.byteorder}H", tag)[0] for tag in tags]
    return _DESCRIPTION_TAG in codes and _DESCRIPTION_TAG not in first_page.tags


def _count_frames(file: Any, pages: list[Any]) -> int:
    """Return the frame count. ImageJ stores all frames of a large stack after a single page."""
    first_page, file_size = pages[0], file.filehandle.size
    n_declared = int(file.imagej_metadata.get("images", 1)) if file.is_imagej else 1
    data_end = first_page.dataoffsets[0] + n_declared * first_page.nbytes
    if len(pages) == 1 and first_page.is_contiguous and data_end > file_size:
        raise ValueError(_TRUNCATION_MESSAGE)
    series = file.series[0]
    axes = [(axis, size) for axis, size in zip(series.axes, series.shape, strict=True) if size > 1]
    n_page_axes = sum(size > 1 for size in first_page.shape)
    has_default_labels = file.is_imagej and first_page.software.startswith("tifffile")
    check_axes(axes[: len(axes) - n_page_axes], has_default_labels)
    if len(pages) > 1:
        return len(pages)
    if (series.dataoffset or 0) + series.nbytes * series.is_truncated > file_size:
        raise ValueError(_TRUNCATION_MESSAGE)
    return series.size // first_page.size


def decode_frames(path: str, frame_index: FrameIndex, indices: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the frames at ``indices``: upright, grey or RGB, in their stored dtype."""
    with _open_tiff(path) as file:
        if frame_index.locations is None:
            page = file.pages.first
            stack = file.series[0].asarray(out="memmap").reshape(frame_index.count, *page.shape)
            yield from (_convert_page(stack[index].astype(page.dtype), page) for index in indices)
        else:
            pages = (file.pages[frame_index.locations[index]].aspage() for index in indices)
            yield from (_convert_page(page.asarray(), page) for page in pages)


def _convert_page(image: np.ndarray, page: Any) -> np.ndarray:
    """Convert the stored values of a page to an upright grey or RGB image."""
    if page.photometric == PHOTOMETRIC.PALETTE:
        image = (page.colormap.T / 257).round().astype(np.uint8)[image.astype(np.intp)]
    elif "S" in page.axes:
        image = _convert_samples(np.moveaxis(image, page.axes.index("S"), -1), page)
    elif image.ndim > 2:
        raise ValueError(f"its pages have the axes {page.axes}; save a single slice")
    if page.photometric == PHOTOMETRIC.MINISWHITE and image.dtype.kind in "bu":
        image = ~image
    if image.dtype.kind not in "biuf":
        raise ValueError("its pixels are complex numbers; save their magnitude")
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise ValueError("it contains NaN or infinity; replace those values")
    orientation = page.tags.valueof("Orientation")
    row_step, column_step, is_transposed = _ORIENTATIONS.get(orientation, (1, 1, False))
    image = image[::row_step, ::column_step]
    return image.swapaxes(0, 1) if is_transposed else image


def _convert_samples(samples: np.ndarray, page: Any) -> np.ndarray:
    """Convert an image (H, W, samples) to grey or RGB."""
    n_samples, photometric = samples.shape[-1], page.photometric
    if photometric == PHOTOMETRIC.SEPARATED and n_samples >= 4 and samples.dtype.kind == "u":
        transmittance = ~samples  # Of cyan, magenta, yellow and black.
        rgb = transmittance[..., :3] * (transmittance[..., 3:4] / np.iinfo(samples.dtype).max)
        return rgb.round().astype(samples.dtype)
    if photometric in _LAB_COLOR_SPACES or photometric == PHOTOMETRIC.SEPARATED:
        raise ValueError(f"its colour space is {PHOTOMETRIC(photometric).name}; save grey or RGB")
    is_grey = photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    n_channels = n_samples - sum(sample in _ALPHA_SAMPLES for sample in page.extrasamples)
    if n_channels > (1 if is_grey else 4):  # RGB may have one sample of padding.
        raise ValueError(f"it has {n_channels} channels per pixel; save a single channel, or RGB")
    return samples[..., 0] if is_grey or n_samples < 3 else samples[..., :3]
