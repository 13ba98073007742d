"""The convolutional (translation-invariant) model and its adjoints, computed by FFT.

Activations are (..., H, W, J) and patterns are (J, kh, kw, C). A *canvas* is a frame padded to the
size of the full convolution, (..., H + kh - 1, W + kw - 1, C). Frames are padded with zeros, and
the reconstruction error includes the padding.
"""

import numpy as np
from scipy import fft


def _compute_padding(pattern_size: tuple[int, ...]) -> list[tuple[int, int]]:
    """Return the ((top, bottom), (left, right)) padding between a frame and its canvas."""
    return [(length // 2, length - 1 - length // 2) for length in pattern_size]


def pad_to_canvas(fields: np.ndarray, size: tuple[int, ...]) -> np.ndarray:
    """Zero-pad fields (..., H, W, C) to the canvas for patterns of ``size`` (kh, kw)."""
    return np.pad(fields, [(0, 0)] * (fields.ndim - 3) + _compute_padding(size) + [(0, 0)])


class Convolution:
    """Convolution with fixed patterns on frames of one shape. Spectra are channels-first."""

    def __init__(self, patterns: np.ndarray, frame_shape: tuple[int, ...]) -> None:
        self.size = patterns.shape[1:3]
        self._frame_shape = frame_shape
        self._canvas_shape = tuple(n + k - 1 for n, k in zip(frame_shape, self.size, strict=True))
        self._fft_shape = [fft.next_fast_len(n, real=True) for n in self._canvas_shape]
        self._pattern_spectra = self.compute_spectrum(patterns)
        self._conjugate_spectra = self._pattern_spectra.conj()

    def compute_spectrum(self, array: np.ndarray) -> np.ndarray:
        """Return the 2-D FFT of a channels-last array."""
        return fft.rfft2(np.moveaxis(array, -1, -3), self._fft_shape)

    def reconstruct_canvas(self, activation_spectrum: np.ndarray) -> np.ndarray:
        """Return the sum of the shifted patterns on the canvas (4.16)."""
        product = activation_spectrum[..., None, :, :] * self._pattern_spectra
        return self._invert_spectrum(product.sum(-4), self._canvas_shape)

    def backpropagate_to_activations(self, gradient_spectrum: np.ndarray) -> np.ndarray:
        """Backpropagate a gradient from the canvas to the activations."""
        product = gradient_spectrum[..., None, :, :, :] * self._conjugate_spectra
        return self._invert_spectrum(product.sum(-3), self._frame_shape)

    def backpropagate_to_patterns(
        self, gradient_spectrum: np.ndarray, activation_spectrum: np.ndarray
    ) -> np.ndarray:
        """Backpropagate a gradient from the canvas to the patterns."""
        conjugate = activation_spectrum.conj()
        product = gradient_spectrum[..., None, :, :, :] * conjugate[..., None, :, :]
        summed = product.reshape(-1, *self._pattern_spectra.shape).sum(0)
        return self._invert_spectrum(summed, self.size)

    def _invert_spectrum(self, spectrum: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Return the inverse FFT, cropped to ``shape`` and channels-last."""
        array = fft.irfft2(spectrum, self._fft_shape)
        return np.moveaxis(array[..., : shape[0], : shape[1]], -3, -1)


def reconstruct_fields(activations: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Return the reconstruction (..., H, W, C), cropped to the frame."""
    height, width = activations.shape[-3:-1]
    convolution = Convolution(patterns, (height, width))
    canvas = convolution.reconstruct_canvas(convolution.compute_spectrum(activations))
    (top, _), (left, _) = _compute_padding(convolution.size)
    return canvas[..., top : top + height, left : left + width, :]
