"""Paths in annotation files, which may come from another operating system or drive."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

_FILE_URL_PREFIX = re.compile(r"file:(//(localhost)?(?=/))?(/(?=[a-z]:|\.\.?/))?", re.IGNORECASE)


def is_path(value: Any) -> bool:
    """Return whether ``value`` is a single path."""
    return isinstance(value, str | os.PathLike)


def parse_path(text: str) -> PurePosixPath:
    """Parse a POSIX path, a Windows path or a file URL. Percent escapes are not decoded.

    Examples
    --------
    >>> str(parse_path("file:///E:/study/day1.mp4"))
    'E:/study/day1.mp4'
    """
    text = text.strip('"').replace("\\", "/")
    prefix = _FILE_URL_PREFIX.match(text)
    return PurePosixPath(text[prefix.end() :] if prefix else text)


def path_to_url(path: str) -> str:
    """Return a file URL in ELAN's form, which has no percent escapes."""
    absolute_path = os.path.abspath(path).replace(os.path.sep, "/")
    if absolute_path.startswith("//"):  # A UNC path, which starts with the host.
        return f"file:{absolute_path}"
    return f"file:///{absolute_path.removeprefix('/')}"


def get_relative_path(path: Any, directory: Any) -> str | None:
    """Return ``path`` relative to ``directory``, with slashes, or None if their drives differ."""
    try:
        return os.path.relpath(path, directory).replace(os.path.sep, "/")
    except ValueError:
        return None


def get_portable_path(path: str, directory: Any) -> str:
    """Return ``path`` relative to ``directory`` if it is absolute and inside, else unchanged."""
    relative_path = get_relative_path(path, directory) if os.path.isabs(path) else None
    return path if relative_path is None or relative_path.startswith("../") else relative_path


def make_files_portable(rows: Sequence[Mapping[str, Any]], table_path: Any) -> list[dict[str, Any]]:
    """Return ``rows`` with each existing ``file`` as annotations at ``table_path`` name it."""
    directory = os.path.dirname(os.path.abspath(os.path.expanduser(table_path)))
    paths = {row["file"]: os.path.abspath(os.path.expanduser(row["file"])) for row in rows}
    names = {
        name: get_portable_path(path, directory) if os.path.exists(path) else name
        for name, path in paths.items()
    }
    return [{**row, "file": names[row["file"]]} for row in rows]


def strip_common_directory(paths: Sequence[str]) -> list[str]:
    """Return absolute ``paths`` relative to their common directory, if they are on one drive."""
    try:
        directory = os.path.commonpath([os.path.dirname(path) for path in paths])
    except ValueError:
        return list(paths)
    return [os.path.relpath(path, directory) for path in paths]
