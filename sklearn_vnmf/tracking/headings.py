"""Discrimination of head and tail, by the direction of travel and the asymmetry of the body."""

import numpy as np
from scipy import ndimage
from sklearn.linear_model import ridge_regression

from .body_kernels import ANGLE, ASYMMETRY, LENGTH, TAIL, WIDTH, decode_signs

_VELOCITY_SECONDS = 0.1  # The standard deviation of the Gaussian that smooths the velocity.
_FULL_SPEED = 1.0  # Body lengths per second at which the direction of travel counts fully.
_MIN_SPEED = 0.1  # A lower speed is jitter.
_FLIP_SECONDS = 5.0  # Reversing an elongated body costs this duration of full evidence.
_MIN_ELONGATION = 0.3  # Length over width, minus 1, of a body whose axis is reliable.
_MIN_RELIABILITY = 0.15
_CONTACT_WEIGHT = 0.15
_COSINE_POWER = 3  # Odd. A jump of the axis says little about which end has followed the head.
_RIDGE = 0.05
_TRAINING_ROUNDS = 3
_MIN_LABEL_WEIGHT = 0.05  # Of a frame at rest.
_TAIL_PRIOR = 0.4  # The initial evidence of a thin structure beyond one end of the body.


def _compute_forward_speeds(frames: np.ndarray, bodies: np.ndarray, fps: float) -> np.ndarray:
    """Return the velocity along the major axis, in body lengths per second."""
    steps = np.diff(bodies[:, :2], axis=0, append=bodies[-1:, :2]) / np.median(bodies[:, LENGTH])
    steps[(np.diff(frames, append=0) != 1) | (np.hypot(*steps.T) > 1)] = 0
    velocities = fps * ndimage.gaussian_filter1d(steps, _VELOCITY_SECONDS * fps, axis=0)
    return velocities[:, 0] * np.cos(bodies[:, ANGLE]) + velocities[:, 1] * np.sin(bodies[:, ANGLE])


def estimate_headings(
    frames: np.ndarray, bodies: np.ndarray, fps: float, is_touching: np.ndarray | bool = False
) -> np.ndarray:
    """Return the heading in degrees of one subject's ``bodies`` at the ascending ``frames``.

    A Viterbi pass chooses an end of the major axis in each frame. Its evidence is the direction of
    travel, and a ridge regression from the body's asymmetry, which is trained on that direction
    and then on the pass's own result. The regression decides while the subject rests. The shape
    counts little in the frames in which the subject ``is_touching`` another.
    """
    if len(frames) == 0:
        return np.empty(0)
    angles = bodies[:, ANGLE].astype(float)
    speeds = _compute_forward_speeds(frames, bodies, fps)
    travel = np.sign(speeds) * np.interp(np.abs(speeds), (_MIN_SPEED, _FULL_SPEED), (0, 1))
    elongations = bodies[:, LENGTH] / bodies[:, WIDTH] - 1
    typical_elongation = max(np.median(elongations), _MIN_ELONGATION)
    reliabilities = np.square(np.clip(elongations / typical_elongation, _MIN_RELIABILITY, 1))
    shape_weights = np.where(is_touching, _CONTACT_WEIGHT, np.ones(len(frames)))
    reliabilities *= np.square(shape_weights)
    couplings = np.cos(np.diff(angles)) ** _COSINE_POWER * np.minimum(
        reliabilities[1:], reliabilities[:-1]
    )
    couplings *= _FLIP_SECONDS * fps / np.diff(frames)
    features = bodies[:, ASYMMETRY] / np.sqrt(np.mean(np.square(bodies[:, ASYMMETRY])) + 1e-12)
    features *= shape_weights[:, None]
    tails = shape_weights * bodies[:, TAIL].sum(1)
    tails /= np.sqrt(np.mean(np.square(tails))) + 1e-12
    signs = decode_signs(travel - _TAIL_PRIOR * np.clip(tails, -1, 1), couplings)
    weights = np.abs(travel) + _MIN_LABEL_WEIGHT
    for _ in range(_TRAINING_ROUNDS):
        coefficients = ridge_regression(
            features, signs, _RIDGE * (weights.sum() + fps), sample_weight=weights
        )
        signs = decode_signs(travel + np.clip(features @ coefficients, -1, 1), couplings)
    return (np.degrees(angles) + 180 * (signs < 0)) % 360
