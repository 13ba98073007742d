"""Per-frame measurements of the foreground in front of a fixed camera.

Lengths are in units of the longer side of the frame.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from .._utils.run_lengths import forward_fill

MULTIPLE_SUBJECTS = 1.0  # The subject length that stands for several subjects.
MIN_AREA = 2e-4  # A smaller blob is negligible.
# The lowest thresholds of faint change, of motion and of foreground, relative to the contrast.
FAINT_THRESHOLD, MOTION_THRESHOLD, FOREGROUND_THRESHOLD = 0.01, 0.03, 0.08
CHANGE_LAGS = 0.6, 2.0  # Seconds over which slow changes are measured.


class Blobs(NamedTuple):
    """One region per frame, described by its moments."""

    area: np.ndarray  #: (T,)
    centre: np.ndarray  #: (T, 2), x and y.
    covariance: np.ndarray  #: (T, 3): the variances of x and of y, and their covariance.
    border_length: np.ndarray  #: (T,), the length of the image border that the region touches.

    @property
    def axes(self) -> np.ndarray:
        """The standard deviations along the major and the minor axis, (T, 2)."""
        xx, yy, xy = self.covariance.T
        mean, difference = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
        return np.sqrt(np.maximum(np.column_stack([mean + difference, mean - difference]), 0))


class ForegroundMeasurements(NamedTuple):
    """The subject's motion and silhouette in each frame."""

    motion: Blobs  #: The pixels that differ from the next frame.
    silhouette: Blobs  #: The pixels of the subject that differ from the background.
    change_areas: np.ndarray  #: (T, 4): of faint and of strong change, and at each of CHANGE_LAGS.
    foreground_area: np.ndarray  #: (T,), of all pixels that differ from the background.


class SubjectPath(NamedTuple):
    """A known position of the subject in each frame, as from a clip's boxes."""

    centres: np.ndarray  #: (T, 2), x and y.
    length: float
    extent: np.ndarray  #: The width and the height of the rectangle that belongs to the subject.

    def select(self, rows: slice | np.ndarray) -> SubjectPath:
        """Return the path in the frames ``rows``."""
        return self._replace(centres=self.centres[rows])


def moments_to_blobs(sums: np.ndarray, side: float) -> Blobs:
    """Convert raw moments (T, N_MOMENTS) in pixels, for frames whose longer side is ``side``."""
    means = sums[:, 1:6] / np.maximum(sums[:, :1], 1e-9)
    centre = means[:, :2] / side
    x, y = centre.T
    covariance = means[:, 2:] / side**2 - np.column_stack([x * x, y * y, x * y])
    return Blobs(sums[:, 0] / side**2, centre, covariance, sums[:, 6] / side)


def concatenate_measurements(parts: Iterable[ForegroundMeasurements]) -> ForegroundMeasurements:
    """Join the measurements of consecutive intervals."""
    motions, silhouettes, change_areas, foreground_areas = zip(*parts, strict=True)
    return ForegroundMeasurements(
        Blobs(*map(np.concatenate, zip(*motions, strict=True))),
        Blobs(*map(np.concatenate, zip(*silhouettes, strict=True))),
        np.concatenate(change_areas),
        np.concatenate(foreground_areas),
    )


def compute_weighted_median(values: np.ndarray, weights: np.ndarray) -> Any:
    """Return the smallest value along axis 0 at which the cumulative weight reaches one half."""
    order = np.argsort(values, 0)
    cumulative = np.cumsum(np.take_along_axis(weights, order, 0), 0, float)
    ranks = np.sum(cumulative < cumulative[-1] / 2, 0, keepdims=True)
    medians = np.take_along_axis(values, np.take_along_axis(order, ranks, 0), 0)[0]
    return float(medians) if values.ndim == 1 else medians


def smooth_centres(blobs: Blobs, sigma: float) -> np.ndarray:
    """Forward-fill the centres over negligible blobs, and smooth them over ``sigma`` frames."""
    min_area = max(0.02 * np.quantile(blobs.area, 0.9), MIN_AREA)
    centres = forward_fill(blobs.centre, blobs.area > min_area)
    weights = np.clip(blobs.area, min_area, 20 * min_area)[:, None]
    smoothed = ndimage.gaussian_filter1d(centres * weights, sigma, axis=0)
    return smoothed / ndimage.gaussian_filter1d(weights, sigma, axis=0)


def estimate_subject_length(measurements: ForegroundMeasurements, weights: np.ndarray) -> float:
    """Return the weighted median length of the subject, or 1 if it is one of several.

    It counts as one of several, like two hands that take turns, if it often has less than 0.6
    of the foreground. A uniform bar is √12 standard deviations long.
    """
    motion, silhouette, _, foreground_area = measurements
    fractions = (silhouette.area + MIN_AREA) / (foreground_area + MIN_AREA)
    if np.quantile(fractions, 0.4, weights=weights, method="inverted_cdf") < 0.6:
        return MULTIPLE_SUBJECTS
    deviations = np.maximum(motion.axes[:, 0], silhouette.axes[:, 0])
    return np.sqrt(12) * compute_weighted_median(deviations, weights)
