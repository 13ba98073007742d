"""Probabilities from a classifier's margins, by temperature scaling."""

from numbers import Real
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._utils import constraints
from ..clips.estimator import validate_targets
from .margins import compute_logit_scale, compute_margins
from .meta_estimator import MetaClassifierMixin
from .novelty_detection import compute_class_limits, compute_nearest_distances

DURATION_COLUMN = -2  # It precedes the distance column.
# The fraction of the distance limit from which the logits shrink towards 0. It was tuned on the
# data sets of docs/accuracy.md, where it adds under 1% to the log loss of inliers.
_SHRINKAGE_START = 0.7
_DURATION_LIMIT = constraints.Constraint(
    lambda seconds: isinstance(seconds, Real) and float(seconds) > 0, "a positive number or inf"
)


class SoftmaxClassifier(MetaClassifierMixin, BaseEstimator):
    """Add probabilities to a classifier by temperature scaling, without changing its labels.

    The probabilities are the softmax of its logits divided by ``temperature``, which
    :func:`calibrate` fits on held-out clips. In multi-label classification, each label has its own
    logistic function.

    The logits are the values of ``decision_function``, or else the log-probabilities, so a logistic
    regression keeps its probabilities at ``temperature=1``. With two classes, the decision value is
    the log-odds. For a multi-class SVC, a class's logit is half its minimum one-vs-one decision
    value, which gives two competing classes the same log-odds as a binary SVC would.

    Parameters
    ----------
    estimator : classifier, default=None
        None is :class:`~sklearn.svm.SVC`.
    temperature : float, default=1.0
        Larger values make the probabilities more uniform.
    distance_limit : float, default=None
        The threshold of novelty detection. A sample whose distance to the nearest training sample
        exceeds it is novel, and gets uniform probabilities. From 0.7 times the limit, the
        probabilities approach those. The limit is larger for rare classes. None disables this.
    distance : {"rows", "last column"}, default="rows"
        Whether that distance is the squared Euclidean distance between rows of X, or is read from
        its last column, as from ``TemporalEmbedding(with_distance=True)``. That column is not
        passed to ``estimator``.
    duration_limit : float, default=None
        A clip that lasts longer, in seconds, gets uniform probabilities. The duration is read from
        the second last column of X, as from ``TemporalEmbedding(with_duration=True)``, which is not
        passed to ``estimator``. None means that X has no such column; ``numpy.inf`` accepts any
        duration. Ignored if ``distance="rows"``.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone of ``estimator``.
    classes_ : ndarray
        The class labels.
    logit_scale_ : float
        The factor from margins, as in :class:`Explanation`, to logits: 0.5 for a binary or
        one-vs-one decision function, otherwise 1.
    limits_ : ndarray of shape (n_classes,)
        The distance limit for each predicted class, if ``distance_limit`` is set.
    references_ : ndarray
        The training rows, if ``distance_limit`` is set and ``distance="rows"``.

    See Also
    --------
    calibrate : Wraps a pipeline's last step in this class, and fits the temperature.

    Examples
    --------
    >>> from sklearn_vnmf import SoftmaxClassifier
    >>> SoftmaxClassifier().fit([[0], [1]], ["a", "b"]).predict_proba([[0.5]]).round(2)
    array([[0.5, 0.5]])
    """

    _constraints = {
        "estimator": constraints.ESTIMATOR,
        "temperature": constraints.POSITIVE,
        "distance_limit": constraints.POSITIVE | constraints.NONE,
        "distance": constraints.allow_options("rows", "last column"),
        "duration_limit": _DURATION_LIMIT | constraints.NONE,
    }

    def __init__(
        self,
        estimator: Any = None,
        *,
        temperature: float = 1.0,
        distance_limit: float | None = None,
        distance: str = "rows",
        duration_limit: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.temperature = temperature
        self.distance_limit = distance_limit
        self.distance = distance
        self.duration_limit = duration_limit

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a clone of ``estimator``. X and y may have any form that it accepts."""
        constraints.check_parameters(self, self._constraints)
        self._fit_estimator(self._select_features(X), y)
        y = validate_targets(y)
        y = y.ravel() if y.shape[1:] == (1,) else y
        self.logit_scale_ = compute_logit_scale(self.estimator_, is_multilabel=y.ndim == 2)
        if self.distance_limit is not None:
            self.limits_ = compute_class_limits(self.distance_limit, y)
            if self.distance == "rows":
                self.references_ = np.array(X, np.float32)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the predictions of ``estimator_``."""
        check_is_fitted(self)
        return self.estimator_.predict(self._select_features(X))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return probabilities (n_samples, n_classes) whose maximum is at the predicted class."""
        labels = self.predict(X)
        shrinkage = np.interp(self.strangeness(X), (_SHRINKAGE_START, 1), (1, 0))
        if self._has_duration_column:
            shrinkage[np.asarray(X)[:, DURATION_COLUMN] > self.duration_limit] = 0
        logits = self._compute_logits(X) * shrinkage[:, None]
        if labels.ndim == 2:
            return expit(logits / self.temperature)
        # One-vs-one votes and margins can disagree if no class wins against all others.
        logits[labels[:, None] == self.classes_] = logits.max(1) + 1e-9
        return softmax(logits / self.temperature, 1)

    def strangeness(self, X: Any) -> np.ndarray:
        """Return each sample's novelty score, its distance over its limit. Above 1 it is novel."""
        labels = self.predict(X)
        if self.distance_limit is None:
            return np.zeros(len(labels))
        class_indices = np.searchsorted(self.classes_, labels) if labels.ndim == 1 else 0
        references = self.references_ if self.distance == "rows" else None
        return compute_nearest_distances(X, references) / self.limits_[class_indices]

    def _compute_margins(self, X: Any) -> np.ndarray:
        return compute_margins(self.estimator_, self._select_features(X))

    def _compute_logits(self, X: Any) -> np.ndarray:
        return self.logit_scale_ * self._compute_margins(X)

    def _select_features(self, X: Any) -> Any:
        """Return X without its duration and distance columns, if it has them."""
        if self.distance == "rows":
            return X
        stop = -self._n_novelty_columns
        return X.iloc[:, :stop] if hasattr(X, "iloc") else np.asarray(X)[:, :stop]

    @property
    def _has_duration_column(self) -> bool:
        return self.distance == "last column" and self.duration_limit is not None

    @property
    def _n_novelty_columns(self) -> int:
        return (self.distance == "last column") + self._has_duration_column

    @property
    def n_features_in_(self) -> int:
        """The number of columns that ``fit`` received."""
        return self.estimator_.n_features_in_ + self._n_novelty_columns

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The column names that ``estimator_`` received, if there were any."""
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = self._make_estimator().__sklearn_tags__().input_tags
        return tags
