"""Geometry of crop windows, and compensation of optical flow for their motion.

A track holds each frame's window (x, y, width, height) in the source. None is a fixed window.
"""

import numpy as np

from .._utils.resampling import resample_images

# These two apply to windows with ``snap_to_frame``.
_MIN_SIDE = 0.15  # Fraction of the frame's shorter side.
_SNAP_THRESHOLD = 0.6  # Fraction of the frame's longer side; a larger window is the whole frame.
_N_TRANSITION_FRAMES = 10


def _get_next_windows(track: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return track[np.minimum(indices + 1, len(track) - 1)]


def compute_window_displacement(
    track: np.ndarray | None, indices: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """Return the window centre's shift to the next frame, in pixels of a crop of ``shape``."""
    if track is None:
        return np.zeros((len(indices), 2))
    next_windows = _get_next_windows(track, indices)
    change = next_windows - track[indices]
    return (change[:, :2] + change[:, 2:] / 2) / next_windows[:, 2:] * shape[::-1]


def rotate_vectors(vectors: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Rotate image vectors (N, 2) anticlockwise by ``angles`` in degrees, as ``rotate_frames``."""
    rotated = vectors @ (1, 1j) * np.exp(-1j * np.radians(angles))
    return np.column_stack([rotated.real, rotated.imag])


def compensate_window_shift(pairs: np.ndarray, displacements: np.ndarray) -> np.ndarray:
    """Undo the window's displacement in the second frame of each pair, in place."""
    for i in np.flatnonzero(displacements.any(1)):
        origin = tuple(-displacements[i])
        pairs[i, 1:] = resample_images(pairs[i, 1:], pairs.shape[2:], origin, (1, 1))
    return pairs


def compensate_window_zoom(flow: np.ndarray, track: np.ndarray | None, indices: np.ndarray) -> None:
    """Remove the effect of the window's size changes from ``flow`` (N, H, W, 2), in place."""
    if track is None:
        return
    zoom = _get_next_windows(track, indices)[:, 2:] / track[indices, 2:]
    for i in np.flatnonzero((zoom != 1).any(1)):
        y, x = (np.arange(length) - (length - 1) / 2 for length in flow.shape[1:3])
        flow[i] = zoom[i] * flow[i] + (zoom[i] - 1) * np.stack(np.meshgrid(x, y), -1)


def make_full_frame_track(frame_size: np.ndarray, n_frames: int) -> np.ndarray:
    """Return the track whose every window is the whole frame of (width, height)."""
    return np.tile([0.0, 0.0, *frame_size], (n_frames, 1))


def make_square_track(
    centres: np.ndarray,
    subject_size: np.ndarray,
    frame_size: np.ndarray,
    margin: float,
    snap_to_frame: bool,
) -> np.ndarray:
    """Return the track of a square window around ``centres``. Sizes are (width, height).

    With ``snap_to_frame``, a side that would cover most of the frame covers all of it and is fixed.
    A window whose ``margin`` alone would cover the frame is the whole frame in either case.
    """
    side = subject_size.max() * (1 + 2 * margin)
    spans_frame = np.full(2, subject_size.max() * margin >= frame_size.max())
    if snap_to_frame:
        side = max(side, _MIN_SIDE * frame_size.min())
        spans_frame = (side > _SNAP_THRESHOLD * frame_size.max()) | (side > frame_size)
    window_size = np.where(spans_frame, frame_size, min(side, frame_size.max()))
    corners = np.where(spans_frame, 0, centres - window_size / 2)
    return np.column_stack([corners, np.broadcast_to(window_size, corners.shape)])


def clamp_track(track: np.ndarray, frame_size: np.ndarray) -> np.ndarray:
    """Move a window into the frame along each axis on which it is fixed; centre a larger one."""
    corners, sizes = track[:, :2], track[:, 2:]
    max_corners = frame_size - sizes
    is_fixed = np.ptp(corners, axis=0) < 1e-6
    clamped = np.where(is_fixed, np.clip(corners, 0, np.abs(max_corners)), corners)
    return np.column_stack([np.where(max_corners > 0, clamped, max_corners / 2), sizes])


def has_overlap(a: np.ndarray, b: np.ndarray) -> bool:
    """Return whether the windows ``a`` and ``b`` intersect."""
    return bool(np.all((a[:2] < b[:2] + b[2:]) & (b[:2] < a[:2] + a[2:])))


def blend_track_start(track: np.ndarray, previous_window: np.ndarray) -> np.ndarray:
    """Interpolate linearly from ``previous_window`` into the first frames of ``track``."""
    weights = np.maximum(1 - np.arange(1, len(track) + 1) / _N_TRANSITION_FRAMES, 0)[:, None]
    return track + weights * (previous_window - track[0])
