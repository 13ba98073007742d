"""Write a video with the tracks of its subjects drawn on it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from .._utils.atomic_write import check_output_path
from .._utils.run_lengths import find_true_runs
from ..clips.boxes import get_frame_box
from ..clips.clip import Clip
from ..timelines.colors import get_subject_color
from ..timelines.segments import Segment
from .labelled_video import encode_video, merge_regions
from .video_overlay import Overlay, draw_overlays

_TRAIL_SECONDS = 1.0
_MIN_CAPTION_SECONDS = 1.0  # A shorter contact keeps its caption for this long.
_CONTACT_COLOR = "#ffd000"
_DEFAULT_LENGTH = 0.08  # Of a body of unknown size, relative to the shorter side of its arena.
_PIXELS_PER_LINE_WIDTH = 400
_UNIT_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 25))


def write_track_video(path: Any, clips: Sequence[Clip], overwrite: bool = False) -> None:
    """Draw each subject's name, outline, heading and trail, and a caption during its contacts.

    ``clips`` are the subjects of one video, each with ``tracks`` and ``subject``.
    """
    check_output_path(path, overwrite)
    video = merge_regions(list(clips)).in_color()
    drawings = [_SubjectDrawing(clip, get_frame_box(video)) for clip in clips]
    overlays = [drawing.overlay for drawing in drawings]
    captions = [segment.label for overlay in overlays for segment in overlay.timeline]
    frames = draw_overlays(video, overlays, dict.fromkeys(captions, _CONTACT_COLOR))

    def iter_frames() -> Iterator[np.ndarray]:
        for index, frame in enumerate(frames):
            image = Image.fromarray(frame)
            for drawing in drawings:
                drawing.draw_frame(ImageDraw.Draw(image), index)
            yield np.asarray(image)

    encode_video(path, iter_frames(), video)


class _SubjectDrawing:
    """The shapes of one subject. Points are complex numbers, x + iy, in the output's pixels."""

    def __init__(self, clip: Clip, frame_box: tuple[int, int, int, int]) -> None:
        tracks, subject = clip.get_frame_tracks(), str(clip.subject)
        assert tracks is not None
        column = tracks.get_subject_index(subject)
        positions = tracks.positions[:, column]
        default_length = _DEFAULT_LENGTH * min(clip.shape[1:3])
        self.centres = (positions - frame_box[:2]) @ [1, 1j]
        self.directions = np.exp(1j * np.radians(tracks.headings[:, column]))
        self.lengths = np.nan_to_num(tracks.lengths[:, column], nan=default_length)
        self.widths = tracks.widths[:, column]
        self.trail_starts = np.searchsorted(clip.seconds(), clip.seconds() - _TRAIL_SECONDS)
        self.color = get_subject_color(column)
        self.line_width = 1 + min(frame_box[2:]) // _PIXELS_PER_LINE_WIDTH
        name_positions = positions + np.median(self.lengths) / 3
        self.overlay = Overlay(
            get_frame_box(clip), _list_contacts(clip), None, subject, name_positions, self.color
        )

    def draw_frame(self, draw: ImageDraw.ImageDraw, index: int) -> None:
        """Draw what is known of the subject in the frame ``index``."""
        trail = self.centres[self.trail_starts[index] : index + 1]
        lines = [trail[start:stop] for start, stop in find_true_runs(np.isfinite(trail))]
        centre, direction, length = self.centres[index], self.directions[index], self.lengths[index]
        outline = (length * _UNIT_CIRCLE.real + 1j * self.widths[index] * _UNIT_CIRCLE.imag) / 2
        arrow = length * np.array([0, 0.8, 0.65 + 0.1j, 0.8, 0.65 - 0.1j])
        lines += [centre + direction * outline, centre + direction * arrow]
        lines.append(centre + self.line_width * _UNIT_CIRCLE)
        for points in lines:
            if np.isfinite(points).all():
                draw.line(points.view(float).tolist(), self.color, self.line_width)


def _list_contacts(clip: Clip) -> list[Segment]:
    """Return a caption for each contact in which the clip's subject is the first."""
    assert clip.tracks is not None
    times, segments = clip.seconds(), []
    for start, stop, (first, *others), probability in clip.tracks.contacts:
        if first == clip.subject:
            start_time, end_time = times.take(
                np.array([start, stop]) - clip.span.start, mode="clip"
            )
            end_time = max(end_time, start_time + _MIN_CAPTION_SECONDS)
            label = f"contact with {', '.join(others)}, P(swap)"
            segments.append(Segment(start_time, end_time, label, probability))
    return segments
