"""Disk caching of lazily computed frames, in blocks of consecutive frames."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from .._utils.cache import get_or_compute, make_cache_key
from .arraylike import compute_chunk_length, split_indices

_BLOCK_BYTES = 2**22


def iter_cached_chunks(
    memory: Any,
    clip_key: str,
    shape: tuple[int, ...],
    compute_chunks: Callable[[np.ndarray], Iterator[np.ndarray]],
    indices: np.ndarray,
) -> Iterator[np.ndarray]:
    """Yield the frames at ``indices`` of a clip of ``shape``, computing uncached blocks whole."""
    block_length = compute_chunk_length(shape[1:], _BLOCK_BYTES)
    starts = np.unique(indices // block_length) * block_length
    blocks = [np.arange(start, min(start + block_length, shape[0])) for start in starts]
    frames: Iterator[np.ndarray] = iter(())
    next_block = -1

    def compute_block(i: int) -> np.ndarray:
        nonlocal frames, next_block
        if i != next_block:  # Consecutive cache misses share one pass over the source.
            frames = chain.from_iterable(compute_chunks(np.concatenate(blocks[i:])))
        next_block = i + 1
        return np.array(list(islice(frames, len(blocks[i]))))

    for i, requested in enumerate(np.split(indices, np.searchsorted(indices, starts[1:]))):
        make_key = partial(make_cache_key, clip_key, int(starts[i]))
        block = get_or_compute(memory, make_key, partial(compute_block, i))
        yield from (block[rows] for rows in split_indices(requested - starts[i], shape[1:]))
