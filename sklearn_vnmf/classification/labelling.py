"""Prediction of clip labels with confidences, and rejection of novel clips."""

from typing import Any, NamedTuple

import numpy as np

from .._utils.introspection import get_clip_model_steps, list_estimators, unwrap_model
from .._utils.sampling import sample_midpoint_indices
from ..base import Stage
from ..clips.clip import Clip, DerivedClip
from ..clips.validation import as_clips, split_rows
from ..clips.windows import iter_sliding_windows
from ..features.active_duration import compute_active_duration
from ..model_selection.cross_fitting import take_rows
from ..tracking.content_detection import detect_moving_frames, is_blank
from .novelty_detection import compute_duration_limit
from .softmax import SoftmaxClassifier

# Without a duration_limit, this multiple of the median stands for the longest training clip.
_LONGEST_TO_MEDIAN_RATIO = 2.0
_MAX_WINDOWS = 8
_MIN_WINDOW_SECONDS = 0.4
_MIN_AGREEMENT = 0.75  # The fraction of the windows of an overlong clip that must have its label.
_CONFIDENT_PROBABILITY = 0.8  # A window with this probability is evidence of its action.

_ADVICE = "; use label_timeline (predict --timeline)"
_TOO_LONG = "it is far longer than every training clip"
_SEVERAL_ACTIONS = "it shows several actions"


class Answer(NamedTuple):
    """The result of :func:`label_clips` for one clip."""

    label: Any  #: The predicted label, or None if the clip is rejected as novel.
    confidence: float  #: The label's probability, or NaN if it is not available.
    doubt: str | None  #: The reason for the rejection, if any.


def label_clips(model: Any, X: Any) -> list[Answer]:
    """Predict labels with confidences, and reject clips by novelty detection.

    A clip is rejected if it is further from every training clip than the held-out clips were in
    :func:`calibrate`. This applies to blank and frozen videos, and to out-of-distribution footage.
    An untrained action in similar footage may still get a label. ``predict`` rejects nothing.

    A video that is clearly longer than the median training clip, not counting trimmed idle time, is
    also classified in up to 8 windows of that median length. It is rejected if two windows
    confidently show different actions. If it is far longer than every training clip, the windows
    replace the whole clip: it gets the label of at least 3/4 of them with their mean probability,
    or else no label. That label can differ from the result of ``predict``.

    Parameters
    ----------
    model : estimator
        A fitted model. Only a model from :func:`calibrate` rejects clips.
    X : list of clips
        Arrays, paths or :class:`Clip` objects.

    Returns
    -------
    list of Answer
        Rows of (label, confidence, doubt), which can be passed to ``pandas.DataFrame``.

    See Also
    --------
    label_timeline : Labels the intervals of a continuous recording.

    Examples
    --------
    >>> import sklearn_vnmf as sv
    >>> clips, y, groups = sv.datasets.make_actions(3, actions=["walk", "box"], n_frames=20)
    >>> model = sv.calibrate(sv.make_two_stream(random_state=0), clips, y, groups)
    >>> valid, blank = sv.label_clips(model, [clips[0], 0 * clips[0]])
    >>> valid.label, blank.label, blank.doubt
    ('walk', None, 'its picture is blank')
    """
    steps = get_clip_model_steps(model, "label_clips")
    classifier = steps[-1]
    features, is_static, row_times = _transform_clips(steps, X)
    labels = np.asarray(classifier.predict(features))
    confidences = np.full(len(labels), np.nan)
    if hasattr(classifier, "predict_proba") and labels.ndim == 1:
        confidences = classifier.predict_proba(features).max(1)
    predictions = zip(labels.tolist(), confidences.tolist(), strict=True)
    answers = [Answer(label, confidence, None) for label, confidence in predictions]
    if not isinstance(classifier, SoftmaxClassifier):
        return answers

    is_static = is_static & (not has_static_training_clips(model))
    is_novel = (classifier.strangeness(features) > 1) | is_static
    for index in range(len(answers)):
        if row_times and not is_static[index]:
            long_clip_answer = _label_long_clip(steps, X, index, row_times[index], labels.ndim == 2)
            if long_clip_answer is not None:
                answers[index] = long_clip_answer
                continue
        if is_novel[index]:
            reason = _describe_rejection(take_rows(X, np.array([index])))
            answers[index] = Answer(None, np.nan, reason)
    return answers


def has_static_training_clips(model: Any) -> bool:
    """Return whether a model was fitted on at least one clip without motion."""
    estimators = list_estimators(unwrap_model(model))
    return any(getattr(estimator, "has_still_clips_", False) for estimator in estimators)


def _transform_clips(steps: list[Any], X: Any) -> tuple[Any, np.ndarray, list[np.ndarray]]:
    """Return the input of the last step, a mask of the static clips, and each clip's frame times.

    The times are those of the last stage that returns clips. The list is empty if none does.
    """
    features, is_static, row_times = X, np.False_, []
    for transformer in steps[:-1]:
        features = transformer.transform(features)
        cells = [row[0] for row in split_rows(features, "sequence") or []]
        if cells and all(isinstance(cell, DerivedClip) for cell in cells):
            is_static = is_static | np.array([cell.description.is_still for cell in cells])
            row_times = [cell.seconds() for cell in cells]
    return features, np.asarray(is_static), row_times


def _label_long_clip(
    steps: list[Any], X: Any, index: int, times: np.ndarray, is_multilabel: bool
) -> Answer | None:
    """Return the answer for row ``index`` of X from its windows, or None to classify it whole."""
    classifier, duration = steps[-1], compute_active_duration(times)
    stages = [stage for stage in list_estimators(steps) if hasattr(stage, "clip_seconds_")]
    has_limits = classifier.distance_limit is not None or classifier.duration_limit is not None
    if not (stages and has_limits):
        return None
    median_duration = stages[-1].clip_seconds_
    default_limit = compute_duration_limit(_LONGEST_TO_MEDIAN_RATIO * median_duration)
    is_too_long = duration > (classifier.duration_limit or default_limit)
    if not is_too_long and duration <= compute_duration_limit(median_duration):
        return None
    video = None if is_multilabel else _get_source_video(steps[0], take_rows(X, np.array([index])))
    if video is None:
        return Answer(None, np.nan, _TOO_LONG + _ADVICE) if is_too_long else None

    windows = _sample_windows(video, times, max(median_duration, _MIN_WINDOW_SECONDS))
    features, _, _ = _transform_clips(steps, windows)
    probabilities = classifier.predict_proba(features)
    votes = probabilities.argmax(1)
    winner = np.bincount(votes).argmax()
    confident_classes = np.unique(votes[probabilities.max(1) > _CONFIDENT_PROBABILITY])
    if not is_too_long:
        is_mixed = len(confident_classes) > 1
        return Answer(None, np.nan, _SEVERAL_ACTIONS + _ADVICE) if is_mixed else None
    if np.mean(votes == winner) < _MIN_AGREEMENT:
        return Answer(None, np.nan, f"{_TOO_LONG}, and its parts get different labels{_ADVICE}")
    if np.median(classifier.strangeness(features)) > 1:
        return Answer(None, np.nan, f"{_TOO_LONG}, and its parts are like none of them{_ADVICE}")
    label = classifier.classes_.tolist()[winner]
    return Answer(label, float(probabilities[:, winner].mean()), None)


def _get_source_video(first_step: Any, X: Any) -> Clip | None:
    """Return the single clip in X, if it is a video whose windows ``first_step`` accepts."""
    if not isinstance(first_step, Stage):
        return None
    [clip] = as_clips(split_rows(X, "any") or [], "any")
    is_cropped = isinstance(clip, DerivedClip) and clip.description.track is not None
    return clip if clip.description.is_video and not is_cropped else None


def _sample_windows(video: Clip, times: np.ndarray, window_seconds: float) -> list[Clip]:
    """Return windows of ``video`` whose centres are spread evenly over the frames at ``times``."""
    half_overlapping_count = np.ceil(2 * compute_active_duration(times) / window_seconds)
    window_count = int(min(half_overlapping_count, _MAX_WINDOWS))
    centres = times[sample_midpoint_indices(len(times), window_count)] - video.seconds()[0]
    last_start = max(video.description.duration - window_seconds, 0)
    starts = np.clip(centres - window_seconds / 2, 0, last_start)
    return list(iter_sliding_windows(video, starts, window_seconds))


def _describe_rejection(X: Any) -> str:
    """Return the value of ``Answer.doubt`` for the single clip in X."""
    for clip in as_clips(split_rows(X, "any") or [], "any"):
        if clip.description.is_video and is_blank(clip):
            return "its picture is blank"
        if clip.description.is_video and not detect_moving_frames(clip).any():
            return "nothing moves in it, and it is like no training clip"
    return "it is like no training clip"
