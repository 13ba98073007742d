"""The joint angles of each simulated action, as functions of its phase.

Angles are in radians from vertically down, positive in the direction that the figure faces. For a
pair of limbs, row 0 is the far limb and row 1 the near limb. ``amplitude`` scales the movement.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

_SIDE_SIGNS = np.array([[-1.0], [1.0]])


class Pose(NamedTuple):
    """Joint angles over time. Angles broadcast to (2, frames); lengths are in body heights."""

    upper_arms: np.ndarray
    elbows: np.ndarray
    thighs: np.ndarray
    knees: np.ndarray
    lean: np.ndarray | float = 0.0
    lift: np.ndarray | float = 0.0
    stride: float = 0.0  #: The distance covered in one cycle.
    is_frontal: bool = False  #: Whether the figure is seen from the front instead of the side.


class Action(NamedTuple):
    """A periodic movement."""

    frequency: float  #: Cycles per second.
    compute_pose: Callable[[np.ndarray, float], Pose]  #: Takes the phase and the amplitude.


def _compute_raised_cosine(phase: np.ndarray) -> np.ndarray:
    return (1 - np.cos(phase)) / 2


def _compute_walk_pose(phase: np.ndarray, amplitude: float) -> Pose:
    swing = _SIDE_SIGNS * np.sin(phase) * amplitude
    return Pose(
        upper_arms=-0.4 * swing,
        elbows=0.3 - 0.15 * swing,
        thighs=0.1 + 0.4 * swing,
        knees=-0.1 - 0.8 * np.maximum(_SIDE_SIGNS * np.cos(phase + 0.4), 0) ** 2,
        lean=0.04,
        stride=0.72 * amplitude,
    )


def _compute_run_pose(phase: np.ndarray, amplitude: float) -> Pose:
    swing = _SIDE_SIGNS * np.sin(phase) * amplitude
    return Pose(
        upper_arms=-0.7 * swing,
        elbows=1.5 - 0.2 * swing,
        thighs=0.3 + 0.6 * swing,
        knees=-0.9 - 0.7 * _SIDE_SIGNS * np.cos(phase + 0.5),
        lean=0.2,
        lift=0.05 * np.sin(phase) ** 2,
        stride=0.95 * amplitude,
    )


def _compute_jump_pose(phase: np.ndarray, amplitude: float) -> Pose:
    crouch = _compute_raised_cosine(phase) ** 2 * amplitude
    return Pose(
        upper_arms=0.4 - 0.9 * crouch + 0.1 * _SIDE_SIGNS,
        elbows=np.full_like(phase, 0.4),
        thighs=crouch + 0.05 * _SIDE_SIGNS,
        knees=-1.7 * crouch,
        lean=0.5 * crouch,
        lift=0.12 * amplitude * np.maximum(np.cos(phase), 0) ** 1.5,
        stride=0.3,
    )


def _compute_jack_pose(phase: np.ndarray, amplitude: float) -> Pose:
    extension = _SIDE_SIGNS * (0.06 + _compute_raised_cosine(phase) * min(amplitude, 1.05))
    return Pose(
        upper_arms=2.3 * extension,
        elbows=0.4 * extension,
        thighs=0.33 * extension,
        knees=-0.1 * extension,
        lift=0.04 * np.sin(phase) ** 2,
        is_frontal=True,
    )


def _compute_wave_pose(is_raised: np.ndarray, phase: np.ndarray, amplitude: float) -> Pose:
    swing = np.sin(phase) * amplitude
    return Pose(
        upper_arms=_SIDE_SIGNS * (0.12 + is_raised * (1.9 + 0.45 * swing)),
        elbows=_SIDE_SIGNS * (0.05 + is_raised * (0.6 + 0.5 * swing)),
        thighs=0.07 * _SIDE_SIGNS,
        knees=-0.04 * _SIDE_SIGNS,
        lean=0.015 * swing,
        is_frontal=True,
    )


def _compute_bend_pose(phase: np.ndarray, amplitude: float) -> Pose:
    flexion = _compute_raised_cosine(phase) * amplitude
    return Pose(
        upper_arms=0.35 * flexion + 0.08 * _SIDE_SIGNS,
        elbows=np.full_like(phase, 0.2),
        thighs=0.35 * flexion + 0.06 * _SIDE_SIGNS,
        knees=-0.4 * flexion,
        lean=1.3 * flexion,
    )


def _compute_box_pose(phase: np.ndarray, amplitude: float) -> Pose:
    extension = np.maximum(_SIDE_SIGNS * np.sin(phase), 0) ** 2 * min(amplitude, 1.05)
    return Pose(
        upper_arms=0.45 + 1.1 * extension,
        elbows=2.1 - 2 * extension,
        thighs=0.1 + 0.22 * _SIDE_SIGNS,
        knees=np.full_like(phase, -0.2),
        lean=0.06 + 0.08 * extension.sum(0),
    )


ACTIONS = {
    "bend": Action(0.6, _compute_bend_pose),
    "box": Action(1.1, _compute_box_pose),
    "jack": Action(0.9, _compute_jack_pose),
    "jump": Action(1.2, _compute_jump_pose),
    "run": Action(1.3, _compute_run_pose),
    "walk": Action(0.9, _compute_walk_pose),
    "wave1": Action(1.1, partial(_compute_wave_pose, np.array([[0], [1]]))),
    "wave2": Action(1.1, partial(_compute_wave_pose, np.ones((2, 1)))),
}

STANDING_POSE = Pose(
    upper_arms=0.08 * _SIDE_SIGNS,
    elbows=np.full((2, 1), 0.15),
    thighs=0.05 + 0.06 * _SIDE_SIGNS,
    knees=np.full((2, 1), -0.1),
)
_CROUCHING_POSE = Pose(
    upper_arms=0.7 + 0.1 * _SIDE_SIGNS,
    elbows=np.full((2, 1), 0.6),
    thighs=1.3 + 0.08 * _SIDE_SIGNS,
    knees=np.full((2, 1), -2.0),
    lean=0.5,
)
#: Actions in which the figure does not move.
STATIC_ACTIONS = {"crouch": Action(0.0, lambda phase, amplitude: _CROUCHING_POSE)}
