"""A read-only array interface to frames that are loaded on demand."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from .._utils.limits import MAX_LOADED_BYTES
from .conversion_error import raise_conversion_error

_CHUNK_BYTES = 2**19  # A chunk and its intermediate results should fit in the CPU cache.
_ARRAY_METHODS = {
    *("all", "any", "argmax", "argmin", "argsort", "astype", "clip", "copy", "cumsum", "dot"),
    *("flatten", "max", "mean", "min", "nonzero", "prod", "ravel", "reshape", "round", "squeeze"),
    *("std", "sum", "swapaxes", "tobytes", "tolist", "transpose", "var"),
}


def compute_chunk_length(frame_shape: tuple[int, ...], max_bytes: int = _CHUNK_BYTES) -> int:
    """Return how many float32 frames of ``frame_shape`` fit in ``max_bytes``, at least 1."""
    return max(1, max_bytes // (4 * max(1, math.prod(frame_shape))))


def split_indices(indices: np.ndarray, frame_shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Split frame ``indices`` into consecutive chunks of ``compute_chunk_length`` frames."""
    length = compute_chunk_length(frame_shape)
    return (indices[start : start + length] for start in range(0, len(indices), length))


def stack_into_chunks(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Stack single frames into chunks of about ``_CHUNK_BYTES``."""
    frames = iter(frames)
    for first_frame in frames:
        yield np.array([first_frame, *islice(frames, _CHUNK_BYTES // first_frame.nbytes)])


class ArrayLike(NDArrayOperatorsMixin):
    """Indexing, arithmetic and ndarray methods, implemented with ``chunks``."""

    name: str

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the loaded array."""
        raise NotImplementedError

    @property
    def dtype(self) -> np.dtype:
        """The data type of the loaded array."""
        raise NotImplementedError

    def chunks(self, numbers: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the frames at the increasing indices ``numbers``, in chunks."""
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        """The number of axes of the loaded array."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of values in the loaded array."""
        return math.prod(self.shape)

    @property
    def T(self) -> np.ndarray:
        """The loaded array, transposed."""
        return np.asarray(self).T

    def frames(self) -> Iterator[np.ndarray]:
        """Yield all frames in order."""
        return chain.from_iterable(self.chunks(np.arange(len(self))))

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return self.frames()

    def __getitem__(self, key: Any) -> np.ndarray:
        frame_key, *other_keys = key if isinstance(key, tuple) else (key,)
        if frame_key is Ellipsis or frame_key is None or np.ndim(frame_key) > 1:
            return np.asarray(self)[key]
        requested_indices = np.arange(len(self))[frame_key]
        unique_indices, inverse = np.unique(requested_indices, return_inverse=True)
        is_increasing = isinstance(frame_key, slice) and (frame_key.step or 1) > 0
        rows = slice(None) if is_increasing else inverse.reshape(np.shape(requested_indices))
        return self._load_frames(unique_indices)[rows, *other_keys]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self._load_frames(np.arange(len(self))), dtype)

    def __float__(self) -> float:
        raise_conversion_error(self.name, self.shape)

    def _load_frames(self, indices: np.ndarray) -> np.ndarray:
        shape = len(indices), *self.shape[1:]
        n_bytes = math.prod(shape) * self.dtype.itemsize
        if n_bytes > MAX_LOADED_BYTES:
            raise ValueError(
                f"Loading {self.name} requires {n_bytes / 2**30:.0f} GiB, but the limit is "
                f"{MAX_LOADED_BYTES // 2**30} GiB. Load a range, or pass its path to the stages."
            )
        frames = np.empty(shape, self.dtype)
        n_loaded = 0
        for chunk in self.chunks(indices) if len(indices) else ():
            if len(chunk) == len(indices) and chunk.flags.owndata:  # Avoid a copy.
                return chunk
            frames[n_loaded : n_loaded + len(chunk)] = chunk
            n_loaded += len(chunk)
        return frames[:n_loaded]

    def __getattr__(self, name: str) -> Any:
        if name in _ARRAY_METHODS:
            return getattr(np.asarray(self), name)
        return object.__getattribute__(self, name)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, ArrayLike) for out in options.get("out", ())):
            return NotImplemented
        arrays = (np.asarray(x) if isinstance(x, ArrayLike) else x for x in inputs)
        return getattr(ufunc, method)(*arrays, **options)

    def __eq__(self, other: object) -> Any:
        """Compare elementwise with scalars and arrays, and by identity with anything else."""
        return np.asarray(self) == other if _is_numeric(other) else self is other

    def __ne__(self, other: object) -> Any:
        return np.asarray(self) != other if _is_numeric(other) else self is not other

    __hash__ = object.__hash__


def _is_numeric(value: object) -> bool:
    return isinstance(value, int | float | np.number | np.ndarray)
