"""Colour coding of indices and of optical flow."""

from typing import Any

import numpy as np


def get_index_color(index: int) -> tuple[float, ...]:
    """Return a colour of matplotlib's ``tab20``, with the ten saturated colours first."""
    from matplotlib import colormaps  # Slow to import.

    return colormaps["tab20"](2 * (index % 10) + index // 10 % 2)


def flow_to_rgb(flow: np.ndarray, max_magnitude: float) -> np.ndarray:
    """Encode direction as hue, with red to the right, and magnitude as saturation."""
    from matplotlib.colors import hsv_to_rgb

    hue = np.arctan2(flow[..., 1], flow[..., 0]) / (2 * np.pi) % 1
    saturation = np.minimum(np.hypot(flow[..., 0], flow[..., 1]) / max(max_magnitude, 1e-12), 1)
    return hsv_to_rgb(np.stack([hue, saturation, np.ones_like(hue)], -1))


def draw_color_wheel(ax: Any, bounds: tuple[float, ...], caption: str) -> None:
    """Draw the legend of ``flow_to_rgb`` at (x, y, width, height) in axes coordinates."""
    vectors = np.stack(np.meshgrid(*2 * [np.linspace(-1, 1, 96)]), -1)
    inset = ax.inset_axes(bounds)
    inset.imshow(np.dstack([flow_to_rgb(vectors, 1), np.linalg.norm(vectors, axis=-1) <= 1]))
    inset.text(0.5, -0.05, caption, ha="center", va="top", size=8, transform=inset.transAxes)
    inset.set_axis_off()
