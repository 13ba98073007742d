"""Decoding of per-step scores into bouts with a hidden semi-Markov model."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator

from . import hsmm
from .frame_scorer import FrameScores

# The arguments of ``BoutDecoder._decode``, in the order of their merit on the benchmarks.
_CANDIDATE_WEIGHTS = (1.1, 5.0, 0.25, 0.6), (3.0, 0.0), (4.0, 5.0), (12.0, 0.0)
_SELECTION_MARGIN = 0.035  # By which a candidate must beat the one before it.
_MAX_STEP_WEIGHT = 2.0  # Of one step's scores, however long the step is.


class BoutDecoder(BaseEstimator):
    """Learn bout durations and transitions, and find the most probable bouts given frame scores.

    Parameters
    ----------
    step : float, default=0.1
        Seconds per time step.

    Attributes
    ----------
    median_seconds_, log_stds_ : list of ndarray
        For each track, the median of each state's duration, and the scale of its logarithm.
    transitions_ : list of ndarray
        For each track, the probability that the column's state follows the row's.
    weights_ : tuple of float
        The weights, relative to the durations, of a second of log probabilities and of a state's
        boundary scores; optionally also of the other states' boundary scores, as a fraction of
        that, and of the log transition probabilities.

    Examples
    --------
    >>> import numpy as np
    >>> states = np.repeat([0, 1, 0], 4)
    >>> decoder = BoutDecoder(step=1).fit([states[:, None]], n_states=[2])
    >>> scores = np.log(0.1 + 0.8 * np.eye(2)[states])
    >>> decoder.predict([FrameScores(scores, *np.zeros((3, 12, 2)), *np.zeros((2, 12)))]).tolist()
    [[0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0]]
    """

    def __init__(self, step: float = 0.1) -> None:
        self.step = step

    def fit(
        self, states: Sequence[np.ndarray], n_states: Sequence[int], *, is_censored: bool = True
    ) -> Self:
        """Fit one HSMM per track to each recording's states (T, tracks); -1 is unscored."""
        models = [
            hsmm.fit_bout_model(
                [recording[:, track] for recording in states], count, is_censored=is_censored
            )
            for track, count in enumerate(n_states)
        ]
        self.median_seconds_ = [model.median_steps * self.step for model in models]
        self.log_stds_ = [model.log_std for model in models]
        self.transitions_ = [model.transitions for model in models]
        self.weights_: tuple[float, ...] = _CANDIDATE_WEIGHTS[0]
        return self

    def select_weights(
        self,
        scores: Sequence[Sequence[FrameScores]],
        evaluate: Callable[[list[np.ndarray]], float],
    ) -> Self:
        """Set ``weights_`` to maximize ``evaluate`` of the states decoded from ``scores``."""
        qualities = [
            evaluate([self._decode(recording, *weights) for recording in scores])
            for weights in _CANDIDATE_WEIGHTS
        ]
        penalties = _SELECTION_MARGIN * np.arange(len(qualities))
        self.weights_ = _CANDIDATE_WEIGHTS[int(np.argmax(qualities - penalties))]
        return self

    def predict(self, scores: Sequence[FrameScores]) -> np.ndarray:
        """Return the states (tracks, T) of one recording, given the scores of each track."""
        return self._decode(scores, *self.weights_)

    def _decode(
        self,
        scores: Sequence[FrameScores],
        score_weight: float,
        boundary_weight: float,
        sharing: float = 0.0,
        transition_weight: float = 1.0,
    ) -> np.ndarray:
        step_weight = min(score_weight * self.step, _MAX_STEP_WEIGHT)
        states = []
        for track, track_scores in enumerate(scores):
            median_steps = self.median_seconds_[track] / self.step
            transitions = self.transitions_[track] ** transition_weight
            model = hsmm.BoutModel(median_steps, self.log_stds_[track], transitions)
            log_likelihoods = step_weight * track_scores.log_probabilities
            starts = boundary_weight * _share_scores(track_scores.starts, sharing)
            ends = boundary_weight * _share_scores(track_scores.ends, sharing)
            states.append(hsmm.decode_states(log_likelihoods, model, starts, ends))
        return np.array(states)


def _share_scores(scores: np.ndarray, fraction: float) -> np.ndarray:
    """Add a fraction of the other columns: a boundary is often detected, for the wrong state."""
    return scores + fraction * (scores.sum(1, keepdims=True) - scores)
