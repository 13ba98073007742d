"""The Viterbi algorithm for a hidden semi-Markov model."""

import numpy as np

from .._utils.jit import jit_kernel


@jit_kernel
def find_viterbi_path(
    start_totals: np.ndarray,
    end_totals: np.ndarray,
    log_transitions: np.ndarray,
    log_mass: np.ndarray,
    log_survival: np.ndarray,
    log_decay: np.ndarray,
    states: np.ndarray,
) -> None:
    """Fill ``states`` (T,) with the segmentation that has the highest score.

    A bout of state k over the steps s to t - 1 scores ``end_totals[k, t] - start_totals[k, s]``,
    plus ``log_transitions[j, k]`` from the preceding state j, plus a term for its duration d. That
    is ``log_mass[k, d - 1]``, or ``log_survival[k, d - 1]`` for a bout that an end of the sequence
    censors. Each step beyond the D columns of these tables adds ``log_decay[k]``. The time is
    O(T K (D + K)).
    """
    n_states, n_steps, table_length = len(log_transitions), len(states), log_mass.shape[1]
    # The best score up to the start of a bout, minus start_totals there; the preceding state.
    entry_scores = np.full((n_states, n_steps + 1), -np.inf)
    previous = np.zeros((n_states, n_steps + 1), np.int32)
    starts = np.zeros((n_states, n_steps + 1), np.int32)
    exit_scores = np.empty(n_states)
    tail_score = np.full(n_states, -np.inf)  # Among the bouts of D steps or more.
    tail_start = np.zeros(n_states, np.int32)
    for t in range(1, n_steps + 1):
        log_durations = log_survival if t == n_steps else log_mass
        for k in range(n_states):
            best = log_survival[k, min(t, table_length) - 1]
            best += max(t - table_length, 0) * log_decay[k]
            start = 0
            for d in range(1, min(t, table_length)):
                score = entry_scores[k, t - d] + log_durations[k, d - 1]
                if score > best:
                    best, start = score, t - d
            tail_score[k] += log_decay[k]
            if t > table_length and entry_scores[k, t - table_length] > tail_score[k]:
                tail_score[k], tail_start[k] = entry_scores[k, t - table_length], t - table_length
            if tail_score[k] + log_durations[k, table_length - 1] > best:
                best = tail_score[k] + log_durations[k, table_length - 1]
                start = tail_start[k]
            exit_scores[k], starts[k, t] = best + end_totals[k, t], start
        for k in range(n_states):
            for j in range(n_states):
                score = exit_scores[j] + log_transitions[j, k] - start_totals[k, t]
                if score > entry_scores[k, t]:
                    entry_scores[k, t], previous[k, t] = score, j
    state, end = np.argmax(exit_scores), n_steps
    while end > 0:
        start = starts[state, end]
        states[start:end] = state
        state, end = previous[state, start], start
