"""Probability calibration by cross-validated temperature scaling."""

from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.base import clone, is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils import check_consistent_length

from .._utils import constraints, progress
from .._utils.introspection import flatten_steps, is_segmenter, list_estimators
from ..base import Stage
from ..clips.estimator import validate_targets
from ..clips.validation import split_rows
from ..features.temporal_embedding import MAX_DISTANCE, TemporalEmbedding
from ..model_selection.cross_fitting import CrossFitter, Fold
from ..model_selection.splitting import Folds, filter_trainable_folds, make_folds
from .mirrored import Mirrored
from .novelty_detection import (
    compute_duration_limit,
    compute_nearest_distances,
    estimate_distance_limit,
)
from .softmax import DURATION_COLUMN, SoftmaxClassifier


def calibrate(
    model: Any, X: Any, y: Any, groups: Any = None, *, n_folds: int = 5, verbose: bool = False
) -> Any:
    """Fit a pipeline on all clips, with probabilities calibrated by temperature scaling.

    Each fold is tested with patterns that were learned without it. The held-out clips determine two
    parameters of a :class:`SoftmaxClassifier`: ``temperature``, and the ``distance_limit`` of its
    novelty detection, beyond which a clip gets no confidence. Neither does a clip beyond
    ``duration_limit``, which is 1.5 times the longest clip in X plus 0.5 s, not counting trimmed
    idle time. ``predict`` is not affected.

    These limits work best if :class:`TemporalEmbedding` directly precedes the classifier. In other
    pipelines, only :func:`label_clips` reliably detects a clip that is static or too long.

    Parameters
    ----------
    model : Pipeline, Mirrored or a fitted search
        Its last step is a classifier. It is not modified. A search contributes its best estimator.
    X : list of clips
        Arrays, paths or :class:`Clip` objects.
    y : array of shape (n_clips,), or (n_clips, n_labels) of 0 and 1
        Each clip's class, or a multi-label indicator matrix.
    groups : array of shape (n_clips,), default=None
        Each clip's group, such as its person. If None, the confidences are valid only for the
        groups that occur in training.
    n_folds : int, default=5
        Maximum number of folds.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    Pipeline or Mirrored
        A fitted clone whose last step is wrapped, and which has ``predict_proba``. A last step that
        is a pipeline of stages is replaced by its steps, whose names get its name as a prefix.

    See Also
    --------
    label_clips : Returns labels with confidences, and no label for novel clips.
    """
    constraints.allow_integers(2).check("n_folds", n_folds)
    model = clone(getattr(model, "best_estimator_", model))
    pipeline = model.estimator if isinstance(model, Mirrored) else model
    _check_classifier_pipeline(pipeline)
    y = validate_targets(y)
    y = y.ravel() if y.shape[1:] == (1,) else y
    check_consistent_length(X, y, groups)
    if y.ndim == 2 and not np.isin(y, (0, 1)).all():
        raise ValueError("A 2-D y must be a multi-label indicator matrix that holds only 0 and 1.")
    folds = filter_trainable_folds(make_folds(y, groups, n_folds), y, require_all=False)
    if not isinstance(model, Mirrored):
        return _calibrate_pipeline(pipeline, X, y, folds, verbose)
    folds = [(np.append(train, train + len(y)), test) for train, test in folds]
    pipeline = _calibrate_pipeline(pipeline, *model._append_mirror_images(X, y), folds, verbose)
    model.set_params(estimator=clone(pipeline))._set_fitted_estimator(pipeline)
    return model


def _check_classifier_pipeline(model: Any) -> None:
    if is_segmenter(model):
        raise ValueError("model is a segmenter, which calibrates its confidences in model.fit.")
    if not isinstance(model, Pipeline):
        raise ValueError(
            "model must be a Pipeline, Mirrored around one, or a fitted search over either; got "
            f"{type(model).__name__}."
        )
    if is_regressor(model):
        raise ValueError("model must be a classifier, got a regressor; fit it with model.fit.")


def _flatten_last_step(pipeline: Pipeline) -> None:
    """Replace a last step that is a pipeline of stages by its steps, in place."""
    prefix, last_step = pipeline.steps[-1]
    has_stages = any(isinstance(estimator, Stage) for estimator in list_estimators(last_step))
    if isinstance(last_step, Pipeline) and has_stages:
        _flatten_last_step(last_step)
        nested_steps = [(f"{prefix}_{name}", step) for name, step in last_step.steps]
        pipeline.steps = [*pipeline.steps[:-1], *nested_steps]


def _wrap_classifier(pipeline: Pipeline) -> SoftmaxClassifier:
    """Wrap the last step in a ``SoftmaxClassifier``, in place, and return the wrapper."""
    _flatten_last_step(pipeline)
    name, classifier = pipeline.steps[-1]
    if isinstance(classifier, SoftmaxClassifier):  # Replace an earlier calibration.
        classifier = classifier.estimator
    wrapper = SoftmaxClassifier(classifier)
    transformers = flatten_steps(pipeline[:-1])
    if transformers and isinstance(transformers[-1], TemporalEmbedding):
        transformers[-1].set_params(with_distance=True, with_duration=True)
        wrapper.set_params(distance="last column", duration_limit=np.inf)
    pipeline.steps[-1] = name, wrapper
    return wrapper


def _calibrate_pipeline(
    pipeline: Pipeline, X: Any, y: np.ndarray, folds: Folds, verbose: bool
) -> Pipeline:
    """Estimate the temperature and the limits on ``folds``, then fit on all clips."""
    wrapper = _wrap_classifier(pipeline)
    fitter = CrossFitter(pipeline, X, y)
    with progress.report_progress(
        "Training", fitter.count_work_units(folds, n_full_fits=1), verbose
    ):
        fold_results = fitter.fit_folds(folds, partial(_score_held_out_clips, y))
        logits, distances, durations = map(np.concatenate, zip(*fold_results, strict=True))
        y_test = y[np.concatenate([test for _, test in folds])]
        if y.ndim == 1:
            is_true_class = y_test[:, None] == np.unique(y)
        else:  # Each label of each clip is a binary problem, whose negative class has the logit 0.
            logits = np.column_stack([np.zeros(logits.size), logits.ravel()])
            is_true_class = y_test.reshape(-1, 1) == (0, 1)
        wrapper.set_params(
            temperature=fit_temperature(logits, is_true_class),
            distance_limit=estimate_distance_limit(distances[distances < MAX_DISTANCE]),
        )
        if wrapper.duration_limit is not None:
            wrapper.set_params(duration_limit=compute_duration_limit(float(durations.max())))
        return fitter.fit_all(pipeline)


def _score_held_out_clips(y: np.ndarray, fold: Fold) -> tuple[np.ndarray, ...]:
    """Return the logits and nearest distances of a fold's test clips, and all clips' durations.

    A class that is absent from the training set has the logit NaN, and its clips have no distance.
    """
    wrapper = fold.final_steps[-1]
    logits, is_seen_class = wrapper._compute_logits(fold.X_test), np.ones(len(fold.test), bool)
    if y.ndim == 1:
        classes, seen_logits = np.unique(y), logits
        logits = np.full((len(fold.test), len(classes)), np.nan)
        logits[:, np.searchsorted(classes, wrapper.classes_)] = seen_logits
        is_seen_class = np.isin(y[fold.test], wrapper.classes_)
    if split_rows(fold.X_test, "sequence") is not None:  # No distance is defined on sequences.
        return logits, np.empty(0), np.empty(0)
    references = fold.X_train if wrapper.distance == "rows" else None
    distances = compute_nearest_distances(fold.X_test, references)[is_seen_class]
    if wrapper.duration_limit is None:
        return logits, distances, np.empty(0)
    return logits, distances, np.vstack([fold.X_train, fold.X_test])[:, DURATION_COLUMN]


def fit_temperature(logits: np.ndarray, is_true_class: np.ndarray) -> float:
    """Return the temperature that minimizes the log loss. Logits that are NaN are ignored.

    As in Platt scaling, the targets are smoothed by 1 / (n + 2), since n samples cannot show a
    lower error rate.
    """
    is_usable = ~np.isnan(logits[is_true_class])
    logits, is_true_class = logits[is_usable], is_true_class[is_usable]
    if not len(logits):
        raise ValueError("No held-out clip has a class that is in its training set; add clips.")
    is_scored = ~np.isnan(logits)
    smoothing = 1 / (len(logits) + 2)
    false_class_targets = smoothing * is_scored / (is_scored.sum(1, keepdims=True) - 1)
    targets = np.where(is_true_class, 1 - smoothing, false_class_targets)
    logits = np.where(is_scored, logits, -np.inf)

    def compute_log_loss(log_temperature: float) -> float:
        log_probabilities = log_softmax(logits / np.exp(log_temperature), 1)
        return -float(targets[is_scored] @ log_probabilities[is_scored])

    return float(np.exp(minimize_scalar(compute_log_loss, bounds=(-8, 8), method="bounded").x))
