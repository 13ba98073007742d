"""Bout confidences by Platt scaling on out-of-fold predictions.

The functions take the states (T,) and the scores of one track, or a list of each per recording.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from .._utils.run_lengths import find_run_boundaries
from .frame_scorer import FrameScores

_PRIOR_SLOPE, _SLOPE_PENALTY = 0.5, 2.0


class BoutEvaluation(NamedTuple):
    """The predicted bouts that include scored time, compared with the annotations."""

    states: np.ndarray
    probabilities: np.ndarray  #: The mean probability of the bout's state.
    memberships: np.ndarray  #: The mean regression output for the bout's state.
    n_scored: np.ndarray  #: The number of scored steps.
    n_correct: np.ndarray  #: The number of steps whose annotation agrees.


def compute_bout_means(states: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return each bout's mean of ``values`` (T, states) in the column of its state."""
    boundaries = find_run_boundaries(states)
    sums = np.add.reduceat(values[np.arange(len(states)), states], boundaries[:-1])
    return sums / np.diff(boundaries)


def _compute_bout_probabilities(states: np.ndarray, scores: FrameScores) -> np.ndarray:
    means = compute_bout_means(states, np.exp(scores.log_probabilities))
    return np.clip(means, 1e-3, 1 - 1e-3)


def evaluate_bouts(
    true_states: Sequence[np.ndarray],
    predicted_states: Sequence[np.ndarray],
    scores: Sequence[FrameScores],
) -> BoutEvaluation:
    """Compare the predicted bouts of several recordings with the true states."""
    evaluations = []
    for true, predicted, frame_scores in zip(true_states, predicted_states, scores, strict=True):
        starts = find_run_boundaries(predicted)[:-1]
        is_scored = (true >= 0) & (predicted >= 0)
        n_scored, n_correct = np.add.reduceat([is_scored, true == predicted], starts, 1, dtype=int)
        probabilities = _compute_bout_probabilities(predicted, frame_scores)
        memberships = compute_bout_means(predicted, frame_scores.memberships)
        columns = predicted[starts], probabilities, memberships, n_scored, n_correct
        evaluations.append([column[n_scored > 0] for column in columns])
    return BoutEvaluation(*map(np.concatenate, zip(*evaluations, strict=True)))


def fit_platt_scaling(tracks: Sequence[BoutEvaluation]) -> np.ndarray:
    """Return the slope and intercept from a bout's log odds to those of its correct fraction.

    As in Platt's method, the targets are smoothed, so n bouts show error rates down to about 1 / n.
    The slope has a positive prior. Where all bouts are correct, they do not determine it, and a
    slope of 0 would give an uncertain bout of a new recording the same high confidence.
    """
    bouts = BoutEvaluation(*map(np.concatenate, zip(*tracks, strict=True)))
    smoothing = 1 / (len(bouts.states) + 2)
    fractions = smoothing + (1 - 2 * smoothing) * bouts.n_correct / bouts.n_scored
    lengths = bouts.n_scored / bouts.n_scored.mean()
    log_odds = logit(bouts.probabilities)

    def compute_loss(calibration: np.ndarray) -> float:
        calibrated = np.polyval(calibration, log_odds)
        cross_entropies = np.logaddexp(0, calibrated) - fractions * calibrated
        return lengths @ cross_entropies + _SLOPE_PENALTY * (calibration[0] - _PRIOR_SLOPE) ** 2

    return minimize(compute_loss, [_PRIOR_SLOPE, 0.0], bounds=[(0, None), (None, None)]).x


def compute_confidences(
    states: np.ndarray, scores: FrameScores, calibration: np.ndarray
) -> np.ndarray:
    """Return for each step the expected correct fraction of its bout."""
    log_odds = np.polyval(calibration, logit(_compute_bout_probabilities(states, scores)))
    return np.repeat(expit(log_odds), np.diff(find_run_boundaries(states)))
