"""A hidden semi-Markov model (HSMM) of bout durations and transitions, with Viterbi decoding.

Time runs in uniform steps. States are numbered from 0, and -1 marks an unscored step. See S.-Z. Yu,
"Hidden semi-Markov models", Artificial Intelligence 174, 2010.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from .._utils.run_lengths import find_run_boundaries
from .durations import ObservedBouts, estimate_log_durations
from .viterbi_kernel import find_viterbi_path

_TABLE_LENGTH = 200  # Longer durations, in steps, have a geometric distribution.
_DEGREES_OF_FREEDOM = 6  # Of Student's t distribution of the log duration.
_PRIOR_TRANSITION_COUNT = 3  # The pseudo-count of each state's prior of the transitions.
_MIN_SCORE = -1e4  # Replaces minus infinity in cumulative sums.


class BoutModel(NamedTuple):
    """The parameters of the HSMM. Log durations have Student's t distribution."""

    median_steps: np.ndarray  #: (K,), the median duration of each state.
    log_std: np.ndarray  #: (K,), the scale of the log duration.
    transitions: np.ndarray  #: (K, K), the probability that the column's state follows the row's.


def make_uniform_model(median_steps: np.ndarray, log_std: float | np.ndarray = 1.0) -> BoutModel:
    """Return a model in which all transitions between different states are equally probable."""
    n_states = len(median_steps)
    transitions = (1 - np.eye(n_states)) / max(n_states - 1, 1)
    log_stds = np.full(n_states, log_std, float)
    return BoutModel(np.asarray(median_steps, float), log_stds, transitions)


def list_observed_bouts(sequences: Sequence[np.ndarray]) -> ObservedBouts:
    """Return the scored runs of state sequences. Only an unscored step censors one."""
    columns = []
    for sequence in sequences:
        boundaries = find_run_boundaries(sequence)
        states = sequence[boundaries[:-1]]
        is_scored = np.r_[True, states >= 0, True]
        values = states, np.log(np.diff(boundaries)), is_scored[:-2], is_scored[2:]
        columns.append([column[states >= 0] for column in values])
    return ObservedBouts(*map(np.concatenate, zip(*columns, strict=True)))


def fit_bout_model(
    sequences: Sequence[np.ndarray], n_states: int, *, is_censored: bool = True
) -> BoutModel:
    """Estimate durations and transitions from state sequences, with priors for rare states.

    ``is_censored`` states whether a bout may continue in the unscored steps beside it.
    """
    bouts = list_observed_bouts(sequences)
    if not is_censored:
        bouts.has_start[:] = bouts.has_end[:] = True
    log_medians, log_stds = estimate_log_durations(bouts, n_states)

    transition_counts = np.zeros((n_states, n_states))
    for sequence in sequences:
        before, after = sequence[:-1], sequence[1:]
        is_transition = (before != after) & (before >= 0) & (after >= 0)
        np.add.at(transition_counts, (before[is_transition], after[is_transition]), 1)
    counts = np.bincount(bouts.states, minlength=n_states)
    prior = _normalize_rows((counts + 1.0) * (1 - np.eye(n_states)))
    transitions = _normalize_rows(transition_counts + _PRIOR_TRANSITION_COUNT * prior)
    return BoutModel(np.exp(log_medians), log_stds, transitions)


def _normalize_rows(counts: np.ndarray) -> np.ndarray:
    return counts / np.maximum(counts.sum(1, keepdims=True), 1e-300)


def make_duration_tables(model: BoutModel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the log probability mass, the log survival function and the log decay of the tail.

    The first two have a column for each duration from 1 step. Beyond the last column, durations are
    geometric, with the median of the remaining distribution.
    """
    means, scales = np.log(model.median_steps)[:, None], model.log_std[:, None]
    lower_edges = np.arange(1, _TABLE_LENGTH + 1) - 0.5
    survival = stdtr(_DEGREES_OF_FREEDOM, (means - np.log(lower_edges)) / scales)
    tail_median = np.exp(means - scales * stdtrit(_DEGREES_OF_FREEDOM, survival[:, -1:] / 2))
    log_decay = np.log(0.5) / (tail_median - lower_edges[-1])
    next_survival = np.hstack([survival[:, 1:], survival[:, -1:] * np.exp(log_decay)])
    mass = np.maximum(survival - next_survival, 1e-300)
    return np.log(mass / survival[:, :1]), np.log(survival / survival[:, :1]), log_decay[:, 0]


def decode_states(
    scores: np.ndarray,
    model: BoutModel,
    start_scores: np.ndarray | None = None,
    end_scores: np.ndarray | None = None,
) -> np.ndarray:
    """Return the state of each step on the Viterbi path.

    ``scores`` (T, K) are log likelihoods up to a constant per row. Neighbouring steps are not
    independent, so scale them down; smaller scores give ``model`` more weight. ``start_scores`` and
    ``end_scores`` (T, K) are added for a bout that starts, or ends, just before a step.
    """
    n_steps, n_states = scores.shape
    end_totals = np.zeros((n_states, n_steps + 1))
    np.cumsum(np.maximum(scores.T, _MIN_SCORE), axis=1, dtype=float, out=end_totals[:, 1:])
    start_totals = end_totals.copy()
    if start_scores is not None:
        start_totals[:, :-1] -= start_scores.T
    if end_scores is not None:
        end_totals[:, :-1] += end_scores.T
    with np.errstate(divide="ignore"):
        log_transitions = np.log(model.transitions)
    states = np.zeros(n_steps, np.intp)
    tables = make_duration_tables(model)
    find_viterbi_path(start_totals, end_totals, log_transitions, *tables, states)
    return states
