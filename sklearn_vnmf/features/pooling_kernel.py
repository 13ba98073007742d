"""Complex cells: thresholds and pooling over blocks (equations 5.5 to 5.7)."""

import numpy as np

from .._utils.jit import jit_kernel
from .._utils.simd import LANES, broadcast, load, maximum, select_less, store


@jit_kernel
def pool_blocks(
    activations: np.ndarray,
    bounds: np.ndarray,
    threshold: float,
    relative_threshold: float,
    use_max: bool,
    out: np.ndarray,
) -> None:
    """Pool ``activations`` (N, H, W, J) into ``out`` (N, blocks, J).

    ``bounds`` has (top, bottom, left, right) for each block. Activations below ``threshold``, or
    below ``relative_threshold`` times their block's maximum, count as zero. J must be a multiple of
    ``LANES``.
    """
    needs_peak = use_max or relative_threshold > 0
    for n in range(len(activations)):
        for block in range(len(bounds)):
            top, bottom = bounds[block, 0], bounds[block, 1]
            left, right = bounds[block, 2], bounds[block, 3]
            for j in range(0, activations.shape[3], LANES):
                peak, total = broadcast(0), broadcast(0)
                for y in range(top, bottom if needs_peak else top):
                    row_peak = broadcast(0)
                    for x in range(left, right):
                        row_peak = maximum(row_peak, load(activations, (n, y, x, j)))
                    peak = maximum(peak, row_peak)
                if use_max:
                    store(out, (n, block, j), select_less(peak, threshold, 0, peak))
                    continue
                cutoff = maximum(relative_threshold * peak, threshold)
                for y in range(top, bottom):
                    row_total = broadcast(0)
                    for x in range(left, right):
                        value = load(activations, (n, y, x, j))
                        row_total += select_less(value, cutoff, 0, value)
                    total += row_total
                store(out, (n, block, j), total)
