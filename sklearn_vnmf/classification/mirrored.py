"""Data augmentation by horizontal flipping."""

from typing import Any, Self

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from .._utils import constraints
from ..clips.estimator import ClipEstimator, validate_targets
from ..clips.mirrored import MirroredClip
from .meta_estimator import MetaClassifierMixin, available_if_estimator_has


class Mirrored(MetaClassifierMixin, ClipEstimator):
    """Fit a pipeline on the clips and on their mirror images, with the same labels.

    Use this augmentation if the labels are invariant to horizontal flipping, as for walking. It
    would merge "swipe left" with "swipe right". Clips are flipped inside ``fit``, so that no mirror
    image leaks across a cross-validation split.

    Parameters
    ----------
    estimator : estimator, default=None
        A classifier or regressor of videos, as from :func:`make_two_stream`.
        None is :class:`~sklearn.svm.SVC`, which accepts only a numeric 2-D X.
    frame_shape : tuple of int, default=None
        Shape of a frame, if X is a numeric 2-D array. By default a row is one frame.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone of ``estimator``.
    classes_ : ndarray
        The class labels.

    See Also
    --------
    TemporalEmbedding : Its ``mirror`` makes mirror images similar, but still distinguishable.

    Examples
    --------
    >>> from sklearn_vnmf import Mirrored
    >>> model = Mirrored().fit([[1, 0, 0], [0, 1, 0]], ["edge", "centre"])
    >>> model.predict([[0, 0, 1]]).tolist()
    ['edge']
    """

    _delegates_prediction = True  # So unwrap_model returns estimator_.
    _constraints = {"estimator": constraints.ESTIMATOR}

    def __init__(self, estimator: Any = None, *, frame_shape: Any = None) -> None:
        self.estimator = estimator
        self.frame_shape = frame_shape

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a clone of ``estimator`` on the clips and their mirror images.

        Parameters
        ----------
        X : list of clips
            Arrays, paths or :class:`Clip` objects, or a numeric 2-D array with a clip in each row.
        y : array of shape (n_clips,)
            Each clip's label.

        Returns
        -------
        self
        """
        self._fit_estimator(*self._append_mirror_images(X, y))
        return self

    def _append_mirror_images(self, X: Any, y: Any) -> tuple[Any, np.ndarray]:
        """Return the clips followed by their mirror images, and the labels of both."""
        clips = self._validate_input(X, reset=True)
        labels = self._validate_labels(y, clips) if self.estimator is None else validate_targets(y)
        check_consistent_length(clips, labels)
        labels = np.concatenate([labels, labels])
        if not isinstance(clips, list):
            augmented = np.concatenate([clips, clips[:, :, :, ::-1]])
            return augmented.reshape(len(labels), -1), labels
        if self.estimator is None:
            raise ValueError(
                "estimator=None accepts only a numeric 2-D X. For a list of clips, pass an "
                "estimator, as in Mirrored(make_two_stream())."
            )
        return [*clips, *map(MirroredClip, clips)], labels

    def predict(self, X: Any) -> np.ndarray:
        """Return each clip's label."""
        return self._call_estimator("predict", X)

    @available_if_estimator_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probabilities of ``estimator_``."""
        return self._call_estimator("predict_proba", X)

    @available_if_estimator_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        """Return the decision values of ``estimator_``."""
        return self._call_estimator("decision_function", X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the score of ``estimator_``."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._call_estimator("score", X, y, **weights)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if hasattr(self.estimator, "__sklearn_tags__"):
            estimator_tags = get_tags(self.estimator)
            tags.estimator_type = estimator_tags.estimator_type
            tags.regressor_tags = estimator_tags.regressor_tags
        tags.classifier_tags.poor_score = True  # Reversing tabular features adds label noise.
        return tags

    def _call_estimator(self, method: str, X: Any, *args: Any, **kwargs: Any) -> Any:
        check_is_fitted(self)
        clips = self._validate_input(X, reset=False)
        X = clips if isinstance(clips, list) else clips.reshape(len(clips), -1)
        return getattr(self.estimator_, method)(X, *args, **kwargs)
