"""Initial patterns: selected from patches or rows of the data, or supplied by the user."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .convolution import pad_to_canvas
from .correlation_kernel import correlate_fields, pack_patterns
from .energy_terms import normalize_patterns

_N_EXTRA_PATCHES = 48  # Candidate patches beyond the number of patterns.
_ROWS_PER_PATTERN = 20  # Size of the k-means++ subsample, per pattern.
_N_LOCAL_TRIALS = 4  # Candidates that k-means++ compares for each pattern.


def _shift_patch(patch: np.ndarray, dy: int, dx: int) -> np.ndarray:
    """Return ``patch[y + dy, x + dx]`` at each (y, x), with zeros outside the patch."""
    padded = np.pad(patch, ((abs(dy),) * 2, (abs(dx),) * 2, (0, 0)))
    return padded[abs(dy) + dy :, abs(dx) + dx :][: patch.shape[0], : patch.shape[1]]


def _compute_centroid_offset(patch: np.ndarray) -> tuple[int, int]:
    """Return the integer (dy, dx) from the patch's centre to the centroid of its squared values."""
    power = np.einsum("yxc,yxc->yx", patch, patch) + 1e-30
    dy, dx = (
        np.arange(len(marginal)) @ marginal / marginal.sum() - (len(marginal) - 1) / 2
        for marginal in (power.sum(1), power.sum(0))
    )
    return int(dy + 0.25 * np.sign(dy)), int(dx + 0.25 * np.sign(dx))


def center_patterns(patterns: np.ndarray) -> np.ndarray:
    """Shift each pattern's centroid to the centre, so that its support can extend on all sides."""
    centered = []
    for pattern in patterns:
        offset = _compute_centroid_offset(pattern)
        centered.append(_shift_patch(pattern, *offset) if any(offset) else pattern)
    return normalize_patterns(np.array(centered))


def sample_patches(
    canvases: list[np.ndarray],
    patch_size: tuple[int, ...],
    n_patches: int,
    rng: np.random.RandomState,
    n_centering_steps: int = 2,
) -> np.ndarray:
    """Extract patches around pixels that are sampled in proportion to their L2 norm.

    Each patch's window is then moved to its centroid ``n_centering_steps`` times.
    """
    patches = []
    canvas_indices = rng.permutation(max(n_patches, len(canvases)))[:n_patches] % len(canvases)
    for canvas, patch_count in zip(canvases, np.bincount(canvas_indices), strict=False):
        if not patch_count:
            continue
        norms = np.sqrt(np.einsum("yxc,yxc->yx", canvas, canvas))
        cumulative = np.cumsum(norms, dtype=float)
        pixels = np.searchsorted(cumulative, rng.random_sample(patch_count) * cumulative[-1])
        centers = np.column_stack(np.divmod(pixels, canvas.shape[1]))
        max_corner = np.subtract(canvas.shape[:2], patch_size)
        corners = np.clip(centers - np.floor_divide(patch_size, 2), 0, max_corner)
        windows = np.moveaxis(sliding_window_view(canvas, patch_size, (0, 1)), 2, -1)
        for _ in range(n_centering_steps):
            offsets = [_compute_centroid_offset(patch) for patch in windows[tuple(corners.T)]]
            corners = np.clip(corners + offsets, 0, max_corner)
        patches.append(windows[tuple(corners.T)])
    return np.concatenate(patches)


def compute_max_correlations(patches: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """Return the (patches, patterns) matrix of correlations, each maximised over the shifts."""
    return correlate_fields(patches, pack_patterns(patterns)).max(1).max(1)[:, : len(patterns)]


def select_exemplars(
    patches: np.ndarray, n_exemplars: int, rng: np.random.RandomState
) -> np.ndarray:
    """Select normalised patches by greedy facility location on their squared correlations."""
    is_zero = ~patches.any((1, 2, 3), keepdims=True)
    patches = np.where(is_zero, rng.random_sample(patches.shape), patches)
    patches = normalize_patterns(patches).astype(np.float32)
    similarities = np.maximum(compute_max_correlations(patches, patches), 0) ** 2
    np.fill_diagonal(similarities, 0)  # Otherwise an outlier would score by covering itself.
    coverage = np.zeros((len(patches), 1))
    selected: list[int] = []
    for _ in range(n_exemplars):
        gains = np.maximum(similarities - coverage, 0).sum(0)
        gains[selected] = -1
        selected.append(int(gains.argmax()))
        coverage = np.maximum(coverage, similarities[:, selected[-1:]])
        coverage[selected[-1]] = 1
    return patches[selected]


def initialize_from_patches(
    fields: list[np.ndarray], n_patterns: int, size: tuple[int, ...], rng: np.random.RandomState
) -> np.ndarray:
    """Return exemplar patches of ``fields`` as the initial patterns (J, kh, kw, C)."""
    n_patches = n_patterns + _N_EXTRA_PATCHES
    canvases = [pad_to_canvas(field, size) for field in fields[:n_patches]]
    return select_exemplars(sample_patches(canvases, size, n_patches, rng), n_patterns, rng)


def initialize_from_rows(
    data: np.ndarray, n_patterns: int, group_size: int, rng: np.random.RandomState
) -> np.ndarray:
    """Select rows of ``data`` by k-means++ on their directions, and add noise to remove zeros.

    Each of a row's ``group_size`` interleaved channels is a separate candidate.
    """
    rows = data[rng.permutation(len(data))[: _ROWS_PER_PATTERN * n_patterns]]
    by_channel = rows.reshape(len(rows), -1, group_size).swapaxes(1, 2)
    rows = by_channel.reshape(-1, data.shape[1] // group_size)
    squared_norms = (rows * rows).sum(1).astype(float)
    directions = normalize_patterns(rows)
    residuals, selected = squared_norms, []
    for _ in range(n_patterns):
        samples = rng.random_sample(_N_LOCAL_TRIALS) * residuals.sum()
        candidates = np.searchsorted(np.cumsum(residuals), samples)
        cosines = directions[candidates] @ directions.T
        candidate_residuals = np.minimum(residuals, squared_norms * np.maximum(1 - cosines**2, 0))
        best = candidate_residuals.sum(1).argmin()
        residuals = candidate_residuals[best]
        selected.append(candidates[best])
    noise = normalize_patterns(rng.random_sample((n_patterns, rows.shape[1])))
    return normalize_patterns(directions[selected] + 0.05 * noise).astype(data.dtype)


def validate_patterns(name: str, value: Any, ndim: int, signed: bool = False) -> np.ndarray:
    """Validate the patterns in the parameter ``name``, and return them as float32 of unit norm."""
    patterns = np.asarray(value, float)
    if patterns.ndim != ndim or patterns.size == 0:
        raise ValueError(
            f"{name} must be a non-empty array with {ndim} axes, like components_, got shape "
            f"{patterns.shape}."
        )
    maxima = np.abs(patterns).max(tuple(range(1, ndim)), keepdims=True)
    if not (np.isfinite(maxima).all() and maxima.all() and (signed or patterns.min() >= 0)):
        requirement = "finite" if signed else "finite and non-negative"
        raise ValueError(f"Each pattern in {name} must be {requirement}, and not all zero.")
    return normalize_patterns(patterns / maxima).astype(np.float32)
