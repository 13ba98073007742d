"""Rectangular, circular and polygonal zones, and the visits to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.run_lengths import find_run_boundaries, forward_fill

_CIRCLE_VERTEX_COUNT = 180


@dataclass(frozen=True, eq=False)
class Zone:
    """A polygon, or the circle of ``radius`` around a single vertex, in source pixels."""

    vertices: np.ndarray
    radius: float = 0.0

    def compute_outline(self) -> np.ndarray:
        """Return the vertices of a polygon that follows the border."""
        if not self.radius:
            return self.vertices
        angles = np.linspace(0, 2 * np.pi, _CIRCLE_VERTEX_COUNT, endpoint=False)
        return self.vertices + self.radius * np.column_stack([np.cos(angles), np.sin(angles)])

    def compute_depths(self, points: np.ndarray) -> np.ndarray:
        """Return the signed distance of each of ``points`` from the border, positive inside."""
        from skimage.measure import points_in_poly  # Slow to import.

        if self.radius:
            return self.radius - np.hypot(*(points - self.vertices).T)
        distances = np.full(len(points), np.inf)
        for start, edge in zip(self.vertices, _list_edges(self.vertices), strict=True):
            if edge.any():
                fractions = np.clip((points - start) @ edge / (edge @ edge), 0, 1)
                offsets = points - start - fractions[:, None] * edge
                distances = np.minimum(distances, np.hypot(*offsets.T))
        return np.where(points_in_poly(points, self.vertices), distances, -distances)

    def detect_presence(self, points: np.ndarray, margin: float) -> np.ndarray:
        """Return which of the successive ``points`` count as inside, with hysteresis.

        A crossing of the border counts, from the moment of crossing, once the path has gone
        ``margin`` beyond it. In a narrow zone, the margin is at most a quarter of its width.
        """
        margin = min(margin, _compute_mean_depth(self.compute_outline()))
        depths = self.compute_depths(points)
        boundaries = find_run_boundaries(depths > 0)
        is_confirmed = np.maximum.reduceat(np.abs(depths), boundaries[:-1]) >= margin
        is_inside = depths[boundaries[:-1]] > 0
        if not is_confirmed[0]:  # A path that starts near the border is on the side of its mean.
            initial_count = boundaries[np.append(is_confirmed, True).argmax()]
            is_inside[0], is_confirmed[0] = depths[:initial_count].mean() > 0, True
        return np.repeat(forward_fill(is_inside, is_confirmed), np.diff(boundaries))


def make_zone(name: str, shape: Any, region: Sequence[int] | None) -> Zone:
    """Convert a value of ``zones`` for the arena ``region``, which is None if it is unknown."""
    values, is_percentage = parse_shape(name, shape)
    if is_percentage.any() and region is None:
        raise ValueError(
            f"The zone {name!r} has percentages, which need the size of the arena. Pass the video "
            "with its tracks, or give the zone in pixels."
        )
    x, y, width, height = region or (0, 0, 0, 0)
    sizes = [width, height, min(width, height)] if len(values) == 3 else [width, height]
    values = np.where(is_percentage, values / 100 * np.resize(sizes, len(values)), values)
    if len(values) == 3:
        zone = Zone(values[None, :2] + [x, y], values[2])
    elif len(values) == 4:
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        zone = Zone(values[:2] + corners * values[2:] + [x, y])
    else:
        zone = Zone(values.reshape(-1, 2) + np.array([x, y]))
    outline = zone.compute_outline() - [x, y]
    is_outside = (outline.min(axis=0) >= [width, height]) | (outline.max(axis=0) <= 0)
    if region is not None and is_outside.any():
        raise ValueError(
            f"The zone {name!r} lies outside its arena of {width} x {height} pixels. Its "
            "coordinates are relative to the top left corner of the arena."
        )
    return zone


def parse_shape(name: str, shape: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers of a value of ``zones``, and which of them are percentages."""
    items = shape.split(",") if isinstance(shape, str) else np.array(shape, object).ravel()
    texts = [str(item).strip() for item in items]
    is_percentage = np.array([text.endswith("%") for text in texts])
    try:
        values = np.array([float(text.removesuffix("%")) for text in texts])
    except ValueError:
        values = np.array([])
    if len(values) in (3, 4):
        is_valid = np.ndim(shape) < 2 and values[2:].min() > 0
    else:
        is_polygon = len(values) >= 6 and len(values) % 2 == 0
        is_valid = is_polygon and _compute_mean_depth(values.reshape(-1, 2)) > 0
    if not (is_valid and np.isfinite(values).all()):
        raise ValueError(
            f"The zone {name!r} must be a circle (x, y, radius), a rectangle (x, y, width, height) "
            f"or a polygon of at least three (x, y), with a positive area; got {shape!r}."
        )
    if values.max() <= 1 and not is_percentage.any():
        raise ValueError(
            f"The zone {name!r} must be in pixels or in percentages such as '25%', not in "
            f"fractions; got {shape!r}."
        )
    return values, is_percentage


def _list_edges(vertices: np.ndarray) -> np.ndarray:
    return np.roll(vertices, -1, axis=0) - vertices


def _compute_mean_depth(vertices: np.ndarray) -> float:
    """Return a polygon's area over twice its perimeter: a quarter of the width of a long strip."""
    edges = _list_edges(vertices)
    area = abs(vertices[:, 0] @ edges[:, 1] - vertices[:, 1] @ edges[:, 0]) / 2
    return float(area / (2 * np.hypot(*edges.T).sum())) if area else 0.0
