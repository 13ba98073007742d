"""Features of poses (T, S, 5) that are invariant to the position, heading and size of the subject.

Vectors are complex numbers x + iy. Since y is down, a positive angle is clockwise on the screen.
Rates are in body lengths or radians per second, and are compressed by arcsinh, so that a jump of
the tracker does not dominate them.
"""

import numpy as np
from scipy import ndimage

from .._utils.sampling import compute_frame_rate
from ..tracking.poses import (
    HEADING,
    LENGTH,
    POSITION,
    WIDTH,
    compute_median_length,
    interpolate_gaps,
)

_SMOOTHING_SECONDS = 0.1  # The standard deviation of the Gaussian that smooths derivatives.


def _compute_rate(increments: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Return the smoothed derivative (T,) from the T - 1 ``increments``. NaN is interpolated.

    It is a forward difference, since a frame stands for the time until the next one.
    """
    if len(seconds) < 2:
        return np.zeros(1, increments.dtype)
    rates = np.pad(interpolate_gaps(increments / np.diff(seconds)), (0, 1), "edge")
    sigma = _SMOOTHING_SECONDS * compute_frame_rate(seconds)
    return ndimage.gaussian_filter1d(rates, sigma, mode="nearest")


def _get_vectors(poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions in the subject's body lengths, and the unit heading vectors, (T, S)."""
    body_length = np.nan_to_num(compute_median_length(poses[:, 0]), nan=1.0)
    positions = poses[..., POSITION] @ (1, 1j) / body_length
    return positions, np.exp(1j * np.radians(poses[..., HEADING]))


def compute_kinematic_features(poses: np.ndarray, seconds: np.ndarray) -> list[np.ndarray]:
    """Return the three pairs of features (T, 2) that ``Kinematics`` lists."""
    positions, headings = (vectors[:, 0] for vectors in _get_vectors(poses))
    velocity = _compute_rate(np.diff(positions), seconds)
    body_velocity = velocity * interpolate_gaps(headings).conj()
    # The turn of the axis, so that a swap of head and tail is not a rotation.
    turns = np.angle((headings[1:] * headings[:-1].conj()) ** 2) / 2
    angular_velocity = _compute_rate(turns, seconds)
    sizes = poses[:, 0, [LENGTH, WIDTH]]
    log_length, log_width = np.log(np.where(sizes > 0, sizes, np.nan)).T
    elongation = interpolate_gaps(log_length - log_width)
    relative_length = interpolate_gaps(log_length - np.log(compute_median_length(poses[:, 0])))
    return [
        np.arcsinh(np.column_stack([np.abs(velocity), angular_velocity])),
        np.arcsinh(np.column_stack([body_velocity.real, body_velocity.imag])),
        np.column_stack([elongation, relative_length]),
    ]


def compute_partner_features(poses: np.ndarray, seconds: np.ndarray) -> np.ndarray:
    """Return the features (T, 12) of the nearest visible partner; all 0 where there is none."""
    features, distances = np.zeros((len(poses), 12)), np.full(len(poses), np.inf)
    positions, headings = _get_vectors(poses)
    headings = np.nan_to_num(headings)
    position, heading = interpolate_gaps(positions[:, 0]), headings[:, 0]
    velocity = _compute_rate(np.diff(position), seconds)
    for index in range(1, poses.shape[1]):
        offset = positions[:, index] - position
        is_nearest = np.abs(offset) < distances
        distances[is_nearest] = np.abs(offset[is_nearest])
        velocities = velocity, _compute_rate(np.diff(positions[:, index]), seconds)
        relations = _describe_pair(offset, heading, headings[:, index], *velocities)
        features[is_nearest] = relations[is_nearest]
    return features


def _describe_pair(
    offset: np.ndarray,
    heading: np.ndarray,
    partner_heading: np.ndarray,
    velocity: np.ndarray,
    partner_velocity: np.ndarray,
) -> np.ndarray:
    """Return the features of the partner at ``offset``. Angles fade with the distance."""
    head_offset = offset - heading / 2
    offsets = offset, head_offset + partner_heading / 2, head_offset - partner_heading / 2
    proximities = 1 / (1 + np.abs(offsets))
    direction = np.exp(1j * np.angle(offset))
    angles = np.sqrt(proximities[0]) * np.array(
        [
            direction * heading.conj(),
            -direction * partner_heading.conj(),
            partner_heading * heading.conj(),
        ]
    )
    speeds = [
        (velocity * direction.conj()).real,
        -(partner_velocity * direction.conj()).real,
        np.abs(partner_velocity),
    ]
    return np.column_stack([*proximities, *angles.real, *angles.imag, *np.arcsinh(speeds)])
