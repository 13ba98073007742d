"""Zip archives of JSON and arrays, read with a limit on their unpacked size."""

import io
import json
import math
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np

MAX_BYTES = 2**30
_JSON_SIZE_FACTOR = 8  # Parsed JSON needs several times the memory of its text.


class ModelLoadError(ValueError):
    """A reason not to load an intact file. The message is a predicate that follows its path."""


class Archive:
    """A zip file that counts the bytes that are unpacked, and raises beyond ``max_bytes``."""

    def __init__(self, file: IO[bytes], max_bytes: int) -> None:
        self._zip = zipfile.ZipFile(file)
        self._max_bytes = max_bytes
        self._unpacked_bytes = 0
        self._check_size(sum(member.file_size for member in self._zip.infolist()))

    def __contains__(self, name: str) -> bool:
        return name in self._zip.namelist()

    def read_bytes(self, name: str) -> bytes:
        """Unpack a member, and check the headers of any arrays in it."""
        member = self._zip.getinfo(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} uses a compression whose output zipfile cannot limit.")
        self._unpacked_bytes += estimate_unpacked_size(name, member.file_size)
        self._check_size(self._unpacked_bytes)
        with self._zip.open(member) as file:
            data = file.read(member.file_size)  # The header may understate the size.
        if data.startswith(np.lib.format.MAGIC_PREFIX):
            _check_array_header(data)
        elif name.endswith(".npz"):  # A sparse matrix, whose arrays are in a nested zip file.
            nested = Archive(io.BytesIO(data), self._max_bytes)
            nested._unpacked_bytes = self._unpacked_bytes
            for array_name in nested._zip.namelist():
                nested.read_array(array_name)
            self._unpacked_bytes = nested._unpacked_bytes
        return data

    def read_json(self, name: str) -> Any:
        """Unpack and parse a JSON member."""
        return json.loads(self.read_bytes(name))

    def read_array(self, name: str) -> np.ndarray:
        """Unpack an .npy member."""
        return np.lib.format.read_array(io.BytesIO(self.read_bytes(name)), allow_pickle=False)

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            raise ModelLoadError(
                f"unpacks to at least {size:,} bytes, which exceeds max_bytes={self._max_bytes}. "
                "If you trust the file, pass load_model a larger max_bytes."
            )


def estimate_unpacked_size(name: str, size: int) -> int:
    """Return the bytes that a member of ``size`` bytes counts towards ``max_bytes``."""
    return size * _JSON_SIZE_FACTOR if name.endswith(".json") else size


def _check_array_header(data: bytes) -> None:
    """Reject an .npy header that declares more data than follows, as NumPy allocates first."""
    file = io.BytesIO(data)
    if np.lib.format.read_magic(file) == (1, 0):
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    declared_size = math.prod(shape) * max(dtype.itemsize, 1)
    if not 0 <= declared_size <= len(data) - file.tell():
        raise ValueError(f"An array of shape {shape} cannot fit in {len(data)} bytes.")


def array_to_bytes(array: np.ndarray) -> bytes:
    """Return the content of an .npy file."""
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()


def build_zip(members: Mapping[str, bytes], compression: int = zipfile.ZIP_DEFLATED) -> bytes:
    """Return the content of a zip file of ``members``, without timestamps."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, compression)
    return file.getvalue()
