"""Conversion of decoded frames to upright, progressive arrays with square pixels."""

from typing import Any, NamedTuple

import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from .._utils.limits import check_frame_size
from .._utils.pixels import downsample_image
from .luma_kernel import downsample_luma_into

# Pixel formats whose first plane is 8-bit luma.
_FULL_RANGE_FORMATS = {"gray", "yuvj411p", "yuvj420p", "yuvj422p", "yuvj440p", "yuvj444p"}
_LUMA_FORMATS = _FULL_RANGE_FORMATS | {"nv12", "nv21", "yuv411p", "yuv420p", "yuv422p", "yuv444p"}
# Values of FFmpeg's AVColorSpace and AVFieldOrder, which PyAV exposes as integers.
_UNSPECIFIED_COLORSPACE = 2
_SUPPORTED_COLORSPACES = {1, 4, 5, 6, 7, 9}
_PROGRESSIVE = 1


class FrameFormat(NamedTuple):
    """The display format of all frames of a video, as determined by its first frame."""

    height: int  #: Before rotation.
    width: int  #: Before rotation, with square pixels.
    dtype: np.dtype  #: uint16 for more than 8 bits, otherwise uint8.
    has_color: bool
    is_interlaced: bool  #: Whether the container marks the whole stream as interlaced.
    is_transposed: bool
    row_step: int  #: -1 if the stored rows are displayed in reverse order, otherwise 1.
    column_step: int

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width after rotation."""
        return (self.width, self.height) if self.is_transposed else (self.height, self.width)


def read_frame_format(frame: Any, stream: Any) -> FrameFormat:
    """Return the display format of a stream, given its first frame."""
    decoder, components = stream.codec_context, frame.format.components
    aspect_ratio = stream.sample_aspect_ratio or decoder.sample_aspect_ratio or 1
    width = max(1, round(frame.width * float(aspect_ratio)))
    check_frame_size(frame.height, width)
    # A display matrix maps the pixel (x, y) to (a x + c y, b x + d y).
    matrix = frame.side_data.get("DISPLAYMATRIX")
    a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else np.frombuffer(matrix, np.int32)[:5]
    is_transposed = bool(abs(b) > abs(a))
    row_direction, column_direction = (c, b) if is_transposed else (d, a)
    bit_depth = max(component.bits for component in components)
    return FrameFormat(
        frame.height,
        width,
        dtype=np.dtype(np.uint16 if bit_depth > 8 else np.uint8),
        has_color=frame.format.has_palette or len(components) > 2,
        is_interlaced=decoder.field_order > _PROGRESSIVE,
        is_transposed=is_transposed,
        row_step=-1 if row_direction < 0 else 1,
        column_step=-1 if column_direction < 0 else 1,
    )


class FrameConverter:
    """Converts frames to arrays: RGB if stored as RGB or requested by ``color``, otherwise luma."""

    def __init__(self, frame_format: FrameFormat, color: bool, factor: int) -> None:
        self.format, self.factor = frame_format, factor
        self.color = color and frame_format.has_color
        self.reformatter = VideoReformatter()
        # Incomplete blocks are dropped at the bottom and right of the displayed frame.
        self.top = frame_format.height % factor if frame_format.row_step < 0 else 0
        self.left = frame_format.width % factor if frame_format.column_step < 0 else 0

    def __call__(self, frame: Any) -> np.ndarray:
        """Return ``frame`` as a new array, downsampled by ``factor``."""
        is_interlaced = self.format.is_interlaced or frame.interlaced_frame
        pixel_format = frame.format
        is_rgb = self.color or pixel_format.is_rgb or pixel_format.has_palette
        if is_rgb or self.format.dtype == np.uint16:
            image = self._reformat_frame(frame, is_rgb)
            image = _deinterlace_image(image) if is_interlaced else image
            image = downsample_image(image[self.top :, self.left :], self.factor)
        else:
            image = self._extract_luma(frame, pixel_format.name, is_interlaced)
        image = image[:: self.format.row_step, :: self.format.column_step]
        return image.swapaxes(0, 1) if self.format.is_transposed else image

    def _reformat_frame(self, frame: Any, is_rgb: bool) -> np.ndarray:
        # Given a colorspace, FFmpeg would compute grey through RGB. It also rejects rare ones.
        if not (is_rgb and frame.colorspace in _SUPPORTED_COLORSPACES):
            frame.colorspace = _UNSPECIFIED_COLORSPACE
        height, width, dtype, *_ = self.format
        format_8_bit, format_16_bit = ("rgb24", "rgb48le") if is_rgb else ("gray", "gray16le")
        pixel_format = format_16_bit if dtype == np.uint16 else format_8_bit
        return self.reformatter.reformat(frame, width, height, pixel_format, threads=1).to_ndarray()

    def _extract_luma(self, frame: Any, pixel_format: str, is_interlaced: bool) -> np.ndarray:
        """Return 8-bit grey, read directly from the decoder's luma plane where possible."""
        height, width, *_ = self.format
        plane = frame.planes[0]
        has_same_size = (frame.height, frame.width) == (height, width)
        if pixel_format in _LUMA_FORMATS and has_same_size and plane.line_size > 0:
            luma = np.frombuffer(plane, np.uint8).reshape(height, -1)
            is_full = pixel_format in _FULL_RANGE_FORMATS or frame.color_range == ColorRange.JPEG
        else:
            luma, is_full = np.ascontiguousarray(self._reformat_frame(frame, is_rgb=False)), True
        luma = _deinterlace_image(luma) if is_interlaced else luma
        grey = np.empty((height // self.factor, width // self.factor), np.uint8)
        downsample_luma_into(luma, self.top, self.left, self.factor, not is_full, grey)
        return grey


def _deinterlace_image(image: np.ndarray) -> np.ndarray:
    """Keep the top field, and replace each odd row by the median of it and its two neighbours.

    This vertical median filter removes combing and keeps the detail of static regions.
    """
    result = image.copy()
    above, below = image[:-2:2], image[2::2]
    result[1:-1:2] = np.clip(image[1:-1:2], np.minimum(above, below), np.maximum(above, below))
    if len(image) % 2 == 0:
        result[-1] = image[-2]
    return result
