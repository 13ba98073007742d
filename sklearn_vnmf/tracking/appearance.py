"""A pixel classifier that detects the subject in a single frame.

It is a small multilayer perceptron on a multi-scale filter bank, trained on the silhouettes that
background subtraction finds while the subject moves. Frames are grey float32 thumbnails.
"""

import warnings
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from .._utils.resampling import crop_and_resize

_SUBJECT_PIXELS = 28  # Frames are downscaled until the subject has this length.
_SCALES = 1, 2, 4, 8  # Of the Gaussian filters, in those pixels.
_HIDDEN_UNITS = 32
_PIXELS_PER_CLASS = 8000

#: The ``scale`` of the frames, and the ``weights`` and ``biases`` of the two layers.
type AppearanceModel = dict[str, Any]


@lru_cache(maxsize=64)
def _make_gaussian_matrix(length: int, sigma: float, truncate: float) -> np.ndarray:
    identity = np.eye(length, dtype=np.float32)
    return ndimage.gaussian_filter1d(identity, sigma, axis=0, truncate=truncate)


def _smooth_image(image: np.ndarray, sigma: float, truncate: float) -> np.ndarray:
    """Apply SciPy's ``gaussian_filter`` as two matrix products, which is faster on thumbnails."""
    vertical, horizontal = (_make_gaussian_matrix(side, sigma, truncate) for side in image.shape)
    return vertical @ image @ horizontal.T


def _compute_arcsinh(values: np.ndarray) -> np.ndarray:
    """Return ``np.arcsinh(values)`` through ``np.log``, which NumPy vectorises on all CPUs."""
    return np.copysign(np.log(np.abs(values) + np.sqrt(np.square(values) + 1)), values)


def _compute_pixel_features(frame: np.ndarray, scale: float) -> np.ndarray:
    """Return filter responses (h, w, features) that are invariant to brightness and contrast."""
    image = _resize(frame, np.maximum(np.round(scale * np.array(frame.shape)), 2))
    low, median, high = np.quantile(image, (0.02, 0.5, 0.98))
    image = ((image - median) / max(high - low, 0.1 * np.ptp(image), 1e-12)).astype(np.float32)
    gradient = np.hypot(*np.gradient(image))
    features, finer = [image], image
    for sigma in _SCALES:
        smoothed = _smooth_image(image, sigma, truncate=2.5)
        band = finer - smoothed
        energies = [8 * _smooth_image(plane, sigma, truncate=2) for plane in (gradient, abs(band))]
        features += [smoothed, 4 * band, 4 * np.abs(band), *energies]
        finer = smoothed
    return np.moveaxis(np.array([_compute_arcsinh(2 * plane) for plane in features]), 0, -1)


def _resize(image: np.ndarray, shape: Any) -> np.ndarray:
    box = 0, 0, *image.shape[::-1]
    return crop_and_resize(image[None].astype(np.float32), box, tuple(map(int, shape)))[0]


def fit_appearance_model(
    frames: Sequence[np.ndarray], masks: Sequence[np.ndarray], subject_length: float
) -> AppearanceModel | None:
    """Train on frames with their subject masks; ``subject_length`` is relative to the longer side.

    Return None if the masks contain no subject or no background.
    """
    rng = np.random.default_rng(0)
    scale = min(1.0, _SUBJECT_PIXELS / (subject_length * max(frames[0].shape)))
    rows, labels = [], []
    for frame, mask in zip(frames, masks, strict=True):
        frame = (frame - frame.min()) / max(np.ptp(frame), 1e-12)
        frame = frame ** np.exp(rng.uniform(-0.4, 0.4))
        features = _compute_pixel_features(frame[:, :: (flip := rng.choice([-1, 1]))], scale)
        coverage = _resize(mask[:, ::flip], features.shape[:2])
        is_subject = coverage > 0.5
        is_background = ~ndimage.binary_dilation(coverage > 0.1)
        # Textured background is rare and hard to classify, so it is sampled more often.
        texture = features[..., 4] + 0.1
        for label, weights in (True, 1.0 * is_subject), (False, texture * is_background):
            if weights.any():
                count = (1 if label else 2) * _PIXELS_PER_CLASS // len(frames)
                weights = weights.ravel().astype(float)
                pixels = rng.choice(weights.size, count, p=weights / weights.sum())
                rows.append(features.reshape(weights.size, -1)[pixels])
                labels += [label] * count
    if len(set(labels)) < 2:
        return None
    network = MLPClassifier(
        _HIDDEN_UNITS, batch_size=512, learning_rate_init=0.01, max_iter=15, random_state=0
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(np.concatenate(rows), labels)
    return {"scale": scale, "weights": network.coefs_, "biases": network.intercepts_}


def predict_subject_probability(frame: np.ndarray, model: AppearanceModel) -> np.ndarray:
    """Return for each pixel of ``frame`` the probability that it shows the subject."""
    features = _compute_pixel_features(frame, model["scale"])
    hidden = features.reshape(-1, features.shape[2]) @ model["weights"][0]
    hidden += model["biases"][0]
    np.maximum(hidden, 0, out=hidden)
    probability = expit(hidden @ model["weights"][1] + model["biases"][1])
    return _resize(probability.reshape(features.shape[:2]), frame.shape)
