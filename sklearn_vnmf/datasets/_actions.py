"""Simulated clips of people who walk, wave and jump."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state, check_scalar

from ._poses import ACTIONS
from ._rendering import add_sensor_noise, build_limbs, draw_limb, sample_subject


def make_actions(
    n_subjects: int = 8,
    *,
    actions: Sequence[str] | None = None,
    n_frames: int = 40,
    frame_shape: tuple[int, int] = (96, 128),
    fps: float = 25.0,
    noise: float = 0.005,
    return_flow: bool = False,
    random_state: Any = 0,
) -> tuple[Any, ...]:
    """Render textured, articulated figures: one clip for each subject and action.

    Subjects differ in body shape, clothing, speed, movement amplitude and background. Each clip has
    a random direction, position and initial phase, so that only the motion identifies the action.

    Parameters
    ----------
    n_subjects : int, default=8
        Number of people.
    actions : sequence of str, default=None
        A subset of "bend", "box", "jack", "jump", "run", "walk", "wave1" and "wave2". None is all.
    n_frames : int, default=40
        Number of frames in each clip.
    frame_shape : (int, int), default=(96, 128)
        Height and width. It changes the resolution, not the movements.
    fps : float, default=25.0
        Frames per second. It changes the sampling times, not the movements.
    noise : float, default=0.005
        Standard deviation of the Gaussian sensor noise, where white is 1.
    return_flow : bool, default=False
        Whether to return the ground-truth optical flow as well.
    random_state : int, RandomState instance or None, default=0
        Controls the subjects, their movements and the noise.

    Returns
    -------
    clips : list of uint8 arrays of shape (n_frames, height, width)
        The videos.
    y : ndarray of str
        Each clip's action.
    groups : ndarray of int
        Each clip's subject.
    flows : list of float32 arrays of shape (n_frames, height, width, 2)
        Only with ``return_flow``: (dx, dy) from each frame to the next, the last one repeated.

    See Also
    --------
    make_recordings : The same figures, performing a sequence of actions.

    Examples
    --------
    >>> from sklearn_vnmf.datasets import make_actions
    >>> clips, y, groups = make_actions(2, actions=["walk", "box"], n_frames=10)
    >>> clips[0].shape, y.tolist(), groups.tolist()
    ((10, 96, 128), ['walk', 'box', 'walk', 'box'], [0, 0, 1, 1])
    """
    names = list(ACTIONS if actions is None else actions)
    check_simulation_parameters(n_subjects, names, ACTIONS, frame_shape, fps, noise)
    check_scalar(n_frames, "n_frames", Integral, min_val=1)
    clips, flows = [], []
    times = np.arange(n_frames + 1) / fps
    for seed in check_random_state(random_state).randint(2**31, size=n_subjects):
        for name in names:
            video, flow = _render_action(name, seed, times, frame_shape, noise)
            clips.append(video)
            if return_flow:
                flow[-1] = flow[max(n_frames - 2, 0)]
                flows.append(np.stack([flow.real, flow.imag], -1))
    y, groups = np.tile(names, n_subjects), np.repeat(np.arange(n_subjects), len(names))
    return (clips, y, groups, flows) if return_flow else (clips, y, groups)


def check_simulation_parameters(
    n_subjects: int,
    actions: list[str],
    valid_actions: Iterable[str],
    frame_shape: tuple[int, int],
    fps: float,
    noise: float,
) -> None:
    """Validate the parameters that ``make_actions`` and ``make_recordings`` share."""
    valid_actions = list(valid_actions)
    if not actions or not set(actions) <= set(valid_actions):
        raise ValueError(f"actions must be a non-empty subset of {valid_actions}, got {actions!r}.")
    check_scalar(n_subjects, "n_subjects", Integral, min_val=1)
    check_scalar(min(frame_shape), "min(frame_shape)", Integral, min_val=8)
    check_scalar(fps, "fps", Real, min_val=0, include_boundaries="neither")
    check_scalar(noise, "noise", Real, min_val=0)


def _render_action(
    name: str, seed: int, times: np.ndarray, frame_shape: tuple[int, int], noise: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the frames at ``times[:-1]``, and the flow dx + i dy from each to the next."""
    subject, action = sample_subject(seed, frame_shape), ACTIONS[name]
    rng = np.random.RandomState([seed, list(ACTIONS).index(name)])
    cycles = (times - times[-1] / 2) * action.frequency * subject.speed * rng.uniform(0.93, 1.07)
    phase = 2 * np.pi * (cycles + rng.uniform())
    pose = action.compute_pose(phase, subject.amplitude * rng.uniform(0.93, 1.07))
    height, width = frame_shape
    scale = subject.height * min(height, 0.9 * width)
    direction = rng.choice([-1, 1])
    offset = rng.uniform(-1, 1) * (0.04 if pose.stride else 0.18)
    origin = width * (0.5 + offset) + 1j * height * rng.uniform(0.85, 0.94)

    def to_pixels(point: np.ndarray) -> np.ndarray:
        return origin + scale * (direction * (point.real + pose.stride * cycles) + 1j * point.imag)

    video = np.repeat(subject.background[None].astype(np.float32), len(times) - 1, axis=0)
    flow = np.zeros(video.shape, np.complex64)
    for limb in build_limbs(pose, subject.appearance, len(times)):
        draw_limb(limb.map_endpoints(to_pixels), scale, video, flow)
    return add_sensor_noise(video, noise, rng), flow
