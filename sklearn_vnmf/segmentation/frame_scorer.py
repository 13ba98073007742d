"""Per-step scores from stacked kernel ridge regressions, one for each view of the context.

A regression has three outputs per state: membership, proximity to the start of a bout, and
proximity to the end of one. The states of all tracks are concatenated.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator

from .._utils.interpolation import interpolate_rows
from .._utils.parallel import map_in_threads
from .._utils.run_lengths import find_run_boundaries
from .._utils.sampling import sample_systematically
from . import kernel_ridge
from .context_features import RecordingContext
from .cross_validation import N_FOLDS, is_in_other_fold
from .training_sample import TrainingSample

_MIN_GAIN_FRACTION = 0.02  # A view with a smaller share of every track's gains is dropped.
_NEAR_GAMMA_FACTOR = 2.0  # Near contexts recur more often, so their kernel is narrower.
_DISTANCE_FLOOR = 0.02  # Added to squared distances, in units of the kernel's squared width.
# A view counts less at steps whose novelty exceeds this quantile of the out-of-fold novelty, and
# the other views make up for it, down to the minimum mean weight.
_NOVELTY_QUANTILE, _FAMILIARITY_DECAY, _MIN_MEAN_WEIGHT = 0.95, 2.0, 0.2
_BATCH_SIZE = 1000

type Regression = dict[str, Any]


class FrameScores(NamedTuple):
    """The scores of one track at each of T steps."""

    log_probabilities: np.ndarray  #: (T, states)
    memberships: np.ndarray  #: (T, states), the mean regression output; near 1 in a typical step.
    starts: np.ndarray  #: (T, states), the proximity to the start of a bout.
    ends: np.ndarray  #: (T, states), the proximity to the end of a bout.
    novelty: np.ndarray  #: (T,), the log squared distance to the nearest landmark, over the views.
    familiarity: np.ndarray  #: (T,), the fraction of the views within their novelty limits.


class FrameScorer(BaseEstimator):
    """Score each time step by stacking Nyström kernel ridge regressions on its context features.

    The ``n_jobs`` of its methods is a number of threads, on which the results do not depend.

    Parameters
    ----------
    n_landmarks, gamma, alpha
        As in :class:`~sklearn_vnmf.BoutClassifier`.
    stride : int, default=1
        Every ``stride``-th step is scored, and the others are interpolated.

    Attributes
    ----------
    regressions_ : list of dict
        The ``view``, ``landmarks``, ``gamma`` and ``coefficients`` of each regression that is used.
    gains_ : ndarray of shape (tracks, views)
        The stacking weights.
    offsets_ : list of ndarray
        For each track, the intercept of each state.
    """

    def __init__(
        self, n_landmarks: int = 800, *, gamma: float = 0.5, alpha: float = 0.2, stride: int = 1
    ) -> None:
        self.n_landmarks = n_landmarks
        self.gamma = gamma
        self.alpha = alpha
        self.stride = stride

    def fit(
        self,
        contexts: Sequence[RecordingContext],
        sample: TrainingSample,
        n_states: Sequence[int],
        n_jobs: int | None = None,
    ) -> Self:
        """Fit the regressions and their stacking weights. ``n_states`` has a count per track."""
        self._fit_with_folds(contexts, sample, n_states, n_jobs)
        return self

    def fit_predict(
        self,
        contexts: Sequence[RecordingContext],
        sample: TrainingSample,
        n_states: Sequence[int],
        folds: Sequence[np.ndarray],
        steps: Sequence[np.ndarray],
        n_jobs: int | None = None,
    ) -> list[list[FrameScores]]:
        """Fit, and return out-of-fold scores at each recording's ``steps``.

        ``folds`` has the fold of every step of each recording.
        """
        regressions = self._fit_with_folds(contexts, sample, n_states, n_jobs)
        return [
            self._score_with_stride(context, indices, step_folds, regressions, n_jobs)
            for context, step_folds, indices in zip(contexts, folds, steps, strict=True)
        ]

    def predict(
        self, context: RecordingContext, steps: np.ndarray | None = None, n_jobs: int | None = None
    ) -> list[FrameScores]:
        """Return the scores of each track for one recording, at ascending ``steps`` or at all."""
        steps = np.arange(len(context)) if steps is None else steps
        no_folds = np.full(len(context), -1)
        return self._score_with_stride(context, steps, no_folds, self.regressions_, n_jobs)

    def widen_novelty_limits(
        self, contexts: Sequence[RecordingContext], steps: Sequence[np.ndarray]
    ) -> None:
        """Raise each view's novelty limit to that of unlabelled ``steps`` of the recordings."""
        for regression in self.regressions_:
            features, _ = _compute_sample_features(contexts, regression["view"], steps)
            _, novelty = _score_features(regression, features, -1)
            limit = float(np.quantile(novelty, _NOVELTY_QUANTILE))
            regression["novelty_limit"] = max(regression["novelty_limit"], limit)

    def _score_with_stride(
        self,
        context: RecordingContext,
        steps: np.ndarray,
        folds: np.ndarray,
        regressions: list[Regression],
        n_jobs: int | None,
    ) -> list[FrameScores]:
        """Return the scores at ``steps``. ``folds`` (T,) has the held-out fold of every step."""
        knots = _select_knots(steps, self.stride)
        scores = _score_steps(
            context, knots, folds[knots], regressions, self.gains_, self.offsets_, n_jobs
        )
        if len(knots) == len(steps):
            return scores
        return [_interpolate_scores(track_scores, knots, steps) for track_scores in scores]

    def _fit_with_folds(
        self,
        contexts: Sequence[RecordingContext],
        sample: TrainingSample,
        n_states: Sequence[int],
        n_jobs: int | None,
    ) -> list[Regression]:
        """Fit, and return the regressions with their coefficients for each held-out fold."""
        arguments = contexts, sample, self.n_landmarks, self.gamma, self.alpha
        tasks = [(view_index, *arguments) for view_index in range(len(contexts[0].views))]
        results = map_in_threads(_fit_regression, tasks, n_jobs)
        scores = np.stack([memberships for _, memberships, _ in results], -1)
        weights = np.column_stack([view_weights for _, _, view_weights in results])
        weights /= np.maximum(weights.mean(1, keepdims=True), _MIN_MEAN_WEIGHT)
        self.gains_, self.offsets_ = _fit_track_stacking(
            scores * weights[:, None], sample, n_states
        )
        regressions = [model for model, *_ in results if self.gains_[:, model["view"]].any()]
        self.regressions_ = [
            model | {"coefficients": model["coefficients"][-1:]} for model in regressions
        ]
        return regressions


def _select_knots(steps: np.ndarray, stride: int) -> np.ndarray:
    """Return the multiples of ``stride`` in ``steps``, and the ends of its contiguous ranges."""
    is_interior = np.isin(steps - 1, steps) & np.isin(steps + 1, steps)
    return steps[(steps % stride == 0) | ~is_interior]


def _interpolate_scores(scores: FrameScores, knots: np.ndarray, steps: np.ndarray) -> FrameScores:
    """Interpolate the ``scores`` at ``knots`` linearly, with probabilities that sum to 1."""
    positions = np.interp(steps, knots, np.arange(len(knots)))
    linear = scores._replace(log_probabilities=np.exp(scores.log_probabilities))
    interpolated = FrameScores(*(interpolate_rows(field, positions) for field in linear))
    with np.errstate(divide="ignore"):
        return interpolated._replace(log_probabilities=np.log(interpolated.log_probabilities))


def _compute_sample_features(
    contexts: Sequence[RecordingContext],
    view_index: int,
    steps: Sequence[np.ndarray],
    bounds: Sequence[np.ndarray | None] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return one view's features and reliabilities at the ``steps`` of all recordings."""
    selections = zip(contexts, steps, bounds or [None] * len(steps), strict=True)
    parts = [
        context.compute_features(view_index, indices, step_bounds)
        for context, indices, step_bounds in selections
        if len(indices)
    ]
    features, reliabilities = map(np.concatenate, zip(*parts, strict=True))
    return features, reliabilities


def _fit_regression(
    view_index: int,
    contexts: Sequence[RecordingContext],
    sample: TrainingSample,
    n_landmarks: int,
    relative_gamma: float,
    alpha: float,
) -> tuple[Regression, np.ndarray, np.ndarray]:
    """Return one view's regression, and its out-of-fold memberships (N, states) and weights."""
    features, reliabilities = _compute_sample_features(
        contexts, view_index, sample.steps, sample.bounds
    )
    n_landmarks = min(n_landmarks, len(features) // 2 + 1)
    landmark_rows, _ = sample_systematically(sample.weights, n_landmarks)
    landmarks = features[landmark_rows]
    mean_squared_distance = 2 * float(landmarks.var(0).sum())
    relative_gamma *= 1 if contexts[0].views[view_index].is_far else _NEAR_GAMMA_FACTOR
    gamma = relative_gamma / (mean_squared_distance or 1.0)

    design = kernel_ridge.compute_nystroem_basis(features, landmarks, gamma)
    targets = sample.targets.reshape(len(features), -1)
    penalty = alpha * kernel_ridge.compute_rkhs_penalty(landmarks, gamma)
    coefficients = kernel_ridge.fit_ridge_with_folds(
        design, targets, sample.weights, sample.folds, N_FOLDS, penalty
    )
    regression = {
        "view": view_index,
        "landmarks": landmarks,
        "gamma": gamma,
        "folds": sample.folds[landmark_rows],
        "coefficients": coefficients,
    }
    memberships, novelty = np.empty_like(sample.targets[:, 0]), np.empty(len(design))
    for fold in np.unique(sample.folds):
        rows = sample.folds == fold
        outputs, novelty[rows] = _apply_regression(regression, design[rows], fold)
        memberships[rows] = outputs[:, 0]
    regression["novelty_limit"] = float(np.quantile(novelty, _NOVELTY_QUANTILE))
    return regression, memberships, reliabilities * _compute_familiarity(regression, novelty)


def _compute_familiarity(regression: Regression, novelty: np.ndarray) -> np.ndarray:
    """Return a weight that is 1 up to the view's novelty limit, and decays beyond it."""
    return np.exp(-_FAMILIARITY_DECAY * np.maximum(novelty - regression["novelty_limit"], 0))


def _fit_track_stacking(
    scores: np.ndarray, sample: TrainingSample, n_states: Sequence[int]
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the gains (tracks, views) and each track's offsets, from scores (N, states, views)."""
    gains, offsets = [], []
    tracks = zip(sample.states.T, _split_tracks(scores, n_states, 1), strict=True)
    for states, track_scores in tracks:
        rows = is_in_other_fold(states, sample.folds)
        gain, offset = kernel_ridge.fit_stacking(
            track_scores[rows], states[rows], sample.weights[rows]
        )
        offset[np.bincount(states, minlength=len(offset)) == 0] = -np.inf
        gains.append(gain)
        offsets.append(offset)
    is_used = np.any([gain >= _MIN_GAIN_FRACTION * gain.sum() for gain in gains], 0)
    return np.array(gains) * is_used, offsets


def _split_tracks(scores: np.ndarray, n_states: Sequence[int], axis: int) -> list[np.ndarray]:
    return np.split(scores, np.cumsum(n_states)[:-1], axis)


def _score_steps(
    context: RecordingContext,
    steps: np.ndarray,
    folds: np.ndarray,
    regressions: list[Regression],
    gains: np.ndarray,
    offsets: list[np.ndarray],
    n_jobs: int | None,
) -> list[FrameScores]:
    """Score each of ``steps`` without the training rows of its fold; the fold -1 excludes none."""
    n_states = [len(offset) for offset in offsets]
    outputs = np.zeros((len(steps), 3, sum(n_states)), np.float32)
    novelties, familiarities, weights = np.zeros((3, len(steps), len(context.views)), np.float32)

    def score_batch(rows: slice) -> None:
        for regression in regressions:
            view = regression["view"]
            features, reliabilities = context.compute_features(view, steps[rows])
            view_outputs, novelty = _score_features(regression, features, folds[rows.start])
            novelties[rows, view] = novelty
            familiarities[rows, view] = _compute_familiarity(regression, novelty)
            weights[rows, view] = reliabilities * familiarities[rows, view]
            state_gains = np.repeat(gains[:, view], n_states)
            outputs[rows] += weights[rows, view, None, None] * state_gains * view_outputs

    batches = [
        (slice(start, min(start + _BATCH_SIZE, end)),)
        for first, end in pairwise(find_run_boundaries(folds))
        for start in range(first, end, _BATCH_SIZE)
    ]
    map_in_threads(score_batch, batches, n_jobs)

    # Local normalization makes any input look familiar, so those views do not judge that.
    is_absolute = np.array([view.normalization != "local" for view in context.views])
    scores = []
    for track, track_outputs in enumerate(_split_tracks(outputs, n_states, 2)):
        total_gain = max(gains[track].sum(), 1e-9)
        shares = gains[track] / total_gain
        track_outputs /= np.maximum(weights @ shares, _MIN_MEAN_WEIGHT)[:, None, None]
        log_probabilities = log_softmax(track_outputs[:, 0] + offsets[track], 1)
        memberships, starts, ends = track_outputs.swapaxes(0, 1) / total_gain
        absolute_shares = shares * is_absolute
        familiarity = (familiarities @ absolute_shares + 1e-9) / (absolute_shares.sum() + 1e-9)
        novelty = novelties @ shares
        scores.append(
            FrameScores(log_probabilities, memberships, starts, ends, novelty, familiarity)
        )
    return scores


def _score_features(
    regression: Regression, features: np.ndarray, fold: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the result of ``_apply_regression`` for the context features of its view."""
    landmarks, gamma = regression["landmarks"], regression["gamma"]
    design = kernel_ridge.compute_nystroem_basis(features, landmarks, gamma)
    return _apply_regression(regression, design, fold)


def _apply_regression(
    regression: Regression, design: np.ndarray, fold: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the outputs (rows, 3, states), and the log squared distance to the next landmark."""
    outputs = design @ regression["coefficients"][fold]
    kernel = design[:, :-1] if fold < 0 else design[:, :-1] * (regression["folds"] != fold)
    similarity = kernel.max(1, initial=1e-30)
    return outputs.reshape(len(design), 3, -1), np.log(_DISTANCE_FLOOR - np.log(similarity))
