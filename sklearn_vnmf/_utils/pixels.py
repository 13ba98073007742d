"""Colour, intensity range and resolution conversions of frames."""

import numpy as np

_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601, as in FFmpeg.


def get_white_level(dtype: np.dtype) -> float:
    """Return the value of white: the maximum for uint8 and uint16, otherwise 1."""
    return float(np.iinfo(dtype).max) if dtype.kind == "u" and dtype.itemsize <= 2 else 1.0


def compute_luma(rgb: np.ndarray) -> np.ndarray:
    """Return the float32 luma of an array whose last axis is RGB."""
    return rgb.astype(np.float32) @ _LUMA_WEIGHTS


def to_unit_grey(frames: np.ndarray) -> np.ndarray:
    """Convert frames (N, H, W) or (N, H, W, 1 or 3) to float32 (N, H, W) with white at 1."""
    white_level = get_white_level(frames.dtype)
    if frames.ndim == 4:
        frames = frames[..., 0] if frames.shape[3] == 1 else compute_luma(frames)
    return np.divide(frames, white_level, dtype=np.float32)


def to_unit_range(frames: np.ndarray) -> np.ndarray:
    """Convert frames to float32 with white at 1, keeping their channels."""
    return np.divide(frames, get_white_level(frames.dtype), dtype=np.float32)


def to_grey(frames: np.ndarray) -> np.ndarray:
    """Apply ``to_unit_grey``, except to uint8 grey frames, which the kernels read directly."""
    return frames if frames.dtype == np.uint8 and frames.ndim == 3 else to_unit_grey(frames)


def rescale_intensity(frames: np.ndarray, limits: tuple[float, float] | None = None) -> np.ndarray:
    """Map ``limits``, by default the minimum and maximum of ``frames``, linearly to 0 and 1."""
    low, high = map(float, limits or (frames.min(), frames.max()))
    return (frames - low) / (high - low or 1)


def to_uint8(frames: np.ndarray) -> np.ndarray:
    """Convert values in [0, 1] to uint8."""
    return np.rint(255 * np.clip(frames, 0, 1)).astype(np.uint8)


def downsample_image(image: np.ndarray, factor: int) -> np.ndarray:
    """Return the means of the complete square blocks of (H, W) or (H, W, 3), in the same dtype."""
    if factor == 1:
        return image
    height, width = image.shape[0] // factor * factor, image.shape[1] // factor * factor
    bands = image[:height, :width].reshape(-1, factor, width, *image.shape[2:])
    band_sums = bands.sum(1, np.result_type(image.dtype, np.float32))
    means = np.add.reduce([band_sums[:, column::factor] for column in range(factor)]) / factor**2
    return (means if image.dtype.kind == "f" else np.floor(means + 0.5)).astype(image.dtype)
