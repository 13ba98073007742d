"""Refinement of the flow's activations on one pyramid level: search, warping and pruning."""

from typing import NamedTuple

import numpy as np

from .._utils.jit import jit_helper, jit_kernel
from .._utils.simd import LANES, load, store
from .energy_kernels import (
    compute_motion_tensor,
    compute_smoothness_weights,
    invert_diagonal_blocks,
    solve_sor,
    warp_frame,
)
from .median_kernels import compute_visibility, filter_median, filter_weighted_median
from .plane_kernels import allocate_planes, blur_plane, copy_from_plane, copy_to_plane, pad_row
from .search_kernels import prune_activations, search_candidates


class LevelSettings(NamedTuple):
    """Solver settings for one pyramid level. Intensities are in units of the pair's contrast.

    The defaults were tuned on the Middlebury pairs and on those of benchmarks/flow_cases.py.
    """

    n_warps: int
    n_sweeps: int  #: SOR sweeps per warp.
    median_radius: int  #: The weighted median's radius, in neighbours; 0 disables that filter.
    median_step: int = 2  #: Pixels between those neighbours; radius times step is at most 8.
    side_tap: float = 0.1  #: The pattern is separable, with taps (s, 1 - 2 s, s) for this s.
    smoothness: float = 1.4
    sparsity: float = 0.002
    brightness_weight: float = 0.7  #: Weight of brightness constancy; gradient constancy has 1.
    gradient_floor: float = 0.002  #: Constraints with a smaller gradient are down-weighted.
    noise_factor: float = 0.6  #: This multiple of the estimated noise adds to that floor.
    data_epsilon: float = 0.1  #: Charbonnier epsilon of the data terms, in pixels.
    smoothness_epsilon: float = 0.007  #: Charbonnier epsilon of the smoothness term.
    edge_contrast: float = 0.05  #: The intensity step that halves a smoothness weight.
    relaxation: float = 1.9  #: The SOR factor.
    patch_cost_offset: float = 0.002  #: Added to patch costs, so that noise selects no candidate.
    median_contrast: float = 0.03  #: The intensity difference that halves a neighbour's weight.
    occlusion_convergence: float = 0.35  #: The negative divergence that indicates an occlusion.
    occlusion_error: float = 0.01  #: The brightness residual that indicates an occlusion.
    min_local_gain: float = 1.2  #: Flow that lowers the patch cost by this factor is not pruned.
    min_peak_gain: float = 2.0  #: A pair is not noise if any flow lowers the cost by this factor.
    high_pass: float = 0.95  #: The fraction of the low-pass image that is subtracted.
    skip_out_of_frame: bool = False  #: Whether the search skips pixels that leave the frame.


@jit_helper
def _filter_high_pass(
    frame: np.ndarray, width: int, fraction: float, out: np.ndarray, scratch: np.ndarray
) -> None:
    blur_plane(frame, out, width, 1 / 3, 1)
    blur_plane(out, scratch, width, 0.3, 3)
    for y in range(len(frame)):
        for x in range(LANES, LANES + width, LANES):
            store(out, (y, x), load(frame, (y, x)) - fraction * load(scratch, (y, x)))
        pad_row(out, y, width)


@jit_helper
def _add_flow(h: np.ndarray, flow: np.ndarray, sign: float, width: int) -> None:
    for axis in range(2):
        for y in range(h.shape[1]):
            for x in range(LANES, LANES + width, LANES):
                store(h, (axis, y, x), load(h, (axis, y, x)) + sign * load(flow, (axis, y, x)))
            pad_row(h[axis], y, width)


@jit_kernel
def refine_level(
    pairs: np.ndarray,
    shifts: np.ndarray,
    camera_flows: np.ndarray,
    activations: np.ndarray,
    candidates: np.ndarray,
    settings: LevelSettings,
) -> None:
    """Refine ``activations`` (N, 2, H, W) in place, for the frame ``pairs`` (N, 2, H, W).

    Each pair's flow is relative to its (dx, dy) in ``shifts``. ``camera_flows`` is empty, or has
    one flow (2, H, W) per pair, and then the regularisers apply to the difference from it.
    ``candidates`` is described in ``search_kernels``.
    """
    height, width = pairs.shape[2], pairs.shape[3]
    guide = allocate_planes(1, height, width)[0]  # The first frame, whose edges guide smoothing.
    frames = allocate_planes(2, height, width)  # Both frames, high-pass filtered.
    h, h_next = allocate_planes(2, height, width), allocate_planes(2, height, width)
    camera_flow = allocate_planes(2 * min(len(camera_flows), 1), height, width)
    weights = allocate_planes(2, height, width)
    motion_tensor, system = allocate_planes(5, height, width), allocate_planes(5, height, width)
    # Buffers with disjoint lifetimes are aliased, which keeps the working set in the cache.
    warped, scratch = system, motion_tensor
    for index in range(len(pairs)):
        shift = shifts[index, 0], shifts[index, 1]
        for i in range(1, -1, -1):
            copy_to_plane(guide, pairs[index, i])
            _filter_high_pass(guide, width, settings.high_pass, frames[i], scratch[0])
        for axis in range(2):
            copy_to_plane(h[axis], activations[index, axis])
        for axis in range(len(camera_flow)):
            copy_to_plane(camera_flow[axis], camera_flows[index, axis])
        if len(candidates) > 2:
            search_candidates(frames, h, width, shift, candidates, settings, scratch)
        for remaining_warps in range(settings.n_warps, 0, -1):
            flow, visibility = h_next, h_next[0]
            use_weighted_median = settings.median_radius > 0 and remaining_warps % 2 == 1
            for axis in range(2):
                blur_plane(h[axis], flow[axis], width, settings.side_tap, 1)
            warp_frame(frames[0], frames[1], flow, width, shift, warped)
            compute_motion_tensor(warped, width, settings, motion_tensor)
            if len(camera_flow):
                _add_flow(h, camera_flow, -1.0, width)
            if use_weighted_median:
                compute_visibility(h, warped[1], width, settings, visibility)
            for i in range(5):
                blur_plane(motion_tensor[i], system[i], width, settings.side_tap, 1)
            compute_smoothness_weights(guide, h, width, settings, weights)
            invert_diagonal_blocks(system, weights, h, width, settings.sparsity)
            solve_sor(system, weights, h, width, settings)
            if use_weighted_median:
                filter_weighted_median(guide, visibility, h, width, settings, scratch)
            for axis in range(2):
                source = scratch[axis] if use_weighted_median else h[axis]
                filter_median(source, h_next[axis], width)
            h, h_next = h_next, h
            if len(camera_flow):
                _add_flow(h, camera_flow, 1.0, width)
        prune_activations(frames, h, width, shift, candidates, settings, scratch)
        for axis in range(2):
            copy_from_plane(h[axis], activations[index, axis], 1.0)


@jit_kernel
def convolve_activations(activations: np.ndarray, side_tap: float, gain: float) -> np.ndarray:
    """Convolve ``activations`` (N, 2, H, W) with ``gain`` times the pattern of ``side_tap``."""
    out = np.empty_like(activations)
    planes = allocate_planes(2, out.shape[2], out.shape[3])
    for index in range(len(out)):
        for axis in range(2):
            copy_to_plane(planes[0], activations[index, axis])
            blur_plane(planes[0], planes[1], out.shape[3], side_tap, 1)
            copy_from_plane(planes[1], out[index, axis], float(gain))
    return out
