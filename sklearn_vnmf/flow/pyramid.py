"""Coarse-to-fine variational optical flow, as the activations ``h`` of one bell-shaped pattern.

When the camera zooms, rotates or moves forward quickly, much of the first frame is outside the
second and gets false matches. A low-resolution estimate detects that case. The flow is then
regularised relative to a polynomial camera model, which also extrapolates it out of the frame.

If the motion is large and not a pan, and the coarse levels fail to align the textures, one level is
solved twice: from the coarser level, and from patch matches. The two results are fused, which
replaces the search and half of the warps on that level and the finer ones.
"""

from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from .._utils.resampling import resample_images
from . import camera_model, matching
from .level_kernels import LevelSettings, convolve_activations, refine_level

_MIN_LEVEL_SIDE = 12
_N_GREY_LEVELS = 4096

# These were tuned on the pairs of benchmarks/flow_cases.py.
_CAMERA_SIDE = 36  # Camera motion is detected at half this shorter side, then estimated at it.
_CAMERA_SETTINGS = LevelSettings(
    n_warps=3,
    n_sweeps=6,
    median_radius=2,
    smoothness=1.0,
    smoothness_epsilon=0.02,
    min_peak_gain=1.0,
)
# Patches are matched on the coarsest level whose shorter side reaches the minimum. Above the
# maximum it is downsampled for that, since the cost grows with the fourth power of the side.
_MIN_MATCHING_SIDE, _MAX_MATCHING_SIDE = 90, 112
_CAMERA_SMOOTHNESS_DECAY = 0.5
_MAX_SMOOTHNESS_WITH_DEPTH = 0.7  # The flow of a scene with depth is discontinuous and curved.


class Preset(NamedTuple):
    """The structure of the pyramid and the solver's settings."""

    stride: int  #: Pixels between activations, 1 or 2.
    downscale: float  #: The ratio between the sizes of consecutive levels.
    blur: float  #: The radius of the antialiasing filter, in pixels of the coarser level.
    wide_search_scale: float  #: Levels downsampled by at least this factor use the wide search.
    wide_search_radius: int
    settings: LevelSettings
    n_extra_warps: int = 0  #: On all levels but the finest.
    smoothness_decay: float = 0.0  #: Smoothness is divided by this power of a level's scale.
    narrow_search_radius: int = 2  #: On the other downsampled levels.
    n_camera_refits: int = 0  #: Extra fits of the camera model, once camera motion is detected.
    match_patches: bool = True  #: Whether patch matches may initialise a second solution.


class _CameraMotion(NamedTuple):
    flow: np.ndarray  #: (1, 2, H, W), the initial flow of the coarsest level.
    degree: int  #: The degree of the polynomial to which the regularisers are relative.


_FAST_PRESET = Preset(
    stride=2,
    downscale=2.0,
    blur=1.4,
    wide_search_scale=7.9,
    wide_search_radius=4,
    settings=LevelSettings(
        n_warps=3,
        n_sweeps=6,
        median_radius=2,
        smoothness=0.5,
        noise_factor=3.0,
        smoothness_epsilon=0.02,
    ),
)
PRESETS = {
    "draft": _FAST_PRESET._replace(
        wide_search_scale=3.9,
        wide_search_radius=2,
        settings=_FAST_PRESET.settings._replace(n_warps=1, median_radius=0),
        n_extra_warps=1,
        narrow_search_radius=0,
    ),
    "fast": _FAST_PRESET,
    "balanced": Preset(
        stride=1,
        downscale=2.0,
        blur=1.4,
        wide_search_scale=3.9,
        wide_search_radius=4,
        settings=LevelSettings(n_warps=3, n_sweeps=10, median_radius=2),
        n_extra_warps=2,
        smoothness_decay=0.5,
        n_camera_refits=3,
    ),
    "accurate": Preset(
        stride=1,
        downscale=1.25,
        blur=1.2,
        wide_search_scale=3.9,
        wide_search_radius=6,
        settings=LevelSettings(n_warps=4, n_sweeps=6, median_radius=3, brightness_weight=1.2),
        n_extra_warps=2,
        n_camera_refits=6,
    ),
}


def normalize_contrast(pairs: np.ndarray) -> np.ndarray:
    """Scale each of the frame ``pairs`` (N, 2, H, W) to the range 0 to 1, as float32.

    Isolated hot or dead pixels do not determine the range. Quantising to ``_N_GREY_LEVELS`` makes
    the result bit-identical for 8-bit frames that were converted to any other dtype and range.
    """
    pixels = pairs.reshape(len(pairs), 2, -1)
    left, right = (pixels[..., 1:], pixels[..., :-1]) if pixels.shape[2] > 1 else (pixels, pixels)
    low = np.maximum(left, right).min((1, 2)).astype(np.float32)
    contrast = np.minimum(left, right).max((1, 2)) - low
    for index in np.flatnonzero(contrast <= 0):
        contrast[index] = np.ptp(pixels[index])
    scaled = pairs.astype(np.float32, order="C")
    scaled -= low[:, None, None, None]
    scaled *= (_N_GREY_LEVELS / np.maximum(contrast, 1e-25))[:, None, None, None]
    np.clip(scaled, -_N_GREY_LEVELS, 2 * _N_GREY_LEVELS, out=scaled)
    np.rint(scaled, out=scaled)
    return np.divide(scaled, _N_GREY_LEVELS, out=scaled)


@cache
def _make_candidates(radius: int) -> np.ndarray:
    """List the search candidates: identity, zero, neighbours' flow, and steps within ``radius``."""
    # The columns are row_offset, column_offset, scale, dx, dy and penalty.
    candidates = [(0, 0, 1, 0, 0, 1.0), (0, 0, 0, 0, 0, 2.0)]
    if radius:
        directions = (0, 1), (0, -1), (1, 0), (-1, 0)
        for distance, (y, x) in product((3, 8), directions):
            candidates.append((y * distance, x * distance, 1, 0, 0, 1.05))
        for dx, dy in product(range(-radius, radius + 1), repeat=2):
            if (dx, dy) != (0, 0) and (dx + dy) % 2 == 0:  # Warping reaches the odd steps.
                candidates.append((0, 0, 1, dx, dy, 1.2))
    return np.array(candidates, np.float32)


def compute_grid_shape(frame_shape: tuple[int, ...], step: float) -> tuple[int, ...]:
    """Return the shape of a grid with spacing ``step`` that covers the first and last pixels."""
    return tuple(int(np.ceil((size - 1) / step)) + 1 for size in frame_shape)


def _resample(
    stack: np.ndarray, shape: tuple[int, ...], step: float, blur: float = 1.0
) -> np.ndarray:
    """Resample frame pairs or flows (N, 2, H, W) on a grid of ``shape`` with spacing ``step``."""
    images = resample_images(stack.reshape(-1, *stack.shape[2:]), shape, (0, 0), (step, step), blur)
    return images.reshape(len(stack), 2, *shape)


def _downsample(pairs: np.ndarray, factor: float, blur: float) -> np.ndarray:
    return _resample(pairs, compute_grid_shape(pairs.shape[2:], factor), factor, blur)


def _upsample_flow(h: np.ndarray, shape: tuple[int, ...], factor: float) -> np.ndarray:
    h = _resample(h, shape, 1 / factor)
    h *= factor
    return h


def solve_pyramid(
    pairs: np.ndarray, shifts: np.ndarray, preset: Preset, sparsity: float = 0.001
) -> np.ndarray:
    """Return signed activations (N, 2, rows, columns) for ``pairs`` from `normalize_contrast`.

    They are in units of their grid's spacing, for a pattern that sums to 1. Each pair's flow is
    relative to its (dx, dy) in ``shifts``. ``sparsity`` weights the norms of the activations
    against each of the two data terms, brightness constancy and gradient constancy.
    """
    if preset.stride > 1:
        pairs = _downsample(pairs, preset.stride, preset.blur)
    levels = [pairs]
    while min(levels[-1].shape[2:]) >= _MIN_LEVEL_SIDE * preset.downscale:
        levels.append(_downsample(levels[-1], preset.downscale, preset.blur))
    shifts = shifts / preset.stride
    preset = preset._replace(settings=preset.settings._replace(sparsity=2.0 * sparsity))

    large_levels = [level for level in levels if min(level.shape[2:]) >= _CAMERA_SIDE]
    if not large_levels:
        return _solve_levels(levels, shifts, preset)
    coarse_pairs = large_levels[-1]
    coarse_shifts = shifts / preset.downscale ** (len(large_levels) - 1)
    initial_flows = _estimate_initial_flows(coarse_pairs, coarse_shifts)
    pan_residuals = camera_model.compute_pan_residual(initial_flows)

    h = np.empty_like(pairs)
    is_unsolved = np.ones(len(pairs), bool)
    for index in np.flatnonzero(pan_residuals > camera_model.MAX_PAN_RESIDUAL):
        row = slice(index, index + 1)
        if not camera_model.has_global_change(_downsample_for_camera(coarse_pairs[row])[0]):
            continue
        camera_motion = _estimate_camera_motion(
            coarse_pairs[row], coarse_shifts[row], initial_flows[row], preset.n_camera_refits
        )
        pair_levels = [level[row] for level in (large_levels if camera_motion else levels)]
        h[row] = _solve_levels(
            pair_levels, shifts[row], preset, camera_motion, preset.match_patches
        )
        is_unsolved[row] = False
    if is_unsolved.all():
        return _solve_levels(levels, shifts, preset)
    if is_unsolved.any():
        unsolved_levels = [level[is_unsolved] for level in levels]
        h[is_unsolved] = _solve_levels(unsolved_levels, shifts[is_unsolved], preset)
    return h


def _solve_levels(
    levels: list[np.ndarray],
    shifts: np.ndarray,
    preset: Preset,
    camera_motion: _CameraMotion | None = None,
    allow_matching: bool = False,
) -> np.ndarray:
    """Solve ``levels`` from coarse to fine, initialising each from the previous one.

    With ``camera_motion`` or ``allow_matching``, the levels must hold a single pair.
    """
    h = np.zeros_like(levels[-1])
    smoothness, decay = preset.settings.smoothness, preset.smoothness_decay
    if camera_motion is not None:
        h, decay = camera_motion.flow, _CAMERA_SMOOTHNESS_DECAY
        if camera_motion.degree > 1:
            smoothness = min(smoothness, _MAX_SMOOTHNESS_WITH_DEPTH)
    matching_depth = sum(min(level.shape[2:]) >= _MIN_MATCHING_SIDE for level in levels) - 1
    use_matching = False
    for depth, pairs in reversed(list(enumerate(levels))):
        if depth < len(levels) - 1:
            h = _upsample_flow(h, pairs.shape[2:], preset.downscale)
        radius = 0 if use_matching else _get_search_radius(preset, depth, len(levels))
        level_smoothness = smoothness / preset.downscale ** (depth * decay)
        settings = preset.settings._replace(smoothness=level_smoothness)
        if depth > 0:
            n_warps = settings.n_warps + preset.n_extra_warps
            settings = settings._replace(n_warps=n_warps, min_peak_gain=1.0)
        if use_matching:
            settings = settings._replace(n_warps=(settings.n_warps + 1) // 2)
        level_shifts = shifts / preset.downscale**depth
        if camera_motion is None:
            _refine(pairs, level_shifts, h, radius, settings)
        else:
            _refine_with_camera(pairs, level_shifts, h, radius, settings, camera_motion.degree)
        if allow_matching and 0 < depth == matching_depth + 1:
            use_matching = matching.is_misaligned(pairs[0], h[0] + level_shifts[0, :, None, None])
        if use_matching and depth == matching_depth:
            _fuse_with_matches(pairs, level_shifts, h, settings)
    return h


def _get_search_radius(preset: Preset, depth: int, level_count: int) -> int:
    scale = preset.stride * preset.downscale**depth
    if scale >= preset.wide_search_scale:
        return preset.wide_search_radius
    return preset.narrow_search_radius if scale >= 1.9 or level_count == 1 else 0


def _refine(
    pairs: np.ndarray, shifts: np.ndarray, h: np.ndarray, radius: int, settings: LevelSettings
) -> None:
    """Refine ``h`` in place, without a camera model."""
    refine_level(pairs, shifts.astype(np.float32), h[:0], h, _make_candidates(radius), settings)


def _refine_with_camera(
    pair: np.ndarray,
    shift: np.ndarray,
    h: np.ndarray,
    radius: int,
    settings: LevelSettings,
    degree: int,
) -> None:
    """Fit a camera model of ``degree`` to one pair's ``h``, and refine ``h`` relative to it."""
    shift = shift.astype(np.float32)
    offset = shift[0, :, None, None]
    camera_flow = camera_model.fit_polynomial_flow(h[0] + offset, degree)
    is_out_of_frame = camera_model.compute_distance_inside(camera_flow) < 0
    camera_flow -= offset
    np.copyto(h[0], camera_flow, where=is_out_of_frame)
    # Misalignment inflates the noise estimate, so the presets' larger noise factor does not apply.
    settings = settings._replace(skip_out_of_frame=True, noise_factor=_CAMERA_SETTINGS.noise_factor)
    refine_level(pair, shift, camera_flow[None], h, _make_candidates(radius), settings)


def _fuse_with_matches(
    pair: np.ndarray, shift: np.ndarray, h: np.ndarray, settings: LevelSettings
) -> None:
    """Replace ``h`` where a flow that starts from patch matches aligns the pair better."""
    offset = shift[0, :, None, None]
    scale = max(min(pair.shape[2:]) / _MAX_MATCHING_SIDE, 1)
    matches = matching.match_patches(matching.normalize_texture(_downsample(pair, scale, 1.0)[0]))
    grid_flow = matching.interpolate_matches(matches, matching.find_supported_matches(matches))
    matched = _upsample_flow(grid_flow[None], pair.shape[2:], scale * matching.GRID_STEP)
    matched -= offset
    _refine_with_camera(pair, shift, matched, 2, settings, camera_model.MAX_DEGREE)
    textures = matching.normalize_texture(pair[0])
    is_better = matching.find_better_pixels(textures, matched[0] + offset, h[0] + offset)
    np.copyto(h, matched, where=is_better)


def _compute_camera_scale(pairs: np.ndarray) -> float:
    """Return the downsampling factor that reduces the shorter side to ``_CAMERA_SIDE``."""
    return (min(pairs.shape[2:]) - 1) / (_CAMERA_SIDE - 2)


def _downsample_for_camera(pairs: np.ndarray) -> np.ndarray:
    return _downsample(pairs, _compute_camera_scale(pairs), 1.2)


def _estimate_initial_flows(pairs: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    """Return the flow of ``pairs`` downsampled to a shorter side of ``_CAMERA_SIDE / 2``."""
    scale = 2 * _compute_camera_scale(pairs)
    coarse_pairs = _downsample(pairs, scale, 1.4)
    h = np.zeros_like(coarse_pairs)
    _refine(coarse_pairs, shifts / scale, h, 4, _CAMERA_SETTINGS)
    return h


def _estimate_camera_motion(
    pair: np.ndarray, shift: np.ndarray, h: np.ndarray, n_refits: int
) -> _CameraMotion | None:
    """Alternately fit the camera model and the flow, from ``h`` of `_estimate_initial_flows`.

    Return None if camera motion does not explain the flow. That is decided before the ``n_refits``
    extra fits, so it does not depend on the preset.
    """
    scale = _compute_camera_scale(pair)
    coarse_pair, fine_pair = _downsample(pair, 2 * scale, 1.4), _downsample_for_camera(pair)
    coarse_shift, fine_shift = shift / (2 * scale), shift / scale
    for trial_degree in 1, 1, camera_model.MAX_DEGREE:
        _refine_with_camera(coarse_pair, coarse_shift, h, 2, _CAMERA_SETTINGS, trial_degree)
    h = _upsample_flow(h, fine_pair.shape[2:], 2)
    for _ in range(2):
        _refine_with_camera(fine_pair, fine_shift, h, 2, _CAMERA_SETTINGS, camera_model.MAX_DEGREE)
    if (degree := camera_model.select_degree(h[0])) is None:
        return None
    for _ in range(n_refits):
        _refine_with_camera(fine_pair, fine_shift, h, 2, _CAMERA_SETTINGS, degree)
    return _CameraMotion(_upsample_flow(h, pair.shape[2:], scale), degree)


def activations_to_flow(h: np.ndarray, shape: tuple[int, ...], preset: Preset) -> np.ndarray:
    """Reconstruct the flow (N, H, W, 2) from ``h``, whose border is replicated."""
    flow = convolve_activations(h, preset.settings.side_tap, preset.stride)
    if preset.stride > 1:
        flow = _resample(flow, shape, 1 / preset.stride)
    return np.stack([flow[:, 0], flow[:, 1]], -1)


def make_pattern(preset: Preset) -> np.ndarray:
    """Return the pattern, at full resolution, that `activations_to_flow` convolves with."""
    side_tap = preset.settings.side_tap
    taps = np.zeros(2 * preset.stride + 1)
    taps[:: preset.stride] = side_tap, 1 - 2 * side_tap, side_tap
    taps = np.convolve(taps, np.bartlett(2 * preset.stride + 1)[1:-1])
    return (np.outer(taps, taps) * preset.stride).astype(np.float32)
