"""Poses, as in ``Description``: arrays (T, S, 5) of the subject and then of its partners."""

import math

import numpy as np
from scipy import ndimage

from .._utils.sampling import compute_frame_rate
from ..clips.boxes import get_frame_bounds
from ..clips.clip import Clip

POSITION, HEADING, LENGTH, WIDTH = slice(0, 2), 2, 3, 4  # The indices along the last axis.
SMOOTHING_SECONDS = 0.2  # The standard deviation of the Gaussian that smooths a pose.
_TRUNCATION = 4  # The radius of that Gaussian, in standard deviations.


def get_given_poses(clip: Clip) -> np.ndarray | None:
    """Return the poses from the tracks of ``clip``, with NaN outside its region, or None."""
    if (tracks := clip.get_frame_tracks()) is None:
        return None
    poses = np.dstack([tracks.positions, tracks.headings, tracks.lengths, tracks.widths])
    poses = np.roll(poses, -tracks.get_subject_index(str(clip.subject)), 1)
    bounds = get_frame_bounds(clip)
    offsets = poses[..., POSITION] + 0.5 - bounds[:2]
    is_inside = ((offsets >= 0) & (offsets <= bounds[2:])).all(2)
    if np.isfinite(offsets[:, 0]).any() and not is_inside[:, 0].any():
        raise ValueError(
            f"All positions of the subject {clip.subject!r} of {clip.name} lie outside its frame "
            f"{bounds.tolist()}. Pass the tracks of this video and arena, in source pixels."
        )
    poses[~is_inside] = np.nan
    return poses


def interpolate_gaps(values: np.ndarray) -> np.ndarray:
    """Interpolate the NaN of a real or complex series linearly. Without a value, it is all 0."""
    known_indices = np.flatnonzero(np.isfinite(values))
    if not len(known_indices):
        return np.zeros_like(values)
    return np.interp(np.arange(len(values)), known_indices, values[known_indices])


def smooth_series(values: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Interpolate the gaps of a real or complex series, and smooth it."""
    sigma = SMOOTHING_SECONDS * compute_frame_rate(seconds)
    return ndimage.gaussian_filter1d(interpolate_gaps(values), sigma, mode="nearest")


def smooth_positions(positions: np.ndarray, fps: float) -> np.ndarray:
    """Interpolate the gaps of ``positions`` (T, 2), and smooth them without a lag at either end.

    The ends are extended by point reflection, so the results of consecutive parts join.
    """
    sigma = SMOOTHING_SECONDS * fps
    radius = math.ceil(_TRUNCATION * sigma)
    filled = np.column_stack(list(map(interpolate_gaps, positions.T)))
    padded = np.pad(filled, ((radius, radius), (0, 0)), "reflect", reflect_type="odd")
    return ndimage.gaussian_filter1d(padded, sigma, 0, radius=radius)[radius:-radius]


def smooth_headings(headings: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Interpolate and smooth headings in degrees, as unit vectors."""
    return np.angle(smooth_series(np.exp(1j * np.radians(headings)), seconds), deg=True)


def compute_median_length(poses: np.ndarray) -> float:
    """Return the median body length in ``poses`` of any shape, or NaN if there is none."""
    lengths = poses[..., LENGTH]
    return float(np.median(lengths[lengths > 0])) if (lengths > 0).any() else np.nan
