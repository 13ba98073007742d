"""Self-training on scattered labels: each labelled fragment is extended to its whole bout.

A model that was fitted on the fragments scores the unlabelled steps near them, and the Viterbi path
is constrained to agree with the labels. States have shape (T, tracks), with -1 for unscored steps.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from .._utils.run_lengths import find_run_boundaries, find_true_runs
from .bout_decoder import BoutDecoder
from .frame_scorer import FrameScorer, FrameScores
from .hsmm import list_observed_bouts
from .kernel_ridge import DEFAULT_GAIN
from .step_status import StepStatus, mask_excluded_states, mask_unscored_states, override_scores
from .training_sample import (
    TrainingRecordings,
    TrainingSample,
    combine_tracks,
    draw_training_sample,
)

_FORBIDDEN_SCORE = -1e4
_STRIDE = 3  # Of the scorer. A few labels do not locate boundaries to a single step.
_UNLABELLED_ROW_COUNT = 300  # For the novelty limits.
# The remaining constants were chosen on the benchmarks.
_ROWS_PER_LANDMARK, _MIN_LANDMARKS = 4, 100
_RADIUS_SECONDS = 12.0  # A bout is extended at most this far from its label.
_MARGIN_STEPS = 12  # Of the neighbours of a completed bout, so that its boundaries can be learned.
_DECAY_SECONDS = 3.0  # Of the weight of a pseudo-label with its distance from the nearest label.
_PRIOR_BOUT_COUNT = 8  # Half of a recording's score bias is removed if this many bouts are scored.
# The decoder weights the log probabilities of a typical bout like this many independent steps,
_SCORE_WEIGHT_PER_BOUT = 5.0
_SCORE_WEIGHT_RANGE = 0.7, 2.5  # within this range per second.
# Its other weights. All states share their boundary scores, since each has few labelled boundaries.
_COMPLETION_WEIGHTS, _PREDICTION_WEIGHTS = (3.0, 1.0, 0.6), (4.0, 1.0, 0.8)


def are_labels_scattered(states: Sequence[np.ndarray]) -> bool:
    """Return whether most steps are unscored, and unscored steps censor most bouts."""
    bouts = list_observed_bouts([combine_tracks(recording) for recording in states])
    censored_count = np.count_nonzero(~(bouts.has_start & bouts.has_end))
    return bool(
        np.mean(np.concatenate(states) < 0) > 0.5 and censored_count > len(bouts.states) / 2
    )


def are_example_bouts(states: Sequence[np.ndarray]) -> bool:
    """Return whether scattered labels are whole bouts, as from ``scored="bouts"``.

    Those have no background, and their lengths vary, unlike those of suggested segments.
    """
    runs = np.concatenate([find_true_runs(recording[:, 0] >= 0) for recording in states])
    lengths = runs[:, 1] - runs[:, 0]
    has_common_length = np.mean(np.abs(lengths - np.median(lengths)) <= 1) >= 0.5
    has_background = (np.concatenate(states) == 0).all(1).any()
    return not (has_common_length or has_background)


def find_nearby_steps(states: np.ndarray, radius: float) -> np.ndarray:
    """Return the indices of the steps within ``radius`` steps of a scored one."""
    return np.flatnonzero(ndimage.maximum_filter1d(states[:, 0] >= 0, 2 * round(radius) + 1))


def complete_bouts(
    recordings: TrainingRecordings,
    sample: TrainingSample,
    scorer: FrameScorer,
    decoder: BoutDecoder,
    n_jobs: int | None = None,
) -> TrainingSample:
    """Return a sample of the whole bouts that the labels of ``recordings`` score in part.

    ``scorer`` is fitted on ``sample``, which is of the labels alone, and gets the parameters for
    the result. ``decoder``, fitted on the labels, is refitted on all bouts that are decoded.
    """
    contexts, statuses, states, folds = recordings
    n_states = list(map(len, decoder.median_seconds_))
    # The added steps resemble the labelled ones, so they need no more landmarks.
    n_landmarks = max(len(sample.states) // _ROWS_PER_LANDMARK, _MIN_LANDMARKS)
    scorer.set_params(n_landmarks=min(n_landmarks, scorer.n_landmarks), stride=_STRIDE)
    scorer.fit(contexts, sample, n_states, n_jobs)
    decoder.weights_ = _compute_score_weight(decoder), *_COMPLETION_WEIGHTS
    decoded = _decode_near_labels(recordings, scorer, decoder, n_jobs)
    decoder.fit(decoded, n_states)
    decoder.weights_ = _compute_score_weight(decoder), *_PREDICTION_WEIGHTS

    completed = map(keep_labelled_bouts, decoded, states, strict=True)
    pseudo_labels = list(map(mask_excluded_states, completed, statuses, strict=True))
    distances = [ndimage.distance_transform_edt(labels[:, 0] < 0) for labels in states]
    weights = [np.exp(-decoder.step * steps / _DECAY_SECONDS) for steps in distances]
    medians = decoder.median_seconds_
    return draw_training_sample(contexts, pseudo_labels, folds, medians, decoder.step, weights)


def sample_normal_steps(statuses: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return a uniform sample of each recording's steps that the regressions can score."""
    steps = [np.flatnonzero(status == StepStatus.NORMAL) for status in statuses]
    stride = sum(map(len, steps)) // _UNLABELLED_ROW_COUNT + 1
    return [indices[::stride] for indices in steps]


def _compute_typical_seconds(decoder: BoutDecoder) -> float:
    """Return the geometric mean of the median durations of the behaviours."""
    medians = np.concatenate([track[1:] for track in decoder.median_seconds_])
    return float(np.exp(np.log(medians).mean()))


def _compute_score_weight(decoder: BoutDecoder) -> float:
    weight = _SCORE_WEIGHT_PER_BOUT / _compute_typical_seconds(decoder)
    return float(np.clip(weight, *_SCORE_WEIGHT_RANGE))


def _decode_near_labels(
    recordings: TrainingRecordings, scorer: FrameScorer, decoder: BoutDecoder, n_jobs: int | None
) -> list[np.ndarray]:
    """Return each recording's states, with the best path that agrees with them near the labels."""
    contexts, statuses, states, _ = recordings
    steps = [find_nearby_steps(labels, _RADIUS_SECONDS / decoder.step) for labels in states]
    indices = [index for index, nearby in enumerate(steps) if len(nearby)]
    scores = [scorer.predict(contexts[index], steps[index], n_jobs) for index in indices]
    masks = [statuses[index][steps[index]] == StepStatus.NORMAL for index in indices]
    prior_step_count = _PRIOR_BOUT_COUNT * _compute_typical_seconds(decoder) / decoder.step
    gains = scorer.gains_.sum(1)
    tracks = zip(zip(*scores, strict=True), gains, strict=True)
    corrected = [remove_score_bias(track, masks, gain, prior_step_count) for track, gain in tracks]
    # Stacking on few labels gives small gains, so that the boundary scores would outweigh the rest.
    factors = DEFAULT_GAIN / np.clip(gains, 1, DEFAULT_GAIN)

    decoded = [labels.copy() for labels in states]
    for index, *track_scores in zip(indices, *corrected, strict=True):
        nearby, status = steps[index], statuses[index]
        overridden = override_scores(track_scores, status[nearby])
        labels = states[index][nearby].T
        constrained = list(map(_constrain_scores, overridden, factors, labels, strict=True))
        decoded[index][nearby] = decoder.predict(constrained).T
    return list(map(mask_unscored_states, decoded, statuses, strict=True))


def remove_score_bias(
    scores: Sequence[FrameScores], masks: Sequence[np.ndarray], gain: float, prior_step_count: float
) -> list[FrameScores]:
    """Subtract each recording's deviation from the mean logits of all, on one track.

    With few labels, the regressions confound an individual or a scene with the behaviours that were
    labelled in it. The deviation is a random effect: its mean over the steps in ``masks`` is shrunk
    by ``prior_step_count``. ``gain`` converts memberships to logits.
    """
    sums = np.array([mask @ s.memberships for s, mask in zip(scores, masks, strict=True)])
    counts = np.array([[mask.sum()] for mask in masks])
    pooled_mean = sums.sum(0) / counts.sum()
    biases = gain * (sums - counts * pooled_mean) / (counts + prior_step_count)
    return [
        recording._replace(log_probabilities=recording.log_probabilities - bias)
        for recording, bias in zip(scores, biases, strict=True)
    ]


def _constrain_scores(scores: FrameScores, factor: float, labels: np.ndarray) -> FrameScores:
    """Scale the log probabilities by ``factor``, and allow only the label where there is one."""
    log_probabilities = factor * scores.log_probabilities
    labelled_steps = np.flatnonzero(labels >= 0)
    log_probabilities[labelled_steps] = _FORBIDDEN_SCORE
    log_probabilities[labelled_steps, labels[labelled_steps]] = 0
    return scores._replace(log_probabilities=log_probabilities)


def keep_labelled_bouts(decoded: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Return ``decoded`` with -1 except in and beside its bouts that ``states`` scores in part."""
    boundaries = find_run_boundaries(combine_tracks(decoded))
    has_label = np.logical_or.reduceat(states[:, 0] >= 0, boundaries[:-1])
    is_kept = np.repeat(has_label, np.diff(boundaries))
    is_kept = ndimage.maximum_filter1d(is_kept, 2 * _MARGIN_STEPS + 1)
    return np.where(is_kept[:, None], decoded, -1)
