"""Convolution and its adjoint for activations in coordinate (COO) format."""

import numpy as np

from .._utils.jit import jit_kernel


@jit_kernel
def accumulate_convolution(
    indices: np.ndarray, values: np.ndarray, patterns: np.ndarray, canvas: np.ndarray, adjoint: bool
) -> None:
    """Do ``patch += value * patterns[j]``, or with ``adjoint`` ``patterns[j] += value * patch``.

    Each row of ``indices`` is (y, x, j), and its patch of ``canvas`` starts at (y, x). The column
    and channel axes are flattened into one in ``patterns``, in ``canvas`` and in x.
    """
    for i in range(len(values)):
        y, x, j, value = indices[i, 0], indices[i, 1], indices[i, 2], values[i]
        for a in range(patterns.shape[1]):
            target, source = canvas[y + a, x:], patterns[j, a, 0:]
            if adjoint:
                target, source = source, target
            for b in range(patterns.shape[2]):
                target[b] += value * source[b]
