"""Atomic file writes, and the check that a write destroys nothing."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .parameter_names import format_parameter


def check_output_path(
    path: Any, overwrite: bool, is_replaceable: Callable[[Path], bool] | None = None
) -> None:
    """Raise an OSError if ``path`` cannot be written, or exists and must not be replaced.

    An existing file may be replaced if ``overwrite`` is true, or if ``is_replaceable`` accepts it.
    """
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no directory {target.parent}.")
    if not os.access(target.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: the directory {target.parent} is read-only.")
    if not target.exists():
        return
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a directory.")
    if not target.is_file():
        raise OSError(f"Cannot write {path}: it is not a regular file.")
    if not os.access(target, os.W_OK):
        raise PermissionError(f"Cannot write {path}: it is read-only.")
    if not (overwrite or (is_replaceable is not None and is_replaceable(target))):
        raise FileExistsError(
            f"{path} already exists. Choose another path, or pass "
            f"{format_parameter('overwrite', True)} to replace it."
        )


@contextmanager
def replace_atomically(path: Any) -> Iterator[Path]:
    """Yield an empty temporary file, which replaces ``path`` unless an exception is raised.

    A replaced file keeps its permissions, and a new file gets the default permissions of its
    directory. That rules out ``tempfile``, whose files and directories only the owner can read.
    """
    check_output_path(path, overwrite=True)
    target = Path(path).expanduser().resolve()
    temporary_path = target.with_name(f".partial-{secrets.token_hex(8)}")
    try:
        temporary_path.touch(exist_ok=False)
        if target.exists():  # Before the content is written, since it may be confidential.
            _copy_permissions(target, temporary_path)
        yield temporary_path
        with open(temporary_path, "ab") as file:
            os.fsync(file.fileno())
        _replace_file(target, temporary_path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_bytes_atomically(path: Any, data: bytes) -> None:
    """Write ``data`` to ``path`` through :func:`replace_atomically`."""
    with replace_atomically(path) as temporary_path:
        temporary_path.write_bytes(data)


def _copy_permissions(source: Path, destination: Path) -> None:
    """Copy the owner, group, mode and POSIX ACL, as far as the user and file system allow."""
    if sys.platform == "win32":  # See _replace_file.
        return
    status = source.stat()
    with suppress(OSError):
        os.chown(destination, -1, status.st_gid)
        os.chown(destination, status.st_uid, -1)
    with suppress(OSError):
        shutil.copystat(source, destination)  # The ACL is an extended attribute.
        os.utime(destination)
        if not os.access(destination, os.W_OK):  # The source is writable through its group only.
            destination.chmod(status.st_mode | stat.S_IWUSR)


def _replace_file(target: Path, replacement: Path) -> None:
    if sys.platform == "win32" and target.exists():
        import ctypes

        # Unlike os.replace, ReplaceFileW keeps the target's ACL.
        if ctypes.windll.kernel32.ReplaceFileW(str(target), str(replacement), None, 0, None, None):
            return
    replacement.replace(target)
    with suppress(OSError):  # Windows and some network file systems cannot sync a directory.
        descriptor = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
