"""The heading of the subject of a short clip, and the detection of top views among clips.

A clip is too short for background subtraction, so its orientation is that of the structure tensor.
Vectors are complex numbers x + iy. An axis is the square of a vector, so that its sign cancels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage, stats

from .._utils.sampling import sample_uniform_indices
from ..clips.clip import Clip
from .window_geometry import compute_window_displacement

_MAX_FRAME_PAIRS = 40
# Standard deviations relative to the side of the crop: of the blur before differentiation, of the
# neighbourhood of the motion, and of the weight of the centre.
_BLUR, _MOTION_BLUR, _CENTRE_STD = 0.025, 0.06, 0.3
_MIN_CLIP_COUNT = 8
# The interquartile range of the subjects' positions along each axis, in window sides. It is 1.9 for
# mice in an arena, and at most 0.4 in eight data sets of side views.
_MIN_POSITION_SPREAD = 0.8
_MAX_AXIS_CORRELATION = 0.15  # The mean cosine between the axes of two clips of one class.


class ClipOrientation(NamedTuple):
    """The orientation of the subject of one clip."""

    heading: float  #: In degrees; 0 is right, and 90 is down.
    motion_axis: complex


def estimate_orientation(crops: Clip) -> ClipOrientation:
    """Return the direction of the moving edges, towards the travel and the end that moves most."""
    indices = sample_uniform_indices(max(len(crops) - 1, 1), _MAX_FRAME_PAIRS)
    height, width = crops.shape[1:]
    side = max(height, width)
    pairs = crops[np.minimum([indices, indices + 1], len(crops) - 1).ravel()]
    first, second = np.split(ndimage.gaussian_filter(pairs, _BLUR * side, axes=(1, 2)), 2)
    changes = second - first
    x_gradients, y_gradients = (
        ndimage.correlate1d(first + second, [-0.25, 0, 0.25], axis) for axis in (2, 1)
    )
    gradients = x_gradients + 1j * y_gradients

    y, x = np.indices((height, width))
    points = x - (width - 1) / 2 + 1j * (y - (height - 1) / 2)
    centre_weights = np.exp(-0.5 * np.abs(points / (_CENTRE_STD * side)) ** 2)
    motion = ndimage.gaussian_filter(np.abs(changes).mean(0), _MOTION_BLUR * side)
    weights = (motion + 1e-6) * centre_weights
    direction = np.exp(0.5j * np.angle(-np.sum(weights * gradients**2)))

    energies = np.abs(gradients) ** 2 + 1e-12
    velocities = -2 * (weights * changes * gradients).sum((1, 2)) / (weights * energies).sum((1, 2))
    track = crops.description.steady_track
    velocities += compute_window_displacement(track, indices, (height, width)) @ (1, 1j)
    edge_centre = np.average(points, weights=centre_weights * energies.mean(0))
    forward = velocities.sum() + np.average(points, weights=weights) - edge_centre
    if (forward * direction.conjugate()).real < 0:
        direction = -direction
    return ClipOrientation(float(np.angle(direction, deg=True)), complex(np.sum(velocities**2)))


def is_top_view(crops: Sequence[Clip], labels: np.ndarray) -> bool:
    """Return whether the subjects are all over the image plane, in any orientation in each class.

    The latter also keeps clips upright whose label depends on a direction in the image.
    """
    if len(crops) < _MIN_CLIP_COUNT:
        return False
    windows = np.array([np.asarray(clip.track).mean(0) for clip in crops])
    centres = windows[:, :2] + windows[:, 2:] / 2
    if stats.iqr(centres, 0).min() < _MIN_POSITION_SPREAD * np.median(windows[:, 2:]):
        return False
    headings, motion_axes = zip(*map(estimate_orientation, crops), strict=True)
    is_pair = ~np.eye(len(crops), dtype=bool)
    is_same_class = np.array([[np.array_equal(a, b) for a in labels] for b in labels])
    if (is_pair & is_same_class).any():
        is_pair &= is_same_class
    correlations = [
        np.cos(angles[:, None] - angles)[is_pair].mean()
        for angles in (2 * np.radians(headings), np.angle(motion_axes))
    ]
    return bool(max(correlations) < _MAX_AXIS_CORRELATION)
