"""Draw captions, crop windows and region outlines on video frames."""

import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from .._utils.fonts import find_fallback_fonts, find_missing_characters
from .._utils.pixels import compute_luma, rescale_intensity, to_uint8
from .._utils.sampling import sample_uniform_indices
from .._utils.text import format_list
from ..clips.boxes import get_frame_box
from ..clips.clip import Clip
from ..timelines.colors import get_label_color
from ..timelines.labels import normalize_name
from ..timelines.segments import UNSCORED, Segment, Timeline, list_behaviours

# The font size, as a fraction of the shorter side of the frame and of the smallest region.
_FONT_SIZE_PER_FRAME_SIDE = 1 / 20
_FONT_SIZE_PER_REGION_SIDE = 1 / 12
_MIN_FONT_SIZE = 10  # Pixels.
_MAX_LUMA_UNDER_WHITE = 125  # A lighter caption has black text.
_UNSCORED_COLOR = "#606060"  # No behaviour is grey by default.
_N_INTENSITY_SAMPLES = 8  # Frames.

type Box = tuple[int, int, int, int]  #: (x, y, width, height) in the source's pixels.


class Overlay(NamedTuple):
    """What is drawn for one region of a video."""

    region: Box
    timeline: Timeline
    windows: np.ndarray | None  #: A box per frame, or NaN.
    subject: str | None = None
    positions: np.ndarray | None = None  #: The subject's (x, y) in each frame, or NaN.
    color: str | None = None  #: Of the name and the window of a subject with partners.


class _CaptionFonts(NamedTuple):
    """Pillow fonts of one size. Unlike matplotlib, Pillow has no font fallback of its own."""

    default: ImageFont.FreeTypeFont
    fallbacks: dict[str, ImageFont.FreeTypeFont]  #: By character.

    def split_runs(self, text: str) -> list[tuple[ImageFont.FreeTypeFont, str]]:
        """Split ``text`` into runs of characters that have the same font."""
        runs = groupby(text, lambda character: self.fallbacks.get(character, self.default))
        return [(font, "".join(characters)) for font, characters in runs]


def draw_overlays(
    video: Clip, overlays: Sequence[Overlay], colors: Mapping[Any, Any] | None
) -> Iterator[np.ndarray]:
    """Yield the frames of the RGB clip ``video`` as uint8, with ``overlays`` drawn on them.

    Each active behaviour has a caption at the top left of its region, as has ``UNSCORED`` time.
    It starts with the subject's name, which is also drawn beside a tracked subject.
    """
    frame_box = get_frame_box(video)
    font_size = _compute_font_size(frame_box, [overlay.region for overlay in overlays])
    labels = list_behaviours(overlay.timeline for overlay in overlays)
    label_colors = {label: get_label_color(label, colors) for label in labels}
    label_colors[UNSCORED] = get_label_color(
        UNSCORED, {UNSCORED: _UNSCORED_COLOR, **(colors or {})}
    )
    subjects = [normalize_name(overlay.subject or "") for overlay in overlays]
    fonts = _load_fonts("".join([*map(normalize_name, labels), *subjects]), font_size)
    name_tags = [
        _render_caption(subject, overlay.color or "black", fonts)
        for overlay, subject in zip(overlays, subjects, strict=True)
    ]
    bouts = [
        (segment, overlay.region, subject)
        for overlay, subject in zip(overlays, subjects, strict=True)
        for segment in overlay.timeline
        if segment.label in label_colors
    ]
    starts, ends = np.reshape([segment[:2] for segment, *_ in bouts], (-1, 2)).T

    @lru_cache
    def get_caption(bout_index: int) -> Image.Image:
        segment, (_, _, max_width, _), subject = bouts[bout_index]
        caption = _render_caption(
            _format_caption(segment, subject), label_colors[segment.label], fonts
        )
        return caption.crop((0, 0, min(caption.width, max_width), caption.height))

    frames = zip(video.seconds(), _iter_uint8_frames(video), strict=True)
    for frame_index, (time, frame) in enumerate(frames):
        image = Image.fromarray(frame)
        tag_boxes: list[np.ndarray] = []
        for overlay, name_tag in zip(overlays, name_tags, strict=True):
            region, _, windows, _, positions, color = overlay
            if region != frame_box:
                _draw_box(image, region, frame_box, "white", 1)
            if windows is not None and not np.isnan(windows[frame_index]).any():
                _draw_box(
                    image, windows[frame_index], frame_box, color or "yellow", 1 + font_size // 12
                )
            if positions is not None and not np.isnan(positions[frame_index]).any():
                corner = positions[frame_index] - frame_box[:2] + font_size / 2
                corner = np.minimum(corner, np.subtract(image.size, name_tag.size)).round()
                tag_boxes.append(
                    _separate_box(np.r_[corner, name_tag.size], tag_boxes, image.height)
                )
                image.paste(name_tag, tuple(tag_boxes[-1][:2].astype(int).tolist()))
        used_heights: Counter[Box] = Counter()
        for bout_index in np.flatnonzero((starts <= time) & (time < ends)).tolist():
            caption, region = get_caption(bout_index), bouts[bout_index][1]
            x, y = region[0] - frame_box[0], region[1] - frame_box[1]
            image.paste(caption, (x, y + used_heights[region]))
            used_heights[region] += caption.height
        yield np.asarray(image)


def _separate_box(box: np.ndarray, other_boxes: list[np.ndarray], frame_height: int) -> np.ndarray:
    """Move ``box`` below the ``other_boxes`` that it overlaps, or else above them."""
    overlapping_boxes = [
        other
        for other in other_boxes
        if ((box[:2] < other[:2] + other[2:]) & (other[:2] < box[:2] + box[2:])).all()
    ]
    if not overlapping_boxes:
        return box
    x, _, width, height = box
    y = max(other[1] + other[3] for other in overlapping_boxes)
    if y + height > frame_height:
        y = min(other[1] for other in overlapping_boxes) - height
    return np.array([x, y, width, height])


def _compute_font_size(frame_box: Box, regions: list[Box]) -> int:
    frame_limit = _FONT_SIZE_PER_FRAME_SIDE * min(frame_box[2:])
    region_limit = _FONT_SIZE_PER_REGION_SIDE * min(min(region[2:]) for region in regions)
    return max(round(min(frame_limit, region_limit)), _MIN_FONT_SIZE)


def _draw_box(image: Image.Image, box: Any, frame_box: Box, color: str, line_width: int) -> None:
    x, y = box[0] - frame_box[0], box[1] - frame_box[1]
    corners = x, y, x + max(box[2] - 1, 0), y + max(box[3] - 1, 0)
    ImageDraw.Draw(image).rectangle(corners, outline=color, width=line_width)


def _format_caption(segment: Segment, subject: str) -> str:
    label = (f"{subject}: " if subject else "") + normalize_name(segment.label)
    return label if np.isnan(segment.confidence) else f"{label}  {segment.confidence:.2f}"


def _load_fonts(text: str, size: int) -> _CaptionFonts:
    """Load DejaVu Sans, and installed fonts for the characters of ``text`` that it lacks."""
    from matplotlib.font_manager import findfont  # Slow to import.

    default_path = findfont("DejaVu Sans")
    missing_characters = find_missing_characters(text, default_path)
    entries = find_fallback_fonts(missing_characters)
    if unsupported := sorted(missing_characters - set(entries)):
        warnings.warn(
            f"No installed font has the characters {format_list(unsupported)} of the labels. "
            "Install one that does, such as Noto Sans CJK.",
            stacklevel=5,
        )
    load_font = cache(lambda path, index: ImageFont.truetype(path, size, index))
    fallbacks = {char: load_font(entry.fname, entry.index) for char, entry in entries.items()}
    return _CaptionFonts(load_font(default_path, 0), fallbacks)


def _render_caption(text: str, color: str, fonts: _CaptionFonts) -> Image.Image:
    runs, font_size = fonts.split_runs(text), fonts.default.size
    text_width = sum(font.getlength(run) for font, run in runs)
    caption = Image.new("RGB", (round(text_width + font_size), round(1.5 * font_size)), color)
    is_light = compute_luma(np.array(ImageColor.getrgb(color))) > _MAX_LUMA_UNDER_WHITE
    text_color = "black" if is_light else "white"
    x, baseline = font_size / 2, 1.1 * font_size
    for font, run in runs:
        ImageDraw.Draw(caption).text((x, baseline), run, text_color, font, anchor="ls")
        x += font.getlength(run)
    return caption


def _iter_uint8_frames(video: Clip) -> Iterator[np.ndarray]:
    """Yield the frames. Other dtypes are rescaled to the intensity range of a few frames."""
    if video.dtype == np.uint8:
        yield from map(np.ascontiguousarray, video.frames())
        return
    sample = video[sample_uniform_indices(len(video), _N_INTENSITY_SAMPLES)]
    limits = sample.min(), sample.max()
    for frame in video.frames():
        yield to_uint8(rescale_intensity(frame, limits))
