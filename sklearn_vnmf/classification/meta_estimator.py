"""The mixin of the meta-estimators that wrap one classifier."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.svm import SVC
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, column_or_1d


def available_if_estimator_has(method: str) -> Any:
    """Return a decorator that exposes a method only if the wrapped estimator has ``method``."""

    def has_method(self: Any) -> bool:
        estimator = self.estimator_ if hasattr(self, "estimator_") else self._make_estimator()
        return hasattr(estimator, method)

    return available_if(has_method)


class MetaClassifierMixin(MetaEstimatorMixin, ClassifierMixin):
    """A classifier that wraps ``estimator``, which is an SVC by default."""

    estimator: Any

    def _make_estimator(self) -> Any:
        return SVC() if self.estimator is None else clone(self.estimator)

    def _validate_labels(self, y: Any, clips: Any) -> np.ndarray:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        labels = column_or_1d(y, warn=True)
        check_consistent_length(clips, labels)
        check_classification_targets(labels)
        return labels

    def _fit_estimator(self, X: Any, y: Any) -> None:
        self._set_fitted_estimator(self._make_estimator().fit(X, y))

    def _set_fitted_estimator(self, estimator: Any) -> None:
        self.estimator_ = estimator
        if hasattr(estimator, "classes_"):
            self.classes_ = estimator.classes_
