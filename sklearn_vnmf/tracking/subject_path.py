"""The path of a subject whose boxes or tracks are given, and the poses along it."""

import numpy as np

from .._utils.sampling import compute_frame_rate
from ..clips.boxes import DEFAULT_BODY_LENGTH, get_frame_bounds, get_frame_boxes
from ..clips.clip import Clip
from . import body_kernels
from .foreground import SubjectPath
from .headings import estimate_headings
from .localization import localize_from_boxes
from .poses import (
    HEADING,
    POSITION,
    SMOOTHING_SECONDS,
    WIDTH,
    compute_median_length,
    get_given_poses,
    smooth_series,
)

_BOX_MARGIN = 0.1  # On each side of a box, relative to its width or height.
_BODY_MARGIN = 0.25  # On each side of a body, relative to its length.


def get_subject_path(
    clip: Clip, frame_indices: np.ndarray, body_length: float | None = None
) -> SubjectPath | None:
    """Return the path of the clip's boxes or tracks at ``frame_indices``, or None without them.

    ``body_length``, relative to the longer side, is for tracks without lengths.
    """
    side = max(clip.shape[1:3])
    if (poses := get_given_poses(clip)) is not None:
        subject = poses[:, 0]
        centres = subject[:, POSITION] + 0.5 - get_frame_bounds(clip)[:2]
        centres = np.column_stack([smooth_series(series, clip.seconds()) for series in centres.T])
        default_length = (body_length or DEFAULT_BODY_LENGTH) * side
        length = np.nan_to_num(compute_median_length(subject), nan=default_length)
        extent = _compute_body_extent(subject, length) + 2 * _BODY_MARGIN * length
    elif (boxes := get_frame_boxes(clip)) is not None:
        sigma = SMOOTHING_SECONDS * compute_frame_rate(clip.seconds())
        centres, size = localize_from_boxes(boxes, sigma)
        length, extent = size.max(), (1 + 2 * _BOX_MARGIN) * size
    else:
        return None
    return SubjectPath(centres[frame_indices] / side, float(length / side), extent / side)


def _compute_body_extent(subject: np.ndarray, length: float) -> np.ndarray:
    """Return the width and the height that contain the body in nearly all of its poses (T, 5)."""
    angles = np.radians(subject[:, HEADING, None]) - (0, np.pi / 2)
    extents = np.hypot(length * np.cos(angles), subject[:, WIDTH, None] * np.sin(angles))
    extents = extents[np.isfinite(extents).all(1)]
    return np.quantile(extents, 0.95, axis=0) if len(extents) else np.full(2, length)


def _select_given_poses(clip: Clip, frame_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the poses (N, S, 5) of the clip's tracks, and a mask of the columns that they lack."""
    given_poses = get_given_poses(clip)
    if given_poses is None:
        return np.full((len(frame_indices), 1, 5), np.nan), np.ones(5, bool)
    poses = given_poses[frame_indices]
    is_missing = np.isnan(poses[:, 0]).all(0)
    is_missing[POSITION] = False
    return poses, is_missing


def has_complete_poses(clip: Clip, frame_indices: np.ndarray) -> bool:
    """Return whether the clip's tracks leave nothing for ``measure_bodies``."""
    _, is_missing = _select_given_poses(clip, frame_indices)
    return not is_missing.any()


def complete_poses(clip: Clip, frame_indices: np.ndarray, bodies: np.ndarray | None) -> np.ndarray:
    """Return the poses (N, S, 5) of the clip's tracks, completed from ``measure_bodies``."""
    poses, is_missing = _select_given_poses(clip, frame_indices)
    if bodies is None:
        return poses
    rows = np.flatnonzero(np.isfinite(bodies[:, body_kernels.AREA]))
    fps = compute_frame_rate(clip.seconds()[frame_indices])
    headings = np.full(len(bodies), np.nan)
    headings[rows] = estimate_headings(rows, bodies[rows], fps)
    origin, side = get_frame_bounds(clip)[:2], float(max(clip.shape[1:3]))
    positions = side * bodies[:, [body_kernels.X, body_kernels.Y]] - 0.5 + origin
    axes = side * bodies[:, [body_kernels.LENGTH, body_kernels.WIDTH]]
    poses[:, 0, is_missing] = np.column_stack([positions, headings, axes])[:, is_missing]
    return poses
