"""A temporary file of fixed-size regions, which joblib's worker processes can share."""

import errno
import os
import shutil
import tempfile
import threading
import weakref
from collections.abc import Buffer, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from joblib.externals.loky.backend import reduction, resource_tracker

from .parallel import is_loky_worker

_MAX_MEMORY_BYTES = 2**25
_MIN_SIZE_LIMIT = 2**32
_LOCK_POLL_SECONDS = 0.001
_SHARED_FILES: weakref.WeakValueDictionary[Path, SpillFile] = weakref.WeakValueDictionary()


class SpillFile:
    """Bytes in memory or, beyond ``_MAX_MEMORY_BYTES``, in an anonymous temporary file.

    When it is sent to a worker process of joblib's default backend, loky, it moves to a named file
    that both processes read and write. Any other pickle has the same regions, filled with zeros,
    so that no pixels are saved or sent to another machine.
    """

    def __init__(self, size: int = 0) -> None:
        self._resources = ExitStack()
        weakref.finalize(self, self._resources.close)
        self._file: Any = tempfile.SpooledTemporaryFile(buffering=0)  # noqa: SIM115
        self._resources.enter_context(self._file)
        self._path: Path | None = None
        self._thread_lock = threading.RLock()
        self._private_size = size  # That of a shared file is in the file system.

    @property
    def is_shared(self) -> bool:
        """Whether other processes have access to the file."""
        return self._path is not None

    def allocate(self, item_bytes: int, item_count: int) -> tuple[int, int]:
        """Reserve a region of zeros. Return its offset, and how many of the items fit in it."""
        with self._thread_lock, self._lock_other_processes():
            offset = self._get_size()
            capacity = min(item_count, max(_compute_size_limit() - offset, 0) // item_bytes)
            self._set_size(offset + capacity * item_bytes)
        return offset, capacity

    def write(self, offset: int, data: Buffer) -> None:
        """Write the contiguous ``data`` at ``offset``."""
        remaining = memoryview(data).cast("B")
        with self._thread_lock, _explain_full_disk():
            if offset + len(remaining) > _MAX_MEMORY_BYTES and not self.is_shared:
                self._file.rollover()
            self._file.seek(offset)
            while remaining:  # An unbuffered write may be partial.
                remaining = remaining[self._file.write(remaining) :]

    def read_into(self, offset: int, buffer: Buffer) -> None:
        """Read from ``offset`` into the contiguous ``buffer``, up to the last written byte."""
        remaining = memoryview(buffer).cast("B")
        with self._thread_lock:
            self._file.seek(offset)
            while remaining and (byte_count := self._file.readinto(remaining)):
                remaining = remaining[byte_count:]

    def share(self) -> bool:
        """Move the content to a named file, and return True, unless a loky worker owns it.

        A worker's own file would be deleted before the receiver of its result could open it.
        """
        with self._thread_lock:
            if not (self.is_shared or is_loky_worker()):
                self._move_to_named_file()
        return self.is_shared

    @contextmanager
    def _lock_other_processes(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.is_shared:
                import filelock  # Deferred, since only parallel runs need it.

                filelock.lock_descriptor(self._lock_file.fileno(), poll_interval=_LOCK_POLL_SECONDS)
                stack.callback(filelock.unlock_descriptor, self._lock_file.fileno())
            yield

    def _get_size(self) -> int:
        return os.fstat(self._file.fileno()).st_size if self.is_shared else self._private_size

    def _set_size(self, size: int) -> None:
        self._private_size = size
        if self.is_shared:
            self._file.truncate(size)

    def _move_to_named_file(self) -> None:
        directory = tempfile.mkdtemp(prefix="sklearn-vnmf-")
        resource_tracker.register(directory, "folder")  # It deletes it if this process is killed.
        self._resources.callback(_delete_directory, directory, os.getpid())
        path = Path(directory, "frames")
        with _explain_full_disk(), path.open("xb") as named_file:
            self._file.seek(0)
            shutil.copyfileobj(self._file, named_file)
            named_file.truncate(self._private_size)
        self._open_named_file(path)

    def _open_named_file(self, path: Path) -> None:
        self._file.close()
        self._file = self._resources.enter_context(path.open("r+b", buffering=0))
        self._lock_file = self._resources.enter_context(path.with_name("lock").open("ab"))
        self._path = path
        _SHARED_FILES[path] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return SpillFile, (self._get_size(),)


def get_usable_temp_bytes() -> int:
    """Return the disk space that temporary files may take: half of what is free."""
    return shutil.disk_usage(tempfile.gettempdir()).free // 2


def _compute_size_limit() -> int:
    return max(get_usable_temp_bytes(), _MIN_SIZE_LIMIT)


@contextmanager
def _explain_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno != errno.ENOSPC:
            raise
        message = f"The disk of {tempfile.gettempdir()} is full; free space or set TMPDIR"
        raise OSError(error.errno, message) from error


def _delete_directory(directory: str, owner_pid: int) -> None:
    if os.getpid() == owner_pid:  # A forked child inherits the finalizer.
        shutil.rmtree(directory, ignore_errors=True)
        resource_tracker.unregister(directory, "folder")


def _open_shared_file(path: Path) -> SpillFile:
    """Return this process's handle of a shared file. In the owner, that is the original object."""
    if (file := _SHARED_FILES.get(path)) is None:
        file = SpillFile()
        file._open_named_file(path)
    return file


def _reduce_for_loky(file: SpillFile) -> tuple[Any, ...]:
    return (_open_shared_file, (file._path,)) if file.share() else file.__reduce__()


reduction.register(SpillFile, _reduce_for_loky)
