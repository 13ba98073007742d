"""Discrete updates of the flow's activations ``h`` by patch matching: search and pruning.

A candidate is a row (row_offset, column_offset, scale, dx, dy, penalty). It proposes the flow
``scale * h[y + row_offset, x + column_offset] + (dx, dy)``, and its cost is multiplied by
``penalty``. ``scratch`` has five planes, and ``settings`` is a ``LevelSettings``.
"""

from typing import Any

import numpy as np

from .._utils.jit import jit_helper
from .._utils.simd import LANES, absolute, load, minimum, select_less, store
from .median_kernels import filter_median
from .plane_kernels import blur_plane, clamp_row, compute_distance_outside, pad_row, sample_bilinear

_UNRELATED_COST_RATIO = 0.5  # Frames are unrelated if they differ by this fraction of their detail.
_COST_TOLERANCE = 2e-4  # Smaller patch differences, in units of contrast, count as zero.
_MAX_NOISE_FLOW = 0.5  # In pixels: the approximate magnitude of the flow that noise causes.


@jit_helper
def _compute_patch_cost(
    frames: np.ndarray,
    h: np.ndarray,
    width: int,
    shift: Any,
    candidate: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Write the mean absolute difference of 7 x 7 patches under ``candidate`` to ``scratch[0]``."""
    first, second, cost = frames[0], frames[1], scratch[0]
    scale, dx, dy = candidate[2], candidate[3] + shift[0], candidate[4] + shift[1]
    for y in range(len(first)):
        source_y = clamp_row(first, y + int(candidate[0]))
        for x in range(LANES, LANES + width, LANES):
            u = scale * load(h, (0, source_y, x + int(candidate[1]))) + dx
            v = scale * load(h, (1, source_y, x + int(candidate[1]))) + dy
            warped = sample_bilinear(second, width, y, x, u, v)
            store(cost, (y, x), absolute(warped - load(first, (y, x))))
        pad_row(cost, y, width)
    blur_plane(cost, scratch[1], width, 1 / 3, 1)
    blur_plane(scratch[1], cost, width, 0.25, 2)


@jit_helper
def search_candidates(
    frames: np.ndarray,
    h: np.ndarray,
    width: int,
    shift: Any,
    candidates: np.ndarray,
    settings: Any,
    scratch: np.ndarray,
) -> None:
    """Replace each activation by the candidate with the lowest penalised patch cost.

    ``candidates[0]`` must be the identity. Pixels that leave the frame have only false matches, so
    with ``settings.skip_out_of_frame`` they keep their flow.
    """
    cost, best_cost, height = scratch[0], scratch[2], h.shape[1]  # scratch[3:5] is the best flow.
    for index in range(len(candidates)):
        candidate = candidates[index]
        _compute_patch_cost(frames, h, width, shift, candidate, scratch)
        for y in range(height):
            source_y = clamp_row(cost, y + int(candidate[0]))
            for x in range(LANES, LANES + width, LANES):
                new_cost = (load(cost, (y, x)) + settings.patch_cost_offset) * candidate[5]
                old_cost = load(best_cost, (y, x)) if index else new_cost + 1
                if index == 0 and settings.skip_out_of_frame:
                    u, v = load(h, (0, y, x)) + shift[0], load(h, (1, y, x)) + shift[1]
                    distance = compute_distance_outside(cost, width, y, x, u, v)
                    new_cost = select_less(distance, 0, new_cost, 0)
                for axis in range(2):
                    source_flow = load(h, (axis, source_y, x + int(candidate[1])))
                    new_flow = candidate[2] * source_flow + candidate[3 + axis]
                    old_flow = load(scratch, (3 + axis, y, x))
                    best_flow = select_less(new_cost, old_cost, new_flow, old_flow)
                    store(scratch, (3 + axis, y, x), best_flow)
                store(best_cost, (y, x), minimum(new_cost, old_cost))
    for axis in range(2):
        for y in range(height):
            pad_row(scratch[3 + axis], y, width)
        filter_median(scratch[3 + axis], h[axis], width)


@jit_helper
def prune_activations(
    frames: np.ndarray,
    h: np.ndarray,
    width: int,
    shift: Any,
    candidates: np.ndarray,
    settings: Any,
    scratch: np.ndarray,
) -> None:
    """Zero the activations that do not lower the patch cost, if over a third of them are static.

    ``candidates[0]`` must be the identity and ``candidates[1]`` zero flow. Under a moving camera
    few pixels are static, so textureless regions keep the flow propagated from their neighbours.
    Unrelated frames, where no flow lowers the cost by the factor ``settings.min_peak_gain``, are
    treated as noise, and all their activations are zeroed.
    """
    evidence, mask, flow_cost, zero_cost = scratch[0], scratch[1], scratch[2], scratch[3]
    height = len(evidence)
    blur_plane(frames[0], scratch[4], width, 0.3, 3)
    for i in range(2):
        _compute_patch_cost(frames, h, width, shift, candidates[i], scratch)
        blur_plane(scratch[0], scratch[2 + i], width, 0.25, 3)

    # The evidence for motion is positive near pixels whose flow lowers the cost.
    for y in range(height):
        for x in range(LANES, LANES + width, LANES):
            threshold = settings.min_local_gain * load(flow_cost, (y, x)) + _COST_TOLERANCE
            store(mask, (y, x), select_less(threshold, load(zero_cost, (y, x)), 1, 0))
        pad_row(mask, y, width)
    blur_plane(mask, evidence, width, 0.25, 2)

    # From here on, the mask marks the static pixels.
    n_static, is_noise, excess_cost = 0, True, 0.0
    margin = min(4, min(height, width) // 4)  # Patches in the margin are mostly replicated border.
    for y in range(height):
        for x in range(LANES, LANES + width, LANES):
            u, v = load(h, (0, y, x)), load(h, (1, y, x))
            is_unchanged = select_less(load(zero_cost, (y, x)), _COST_TOLERANCE, 1, 0)
            is_negligible = select_less(u * u + v * v, _MAX_NOISE_FLOW**2, 1, is_unchanged)
            store(mask, (y, x), select_less(0, load(evidence, (y, x)), 0, is_negligible))
        for x in range(width):
            n_static += mask[y, np.uint64(LANES + x)] > 0
        if is_noise and margin <= y < height - margin:
            for x in range(LANES + margin, LANES + width - margin):
                max_noise_cost = settings.min_peak_gain * flow_cost[y, x] + _COST_TOLERANCE
                is_noise &= zero_cost[y, x] <= max_noise_cost
                detail = abs(frames[0, y, x] - scratch[4, y, x])
                excess_cost += zero_cost[y, x] - _UNRELATED_COST_RATIO * detail
    is_noise &= excess_cost > 0

    if is_noise or 3 * n_static > height * width:
        for axis in range(2):
            for y in range(height):
                for x in range(LANES, LANES + width, LANES):
                    is_pruned = load(mask, (y, x)) + int(is_noise)
                    store(h, (axis, y, x), select_less(0, is_pruned, 0, load(h, (axis, y, x))))
