"""Direct cross-correlation, vectorised over the patterns, which skips zero regions of the input."""

import numpy as np

from .._utils.jit import jit_inline, jit_kernel, jit_specialized
from .._utils.simd import LANES, Vector, allocate_aligned, broadcast, load, round_up_to_lanes, store

_TILE_WIDTH = 8  # Output pixels whose accumulators are kept in registers together.


def pack_patterns(patterns: np.ndarray) -> np.ndarray:
    """Rearrange patterns (J, kh, kw, C) as (groups, C, kh, kw, LANES), padded with zeros."""
    padded = np.zeros((round_up_to_lanes(len(patterns)), *patterns.shape[1:]), np.float32)
    padded[: len(patterns)] = patterns
    transposed = padded.reshape(-1, LANES, *patterns.shape[1:]).transpose(0, 4, 2, 3, 1)
    packed = allocate_aligned(transposed.shape)
    packed[...] = transposed
    return packed


@jit_inline
def _accumulate_tile(
    sums: tuple[Vector, ...], weights: Vector, planes: np.ndarray, offset: int
) -> tuple[Vector, ...]:
    """Return ``sums[k] + weights * planes[offset + k]`` for each ``k < _TILE_WIDTH``."""
    i = np.uint64(offset)  # Unsigned, so that numba omits the check for negative indices.
    return (
        sums[0] + weights * planes[i],
        sums[1] + weights * planes[i + np.uint64(1)],
        sums[2] + weights * planes[i + np.uint64(2)],
        sums[3] + weights * planes[i + np.uint64(3)],
        sums[4] + weights * planes[i + np.uint64(4)],
        sums[5] + weights * planes[i + np.uint64(5)],
        sums[6] + weights * planes[i + np.uint64(6)],
        sums[7] + weights * planes[i + np.uint64(7)],
    )


@jit_specialized
def _accumulate_row(
    sums: tuple[Vector, ...],
    packed: np.ndarray,
    row: tuple[int, int, int],
    planes: np.ndarray,
    offset: int,
) -> tuple[Vector, ...]:
    """Apply ``_accumulate_tile`` for each tap of the pattern row ``packed[row]``."""
    group, c, a = row
    n_taps = packed.shape[3]
    for first in range(0, n_taps - 2, 3):  # Unrolled, so that three taps share their loads.
        for k in range(3):
            weights = load(packed, (group, c, a, first + k, 0))
            sums = _accumulate_tile(sums, weights, planes, offset + first + k)
    for b in range(n_taps - n_taps % 3, n_taps):
        sums = _accumulate_tile(sums, load(packed, (group, c, a, b, 0)), planes, offset + b)
    return sums


@jit_kernel
def _correlate_into(
    fields: np.ndarray, packed: np.ndarray, top: int, left: int, out: np.ndarray
) -> None:
    """``out[n, y, x, j] = sum(fields[n, y - top + a, x - left + b, c] * patterns[j, a, b, c])``."""
    n_groups, n_channels, kh, kw, _ = packed.shape
    height, width = out.shape[1], out.shape[2]
    n_tiles = (width + _TILE_WIDTH - 1) // _TILE_WIDTH
    stride, n_rows = n_tiles * _TILE_WIDTH + kw - 1, fields.shape[1]
    planes = np.zeros(n_channels * n_rows * stride, np.float32)
    nonzero_mask = np.zeros((n_tiles, n_channels, n_rows), np.uint8)
    for n in range(len(fields)):
        for c in range(n_channels):
            for y in range(n_rows):
                row = planes[(c * n_rows + y) * stride :]
                for x in range(fields.shape[2]):
                    row[np.uint64(left + x)] = fields[n, y, x, c]
                for tile in range(n_tiles):
                    has_nonzero = False
                    for x in range(tile * _TILE_WIDTH, (tile + 1) * _TILE_WIDTH + kw - 1):
                        has_nonzero |= row[np.uint64(x)] != 0
                    nonzero_mask[tile, c, y] = has_nonzero
        for group in range(n_groups):
            for y in range(height):
                for tile in range(n_tiles):
                    zero = broadcast(0)
                    sums = zero, zero, zero, zero, zero, zero, zero, zero
                    for c in range(n_channels):
                        for a in range(max(0, top - y), min(kh, n_rows + top - y)):
                            if nonzero_mask[tile, c, np.uint64(y - top + a)]:
                                offset = (c * n_rows + y - top + a) * stride + tile * _TILE_WIDTH
                                sums = _accumulate_row(sums, packed, (group, c, a), planes, offset)
                    for i in range(_TILE_WIDTH):
                        if tile * _TILE_WIDTH + i < width:
                            store(out, (n, y, tile * _TILE_WIDTH + i, group * LANES), sums[i])


def correlate_fields(fields: np.ndarray, packed: np.ndarray, full: bool = False) -> np.ndarray:
    """Correlate zero-padded fields (N, H, W, C) with the result of ``pack_patterns`` (5.4).

    The last axis of the result holds the patterns, padded to a multiple of ``LANES``. Height and
    width are those of the fields, or with ``full`` those of the full correlation.
    """
    n_groups, _, kh, kw, _ = packed.shape
    n_frames, height, width, _ = fields.shape
    top, left = (kh - 1, kw - 1) if full else (kh // 2, kw // 2)
    out = allocate_aligned((n_frames, height + full * top, width + full * left, n_groups * LANES))
    _correlate_into(np.require(fields, np.float32, ["C", "W"]), packed, top, left, out)
    return out
