"""Estimation of the size and the contrast of the subjects from sampled frames.

Images are float32 grey levels from 0 to 255, and sizes are in their pixels.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from . import background as backgrounds
from .body_kernels import MIN_SHADOW_RATIO
from .foreground import compute_weighted_median
from .scene_changes import compute_contrast

_MISALIGNMENT = 0.5  # Pixels by which an edge of the background may be displaced.
_NOISE_TOLERANCE = 2.0  # Standard deviations.
_MIN_BLOB_NOISE_RATIO = 3.0  # Of the smoothed difference.
# A subject exceeds the noise, and also the artefacts of compression, by these factors.
_MIN_NOISE_RATIO, _MIN_RELATIVE_CONTRAST = 3.0, 0.02
_BLOB_THRESHOLD = 0.2  # Relative to the largest difference in the frame.
_MIN_PEER_CONTRAST, _MIN_PEER_AREA = 0.5, 0.04  # Of a further subject, relative to the largest.
_MIN_POLARITY_FRACTION = 0.2  # Of the bodies' pixels, for subjects that are dark and bright.
_MIN_BRIGHT_FRACTION = 0.4  # Of those pixels, for slightly darker ones to be a shadow.
_COUNT_QUANTILE = 0.75  # Of the number of separate subjects in a sample.
# The contrast that is expected of a subject, relative to its typical one, stays within this range.
# That allows for uneven light, and limits the opacity of a reflection in a dark wall.
_CONTRAST_RANGE = 0.75, 1.3


class Blob(NamedTuple):
    """A connected region in which a sampled frame differs from the background."""

    sample_index: int
    pixels: tuple[np.ndarray, np.ndarray]  #: Rows and columns.
    contrast: float
    width: float

    @property
    def area(self) -> int:
        """The number of pixels."""
        return len(self.pixels[0])

    @property
    def energy(self) -> float:
        """The squared difference from the background, summed over the pixels."""
        return self.area * self.contrast**2


class BodyModel(NamedTuple):
    """The typical size and grey level of the subjects."""

    min_area: float  #: Of the smallest subject,
    max_area: float  #: and of the largest.
    width: float  #: Of the smallest subject.
    contrast: float  #: The absolute difference from the background.
    dark_level: float  #: Of the parts that are darker than the background; NaN without any.
    bright_level: float

    @property
    def length(self) -> float:
        """The length of an ellipse with ``min_area`` and ``width``."""
        return 4 * self.min_area / (np.pi * self.width)

    @property
    def radius(self) -> int:
        """The radius of the density filter, which removes what is much thinner than a body."""
        return round(0.25 * self.width)

    def compute_scales(self) -> np.ndarray:
        """Return the opacity (2, 256) of a difference of -1 and of +1 from each grey level."""
        levels = np.arange(256)
        contrasts = np.array([levels - self.dark_level, self.bright_level - levels])
        return np.nan_to_num(1 / np.clip(contrasts, *np.multiply(_CONTRAST_RANGE, self.contrast)))

    def compute_size_likelihood(self, areas: np.ndarray) -> np.ndarray:
        """Return a log-normal likelihood that is 1 from ``min_area`` to ``max_area``."""
        log_ratios = np.log(areas / np.clip(areas, self.min_area, self.max_area))
        return np.exp(-np.square(log_ratios))


class Background(NamedTuple):
    """The arena without its subjects."""

    image: np.ndarray
    noise: float  #: The standard deviation of a pixel.

    def compute_tolerances(self) -> np.ndarray:
        """Return for each pixel the largest difference that noise and vibration explain."""
        return _NOISE_TOLERANCE * self.noise + _MISALIGNMENT * compute_edges(self.image)


def compute_edges(image: np.ndarray) -> np.ndarray:
    """Return half of the range of each pixel and its four neighbours (morphological gradient)."""
    padded = np.pad(image, 1, "edge")
    neighbours = padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]
    return (reduce(np.maximum, neighbours, image) - reduce(np.minimum, neighbours, image)) / 2


def compute_residuals(samples: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Return the differences of ``samples`` from ``image``, at the illumination of ``image``."""
    contrast = np.float32(compute_contrast(image[None]))
    means = samples[:, ::4, ::4].mean((1, 2), keepdims=True)
    gains = (image[::4, ::4].mean() + 1) / (means + 1)
    return contrast * backgrounds.subtract_background(
        samples * (gains / contrast), image / contrast
    )


def find_blobs(residuals: np.ndarray, background: Background, max_count: int) -> list[Blob]:
    """Return up to ``max_count`` blobs per sample, each sample's in order of descending energy."""
    edge_tolerances = _MISALIGNMENT * compute_edges(background.image)
    blobs = []
    for index, residual in enumerate(residuals):
        magnitudes = ndimage.uniform_filter(np.abs(residual) - edge_tolerances, 3)
        threshold = max(
            _MIN_BLOB_NOISE_RATIO * background.noise, _BLOB_THRESHOLD * magnitudes.max()
        )
        is_foreground = magnitudes > threshold
        labels, _ = ndimage.label(is_foreground)
        energies = np.bincount(labels[is_foreground], np.square(magnitudes[is_foreground]))
        boxes = ndimage.find_objects(labels)
        for label in 1 + np.argsort(-energies[1:])[:max_count]:
            box = boxes[label - 1]
            blobs.append(_measure_blob(index, box, magnitudes[box] * (labels[box] == label)))
    return blobs


def _measure_blob(sample_index: int, box: tuple[slice, slice], magnitudes: np.ndarray) -> Blob:
    """Outline a component at half of its typical magnitude, which excludes a shadow."""
    values = magnitudes[magnitudes > 0]
    contrast = compute_weighted_median(values, np.square(values))
    mask = magnitudes > contrast / 2
    rows, columns = np.nonzero(mask)
    minor_variance = np.linalg.eigvalsh(np.cov(rows, columns, bias=True))[0]
    minor_axis = 4 * np.sqrt(max(minor_variance, 0))
    # Unlike the minor axis, the largest inscribed circle is unaffected by a curved tail.
    filled = ndimage.binary_fill_holes(np.pad(mask, 1), np.ones((3, 3)))
    diameter = 2 * ndimage.distance_transform_edt(filled).max()
    pixels = rows + box[0].start, columns + box[1].start
    return Blob(sample_index, pixels, contrast, max(min(minor_axis, diameter), 1))


def fit_body_model(
    background: Background, residuals: np.ndarray, blobs: list[Blob], n_subjects: int
) -> BodyModel | None:
    """Describe the ``n_subjects`` strongest blobs of each sample; return None without blobs."""
    min_contrast = (
        _MIN_NOISE_RATIO * background.noise + _MIN_RELATIVE_CONTRAST * background.image.mean()
    )
    blobs = [blob for blob in blobs if blob.contrast > min_contrast]
    groups = [[blob for blob in blobs if blob.sample_index == i] for i in range(len(residuals))]
    groups = [_select_peers(group)[:n_subjects] for group in groups if group]
    if not groups:
        return None
    weights = np.square([group[0].contrast for group in groups])  # Little for an empty arena.
    counts = np.array(list(map(len, groups)))
    count = np.quantile(counts, _COUNT_QUANTILE, weights=weights, method="inverted_cdf")
    weights = weights[counts >= count]  # Subjects may touch in the other samples.
    groups = [group[:count] for group in groups if len(group) >= count]

    def compute_median(values: list[float]) -> float:
        return compute_weighted_median(np.array(values), weights)

    contrast = compute_median([group[0].contrast for group in groups])
    max_area = compute_median([max(blob.area for blob in group) for group in groups])
    min_area = compute_median([min(blob.area for blob in group) for group in groups])
    width = compute_median([min(blob.width for blob in group) for group in groups])
    bodies = [blob for group in groups for blob in group if blob.area <= 2 * max_area]
    differences = np.concatenate([residuals[blob.sample_index][blob.pixels] for blob in bodies])
    floor = np.concatenate([background.image[blob.pixels] for blob in bodies])
    levels = _estimate_levels(floor + differences, floor, contrast)
    return BodyModel(min_area, max_area, width, contrast, *levels)


def _estimate_levels(values: np.ndarray, floor: np.ndarray, contrast: float) -> list[float]:
    """Return the grey levels of the dark and the bright parts of the bodies, or NaN."""
    is_dark, is_bright = values < floor - contrast / 2, values > floor + contrast / 2
    if is_bright.sum() > _MIN_BRIGHT_FRACTION * np.sum(is_dark | is_bright):
        is_dark &= values < MIN_SHADOW_RATIO * floor
    min_count = _MIN_POLARITY_FRACTION * np.sum(is_dark | is_bright)
    return [
        float(np.median(values[mask])) if mask.sum() > min_count else np.nan
        for mask in (is_dark, is_bright)
    ]


def _select_peers(blobs: list[Blob]) -> list[Blob]:
    """Return the first blob, and those that are too distinct to be a reflection or debris."""
    return [
        blob
        for blob in blobs
        if blob.contrast >= _MIN_PEER_CONTRAST * blobs[0].contrast
        and blob.area >= _MIN_PEER_AREA * blobs[0].area
    ]
