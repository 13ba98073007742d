"""Online convolutional dictionary learning from greedily encoded mini-batches."""

from itertools import batched, cycle, islice
from typing import NamedTuple

import numpy as np

from .convolution import pad_to_canvas
from .energy_terms import (
    EPSILON,
    EnergyWeights,
    compute_inner_product,
    normalize_patterns,
    sum_values_by_name,
)
from .initialization import (
    center_patterns,
    compute_max_correlations,
    sample_patches,
    select_exemplars,
)
from .mirror_symmetry import interleave_mirror_images, mirror_fields
from .sparse_coding import GreedyEncoder, SparseCode

_N_GRADIENT_STEPS = 4  # Projected gradient steps that are attempted per batch.
_CODING_TOLERANCE = 0.01  # Relative to the estimated maximum response in the batch.
_WARMUP_DECAY, _DECAY = 0.5, 0.9  # Factors of the evidence per batch, during and after warm-up.
_REINITIALIZATION_PERIOD = 3  # In warm-up batches.
_DUPLICATE_CORRELATION = 0.98  # Patterns that correlate more at any shift are duplicates.
_UNUSED_EVIDENCE_RATIO = 1e-3  # A pattern with at most this fraction of the mean is unused.
_N_EXTRA_PATCHES = 16  # Candidate patches beyond the number of patterns to reinitialise.
_MAX_CONVERGED_DISTANCE = 0.03


class DictionaryState(NamedTuple):
    """The state of the learner between two batches."""

    patterns: np.ndarray
    evidence: np.ndarray  #: Each pattern's exponentially decayed sum of squared activations.
    cosine_distance: float = 0.0  #: Mean over the patterns, from those before the last update.

    @property
    def converged(self) -> bool:
        """Whether the last update changed the patterns by little."""
        return self.cosine_distance < _MAX_CONVERGED_DISTANCE


def make_batches(
    fields: list[np.ndarray], batch_size: int, n_batches: int
) -> list[tuple[np.ndarray, ...]]:
    """Cycle through ``fields`` in batches of at most ``batch_size`` distinct fields."""
    batches = batched(cycle(fields), min(batch_size, len(fields)), strict=True)
    return list(islice(batches, n_batches))


def learn_dictionary(
    state: DictionaryState,
    batches: list[tuple[np.ndarray, ...]],
    weights: EnergyWeights,
    rng: np.random.RandomState,
    *,
    signed: bool = False,
    n_warmup_batches: int = 0,
    mirror_channels: str | None = None,
) -> tuple[DictionaryState, list[dict[str, float]]]:
    """Update the patterns once per batch; return the state and each batch's energy per frame.

    The energy terms are rescaled to a batch of the mean squared norm, so that they are comparable
    between batches. During the first ``n_warmup_batches``, the evidence decays faster, and the
    patterns are centred and may be reinitialised. If ``mirror_channels`` gives the channel type,
    the fields are encoded with each pattern and its mirror image, whose weights are tied.
    """
    history, size = [], state.patterns.shape[1:3]
    squared_norms = np.array(
        [sum(compute_inner_product(field, field) for field in batch) for batch in batches], float
    )
    squared_norms += EPSILON**2
    for index, batch in enumerate(batches):
        is_warmup = index < n_warmup_batches
        if mirror_channels is not None:
            state = _expand_mirror_pairs(state, mirror_channels)
        max_response = max(float(np.abs(field).max()) for field in batch) * np.sqrt(np.prod(size))
        tolerance = max(_CODING_TOLERANCE * max_response, EPSILON)
        encoder = GreedyEncoder(state.patterns, weights, tolerance)
        codes = [encoder.encode_sparse(field) for field in batch]

        canvases = [pad_to_canvas(field, size) for field in batch]
        reconstructions = _reconstruct_canvases(codes, state.patterns, canvases)
        pairs = zip(reconstructions, canvases, strict=True)
        field_terms = [weights.compute_reconstruction_terms(*pair) for pair in pairs]
        activation_terms = [weights.compute_activation_terms(code.values) for code in codes]
        values = sum_values_by_name(*field_terms, *activation_terms)
        scale = squared_norms.mean() / squared_norms[index] / len(batch)
        history.append({name: scale * value for name, value in values.items()})

        decay = _WARMUP_DECAY if is_warmup else _DECAY
        state = DictionaryState(state.patterns, decay * state.evidence)
        state = _update_patterns(state, codes, canvases, weights, signed)
        if mirror_channels is not None:
            state = _merge_mirror_pairs(state, mirror_channels)
        if is_warmup and (index + 1) % _REINITIALIZATION_PERIOD == 0:
            residuals = [-terms["reconstruction"].gradient for terms in field_terms]
            if not signed:
                residuals = [np.maximum(residual, 0) for residual in residuals]
            state = _reinitialize_redundant_patterns(state, residuals, rng, mirror_channels)
    return state, history


def _reconstruct_canvases(
    codes: list[SparseCode], patterns: np.ndarray, canvases: list[np.ndarray]
) -> list[np.ndarray]:
    """Return the reconstruction of each of ``canvases`` from its code."""
    reconstructions = [np.zeros_like(canvas) for canvas in canvases]
    for code, reconstruction in zip(codes, reconstructions, strict=True):
        code.add_reconstruction(patterns, reconstruction)
    return reconstructions


def _sum_weighted_patches(
    codes: list[SparseCode], patterns: np.ndarray, canvases: list[np.ndarray]
) -> np.ndarray:
    """Return, for each of ``patterns``, the activation-weighted sum of patches of ``canvases``."""
    sums = np.zeros_like(patterns)
    for code, canvas in zip(codes, canvases, strict=True):
        code.add_weighted_patches(sums, canvas)
    return sums


def _update_patterns(
    state: DictionaryState,
    codes: list[SparseCode],
    canvases: list[np.ndarray],
    weights: EnergyWeights,
    signed: bool,
) -> DictionaryState:
    """Run projected gradient descent with backtracking on the unit sphere of each pattern.

    The objective is the batch's energy plus ``evidence`` times half each pattern's squared change.
    """
    channel_hessian, data_matrix = weights.compute_channel_matrices(state.patterns.shape[3])
    pattern_indices = np.concatenate([code.indices[:, 2] for code in codes])
    squared_activations = np.concatenate([code.values for code in codes]) ** 2
    batch_evidence = np.bincount(pattern_indices, squared_activations, len(state.patterns))
    evidence = state.evidence + batch_evidence.astype(np.float32)
    data_term = _sum_weighted_patches(codes, state.patterns, canvases) @ data_matrix
    proximal_term = state.evidence[:, None, None, None] * state.patterns
    linear = data_term + proximal_term

    def evaluate_objective(patterns: np.ndarray) -> tuple[float, np.ndarray]:
        reconstructions = _reconstruct_canvases(codes, patterns, canvases)
        quadratic = _sum_weighted_patches(codes, patterns, reconstructions) @ channel_hessian
        return compute_inner_product(patterns, quadratic / 2 - linear), quadratic - linear

    patterns, step_size = state.patterns, 1.0
    value, gradient = evaluate_objective(patterns)
    for _ in range(_N_GRADIENT_STEPS):
        tangential = gradient - patterns * (patterns * gradient).sum((1, 2, 3), keepdims=True)
        candidate = patterns - step_size * tangential / (evidence[:, None, None, None] + 1e-9)
        if not signed:
            candidate = np.maximum(candidate, 0)
        # The second summand restores a pattern that was clipped to zero.
        candidate = normalize_patterns(candidate + 1e-9 * patterns)
        candidate[np.abs(candidate) < 1e-8] = 0  # Denormal numbers are slow.
        candidate_value, candidate_gradient = evaluate_objective(candidate)
        if candidate_value < value:
            patterns, value, gradient = candidate, candidate_value, candidate_gradient
        else:
            step_size /= 3
    cosine_distance = 1 - compute_inner_product(patterns, state.patterns) / len(patterns)
    return DictionaryState(patterns, evidence, cosine_distance)


def _expand_mirror_pairs(state: DictionaryState, channels: str) -> DictionaryState:
    """Insert each pattern's mirror image, and divide the evidence equally between the two."""
    patterns = interleave_mirror_images(state.patterns, 2 * len(state.patterns), channels)
    return DictionaryState(patterns, np.repeat(state.evidence / 2, 2))


def _merge_mirror_pairs(state: DictionaryState, channels: str) -> DictionaryState:
    """Invert ``_expand_mirror_pairs``: average each pair, weighted by its evidence."""
    weighted = state.patterns * (state.evidence[:, None, None, None] + 1e-9)
    patterns = normalize_patterns(weighted[0::2] + mirror_fields(weighted[1::2], channels))
    evidence = state.evidence[0::2] + state.evidence[1::2]
    return DictionaryState(patterns, evidence, state.cosine_distance)


def _reinitialize_redundant_patterns(
    state: DictionaryState,
    residuals: list[np.ndarray],
    rng: np.random.RandomState,
    mirror_channels: str | None,
) -> DictionaryState:
    """Centre the patterns, and replace unused and duplicate ones by patches of ``residuals``.

    Of two duplicates, the one with more evidence is kept.
    """
    patterns, evidence = center_patterns(state.patterns), state.evidence.copy()
    ranks = np.argsort(np.argsort(evidence))
    correlations = compute_max_correlations(patterns, patterns)
    if mirror_channels is not None:
        mirrored = mirror_fields(patterns, mirror_channels)
        correlations = np.maximum(correlations, compute_max_correlations(patterns, mirrored))
    is_duplicate = ((correlations > _DUPLICATE_CORRELATION) & (ranks[:, None] < ranks)).any(1)
    is_unused = evidence <= _UNUSED_EVIDENCE_RATIO * evidence.mean()
    is_redundant = is_duplicate | is_unused
    if n_redundant := int(is_redundant.sum()):
        n_patches = n_redundant + _N_EXTRA_PATCHES
        patches = sample_patches(residuals, patterns.shape[1:3], n_patches, rng)
        patterns[is_redundant] = select_exemplars(patches, n_redundant, rng)
        evidence[is_redundant] = 0
    return DictionaryState(patterns, evidence)
