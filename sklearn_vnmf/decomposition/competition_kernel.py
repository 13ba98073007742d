"""Soft winner-take-all competition between the patterns at each pixel."""

import numpy as np

from .._utils.jit import jit_kernel
from .._utils.simd import LANES, broadcast, load, maximum, reduce_max, store


@jit_kernel
def apply_competition(responses: np.ndarray, fraction: float) -> None:
    """Set ``r = max(r - fraction * max(r.max(), 0), 0)`` for each row ``r`` of ``responses``.

    ``responses`` is (pixels, patterns), with the patterns padded to a multiple of ``LANES``.
    """
    for pixel in range(len(responses)):
        maxima = broadcast(0)
        for j in range(0, responses.shape[1], LANES):
            maxima = maximum(maxima, load(responses, (pixel, j)))
        threshold = np.float32(fraction) * reduce_max(maxima)
        for j in range(0, responses.shape[1], LANES):
            store(responses, (pixel, j), maximum(load(responses, (pixel, j)) - threshold, 0))
