"""Streaming of frames together with their temporal neighbours, reading each frame once."""

from collections.abc import Iterator, Sequence

import numpy as np

from .arraylike import ArrayLike, split_indices


def iter_neighbour_stacks(
    clip: ArrayLike, indices: np.ndarray, offsets: Sequence[int]
) -> Iterator[np.ndarray]:
    """Yield chunks (N, len(offsets), ...) of the frames at ``offsets`` from increasing ``indices``.

    The first and last frames repeat as padding.
    """
    neighbour_indices = np.clip(indices[:, None] + np.asarray(offsets), 0, len(clip) - 1)
    return (frames[rows] for frames, rows in iter_neighbourhoods(clip, neighbour_indices))


def iter_neighbourhoods(
    clip: ArrayLike, neighbour_indices: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield (frames, rows) such that ``frames[rows]`` is the next chunk of the neighbourhoods.

    Each column of ``neighbour_indices`` must be non-decreasing.
    """
    unique_indices = np.unique(neighbour_indices)
    chunks = clip.chunks(unique_indices)
    buffer: list[np.ndarray] = []  # Chunks with the frames ``unique_indices[start:stop]``.
    start = stop = 0
    for rows in split_indices(np.searchsorted(unique_indices, neighbour_indices), clip.shape[1:]):
        while stop <= rows.max():
            buffer.append(next(chunks))
            stop += len(buffer[-1])
        frames = buffer[0] if len(buffer) == 1 else np.concatenate(buffer)
        yield frames, rows - start
        buffer, start = [frames[rows.min() - start :]], rows.min()
