"""Continuous per-class scores (margins) of any fitted classifier or regressor."""

import copy
from typing import Any

import numpy as np
from scipy.special import logit

_MIN_PROBABILITY = 1e-9  # Keeps logarithms finite.


def compute_margins(estimator: Any, X: Any) -> np.ndarray:
    """Return scores (n_samples, n_classes) that are continuous in X.

    For an SVC, whose ``decision_function`` mostly counts votes, a class's margin is its minimum
    one-vs-one decision value. A binary decision value d gives (-d, d), which agrees with that.
    Other classifiers give their decision values, or else their log-probabilities. A multi-label
    classifier gives one score per label, which is positive if the label is predicted. A regressor
    gives its prediction, with one column per target.
    """
    if hasattr(estimator, "_compute_margins"):  # SoftmaxClassifier.
        return estimator._compute_margins(X)
    if not hasattr(estimator, "classes_"):
        predictions = np.asarray(estimator.predict(X), float)
        return predictions.reshape(len(predictions), -1)
    if has_multilabel_output(estimator, X):
        return _compute_multilabel_margins(estimator, X)
    if not hasattr(estimator, "decision_function"):
        return np.log(estimator.predict_proba(X) + _MIN_PROBABILITY)
    if len(estimator.classes_) == 2:
        return estimator.decision_function(X)[:, None] * (-1, 1)
    if hasattr(estimator, "decision_function_shape"):
        return _compute_one_vs_one_margins(estimator, X)
    return estimator.decision_function(X)


def compute_logit_scale(estimator: Any, is_multilabel: bool) -> float:
    """Return the factor that converts the margins of a fitted estimator to logits.

    Binary and one-vs-one margins count a decision value d twice, as d for one class and -d for the
    other. They are halved, so that the log-odds between the two classes are d.
    """
    is_classifier = hasattr(estimator, "classes_")
    if is_multilabel or not is_classifier or not hasattr(estimator, "decision_function"):
        return 1.0
    is_pairwise = len(estimator.classes_) == 2 or hasattr(estimator, "decision_function_shape")
    return 0.5 if is_pairwise else 1.0


def has_multilabel_output(classifier: Any, X: Any) -> bool:
    """Return whether a fitted classifier predicts a row of labels for each sample of X."""
    return np.ndim(classifier.predict(X)) == 2


def _compute_one_vs_one_margins(svc: Any, X: Any) -> np.ndarray:
    decisions = copy.copy(svc).set_params(decision_function_shape="ovo").decision_function(X)
    n_classes = len(svc.classes_)
    pairwise = np.full((len(decisions), n_classes, n_classes), np.inf)
    first, second = np.triu_indices(n_classes, 1)
    pairwise[:, first, second], pairwise[:, second, first] = decisions, -decisions
    return pairwise.min(2)


def _compute_multilabel_margins(classifier: Any, X: Any) -> np.ndarray:
    if hasattr(classifier, "decision_function"):
        scores = classifier.decision_function(X)
        # OneVsRestClassifier returns 0 for a label that was absent from y, which is not a tie.
        return np.where(scores == 0, -1.0, scores)
    if not hasattr(classifier, "predict_proba"):  # Such as MultiOutputClassifier(SVC()).
        return np.column_stack(
            [compute_margins(estimator, X)[:, -1] for estimator in classifier.estimators_]
        )
    probabilities = classifier.predict_proba(X)
    if isinstance(probabilities, list):  # One array per label, with a column per observed value.
        outputs = zip(probabilities, classifier.classes_, strict=True)
        probabilities = np.column_stack([columns @ (values == 1) for columns, values in outputs])
    return logit(np.clip(probabilities, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY))
