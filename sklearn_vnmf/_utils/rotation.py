"""Rotation of images about their centre, with bilinear interpolation."""

import numpy as np

from .jit import jit_kernel


@jit_kernel
def rotate_images_into(images: np.ndarray, radians: np.ndarray, out: np.ndarray) -> None:
    """Rotate ``images`` (N, H, W, C) anticlockwise into ``out``, replicating the border."""
    _, height, width, channel_count = images.shape
    centre_y, centre_x = (height - 1) / 2, (width - 1) / 2
    for n in range(len(images)):
        image, cosine, sine = images[n], np.cos(radians[n]), np.sin(radians[n])
        for i in range(height):
            for j in range(width):
                y = centre_y + cosine * (i - centre_y) + sine * (j - centre_x)
                x = centre_x - sine * (i - centre_y) + cosine * (j - centre_x)
                y, x = min(max(y, 0.0), height - 1.0), min(max(x, 0.0), width - 1.0)
                top, left = np.uintp(int(y)), np.uintp(int(x))
                bottom = np.uintp(min(int(y) + 1, height - 1))
                right = np.uintp(min(int(x) + 1, width - 1))
                dy, dx = y - int(y), x - int(x)
                for c in range(channel_count):
                    upper = (1 - dx) * image[top, left, c] + dx * image[top, right, c]
                    lower = (1 - dx) * image[bottom, left, c] + dx * image[bottom, right, c]
                    out[n, i, j, c] = (1 - dy) * upper + dy * lower
