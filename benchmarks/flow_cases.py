"""Test cases (frame pair, ground-truth flow): the Middlebury data, and harder synthetic ones."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from common import to_uint8
from scipy import ndimage, optimize
from skimage import color, io, util

from sklearn_vnmf.datasets import make_actions

HARD_SCENARIOS = ("large", "blurred", "occluded", "noisy", "light", "limbs")
CAMERA_SCENARIOS = ("zoom", "rotation", "forward", "forward, wide", "chase", "zoom, 1080p")
MEAN_CAMERA_FLOW = 30  # In pixels.
MIPMAP_SIGMAS = 0, 1, 2, 4, 8, 16  # Distant surfaces use blurred textures, to prevent aliasing.
TEXELS_PER_UNIT = 60


def read_flo(path):
    width, height = np.fromfile(path, "<i4", 2, offset=4)
    return np.fromfile(path, "<f4", offset=12).reshape(height, width, 2)


def read_grey_image(path):
    image = io.imread(path)
    return image if image.ndim == 2 else util.img_as_ubyte(color.rgb2gray(image[..., :3]))


def load_cases(directory):
    """Return a case for each subdirectory that has a .flo file and two PNG frames."""
    cases = []
    for path in sorted(Path(directory).glob("*/*.flo")):
        first_path, second_path = sorted(path.parent.glob("frame*.png"))
        pair = [read_grey_image(first_path), read_grey_image(second_path)]
        cases.append((np.array(pair), read_flo(path)))
    return cases


def compute_endpoint_error(flow, true_flow):
    is_valid = (np.abs(true_flow) < 1e9).all(-1)
    return float(np.linalg.norm((flow - true_flow)[is_valid], axis=-1).mean())


def _render_layers(images, rng, n_layers, max_shift, exposure, shape=(288, 384), camera=0):
    """Composite elliptical layers of ``images`` over a background, each under a similarity motion.

    Points are complex numbers. ``camera`` is the complex logarithm of a global zoom and rotation.
    """
    points = np.arange(shape[1]) + 1j * np.arange(shape[0])[:, None]
    time_offsets = np.linspace(-exposure / 2, exposure / 2, 7) if exposure else [0]
    frames, flow = np.zeros((2, len(time_offsets), *shape)), np.zeros(shape, complex)
    for layer in range(n_layers + 1):  # Layer 0 is the background.
        image = images[rng.integers(len(images))].astype(float)
        image_centre = complex(image.shape[1], image.shape[0]) / 2
        relative_centre = rng.uniform(0.15, 0.85, 2) if layer else (0.5, 0.5)
        centre = complex(*relative_centre * np.array(shape[::-1]))
        shift = max_shift * rng.uniform(0.3, 1) * np.exp(2j * np.pi * rng.random())
        shift /= 1 if layer else 2
        log_scale = complex(*rng.normal(0, 0.03 if layer else 0.01, 2))
        if camera:
            log_scale += camera
            shift += (centre - points.mean()) * np.expm1(camera)
        radii, rotation = rng.uniform(20, 80, 2), np.exp(2j * np.pi * rng.random())
        for t in (0, 1):
            for i, time_offset in enumerate(time_offsets):
                time = t + time_offset
                local = (points - centre - time * shift) / np.exp(time * log_scale)
                source = local + image_centre
                values = ndimage.map_coordinates(image, [source.imag, source.real], mode="mirror")
                rotated = local * rotation
                inset = 1 - np.hypot(rotated.real / radii[0], rotated.imag / radii[1])
                alpha = np.clip(inset * radii.min() + 0.5, 0, 1) if layer else np.ones(shape)
                frames[t, i] += alpha * (values - frames[t, i])
                if t == 0 and i == len(time_offsets) // 2:
                    layer_flow = shift + (points - centre) * np.expm1(log_scale)
                    flow = np.where(alpha > 0.5, layer_flow, flow)
    return frames.mean(1), np.stack([flow.real, flow.imag], -1)


class Plane(NamedTuple):
    """A textured plane perpendicular to ``axis``; x is right, y is down and z is forward."""

    axis: int
    position: float
    texture: np.ndarray
    bounds: tuple | None = None  # For a billboard: its centre x, half width and top y.
    velocity: tuple = (0, 0, 0)  # In units of the camera's speed.


def _make_street(images, rng, is_chase):
    """Return a backdrop, ground, walls and billboards, which are near and move if ``is_chase``."""

    def make_texture():
        image = rng.uniform(0.4, 1) * images[rng.integers(len(images))]
        return np.array([ndimage.gaussian_filter(image, sigma) for sigma in MIPMAP_SIGMAS])

    left, right, ground = -rng.uniform(2, 6), rng.uniform(2, 6), rng.uniform(0.8, 2)
    positions = (2, 60), (1, ground), (0, left), (0, right)
    planes = [Plane(axis, position, make_texture()) for axis, position in positions]
    for _ in range(4):
        bounds = rng.uniform(left, right), rng.uniform(0.2, 0.7), ground - rng.uniform(1, 2.5)
        plane = Plane(2, rng.uniform(5, 14), make_texture(), bounds)
        if is_chase:
            velocity = rng.normal((0, 0, 1), (0.3, 0.15, 0.3))
            bounds = bounds[0] / 2, *bounds[1:]
            plane = plane._replace(position=rng.uniform(2.5, 6), bounds=bounds, velocity=velocity)
        planes.append(plane)
    return planes


def _cast_rays(planes, heading, time, rays):
    """Return the nearest plane's index for ``rays`` (3, H, W), and the hit in its coordinates."""
    depth, plane_indices = np.full(rays.shape[1:], np.inf), np.zeros(rays.shape[1:], int)
    origins = np.array([time * (heading - plane.velocity) for plane in planes])
    for index, (plane, origin) in enumerate(zip(planes, origins, strict=True)):
        distance = (plane.position - origin[plane.axis]) / (rays[plane.axis] + 1e-12)
        is_hit = (distance > 0) & (distance < depth)
        if plane.bounds:
            centre, half_width, top = plane.bounds
            x, y = origin[:2, None, None] + distance * rays[:2]
            is_hit &= (np.abs(x - centre) < half_width) & (y > top)
        depth[is_hit], plane_indices[is_hit] = distance[is_hit], index
    return plane_indices, origins.T[:, plane_indices] + depth * rays


def _render_planes(planes, heading, time, rays):
    plane_indices, points = _cast_rays(planes, heading, time, rays)
    footprint = np.maximum(*(np.linalg.norm(d, axis=0) for d in np.gradient(points, axis=(1, 2))))
    sigmas = 0.4 * TEXELS_PER_UNIT * footprint
    mipmap_levels = np.interp(sigmas, MIPMAP_SIGMAS, range(len(MIPMAP_SIGMAS)))
    frame = np.zeros(plane_indices.shape)
    for index, plane in enumerate(planes):
        mask = plane_indices == index
        columns, rows = TEXELS_PER_UNIT * np.delete(points, plane.axis, 0)[:, mask]
        coordinates = [mipmap_levels[mask], rows, columns]
        frame[mask] = ndimage.map_coordinates(plane.texture, coordinates, order=1, mode="mirror")
    return frame


def _render_forward_motion(images, rng, shape, is_chase):
    """Move along a street with motion blur, at the speed that gives ``MEAN_CAMERA_FLOW``."""
    planes, focal_length = _make_street(images, rng, is_chase), 0.6 * shape[1]
    ys, xs = np.indices(shape) - np.array(shape)[:, None, None] / 2
    rays = np.array([xs / focal_length, ys / focal_length, np.ones(shape)])
    heading = np.array([*rng.normal(0, (0.2, 0.05)), 1])
    plane_indices, points = _cast_rays(planes, heading, 0, rays)
    velocities = np.array([heading - plane.velocity for plane in planes]).T[:, plane_indices]

    def compute_flow(step):
        displaced = points - step * velocities
        projected = displaced[:2] / np.maximum(displaced[2], 0.1)
        return np.moveaxis(focal_length * (projected - rays[:2]), 0, -1)

    def compute_excess_flow(step):
        return np.hypot(*compute_flow(step).T).mean() - MEAN_CAMERA_FLOW

    step = optimize.brentq(compute_excess_flow, 0, 4, xtol=1e-3)
    time_offsets = rng.uniform(0, 0.4 if is_chase else 0.25) * np.linspace(-1, 1, 7)
    frames = [
        [_render_planes(planes, heading, (t + offset) * step, rays) for offset in time_offsets]
        for t in (0, 1)
    ]
    return np.mean(frames, 1), compute_flow(step)


def make_camera_cases(scenario, images, seed, n_cases=4):
    """Return cases of one of ``CAMERA_SCENARIOS``. The solver was tuned on seeds from 100 up."""
    rng = np.random.default_rng([seed, len(HARD_SCENARIOS) + CAMERA_SCENARIOS.index(scenario)])
    shape = (436, 1024) if scenario in ("forward, wide", "chase") else (288, 384)
    if scenario == "zoom, 1080p":
        images = [ndimage.zoom(image, 2.5, order=1) for image in images]
        shape, n_cases = (1080, 1920), 1
    mean_radius = 0.27 * np.hypot(*shape)
    cases = []
    for _ in range(n_cases):
        if scenario in ("forward", "forward, wide", "chase"):
            pair, flow = _render_forward_motion(images, rng, shape, scenario == "chase")
        else:
            rate = MEAN_CAMERA_FLOW / mean_radius * rng.uniform(0.7, 1.3)
            camera = 1j * rng.choice([-rate, rate]) if scenario == "rotation" else np.log1p(rate)
            pair, flow = _render_layers(images, rng, 3, 10, 0, shape, camera)
        cases.append((to_uint8(pair + rng.normal(0, 1, pair.shape)), flow))
    return cases


def make_hard_cases(scenario, images, seed, n_cases=6):
    """Return cases of one of ``HARD_SCENARIOS``. The solver was tuned on seed 0 only."""
    rng = np.random.default_rng([seed, HARD_SCENARIOS.index(scenario)])
    if scenario == "limbs":
        clips, _, _, flows = make_actions(
            1, n_frames=2, frame_shape=(240, 320), fps=12, return_flow=True, random_state=seed
        )
        return [(clip, flow[0]) for clip, flow in zip(clips, flows, strict=True)]
    n_layers = 8 if scenario == "occluded" else 3
    max_shift = {"large": 40, "blurred": 24, "occluded": 16}.get(scenario, 10)
    exposure = 0.6 if scenario == "blurred" else 0
    cases = []
    for _ in range(n_cases):
        pair, flow = _render_layers(images, rng, n_layers, max_shift, exposure)
        if scenario == "light":
            gains = np.linspace(*rng.uniform(0.65, 1.2, 2), pair.shape[2])
            pair[1] = pair[1] * gains + rng.normal(0, 10)
        pair += rng.normal(0, 10 if scenario == "noisy" else 1, pair.shape)
        cases.append((to_uint8(pair), flow))
    return cases
