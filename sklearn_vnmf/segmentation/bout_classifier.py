"""The final step of a segmenter, from frame features to timelines."""

import warnings
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from .. import metrics
from .._utils import constraints
from .._utils.blas import limit_blas_threads
from .._utils.run_lengths import find_true_runs
from ..clips.clip import Clip
from ..clips.estimator import ClipEstimator, pack_cells
from ..timelines.segments import (
    TIME_DECIMALS,
    UNSCORED,
    Segment,
    Timeline,
    list_behaviours,
    validate_timelines,
)
from ..timelines.states import partition_into_tiers, states_to_timeline, timeline_to_states
from . import bout_completion, confidence, novelty
from .bout_decoder import BoutDecoder
from .context_features import ContextFeatures, RecordingContext
from .cross_validation import make_step_folds
from .frame_scorer import FrameScorer, FrameScores
from .out_of_fold import (
    compute_bout_quality,
    estimate_unannotated_seconds,
    evaluate_tracks,
    group_by_track,
)
from .step_status import (
    StepStatus,
    describe_unscored_time,
    exclude_abnormal_steps,
    fit_status_limits,
    mask_excluded_states,
    mask_unscored_states,
    override_scores,
)
from .targets import check_timeline_lengths, find_longest_label, labels_to_timelines
from .time_grid import estimate_step, make_step_edges
from .training_sample import TrainingRecordings, TrainingSample, draw_training_sample

_OUT_OF_FOLD_SECONDS = 1.0  # Steps that are farther from scored time get no out-of-fold score.


class FrameProbabilities(NamedTuple):
    """The probability of each behaviour over one recording, from ``predict_proba``."""

    times: np.ndarray  #: (n_steps,), the start of each time step in seconds.
    probabilities: np.ndarray  #: (n_steps, n_classes), in the order of ``classes_``.


class BoutClassifier(ClipEstimator):
    """Learn from timelines to segment sequences (T, D) into labelled bouts.

    Each cell of a row of X is a stream. The estimator has three parts:

    1. ``context_`` describes each time step by a near context of one second on each side, and by a
       far one of nine seconds.
    2. ``scorer_`` stacks Nyström kernel ridge regressions on each stream and on all together. They
       score each behaviour, and its starts and ends.
    3. ``decoder_``, a hidden semi-Markov model of durations and transitions, finds the bouts.

    The stacking weights, the novelty limits and the calibration of the confidences are fitted on
    out-of-fold scores. A bout that matches its behaviour far worse than correct bouts do becomes
    background, provided that those were predicted precisely.

    After :class:`ArenaCrop`, an empty arena is background, unless training showed behaviours during
    absences of that length. Time that cannot be judged is ``UNSCORED``: a blank image, a frame rate
    below a third of that in training, several subjects instead of one, or features that are far
    from all training frames.

    In training, time without a label is background. Time labelled ``UNSCORED`` has no target, and
    its edges are not bout boundaries. Point events are ignored.

    If most time is ``UNSCORED`` and most bouts are censored, as with the segments of
    :func:`suggest_segments`, a first model extends each labelled fragment to its whole bout, and
    the final one is fitted on those bouts (self-training).

    Parameters
    ----------
    overlap : "auto" or bool, default="auto"
        Whether behaviours can occur at the same time. With "auto", those that overlap in training
        are put on separate tracks. With True, each behaviour has its own track.
    n_landmarks : int, default=800
        The maximum rank of the Nyström approximation. More can help with hours of video.
    gamma : float, default=0.5
        The RBF coefficient, relative to the inverse mean squared distance between frames.
    alpha : float, default=0.2
        The ridge penalty. Larger values give smoother scores.
    normalize : {"local", "recording", None}, default="local"
        How the streams are made invariant to the subject and the scene. "local" adds views that are
        standardized within the far context. "recording" standardizes by the whole recording, so a
        frame's label depends on what else the file contains.
    unfamiliar : {"unscored", "background"}, default="unscored"
        The label of time that cannot be judged. "unscored" gives ``UNSCORED`` and a warning with
        the cause. "background" gives None with a confidence near 0, and checks only the distance
        from the training data.
    frame_shape : (int,), default=None
        Features per frame if X is a numeric 2-D array, where by default a row is one frame. Ignored
        otherwise.
    n_jobs : int, default=None
        The number of threads that fit and evaluate the regressions. The results do not depend on
        it.

    Attributes
    ----------
    classes_ : ndarray
        The behaviours.
    tracks_ : list of lists of int
        For each track, the indices in ``classes_`` of mutually exclusive behaviours. A track's
        states are background, followed by these.
    step_ : float
        Seconds per time step: the frame interval of the training data.
    unannotated_seconds_ : ndarray of shape (n_recordings,)
        An estimate of how much of each training recording's background is one of the behaviours.
        Large values mean that the annotations are incomplete, so the rest should be ``UNSCORED``.
    context_ : ContextFeatures
        The first part.
    scorer_ : FrameScorer
        The second part.
    decoder_ : BoutDecoder
        The third part.

    See Also
    --------
    make_segmenter : Ends with this step.

    References
    ----------
    D. Wolpert, "Stacked generalization", Neural Networks 5, 1992.

    S.-Z. Yu, "Hidden semi-Markov models", Artificial Intelligence 174, 2010.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import BoutClassifier, Clip
    >>> def recording(start, end):
    ...     seconds = np.arange(100) / 10
    ...     return Clip(1.0 * ((start <= seconds) & (seconds < end))[:, None], fps=10)
    >>> spans = [(1, 3), (4, 8), (5, 7)]
    >>> X, y = [recording(*span) for span in spans], [[(*span, "dig")] for span in spans]
    >>> timeline = BoutClassifier().fit(X, y).predict([recording(2, 5)])[0]
    >>> [segment[:3] for segment in timeline]
    [(0.0, 2.0, None), (2.0, 5.0, 'dig'), (5.0, 10.0, None)]
    """

    needs = "sequence"
    _constraints = {
        "overlap": constraints.allow_options("auto") | constraints.BOOLEAN,
        "n_landmarks": constraints.allow_integers(2),
        **dict.fromkeys(["gamma", "alpha"], constraints.POSITIVE),
        "normalize": constraints.allow_options("local", "recording", None),
        "unfamiliar": constraints.allow_options("unscored", "background"),
    }
    __metadata_request__fit = {"groups": True, "bouts__groups": True}

    def __init__(
        self,
        overlap: str | bool = "auto",
        *,
        n_landmarks: int = 800,
        gamma: float = 0.5,
        alpha: float = 0.2,
        normalize: str | None = "local",
        unfamiliar: str = "unscored",
        frame_shape: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.overlap = overlap
        self.n_landmarks = n_landmarks
        self.gamma = gamma
        self.alpha = alpha
        self.normalize = normalize
        self.unfamiliar = unfamiliar
        self.frame_shape = frame_shape
        self.n_jobs = n_jobs

    @limit_blas_threads()
    def fit(self, X: Any, y: Any, groups: Any = None, *, bouts__groups: Any = None) -> Self:
        """Learn the behaviours, their durations and their transitions.

        Parameters
        ----------
        X : list of sequences, or a numeric 2-D array
            Arrays or clips of shape (frames, features), or the result of earlier stages.
        y : list of timelines
            For each recording, a list of :class:`Segment` or of (start, end, label). A numeric 2-D
            X also takes one label per row; ``predict`` then returns such labels too.
        groups : array of shape (n_recordings,), default=None
            Each recording's subject or day, so that the confidences hold for a new one. By default,
            consecutive recordings share a fold. In a pipeline, pass ``bouts__groups``.
        bouts__groups : array of shape (n_recordings,), default=None
            The same. A pipeline passes it under this name if metadata routing is enabled.

        Returns
        -------
        self
        """
        clips, is_table = self._validate_clips(X, reset=True)
        timelines = self._validate_timelines(y, clips, is_table)
        self._fit_tracks(timelines)
        self.step_ = estimate_step(clips)
        edges = [make_step_edges(clip, self.step_) for clip in clips]
        states = list(map(self._encode_timeline, timelines, edges, strict=True))
        self.status_limits_ = fit_status_limits(clips, edges, states, self.step_)
        is_scattered = bout_completion.are_labels_scattered(states)
        has_whole_bouts = is_scattered and bout_completion.are_example_bouts(states)
        has_fragments = is_scattered and not has_whole_bouts
        self.context_ = ContextFeatures(
            self.step_, normalize=self.normalize, with_joint_views=not has_fragments
        ).fit(clips, states)
        contexts, statuses = zip(*map(self._make_context, clips), strict=True)
        states = list(map(mask_unscored_states, states, statuses, strict=True))
        training_states = list(map(mask_excluded_states, states, statuses, strict=True))
        if all((recording < 0).all() for recording in training_states):
            raise ValueError("y has no scored time in which a subject is in view.")
        folds = self._make_folds(training_states, bouts__groups if groups is None else groups)
        recordings = TrainingRecordings(contexts, statuses, states, folds)

        self.decoder_ = BoutDecoder(self.step_)
        self.decoder_.fit(states, self._count_states(), is_censored=not has_whole_bouts)
        self.scorer_ = FrameScorer(self.n_landmarks, gamma=self.gamma, alpha=self.alpha)
        medians = self.median_seconds_
        sample = draw_training_sample(contexts, training_states, folds, medians, self.step_)
        if has_fragments:
            sample = bout_completion.complete_bouts(
                recordings, sample, self.scorer_, self.decoder_, self.n_jobs
            )
        # Fragments of bouts cannot show which weights of the decoder find whole bouts.
        self._fit_out_of_fold(recordings, sample, tune_decoder=not has_fragments)
        if has_fragments:
            unlabelled_steps = bout_completion.sample_normal_steps(statuses)
            self.scorer_.widen_novelty_limits(contexts, unlabelled_steps)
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
            Each item is a list of :class:`Segment` that covers the recording, with the label None
            for background and ``UNSCORED`` for time that cannot be judged. A confidence is the
            expected fraction of its bout that is correct.
        """
        check_is_fitted(self)
        clips, _ = self._validate_clips(X, reset=False)
        timelines = [self._decode_timeline(*self._score_recording(clip)) for clip in clips]
        if self.has_plain_labels_:
            labels = self.classes_.tolist()
            return self.classes_[[find_longest_label(timeline, labels) for timeline in timelines]]
        return pack_cells(timelines)[:, 0]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each behaviour at each time step, before bouts are decoded.

        Parameters
        ----------
        X : list of sequences, or a numeric 2-D array
            As for ``fit``.

        Returns
        -------
        ndarray of shape (n_recordings,)
            Each item is a named tuple of ``times`` (n_steps,) and ``probabilities`` (n_steps,
            n_classes). On each track, background has the remaining probability. Unscored steps are
            NaN. After a fit on one label per row, the result is the mean over the steps, of shape
            (n_rows, n_classes).
        """
        check_is_fitted(self)
        clips, _ = self._validate_clips(X, reset=False)
        results = [self._compute_probabilities(*self._score_recording(clip)) for clip in clips]
        if self.has_plain_labels_:
            return np.array([result.probabilities.mean(0) for result in results])
        return pack_cells(results)[:, 0]

    def predict_with_proba(self, X: Any) -> tuple[list[Timeline], list[FrameProbabilities]]:
        """Return the timelines of ``predict`` and the result of ``predict_proba``, in one pass.

        Parameters
        ----------
        X : list of sequences
            As for ``fit``.

        Returns
        -------
        timelines : list of timelines
        probabilities : list of named tuples
        """
        check_is_fitted(self)
        clips, _ = self._validate_clips(X, reset=False)
        timelines, probabilities = [], []
        for clip in clips:
            scored = self._score_recording(clip)
            timelines.append(self._decode_timeline(*scored))
            probabilities.append(self._compute_probabilities(*scored))
        return timelines, probabilities

    def score(self, X: Any, y: Any, sample_weight: None = None) -> float:
        """Return the mean of the frame accuracy and the bout F1; for plain labels, the accuracy.

        Annotated time that is predicted as ``UNSCORED`` counts as wrong. Recordings are pooled, so
        ``sample_weight`` must be None, which is what ``Pipeline.score`` passes under metadata
        routing.
        """
        constraints.NONE.check("sample_weight", sample_weight)
        predicted = self.predict(X)
        if self.has_plain_labels_:
            return float(np.mean(predicted == column_or_1d(y)))
        accuracy = metrics.frame_accuracy(y, predicted, predicted_unscored="wrong")
        return (accuracy + metrics.bout_f1(y, predicted, predicted_unscored="wrong")) / 2

    @property
    def gains_(self) -> np.ndarray:
        """The stacking weights (tracks, views), first of each stream's near and far view."""
        return self.scorer_.gains_

    @property
    def median_seconds_(self) -> list[np.ndarray]:
        """For each track, the median duration of each state."""
        return self.decoder_.median_seconds_

    @property
    def transitions_(self) -> list[np.ndarray]:
        """For each track, the probability that the column's state follows the row's."""
        return self.decoder_.transitions_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "segmenter"
        tags.target_tags.required = True
        return tags

    def _validate_timelines(self, y: Any, clips: list[Clip], is_table: bool) -> list[Timeline]:
        if y is None:
            raise ValueError("BoutClassifier requires y to be passed, but the target y is None.")
        timelines = validate_timelines(y, len(clips))
        self.has_plain_labels_ = timelines is None
        if timelines is not None:
            check_timeline_lengths(clips, timelines)
            return timelines
        if not is_table:
            raise ValueError(
                "y must have a timeline for each recording: a list of (start, end, label). For one "
                "label per clip, use make_two_stream."
            )
        return labels_to_timelines(y, clips)

    def _fit_tracks(self, timelines: list[Timeline]) -> None:
        labels = list_behaviours([s for s in timeline if s.end > s.start] for timeline in timelines)
        if not labels:
            raise ValueError("y has no bout of positive duration, so there is nothing to learn.")
        self.classes_ = np.array(labels, None if len(set(map(type, labels))) == 1 else object)
        indices = list(range(len(labels)))
        if self.overlap == "auto":
            self.tracks_ = partition_into_tiers(timelines, labels)
        else:
            self.tracks_ = [[index] for index in indices] if self.overlap else [indices]

    def _get_track_labels(self) -> list[list[Any]]:
        return [self.classes_[track].tolist() for track in self.tracks_]

    def _encode_timeline(self, timeline: Timeline, edges: np.ndarray) -> np.ndarray:
        """Return the states (T, tracks) of a recording."""
        tracks = [
            timeline_to_states(timeline, labels, edges) for labels in self._get_track_labels()
        ]
        return np.column_stack(tracks)

    def _make_folds(self, states: list[np.ndarray], groups: Any) -> list[np.ndarray]:
        group_indices = np.arange(len(states))
        if groups is not None:
            check_consistent_length(states, groups)
            group_indices = np.unique(column_or_1d(groups), return_inverse=True)[1]
        folds, follows_groups = make_step_folds(states, group_indices)
        has_groups = groups is not None or (len(states) > 1 and not self.has_plain_labels_)
        if has_groups and not follows_groups:
            unit = "recording" if groups is None else "group"
            warnings.warn(
                f"Most annotated time is of behaviours that occur in only one {unit}, so the "
                f"confidences are calibrated on blocks of time within {unit}s, and are optimistic "
                f"for a new {unit}. Annotate each behaviour in several {unit}s.",
                stacklevel=4,
            )
        return folds

    def _count_states(self) -> list[int]:
        return [len(track) + 1 for track in self.tracks_]

    def _fit_out_of_fold(
        self, recordings: TrainingRecordings, sample: TrainingSample, *, tune_decoder: bool
    ) -> None:
        """Fit the scorer; then the novelty limits, the decoder's weights and the calibration."""
        contexts, statuses, states, folds = recordings
        radius = _OUT_OF_FOLD_SECONDS / self.step_
        steps = [bout_completion.find_nearby_steps(recording, radius) for recording in states]
        scores = self.scorer_.fit_predict(
            contexts, sample, self._count_states(), folds, steps, self.n_jobs
        )
        scored = [index for index, indices in enumerate(steps) if len(indices)]
        scores = [override_scores(scores[i], statuses[i][steps[i]]) for i in scored]
        training_states = [mask_excluded_states(states[i], statuses[i])[steps[i]] for i in scored]
        states = [states[i][steps[i]] for i in scored]
        edges = [contexts[i].edges[np.r_[steps[i], steps[i][-1] + 1]] for i in scored]
        changes = np.concatenate([contexts[i].compute_changes()[steps[i]] for i in scored])

        training_tracks = group_by_track([recording.T for recording in training_states])
        limits = map(
            novelty.fit_novelty_limits, training_tracks, group_by_track(scores), strict=True
        )
        self.novelty_limits_ = list(limits)
        self.unannotated_seconds_ = np.zeros(len(contexts))
        self.unannotated_seconds_[scored] = estimate_unannotated_seconds(
            training_states, scores, self.step_
        )

        decoder_scores = [self._apply_novelty(recording) for recording in scores]
        evaluate = partial(compute_bout_quality, edges, self._get_track_labels(), states)
        if tune_decoder:
            self.decoder_.select_weights(decoder_scores, evaluate)

        decoded = [self.decoder_.predict(recording) for recording in decoder_scores]
        evaluations = evaluate_tracks(states, decoded, scores)
        tracks = zip(evaluations, np.concatenate(states).T, self.tracks_, strict=True)
        self.membership_statistics_ = [
            novelty.fit_membership_statistics(bouts, true, changes, len(track) + 1)
            for bouts, true, track in tracks
        ]
        predicted = list(map(self._reject_outliers, decoded, scores, strict=True))
        self.calibration_ = confidence.fit_platt_scaling(evaluate_tracks(states, predicted, scores))

    def _apply_novelty(self, scores: list[FrameScores]) -> list[FrameScores]:
        if self.unfamiliar == "unscored":
            return scores
        return list(map(novelty.favour_background, scores, self.novelty_limits_, strict=True))

    def _reject_outliers(self, states: np.ndarray, scores: list[FrameScores]) -> np.ndarray:
        arguments = states, scores, self.membership_statistics_
        if self.normalize != "recording":
            return novelty.reject_local_outliers(*arguments, self.step_)
        return np.array(list(map(novelty.reject_outlier_bouts, *arguments, strict=True)))

    def _make_context(self, clip: Clip) -> tuple[RecordingContext, np.ndarray]:
        """Return the context of a recording, and the ``StepStatus`` of each step."""
        (context,) = self.context_.transform([clip])
        if self.unfamiliar == "background":
            return context, np.full(len(context), StepStatus.NORMAL)
        return context, exclude_abnormal_steps(context, clip, self.step_, self.status_limits_)

    @limit_blas_threads()
    def _score_recording(self, clip: Clip) -> tuple[np.ndarray, list[FrameScores], np.ndarray]:
        """Return the step edges, each track's scores and the status; warn of unscored time."""
        context, status = self._make_context(clip)
        scores = self.scorer_.predict(context, n_jobs=self.n_jobs)
        if self.unfamiliar == "unscored" and not self.has_plain_labels_:
            for track_scores in scores:
                is_unfamiliar = novelty.find_unfamiliar_steps(track_scores, self.step_)
                status[is_unfamiliar & (status == StepStatus.NORMAL)] = StepStatus.UNFAMILIAR
        if (status == StepStatus.UNFAMILIAR).any():  # Remove them from their neighbours' contexts.
            context.restrict(status == StepStatus.NORMAL)
            scores = self.scorer_.predict(context, n_jobs=self.n_jobs)
        if message := describe_unscored_time(clip.name, status, context.edges):
            warnings.warn(message, stacklevel=4)
        return context.edges, override_scores(scores, status), status

    def _decode_timeline(
        self, edges: np.ndarray, scores: list[FrameScores], status: np.ndarray
    ) -> Timeline:
        states = self._reject_outliers(self.decoder_.predict(self._apply_novelty(scores)), scores)
        states[:, status > StepStatus.EMPTY] = -1
        confidences = []
        for track, track_scores, limits in zip(states, scores, self.novelty_limits_, strict=True):
            confidences.append(
                confidence.compute_confidences(track, track_scores, self.calibration_)
            )
            if self.unfamiliar == "background":
                log_familiarity = novelty.compute_log_familiarity(track_scores, limits)
                confidences[-1] *= np.exp(log_familiarity[np.arange(len(track)), track])
            else:
                confidences[-1] *= novelty.compute_confidence_factors(track_scores)
        timeline = states_to_timeline(states, self._get_track_labels(), edges, confidences)
        spans = np.round(edges[find_true_runs(status > StepStatus.EMPTY)], TIME_DECIMALS).tolist()
        return sorted(
            timeline + [Segment(start, end, UNSCORED) for start, end in spans], key=lambda s: s[:2]
        )

    def _compute_probabilities(
        self, edges: np.ndarray, scores: list[FrameScores], status: np.ndarray
    ) -> FrameProbabilities:
        probabilities = np.empty((len(status), len(self.classes_)))
        for track, track_scores in zip(self.tracks_, scores, strict=True):
            probabilities[:, track] = np.exp(track_scores.log_probabilities[:, 1:])
        probabilities[status > StepStatus.EMPTY] = np.nan
        return FrameProbabilities(edges[:-1], probabilities)
