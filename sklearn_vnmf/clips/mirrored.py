"""Horizontally flipped clips."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._utils.pixels import to_unit_range
from .boxes import validate_boxes
from .clip import Clip, LazyClip


class MirroredClip(LazyClip):
    """A horizontally flipped video with flipped boxes or tracks. It counts as an original."""

    def __init__(self, clip: Clip) -> None:
        description = clip.description.replace(poses=None)
        left, _, width, _ = clip.region or (0, 0, clip.shape[2], 0)
        centre_x = left + width / 2
        if description.track is not None:
            description = description.replace(track=_reflect_boxes(description.track, centre_x))
        if description.shake is not None:
            description = description.replace(shake=description.shake * (-1, 1))
        if description.angles is not None:
            description = description.replace(angles=-description.angles % 360)
        super().__init__(clip, _flip_chunks, clip.shape[1:], description)
        self.name = f"the mirror image of {clip.name}"
        self.region = clip.region
        if (tracks := clip.get_frame_tracks()) is not None:
            positions = tracks.positions * (-1, 1) + (2 * centre_x - 1, 0)
            headings = (180 - tracks.headings) % 360
            self.tracks = replace(tracks, positions=positions, headings=headings)
            self.subject = clip.subject
        elif (boxes := validate_boxes(clip)) is not None:
            self.boxes = _reflect_boxes(boxes, centre_x)

    @property
    def original(self) -> Clip:
        """The input of the first stage, which ``frame_numbers`` index."""
        unmirrored = self.source.original
        return self if unmirrored is self.source else MirroredClip(unmirrored)

    def in_color(self, side: int | None = None) -> Clip:
        """Return the mirror image of the video in RGB."""
        return MirroredClip(self.source.in_color(side))


def _flip_chunks(source: Clip, indices: np.ndarray) -> Iterator[np.ndarray]:
    for chunk in source.chunks(indices):
        yield to_unit_range(chunk[:, :, ::-1])


def _reflect_boxes(boxes: np.ndarray, centre_x: float) -> np.ndarray:
    """Reflect boxes (x, y, width, height) across the vertical line ``x = centre_x``."""
    reflected = boxes.astype(float)
    reflected[:, 0] = 2 * centre_x - boxes[:, 0] - boxes[:, 2]
    return reflected
