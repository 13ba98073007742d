"""Sliding-window segmentation of a recording with a clip classifier."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import softmax

from .._utils import constraints, progress
from .._utils.introspection import (
    apply_transformers,
    flatten_steps,
    is_segmenter,
    list_estimators,
    unwrap_model,
)
from .._utils.run_lengths import find_run_boundaries
from ..classification.labelling import has_static_training_clips
from ..classification.margins import compute_margins, has_multilabel_output
from ..classification.softmax import SoftmaxClassifier
from ..clips.validation import as_clip
from ..clips.windows import WindowClip, iter_sliding_windows
from ..timelines.segments import Segment
from ..tracking.content_detection import detect_moving_frames, detect_shot_cuts
from . import hsmm

# These were tuned on recordings concatenated from Weizmann and MSR Action3D clips.
_DEFAULT_WINDOW_SECONDS = 2.0  # If the length of the training clips is unknown.
_MIN_WINDOW_SECONDS = 0.4
_WINDOW_FRACTION = 0.75  # Of a training clip, so that some windows lie entirely within a bout.
_STEPS_PER_WINDOW = 4
_MAX_STEP_SECONDS = 0.5
_MIN_PAUSE_SECONDS = 0.4  # A shorter static interval is part of the surrounding movement.
# A window may contain two actions or part of one, so it gets this multiple of the distance limit.
_MAX_NOVELTY_SCORE = 3.0
_DEFAULT_TEMPERATURE = 0.2  # Divides the margins of a model that is not calibrated.
_PROBABILITY_FLOOR = 0.01  # Added to each probability, to bound the effect of one wrong window.
_OBSERVATIONS_PER_WINDOW = 4  # The effective number of independent predictions per window length.
_NOT_SINGLE_LABEL_MESSAGE = "model must be a segmenter, or predict exactly one class per clip."


def label_timeline(
    model: Any,
    clip: Any,
    *,
    window: float | None = None,
    step: float | None = None,
    verbose: bool = False,
) -> list[Segment]:
    """Segment a continuous video into labelled bouts, with a model that was trained on clips.

    A sliding window, truncated at the nearest pause or shot cut, is classified as a separate clip,
    so any clip classifier is supported. A hidden semi-Markov model decodes the probabilities into
    bouts, as in a segmenter. Pauses get no label, unless a training clip had no motion. With a
    model from :func:`calibrate`, out-of-distribution footage gets no label either.

    Parameters
    ----------
    model : estimator
        A fitted model, as from :func:`make_two_stream`. Confidences require ``predict_proba``, as
        from :func:`calibrate`. A segmenter returns its own prediction.
    clip : path, array or Clip
        The recording. An unknown frame rate is assumed to be 25 frames per second.
    window : float, default=None
        Window length in seconds. None is 3/4 of the median length of the training clips. Ignored
        if ``model`` is a segmenter.
    step : float, default=None
        Seconds between consecutive windows. None is ``window / 4``, and at most 0.5. Ignored if
        ``model`` is a segmenter.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    list of Segment
        Rows of (start, end, label, confidence) that cover the recording. The list can be passed to
        ``pandas.DataFrame``.

    See Also
    --------
    make_segmenter : Learns from annotated recordings, and is preferable if you have them.
    """
    for name, value in {"window": window, "step": step}.items():
        (constraints.POSITIVE | constraints.NONE).check(name, value)
    model, video = unwrap_model(model), as_clip(clip)
    if is_segmenter(model):
        return list(model.predict([video])[0])
    if not hasattr(model, "classes_"):
        raise ValueError(_NOT_SINGLE_LABEL_MESSAGE)
    window = window or _infer_window_seconds(model)
    step = step or min(window / _STEPS_PER_WINDOW, _MAX_STEP_SECONDS)
    duration = video.description.duration
    edges = np.append(np.arange(0, duration - min(step, duration) / 2, step), duration)
    centres = (edges[:-1] + edges[1:]) / 2
    starts = np.clip(centres - window / 2, 0, max(duration - window, 0))

    windows = zip(iter_sliding_windows(video, starts, window), pairwise(edges), starts, strict=True)
    predictions = (
        _predict_window(model, window_clip, np.subtract(step_edges, start).mean())
        for window_clip, step_edges, start in windows
    )
    probabilities = np.array(
        progress.collect_with_progress(predictions, "Timeline", len(starts), verbose)
    )
    observation_weight = min(_OBSERVATIONS_PER_WINDOW * step / window, 1)
    scores = np.log(probabilities + _PROBABILITY_FLOOR) * observation_weight
    labels = [*model.classes_.tolist(), None]
    duration_model = hsmm.make_uniform_model(np.full(len(labels), max(window / step, 1)))
    states = hsmm.decode_states(scores, duration_model)

    segments, times = [], np.round(edges, 6).tolist()
    for start, stop in pairwise(find_run_boundaries(states)):
        label, confidence = labels[states[start]], np.nan
        if label is not None and hasattr(model, "predict_proba"):
            confidence = float(probabilities[start:stop, states[start]].mean())
        segments.append(Segment(times[start], times[stop], label, confidence))
    return segments


def _infer_window_seconds(model: Any) -> float:
    """Derive the window length from ``clip_seconds_`` of the last stage that has it."""
    for estimator in reversed(list_estimators(model)):
        if hasattr(estimator, "clip_seconds_"):
            return max(_WINDOW_FRACTION * estimator.clip_seconds_, _MIN_WINDOW_SECONDS)
    return _DEFAULT_WINDOW_SECONDS


def _predict_window(model: Any, window: WindowClip, time: float) -> np.ndarray:
    """Return the probability of each class, and last of no class, at ``time`` within ``window``."""
    index = min(int(np.searchsorted(window.seconds(), time)), len(window) - 1)
    shot_start, shot_stop = _find_enclosing_run(np.cumsum(detect_shot_cuts(window)), index)
    window, index = window.slice_frames(shot_start, shot_stop), index - shot_start
    pause_mask = _find_pauses(detect_moving_frames(window), window.seconds())
    is_pause = pause_mask[index]
    window = window.slice_frames(*_find_enclosing_run(pause_mask, index))
    rejection = np.append(np.zeros(len(model.classes_)), 1)
    if is_pause and not has_static_training_clips(model):
        return rejection

    *transformers, classifier = flatten_steps(model)
    features = apply_transformers(transformers, [window])
    if has_multilabel_output(classifier, features):
        raise ValueError(_NOT_SINGLE_LABEL_MESSAGE)
    if isinstance(classifier, SoftmaxClassifier):
        if classifier.strangeness(features)[0] > (1 if is_pause else _MAX_NOVELTY_SCORE):
            return rejection
        logits = classifier._compute_logits(features) / classifier.temperature
    elif hasattr(classifier, "predict_proba"):
        return np.append(classifier.predict_proba(features), 0)
    else:
        logits = compute_margins(classifier, features) / _DEFAULT_TEMPERATURE
    return np.append(softmax(logits[0]), 0)


def _find_enclosing_run(values: np.ndarray, index: int) -> tuple[int, int]:
    """Return the start and the stop of the run of equal values that contains ``index``."""
    boundaries = find_run_boundaries(values)
    stop_index = np.searchsorted(boundaries, index, "right")
    return int(boundaries[stop_index - 1]), int(boundaries[stop_index])


def _find_pauses(is_moving: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return a mask of the frames in static runs that are long enough to be pauses."""
    is_pause = np.zeros(len(is_moving), bool)
    for start, stop in pairwise(find_run_boundaries(is_moving)):
        # A run that reaches an end of the window may continue beyond it.
        n_open_ends = [start == 0, stop == len(is_moving)].count(True)
        is_long = times[stop - 1] - times[start] >= _MIN_PAUSE_SECONDS * (1 - n_open_ends / 2)
        is_pause[start:stop] = is_long and not is_moving[start]
    return is_pause
