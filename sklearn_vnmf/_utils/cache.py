"""A disk cache on top of ``joblib.Memory``, with explicit keys and checksums."""

import errno
import hashlib
import pickle
import shutil
import sys
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np

PACKAGE_NAME = __name__.partition(".")[0]
_ENTRY_OVERHEAD_BYTES = 2**20  # For the directory and the metadata files of an entry.
_MISSING = object()
# joblib attributes any slow write to large arguments, but the only hashed argument is a short key.
warnings.filterwarnings("ignore", "Persisting input arguments", module=__name__)


@cache
def _hash_package_source() -> str:
    """Hash the source files of the package, so that no other version's results are reused."""
    (package_directory,) = sys.modules[PACKAGE_NAME].__path__
    paths = sorted(Path(package_directory).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def make_cache_key(*values: Any) -> str:
    """Hash the ``repr`` of ``values`` together with the source code of the package."""
    return hashlib.sha256(repr((_hash_package_source(), values)).encode()).hexdigest()


def hash_array(array: np.ndarray) -> str:
    """Return a string that identifies the dtype, shape and content of ``array``."""
    digest = hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()
    return f"{array.dtype.str}{array.shape}{digest}"


def _make_entry(key: str, data: bytes) -> tuple[int, bytes]:
    return zlib.crc32(data), data


@lru_cache(maxsize=16)
def _open_store(memory: Any) -> Any:
    """Return ``_make_entry`` memoized on ``key`` alone, which makes it a key-value store."""
    if not hasattr(memory, "cache"):
        memory = joblib.Memory(Path(memory).expanduser(), verbose=0)
    return memory.cache(_make_entry, ignore=["data"])


def _get_directory(memory: Any) -> Any:
    """Return the directory of the cache, or None if there is no cache."""
    return getattr(memory, "location", memory)


def _load_entry(memory: Any, key: str) -> Any:
    """Return the cached result, or ``_MISSING`` if there is none or it fails its checksum."""
    store = _open_store(memory)
    if store.check_call_in_cache(key, b""):
        with suppress(Exception):  # A corrupt pickle can raise any exception.
            checksum, data = store.call_and_shelve(key, b"").get()
            if zlib.crc32(data) == checksum:
                return pickle.loads(data)
    return _MISSING


def _save_entry(memory: Any, key: str, result: Any) -> None:
    directory = _get_directory(memory)
    data = pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
    if shutil.disk_usage(Path(directory).expanduser()).free < len(data) + _ENTRY_OVERHEAD_BYTES:
        message = f"The disk of the cache {directory} is full; free space or move the cache"
        raise OSError(errno.ENOSPC, message)
    _open_store(memory).call(key, data)


def get_or_compute[Result](
    memory: Any, make_key: Callable[[], str], compute: Callable[[], Result]
) -> Result:
    """Return ``compute()``, cached in ``memory`` (a directory, a ``joblib.Memory`` or None).

    ``make_key`` is called only if there is a cache. An entry that fails its checksum is recomputed.
    """
    if _get_directory(memory) is None:
        return compute()
    key = make_key()
    result = _load_entry(memory, key)
    if result is _MISSING:
        result = compute()
        _save_entry(memory, key, result)
    return result


def iter_cached_results[Result](
    memory: Any,
    make_key: Callable[[int], str],
    count: int,
    compute: Callable[[list[int]], Iterable[tuple[int, Result]]],
) -> Iterator[tuple[int, Result]]:
    """Yield (index, result) for each index below ``count``: first the cached results.

    This is ``get_or_compute`` for results that are cheaper to compute together.
    ``compute(missing_indices)`` yields (position in that list, result) in any order. Each result
    is cached as it arrives.
    """
    if _get_directory(memory) is None:
        yield from compute(list(range(count)))
        return
    keys = list(map(make_key, range(count)))
    missing_indices = []
    for index, key in enumerate(keys):
        result = _load_entry(memory, key)
        if result is _MISSING:
            missing_indices.append(index)
        else:
            yield index, result
    for position, result in compute(missing_indices):
        index = missing_indices[position]
        _save_entry(memory, keys[index], result)
        yield index, result
