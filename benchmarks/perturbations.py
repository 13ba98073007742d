"""Deterministic, label-preserving perturbations of a clip.

Each maps grey uint8 frames (T, H, W) and their frame rate to new frames and a new frame rate.
Positions and sizes are fractions of the frame size.
"""

import io
from functools import partial

import av
import numpy as np
from common import read_frames, to_uint8, write_h264
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage


def make_texture(shape, sigma):
    """Return a periodic random texture with mean 0 and standard deviation 1."""
    white_noise = np.random.default_rng(1).standard_normal(shape, np.float32)
    texture = ndimage.gaussian_filter(white_noise, sigma, mode="wrap")
    return (texture - texture.mean()) / texture.std()


def wrap_image_function(function):
    """Make a perturbation from ``function(image, time, ...)``, which returns a Pillow image."""

    def perturb(frames, fps, **options):
        images = (Image.fromarray(frame).copy() for frame in frames)
        results = [function(image, index / fps, **options) for index, image in enumerate(images)]
        return np.array([np.asarray(image) for image in results]), fps

    return perturb


def wrap_array_function(function):
    """Make a perturbation from ``function(frames)``."""
    return lambda frames, fps: (np.ascontiguousarray(function(frames)), fps)


def compose_perturbations(*perturbations):
    def perturb(frames, fps):
        for perturbation in perturbations:
            frames, fps = perturbation(frames, fps)
        return frames, fps

    return perturb


@wrap_image_function
def draw_clock(image, time, position, decimals):
    font = ImageFont.load_default(max(image.height // 16, 9))
    corner, text = np.multiply(position, image.size).tolist(), f"09:41:{20 + time:.{decimals}f}"
    draw = ImageDraw.Draw(image)
    draw.rectangle(draw.textbbox(corner, text, font), fill=0)
    draw.text(corner, text, fill=255, font=font)
    return image


@wrap_image_function
def draw_screen(image, time, position, side):
    size = round(side * image.height)
    shift = size / 7 * np.sin(np.array([5.0, 6.5]) * time)
    content = ndimage.shift(make_texture((size, size), size / 16), shift, order=1, mode="grid-wrap")
    corner = np.multiply(position, np.subtract(image.size, size)).astype(int)
    image.paste(Image.fromarray(to_uint8(120 + 50 * content)), corner.tolist())
    return image


@wrap_image_function
def draw_pedestrian(image, time, top, height):
    """Draw a stick figure that walks in from the right, at 0.8 of its height per second."""
    size, stride = height * image.height, 0.2 * np.sin(2 * np.pi * time)
    head_top = np.array([image.width - size * (0.2 + 0.8 * time), top * image.height])
    intensity = 255 if np.median(image) < 60 else 30
    limbs = [((0, 0), (0, 0.15), 0.13), ((0, 0.17), (0, 0.57), 0.18)]
    limbs += [((0, 0.55), (foot_x, 1), 0.09) for foot_x in (stride, -stride)]
    for *endpoints, width in limbs:
        points = (head_top + size * np.array(endpoints)).ravel().tolist()
        ImageDraw.Draw(image).line(points, intensity, round(width * size))
    return image


@wrap_image_function
def double_size(image, time):
    return image.resize((2 * image.width, 2 * image.height), Image.Resampling.BILINEAR)


@wrap_image_function
def move_camera(image, time, shake=0.0, degrees=0):
    """Translate smoothly, with a standard deviation of ``shake`` heights, and rotate."""
    waves = np.sin(np.array([[2.3, 5.1, 9.7], [3.1, 6.7, 11.3]]) * time + (0, 2, 4))
    shift = shake * image.height * waves.sum(1) / np.sqrt(1.5)
    margin = image.width // 8
    padded = Image.fromarray(np.pad(image, margin, "edge"))
    transformed = padded.rotate(degrees, Image.Resampling.BILINEAR, translate=shift.tolist())
    return transformed.crop((margin, margin, margin + image.width, margin + image.height))


def embed_in_scene(frames, fps):
    """Paste the clip off centre into a static scene of three times its width and height."""
    n_frames, height, width = frames.shape
    border = np.concatenate([*frames[0, [0, -1]], *frames[0, :, [0, -1]]])
    low, median, high = np.percentile(border, (25, 50, 75))
    scene = to_uint8(median + 0.74 * (high - low) * make_texture((3 * height, 3 * width), 3))
    result = np.tile(scene, (n_frames, 1, 1))
    top, left = round(0.8 * height), round(1.25 * width)
    result[:, top : top + height, left : left + width] = frames
    return result, fps


def add_black_bars(frames, fps, axis, fraction):
    padding = [(0, 0)] * 3
    padding[axis] = (round(fraction * frames.shape[axis]),) * 2
    return np.pad(frames, padding), fps


def add_noise(frames, fps, sigma):
    rng = np.random.default_rng(2)
    noisy = (frame + sigma * rng.standard_normal(frame.shape, np.float32) for frame in frames)
    return np.array([to_uint8(frame) for frame in noisy]), fps


def pad_with_static_frames(frames, fps, duration):
    """Repeat the first and the last frame for ``duration`` seconds each, with weak noise."""
    loops = [add_noise(frames[[index] * 7], fps, 1)[0] for index in (0, -1)]
    before, after = (loop[np.arange(round(duration * fps)) % 7] for loop in loops)
    return np.concatenate([before, frames, after]), fps


def reduce_exposure(frames, fps):
    """Reduce the brightness by a third over half a second, in the middle of the clip."""
    times = (np.arange(len(frames)) - len(frames) / 2) / fps
    gains = np.interp(times, (-0.25, 0.25), (1, 2 / 3)).astype(np.float32)
    return to_uint8(frames * gains[:, None, None]), fps


def insert_blank_frames(frames, fps, position, count, level, sigma=0):
    """Insert ``count`` frames of one grey ``level``, with noise, at a fraction of the clip."""
    blank_frames, _ = add_noise(np.full((count, *frames.shape[1:]), level), fps, sigma)
    index = round(position * len(frames))
    return np.concatenate([frames[:index], blank_frames, frames[index:]]), fps


def fade_in_and_out(frames, fps, level):
    """Fade from and to a grey ``level``, over a fifth of the clip at each end."""
    opacity = np.interp(np.linspace(0, 1, len(frames)), (0, 0.2, 0.8, 1), (0, 1, 1, 0))
    opacity = opacity.astype(np.float32)[:, None, None]
    return to_uint8(opacity * frames + (1 - opacity) * level), fps


def resample_frames(frames, fps, output_fps=None, speed=1.0):
    """Drop or repeat frames, to change the frame rate or the playback speed."""
    output_fps = output_fps or fps
    return frames[np.arange(1e-6, len(frames), speed * fps / output_fps).astype(int)], output_fps


def duplicate_frames(frames, fps):
    """Resample to 12 frames per second, then repeat frames to restore ``fps``."""
    return resample_frames(*resample_frames(frames, fps, 12), fps)


def interlace_frames(frames, fps):
    is_odd_row = np.arange(frames.shape[1])[:, None] % 2 == 1
    return np.where(is_odd_row, frames[1:], frames[:-1]), fps


def compress_frames(frames, fps):
    height, width = (length - length % 2 for length in frames.shape[1:])
    options = {"crf": "38", "preset": "veryfast", "threads": "1"}
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="matroska") as container:
        cropped = frames[:, :height, :width].copy()
        write_h264(container, cropped, (height, width), round(fps), options)
    return read_frames(io.BytesIO(buffer.getvalue())), fps


PERTURBATIONS = {
    "None": compose_perturbations(),
    "A clock with hundredths": partial(draw_clock, position=(0.55, 0.9), decimals=2),
    "A screen in a corner": partial(draw_screen, position=(0.02, 0.05), side=0.2),
    "A passer-by": partial(draw_pedestrian, top=0.01, height=0.25),
    "Small in a wide scene": embed_in_scene,
    "The same, with a clock": compose_perturbations(
        embed_in_scene, partial(draw_clock, position=(0.02, 0.9), decimals=0)
    ),
    "The same, with a screen": compose_perturbations(
        embed_in_scene, partial(draw_screen, position=(0.1, 0.5), side=0.15)
    ),
    "The same, with a passer-by": compose_perturbations(
        embed_in_scene, partial(draw_pedestrian, top=0.7, height=0.25)
    ),
    "Bars above and below": partial(add_black_bars, axis=1, fraction=1 / 6),
    "Wide bars at the sides": partial(add_black_bars, axis=2, fraction=0.6),
    "Ten idle seconds before and after": partial(pad_with_static_frames, duration=10),
    "Shake of 1% of the height": partial(move_camera, shake=0.01),
    "Rolled by 10 degrees": partial(move_camera, degrees=10),
    "The same values as uint16": wrap_array_function(np.uint16),
    "Values near 30,000": wrap_array_function(lambda frames: frames + np.uint16(30_000)),
    "A third of the light": wrap_array_function(lambda frames: frames // 3),
    "The exposure changes": reduce_exposure,
    "Two black frames first": partial(insert_blank_frames, position=0, count=2, level=0),
    "Two white frames in the middle": partial(
        insert_blank_frames, position=0.5, count=2, level=255
    ),
    "Ten noisy grey frames last": partial(
        insert_blank_frames, position=1, count=10, level=16, sigma=3
    ),
    "Fades from and to black": partial(fade_in_and_out, level=0),
    "Fades from and to white": partial(fade_in_and_out, level=255),
    "Noise of 8 grey levels": partial(add_noise, sigma=8),
    "H.264 at CRF 38": compress_frames,
    "Twice the size": double_size,
    "Mirrored": wrap_array_function(lambda frames: frames[..., ::-1]),
    "Interlaced": interlace_frames,
    "10 frames a second": partial(resample_frames, output_fps=10),
    "60 frames a second": partial(resample_frames, output_fps=60),
    "12 frames a second, repeated": duplicate_frames,
    "1.3 times as fast": partial(resample_frames, speed=1.3),
    "0.7 times as fast": partial(resample_frames, speed=0.7),
}
