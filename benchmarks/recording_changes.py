"""Ordinary changes to a recording from a fixed camera, which must not alter its timeline.

Each function takes grey uint8 frames (T, H, W) at ``FPS`` and returns new ones. All are seeded.
"""

from functools import partial

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from sklearn_vnmf import Segment
from sklearn_vnmf.datasets import make_recordings
from sklearn_vnmf.datasets._rendering import sample_subject
from sklearn_vnmf.datasets._simulated_recordings import _render_recording

FPS = 10
_FRAME_SHAPE, _NOISE = (96, 128), 0.005


def _to_uint8(frames):
    return np.clip(np.rint(frames), 0, 255).astype(np.uint8)


def _change_second_half(frames, change):
    result, middle = np.array(frames), len(frames) // 2
    result[middle:] = _to_uint8(change(result[middle:].astype(np.float32)))
    return result


def _make_spot(shape, x, y, radius):
    """Return a Gaussian with its centre and radius in fractions of the frame."""
    rows, columns = np.linspace(0, 1, shape[0])[:, None], np.linspace(0, 1, shape[1])
    return np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * radius**2))


def switch_to_infrared(frames, noise=0.0):
    """Halfway, the tone curve flattens to under half of its contrast, and the corners darken."""

    def change(half):
        vignette = 0.6 + 0.4 * _make_spot(half.shape[1:], 0.5, 0.5, 0.35)
        samples = np.random.default_rng(0).standard_normal(half.shape, np.float32)
        return (40 + 140 * (half / 255) ** 0.6) * vignette + noise * samples

    return _change_second_half(frames, change)


def invert_contrast(frames):
    """Halfway, dark surfaces become bright, as many fabrics and coats do in infrared light."""
    return _change_second_half(frames, lambda half: 210 - 0.7 * half)


def switch_on_lamp(frames):
    """Halfway, a lamp lights the left side."""
    spot = _make_spot(frames.shape[1:], 0.1, 0.6, 0.25)
    return _change_second_half(frames, lambda half: half * (1 + 0.35 * spot) + 25 * spot)


def dim_gradually(frames):
    """The light falls to 0.4 over the whole recording."""
    return _to_uint8(frames * np.linspace(1, 0.4, len(frames), dtype=np.float32)[:, None, None])


def move_camera(frames):
    """Halfway, the image shifts by 2 of 128 pixels to the right, and by half of that down."""
    shift = frames.shape[2] / 64
    return _change_second_half(
        frames, lambda half: ndimage.shift(half, (0, shift / 2, shift), order=1, mode="nearest")
    )


def add_clock(frames):
    """A clock with tenths of a second, white on black, in the top left corner."""
    font, result = ImageFont.load_default(max(9, round(0.06 * frames.shape[1]))), []
    for index, frame in enumerate(frames):
        image, (minutes, seconds) = Image.fromarray(frame), divmod(7 + index / FPS, 60)
        draw = ImageDraw.Draw(image := image.copy())
        draw.rectangle((2, 2, 5.6 * font.size, 1.4 * font.size + 2), 0)
        draw.text((4, 3), f"14:{minutes:02.0f}:{seconds:04.1f}", 255, font)
        result.append(np.asarray(image))
    return np.array(result)


def add_hand(frames):
    """Halfway, an arm reaches in from the top for 4 s, down to half of the height."""
    result, (height, width) = np.array(frames), frames.shape[1:]
    for step in range(4 * FPS):
        index, reach = len(frames) // 2 + step, np.sin(np.pi * (step + 0.5) / (4 * FPS))
        x, y, radius = (0.45 + 0.004 * step) * width, 0.45 * reach * height, 0.06 * width
        draw = ImageDraw.Draw(image := Image.fromarray(result[index]).copy())
        draw.line((0.4 * width, -radius, x, y), 70, round(1.2 * radius))
        draw.ellipse((x - radius, y - radius, x + radius, y + radius), 215)
        result[index] = np.asarray(image)
    return result


SCENE_CHANGES = {
    "infrared": switch_to_infrared,
    "noisy infrared": partial(switch_to_infrared, noise=2.5),
    "inverted": invert_contrast,
    "lamp": switch_on_lamp,
    "dimming": dim_gradually,
    "camera moved": move_camera,
    "clock": add_clock,
    "hand": add_hand,
}


def render_timeline(timeline, seconds, seed):
    """Simulate the subject ``seed`` with ``figure_scale=0.3``, following ``timeline``."""
    times = np.arange(seconds * FPS + 1) / FPS
    segments = [Segment(*segment[:3]) for segment in timeline]
    return _render_recording(segments, times, seed, _FRAME_SHAPE, 0.3, _NOISE)


def render_empty_arena(seconds, seed):
    """Simulate the arena of the subject ``seed`` without the subject."""
    background = sample_subject(seed, _FRAME_SHAPE).background
    noise = np.random.default_rng(seed).standard_normal((seconds * FPS, *_FRAME_SHAPE))
    return _to_uint8(255 * (background + _NOISE * noise))


def make_plate(seconds, seed):
    """Simulate four arenas in one image."""
    clips, _, _ = make_recordings(4, seconds=seconds, figure_scale=0.3, random_state=seed)
    first, second, third, fourth = map(np.asarray, clips)
    return np.block([[[first, second], [third, fourth]]])
