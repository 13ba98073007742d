"""A common interface to video files, TIFF stacks and directories of numbered images."""

import hashlib
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from joblib.externals.loky.backend import reduction

from .._utils.parallel import map_tasks
from .._utils.pixels import compute_luma, downsample_image
from . import ffmpeg_decoder, ffmpeg_index
from .directories import TIFF_SUFFIXES, check_single_series, list_numbered_images
from .frame_index import FrameIndex

_TIFF_SIGNATURES = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
_MAX_CACHED_FILES = 2**15
_HASH_BLOCK_BYTES = 2**16
_MAX_HASHED_BLOCKS = 1024  # A larger file is sampled at this many evenly spaced blocks.


class FileIdentity(NamedTuple):
    """A file with a certain content. A local worker process also receives its frame index."""

    path: str
    digest: str


@dataclass
class _IndexSlot:
    frame_index: FrameIndex | None = None


@contextmanager
def _add_path_to_errors(path: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise FileNotFoundError(f"Cannot read {path}: no such local file.") from error
    except (ValueError, OSError, RuntimeError) as error:  # TIFF codecs raise RuntimeError.
        raise ValueError(f"Cannot read {path}: {error}.") from error


@contextmanager
def _add_image_to_errors(path: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, RuntimeError) as error:
        raise ValueError(f"its image {Path(path).name} is unreadable: {error}") from error


def list_member_files(path: str) -> list[str]:
    """List the files of a clip: ``path`` itself, or the numbered images if it is a directory."""
    return list(map(str, list_numbered_images(Path(path)))) if os.path.isdir(path) else [path]


def identify_file(path: str) -> FileIdentity:
    """Return ``path`` and a digest that changes when any of its member files is replaced."""
    with _add_path_to_errors(path):
        stats = [(member, os.stat(member)) for member in list_member_files(path)]
        if not all(os.path.isfile(member) for member, _ in stats):
            raise ValueError("it is not a regular file")
        states = [(name, s.st_size, s.st_ino, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats]
        return FileIdentity(path, _hash_files(tuple(states)))


@lru_cache(maxsize=_MAX_CACHED_FILES)
def _hash_files(states: tuple[tuple[str, int, int, int, int], ...]) -> str:
    """Hash the files given as (path, size, inode, mtime, ctime).

    The ctime invalidates the LRU cache, because a copy cannot preserve it. It is not hashed,
    because a new owner, hard link or permission also changes it.
    """
    digest = hashlib.sha256()
    for path, size, inode, mtime, _ in states:
        n_blocks = math.ceil(size / _HASH_BLOCK_BYTES)
        n_hashed = min(n_blocks, _MAX_HASHED_BLOCKS)
        digest.update(repr((size, inode, mtime) if n_hashed < n_blocks else size).encode())
        with open(path, "rb") as file:
            for block in range(n_hashed):
                file.seek(block * n_blocks // n_hashed * _HASH_BLOCK_BYTES)
                digest.update(file.read(_HASH_BLOCK_BYTES))
    return digest.hexdigest()


def _get_verified_path(file: FileIdentity) -> str:
    """Return the path of ``file``; raise ValueError if its content has changed."""
    path, _ = file
    if identify_file(path) != file:
        raise ValueError(f"Cannot read {path}: it changed while it was in use; start again.")
    return path


@lru_cache(maxsize=_MAX_CACHED_FILES)
def _get_index_slot(file: FileIdentity) -> _IndexSlot:
    """Return the cache entry of ``file``, which an index from another process can fill too."""
    return _IndexSlot()


def get_frame_index(file: FileIdentity) -> FrameIndex:
    """Return the frame index of ``file``; raise ValueError if it is unreadable."""
    slot = _get_index_slot(file)
    if slot.frame_index is None:
        path = _get_verified_path(file)
        with _add_path_to_errors(path):
            slot.frame_index = _index_directory(path) if os.path.isdir(path) else _index_file(path)
    return slot.frame_index


def prefetch_frame_indices(paths: Iterable[str], n_jobs: int | None) -> None:
    """Index files in parallel. An unreadable file is skipped, and raises its error on first use."""
    files = []
    for path in dict.fromkeys(paths):
        with suppress(ValueError, FileNotFoundError):
            files.append(identify_file(path))
    files = [file for file in files if _get_index_slot(file).frame_index is None]
    tasks = [(file,) for file in files]
    for file, frame_index in zip(files, map_tasks(_try_indexing, tasks, n_jobs), strict=True):
        _get_index_slot(file).frame_index = frame_index


def _try_indexing(file: FileIdentity) -> FrameIndex | None:
    with suppress(ValueError, FileNotFoundError):
        return get_frame_index(file)
    return None


def _restore_identity(path: str, digest: str, frame_index: FrameIndex | None) -> FileIdentity:
    file = FileIdentity(path, digest)
    slot = _get_index_slot(file)
    slot.frame_index = slot.frame_index or frame_index
    return file


def _reduce_for_loky(file: FileIdentity) -> tuple[Any, ...]:
    return _restore_identity, (*file, _get_index_slot(file).frame_index)


reduction.register(FileIdentity, _reduce_for_loky)


def _is_tiff(path: str) -> bool:
    with open(path, "rb") as file:
        return file.read(4) in _TIFF_SIGNATURES


def _index_file(path: str) -> FrameIndex:
    if not _is_tiff(path):
        return ffmpeg_index.build_index(path)
    from . import tiff  # Deferred, so that reading a video does not import tifffile.

    return tiff.build_index(path)


def _decode_tiff(path: str, frame_index: FrameIndex, indices: np.ndarray) -> Iterator[np.ndarray]:
    from . import tiff

    return tiff.decode_frames(path, frame_index, indices)


def _index_directory(directory: str) -> FrameIndex:
    """Index an image sequence. Each location is (path, its FrameIndex, index within the file)."""
    paths = list_member_files(directory)
    check_single_series([Path(path) for path in paths])
    if Path(paths[0]).suffix.lower() in TIFF_SUFFIXES:
        stacks = {path: _index_image(path) for path in paths}
        locations = [(path, stack, i) for path, stack in stacks.items() for i in range(stack.count)]
        times = _concatenate_times(list(stacks.values()))
    else:  # Each file is one frame.
        first_image = _index_image(paths[0])
        locations, times = [(path, first_image, 0) for path in paths], None
    return replace(locations[0][1], count=len(locations), times=times, locations=locations)


def _index_image(path: str) -> FrameIndex:
    with _add_image_to_errors(path):
        return _index_file(path)


def _concatenate_times(stacks: list[FrameIndex]) -> np.ndarray | None:
    """Return the frame times of consecutive stacks, with one median period between stacks."""
    stack_times = [stack.times for stack in stacks if stack.times is not None]
    if len(stack_times) < len(stacks) or len(stack_times[0]) < 2:
        return None
    period = np.median(np.diff(stack_times[0]))
    steps = np.concatenate([np.diff(times, prepend=-period) for times in stack_times])
    return np.cumsum(steps) - period


def _decode_directory(
    frame_index: FrameIndex, indices: np.ndarray, color: bool
) -> Iterator[np.ndarray]:
    locations = frame_index.locations
    for (path, member_index), group in groupby(indices, key=lambda index: locations[index][:2]):
        run = list(group)
        with _add_image_to_errors(path):
            if _is_tiff(path):
                images = _decode_tiff(path, member_index, np.array([locations[i][2] for i in run]))
            else:
                images = iter([ffmpeg_decoder.read_image(path, color)])
            for index, image in zip(run, images, strict=True):
                if (image.shape[:2], image.dtype) != (frame_index.shape, frame_index.dtype):
                    raise ValueError(
                        f"frame {index} is {image.shape[:2]} {image.dtype}, "
                        f"but frame 0 is {frame_index.shape} {frame_index.dtype}"
                    )
                yield image


def _convert_channels(image: np.ndarray, color: bool) -> np.ndarray:
    """Return a grey or RGB image as RGB if ``color``, otherwise as grey, in the same dtype."""
    if color:
        return image if image.ndim == 3 else np.repeat(image[..., None], 3, axis=2)
    if image.ndim == 2:
        return image
    luma = compute_luma(image)
    return (luma if image.dtype.kind == "f" else luma.round()).astype(image.dtype)


def decode_frames(
    file: FileIdentity,
    indices: np.ndarray,
    color: bool = False,
    downsample_factor: int = 1,
    exact: bool = True,
) -> Iterator[np.ndarray]:
    """Yield the frames at increasing ``indices``: (H, W), or (H, W, 3) in RGB with ``color``.

    Each output pixel is the mean of a square block of side ``downsample_factor``. Incomplete
    blocks at the bottom and right are dropped. Unless ``exact``, the decoder omits its deblocking
    filter on the frames that no other frame refers to, so the error does not propagate.
    """
    path = _get_verified_path(file)
    frame_index, indices = get_frame_index(file), np.asarray(indices, np.intp)
    if not 1 <= downsample_factor <= min(frame_index.shape):
        raise ValueError(
            f"downsample_factor must be in [1, {min(frame_index.shape)}], got {downsample_factor}."
        )
    if len(indices) == 0:
        return
    with _add_path_to_errors(path):
        remaining_factor = downsample_factor
        if os.path.isdir(path):
            frames = _decode_directory(frame_index, indices, color)
        elif _is_tiff(path):
            frames = _decode_tiff(path, frame_index, indices)
        else:
            frames = ffmpeg_decoder.decode_frames(
                path, frame_index, indices, color, downsample_factor, exact
            )
            remaining_factor = 1
        for frame in frames:
            yield _convert_channels(downsample_image(frame, remaining_factor), color)


def supports_seeking(file: FileIdentity, max_distance: int) -> bool:
    """Return whether decoding can start within ``max_distance`` frames before any frame."""
    frame_index = get_frame_index(file)
    if not isinstance(frame_index.locations, ffmpeg_index.PacketMap):
        return True
    with _add_path_to_errors(file[0]):
        entry_frames = ffmpeg_decoder.find_entry_frames(file[0], frame_index.locations)
    return bool(np.diff(entry_frames, append=frame_index.count).max() <= max_distance)
