"""Second-order pooling: simultaneous and lagged co-occurrences of the patterns in a block.

Each stream has shape (frames, block rows, block columns, channels), and is weighted by its RMS
norm. The constants were tuned on the data sets in docs/accuracy.md.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from .._utils.linalg import normalize_l2
from .streams import compute_rms_norm, project_randomly, upsample_to_finest_grid

_HALF_SATURATION = 0.2  # A block with this fraction of the RMS block norm has half the weight.
_SPECTRAL_POWER = 0.3  # The exponent of eigenvalues or singular values; it boosts rare pairs.
_FOCUS_CENTERING = 0.7  # The fraction of each block's temporal mean that ``focus`` subtracts.
_REGIONS_PER_AXIS = 4
_REGION_SHARPNESS = 18
_REGION_WEIGHT = 0.4  # Relative to the patterns.
_MAX_CHANNELS = 192  # More channels are reduced by random projection before they are paired.
_MAX_LAGGED_CHANNELS = 48


def compute_cooccurrences(streams: list[np.ndarray], focus: bool = False) -> np.ndarray:
    """Return a unit vector that encodes which patterns are active together, and in which regions.

    Streams with a grid are paired on their finest grid, and those without one are paired with each
    other. With ``focus``, strong blocks outweigh weak ones, and changes outweigh static content.
    """
    with_grid = [stream for stream in streams if stream.shape[1:3] != (1, 1)]
    without_grid = [stream for stream in streams if stream.shape[1:3] == (1, 1)]
    descriptors = []
    for group in filter(None, (with_grid, without_grid)):
        weight = np.linalg.norm([compute_rms_norm(stream) for stream in group])
        descriptors.append(weight * _pool_second_order(upsample_to_finest_grid(group), focus))
    return normalize_l2(np.concatenate(descriptors))


def compute_lagged_cooccurrences(streams: list[np.ndarray], lags: Sequence[int]) -> np.ndarray:
    """Return a unit vector that encodes which pattern of a stream follows which, at each lag.

    It consists of power-normalized cross-covariances, summed over blocks and frames, so it is
    invariant to the position and the time of a movement.
    """
    if not len(lags):
        return np.zeros(0)
    descriptors = []
    for stream in streams:
        blocks = project_randomly(stream, _MAX_LAGGED_CHANNELS)
        centred = blocks - blocks[0]  # Exactly zero in a motionless clip.
        centred -= centred.mean(0)
        covariances = np.array([_compute_cross_covariance(centred, lag) for lag in lags], float)
        normalized = raise_singular_values(covariances, _SPECTRAL_POWER)
        descriptors.append(compute_rms_norm(stream) * normalize_l2(normalized, (1, 2)).ravel())
    return normalize_l2(np.concatenate(descriptors))


def raise_singular_values(matrices: np.ndarray, exponent: float) -> np.ndarray:
    """Raise the singular values of ``matrices`` to ``exponent``. Negligible ones become 0."""
    gram_matrices = matrices.swapaxes(-1, -2) @ matrices
    return matrices @ _compute_matrix_power(gram_matrices, (exponent - 1) / 2)


def _compute_cross_covariance(blocks: np.ndarray, lag: int) -> np.ndarray:
    lag = min(lag, len(blocks) - 1)
    later = blocks[lag:].reshape(-1, blocks.shape[3])
    earlier = blocks[: len(blocks) - lag].reshape(later.shape)
    return later.T @ earlier


def _compute_matrix_power(matrices: np.ndarray, exponent: float) -> np.ndarray:
    """Raise positive semi-definite matrices to ``exponent``. Negligible eigenvalues become 0."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    is_significant = eigenvalues > 1e-9 * np.abs(eigenvalues[..., -1:])
    powers = np.where(is_significant, eigenvalues, 1) ** exponent * is_significant
    return (eigenvectors * powers[..., None, :]) @ eigenvectors.swapaxes(-1, -2)


def _compute_block_norms(blocks: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...j,...j->...", blocks, blocks))[..., None]


def _equalize_blocks(stream: np.ndarray) -> np.ndarray:
    """Scale all but the weakest blocks to approximately the same norm."""
    rms_norm = compute_rms_norm(stream)
    rms_block_norm = rms_norm / (stream.shape[1] * stream.shape[2]) ** 0.5
    divisors = _compute_block_norms(stream) + _HALF_SATURATION * rms_block_norm + 1e-30
    return stream * (rms_norm / divisors)


@cache
def _compute_region_weights(n_rows: int, n_columns: int) -> np.ndarray:
    """Return the soft assignment of blocks to overlapping regions, as (rows, columns, regions)."""
    axis_weights = []
    for n_blocks in n_rows, n_columns:
        centres = np.linspace(0, 1, min(n_blocks, _REGIONS_PER_AXIS))
        offsets = np.linspace(0, 1, n_blocks)[:, None] - centres
        axis_weights.append(normalize_l2(np.exp(-_REGION_SHARPNESS * offsets**2), 1))
    weights = np.kron(axis_weights[0], axis_weights[1])
    return weights.reshape(n_rows, n_columns, -1).astype(np.float32)


def _pool_second_order(streams: list[np.ndarray], focus: bool) -> np.ndarray:
    """Return the upper triangle of the power-normalized second moments of streams on one grid."""
    n_rows, n_columns = streams[0].shape[1:3]
    if focus:
        blocks = np.concatenate(streams, -1)
        blocks -= _FOCUS_CENTERING * blocks.mean(0)
    else:
        blocks = np.concatenate([_equalize_blocks(stream) for stream in streams], -1)
    if n_rows * n_columns > 1:
        region_weights = _compute_region_weights(n_rows, n_columns)
        region_features = _REGION_WEIGHT * _compute_block_norms(blocks) * region_weights
        blocks = np.concatenate([blocks, region_features], -1)
    samples = project_randomly(blocks.reshape(-1, blocks.shape[3]), _MAX_CHANNELS).astype(float)
    moments = _compute_matrix_power(samples.T @ samples, _SPECTRAL_POWER)
    indices, weights = _get_upper_triangle(len(moments))
    return normalize_l2(moments.take(indices) * weights)


@cache
def _get_upper_triangle(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the flat indices of the triangle, and weights that preserve the Frobenius norm."""
    rows, columns = np.triu_indices(size)
    return rows * size + columns, np.where(rows == columns, 1, np.sqrt(2))
