"""Patch matching for large displacements of fine texture, which coarse pyramid levels lose.

Such texture is typically the ground under a camera that moves quickly. A frame pair has shape
(2, H, W), and a flow (2, H, W), with dx first.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from .._utils.simd import LANES
from .camera_model import MAX_DEGREE, fit_polynomial_flow
from .matching_kernel import ROWS_PER_BLOCK, find_best_patches

# These were tuned on the Sintel pair, and on seeds 1 and 2 of benchmarks/flow_cases.py.
GRID_STEP = 6  #: Pixels between the matched patches.
_PATCH_SHAPE = 4, 11  # The ground's flow varies mostly with the row, so patches are wide.
_SEARCH_RADII = 0.25, 0.45  # Along y and x, relative to the shorter side.
_SUPPORT_RADIUS, _MIN_SUPPORT = 2, 4  # In grid points; the number of neighbours that must agree.
_TOLERANCE, _MAX_SLOPE = 1.5, 0.4  # Of the difference between two matches: pixels, and per pixel.
_INTERPOLATION_SIGMA, _MODEL_WEIGHT = 0.8, 0.03  # In grid points; that of a match is 1.
_MIN_CORRELATION = 0.8  # Correct flow gives about 0.9, and flow that misses the ground 0.6.
_FUSION_SIGMA = 5  # In units of two pixels.
_FUSION_MARGIN = 0.02  # The minimum increase in local correlation.


def normalize_texture(pair: np.ndarray) -> np.ndarray:
    """Return the frames with a local mean of 0 and a local variance of 1, without shadows."""
    detail = pair - ndimage.uniform_filter(pair, 5, axes=(1, 2))
    variance = ndimage.uniform_filter(np.square(detail), 7, axes=(1, 2))
    return detail / np.sqrt(np.maximum(variance, 0) + 1e-6)


def match_patches(textures: np.ndarray) -> np.ndarray:
    """Return the displacement of highest cross-correlation at every ``GRID_STEP``-th pixel."""
    shape = textures.shape[1:]
    # Patches are centred on their pixel, and the kernel reads whole blocks beyond the frame.
    margins = zip(_PATCH_SHAPE, (ROWS_PER_BLOCK, LANES), strict=True)
    padding = [(size // 2, size // 2 + block_size) for size, block_size in margins]
    first, second = np.pad(textures, [(0, 0), *padding])
    energies = ndimage.uniform_filter(np.square(second), _PATCH_SHAPE)
    energies = energies[padding[0][0] :, padding[1][0] :]
    inverse_norms = 1 / np.sqrt(np.maximum(energies, 0) + 1e-6)

    points = np.mgrid[: shape[0] : GRID_STEP, : shape[1] : GRID_STEP]
    corners = points.reshape(2, -1).T
    patches = sliding_window_view(first, _PATCH_SHAPE)[*corners.T]
    radii = np.int_(np.multiply(_SEARCH_RADII, min(shape)))
    windows = np.hstack([np.maximum(corners - radii, 0), np.minimum(corners + radii + 1, shape)])
    indices = find_best_patches(patches, windows, second, inverse_norms)
    endpoints = np.reshape(np.unravel_index(indices, inverse_norms.shape), points.shape)
    return (endpoints - points)[::-1].astype(np.float32)


def find_supported_matches(matches: np.ndarray) -> np.ndarray:
    """Return the mask of the matches that agree with enough neighbours, which do so themselves."""
    window_shape = (2 * _SUPPORT_RADIUS + 1,) * 2
    padded = np.pad(matches[0] + 1j * matches[1], _SUPPORT_RADIUS, constant_values=np.inf)
    neighbours = sliding_window_view(padded, window_shape)
    differences = np.abs(neighbours - neighbours[..., _SUPPORT_RADIUS, _SUPPORT_RADIUS, None, None])
    distances = GRID_STEP * np.hypot(*(np.indices(window_shape) - _SUPPORT_RADIUS))
    agrees = (differences < _TOLERANCE + _MAX_SLOPE * distances) & (distances > 0)
    is_supported = np.ones(matches.shape[1:], bool)
    for _ in range(3):
        votes = agrees & sliding_window_view(np.pad(is_supported, _SUPPORT_RADIUS), window_shape)
        is_supported = votes.sum((2, 3)) >= _MIN_SUPPORT
    return is_supported


def interpolate_matches(matches: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    """Return a flow in grid steps that follows the valid matches, and a camera model elsewhere."""
    flow = matches / GRID_STEP
    model = fit_polynomial_flow(flow, MAX_DEGREE, is_valid)
    residuals = ndimage.gaussian_filter(
        is_valid * (flow - model), _INTERPOLATION_SIGMA, axes=(1, 2)
    )
    weights = ndimage.gaussian_filter(np.float32(is_valid), _INTERPOLATION_SIGMA)
    return model + residuals / (weights + _MODEL_WEIGHT)


def _warp_second_frame(textures: np.ndarray, flow: np.ndarray) -> np.ndarray:
    """Return the second frame at the endpoints of every second pixel's flow; NaN outside it."""
    pixels = np.mgrid[: flow.shape[1] : 2, : flow.shape[2] : 2]
    return ndimage.map_coordinates(textures[1], pixels + flow[::-1, ::2, ::2], order=1, cval=np.nan)


def is_misaligned(pair: np.ndarray, flow: np.ndarray) -> bool:
    """Return whether the textures of ``pair`` have a low correlation after warping by ``flow``."""
    textures = normalize_texture(pair)
    warped = _warp_second_frame(textures, flow)
    is_inside = np.isfinite(warped)
    first, second = textures[0, ::2, ::2][is_inside], warped[is_inside]
    return bool(first @ second < _MIN_CORRELATION * np.linalg.norm(first) * np.linalg.norm(second))


def find_better_pixels(
    textures: np.ndarray, flow: np.ndarray, other_flow: np.ndarray
) -> np.ndarray:
    """Return the mask of the regions whose textures ``flow`` aligns better than ``other_flow``."""
    difference = _warp_second_frame(textures, flow) - _warp_second_frame(textures, other_flow)
    gains = np.nan_to_num(textures[0, ::2, ::2] * difference)
    is_better = ndimage.gaussian_filter(gains, _FUSION_SIGMA, truncate=2) > _FUSION_MARGIN
    return is_better.repeat(2, 0).repeat(2, 1)[: flow.shape[1], : flow.shape[2]]
