"""Padded image planes, and the filters and interpolators that the flow kernels share.

A plane stores pixel (y, x) at ``[y, LANES + x]``. Each row is padded on both sides with ``LANES``
copies of its edge value, so a vector load may be offset by up to 8 columns. Row indices are clamped
instead. Arguments named ``x`` are plane columns, which include the padding.
"""

import numpy as np

from .._utils.jit import jit_helper, jit_inline
from .._utils.simd import (
    CACHE_LINE_BYTES,
    LANES,
    Vector,
    absolute,
    floor,
    gather,
    get_lane_indices,
    load,
    maximum,
    minimum,
    reduce_max,
    reduce_min,
    select_less,
    store,
)


@jit_helper
def allocate_planes(n_planes: int, height: int, width: int) -> np.ndarray:
    """Return a stack of zeroed planes that is aligned to a cache line."""
    stride = ((width - 1) // LANES + 3) * LANES
    size = n_planes * height * stride
    buffer = np.zeros(size + CACHE_LINE_BYTES // 4, np.float32)
    offset = (-np.int64(buffer.ctypes.data) % CACHE_LINE_BYTES) // 4
    return buffer[offset : offset + size].reshape(n_planes, height, stride)


@jit_inline
def clamp_row(plane: np.ndarray, y: int) -> int:
    """Clamp the row index ``y`` to the bounds of ``plane``."""
    return min(max(y, 0), len(plane) - 1)


@jit_inline
def pad_row(plane: np.ndarray, y: int, width: int) -> None:
    """Replicate the edge values of row ``y`` into its padding."""
    store(plane, (y, 0), plane[y, LANES])
    store(plane, (y, LANES + width), plane[y, LANES + width - 1])


@jit_helper
def copy_to_plane(plane: np.ndarray, image: np.ndarray) -> None:
    """Copy ``image`` into ``plane``, and pad it."""
    for y in range(len(image)):
        target = plane[y, LANES:]
        for column in range(image.shape[1]):
            target[column] = image[y, column]
        pad_row(plane, y, image.shape[1])


@jit_helper
def copy_from_plane(plane: np.ndarray, image: np.ndarray, gain: float) -> None:
    """Copy ``gain * plane``, without its padding, into ``image``."""
    for y in range(len(image)):
        source = plane[y, LANES:]
        for column in range(image.shape[1]):
            image[y, column] = source[column] * np.float32(gain)


@jit_helper
def blur_plane(plane: np.ndarray, out: np.ndarray, width: int, side: float, dilation: int) -> None:
    """Filter both axes with the taps (side, 1 - 2 side, side), spaced ``dilation`` pixels apart."""
    centre = 1 - 2 * side
    for y in range(len(plane)):
        up, down = clamp_row(plane, y - dilation), clamp_row(plane, y + dilation)
        for x in range(LANES, LANES + width, LANES):
            outer = _blur_column(plane, up, y, down, x - dilation, side)
            outer += _blur_column(plane, up, y, down, x + dilation, side)
            store(out, (y, x), side * outer + centre * _blur_column(plane, up, y, down, x, side))
        pad_row(out, y, width)


@jit_inline
def _blur_column(plane: np.ndarray, up: int, y: int, down: int, x: int, side: float) -> Vector:
    outer = load(plane, (up, x)) + load(plane, (down, x))
    return side * outer + (1 - 2 * side) * load(plane, (y, x))


@jit_inline
def compute_gradient(plane: np.ndarray, y: int, x: int) -> tuple[Vector, Vector]:
    """Return the derivatives along x and y, by the five-point stencil."""
    dx = (load(plane, (y, x + 1)) - load(plane, (y, x - 1))) * (8 / 12)
    dx -= (load(plane, (y, x + 2)) - load(plane, (y, x - 2))) * (1 / 12)
    up, down = clamp_row(plane, y - 1), clamp_row(plane, y + 1)
    dy = (load(plane, (down, x)) - load(plane, (up, x))) * (8 / 12)
    up, down = clamp_row(plane, y - 2), clamp_row(plane, y + 2)
    dy -= (load(plane, (down, x)) - load(plane, (up, x))) * (1 / 12)
    return dx, dy


@jit_inline
def compute_distance_outside(
    plane: np.ndarray, width: int, y: int, x: int, dx: Vector, dy: Vector
) -> Vector:
    """Return the signed distance from (y + dy, x + dx) to the image border, negative inside."""
    centre_x, centre_y = (width - 1) / 2, (len(plane) - 1) / 2
    distance_x = absolute(get_lane_indices() + (x - LANES - centre_x) + dx) - centre_x
    distance_y = absolute(dy + (y - centre_y)) - centre_y
    return maximum(distance_x, distance_y)


@jit_inline
def _split_positions(
    plane: np.ndarray, width: int, y: int, x: int, dx: Vector, dy: Vector, margin: int
) -> tuple[Vector, Vector, Vector, Vector]:
    """Split (y + dy, x + dx) into integer columns and rows, and their fractional parts.

    Positions are clamped to the image, except that a lane may move up to ``margin`` columns within
    the padding. This keeps the lanes contiguous at the border.
    """
    columns = get_lane_indices() + x
    min_x, max_x = minimum(columns - margin, LANES), maximum(columns + margin, LANES + width - 1)
    xs = minimum(maximum(columns + dx, min_x), max_x)
    ys = minimum(maximum(dy + y, 0), len(plane) - 1)
    return floor(xs), floor(ys), xs - floor(xs), ys - floor(ys)


@jit_inline
def _find_base_index(columns: Vector, rows: Vector) -> tuple[int, int, Vector, Vector, bool]:
    """Find the contiguous vector that lies above and left of all the lanes' positions.

    Returns its column and row, each lane's x and y offset from it, and whether all offsets are 0 or
    1. Smooth flow satisfies that, and then contiguous loads and selects replace a gather, which is
    several times slower.
    """
    start_columns = columns - get_lane_indices()
    left, top = reduce_min(start_columns), reduce_min(rows)
    x_offsets, y_offsets = start_columns - left, rows - top
    is_smooth = reduce_max(maximum(x_offsets, y_offsets)) <= 1
    return int(left), int(top), x_offsets, y_offsets, is_smooth


@jit_inline
def _select_by_offset(offsets: Vector, if_zero: Vector, if_one: Vector) -> Vector:
    return select_less(offsets, 1, if_zero, if_one)


@jit_inline
def _load_taps(plane: np.ndarray, y: int, x: int, x_offsets: Vector) -> tuple[Vector, ...]:
    """Load the pixels at columns -1, 0, 1 and 2 from ``x + x_offsets``, for offsets of 0 or 1."""
    y = clamp_row(plane, y)
    a, b, c = load(plane, (y, x - 1)), load(plane, (y, x)), load(plane, (y, x + 1))
    d, e = load(plane, (y, x + 2)), load(plane, (y, x + 3))
    a, b = _select_by_offset(x_offsets, a, b), _select_by_offset(x_offsets, b, c)
    return a, b, _select_by_offset(x_offsets, c, d), _select_by_offset(x_offsets, d, e)


@jit_inline
def _gather_taps(plane: np.ndarray, y: int, columns: Vector, rows: Vector) -> tuple[Vector, ...]:
    """Gather the pixels at columns -1, 0, 1 and 2 from arbitrary positions.

    Offsets are relative to row ``y``, so that float32 represents them exactly.
    """
    offsets = (minimum(maximum(rows, 0), len(plane) - 1) - y) * plane.shape[1] + columns
    a, b = gather(plane, (y, -1), offsets), gather(plane, (y, 0), offsets)
    return a, b, gather(plane, (y, 1), offsets), gather(plane, (y, 2), offsets)


@jit_inline
def _interpolate_linear(taps: tuple[Vector, ...], t: Vector) -> Vector:
    """Interpolate between the middle two of four ``taps``."""
    return taps[1] + t * (taps[2] - taps[1])


@jit_inline
def sample_bilinear(
    plane: np.ndarray, width: int, y: int, x: int, dx: Vector, dy: Vector
) -> Vector:
    """Sample ``plane`` at (y + dy, x + dx) by bilinear interpolation."""
    columns, rows, x_fraction, y_fraction = _split_positions(plane, width, y, x, dx, dy, 4)
    left, top, x_offsets, y_offsets, is_smooth = _find_base_index(columns, rows)
    if is_smooth:
        a = _interpolate_linear(_load_taps(plane, top, left, x_offsets), x_fraction)
        b = _interpolate_linear(_load_taps(plane, top + 1, left, x_offsets), x_fraction)
        c = _interpolate_linear(_load_taps(plane, top + 2, left, x_offsets), x_fraction)
        upper, lower = _select_by_offset(y_offsets, a, b), _select_by_offset(y_offsets, b, c)
    else:
        upper = _interpolate_linear(_gather_taps(plane, y, columns, rows), x_fraction)
        lower = _interpolate_linear(_gather_taps(plane, y, columns, rows + 1), x_fraction)
    return upper + y_fraction * (lower - upper)


@jit_inline
def _interpolate_cubic(a: Vector, b: Vector, c: Vector, d: Vector, t: Vector) -> Vector:
    """Interpolate between ``b`` and ``c`` by Keys' cubic convolution, with parameter -0.55."""
    s = 1 - t
    return b + t * (c - b) + t * s * (0.55 * (s * (c - a) + t * (b - d)) + (t - s) * (c - b))


@jit_inline
def sample_bicubic(plane: np.ndarray, width: int, y: int, x: int, dx: Vector, dy: Vector) -> Vector:
    """Sample ``plane`` at (y + dy, x + dx) by bicubic interpolation."""
    columns, rows, x_fraction, y_fraction = _split_positions(plane, width, y, x, dx, dy, 0)
    left, top, x_offsets, y_offsets, is_smooth = _find_base_index(columns, rows)
    a = b = c = d = e = x_fraction  # A shift register for the interpolated rows.
    if is_smooth:
        for row_offset in range(-1, 4):
            p, q, r, s = _load_taps(plane, top + row_offset, left, x_offsets)
            a, b, c, d, e = b, c, d, e, _interpolate_cubic(p, q, r, s, x_fraction)
        a, b = _select_by_offset(y_offsets, a, b), _select_by_offset(y_offsets, b, c)
        c, d = _select_by_offset(y_offsets, c, d), _select_by_offset(y_offsets, d, e)
    else:
        for row_offset in range(-1, 3):
            p, q, r, s = _gather_taps(plane, y, columns, rows + row_offset)
            a, b, c, d = b, c, d, _interpolate_cubic(p, q, r, s, x_fraction)
    return _interpolate_cubic(a, b, c, d, y_fraction)
