"""Clip classification by averaging the scores of a per-frame classifier, as in the thesis."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .._utils import constraints
from ..clips.estimator import ClipEstimator, check_channels
from .meta_estimator import MetaClassifierMixin, available_if_estimator_has


class FrameClassifier(MetaClassifierMixin, ClipEstimator):
    """Classify each frame of a sequence (T, D), and aggregate the scores into a clip label.

    A clip's scores are the mean over its frames of ``predict_proba`` if ``estimator`` has it, else
    of ``decision_function``, else of the one-hot predictions (a majority vote).

    Parameters
    ----------
    estimator : classifier, default=None
        Fitted on frames, each with its clip's label. None is :class:`~sklearn.svm.SVC`.
    step : int, default=1
        Use every ``step``-th frame. An SVM's fit time is quadratic in the number of frames.
    frame_shape : (int,), default=None
        Number of features per frame, if X is a numeric 2-D array. By default a row is one frame.

    Attributes
    ----------
    estimator_ : classifier
        The fitted clone of ``estimator``.
    classes_ : ndarray
        The class labels.
    n_frame_features_ : int
        Number of features per frame.

    See Also
    --------
    TemporalEmbedding : One row per clip, for any classifier.

    References
    ----------
    T. Guthier, *Visual Motion Processing*, VDI Verlag, 2016, section 6.1.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import FrameClassifier
    >>> model = FrameClassifier().fit([np.zeros((5, 2)), np.ones((7, 2))], ["rest", "wave"])
    >>> model.predict([np.full((3, 2), 0.9)]).tolist()
    ['wave']
    """

    needs = "sequence"
    _constraints = {"estimator": constraints.ESTIMATOR, "step": constraints.allow_integers()}

    def __init__(self, estimator: Any = None, *, step: int = 1, frame_shape: Any = None) -> None:
        self.estimator = estimator
        self.step = step
        self.frame_shape = frame_shape

    def fit(self, X: Any, y: Any) -> Self:
        """Fit a clone of ``estimator`` on the frames of all clips.

        Parameters
        ----------
        X : list of arrays of shape (frames, features), or a numeric 2-D array
            Sequences, as from :class:`ComplexCellPooling`, or one flattened sequence per row.
        y : array of shape (n_clips,)
            Each clip's label.

        Returns
        -------
        self
        """
        frames, lengths = self._stack_frames(X, reset=True)
        self._fit_estimator(frames, np.repeat(self._validate_labels(y, lengths), lengths))
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return each clip's label."""
        check_is_fitted(self)
        methods = "predict_proba", "decision_function", "predict"
        method = next(name for name in methods if hasattr(self.estimator_, name))
        scores = self._average_frame_scores(method, X)
        if scores.ndim == 1:  # A binary decision function.
            return self.classes_[(scores > 0).astype(int)]
        return self.classes_[scores.argmax(1)]

    @available_if_estimator_has("predict_proba")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each clip's mean probabilities over its frames."""
        return self._average_frame_scores("predict_proba", X)

    @available_if_estimator_has("decision_function")
    def decision_function(self, X: Any) -> np.ndarray:
        """Return each clip's mean decision values over its frames."""
        return self._average_frame_scores("decision_function", X)

    def _make_estimator(self) -> Any:
        estimator = super()._make_estimator()
        if getattr(estimator, "decision_function_shape", None) == "ovo":
            estimator.set_params(decision_function_shape="ovr")  # One score per class.
        return estimator

    def _stack_frames(self, X: Any, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the sampled frames of all clips, and the frame count of each clip."""
        clips, _ = self._validate_clips(X, reset=reset)
        if reset:
            self.n_frame_features_: int = clips[0].shape[1]
        source = clips[0].name if reset else "the training data"
        check_channels(clips, self.n_frame_features_, source)
        sequences = [clip[:: self.step] for clip in clips]
        return np.concatenate(sequences), np.array([len(sequence) for sequence in sequences])

    def _average_frame_scores(self, method: str, X: Any) -> np.ndarray:
        check_is_fitted(self)
        frames, lengths = self._stack_frames(X, reset=False)
        scores = getattr(self.estimator_, method)(frames)
        if method == "predict":
            scores = 1.0 * (scores[:, None] == self.classes_)
        clip_scores = np.split(scores, np.cumsum(lengths)[:-1])
        return np.array([frame_scores.mean(0) for frame_scores in clip_scores])
