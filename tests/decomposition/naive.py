"""A reference implementation of the convolutional model in loops, independent of the package."""

import numpy as np


def pad_field(field, patterns):
    return np.pad(field, [(k // 2, k - 1 - k // 2) for k in patterns.shape[1:3]] + [(0, 0)])


def iter_partial_reconstructions(activations, patterns):
    """Yield the reconstruction of each non-zero activation on the canvas."""
    _, kh, kw, n_channels = patterns.shape
    height, width, _ = activations.shape
    for y, x, j in zip(*np.nonzero(activations), strict=True):
        canvas = np.zeros((height + kh - 1, width + kw - 1, n_channels))
        canvas[y : y + kh, x : x + kw] = activations[y, x, j] * patterns[j]
        yield canvas


def correlate_canvas(canvas, patterns):
    n_patterns, kh, kw, _ = patterns.shape
    out = np.zeros((canvas.shape[0] - kh + 1, canvas.shape[1] - kw + 1, n_patterns))
    for y, x, j in np.ndindex(out.shape):
        out[y, x, j] = np.sum(canvas[y : y + kh, x : x + kw] * patterns[j])
    return out


def correlate_field(field, patterns):
    return correlate_canvas(pad_field(field, patterns), patterns)


def sum_weighted_patches(canvas, activations, patterns):
    _, kh, kw, _ = patterns.shape
    out = np.zeros(patterns.shape)
    for y, x, j in np.ndindex(activations.shape):
        out[j] += activations[y, x, j] * canvas[y : y + kh, x : x + kw]
    return out


def compute_energy(
    field, patterns, activations, sparsity=0.1, inhibition=0.2, opposition=0.0, weak=False
):
    canvas = pad_field(field, patterns)
    parts = list(iter_partial_reconstructions(activations, patterns))
    reconstruction = sum(parts, np.zeros(canvas.shape))
    error = canvas - reconstruction
    if weak:
        error = error[..., ::2] - error[..., 1::2]
    energy = np.sum(error**2) / 2 + sparsity * activations.sum()
    energy += inhibition * sum(np.sum(part * (reconstruction - part)) for part in parts) / 2
    if opposition:
        energy += opposition * np.sum(reconstruction[..., ::2] * reconstruction[..., 1::2]) / 2
    return energy


def update_activations(field, patterns, activations, sparsity=0.1, inhibition=0.2):
    reconstruction = sum(iter_partial_reconstructions(activations, patterns))
    correlation = correlate_canvas(reconstruction, patterns)
    denominator = correlation + inhibition * (correlation - activations) + sparsity
    return activations * correlate_field(field, patterns) / denominator


def update_patterns(fields, patterns, frame_activations, inhibition=0.2):
    numerators = denominators = 0
    for field, activations in zip(fields, frame_activations, strict=True):
        reconstruction = sum(iter_partial_reconstructions(activations, patterns))
        patch_sums = sum_weighted_patches(reconstruction, activations, patterns)
        self_overlap = patterns * (activations**2).sum((0, 1))[:, None, None, None]
        numerators += sum_weighted_patches(pad_field(field, patterns), activations, patterns)
        denominators += patch_sums + inhibition * (patch_sums - self_overlap)
    updated = []
    for pattern, negative, positive in zip(patterns, numerators, denominators, strict=True):
        numerator = negative + pattern * np.sum(pattern * positive)
        denominator = positive + pattern * np.sum(pattern * negative)
        updated.append(pattern * numerator / denominator)
    return np.array([pattern / np.linalg.norm(pattern) for pattern in updated])
