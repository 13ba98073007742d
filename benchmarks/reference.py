"""The reference for VNMFPatterns: energy 3.150 and the thesis's algorithm (3.5.5), by FFT.

It shares no code with sklearn_vnmf. Fields are (N, H, W, C), patterns (J, k, k, C) and activations
(N, H, W, J), all non-negative. Fields are zero-padded, and the error includes the padding.
"""

import numpy as np
from scipy import fft

TINY = 1e-20  # Smaller activations are set to zero, since denormal numbers are slow.


class PaddedFFT:
    """FFTs that are long enough for the linear convolution of the fields with the patterns."""

    def __init__(self, fields, pattern_size):
        self.frame_shape, self.pattern_size = fields.shape[1:3], pattern_size
        self.shape = [fft.next_fast_len(n + pattern_size - 1, real=True) for n in self.frame_shape]

    def transform(self, planes):
        return fft.rfft2(planes, self.shape)

    def inverse_transform(self, spectrum, shape):
        return fft.irfft2(spectrum, self.shape)[..., : shape[0], : shape[1]]

    def pad_fields(self, fields):
        """Return ``fields`` with channels first, zero-padded to the reconstruction's support."""
        margin = self.pattern_size // 2, (self.pattern_size - 1) // 2
        return np.pad(to_channels_first(fields), [(0, 0), (0, 0), margin, margin])


def to_channels_first(array):
    return np.ascontiguousarray(np.moveaxis(array, -1, 1))


def sum_per_pattern(array):
    return array.sum((1, 2, 3), keepdims=True)


def normalize_patterns(patterns):
    return patterns / np.sqrt(sum_per_pattern(patterns**2))


def reconstruct_spectrum(activation_spectra, pattern_spectra):
    """Return the spectrum of one frame's reconstruction."""
    return (activation_spectra[:, None] * pattern_spectra).sum(0)


def compute_energy(fields, patterns, activations, sparsity=0.1, inhibition=0.2):
    """Return the mean energy per frame, for ``patterns`` of unit norm."""
    fourier = PaddedFFT(fields, patterns.shape[1])
    pattern_spectra = fourier.transform(to_channels_first(patterns).astype(float))
    activations = to_channels_first(activations).astype(float)
    energies = []
    for target, h in zip(fourier.pad_fields(fields), activations, strict=True):
        spectrum = reconstruct_spectrum(fourier.transform(h), pattern_spectra)
        reconstruction = fourier.inverse_transform(spectrum, target.shape[1:])
        error = np.sum((target - reconstruction) ** 2) / 2
        overlap = (np.sum(reconstruction**2) - np.sum(h**2)) / 2
        energies.append(error + sparsity * h.sum() + inhibition * overlap)
    return float(np.mean(energies))


def run_updates(
    fields,
    patterns=None,
    n_iter=300,
    *,
    sparsity=0.1,
    inhibition=0.2,
    n_patterns=16,
    pattern_size=16,
    seed=0,
):
    """Return float32 patterns and activations after ``n_iter`` multiplicative updates.

    If ``patterns`` is given, it stays fixed. Each gradient is split as ``positive - negative``.
    """
    rng, is_learning = np.random.default_rng(seed), patterns is None
    if is_learning:
        w = rng.random((n_patterns, fields.shape[3], pattern_size, pattern_size), np.float32)
    else:
        w = to_channels_first(patterns).astype(np.float32)
    w = normalize_patterns(w)
    fourier = PaddedFFT(fields, w.shape[-1])
    frame_shape = fourier.frame_shape
    targets = fourier.transform(fourier.pad_fields(fields.astype(np.float32)))
    activations = rng.random((len(fields), len(w), *frame_shape), np.float32) / 100
    activation_spectra = fourier.transform(activations)
    for _ in range(n_iter):
        pattern_spectra = fourier.transform(w)
        pattern_conjugates = pattern_spectra.conj()
        # The spectra of the activations' correlations with the fields and the reconstructions.
        data_correlation = model_correlation = 0
        for target, h, spectra in zip(targets, activations, activation_spectra, strict=True):
            model = reconstruct_spectrum(spectra, pattern_spectra)
            negative = fourier.inverse_transform((target * pattern_conjugates).sum(1), frame_shape)
            positive = fourier.inverse_transform((model * pattern_conjugates).sum(1), frame_shape)
            positive = np.maximum((1 + inhibition) * positive - inhibition * h, 0) + sparsity
            h *= np.maximum(negative, 0) / positive
            h[h < TINY] = 0
            spectra[:] = fourier.transform(h)
            if is_learning:
                conjugates = spectra[:, None].conj()
                model = reconstruct_spectrum(spectra, pattern_spectra)
                data_correlation = data_correlation + target * conjugates
                model_correlation = model_correlation + model * conjugates
        if is_learning:
            negative = fourier.inverse_transform(data_correlation, w.shape[2:])
            positive = fourier.inverse_transform(model_correlation, w.shape[2:])
            self_overlap = w * (activations**2).sum((0, 2, 3))[:, None, None, None]
            positive = (1 + inhibition) * positive - inhibition * self_overlap
            w = update_patterns(w, negative, positive)
    return np.moveaxis(w, 1, -1), np.moveaxis(activations, 1, -1)


def update_patterns(w, negative, positive):
    """Apply one multiplicative update, differentiating through the normalization (3.23, 3.24)."""
    negative, positive = np.maximum(negative, 0), np.maximum(positive, 0)
    numerator = negative + w * sum_per_pattern(w * positive)
    denominator = positive + w * sum_per_pattern(w * negative)
    return normalize_patterns(w * numerator / (denominator + 1e-12) + TINY)
