"""Features of single frames of a recording."""

from collections.abc import Sequence

import numpy as np
from sklearn.utils import gen_batches

_BATCH_FRAMES = 16  # Whose products fit in the CPU cache.


def compute_rms_norm(features: np.ndarray) -> float:
    """Return the root mean square of the rows' norms, or 1 if all are zero."""
    return float(np.sqrt(np.vdot(features, features) / len(features))) or 1.0


def compute_cooccurrences(
    streams: Sequence[np.ndarray], mirror_pairs: Sequence[tuple[int, ...] | None]
) -> np.ndarray:
    """Return the square root of each product of two channels, summed over a frame's blocks.

    Each stream has shape (T, blocks, J). If all have ``mirror_pairs``, the products of the mirrored
    frame are added, which makes the result invariant to a horizontal flip.
    """
    n_channels = sum(stream.shape[2] for stream in streams)
    first, second = np.triu_indices(n_channels)
    terms = [first * n_channels + second]  # The indices of the products that are summed.
    known_pairs = [pairs for pairs in mirror_pairs if pairs is not None]
    if len(known_pairs) == len(streams):
        offsets = np.cumsum([0] + [stream.shape[2] for stream in streams[:-1]])
        mirror = np.concatenate(list(map(np.add, known_pairs, offsets, strict=True)))
        low, high = np.sort([mirror[first], mirror[second]], 0)
        mirrored_indices = low * n_channels + high
        is_unique = terms[0] <= mirrored_indices
        terms = [terms[0][is_unique], mirrored_indices[is_unique]]
    result = np.empty((len(streams[0]), len(terms[0])), np.result_type(*streams))
    for rows in gen_batches(len(result), _BATCH_FRAMES):
        blocks = np.concatenate([stream[rows] for stream in streams], 2)
        products = (blocks.transpose(0, 2, 1) @ blocks).reshape(len(blocks), -1)
        np.sqrt(sum(products.take(indices, 1) for indices in terms), out=result[rows])
    return result
