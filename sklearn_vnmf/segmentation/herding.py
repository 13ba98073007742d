"""Greedy maximization of kernel coverage, a facility location objective (MaxHerding).

A set of points covers a reference point by its largest kernel value with that point. The objective
is the weighted sum over the reference points.
"""

from collections.abc import Callable

import numpy as np

_BATCH_SIZE = 256

#: Returns the kernel (len(indices), references) of the points with the given indices.
type KernelFunction = Callable[[np.ndarray], np.ndarray]


def select_greedily(
    compute_kernel: KernelFunction,
    weights: np.ndarray,
    priorities: np.ndarray,
    covered: np.ndarray,
    count: int,
    find_conflicts: Callable[[int], np.ndarray],
) -> list[int]:
    """Return up to ``count`` points, each with the largest gain in coverage times its priority.

    ``weights`` has a value per reference, and ``priorities`` one per point; a point with 0 is never
    selected. ``covered`` has the indices of the points that are in the set from the start.
    ``find_conflicts(index)`` returns the mask of the points that a selected one excludes, which
    include itself.

    The objective is submodular, so an earlier gain is an upper bound, and only the points with the
    largest bounds are evaluated again (Minoux's lazy greedy algorithm).
    """
    coverage = np.zeros(len(weights), np.float32)
    for batch in _split_batches(covered):
        coverage = np.maximum(coverage, compute_kernel(batch).max(0))
    gains = np.full(len(priorities), np.inf)
    is_available = priorities > 0
    selected: list[int] = []
    while len(selected) < count and is_available.any():
        indices = np.flatnonzero(is_available)
        indices = indices[np.argsort(-gains[indices], kind="stable")]
        best_gain = -np.inf
        for batch in _split_batches(indices):
            if gains[batch[0]] <= best_gain:
                break
            increases = np.maximum(compute_kernel(batch), coverage) - coverage
            gains[batch] = priorities[batch] * (increases @ weights)
            best_gain = max(best_gain, gains[batch].max())
        best = int(indices[np.argmax(gains[indices])])
        selected.append(best)
        coverage = np.maximum(coverage, compute_kernel(np.array([best]))[0])
        is_available &= ~find_conflicts(best)
    return selected


def _split_batches(indices: np.ndarray) -> list[np.ndarray]:
    return [indices[first : first + _BATCH_SIZE] for first in range(0, len(indices), _BATCH_SIZE)]
