"""Exhaustive patch search by normalised cross-correlation."""

import numpy as np

from .._utils.jit import jit_inline, jit_kernel
from .._utils.simd import (
    LANES,
    Vector,
    broadcast,
    get_lane_indices,
    load,
    reduce_max,
    reduce_min,
    select_less,
)

ROWS_PER_BLOCK = 4  #: Rows of candidates that are correlated together, in separate registers.


@jit_inline
def _correlate_block(
    patch: np.ndarray, image: np.ndarray, y: int, x: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """Return the dot products of ``patch`` with ``ROWS_PER_BLOCK`` rows of patches from (y, x)."""
    sum0 = sum1 = sum2 = sum3 = broadcast(0)
    for i in range(patch.shape[0]):
        for j in range(patch.shape[1]):
            weight = patch[i, j]
            sum0 += weight * load(image, (y + i, x + j))
            sum1 += weight * load(image, (y + i + 1, x + j))
            sum2 += weight * load(image, (y + i + 2, x + j))
            sum3 += weight * load(image, (y + i + 3, x + j))
    return sum0, sum1, sum2, sum3


@jit_kernel
def find_best_patches(
    patches: np.ndarray, windows: np.ndarray, image: np.ndarray, inverse_norms: np.ndarray
) -> np.ndarray:
    """Return, for each of ``patches`` (N, h, w), the flat index of its match in ``inverse_norms``.

    ``inverse_norms[y, x]`` belongs to the patch of ``image`` whose top left corner is (y, x).
    ``windows`` (N, 4) bounds those corners by (top, left, bottom, right). Both arrays must extend
    ``ROWS_PER_BLOCK`` rows and ``LANES`` columns beyond the windows. The index is 0 if no
    correlation is positive.
    """
    indices = np.empty(len(patches), np.intp)
    for n in range(len(patches)):
        top, left, bottom, right = windows[n]
        best_scores, best_indices = broadcast(0), broadcast(0)
        for y in range(top, bottom, ROWS_PER_BLOCK):
            for x in range(left, right, LANES):
                columns = get_lane_indices() + x
                for i, products in enumerate(_correlate_block(patches[n], image, y, x)):
                    scores = products * load(inverse_norms, (y + i, x))
                    scores = select_less(columns, right if y + i < bottom else 0, scores, 0)
                    flat_indices = columns + (y + i) * inverse_norms.shape[1]
                    best_indices = select_less(best_scores, scores, flat_indices, best_indices)
                    best_scores = select_less(best_scores, scores, scores, best_scores)
        best_score = reduce_max(best_scores)
        indices[n] = reduce_min(select_less(best_scores, best_score, image.size, best_indices))
    return indices
