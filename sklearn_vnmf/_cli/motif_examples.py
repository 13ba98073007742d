"""Typical bouts of a motif, rendered as small looping animations."""

import io
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from .._utils.pixels import downsample_image, rescale_intensity, to_uint8
from .._utils.sampling import sample_uniform_indices
from ..clips.clip import Clip
from ..timelines.segments import Segment

_MAX_SECONDS, _MAX_FRAMES = 2.5, 25
_MAX_TRAVEL = 2.0  # In windows. A fast bout is shortened, so that the subject stays large.
_PAUSE_SECONDS = 0.4  # On the last frame, so that the end of the loop is recognizable.
_IMAGE_SIDE = 144
_WEBP_QUALITY = 50
_TRAIL_COLOR = "#ffd500"


class Bout(NamedTuple):
    """A segment of one of several recordings."""

    recording_index: int
    segment: Segment

    @property
    def duration(self) -> float:
        """The length in seconds."""
        return self.segment.end - self.segment.start


def select_examples(bouts: Sequence[Bout], count: int) -> list[Bout]:
    """Return the most typical bouts, taking one of each recording before a second of any.

    Bouts shorter than the median come last, since they have few frames to show.
    """
    min_duration = np.median([bout.duration for bout in bouts])
    ranking = sorted(bouts, key=lambda b: (b.duration < min_duration, -b.segment.confidence))
    counts: Counter[int] = Counter()
    ranks = {}
    for bout in ranking:
        counts[bout.recording_index] += 1
        ranks[bout] = counts[bout.recording_index]
    return sorted(ranking, key=ranks.__getitem__)[:count]


def render_example(clip: Clip, cropped: Clip, segment: Segment) -> bytes:
    """Return the middle of ``segment`` as an animated WebP image, in real time.

    ``cropped`` has the subject's windows. Unlike them the view is fixed, since travel is invisible
    in a window that follows the subject over a uniform floor. A line traces the subject's path.
    """
    rows = _select_rows(cropped.seconds(), segment)
    windows = np.asarray(cropped.track)[rows] - [*(clip.region or (0, 0))[:2], 0, 0]
    path = windows[:, :2] + windows[:, 2:] / 2
    while np.linalg.norm(np.ptp(path, axis=0)) > _MAX_TRAVEL * windows[0, 2] and len(rows) > 2:
        rows, path = rows[1:-1], path[1:-1]
    centre = (path.min(0) + path.max(0)) / 2
    size = windows[0, 2:] + np.linalg.norm(np.ptp(path, axis=0))
    angles = cropped.description.angles
    view = _View(centre, size, 0.0 if angles is None else angles[rows[0]])

    video = clip.in_color()
    frame_indices = np.searchsorted(video.seconds(), cropped.seconds()[rows])
    frames = (frame for chunk in video.chunks(frame_indices) for frame in chunk)
    patches = rescale_intensity(np.array(list(map(view.cut_patch, frames)), np.float32))
    images = [view.render_patch(patch) for patch in to_uint8(patches)]
    if np.ptp(path, axis=0).any():  # Otherwise the window is the whole frame.
        trail = view.project_points(path).tolist()
        for index, image in enumerate(images):
            ImageDraw.Draw(image).line(trail[: index + 1], _TRAIL_COLOR, width=2)

    intervals = np.diff(
        cropped.seconds()[rows], append=cropped.seconds()[rows[-1]] + _PAUSE_SECONDS
    )
    file = io.BytesIO()
    images[0].save(
        file,
        "webp",
        append_images=images[1:],
        duration=np.rint(1000 * intervals).astype(int).tolist(),
        loop=0,
        quality=_WEBP_QUALITY,
    )
    return file.getvalue()


def _select_rows(seconds: np.ndarray, segment: Segment) -> np.ndarray:
    """Return the indices in ``seconds`` of the middle of ``segment``; at least one."""
    margin = max(segment.end - segment.start - _MAX_SECONDS, 0) / 2
    first, stop = np.searchsorted(seconds, (segment.start + margin, segment.end - margin))
    first = min(first, len(seconds) - 1)
    return first + sample_uniform_indices(max(stop - first, 1), _MAX_FRAMES)


class _View:
    """A rectangle of the frame, rotated by ``degrees`` and scaled to the size of an example."""

    def __init__(self, centre: np.ndarray, size: np.ndarray, degrees: float) -> None:
        radius = np.linalg.norm(size) / 2
        self._start = np.maximum(centre - radius, 0).astype(int)
        self._stop = np.maximum(centre + radius + 1, self._start + 1).astype(int)
        scale = size.max() / _IMAGE_SIDE
        self._factor = max(int(min(scale, size.min())), 1)
        self._image_size = np.maximum(np.rint(size / scale), 1).astype(int)
        cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        # The affine map from a point of the image to the frame.
        self._matrix = scale * np.array([[cosine, -sine], [sine, cosine]])
        self._offset = centre - self._matrix @ self._image_size / 2

    def cut_patch(self, frame: np.ndarray) -> np.ndarray:
        """Return the part of ``frame`` around the view, at about the resolution of the image."""
        (left, top), (right, bottom) = self._start, self._stop
        return downsample_image(frame[top:bottom, left:right], self._factor)

    def render_patch(self, patch: np.ndarray) -> Image.Image:
        """Return the image of the view, from a result of ``cut_patch`` as uint8."""
        coefficients = np.column_stack([self._matrix, self._offset - self._start]) / self._factor
        return (
            Image.fromarray(patch)
            .convert("RGB")
            .transform(
                self._image_size.tolist(),
                Image.Transform.AFFINE,
                coefficients.ravel().tolist(),
                Image.Resampling.BICUBIC,
            )
        )

    def project_points(self, points: np.ndarray) -> np.ndarray:
        """Return where ``points`` (N, 2) of the frame lie in the image."""
        return np.linalg.solve(self._matrix, (points - self._offset).T).T
