"""Simple cell responses (N, H, W, J) to fields (N, H, W, C), from sections 5.3.1 and 7.2."""

from collections.abc import Callable

import numpy as np

from .competition_kernel import apply_competition
from .convolution import Convolution, pad_to_canvas
from .correlation_kernel import correlate_fields, pack_patterns
from .energy_terms import EnergyWeights, normalize_patterns
from .initialization import sample_patches
from .mirror_symmetry import mirror_fields
from .multiplicative import infer_activations, make_field_problem

# Ridge on the patch covariance, relative to the mean variance, which limits the amplification of
# noise. It was tuned on the data sets in docs/accuracy.md.
_WHITENING_RIDGE = 0.5
_N_WHITENING_PATCHES = 2000

type ResponseFunction = Callable[[np.ndarray], np.ndarray]


class Correlation:
    """Cross-correlation with fixed filters (J, kh, kw, C) (5.4).

    With ``competition``, that fraction of each pixel's maximum response is subtracted from all its
    responses, which are then rectified.
    """

    def __init__(self, filters: np.ndarray, competition: float | None = None) -> None:
        self._n_filters = len(filters)
        self._packed_filters = pack_patterns(filters)
        self._competition = competition

    def __call__(self, fields: np.ndarray) -> np.ndarray:
        """Return the responses to ``fields``."""
        responses = correlate_fields(fields, self._packed_filters)
        if self._competition is not None:
            apply_competition(responses.reshape(-1, responses.shape[3]), float(self._competition))
        return responses[..., : self._n_filters]


def compute_matched_filters(patterns: np.ndarray, patches: np.ndarray) -> np.ndarray:
    """Return each pattern's matched filter, with ``patches`` as samples of the background.

    The filter's response equals the correlation of the whitened pattern with the whitened patch.
    This suppresses the components that all patches share, so the patterns compete on the rest.
    """
    samples = normalize_patterns(patches).reshape(len(patches), -1).astype(float)
    flat_patterns = patterns.reshape(len(patterns), -1).astype(float)
    covariance = samples.T @ samples
    mean_variance = np.trace(covariance) / len(covariance) or 1.0
    covariance = covariance / mean_variance + _WHITENING_RIDGE * np.eye(len(covariance))
    filters = np.linalg.solve(covariance, flat_patterns.T).T
    whitened_norms = np.sqrt(np.sum(filters * flat_patterns, 1, keepdims=True))
    filters /= np.maximum(whitened_norms, 1e-6)
    return filters.reshape(patterns.shape).astype(np.float32)


def learn_matched_filters(
    patterns: np.ndarray,
    fields: list[np.ndarray],
    rng: np.random.RandomState,
    mirror_channels: str | None = None,
) -> np.ndarray:
    """Return the matched filters for random patches of ``fields``.

    If ``mirror_channels`` gives the channel type, the patches' mirror images are included.
    """
    size = patterns.shape[1:3]
    canvases = [pad_to_canvas(field, size) for field in fields]
    patches = sample_patches(canvases, size, _N_WHITENING_PATCHES, rng, n_centering_steps=0)
    if mirror_channels is not None:
        patches = np.concatenate([patches, mirror_fields(patches, mirror_channels)])
    return compute_matched_filters(patterns, patches)


def compute_refined_responses(
    patterns: np.ndarray, weights: EnergyWeights, n_iter: int, fields: np.ndarray
) -> np.ndarray:
    """Apply ``n_iter`` multiplicative updates to the correlation with ``patterns``."""
    convolution = Convolution(patterns, fields.shape[1:3])
    responses = []
    for field, correlation in zip(fields, Correlation(patterns)(fields), strict=True):
        problem = make_field_problem(field, convolution.size, weights)
        responses.append(infer_activations(problem, convolution, correlation, n_iter))
    return np.array(responses)
