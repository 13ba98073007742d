"""Build an articulated figure from a pose, and render it with its ground-truth optical flow.

Points are complex numbers x + iy, with y pointing down, so that multiplication rotates them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from .._utils.pixels import to_uint8
from ._poses import Pose

FRAMES_PER_BATCH = 100


class Appearance(NamedTuple):
    """The body shape and clothing of a subject. Grey levels range from 0 to 1."""

    girth: float  #: Scale factor of the body's thickness.
    leg_length: float  #: In body heights.
    shirt_grey: float
    trousers_grey: float
    skin_grey: float
    stripe_frequency: float  #: Of the shirt's texture, in radians per body height.


class Subject(NamedTuple):
    """A simulated person and their background."""

    appearance: Appearance
    height: float  #: As a fraction of the frame height.
    speed: float  #: Scale factor of each action's frequency.
    amplitude: float  #: Scale factor of each action's joint angles.
    background: np.ndarray


class Limb(NamedTuple):
    """A rigid, tapered capsule, with its endpoints in every frame."""

    start: np.ndarray
    end: np.ndarray
    radii: tuple[float, float]
    grey_level: float
    stripe_frequency: float

    def map_endpoints(self, function: Callable[[np.ndarray], np.ndarray]) -> Limb:
        """Return a copy with ``function`` applied to ``start`` and ``end``."""
        return self._replace(start=function(self.start), end=function(self.end))


def sample_subject(seed: int, frame_shape: tuple[int, int]) -> Subject:
    """Sample a random person and a background of ``frame_shape``."""
    rng = np.random.RandomState(seed)
    shirt_grey = rng.choice([0.2, 0.85]) + rng.uniform(-0.07, 0.1)
    appearance = Appearance(
        girth=rng.uniform(0.85, 1.3),
        leg_length=rng.uniform(0.44, 0.5),
        shirt_grey=rng.uniform(shirt_grey, shirt_grey),  # Seeded results depend on this draw.
        trousers_grey=rng.uniform(0.12, 0.32),
        skin_grey=rng.uniform(0.3, 0.95),
        stripe_frequency=rng.uniform(40, 90),
    )
    return Subject(
        appearance,
        height=rng.uniform(0.5, 0.66),
        speed=rng.uniform(0.8, 1.2),
        amplitude=rng.uniform(0.8, 1.15),
        background=_sample_background(frame_shape, rng),
    )


def sample_texture(
    frame_shape: tuple[int, int], sigma: ArrayLike, rng: np.random.RandomState
) -> np.ndarray:
    """Return smoothed noise of unit variance. ``sigma`` is in pixels at a frame height of 96."""
    noise = rng.standard_normal(frame_shape)
    texture = ndimage.gaussian_filter(noise, np.array(sigma) * frame_shape[0] / 96)
    return texture / texture.std()


def _sample_background(frame_shape: tuple[int, int], rng: np.random.RandomState) -> np.ndarray:
    """Return a textured wall above a textured floor."""
    height = frame_shape[0]
    height_above_horizon = height * rng.uniform(0.6, 0.75) - np.arange(height)[:, None]
    wall = rng.uniform(0.55, 0.7) + 0.025 * sample_texture(frame_shape, rng.uniform(2, 14, 2), rng)
    wall += 0.015 * sample_texture(frame_shape, (1, 1), rng)
    floor = rng.uniform(0.42, 0.55) + 0.03 * sample_texture(frame_shape, (0.7, 2.5), rng)
    illumination = 0.06 * height_above_horizon / height
    return floor + np.clip(height_above_horizon, 0, 1) * (wall - floor + illumination)


def build_limbs(pose: Pose, appearance: Appearance, n_frames: int) -> list[Limb]:
    """Return the limbs from back to front, in body heights from the ground below the hips."""
    girth, leg_length, shirt, trousers, skin, stripe_frequency = appearance

    def make_bone(angle: np.ndarray | float, length: float) -> np.ndarray:
        return np.broadcast_to(1j * length * np.exp(-1j * angle), (2, n_frames))

    sides = np.array([[-1], [1]]) * girth * (1 if pose.is_frontal else 0.1)
    thighs = make_bone(pose.thighs, leg_length / 2)
    shins = make_bone(pose.thighs + pose.knees, leg_length / 2)
    pelvis = -1j * ((thighs + shins).imag.max(0) + pose.lift + 0.02)
    up = make_bone(np.pi - pose.lean, 1)[0]
    neck = pelvis + up * (0.78 - leg_length)
    shoulders = neck + 0.09 * sides * up * 1j
    elbows = shoulders + make_bone(pose.upper_arms, 0.17)
    hands = elbows + make_bone(pose.upper_arms + pose.elbows, 0.18)
    hips = pelvis + 0.04 * sides
    knees = hips + thighs
    ankles = knees + shins
    feet = 0.03 * sides if pose.is_frontal else 0.07 * np.exp(-0.4j * (pose.thighs + pose.knees))
    toes = ankles + feet

    def build_side(i: int, brightness: float) -> list[Limb]:
        arm_radii = 0.034 * girth, 0.028 * girth
        return [
            Limb(knees[i], ankles[i], (0.038 * girth, 0.026 * girth), trousers * brightness, 45),
            Limb(ankles[i], toes[i], (0.024, 0.02), 0.12, 0),
            Limb(hips[i], knees[i], (0.052 * girth, 0.039 * girth), trousers * brightness, 45),
            Limb(elbows[i], hands[i], (0.026 * girth, 0.021 * girth), skin * brightness, 25),
            Limb(shoulders[i], elbows[i], arm_radii, shirt * brightness, stripe_frequency),
        ]

    far_side = build_side(0, 1 if pose.is_frontal else 0.8)
    *near_leg, near_forearm, near_upper_arm = build_side(1, 1)
    throat = Limb(neck, neck + 0.1 * up, (0.025, 0.025), 0.85 * skin, 0)
    chest_radius = 0.085 if pose.is_frontal else 0.07
    trunk_radii = 0.9 * chest_radius * girth, chest_radius * girth
    trunk = Limb(pelvis + 0.04 * up, neck - 0.03 * up, trunk_radii, shirt, stripe_frequency)
    hair = Limb(neck + 0.15 * up - 0.008, neck + 0.16 * up - 0.008, (0.058, 0.058), 0.15, 0)
    face = Limb(neck + 0.115 * up, neck + 0.14 * up, (0.048, 0.053), skin, 25)
    return [*far_side, *near_leg, throat, trunk, hair, face, near_forearm, near_upper_arm]


def draw_limb(limb: Limb, scale: float, video: np.ndarray, flow: np.ndarray) -> None:
    """Draw ``limb`` into ``video`` and its displacement into ``flow``, in place.

    The endpoints are in pixels, for ``len(video) + 1`` frames. ``scale`` is pixels per body height.
    """
    axis = limb.end - limb.start
    length, rotation = abs(axis[0]), axis / abs(axis)
    radii = np.array(limb.radii) * scale
    half_size = int(length / 2 + radii.max()) + 2
    offsets = np.arange(-half_size, half_size + 1)
    points = np.round(limb.start + axis / 2)[:-1, None] + (offsets + 1j * offsets[:, None]).ravel()
    local_points = (points - limb.start[:-1, None]) / rotation[:-1, None]
    projection = np.clip(local_points.real, 0, length)
    radius, distance = np.interp(projection, (0, length), radii), abs(local_points - projection)
    x, y = points.real.astype(int), points.imag.astype(int)
    is_in_frame = (x >= 0) & (x < video.shape[2]) & (y >= 0) & (y < video.shape[1])
    mask = is_in_frame & (distance < radius + 0.5)
    t, x, y, local_points = np.nonzero(mask)[0], x[mask], y[mask], local_points[mask]
    alpha = np.minimum(radius[mask] + 0.5 - distance[mask], 1)
    stripe_phase = local_points.real * limb.stripe_frequency / scale
    texture = np.sin(stripe_phase + 1.5 * np.sin(local_points.imag * 40 / scale))
    shading = 1 - 0.25 * (distance[mask] / radius[mask]) ** 2
    video[t, y, x] += alpha * (limb.grey_level * shading + 0.05 * texture - video[t, y, x])
    displacement = limb.start[t + 1] + local_points * rotation[t + 1] - points[mask]
    flow[t, y, x] = np.where(alpha > 0.5, displacement, flow[t, y, x])


def add_sensor_noise(video: np.ndarray, noise: float, rng: np.random.RandomState) -> np.ndarray:
    """Add Gaussian noise of standard deviation ``noise`` to frames in [0, 1]; return uint8."""
    generator = np.random.default_rng(rng.randint(2**31))
    return to_uint8(video + noise * generator.standard_normal(video.shape, np.float32))
