"""Downsampling and range expansion of a decoder's luma plane, in one pass."""

import numpy as np

from .._utils.jit import jit_inline, jit_kernel

_BLACK_LEVEL, _WHITE_LEVEL = 16, 235  # 8-bit limited range (ITU-R BT.601).


@jit_inline
def _scale_and_clip(total: int, gain: np.float32, offset: np.float32) -> np.int32:
    return np.int32(min(max(np.float32(total) * gain + offset, np.float32(0)), np.float32(255)))


@jit_inline
def _expand_range(value: np.uint8) -> np.uint16:
    """Round ``(value - 16) * 255 / 219`` in 16-bit arithmetic, which fills twice as many lanes."""
    span = np.uint16(_WHITE_LEVEL - _BLACK_LEVEL)
    clipped = min(max(value, np.uint8(_BLACK_LEVEL)), np.uint8(_WHITE_LEVEL))
    level = np.uint16(clipped - _BLACK_LEVEL)
    return np.uint16(np.uint16(level * 255 + span // 2) // span)


@jit_inline
def _reduce_row(sums: np.ndarray, factor: int, gain: float, offset: float, out: np.ndarray) -> None:
    for j in range(len(out)):
        total = np.int32(0)
        for x in range(factor):
            total = np.int32(total + sums[np.uintp(j * factor + x)])
        out[j] = _scale_and_clip(total, gain, offset)


@jit_kernel
def downsample_luma_into(
    plane: np.ndarray, top: int, left: int, factor: int, is_limited_range: bool, out: np.ndarray
) -> None:
    """Fill ``out`` with the means of the ``factor`` x ``factor`` blocks of ``plane[top:, left:]``.

    Both arrays are uint8. With ``is_limited_range``, ``out = (mean - 16) * 255 / 219``.
    """
    range_scale = 255 / (_WHITE_LEVEL - _BLACK_LEVEL) if is_limited_range else 1.0
    gain = np.float32(range_scale / factor**2)
    offset = np.float32(0.5 - (_BLACK_LEVEL * range_scale if is_limited_range else 0.0))
    right = left + out.shape[1] * factor
    column_sums = np.empty(right - left, np.int32)
    for i in range(len(out)):
        row = plane[top + i * factor, left:right]
        if factor == 1:
            for j in range(len(row)):
                out[i, j] = _expand_range(row[j]) if is_limited_range else row[j]
            continue
        if factor == 2:
            lower = plane[top + i * factor + 1, left:right]
            for j in range(out.shape[1]):
                even, odd = np.uintp(2 * j), np.uintp(2 * j + 1)
                total = np.uint16(row[even] + row[odd] + lower[even] + lower[odd])
                out[i, j] = _scale_and_clip(total, gain, offset)
            continue
        for x in range(len(column_sums)):
            column_sums[x] = row[x]
        for y in range(1, factor):
            row = plane[top + i * factor + y, left:right]
            for x in range(len(column_sums)):
                column_sums[x] += row[x]
        if factor == 3:  # A constant factor lets the compiler vectorize across blocks.
            _reduce_row(column_sums, 3, gain, offset, out[i])
        elif factor == 4:
            _reduce_row(column_sums, 4, gain, offset, out[i])
        else:
            _reduce_row(column_sums, factor, gain, offset, out[i])
