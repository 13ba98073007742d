"""Space-time neighbourhoods of the strongest blocks of a clip's pooled responses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .streams import project_randomly, upsample_to_finest_grid

_MAX_CHANNELS = 192  # More channels are reduced by random projection.


class Neighbourhoods(NamedTuple):
    """The sampled neighbourhoods of one clip, one per row."""

    vectors: np.ndarray  #: The responses of a block and of its neighbours, with unit norm.
    weights: np.ndarray  #: The norm of the central block, relative to the mean of these norms.
    positions: np.ndarray  #: The frame, row and column of the central block.


def make_offsets(lags: Sequence[int], block_offset: int) -> np.ndarray:
    """Return the (frame, row, column) offsets of a cross: its centre, and both ends of each arm."""
    arms = [(lag, 0, 0) for lag in lags]
    if block_offset:
        arms += [(0, block_offset, 0), (0, 0, block_offset)]
    return np.array([(0, 0, 0), *(sign * np.array(arm) for arm in arms for sign in (-1, 1))])


def sample_neighbourhoods(
    streams: list[np.ndarray], offsets: np.ndarray, max_count: int
) -> Neighbourhoods:
    """Return the neighbourhoods of the ``max_count`` blocks with the largest norms.

    The streams are joined on their finest grid. A neighbour outside the clip or the grid is
    replaced by the nearest block inside.
    """
    joined = project_randomly(np.concatenate(upsample_to_finest_grid(streams), -1), _MAX_CHANNELS)
    shape = joined.shape[:3]
    blocks = joined.reshape(-1, joined.shape[3]).astype(np.float32, copy=False)
    energies = np.einsum("ij,ij->i", blocks, blocks)
    centres = np.sort(np.argsort(-energies, kind="stable")[:max_count])
    positions = np.column_stack(np.unravel_index(centres, shape))

    neighbour_positions = np.moveaxis(positions[:, None] + offsets, -1, 0)
    neighbours = np.ravel_multi_index(tuple(neighbour_positions), shape, mode="clip")
    vectors = blocks.take(neighbours, 0).reshape(len(centres), -1)
    norms = np.sqrt(energies[neighbours].sum(1, keepdims=True))
    vectors /= np.where(norms > 0, norms, 1)

    central_norms = np.sqrt(energies[centres])
    return Neighbourhoods(vectors, central_norms / (central_norms.mean() or 1), positions)
