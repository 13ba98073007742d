"""Clips whose frames are rotated about their centre."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from .._utils.resampling import as_kernel_array
from .._utils.rotation import rotate_images_into
from .clip import Clip, LazyClip


def rotate_frames(frames: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Rotate each frame anticlockwise by its angle in degrees, replicating the border."""
    images = as_kernel_array(np.asarray(frames, np.float32)).reshape(*frames.shape[:3], -1)
    rotated = np.empty_like(images)
    rotate_images_into(images, np.radians(angles, dtype=float), rotated)
    return rotated.reshape(frames.shape)


def rotate_upright(images: np.ndarray, clip: Clip) -> np.ndarray:
    """Undo the alignment of ``clip`` in ``images`` of its frames, so that they match its track."""
    angles = clip.description.angles
    return images if angles is None or not images.size else rotate_frames(images, -angles)


class RotatedClip(LazyClip):
    """The frames of a crop, rotated so that the direction ``headings`` (T,) points up."""

    def __init__(self, clip: Clip, headings: np.ndarray) -> None:
        angles = (headings + 90) % 360
        description = clip.description.replace(angles=angles)
        super().__init__(clip, partial(_rotate_chunks, angles), clip.shape[1:], description)
        self._headings = headings

    def in_color(self, side: int | None = None) -> Clip:
        """Rotate the RGB crops by the same angles."""
        return RotatedClip(self.source.in_color(side), self._headings)


def _rotate_chunks(angles: np.ndarray, source: Clip, indices: np.ndarray) -> Iterator[np.ndarray]:
    offset = 0
    for chunk in source.chunks(indices):
        yield rotate_frames(np.asarray(chunk, np.float32), angles[indices[offset:][: len(chunk)]])
        offset += len(chunk)
