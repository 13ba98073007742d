"""Scenes on which crop strategies disagree. Outputs are recorded for them: never change them."""

import numpy as np
from scipy import ndimage

FRAME_INDICES = np.arange(24)
OSCILLATION = np.rint(3 * np.sin(FRAME_INDICES)).astype(int)


def make_texture(shape, seed):
    image = ndimage.gaussian_filter(np.random.RandomState(seed).random_sample(shape), 1.5)
    return (image - image.min()) / np.ptp(image)


def draw_squares(*squares):
    """Draw textured squares (x, y, side) on a faint background; x is given for each frame."""
    video = np.repeat(0.1 * make_texture((120, 192), 0)[None], len(FRAME_INDICES), 0)
    for seed, (x_positions, y, side) in enumerate(squares, 1):
        for frame, x in zip(video, x_positions, strict=True):
            frame[y : y + side, x : x + side] = 0.3 + 0.7 * make_texture((side, side), seed)
    return (255 * video).astype(np.uint8)


def make_scenes():
    return {
        "a small mover far from a large one": draw_squares(
            (80 + OSCILLATION, 40, 30), (140 + OSCILLATION, 70, 10)
        ),
        "a short walk": draw_squares((70 + FRAME_INDICES, 40, 30)),
        "a passer-by": draw_squares((80 + OSCILLATION, 50, 30), (10 + 7 * FRAME_INDICES, 8, 14)),
        "bars": np.pad(
            draw_squares((40 + OSCILLATION, 10, 100)) // 2 + 99, ((0, 0), (20, 20), (0, 0))
        ),
    }
