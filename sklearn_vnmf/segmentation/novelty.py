"""Novelty detection: time steps and bouts that are unlike the training data.

The functions take the states (T,) and the scores of one track, or a list of each per recording.

Two tests reject bouts with a low membership, and differ in their reference. The default,
``reject_local_outliers``, uses the neighbouring bouts, so that a label does not depend on distant
parts of the file. With ``normalize="recording"`` it depends on them anyway, and
``reject_outlier_bouts`` controls the false discovery rate over the recording. Models that version
0.2.0 saved use that test.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage, stats

from .._utils.run_lengths import drop_short_runs, find_run_boundaries
from .confidence import BoutEvaluation, compute_bout_means
from .frame_scorer import FrameScores

# A state's novelty limit is this quantile of its out-of-fold steps plus the margin, which is the
# smallest that cost no accuracy on the benchmarks.
_NOVELTY_QUANTILE, _NOVELTY_MARGIN = 0.9, 0.5
_NOVELTY_SLOPE = 20.0  # The loss of log familiarity per unit of novelty past the limit.
# A step is unscored if the running median of its familiarity is below the first value. Its
# confidence is halved there, and is unchanged from the second.
_FAMILIARITY_RANGE, _SMOOTHING_SECONDS = (0.2, 0.4), 3.0
# The next five constants were fitted to the benchmarks.
_MIN_PRECISION = 0.8  # Of out-of-fold bouts. Below it, low memberships are normal.
# False discovery rates of outlier rejection: where the training background contained other
# movements, and where it was static, so that the regressions never learned to exclude any.
_FALSE_DISCOVERY_RATES = 0.05, 0.15
_LEVEL_PER_RATE = 0.3  # The significance level of a single bout that matches such a rate.
_NEIGHBOUR_SECONDS = 9.0
_STATIC_RATIO = 0.5  # Upper quartile of a static background's changes, over the median in bouts.
_MIN_MEMBERSHIP_STD = 0.1
_MIN_BOUT_COUNT = 3  # For a behaviour's mean membership to be estimated.

type MembershipStatistics = dict[str, Any]


def fit_novelty_limits(states: Sequence[np.ndarray], scores: Sequence[FrameScores]) -> np.ndarray:
    """Return each state's limit on the log squared distance to the nearest landmark."""
    all_states = np.concatenate(states)
    novelty = np.concatenate([recording.novelty for recording in scores])
    overall = np.quantile(novelty[all_states >= 0], _NOVELTY_QUANTILE)
    limits = np.full(scores[0].memberships.shape[1], overall)
    for state in np.unique(all_states[all_states >= 0]):
        limits[state] = max(overall, np.quantile(novelty[all_states == state], _NOVELTY_QUANTILE))
    return limits + _NOVELTY_MARGIN


def compute_log_familiarity(scores: FrameScores, limits: np.ndarray) -> np.ndarray:
    """Return (T, states): 0 within each state's novelty limit, and negative beyond it."""
    return -_NOVELTY_SLOPE * np.maximum(scores.novelty[:, None] - limits, 0)


def favour_background(scores: FrameScores, limits: np.ndarray) -> FrameScores:
    """Lower the scores of all behaviours in unfamiliar steps, so that those become background."""
    log_familiarity = compute_log_familiarity(scores, limits)
    log_familiarity[:, 0] = 0
    return scores._replace(log_probabilities=scores.log_probabilities + log_familiarity)


def find_unfamiliar_steps(scores: FrameScores, step: float) -> np.ndarray:
    """Return a mask of the steps at which nearly all views are past their novelty limits."""
    length = 2 * round(_SMOOTHING_SECONDS / step / 2) + 1
    familiarity = ndimage.median_filter(scores.familiarity, length, mode="nearest")
    return drop_short_runs(familiarity < _FAMILIARITY_RANGE[0], min(length / 2, len(familiarity)))


def compute_confidence_factors(scores: FrameScores) -> np.ndarray:
    """Return a factor for each step that lowers the confidence of nearly unscored steps."""
    return np.interp(scores.familiarity, _FAMILIARITY_RANGE, (0.5, 1))


def _has_static_background(states: np.ndarray, changes: np.ndarray) -> bool:
    """Return whether the features change much less in the background than in bouts."""
    background, bouts = changes[states == 0], changes[states > 0]
    return bool(np.quantile(background, 0.75) < _STATIC_RATIO * np.median(bouts))


def fit_membership_statistics(
    bouts: BoutEvaluation, states: np.ndarray, changes: np.ndarray, n_states: int
) -> MembershipStatistics | None:
    """Return the distribution of the memberships of correct bouts, for the outlier tests.

    The result is None unless behaviours are predicted precisely and there is background. ``states``
    and ``changes``, the step lengths of the features, cover all recordings.
    """
    is_behaviour, is_correct = bouts.states > 0, 2 * bouts.n_correct > bouts.n_scored
    is_true_positive = is_behaviour & is_correct
    is_precise = is_true_positive.sum() > _MIN_PRECISION * is_behaviour.sum()
    if not (is_precise and is_correct[~is_behaviour].any()):
        return None
    bout_states, memberships = bouts.states[is_true_positive], bouts.memberships[is_true_positive]
    counts = np.bincount(bout_states, minlength=n_states)
    means = np.bincount(bout_states, memberships, n_states) / np.maximum(counts, 1)
    degrees_of_freedom = max(len(bout_states) - len(np.unique(bout_states)), 1)
    std = np.sqrt(np.sum((memberships - means[bout_states]) ** 2) / degrees_of_freedom)
    means[counts < _MIN_BOUT_COUNT] = np.nan
    return {
        "means": means,
        "std": max(float(std), _MIN_MEMBERSHIP_STD),
        "degrees_of_freedom": degrees_of_freedom,
        "false_discovery_rate": _FALSE_DISCOVERY_RATES[_has_static_background(states, changes)],
    }


def _compute_deviations(
    states: np.ndarray, scores: FrameScores, statistics: MembershipStatistics
) -> np.ndarray:
    """Return each bout's standardized membership; NaN for background and for rare behaviours."""
    expected = statistics["means"][states[find_run_boundaries(states)[:-1]]]
    return (compute_bout_means(states, scores.memberships) - expected) / statistics["std"]


def reject_local_outliers(
    states: np.ndarray,
    scores: Sequence[FrameScores],
    statistics: Sequence[MembershipStatistics | None],
    step: float,
) -> np.ndarray:
    """Relabel as background the bouts whose membership is far below that of their neighbours.

    ``states`` has shape (tracks, T). Poor light lowers all memberships on one side of a bout or on
    both, and is no evidence of an unknown movement. Nor is an overlap with another track's bout.
    """
    result = states.copy()
    is_overlap = np.count_nonzero(states, 0) > 1
    for track, track_scores, track_statistics in zip(result, scores, statistics, strict=True):
        if track_statistics is None:
            continue
        boundaries = find_run_boundaries(track)
        deviations = _compute_deviations(track, track_scores, track_statistics)
        deviations -= _compute_references(deviations, boundaries, _NEIGHBOUR_SECONDS / step)
        p_values = stats.t.cdf(deviations, track_statistics["degrees_of_freedom"])
        is_outlier = p_values < _LEVEL_PER_RATE * track_statistics["false_discovery_rate"]
        is_outlier &= ~np.logical_or.reduceat(is_overlap, boundaries[:-1])
        track[np.repeat(is_outlier, np.diff(boundaries))] = 0
    return result


def _compute_references(values: np.ndarray, boundaries: np.ndarray, radius: float) -> np.ndarray:
    """Return for each bout the lower of the maxima of ``values`` before and after it, at most 0.

    A side counts if it has a value within ``radius`` steps. Without any, the bout's own is used.
    """
    firsts = np.searchsorted(boundaries[1:], boundaries[:-1] - radius, "right")
    ends = np.searchsorted(boundaries[:-1], boundaries[1:] + radius)
    references = values.copy()
    for index in np.flatnonzero(np.isfinite(values)):
        sides = values[firsts[index] : index], values[index + 1 : ends[index]]
        maxima = [np.nanmax(side) for side in sides if np.isfinite(side).any()]
        references[index] = min(maxima, default=values[index])
    return np.minimum(references, 0)


def reject_outlier_bouts(
    states: np.ndarray, scores: FrameScores, statistics: MembershipStatistics | None
) -> np.ndarray:
    """Relabel as background the bouts whose membership is an outlier in the whole recording.

    A movement that is absent from the training data gets the nearest behaviour, with a low
    membership. The Benjamini-Hochberg procedure rejects few bouts if there is no such movement.
    """
    if statistics is None:
        return states
    boundaries = find_run_boundaries(states)
    deviations = _compute_deviations(states, scores, statistics)
    tested = np.flatnonzero(np.isfinite(deviations))
    if not len(tested):
        return states
    is_outlier = np.zeros(len(deviations), bool)
    deviations = deviations[tested]
    # If even the better bouts have low memberships, the whole recording differs.
    deviations -= min(np.quantile(deviations, 0.75), 0)
    p_values = stats.t.cdf(deviations, statistics["degrees_of_freedom"])
    is_outlier[tested] = (
        stats.false_discovery_control(p_values) < statistics["false_discovery_rate"]
    )
    return np.where(np.repeat(is_outlier, np.diff(boundaries)), 0, states)
