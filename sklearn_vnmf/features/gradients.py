"""Image gradients and orientation binning."""

import numpy as np

from .difference_kernels import compute_central_differences


def compute_spatial_derivatives(fields: np.ndarray) -> np.ndarray:
    """Filter each channel of (N, H, W, C) along x and along y (5.1, 5.2), as 2 C channels."""
    derivatives = compute_central_differences(np.require(fields, np.float32, ["C", "W"]))
    return derivatives.reshape(*fields.shape[:3], -1)


def compute_gradient_magnitude(frames: np.ndarray) -> np.ndarray:
    """Return the gradient magnitude of frames (N, H, W), by equation 5.3."""
    dx, dy = np.moveaxis(compute_spatial_derivatives(frames[..., None]), -1, 0)
    return np.sqrt(dx * dx + dy * dy)


def compute_orientation_maps(dx: np.ndarray, dy: np.ndarray, n_bins: int) -> np.ndarray:
    """Assign each vector's magnitude to its nearest orientation bin, on a new last axis (5.3.3)."""
    bins = np.rint(np.arctan2(dy, dx) * (n_bins / (2 * np.pi))).astype(np.intp) % n_bins
    maps = np.zeros((*dx.shape, n_bins), np.float32)
    np.put_along_axis(maps, bins[..., None], np.hypot(dx, dy)[..., None], -1)
    return maps
