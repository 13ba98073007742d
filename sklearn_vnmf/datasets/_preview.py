"""Draw the arenas and the subjects of recordings on a frame of each video."""

import io
import math
import warnings
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.atomic_write import check_output_path, write_bytes_atomically
from .._utils.fonts import apply_font_fallback
from .._utils.pixels import rescale_intensity
from ..clips.clip import Clip
from ..io.track_columns import find_common_frames

PREVIEW_SUFFIXES = ".png", ".jpg", ".pdf", ".svg"
_MAX_VIDEOS = 36
_PANEL_INCHES, _MIN_FIGURE_INCHES = 5.0, 10.0
_ARENA_COLOR, _SUBJECT_COLOR = "yellow", "cyan"
_TEXT_STYLE: dict[str, Any] = {
    "fontsize": 9,
    "parse_math": False,
    "bbox": {"facecolor": "black", "alpha": 0.6, "linewidth": 0, "pad": 1.5},
}


def preview_recordings(
    recordings: Sequence[Clip], path: Any = None, overwrite: bool = False
) -> Any:
    """Draw the arenas and the subjects' names on a frame of each video, to check them.

    The frame is the first in which the subjects are visible together. The axes are in pixels.

    Parameters
    ----------
    recordings : list of Clip
        From :func:`list_recordings` or :func:`load_recordings`. The first 36 videos are drawn.
    path : path, default=None
        Also write the image to this ``.png``, ``.jpg``, ``.pdf`` or ``.svg`` file.
    overwrite : bool, default=False
        Whether an existing file may be replaced.

    Returns
    -------
    matplotlib.figure.Figure

    See Also
    --------
    list_recordings : Divide videos into arenas and subjects.

    Examples
    --------
    >>> from sklearn_vnmf.datasets import list_recordings, preview_recordings
    >>> preview_recordings(list_recordings("plate.mp4", grid="4x6"), "wells.png")  # doctest: +SKIP
    """
    from matplotlib.figure import Figure  # Slow to import.

    if path is not None:
        check_output_path(path, overwrite)
    clips_by_video = defaultdict(list)
    for recording in recordings:
        clip = recording if isinstance(recording, Clip) else Clip(recording)
        clips_by_video[clip.source if clip.is_file else id(clip.source)].append(clip)
    if not clips_by_video:
        raise ValueError("recordings must have at least one recording, got none.")
    if len(clips_by_video) > _MAX_VIDEOS:
        message = f"The preview shows only the first {_MAX_VIDEOS} of {len(clips_by_video)} videos."
        warnings.warn(message, stacklevel=2)
    panels = list(clips_by_video.values())[:_MAX_VIDEOS]
    column_count = math.ceil(math.sqrt(len(panels)))
    row_count = math.ceil(len(panels) / column_count)
    width = max(_PANEL_INCHES * column_count, _MIN_FIGURE_INCHES)
    figure = Figure((width, width * row_count / column_count), layout="compressed")
    for number, clips in enumerate(panels, 1):
        _draw_video(figure.add_subplot(row_count, column_count, number), clips)
    apply_font_fallback(figure)
    if path is not None:
        content = io.BytesIO()
        figure.savefig(content, format=Path(path).suffix[1:], bbox_inches="tight")
        write_bytes_atomically(path, content.getvalue())
    return figure


def _draw_video(axes: Any, clips: list[Clip]) -> None:
    from matplotlib.patches import Rectangle

    video = Clip(clips[0].source, fps=clips[0].fps)
    frame_index = _select_frame(clips)
    image = video.in_color()[frame_index]
    if image.dtype != np.uint8:
        image = rescale_intensity(image)
    axes.imshow(image)
    file = clips[0].metadata.get("file", clips[0].name)
    axes.set_title(f"{file} at {video.seconds()[frame_index]:.1f} s", parse_math=False)
    for clip in {clip.region: clip for clip in clips if clip.region}.values():
        x, y, width, height = clip.region or ()
        corner = x - 0.5, y - 0.5
        axes.add_patch(Rectangle(corner, width, height, fill=False, color=_ARENA_COLOR))
        if name := clip.metadata.get("arena"):
            _draw_name(axes, name, corner, (4, -4), color=_ARENA_COLOR, va="top")
    for clip in clips:
        if clip.tracks is not None and clip.subject is not None:
            row = np.abs(clip.tracks.frames - frame_index).argmin()
            position = clip.tracks.positions[row, clip.tracks.get_subject_index(clip.subject)]
            axes.plot(*position, "o", color=_SUBJECT_COLOR, markeredgecolor="black")
            _draw_name(axes, clip.subject, position, (8, 8), color=_SUBJECT_COLOR)


def _draw_name(axes: Any, name: str, position: Any, offset: Any, **style: Any) -> None:
    axes.annotate(name, position, offset, textcoords="offset points", **_TEXT_STYLE, **style)


def _select_frame(clips: list[Clip]) -> int:
    """Return the first source frame in which the most arenas show all their subjects."""
    tracks = [clip.tracks for clip in clips if clip.tracks is not None]
    frames = [frame for t in tracks for frame in t.frames[find_common_frames(t)].tolist()]
    return int(np.bincount(frames or [clips[0].span.start]).argmax())
