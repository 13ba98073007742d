"""Posture features from the image moments of the silhouette and of the moving region."""

import numpy as np

from ..tracking.foreground import MIN_AREA, Blobs, ForegroundMeasurements, smooth_centres

_SMOOTHING_SECONDS = 0.1


def compute_posture_features(
    measurements: ForegroundMeasurements, frame_centre: np.ndarray, fps: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rotation-invariant features (T, 30), and the oriented ones (T, 12)."""
    invariant, oriented = [], []
    for blobs in measurements.silhouette, measurements.motion:
        centres = smooth_centres(blobs, _SMOOTHING_SECONDS * fps) - frame_centre
        velocity = np.diff(centres, axis=0, prepend=centres[:1]) * fps
        distance = np.hypot(*centres.T)
        radial_velocity = np.diff(distance, prepend=distance[0]) * fps
        speed = np.hypot(*velocity.T)
        invariant += _compute_shape_features(blobs)
        invariant += [distance, np.sqrt(blobs.border_length), np.sqrt(speed)]
        invariant.append(np.tanh(5 * radial_velocity))
        extents = np.sqrt(np.maximum(blobs.covariance[:, :2], 0))
        oriented += [*centres.T, *np.tanh(5 * velocity.T), *extents.T]
    invariant += [*np.log(measurements.change_areas[:, :2] + MIN_AREA).T]
    invariant += [*np.sqrt(measurements.change_areas[:, 2:]).T]
    invariant += _compute_body_frame_features(measurements.silhouette, measurements.motion, fps)
    return np.column_stack(invariant), np.column_stack(oriented)


def _compute_shape_features(blobs: Blobs) -> list[np.ndarray]:
    """Return the area on two scales, the axes and their difference, the fill and the elongation."""
    major, minor = blobs.axes.T
    fill = blobs.area / (12 * major * minor + 0.01)
    elongation = np.log((major + 0.01) / (minor + 0.01))
    log_area = np.log(blobs.area + 5 * MIN_AREA)
    return [np.sqrt(blobs.area), log_area, major, minor, major - minor, fill, elongation]


def _compute_body_frame_features(silhouette: Blobs, motion: Blobs, fps: float) -> list[np.ndarray]:
    """Return the speed along and across the major axis, and the offset and share of the motion."""
    centres = smooth_centres(silhouette, _SMOOTHING_SECONDS * fps)
    velocity = np.diff(centres, axis=0, prepend=centres[:1]) @ (1, 1j) * fps
    xx, yy, xy = silhouette.covariance.T
    body_velocity = velocity * np.exp(-0.5j * np.arctan2(2 * xy, xx - yy))
    offset = np.hypot(*(smooth_centres(motion, _SMOOTHING_SECONDS * fps) - centres).T)
    moving_fraction = motion.area / (motion.area + silhouette.area + 10 * MIN_AREA)
    speeds = np.abs(body_velocity.real), np.abs(body_velocity.imag)
    return [*np.sqrt([*speeds, offset, moving_fraction])]
