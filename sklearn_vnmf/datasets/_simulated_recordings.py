"""Simulated recordings of people or animals that perform a sequence of actions."""

from collections.abc import Sequence
from numbers import Real
from operator import itemgetter
from typing import Any, Literal

import numpy as np
from scipy.integrate import cumulative_trapezoid
from sklearn.utils import check_random_state, check_scalar, gen_batches

from .._utils.limits import MAX_LOADED_BYTES
from ..clips.clip import Clip
from ..clips.tracks import Tracks
from ..timelines.segments import Timeline
from ._actions import check_simulation_parameters
from ._animal_motion import (
    SOCIAL_ACTIONS,
    SOLITARY_ACTIONS,
    sample_animal_timelines,
    simulate_trajectories,
)
from ._animal_rendering import build_animal, build_tracks, render_arena
from ._poses import ACTIONS, STANDING_POSE, STATIC_ACTIONS, Pose
from ._rendering import (
    FRAMES_PER_BATCH,
    Subject,
    add_sensor_noise,
    build_limbs,
    draw_limb,
    sample_subject,
)
from ._simulated_timelines import compute_blend_weights, sample_timeline

_ALL_ACTIONS = ACTIONS | STATIC_ACTIONS
_DEFAULT_PERSON_ACTIONS = "walk", "box", "jack", "crouch"
_ANIMAL_LENGTH = 0.22  # As a fraction of the shorter side of the frame.
_PAUSE_SECONDS = 1.0, 3.0
_SIGNAL_LABEL = "signal"
_SIGNAL_PAUSE_SECONDS = 4.0, 10.0
_JOINTS = "upper_arms", "elbows", "thighs", "knees", "lean", "lift"


def make_recordings(
    n_subjects: int = 4,
    *,
    view: Literal["side", "top"] = "side",
    paired: bool = False,
    actions: Sequence[str] | None = None,
    seconds: float = 40.0,
    pauses: bool = True,
    overlap: bool = False,
    frame_shape: tuple[int, int] = (96, 128),
    figure_scale: float = 1.0,
    fps: float = 10.0,
    noise: float = 0.005,
    return_tracks: bool = False,
    random_state: Any = 0,
) -> tuple[Any, ...]:
    """Render one continuous recording for each subject, with its ground-truth timeline.

    The subjects perform the actions in random order, for 2 to 5 seconds each. In the side view,
    they are the figures of :func:`make_actions`, and reverse direction at the edges of the frame.
    In the top view, they are mouse-like animals with a tail and a shadow, which differ in size and
    shade and move in any direction. The body length is about 0.22 of the frame's shorter side.

    Parameters
    ----------
    n_subjects : int, default=4
        Number of people or animals, and so of recordings.
    view : {"side", "top"}, default="side"
        People from the side, or animals from above.
    paired : bool, default=False
        Whether each two consecutive subjects share a video. It requires ``view="top"`` and an even
        ``n_subjects``.
    actions : sequence of str, default=None
        In the side view, a subset of the actions of :func:`make_actions` and "crouch", which is a
        static pose; None is "walk", "box", "jack" and "crouch". In the top view, a subset of "run",
        "turn" (on the spot), "groom", "rear" and, with ``paired``, "follow" and "sniff"; None is
        all. Social bouts take 4 to 7 seconds. A followed partner has the label "run". A sniffed
        partner rests, and the time until the animals touch has the label "approach".
    seconds : float, default=40.0
        Duration of each recording.
    pauses : bool, default=True
        Whether a subject rests for 1 to 3 seconds between bouts. Pauses are background.
    overlap : bool, default=False
        Whether to add bouts of "signal", an overhead wave of one arm, that overlap the others.
        Ignored in the top view.
    frame_shape : (int, int), default=(96, 128)
        Height and width.
    figure_scale : float, default=1.0
        Scale factor of a subject's size, from 0.05 to 1.
    fps : float, default=10.0
        Frames per second.
    noise : float, default=0.005
        Standard deviation of the Gaussian sensor noise, where white is 1.
    return_tracks : bool, default=False
        Whether to return the ground-truth tracks as well. It requires ``view="top"``.
    random_state : int, RandomState instance or None, default=0
        Controls the subjects, their timelines and the noise.

    Returns
    -------
    recordings : list of Clip
        Each has a uint8 array as its ``source``, and the frame rate ``fps``. With ``paired``, it
        also has the ground-truth ``tracks``, and the ``subject`` "mouse1" or "mouse2".
    timelines : list of lists of Segment
        Each recording's bouts.
    groups : ndarray of int
        The index of each recording's video, which the subjects of a pair share.
    tracks : list of Tracks
        Only with ``return_tracks``: the tracks of all subjects in each recording's video.

    See Also
    --------
    load_recordings : Loads annotated recordings in the same format.

    Examples
    --------
    >>> from sklearn_vnmf.datasets import make_recordings
    >>> recordings, timelines, groups = make_recordings(1, actions=["box"], seconds=5)
    >>> recordings[0].shape, timelines[0][0].label
    ((50, 96, 128), 'box')
    >>> recordings, timelines, groups = make_recordings(4, view="top", paired=True, seconds=2)
    >>> [clip.subject for clip in recordings], groups.tolist()
    (['mouse1', 'mouse2', 'mouse1', 'mouse2'], [0, 0, 1, 1])
    """
    if view == "top":
        valid_actions = default_actions = SOLITARY_ACTIONS + (SOCIAL_ACTIONS if paired else ())
    elif view != "side":
        raise ValueError(f"view must be 'side' or 'top', got {view!r}.")
    elif paired or return_tracks:
        raise ValueError(f"paired=True and return_tracks=True require view='top', got {view=}.")
    else:
        valid_actions, default_actions = tuple(_ALL_ACTIONS), _DEFAULT_PERSON_ACTIONS
    names = list(default_actions if actions is None else actions)
    check_simulation_parameters(n_subjects, names, valid_actions, frame_shape, fps, noise)
    subjects_per_video = 2 if paired else 1
    if n_subjects % subjects_per_video:
        raise ValueError(f"paired=True requires an even n_subjects, got {n_subjects}.")
    video_count = n_subjects // subjects_per_video
    check_scalar(seconds, "seconds", Real, min_val=0, include_boundaries="neither")
    check_scalar(figure_scale, "figure_scale", Real, min_val=0.05, max_val=1)
    if video_count * seconds * fps * np.prod(frame_shape) > MAX_LOADED_BYTES:
        raise ValueError(
            f"{n_subjects=}, {seconds=}, {fps=} and {frame_shape=} need more than "
            f"{MAX_LOADED_BYTES // 2**30} GiB."
        )
    n_frames = max(1, round(seconds * fps))
    times = np.arange(n_frames + 1) / fps
    pause_range = _PAUSE_SECONDS if pauses else (0, 0)
    recordings, timelines, tracks = [], [], []
    for seed in check_random_state(random_state).randint(2**31, size=video_count):
        rng = np.random.RandomState([seed, 0])
        if view == "side":
            timeline = sample_timeline(names, times[-1], pause_range, rng)
            if overlap:
                timeline += sample_timeline([_SIGNAL_LABEL], times[-1], _SIGNAL_PAUSE_SECONDS, rng)
            video = _render_recording(timeline, times, seed, frame_shape, figure_scale, noise)
            recordings.append(Clip(video, fps=fps))
            timelines.append(sorted(timeline))
        else:
            schedules = sample_animal_timelines(
                names, subjects_per_video, n_frames / fps, pause_range, rng
            )
            video, video_timelines, video_tracks = _render_animals(
                schedules, times[:-1], seed, frame_shape, figure_scale, noise
            )
            for subject in video_tracks.subjects:
                if paired:
                    recordings.append(Clip(video, fps=fps, tracks=video_tracks, subject=subject))
                else:
                    recordings.append(Clip(video, fps=fps))
                tracks.append(video_tracks)
            timelines += video_timelines
    groups = np.arange(n_subjects) // subjects_per_video
    return (
        (recordings, timelines, groups, tracks)
        if return_tracks
        else (recordings, timelines, groups)
    )


def _render_animals(
    timelines: list[Timeline],
    times: np.ndarray,
    seed: int,
    frame_shape: tuple[int, int],
    figure_scale: float,
    noise: float,
) -> tuple[np.ndarray, list[Timeline], Tracks]:
    """Return the uint8 frames at ``times``, the performed timelines, and the true tracks."""
    rng = np.random.RandomState([seed, 1])
    scale = figure_scale * _ANIMAL_LENGTH * min(frame_shape)
    arena_size = complex(frame_shape[1] - 1, frame_shape[0] - 1) / scale
    # Each animal of a pair is drawn from another half of each range, so that they always differ.
    sizes = rng.permutation([rng.uniform(0.88, 0.96), rng.uniform(1.04, 1.12)])
    grey_levels = rng.permutation([rng.uniform(0.08, 0.14), rng.uniform(0.2, 0.26)])
    trajectories = simulate_trajectories(timelines, times, arena_size, rng)
    animals = [
        build_animal(trajectory, times, scale, size, grey_level, rng)
        for trajectory, size, grey_level in zip(trajectories, sizes, grey_levels, strict=False)
    ]
    video = render_arena(animals, frame_shape, noise, rng)
    return video, [trajectory.timeline for trajectory in trajectories], build_tracks(animals, times)


def _pose_to_array(pose: Pose, n_frames: int) -> np.ndarray:
    """Return a pose as (joints, 2, frames), so that poses can be blended."""
    return np.array([np.broadcast_to(getattr(pose, joint), (2, n_frames)) for joint in _JOINTS])


def _blend_poses(
    timeline: Timeline, times: np.ndarray, subject: Subject
) -> tuple[Pose, np.ndarray]:
    """Return the pose at each time, and the cumulative distance in body heights."""

    def compute_pose(name: str) -> Pose:
        action = _ALL_ACTIONS[name]
        phase = 2 * np.pi * action.frequency * subject.speed * times
        return action.compute_pose(phase, subject.amplitude)

    standing_joints = _pose_to_array(STANDING_POSE, len(times))
    joints, velocity = standing_joints.copy(), np.zeros(len(times))
    for name in dict.fromkeys(bout.label for bout in timeline if bout.label != _SIGNAL_LABEL):
        pose, weights = compute_pose(name), compute_blend_weights(timeline, name, times)
        joints += weights * (_pose_to_array(pose, len(times)) - standing_joints)
        velocity += weights * pose.stride * _ALL_ACTIONS[name].frequency * subject.speed
    signal_joints = _pose_to_array(compute_pose("wave1"), len(times))
    signal_weights = compute_blend_weights(timeline, _SIGNAL_LABEL, times)
    near_arm = np.s_[:2, 1]
    joints[near_arm] += signal_weights * (signal_joints - joints)[near_arm]
    upper_arms, elbows, thighs, knees, lean, lift = joints
    pose = Pose(upper_arms, elbows, thighs, knees, lean[0], lift[0])
    return pose, cumulative_trapezoid(velocity, times, initial=0)


def _render_recording(
    timeline: Timeline,
    times: np.ndarray,
    seed: int,
    frame_shape: tuple[int, int],
    figure_scale: float,
    noise: float,
) -> np.ndarray:
    """Return the uint8 frames at ``times[:-1]``."""
    subject, rng = sample_subject(seed, frame_shape), np.random.RandomState([seed, 1])
    pose, distance = _blend_poses(timeline, times, subject)
    height, width = frame_shape
    scale = figure_scale * subject.height * min(height, 0.9 * width)
    margin = 0.45 * scale
    path_length = width - 2 * margin
    # A triangle wave: the figure moves right from 0 to 1, and left from 1 to 2.
    path_phase = (scale * distance / path_length + rng.uniform(0, 2)) % 2
    direction = np.where(path_phase < 1, 1, -1)
    x = margin + path_length * np.minimum(path_phase, 2 - path_phase)
    origin = x + 1j * height * rng.uniform(0.85, 0.94)

    def to_pixels(point: np.ndarray) -> np.ndarray:
        return origin + scale * (direction * point.real + 1j * point.imag)

    limbs = build_limbs(pose, subject.appearance, len(times))
    limbs = [limb.map_endpoints(to_pixels) for limb in limbs]
    video = np.empty((len(times) - 1, *frame_shape), np.uint8)
    for batch in gen_batches(len(video), FRAMES_PER_BATCH):
        frames = np.full(video[batch].shape, subject.background, np.float32)
        flow = np.zeros(frames.shape, np.complex64)
        select_batch = itemgetter(slice(batch.start, batch.stop + 1))
        for limb in limbs:
            draw_limb(limb.map_endpoints(select_batch), scale, frames, flow)
        video[batch] = add_sensor_noise(frames, noise, rng)
    return video
