"""Render mouse-like animals from above, as ellipses on a textured floor.

Points are complex numbers x + iy, with y pointing down, so that multiplication rotates them.
"""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import gen_batches

from ..clips.tracks import Tracks
from ._animal_motion import Trajectory
from ._rendering import FRAMES_PER_BATCH, add_sensor_noise, sample_texture
from ._simulated_timelines import compute_blend_weights

_TAIL_SEGMENT_COUNT = 6
_TAIL_SEGMENT_LENGTH = 0.12
_SHADOW_OFFSET = 0.07 + 0.09j


class Ellipse(NamedTuple):
    """One body part in every frame. Lengths are in pixels."""

    centres: np.ndarray
    major_axes: np.ndarray  #: From the centre to the front.
    minor_radii: np.ndarray
    grey_level: float
    opacity: float = 1.0
    edge_width: float = 1.0


class Animal(NamedTuple):
    """The parts of one animal, from the lowest to the highest, and its true measurements."""

    shadow: Ellipse
    tail: list[Ellipse]
    body: list[Ellipse]
    positions: np.ndarray
    headings: np.ndarray
    lengths: np.ndarray
    widths: np.ndarray


def build_animal(
    trajectory: Trajectory,
    times: np.ndarray,
    scale: float,
    size: float,
    grey_level: float,
    rng: np.random.RandomState,
) -> Animal:
    """Pose an animal of ``size`` nominal body lengths, each of ``scale`` pixels."""
    groom, rear, sniff = (
        compute_blend_weights(trajectory.timeline, label, times)
        for label in ("groom", "rear", "sniff")
    )
    phase = 2 * np.pi * rng.uniform(0.85, 1.15) * times
    distances = np.abs(np.diff(trajectory.positions, prepend=trajectory.positions[0]))
    gait_phase = 2 * np.pi * np.cumsum(distances) / 0.6
    body_length = scale * size
    positions = scale * trajectory.positions
    forward = np.exp(1j * trajectory.headings)
    stretch = 1 - 0.15 * groom - rear * (0.33 + 0.03 * np.sin(phase))
    girth = 1 + 0.1 * groom + 0.15 * rear
    curvature = 0.15 * trajectory.angular_velocities
    head_angle = curvature + 0.6 * groom * np.sin(2.5 * phase) + 0.3 * rear * np.sin(0.7 * phase)
    head_direction = np.exp(1j * (head_angle + 0.15 * sniff * np.sin(1.3 * phase)))
    neck = 0.22 * stretch + 0.04 * sniff * np.sin(3 * phase)

    def make_part(centre: Any, axis: Any, radius: float, grey: float) -> Ellipse:
        to_pixels = body_length * forward
        radii = body_length * radius * girth
        return Ellipse(positions + to_pixels * centre, to_pixels * axis, radii, grey)

    tail = []
    joint = -0.43 * stretch + 0j
    for index in range(_TAIL_SEGMENT_COUNT):
        angle = 0.25 * np.sin(0.5 * gait_phase - 0.7 * index) - 0.35 * (index + 1) * curvature
        segment = -_TAIL_SEGMENT_LENGTH * np.exp(1j * angle)
        tail.append(make_part(joint + segment / 2, 0.8 * segment, 0.024 - 0.002 * index, 0.38))
        joint = joint + segment
    paws, ears = [], []
    for side in (-1, 1):
        swing = 0.07 * side * np.sin(gait_phase)
        reach = groom * (0.16 + 0.08 * side * np.sin(2.5 * phase)) + 0.1 * rear
        paws.append(make_part(0.15 * stretch + swing + reach + 0.15j * side, 0.05, 0.03, 0.5))
        paws.append(make_part(-0.15 * stretch - swing + 0.2j * side, 0.06, 0.03, 0.5))
        ear_centre = neck + head_direction * (0.06 + 0.13j * side)
        ears.append(make_part(ear_centre, 0.05 * head_direction, 0.06, grey_level + 0.12))
    haunches = make_part(-0.16 * stretch, 0.3 * stretch, 0.21, grey_level)
    thorax = make_part(0.1 * stretch, 0.24 * stretch, 0.16, grey_level + 0.02)
    head_axis = 0.18 * stretch * head_direction
    head = make_part(neck + 0.78 * head_axis, head_axis, 0.1, grey_level + 0.04)
    highlight = make_part(-0.14 * stretch, 0.15 * stretch, 0.07, grey_level + 0.07)
    shadow = make_part(0.0, 0.5 * stretch, 0.22, 0.0)
    shadow = shadow._replace(
        centres=positions + body_length * _SHADOW_OFFSET * (1 + 1.5 * rear),
        opacity=0.18,
        edge_width=0.25 * body_length,
    )
    return Animal(
        shadow,
        tail,
        [*paws, thorax, haunches, highlight, head, *ears],
        positions,
        trajectory.headings,
        lengths=body_length * stretch,
        widths=2 * haunches.minor_radii,
    )


def build_tracks(animals: list[Animal], times: np.ndarray) -> Tracks:
    """Return the true tracks, with the subjects "mouse1" and, in a pair, "mouse2"."""
    positions, headings, lengths, widths = (
        np.column_stack([getattr(animal, name) for animal in animals])
        for name in ("positions", "headings", "lengths", "widths")
    )
    return Tracks(
        frames=np.arange(len(times)),
        times=times,
        subjects=tuple(f"mouse{index + 1}" for index in range(len(animals))),
        positions=np.stack([positions.real, positions.imag], -1),
        headings=np.degrees(headings) % 360,
        lengths=lengths,
        widths=widths,
    )


def render_arena(
    animals: list[Animal], frame_shape: tuple[int, int], noise: float, rng: np.random.RandomState
) -> np.ndarray:
    """Return the uint8 frames of ``animals`` on a random floor."""
    floor = _sample_floor(frame_shape, rng)
    ellipses = [animal.shadow for animal in animals]
    ellipses += [part for animal in animals for part in animal.tail]
    ellipses += [part for animal in animals for part in animal.body]
    video = np.empty((len(animals[0].positions), *frame_shape), np.uint8)
    for batch in gen_batches(len(video), FRAMES_PER_BATCH):
        frames = np.full(video[batch].shape, floor, np.float32)
        for ellipse in ellipses:
            _draw_ellipse(ellipse, batch, frames)
        video[batch] = add_sensor_noise(frames, noise, rng)
    return video


def _sample_floor(frame_shape: tuple[int, int], rng: np.random.RandomState) -> np.ndarray:
    """Return a bright, unevenly lit floor with a fine texture and darker walls."""
    floor = rng.uniform(0.66, 0.8) + 0.02 * sample_texture(frame_shape, (12, 12), rng)
    floor += 0.015 * sample_texture(frame_shape, (0.8, 0.8), rng)
    wall_width = max(1, min(frame_shape) // 32)
    interior = np.s_[wall_width:-wall_width, wall_width:-wall_width]
    arena = 0.75 * floor
    arena[interior] = floor[interior]
    return arena


def _draw_ellipse(ellipse: Ellipse, batch: slice, frames: np.ndarray) -> None:
    """Blend the rows ``batch`` of ``ellipse`` into ``frames``, with an antialiased edge."""
    centres = ellipse.centres[batch, None]
    major_axes, minor_radii = ellipse.major_axes[batch, None], ellipse.minor_radii[batch, None]
    major_radii = np.abs(major_axes)
    half_size = int(max(major_radii.max(), minor_radii.max()) + ellipse.edge_width / 2) + 1
    offsets = np.arange(-half_size, half_size + 1)
    pixels = np.round(centres) + (offsets + 1j * offsets[:, None]).ravel()
    local_points = (pixels - centres) * (major_radii / major_axes)
    u, v = local_points.real / major_radii, local_points.imag / minor_radii
    level = np.sqrt(u**2 + v**2)
    gradient = np.sqrt((u / major_radii) ** 2 + (v / minor_radii) ** 2)
    # The signed distance to the edge, to first order. The offsets keep the centre inside.
    depth = (1 - level) * (level + 1e-6) / (gradient + 1e-9)
    coverage = np.minimum(0.5 + depth / ellipse.edge_width, 1)
    columns, rows = pixels.real.astype(int), pixels.imag.astype(int)
    mask = (coverage > 0) & (columns >= 0) & (rows >= 0)
    mask &= (rows < frames.shape[1]) & (columns < frames.shape[2])
    indices = np.nonzero(mask)[0], rows[mask], columns[mask]
    frames[indices] += ellipse.opacity * coverage[mask] * (ellipse.grey_level - frames[indices])
