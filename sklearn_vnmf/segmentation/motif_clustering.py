"""The final step of a motif segmenter, from frame features to timelines without labels."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.cluster import KMeans
from sklearn.utils import check_consistent_length, check_random_state, column_or_1d, gen_batches
from sklearn.utils.validation import check_is_fitted

from .._utils import constraints
from .._utils.blas import limit_blas_threads
from .._utils.linalg import normalize_l2
from .._utils.parameter_names import format_parameter
from ..clips.clip import Clip
from ..clips.estimator import ClipEstimator, pack_cells
from ..timelines.segments import UNSCORED, Timeline
from ..timelines.states import states_to_timeline
from .bout_decoder import BoutDecoder
from .context_features import ContextFeatures, RecordingContext
from .frame_scorer import FrameScores
from .motif_embedding import apply_embedding, fit_embedding
from .motif_features import fit_context_projections, project_context, sample_steps
from .step_status import (
    StepStatus,
    describe_unscored_time,
    exclude_abnormal_steps,
    fit_status_limits,
)
from .time_grid import estimate_step, make_step_edges

_MAX_MOTIFS = 200  # Decoding is quadratic in their number.
_MAX_EMBEDDING_RANK = 16
_KMEANS_RUNS = 5
_DISTINCT_DECIMALS = 3  # Embedded steps that are equal to this precision cannot be divided.
_CONCENTRATION = 10.0  # Of the von Mises-Fisher distribution of a motif in the embedding.
_DECODER_WEIGHTS = 2.5, 0.0, 0.0, 1.0  # As in ``BoutDecoder``; there are no boundary scores.
_BATCH_SIZE = 5000


class MotifClustering(ClipEstimator):
    """Segment sequences (T, D) into recurring motifs, without labels.

    Each cell of a row of X is a stream. Time steps are described by the context features of
    :class:`BoutClassifier`, and embedded so that a step lies near its successor and near its
    nearest neighbours in other recordings. That suppresses what tells individuals and scenes
    apart. K-means divides the embedding into motifs, and the hidden semi-Markov model of
    :class:`BoutClassifier` finds their bouts. Nothing is normalized by the whole recording, so a
    step's scores depend only on the nine seconds on each side of it.

    After :class:`ArenaCrop`, an empty arena is background. A blank image, a frame rate below a
    third of that in training, and several subjects instead of one are ``UNSCORED``.

    Parameters
    ----------
    n_motifs : int, default=25
        The number of motifs, at most 200. There are fewer if X has fewer distinct time steps.
    frame_shape : (int,), default=None
        Features per frame if X is a numeric 2-D array, where by default a row is one frame. Ignored
        otherwise.
    random_state : int, RandomState instance or None, default=None
        The seed of the landmarks and of k-means.

    Attributes
    ----------
    classes_ : ndarray of str
        The labels ``"motif 01"``, ``"motif 02"`` and so on, from the most frequent nearest centre
        in training to the rarest.
    cluster_centers_ : ndarray of shape (n_motifs, at most 16)
        The unit vector of each motif in the embedding.
    step_ : float
        Seconds per time step: the frame interval of the training data.
    context_ : ContextFeatures
        The scales of the streams.
    decoder_ : BoutDecoder
        The durations and transitions of the motifs.

    See Also
    --------
    make_motif_segmenter : Ends with this step.
    name_motifs : Turns its timelines into annotations.

    References
    ----------
    L. Wiskott and T. Sejnowski, "Slow feature analysis: unsupervised learning of invariances",
    Neural Computation 14, 2002.

    M. Belkin and P. Niyogi, "Laplacian eigenmaps for dimensionality reduction and data
    representation", Neural Computation 15, 2003.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import Clip, MotifClustering
    >>> seconds = np.arange(600) / 10
    >>> recording = Clip(1.0 * (seconds % 6 < 2)[:, None], fps=10)
    >>> timeline = MotifClustering(2, random_state=0).fit_predict([recording])[0]
    >>> [(round(start), label) for start, _, label, _ in timeline[:3]]
    [(0, 'motif 02'), (2, 'motif 01'), (6, 'motif 02')]
    """

    needs = "sequence"
    __metadata_request__fit = {"groups": True}

    def __init__(
        self, n_motifs: int = 25, *, frame_shape: Any = None, random_state: Any = None
    ) -> None:
        self.n_motifs = n_motifs
        self.frame_shape = frame_shape
        self.random_state = random_state

    @limit_blas_threads()
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn the motifs, their durations and their transitions.

        Parameters
        ----------
        X : list of sequences, or a numeric 2-D array
            Arrays or clips of shape (frames, features), or the result of earlier stages.
        y : None
            Ignored.
        groups : array of shape (n_recordings,), default=None
            Each recording's individual or scene, so that neighbours are searched in other groups.
            By default each recording is a group. In a pipeline, pass ``motifs__groups``.

        Returns
        -------
        self
        """
        clips, _ = self._validate_clips(X, reset=True)
        check_motif_count(self.n_motifs)
        groups = np.arange(len(clips)) if groups is None else column_or_1d(groups)
        check_consistent_length(clips, groups)
        random_state = check_random_state(self.random_state)
        self.step_ = estimate_step(clips)
        edges = [make_step_edges(clip, self.step_) for clip in clips]
        background = [np.zeros((len(times) - 1, 1)) for times in edges]
        self.status_limits_ = fit_status_limits(clips, edges, background, self.step_)
        self.context_ = ContextFeatures(self.step_).fit(clips)
        contexts, statuses = zip(*map(self._make_context, clips), strict=True)
        masks = [status == StepStatus.NORMAL for status in statuses]
        if not any(map(np.any, masks)):
            raise ValueError("No subject is in view in any recording, so there are no motifs.")

        is_measure = [not scale["has_one_unit"] for scale in self.context_.scales_]
        self.projections_, sample = fit_context_projections(
            contexts, sample_steps(contexts, masks), groups, is_measure, self.step_
        )
        rank = min(self.n_motifs, _MAX_EMBEDDING_RANK)
        self.embedding_ = fit_embedding(sample, rank, random_state)
        points = apply_embedding(sample.features, self.embedding_)
        self.cluster_centers_ = _fit_centres(points, self.n_motifs, random_state)
        states = [
            np.where(mask, self._compute_similarities(context).argmax(1), -1)
            for context, mask in zip(contexts, masks, strict=True)
        ]
        self._fit_decoder(states)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Return the timeline of each recording.

        Parameters
        ----------
        X : list of sequences, or a numeric 2-D array
            As for ``fit``.

        Returns
        -------
        ndarray of shape (n_recordings,)
            Each item is a list of :class:`Segment` that covers the recording. A confidence is the
            mean soft membership of the bout in its motif: high for a typical bout, but not a
            calibrated probability. For a numeric 2-D X, each item is instead the index in
            ``classes_`` of the motif that is nearest to the row's frames.
        """
        check_is_fitted(self)
        clips, is_table = self._validate_clips(X, reset=False)
        if is_table:
            similarities = map(self._compute_similarities, self.context_.transform(clips))
            return np.array([rows.mean(0).argmax() for rows in similarities])
        return pack_cells([self._predict_timeline(clip) for clip in clips])[:, 0]

    def fit_predict(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        """Call ``fit``, and return the result of ``predict`` for the same recordings."""
        return self.fit(X, groups=groups).predict(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "segmenter"
        return tags

    def _make_context(self, clip: Clip) -> tuple[RecordingContext, np.ndarray]:
        """Return the context of a recording, and the ``StepStatus`` of each step."""
        (context,) = self.context_.transform([clip])
        return context, exclude_abnormal_steps(context, clip, self.step_, self.status_limits_)

    def _compute_similarities(self, context: RecordingContext) -> np.ndarray:
        """Return the cosine similarity (T, motifs) of each step to each centre."""
        steps = np.arange(len(context))
        similarities = np.empty((len(steps), len(self.cluster_centers_)), np.float32)
        for batch in gen_batches(len(steps), _BATCH_SIZE):
            features = project_context(context, steps[batch], self.projections_)
            similarities[batch] = (
                apply_embedding(features, self.embedding_) @ self.cluster_centers_.T
            )
        return similarities

    def _fit_decoder(self, states: list[np.ndarray]) -> None:
        """Sort the motifs by their frequency in ``states``, and fit the decoder to those."""
        n_motifs = len(self.cluster_centers_)
        counts = np.bincount(np.concatenate(states) + 1, minlength=n_motifs + 1)[1:]
        order = np.argsort(-counts, stable=True)
        self.cluster_centers_ = self.cluster_centers_[order]
        width = max(len(str(n_motifs)), 2)
        self.classes_ = np.array([f"motif {index + 1:0{width}}" for index in range(n_motifs)])
        new_states = np.append(np.argsort(order), -1)
        tracks = [new_states[recording, None] for recording in states]
        self.decoder_ = BoutDecoder(self.step_).fit(tracks, [n_motifs])
        self.decoder_.weights_ = _DECODER_WEIGHTS

    def _predict_timeline(self, clip: Clip) -> Timeline:
        context, status = self._make_context(clip)
        if message := describe_unscored_time(clip.name, status, context.edges):
            warnings.warn(message, stacklevel=3)
        is_normal = status == StepStatus.NORMAL
        similarities = self._compute_similarities(context) * is_normal[:, None]
        log_memberships = log_softmax(_CONCENTRATION * similarities, 1)
        zeros = np.broadcast_to(0.0, similarities.shape)
        scores = FrameScores(log_memberships, zeros, zeros, zeros, zeros[:, 0], zeros[:, 0])
        (motifs,) = self.decoder_.predict([scores])
        memberships = np.exp(log_memberships[np.arange(len(motifs)), motifs])
        labels = [*self.classes_.tolist(), UNSCORED]
        states = np.select([is_normal, status == StepStatus.EMPTY], [motifs + 1, 0], len(labels))
        confidences = np.where(is_normal, memberships, np.nan)
        return states_to_timeline(states[None], [labels], context.edges, [confidences])


def check_motif_count(n_motifs: Any) -> None:
    """Raise a ValueError unless ``n_motifs`` is an integer within the limits."""
    constraints.allow_integers().check("n_motifs", n_motifs)
    if n_motifs > _MAX_MOTIFS:
        raise ValueError(
            f"{format_parameter('n_motifs', n_motifs)} exceeds the limit of {_MAX_MOTIFS}."
        )


def _fit_centres(
    points: np.ndarray, max_count: int, random_state: np.random.RandomState
) -> np.ndarray:
    count = min(max_count, len(np.unique(points.round(_DISTINCT_DECIMALS), axis=0)))
    kmeans = KMeans(count, n_init=_KMEANS_RUNS, random_state=random_state).fit(points)
    return normalize_l2(kmeans.cluster_centers_, 1)
