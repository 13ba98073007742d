"""Recursive search of a directory for clips, with a record of every ignored file."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from .._video import directories, reader
from .._video.frame_index import FrameIndex
from ..io.labelled_video import is_labelled_video
from ._duplicates import find_collisions

_PROXY_SUFFIXES = {".lrf", ".lrv"}  # The low-resolution proxy files of DJI and GoPro cameras.
# Files that commonly accompany videos.
_SIDECAR_SUFFIXES = {
    *(".aae", ".bak", ".bat", ".boris", ".cfg", ".csv", ".db", ".doc", ".docx", ".eaf", ".html"),
    *(".ini", ".ipynb", ".json", ".log", ".m", ".m4a", ".md", ".mp3", ".ods", ".pdf", ".pfsx"),
    *(".py", ".r", ".sh", ".srt", ".thm", ".toml", ".tsv", ".txt", ".vnmf", ".wav", ".xls"),
    *(".xlsx", ".xml", ".xmp", ".yaml", ".yml"),
}
_ARRAY_SUFFIXES = {".h5", ".hdf5", ".mat", ".npy", ".npz"}
# Formats of scientific cameras and microscopes. FFmpeg supports only some variants of a few.
_CAMERA_SUFFIXES = {
    *(".bag", ".braw", ".cine", ".czi", ".dcimg", ".dcm", ".fmf", ".ims", ".lif", ".mraw"),
    *(".nd2", ".oni", ".r3d", ".raw", ".seq", ".ufmf", ".yuv"),
}
_NON_VIDEO_SUFFIXES = (
    _SIDECAR_SUFFIXES | _ARRAY_SUFFIXES | directories.IMAGE_SUFFIXES - directories.TIFF_SUFFIXES
)
_DURATION_TOLERANCE = 0.1  # Seconds.


class IgnoreReason(NamedTuple):
    """Why a file or directory is ignored."""

    description: str  #: A plural noun phrase that follows "Ignored".
    needs_warning: bool  #: Whether the user may have intended it as a clip.


SIDECAR = IgnoreReason("non-video files", False)
PROXY = IgnoreReason("camera proxy files", False)
ORPHAN_PROXY = IgnoreReason("camera proxy files without their original", True)
TRANSCODED = IgnoreReason("copies in another format", True)
UNSUPPORTED = IgnoreReason("unsupported formats (convert them to video or TIFF)", True)
IMAGE = IgnoreReason("single images (frames must be numbered, in one directory per clip)", True)
UNREADABLE = IgnoreReason("files without readable video", True)
VISITED = IgnoreReason("links to directories that were already searched", True)
LABELLED = IgnoreReason("labelled videos written by sklearn-vnmf", True)
BROKEN_LINK = IgnoreReason("broken links", True)


type IgnoredPaths = dict[IgnoreReason, list[Path]]


class ClipSearch:
    """The ``clips`` below a directory in natural order, and the ``ignored`` paths by reason.

    A subdirectory with numbered images and no other clips is a clip; ``directory`` itself is not.
    Links to ``root``, or to an ancestor of ``root`` or ``directory``, are not followed.
    """

    def __init__(self, directory: Path, root: Path | None = None) -> None:
        self.ignored: IgnoredPaths = defaultdict(list)
        real_root = Path(os.path.realpath(root or directory))
        self._visited = {*real_root.parents, *([real_root] if root else [])}
        self.clips = self._remove_proxies(self._search_directory(directory, may_be_clip=False))

    def _search_directory(self, directory: Path, may_be_clip: bool) -> list[Path]:
        real_path = Path(os.path.realpath(directory))
        if real_path in self._visited:
            self.ignored[VISITED].append(directory)
            return []
        self._visited.add(real_path)
        try:
            entries = directories.list_visible_entries(directory)
        except OSError as error:
            raise ValueError(f"Cannot list {directory}: {error.strerror}.") from error
        files = list_input_files(entries, self.ignored)
        videos = self._remove_transcoded([path for path in files if is_video(path)])
        clips = []
        for path in entries:
            if path.is_dir():
                clips += self._search_directory(path, may_be_clip=True)
            elif path in videos:
                clips.append(path)
        frames = directories.list_numbered_images(directory) if may_be_clip and not clips else []
        handled_files = {*videos, *frames, *self.ignored[TRANSCODED]}
        video_stems = {video.stem.casefold() for video in videos}
        for path in files:
            if path not in handled_files:
                is_sidecar = path.stem.casefold() in video_stems or directory / path.stem in videos
                self.ignored[SIDECAR if is_sidecar else get_ignore_reason(path)].append(path)
        return [directory] if frames else clips

    def _remove_transcoded(self, videos: list[Path]) -> set[Path]:
        """Keep only the largest of files that have the same stem and duration."""
        candidates = [path for path in videos if not _is_proxy(path) and path.exists()]
        kept_videos = set(videos)
        for paths in find_collisions(candidates, lambda path: path.stem):
            largest, *others = sorted(paths, key=os.path.getsize, reverse=True)
            copies = [path for path in others if _have_same_duration(path, largest)]
            self.ignored[TRANSCODED] += copies
            kept_videos -= set(copies)
        return kept_videos

    def _remove_proxies(self, clips: list[Path]) -> list[Path]:
        """Remove camera proxy files, unless there are no other clips."""
        originals = [path for path in clips if not _is_proxy(path)]
        if not originals:
            return clips
        original_ids = set(map(_extract_digits, originals))
        for path in filter(_is_proxy, clips):
            reason = PROXY if _extract_digits(path) in original_ids else ORPHAN_PROXY
            self.ignored[reason].append(path)
        return originals


def list_input_files(entries: list[Path], ignored: IgnoredPaths) -> list[Path]:
    """Return the files among ``entries``, except labelled videos, which go to ``ignored``."""
    files: list[Path] = []
    for path in entries:
        if is_labelled_video(path):
            ignored[LABELLED].append(path)
        elif not path.is_dir():
            files.append(path)
    return files


def _is_proxy(path: Path) -> bool:
    return path.suffix.lower() in _PROXY_SUFFIXES


def _extract_digits(path: Path) -> str:
    return re.sub(r"\D", "", path.stem)


def _try_get_frame_index(path: Path) -> FrameIndex | None:
    try:
        return reader.get_frame_index(reader.identify_file(os.path.abspath(path)))
    except ValueError, FileNotFoundError:
        return None


def _have_same_duration(first_path: Path, second_path: Path) -> bool:
    first, second = _try_get_frame_index(first_path), _try_get_frame_index(second_path)
    if first is None or second is None:
        return False
    if first.count == second.count or first.times is None or second.times is None:
        return first.count == second.count
    return bool(abs(first.times[-1] - second.times[-1]) < _DURATION_TOLERANCE)


def is_video(path: Path) -> bool:
    """Return whether a file has a video suffix, or else contains several readable frames."""
    suffix = path.suffix.lower()
    if suffix in directories.VIDEO_SUFFIXES | _PROXY_SUFFIXES:
        return True
    if suffix in _NON_VIDEO_SUFFIXES:
        return False
    frame_index = _try_get_frame_index(path)
    return suffix in directories.TIFF_SUFFIXES if frame_index is None else frame_index.count > 1


def get_ignore_reason(path: Path) -> IgnoreReason:
    """Return why a file that is not a video is ignored."""
    suffix = path.suffix.lower()
    if not path.exists():
        return BROKEN_LINK
    if suffix in _SIDECAR_SUFFIXES or path.name.upper() in ("LICENSE", "README"):
        return SIDECAR
    if suffix in directories.IMAGE_SUFFIXES:
        return SIDECAR if path.stem.casefold() in ("cover", "folder", "thumbs") else IMAGE
    return UNSUPPORTED if suffix in _ARRAY_SUFFIXES | _CAMERA_SUFFIXES else UNREADABLE
