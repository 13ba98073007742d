"""Inference of the camera's view of a recording from the way its subject travels."""

from collections.abc import Sequence
from enum import Enum, auto

import numpy as np

from .poses import (
    HEADING,
    LENGTH,
    POSITION,
    WIDTH,
    compute_median_length,
    interpolate_gaps,
    smooth_series,
)

NO_TRAVEL = np.empty((0, 4))
_SPEED_RANGE = 0.5, 3.0  # Body lengths per second: slower is not travel, and faster counts no more.
_MIN_TRAVEL = 3.0  # Body lengths, for the statistics to be estimated.
# The mean cosine of twice the angle between heading and velocity, in which a step counts as 0 if
# the log area is further than the tolerance from its median. It is 0.45 to 0.7 for mice and flies,
# and at most 0.15 for people from the side, under a ceiling camera and in close-ups.
_MIN_AGREEMENT, _AREA_TOLERANCE = 0.3, 0.3
_MAX_CONCENTRATION = 0.7  # The mean resultant length of the axis, which is 1 if it is constant.


class View(Enum):
    """What a camera shows of the subject."""

    OTHER = auto()  #: No body of constant size that travels along its axis.
    SIDE = auto()  #: Such a body, whose axis has a dominant orientation in the image.
    TOP = auto()  #: Such a body at any heading, from above or below.


def measure_travel(poses: np.ndarray, seconds: np.ndarray, is_whole: np.ndarray) -> np.ndarray:
    """Describe each step in which the body ``is_whole``, that is, not cut by the image border.

    The columns are the distance travelled in body lengths, the heading, the direction of travel,
    and the log area relative to the median.
    """
    subject, intervals = poses[:, 0], np.diff(seconds)
    steps = np.diff(smooth_series(subject[:, POSITION] @ (1, 1j), seconds))
    distances = np.abs(steps) / compute_median_length(subject)
    min_distances, max_distances = np.outer(_SPEED_RANGE, intervals)
    headings, widths = np.radians(subject[1:, HEADING]), interpolate_gaps(subject[1:, WIDTH])
    areas = subject[1:, LENGTH] * (widths if widths.any() else 1)
    rows = np.isfinite(headings) & (areas > 0) & is_whole[1:]
    if not rows.any():
        return NO_TRAVEL
    log_areas = np.log(areas[rows] / np.median(areas[rows]))
    distances = np.minimum(distances, max_distances) * (distances > min_distances)
    return np.column_stack([distances[rows], headings[rows], np.angle(steps[rows]), log_areas])


def detect_view(travels: Sequence[np.ndarray]) -> View:
    """Classify the view by circular statistics of the pooled results of ``measure_travel``."""
    distances, headings, directions, log_areas = np.vstack(travels).T
    if distances.sum() < _MIN_TRAVEL:
        return View.OTHER
    agreements = np.cos(2 * (headings - directions)) * (np.abs(log_areas) < _AREA_TOLERANCE)
    if np.average(agreements, weights=distances) < _MIN_AGREEMENT:
        return View.OTHER
    concentration = abs(np.average(np.exp(2j * headings), weights=distances))
    return View.TOP if concentration < _MAX_CONCENTRATION else View.SIDE
