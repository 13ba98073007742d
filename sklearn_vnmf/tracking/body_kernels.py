"""Kernels that segment and measure bodies in a grey uint8 frame.

A pixel's *opacity* is its difference from the background, relative to the difference that a
subject would cause there: 1 on a typical subject, and less in a shadow or a reflection. Its
*density* is the mean clipped opacity in a square of about half the body's width, which is low on
tails and legs. Densities are evaluated only around the seeds that a sparse scan finds.

``scene`` is the tuple (frame, gain, background, tolerances, scales). The gain maps the frame to the
exposure of the background. A difference within a pixel's tolerance is noise. ``scales`` (2, 256)
converts a negative and a positive difference to opacity, for each grey level of the background.
"""

import numpy as np

from .._utils.jit import jit_helper, jit_inline, jit_kernel

#: The columns of a body's row. The angle of the major axis is in radians, up to a multiple of π.
X, Y, ANGLE, LENGTH, WIDTH, AREA, OPACITY = range(7)
_AXIAL_BINS, _LATERAL_BINS = 6, 3
#: The opacity in bins ahead of the centre minus that behind it; it changes sign with the heading.
ASYMMETRY = slice(7, 7 + _AXIAL_BINS * _LATERAL_BINS)
COLUMN_COUNT = ASYMMETRY.stop
TAIL = slice(COLUMN_COUNT - 2 * _LATERAL_BINS, COLUMN_COUNT)  #: Its bins well beyond the body.

#: A cast shadow leaves at least this fraction of the background's brightness.
MIN_SHADOW_RATIO = 0.55

_MIN_OPACITY, _FULL_OPACITY = 0.15, 0.85  # The range that is mapped to densities from 0 to 1.
_MIN_PEAK_DENSITY = 0.22
_SEED_OPACITY, _STRONG_OPACITY = 0.3, 0.5
_OUTLINE_LEVEL = 0.4  # Relative to the peak density. A pixel has full weight at 1.5 times this.
_MAX_SEEDS_PER_BODY = 64
_MAX_FRAGMENT_DISTANCE, _MAX_MERGED_AREA = 0.7, 1.2  # Relative to a whole body.
_MAX_TRIMMED_EXCESS = 0.5
_MOMENT_COUNT = 6
_SPLIT_ITERATIONS = 5
_CORE_RADIUS, _OUTER_RADIUS = 0.4, 0.6  # The outline of an ellipse is at 0.5.

type Scene = tuple[np.ndarray, float, np.ndarray, np.ndarray, np.ndarray]


@jit_inline
def _compute_difference(scene: Scene, y: int, x: int) -> float:
    frame, gain, background, tolerances, _ = scene
    row, column = np.uintp(y), np.uintp(x)
    difference = gain * frame[row, column] - background[row, column]
    return difference if abs(difference) > tolerances[row, column] else 0.0


@jit_inline
def _compute_opacity(scene: Scene, y: int, x: int) -> float:
    difference = _compute_difference(scene, y, x)
    if difference == 0:
        return 0.0
    _, _, background, _, scales = scene
    return abs(difference) * scales[np.uintp(difference > 0), background[np.uintp(y), np.uintp(x)]]


@jit_inline
def _sum_opacities(scene: Scene, top: int, bottom: int, left: int, right: int) -> float:
    """Sum the clipped opacities, mapped to 0 to 1, over a box with inclusive bounds."""
    height, width = scene[0].shape
    total = 0.0
    for row in range(max(top, 0), min(bottom + 1, height)):
        for column in range(max(left, 0), min(right + 1, width)):
            opacity = _compute_opacity(scene, row, column)
            total += min(max(opacity - _MIN_OPACITY, 0), _FULL_OPACITY - _MIN_OPACITY)
    return total * (1 / (_FULL_OPACITY - _MIN_OPACITY))


@jit_inline
def _compute_density_change(scene: Scene, y: int, x: int, dy: int, dx: int, radius: int) -> float:
    """Return the change of the density over one step from (y, x), from the two edges of its box."""
    half_height, half_width = radius * abs(dx), radius * abs(dy)
    change = 0.0
    for distance, sign in ((radius + 1, 1), (-radius, -1)):
        row, column = y + distance * dy, x + distance * dx
        top, left = row - half_height, column - half_width
        change += sign * _sum_opacities(scene, top, row + half_height, left, column + half_width)
    return change / (2 * radius + 1) ** 2


@jit_inline
def _get_max_scale(scene: Scene) -> float:
    scales = scene[4]
    return max(scales[0, 0], scales[1, 255])


@jit_inline
def _has_difference(scene: Scene, y: int, minimum: float) -> bool:
    """Return whether any pixel of a row differs by more than ``minimum``. This loop vectorises."""
    frame, gain, background, tolerances, _ = scene
    row, count = np.uintp(y), np.int32(0)
    for column in range(frame.shape[1]):
        value = np.float32(gain) * np.float32(frame[row, column])
        difference = abs(value - np.float32(background[row, column]))
        is_large = difference > np.float32(minimum)
        count = np.int32(count + (is_large & (difference > np.float32(tolerances[row, column]))))
    return bool(count > 0)


@jit_helper
def _find_seeds(scene: Scene, radius: int, seeds: np.ndarray) -> int:
    """Fill ``seeds`` with the (density, y, x) of the densest grid points, and return the count."""
    height, width = scene[0].shape
    count = 0
    for y in range(radius // 2, height, radius + 1):
        if not _has_difference(scene, y, _SEED_OPACITY / _get_max_scale(scene)):
            continue
        for x in range(radius // 2, width, radius + 1):
            if _compute_opacity(scene, y, x) < _SEED_OPACITY:
                continue
            density = _sum_opacities(scene, y - radius, y + radius, x - radius, x + radius)
            density /= (2 * radius + 1) ** 2
            if density < _MIN_PEAK_DENSITY or (count == len(seeds) and density <= seeds[-1, 0]):
                continue
            count = min(count + 1, len(seeds))
            index = count - 1
            while index > 0 and seeds[index - 1, 0] < density:  # Insertion sort.
                for column in range(3):
                    seeds[index, column] = seeds[index - 1, column]
                index -= 1
            seeds[index, 0], seeds[index, 1], seeds[index, 2] = density, y, x
    return count


@jit_helper
def _flood_fill(
    scene: Scene, radius: int, level: float, label: int, labels: np.ndarray, points: np.ndarray
) -> int:
    """Label the pixels above the density ``level`` that are connected to ``points[0]``.

    Append their (x, y, weight, density) to ``points``, and return the count. If they touch another
    body, remove the labels, and return the negative of its label.
    """
    height, width = labels.shape
    labels[int(points[0, 1]), int(points[0, 0])] = label
    count, index = 1, 0
    while index < count <= len(points) - 4:
        for dx, dy in ((1, 0), (-1, 0), (0, 1), (0, -1)):
            x, y = int(points[index, 0]) + dx, int(points[index, 1]) + dy
            if not (0 <= x < width and 0 <= y < height) or labels[y, x] == label:
                continue
            if labels[y, x] > 0:
                other_label = labels[y, x]
                for filled in range(count):
                    labels[int(points[filled, 1]), int(points[filled, 0])] = 0
                return -1 * other_label
            density = points[index, 3] + _compute_density_change(
                scene, y - dy, x - dx, dy, dx, radius
            )
            if density > level:
                labels[y, x] = label
                points[count, 0], points[count, 1] = x, y
                points[count, 2], points[count, 3] = min(2 * (density / level - 1), 1), density
                count += 1
        index += 1
    return count


@jit_helper
def _sum_moments(points: np.ndarray, weights: np.ndarray, moments: np.ndarray) -> None:
    """Set ``moments`` to the weighted sums of 1, x, y, x², y² and xy."""
    area = x = y = xx = yy = xy = 1e-12
    for index in range(len(points)):
        weight, px, py = np.float64(weights[index]), points[index, 0], points[index, 1]
        area, x, y = area + weight, x + weight * px, y + weight * py
        xx, yy, xy = xx + weight * px * px, yy + weight * py * py, xy + weight * px * py
    for index, value in enumerate((area, x, y, xx, yy, xy)):
        moments[index] = value


@jit_helper
def _fit_ellipse(moments: np.ndarray, body: np.ndarray) -> None:
    """Set the centre, axes and area of ``body`` from its raw ``moments``."""
    area, x, y, xx, yy, xy = moments
    x, y = x / area, y / area
    xx, yy, xy = xx / area - x * x, yy / area - y * y, xy / area - x * y
    mean = (xx + yy) / 2 + 1 / 12  # A pixel has a variance of 1/12.
    deviation = np.hypot((xx - yy) / 2, xy)
    body[X], body[Y], body[AREA] = x, y, area
    body[ANGLE] = np.arctan2(2 * xy, xx - yy) / 2
    body[LENGTH], body[WIDTH] = 4 * np.sqrt(mean + deviation), 4 * np.sqrt(mean - deviation)


@jit_inline
def _compute_ridge_opacity(scene: Scene, y: int, x: int, step: int) -> float:
    """Return by how much a pixel is more opaque than both neighbours along a row or a column."""
    height, width = scene[0].shape
    above = _compute_opacity(scene, max(y - step, 0), x)
    below = _compute_opacity(scene, min(y + step, height - 1), x)
    left = _compute_opacity(scene, y, max(x - step, 0))
    right = _compute_opacity(scene, y, min(x + step, width - 1))
    return max(_compute_opacity(scene, y, x) - min(max(above, below), max(left, right)), 0)


@jit_helper
def _measure_appearance(scene: Scene, labels: np.ndarray, label: int, body: np.ndarray) -> None:
    """Set the mean opacity of the core of ``body``, and its asymmetry up to one length away.

    Outside the body only thin structures count, such as a tail, and not a reflection.
    """
    height, width = labels.shape
    cosine, sine = np.cos(body[ANGLE]), np.sin(body[ANGLE])
    length, breadth = body[LENGTH], body[WIDTH]
    reach_x = length * abs(cosine) + breadth * abs(sine) + 1
    reach_y = length * abs(sine) + breadth * abs(cosine) + 1
    max_scale = _get_max_scale(scene)
    body[OPACITY:] = 0
    core_area, opposite_sum, total_sum = 1e-9, 0.0, 1e-9
    for y in range(max(int(body[Y] - reach_y), 0), min(int(body[Y] + reach_y) + 2, height)):
        for x in range(max(int(body[X] - reach_x), 0), min(int(body[X] + reach_x) + 2, width)):
            difference = abs(_compute_difference(scene, y, x))
            if difference == 0:
                continue
            opacity = _compute_opacity(scene, y, x)
            if difference * max_scale > _STRONG_OPACITY:
                level = scene[2][y, x]
                is_shadow = MIN_SHADOW_RATIO * level < scene[1] * scene[0][y, x] < level
                opposite_sum += difference * (opacity == 0 and not is_shadow)
                total_sum += difference
            axial = ((x - body[X]) * cosine + (y - body[Y]) * sine) / length
            lateral = abs((y - body[Y]) * cosine - (x - body[X]) * sine) / breadth
            if abs(axial) >= 1 or lateral >= 1 or 0 < labels[y, x] != label:
                continue
            squared_radius = axial**2 + lateral**2
            if squared_radius < _CORE_RADIUS**2:
                body[OPACITY] += opacity
                core_area += 1
            elif labels[y, x] == 0 or squared_radius > _OUTER_RADIUS**2:
                opacity = _compute_ridge_opacity(scene, y, x, int(breadth / 4) + 1)
            lateral_bin = int(lateral > 0.2) + int(lateral > 0.5)
            column = OPACITY + 1 + _LATERAL_BINS * int(abs(axial) * _AXIAL_BINS) + lateral_bin
            body[column] += np.sign(axial) * opacity / (length * breadth)
    # An edge of the background that moves causes equal differences of both signs.
    body[OPACITY] *= min(max(2 - 4 * opposite_sum / total_sum, 0), 1) / core_area


@jit_helper
def _trim_oversized_body(
    points: np.ndarray, level: float, typical_area: float, body: np.ndarray
) -> None:
    """Fit the ellipse at a higher ``level`` the more it exceeds the typical area; keep its area.

    The excess is usually a reflection or a wing, which is fainter than the body.
    """
    area = body[AREA]
    excess = min(area / typical_area - 1, _MAX_TRIMMED_EXCESS)
    if excess <= 0:
        return
    weights, moments = np.empty(len(points), np.float32), np.empty(_MOMENT_COUNT)
    for index in range(len(points)):
        weights[index] = min(max(2 * (points[index, 3] / level - 1 - excess), 0), 1)
    _sum_moments(points, weights, moments)
    _fit_ellipse(moments, body)
    body[AREA] = area


@jit_helper
def _find_incomplete_body(bodies: np.ndarray, last: int, area: float, length: float) -> int:
    """Return the index of an earlier body of which ``bodies[last]`` is a fragment, or ``last``."""
    for index in range(last):
        distance = np.hypot(bodies[index, X] - bodies[last, X], bodies[index, Y] - bodies[last, Y])
        total_area = bodies[index, AREA] + bodies[last, AREA]
        if distance < _MAX_FRAGMENT_DISTANCE * length and total_area < _MAX_MERGED_AREA * area:
            return index
    return last


@jit_kernel
def segment_bodies(
    scene: Scene,
    size_prior: tuple[int, float, float],
    labels: np.ndarray,
    points: np.ndarray,
    bodies: np.ndarray,
) -> int:
    """Fill ``bodies`` with the densest connected components, and return their count.

    A component's outline is at a fraction of its own peak density. ``labels`` receives 1 plus the
    index of each pixel's body. ``points`` (N, 4) is scratch space, and limits a component to N
    pixels. ``size_prior`` is the radius of the density filter, and the area and length of a body.
    """
    radius, body_area, body_length = size_prior
    labels.reshape(-1)[:] = 0
    seeds = np.empty((_MAX_SEEDS_PER_BODY * len(bodies), 3))
    levels, moments = np.empty(len(bodies)), np.empty((len(bodies), _MOMENT_COUNT))
    count = 0
    for index in range(_find_seeds(scene, radius, seeds)):
        density, y, x = seeds[index, 0], int(seeds[index, 1]), int(seeds[index, 2])
        level, size = _OUTLINE_LEVEL * density, 0
        while labels[y, x] == 0 and density > level:
            points[0, 0], points[0, 1], points[0, 2], points[0, 3] = x, y, 1, density
            size = _flood_fill(scene, radius, level, count + 1, labels, points)
            if size < 0:  # Beside a denser body, only what is separate at its level is a body.
                level = levels[-size - 1] if levels[-size - 1] > level else np.inf
        if size <= 0:
            continue
        levels[count] = level
        _sum_moments(points[:size], points[:size, 2], moments[count])
        _fit_ellipse(moments[count], bodies[count])
        _trim_oversized_body(points[:size], level, body_area, bodies[count])
        owner = _find_incomplete_body(bodies, count, body_area, body_length)
        if owner < count:
            for point in range(size):
                labels[int(points[point, 1]), int(points[point, 0])] = owner + 1
            for column in range(_MOMENT_COUNT):
                moments[owner, column] += moments[count, column]
            _fit_ellipse(moments[owner], bodies[owner])
        elif (count := count + 1) == len(bodies):
            break
    for index in range(count):
        _measure_appearance(scene, labels, index + 1, bodies[index])
    return count


@jit_kernel
def split_component(
    scene: Scene, labels: np.ndarray, label: int, points: np.ndarray, bodies: np.ndarray
) -> float:
    """Fit the ellipses ``bodies`` to the ``points`` (x, y) of the component ``label``, in place.

    This is expectation maximisation with fixed axis lengths. A point inside several ellipses
    counts fully for each, since bodies can overlap. Return the mean membership of the points.
    """
    weights = np.empty((len(bodies), len(points)), np.float32)
    moments, coverage = np.empty((len(bodies), _MOMENT_COUNT)), 0.0
    for _ in range(_SPLIT_ITERATIONS):
        for index in range(len(bodies)):
            body = bodies[index]
            cosine, sine = np.cos(body[ANGLE]), np.sin(body[ANGLE])
            for point in range(len(points)):
                dx, dy = points[point, 0] - body[X], points[point, 1] - body[Y]
                axial = 2 * (dx * cosine + dy * sine) / body[LENGTH]
                lateral = 2 * (dy * cosine - dx * sine) / body[WIDTH]
                weights[index, point] = 1 / (1 + (1.2 * (axial**2 + lateral**2)) ** 4)
        coverage = 0.0
        for point in range(len(points)):
            largest = 1e-30
            for index in range(len(bodies)):
                largest = max(largest, weights[index, point])
            for index in range(len(bodies)):
                weights[index, point] /= largest
            coverage += largest / len(points)
        for index in range(len(bodies)):
            body = bodies[index]
            length, width = body[LENGTH], body[WIDTH]
            _sum_moments(points, weights[index], moments[index])
            _fit_ellipse(moments[index], body)
            body[LENGTH], body[WIDTH] = length, width
    for index in range(len(bodies)):
        _fit_ellipse(moments[index], bodies[index])
        _measure_appearance(scene, labels, label, bodies[index])
    return coverage


@jit_kernel
def decode_signs(scores: np.ndarray, couplings: np.ndarray) -> np.ndarray:
    """Return the signs s that maximise Σ scores[t] s[t] + couplings[t] s[t] s[t + 1] (Viterbi)."""
    margins = scores.copy()  # Half the advantage of the best path that ends in +1 over -1.
    for t in range(len(couplings)):
        limit = abs(couplings[t])
        margins[t + 1] += np.sign(couplings[t]) * min(max(margins[t], -limit), limit)
    signs = np.empty(len(scores))
    for t in range(len(scores) - 1, -1, -1):
        following = couplings[t] * signs[t + 1] if t < len(couplings) else 0.0
        signs[t] = 1.0 if margins[t] + following >= 0 else -1.0
    return signs
