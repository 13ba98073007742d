"""Locate the videos that an annotation file names, also after they were moved."""

import operator
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from .._video import directories
from ..timelines.labels import casefold_name
from .labelled_video import is_labelled_video
from .paths import parse_path

_MAX_SEARCH_DEPTH = 4
_VIDEO_SUFFIXES = directories.VIDEO_SUFFIXES | directories.TIFF_SUFFIXES
#: A table may identify a video by a sidecar file with the same stem, such as a pose file.
_SIDECAR_SUFFIXES = {".json", ".csv", ".h5", ".eaf", ".txt"}
#: Directory names that do not identify a subject, a session or a class.
_NEUTRAL_DIRECTORY = re.compile(
    r"((raw|all|original|source)[ _-]?)?"
    r"(raw|data|media|footage|(video|vid|movie|clip|recording|film)s?)?([ _-]?files?)?|\.\."
)


class VideoFinder:
    """Resolve video names against ``videos`` and then the directory of an annotation file.

    With ``prefer_existing``, a single video in ``videos`` does not replace a path that exists.
    """

    def __init__(
        self, source_path: Path, videos: Any = None, prefer_existing: bool = False
    ) -> None:
        self.source_path = Path(os.path.abspath(source_path))  # Without "..", as in Clip.source.
        self.directories = [self.source_path.parent]
        self._prefer_existing = prefer_existing
        self._video_directory: Path | None = None
        self._single_video: str | None = None
        self._resolved_paths: dict[str | None, str | None] = {}
        self._first_names: dict[str, str] = {}
        self._listings: dict[Path, tuple[dict[str, list[Path]], dict[str, list[Path]]]] = {}
        if videos is not None:
            path = Path(os.path.abspath(os.path.expanduser(videos)))
            if not path.exists():
                raise FileNotFoundError(
                    f"{format_parameter('videos')} must be an existing directory or video, "
                    f"got {path}."
                )
            if path.is_dir():
                self._video_directory = path
                self.directories.insert(0, path)
            else:
                self._single_video = str(path)

    def find_video(self, name: str | None) -> str | None:
        """Return the absolute path of a video, or None. ``name=None`` is the source's stem."""
        if name not in self._resolved_paths:
            path = self._resolved_paths[name] = self._resolve_name(name)
            if path is not None and name is not None:
                self._check_distinct(name, path)
        return self._resolved_paths[name]

    def find_by_stem(self, stem: str) -> str | None:
        """Return the video with exactly this stem, for a name that is only a convention."""
        return self._single_video or self._search_directories(PurePosixPath(stem), False)

    def _resolve_name(self, name: str | None) -> str | None:
        if name is None:
            return self.find_by_stem(self.source_path.stem)
        existing_path = self._find_existing(name)
        if self._single_video and not (self._prefer_existing and existing_path):
            return self._single_video
        results = (self._search_directories(path, True) for path in _list_spellings(name))
        return existing_path or next(filter(None, results), None)

    def _find_existing(self, name: str) -> str | None:
        for path in _list_spellings(name):
            for directory in self.directories:
                candidate = os.path.join(directory, os.path.expanduser(path))
                if os.path.exists(candidate) and path.suffix.lower() not in _SIDECAR_SUFFIXES:
                    return os.path.normpath(candidate)
        return None

    def _check_distinct(self, name: str, path: str) -> None:
        """Raise an error if the names of two different videos resolve to one ``path``."""
        first_name = self._first_names.setdefault(path, name)
        names = first_name, name
        keys = {casefold_name(p.parent / p.stem) for p, *_ in map(_list_spellings, names)}
        if len(keys) > 1 and any(self._find_existing(other) != path for other in names):
            raise ValueError(
                f"{self.source_path.name} names both {first_name} and {name}, but the only "
                f"matching video is {path}. Correct the paths, or add the missing video."
            )

    def _search_directories(self, path: PurePosixPath, ignore_suffix: bool) -> str | None:
        """Find the video with the name or stem of ``path`` whose directories match best."""
        name, stem = casefold_name(path.name), casefold_name(path.stem)
        # A bare name may rely on the annotation file's directory to identify the subject.
        hint = _normalize_directories(path.parent.parts or self.source_path.parent.parts[-1:])
        for directory in self.directories:
            by_name, by_stem = self._list_videos(directory)
            candidates = by_name.get(name) or by_stem.get(name, [])
            if not candidates and ignore_suffix and _is_file_suffix(path.suffix.lower()):
                candidates = by_stem.get(stem, [])
            ranks = {
                candidate: (_count_common_suffix(candidate, hint), candidate.parent == directory)
                for candidate in candidates
                if self._is_compatible(candidate, directory, path, hint)
                and not is_labelled_video(candidate)
            }
            best = sorted(video for video, rank in ranks.items() if rank == max(ranks.values()))
            if len(best) > 1:
                raise ValueError(
                    f"{self.source_path.name}: {path} could be any of {format_list(best)}. Write "
                    f"its path relative to that file, or pass {format_parameter('videos')}."
                )
            if best:
                return str(best[0])
        return None

    def _is_compatible(
        self, candidate: Path, root: Path, path: PurePosixPath, hint: list[str]
    ) -> bool:
        """Return whether no directory of ``candidate`` indicates another video than ``path``."""
        actual = _normalize_directories(candidate.parent.relative_to(root).parts)
        written = _normalize_directories(path.parent.parts)
        unmatched = set(actual) - set(hint)
        is_same_suffix = not written or actual[-len(written) :] == written
        if unmatched and not is_same_suffix:
            return False
        if written and not actual and root != self._video_directory:
            unmatched = {casefold_name(root.name)} - set(hint)
        # Names that differ only by a number, such as mouse1 and mouse2, are different subjects.
        missing = set(hint) - set(actual)
        return not set(map(_mask_numbers, unmatched)) & set(map(_mask_numbers, missing))

    def _list_videos(self, root: Path) -> tuple[dict[str, list[Path]], dict[str, list[Path]]]:
        """Return the videos below ``root`` by name and by stem."""
        if root not in self._listings:
            by_name, by_stem = defaultdict(list), defaultdict(list)
            for parent, children, names in os.walk(root):
                is_deepest = len(Path(parent).relative_to(root).parts) >= _MAX_SEARCH_DEPTH
                children[:] = [] if is_deepest else [name for name in children if name[0] != "."]
                for path in (Path(parent, name) for name in names if name[0] != "."):
                    if path.suffix.lower() in _VIDEO_SUFFIXES:
                        by_name[casefold_name(path.name)].append(path)
                        by_stem[casefold_name(path.stem)].append(path)
            self._listings[root] = dict(by_name), dict(by_stem)
        return self._listings[root]


def _list_spellings(name: str) -> list[PurePosixPath]:
    """Parse ``name``. A URL may or may not have percent escapes, so it has two spellings."""
    names = [unquote(name), name] if name.lower().startswith("file:") else [name]
    return list(dict.fromkeys(map(parse_path, names)))


def _is_file_suffix(suffix: str) -> bool:
    """Return whether ``suffix`` is a file type, and not part of a name such as "mouse.2"."""
    return suffix in _VIDEO_SUFFIXES | _SIDECAR_SUFFIXES or suffix[1:].isalpha()


def _normalize_directories(names: Iterable[str]) -> list[str]:
    """Casefold directory names, and drop the neutral ones."""
    return [name for name in map(casefold_name, names) if not _NEUTRAL_DIRECTORY.fullmatch(name)]


def _mask_numbers(name: str) -> str:
    """Replace the numbers in ``name``, and a final single letter such as that of "mouse_a"."""
    return re.sub(r"\d+|(?<=[ _-])[a-z]$", "#", name)


def _count_common_suffix(video: Path, directory_names: list[str]) -> int:
    """Count the parent directories of ``video`` that equal the end of ``directory_names``."""
    parents = _normalize_directories(video.parent.parts)
    matches = map(operator.eq, reversed(parents), reversed(directory_names), strict=False)
    return sum(takewhile(bool, matches))
