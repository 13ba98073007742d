"""The position and size of the subject, from its motion evidence in thumbnails."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from .localization_kernels import find_mode, regress_locally

_TAIL_FRACTION = 0.01  # Fraction of the evidence that may lie outside the subject, on each side.

# These were tuned on the data sets of docs/accuracy.md.
_ACTION_LENGTH_IN_STDS = 4.8  # Side of the action region, in standard deviations of its motion.
_BANDWIDTH_IN_STDS = 2.0  # Sigma of the mean shift kernel, in the same unit.
# Over this range of its length relative to that of all motion, the region grows to cover it all.
_EXPANSION_RANGE = 0.7, 1.0
# A subject travels if it covers _MIN_TRAVEL times its length, and one of the next four holds.
_MIN_TRAVEL = 0.7
_MIN_ELONGATION = 0.4  # The standard deviation of its motion, relative to its length.
_LONG_TRAVEL = 3  # The distance, relative to its length.
_MIN_CORRELATION = 0.97  # The correlation of its position with time.
_MIN_SHORT_CORRELATION = 0.995  # The same within one length, where a punch is almost as linear.


class AxisTrack(NamedTuple):
    """The subject's track along one axis."""

    centres: np.ndarray  #: (P,)
    length: float


def smooth_local_linear(values: np.ndarray, weights: np.ndarray, sigma: float) -> np.ndarray:
    """Smooth a series by weighted local linear regression with a Gaussian kernel of ``sigma``.

    Unlike a moving average, this preserves a constant velocity up to both ends. Values of
    negligible weight are replaced by interpolation.
    """
    t = np.arange(len(values), dtype=float)
    min_weight = 0.05 * weights.max()
    is_known = weights > min_weight
    values = np.interp(t, t[is_known], values[is_known])
    return regress_locally(values, np.maximum(weights, min_weight, dtype=float), float(sigma))


def _find_support(profile: np.ndarray) -> tuple[float, float]:
    """Return the centre and the length of the interval between a profile's tail quantiles."""
    cumulative = profile.cumsum() / profile.sum()
    low, high = cumulative.searchsorted((_TAIL_FRACTION, 1 - _TAIL_FRACTION)).tolist()
    return (low + high + 1) / 2, high + 1 - low


def _track_axis(profiles: np.ndarray, sigma: float) -> AxisTrack:
    """Track the centroid of ``profiles`` (P, L), and measure their support around it."""
    axis_length = profiles.shape[1]
    weights, positions = profiles.sum(1), np.arange(axis_length)
    centroids = profiles @ positions / np.maximum(weights, 1e-9)
    centroids = np.clip(smooth_local_linear(centroids, weights, sigma), 0, axis_length - 1)
    offsets = np.rint(positions - centroids[:, None]).astype(int) + axis_length
    centre, length = _find_support(np.bincount(offsets.ravel(), profiles.ravel()))
    return AxisTrack(centroids + centre - axis_length, length)


def track_centroid(evidence: np.ndarray, sigma: float) -> list[AxisTrack]:
    """Return the x and y tracks of ``evidence`` (P, H, W), smoothed over ``sigma`` frames."""
    projections = np.einsum("tyx->tx", evidence), np.einsum("tyx->ty", evidence)
    return [_track_axis(profiles, sigma) for profiles in projections]


def combine_axis_tracks(
    tracks: list[AxisTrack],
    is_travelling: list[bool],
    mean_evidence: np.ndarray,
    body_mask: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the subject's centre (x, y) in each frame, and its (width, height).

    Along an axis on which it is not travelling, the subject spans ``mean_evidence``. If it travels
    along neither, it also spans ``body_mask``.
    """
    occupancy = np.sqrt(mean_evidence / mean_evidence.max())
    if body_mask is not None and not any(is_travelling):
        occupancy = np.maximum(occupancy, 0.5 * body_mask)
    centres = np.column_stack([track.centres for track in tracks])
    size = np.array([track.length for track in tracks])
    for axis in (0, 1):
        if not is_travelling[axis]:
            centres[:, axis], size[axis] = _find_support(occupancy.sum(axis))
    return centres, size


def _find_motion_mode(mean_evidence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and the standard deviations (x, y) of the dominant motion, by mean shift.

    The evidence is squared, so that a waving hand outweighs the sway of the body.
    """
    density = ndimage.gaussian_filter(mean_evidence, 1.5).astype(float) ** 2
    centre_x, centre_y, std_x, std_y = find_mode(density, _BANDWIDTH_IN_STDS)
    return np.array([centre_x, centre_y]), np.array([std_x, std_y])


def _find_action_region(
    mean_evidence: np.ndarray, mode: np.ndarray, std: float
) -> tuple[np.ndarray, float]:
    """Return the centre and side of a square at ``mode``, or around all motion if that is close."""
    length = _ACTION_LENGTH_IN_STDS * std
    supports = [_find_support(mean_evidence.sum(axis)) for axis in (0, 1)]
    full_centre, full_size = np.transpose(supports)
    expansion = np.interp(length / full_size.max(), _EXPANSION_RANGE, (0, 1))
    return mode + expansion * (full_centre - mode), length + expansion * (full_size.max() - length)


def _is_travelling(track: AxisTrack, subject_length: float, motion_std: float) -> bool:
    """Distinguish locomotion from a hand that is raised and then waves at one position."""
    distance = np.ptp(track.centres) / subject_length
    if distance < _MIN_TRAVEL:
        return False
    is_elongated = motion_std > _MIN_ELONGATION * track.length
    correlation = abs(np.corrcoef(track.centres, np.arange(len(track.centres)))[0, 1])
    is_linear = correlation > (_MIN_CORRELATION if distance > 1 else _MIN_SHORT_CORRELATION)
    return bool(is_elongated or is_linear or distance > _LONG_TRAVEL)


def localize_subject(
    evidence: np.ndarray, body_mask: np.ndarray | None, sigma: float, min_length: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the subject's centre (x, y) in each frame of ``evidence``, and its (width, height).

    A travelling subject is tracked on a path smoothed over ``sigma`` frames. A stationary one
    includes ``body_mask`` if that is given. Otherwise it is the square around the dominant motion,
    with a side of at least ``min_length``.
    """
    tracks = track_centroid(evidence, sigma)
    subject_length = max(track.length for track in tracks)
    mean_evidence = evidence.mean(0)
    mode, stds = _find_motion_mode(mean_evidence)
    is_travelling = [
        _is_travelling(track, subject_length, std) for track, std in zip(tracks, stds, strict=True)
    ]
    if body_mask is None and not any(is_travelling):
        centre, length = _find_action_region(mean_evidence, mode, stds.max())
        return np.tile(centre, (len(evidence), 1)), np.full(2, max(length, min_length))
    return combine_axis_tracks(tracks, is_travelling, mean_evidence, body_mask)


def localize_from_boxes(boxes: np.ndarray, sigma: float) -> tuple[np.ndarray, np.ndarray]:
    """Return centres and a size as ``localize_subject`` does, from boxes (x, y, width, height).

    Boxes that contain NaN are unknown, and are interpolated.
    """
    is_known = ~np.isnan(boxes).any(1)
    box_centres = boxes[:, :2] + boxes[:, 2:] / 2
    centres = [smooth_local_linear(series, is_known * 1.0, sigma) for series in box_centres.T]
    return np.column_stack(centres), np.quantile(boxes[is_known, 2:], 0.9, axis=0)
