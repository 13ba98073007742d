"""One row per clip, from its distances to the training clips."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_consistent_length, gen_batches

from .._utils import constraints
from .._utils.cache import get_or_compute, make_cache_key
from .._utils.fingerprint import compute_fingerprint
from .._utils.parallel import map_in_threads
from .._utils.sampling import sample_uniform_indices
from ..base import Stage
from ..clips.clip import Clip
from ..clips.estimator import check_channels, make_missing_description_error, validate_targets
from ..clips.feature_names import Axis, ColumnGroup
from ..clips.joined import get_joined_clips
from . import descriptors, mds, metric_learning, network_embedding, trajectories
from .active_duration import compute_active_duration
from .network_embedding import split_pretrained_streams
from .row_rate import compute_max_row_rate, match_row_rate
from .space_time_patterns import SpaceTimePatterns
from .streams import LAGS, get_stream_layouts, load_streams

MAX_DISTANCE = 1e6  # The distance of a motionless clip from training clips that all have motion.
_CLIPS_PER_BATCH = 256  # Bounds the memory for descriptors.
_DESCRIPTOR_ATTRIBUTES = "cooccurrences_", "trajectories_", "lagged_cooccurrences_", "encodings_"


class TemporalEmbedding(Stage):
    """Embed each sequence (T, D) as a unit vector, by its distances to the training clips.

    Clips are compared by three descriptors. *Co-occurrences* measure which patterns are active in
    the same block at the same time, and roughly where, but not when. *Lagged co-occurrences*
    measure which pattern follows which, at any position and time. *Trajectories* describe the
    features from start to end, and are aligned by dynamic time warping (DTW). The encoding by a
    second layer of ``patterns`` is an optional fourth. Classical multidimensional scaling (MDS)
    converts the weighted sum of the squared distances to at most one column per training clip.

    A sequence with fewer or more rows per second than the training data, as from a video with
    another frame rate, is first resampled by linear interpolation.

    Each cell in a row of X is a stream. Its :class:`Description` specifies its grid, which may
    differ between streams; a stream without a grid is one block. Streams from
    :class:`PretrainedFeatures` are embedded separately, from their means over the clip and over its
    thirds. The two embeddings are weighted by cross-validation on the training clips, or
    equally if ``whiten`` is False or there are no targets.

    Each coordinate mixes all streams, blocks and patterns, so the columns are named ``mds0``,
    ``mds1`` and so on, then ``pretrained_mds0`` and so on, and last ``nearest_distance``.

    Parameters
    ----------
    n_slots : int, default=16
        Number of time steps in a trajectory. Ignored if ``order_weight=0``.
    order_weight : "auto" or float, default="auto"
        Weight of the trajectory distance, relative to a total of 1 for the co-occurrences. "auto"
        is 0.8 + 10 a², where a is the mean cosine similarity between the training clips' centred
        trajectories. a is near 0 for periodic movements, and about 0.3 for movements with a start
        and an end. Both constants were tuned on the data sets in the manual. With 0,
        ``lags=()`` and ``patterns=None``, the result is invariant to the order of the frames.
    lags : sequence of int, default=(1, 2, 4)
        Lags of the lagged co-occurrences, in rows of the sequence. Their distance has a quarter of
        the co-occurrences' weight.
    patterns : SpaceTimePatterns, default=None
        The second layer, a clone of which is fitted on the training clips. With its defaults, it
        adds 96 KiB per reference clip to the model.
    pattern_weight : float, default=0.6
        The second layer's fraction of the mean total distance. Ignored if ``patterns`` is None.
    centering : float, default=0.6
        Fraction of a clip's mean that is subtracted from its trajectory. With 1, only changes
        count. Ignored if ``order_weight=0``.
    focus : bool, default=True
        Whether the co-occurrences are dominated by strong blocks and by their changes, so that a
        static background has little weight. If False, all but the weakest blocks have equal weight.
    mirror : float, default=0.25
        Weight with which each stream from ``VNMFPatterns(mirror=True)`` is blended with its mirror
        image. Below 0.5, left and right remain distinct. Ignored if no stream has mirror pairs.
    whiten : bool, default=True
        Whether to apply within-class whitening, which shrinks the directions of largest variance
        within the classes; these mostly encode person and scene. For multilabel targets, a class
        is a combination of labels. For continuous targets, it is a few clips with similar values.
        Ignored if ``fit`` receives no targets.
    needs_grid : bool, default=False
        Whether to raise an error for a row that has only bare arrays, which have lost their grids
        and mirror pairs. Set it after :class:`ComplexCellPooling`.
    with_distance : bool, default=False
        Whether to append a column with the squared co-occurrence distance to the nearest training
        clip. It is 1e6 for a motionless clip if all training clips have motion. :func:`calibrate`
        sets this parameter.
    with_duration : bool, default=False
        Whether to append a column with each clip's duration in seconds, excluding trimmed
        intervals. It precedes the distance column. :func:`calibrate` sets this parameter.
    max_references : int, default=1000
        Maximum number of training clips to compare with, sampled uniformly. It bounds the run time
        and the size of the model.
    frame_shape : (int,), default=None
        Features per frame if X is a numeric 2-D array; by default each row is one frame. Ignored if
        X holds clips.
    memory : str or joblib.Memory, default=None
        Cache for the results of ``fit`` and ``transform``.
    n_jobs : int, default=None
        The number of workers: processes for files, threads for arrays.

    Attributes
    ----------
    order_weight_ : float
        The weight of the trajectory distance.
    row_rate_ : float or None
        The highest number of rows per second in the reference clips, or None if it is unknown.
    max_row_count_ : int
        The length of the longest reference clip, beyond which resampling lengthens no sequence.
    cooccurrences_ : ndarray of shape (references, pairs of patterns)
        The co-occurrences of the reference clips.
    lagged_cooccurrences_ : ndarray of shape (references, lags * pairs within streams)
        The lagged co-occurrences of the reference clips.
    trajectories_ : ndarray of shape (references, n_slots, directions)
        The trajectories of the reference clips, projected on ``trajectory_basis_``.
    patterns_ : SpaceTimePatterns or None
        The fitted second layer.
    encodings_ : ndarray of shape (references, patterns * directions)
        The second layer's encodings of the reference clips, if there is one.
    trajectory_basis_ : ndarray of shape (features, directions)
        The leading singular vectors of the training trajectories, at most 160.
    stream_layouts_ : list of tuple
        The feature count, grid and mirror pairs of each stream.
    distance_weights_ : ndarray of shape (3,) or (4,)
        The factors of the squared distances of co-occurrences, trajectories, lagged co-occurrences
        and encodings.
    mean_distances_ : ndarray of shape (references,)
        The mean distance of each reference clip to the reference clips.
    axes_ : ndarray of shape (references, columns)
        The projection from centred distances to coordinates.
    separability_ : float
        The squared signal-to-noise ratio of a ridge classifier of the pattern streams, from
        cross-validation on the reference clips. It is their weight against the pretrained streams.
    network_ : (mean, axes, weight) or None
        The projection of the pretrained streams, and their fraction of each row's squared norm.

    See Also
    --------
    SpaceTimePatterns : The second layer.
    TemporalPooling : Means over time segments.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import TemporalEmbedding
    >>> forward, backward = np.eye(3), np.eye(3)[::-1]
    >>> embedding = TemporalEmbedding().fit([forward, backward])
    >>> rows = embedding.transform([forward, backward, forward[[0, 0, 0, 1, 2]]])
    >>> (rows @ rows[0]).round()
    array([ 1., -1.,  1.], dtype=float32)
    """

    needs = "sequence"
    _pools_time = True
    _constraints = {
        **dict.fromkeys(["n_slots", "max_references"], constraints.allow_integers(2)),
        "order_weight": constraints.allow_options("auto") | constraints.allow_numbers(),
        **dict.fromkeys(["focus", "whiten", "needs_grid"], constraints.BOOLEAN),
        **dict.fromkeys(["with_distance", "with_duration"], constraints.BOOLEAN),
        "lags": LAGS,
        "patterns": constraints.Constraint(
            lambda patterns: isinstance(patterns, SpaceTimePatterns | None),
            "a SpaceTimePatterns or None",
        ),
        **dict.fromkeys(["pattern_weight", "centering"], constraints.allow_numbers(0, 1)),
        "mirror": constraints.allow_numbers(0, 0.5),
    }

    def __init__(
        self,
        n_slots: int = 16,
        *,
        order_weight: str | float = "auto",
        lags: Sequence[int] = (1, 2, 4),
        patterns: SpaceTimePatterns | None = None,
        pattern_weight: float = 0.6,
        centering: float = 0.6,
        focus: bool = True,
        mirror: float = 0.25,
        whiten: bool = True,
        needs_grid: bool = False,
        with_distance: bool = False,
        with_duration: bool = False,
        max_references: int = 1000,
        frame_shape: Any = None,
        memory: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_slots = n_slots
        self.order_weight = order_weight
        self.lags = lags
        self.patterns = patterns
        self.pattern_weight = pattern_weight
        self.centering = centering
        self.focus = focus
        self.mirror = mirror
        self.whiten = whiten
        self.needs_grid = needs_grid
        self.with_distance = with_distance
        self.with_duration = with_duration
        self.max_references = max_references
        self.frame_shape = frame_shape
        self.memory = memory
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Compute the descriptors of the training clips, and fit the embedding.

        Parameters
        ----------
        X : list of arrays of shape (frames, features), or a numeric 2-D array
            Sequences, as from :class:`ComplexCellPooling`, or one flattened sequence per row.
        y : array of shape (n_clips,) or (n_clips, n_targets), default=None
            The label, labels or values of each clip, for ``whiten``.

        Returns
        -------
        self
        """
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit and transform, computing each distance only once."""
        self._fit(*self._prepare_clips(X, reset=True), y)
        return self.__dict__.pop("_training_output")

    def fit_clips(self, clips: list[Clip], y: Any) -> None:
        """Fit the embeddings of the pattern streams and of the pretrained streams."""
        check_channels(clips, clips[0].shape[1], clips[0].name)
        classes = np.arange(len(clips))
        if self.whiten and y is not None:
            targets = validate_targets(y)
            check_consistent_length(clips, targets)
            classes = metric_learning.encode_target_classes(targets)
        reference_indices = sample_uniform_indices(len(clips), self.max_references)
        pattern_clips, summaries = split_pretrained_streams(clips)
        self._fit_stream_layouts(pattern_clips)
        self.network_: tuple[np.ndarray, np.ndarray, float] | None = None
        self.patterns_: SpaceTimePatterns | None = None
        self.__dict__.pop("encodings_", None)  # Of an earlier fit with patterns.
        rows = None
        if pattern_clips:
            attributes, rows = get_or_compute(
                self.memory,
                lambda: make_cache_key(
                    compute_fingerprint([self._get_result_params(), classes]),
                    [clip.recipe for clip in pattern_clips],
                ),
                partial(self._fit_mds, pattern_clips, classes, reference_indices),
            )
            self.__dict__.update(attributes)
        if summaries is not None:
            mean, axes, separability = network_embedding.fit_projection(
                summaries[reference_indices], classes[reference_indices]
            )
            references = [clips[i] for i in reference_indices]
            separability *= network_embedding.compute_max_squared_norm(references)
            weight = separability / (separability + self.separability_) if pattern_clips else 1.0
            self.network_ = mean, axes, weight
        self._training_output = self._assemble_output(clips, rows, summaries)

    def _convert_clip(self, clip: Clip) -> Clip:
        if self.needs_grid and all(stream.is_plain for stream in get_joined_clips(clip)):
            raise make_missing_description_error(clip, "its grid")
        return clip

    def _describe_columns(self, clip: Clip, is_table: bool) -> list[ColumnGroup]:
        axes: list[Axis] = [("mds", self.axes_.shape[1])] if self.stream_layouts_ else []
        if self.network_ is not None:
            axes.append(("pretrained_mds", self.network_[1].shape[1]))
        if self.with_duration:
            axes.append(("duration", None))
        if self.with_distance:
            axes.append(("nearest_distance", None))
        return [(None, [axis]) for axis in axes]

    def _transform_clips(self, clips: list[Clip], is_table: bool) -> np.ndarray:
        pattern_clips, summaries = split_pretrained_streams(clips)
        if (summaries is None) != (self.network_ is None) or (
            bool(pattern_clips) != bool(self.stream_layouts_)
        ):
            raise ValueError(
                "X and the training data differ in whether they have streams from "
                "PretrainedFeatures, or other streams. Transform all clips with the same stages."
            )
        rows = None
        if pattern_clips:
            n_features = sum(width for width, _, _ in self.stream_layouts_)
            check_channels(pattern_clips, n_features, "the training data")
            rows = get_or_compute(
                self.memory,
                lambda: make_cache_key(self._cache_key, [clip.recipe for clip in pattern_clips]),
                partial(self._embed_clips, pattern_clips),
            )
        return self._assemble_output(clips, rows, summaries)

    def _fit_mds(
        self, clips: list[Clip], classes: np.ndarray, reference_indices: np.ndarray
    ) -> tuple[dict[str, Any], np.ndarray]:
        """Return the fitted attributes, and the result of ``_embed_clips`` for ``clips``."""
        references = [clips[i] for i in reference_indices]
        self._fit_descriptors(references)
        distances = self._fit_references(references)
        self.distance_weights_ = descriptors.compute_distance_weights(
            distances,
            self.order_weight_,
            has_lags=len(self.lags) > 0,
            pattern_weight=None if self.patterns_ is None else self.pattern_weight,
        )
        self.mean_distances_, self.axes_, self.separability_ = metric_learning.fit_whitened_mds(
            distances @ self.distance_weights_, classes[reference_indices]
        )
        if len(references) < len(clips):
            return self._get_fitted_state(), self._embed_clips(clips)
        return self._get_fitted_state(), self._embed_distances(distances)

    def _fit_stream_layouts(self, clips: list[Clip]) -> None:
        self.stream_layouts_ = get_stream_layouts(clips[0]) if clips else []

    def _fit_descriptors(self, clips: list[Clip]) -> None:
        """Fit the row rate, the second layer and the trajectories' basis and weight."""
        self.row_rate_, self.max_row_count_ = compute_max_row_rate(clips), max(map(len, clips))
        clips = self._match_row_rates(clips)
        tasks = [(self._fit_second_layer, clips), (self._fit_trajectory_basis, clips)]
        map_in_threads(operator.call, tasks, self.n_jobs)

    def _match_row_rates(self, clips: list[Clip]) -> list[Clip]:
        return [match_row_rate(clip, self.row_rate_, self.max_row_count_) for clip in clips]

    def _fit_second_layer(self, clips: list[Clip]) -> None:
        self.patterns_ = None
        if self.patterns is not None:
            self.patterns_ = clone(self.patterns).set_params(mirror=self.mirror).fit(clips)

    def _fit_trajectory_basis(self, clips: list[Clip]) -> None:
        sample = []
        for index in sample_uniform_indices(len(clips), trajectories.MAX_BASIS_CLIPS):
            streams = load_streams(clips[index], self.stream_layouts_, self.mirror)
            sample.append(trajectories.compute_trajectory(streams, self.n_slots, self.centering))
        stacked = np.array(sample)
        self.trajectory_basis_ = trajectories.compute_trajectory_basis(stacked)
        if self.order_weight == "auto":
            self.order_weight_ = trajectories.estimate_order_weight(stacked)
        else:
            self.order_weight_ = float(self.order_weight)

    def _fit_references(self, references: list[Clip]) -> np.ndarray:
        """Store the descriptors of ``references``, and return their pairwise distances."""
        stacked = self._compute_descriptors(references)
        self._set_reference_descriptors(stacked)
        return descriptors.compute_descriptor_distances(stacked, stacked, self.n_jobs)

    def _compute_reference_distances(self, clips: list[Clip]) -> np.ndarray:
        """Return the squared distances, with shape (clips, references, descriptors)."""
        queries, references = self._compute_descriptors(clips), self._get_reference_descriptors()
        return descriptors.compute_descriptor_distances(queries, references, self.n_jobs)

    def _get_reference_descriptors(self) -> descriptors.Descriptors:
        return [getattr(self, name) for name in _DESCRIPTOR_ATTRIBUTES if hasattr(self, name)]

    def _set_reference_descriptors(self, stacked: descriptors.Descriptors) -> None:
        self.__dict__.update(zip(_DESCRIPTOR_ATTRIBUTES, stacked, strict=False))

    def _compute_descriptors(self, clips: list[Clip]) -> descriptors.Descriptors:
        compute = partial(  # A bound method would send all references to the workers.
            descriptors.compute_descriptors,
            layouts=self.stream_layouts_,
            mirror=self.mirror,
            n_steps=self.n_slots,
            centering=self.centering,
            trajectory_basis=self.trajectory_basis_,
            focus=self.focus,
            lags=self.lags,
            patterns=self.patterns_,
        )
        return descriptors.stack_descriptors(self._map_clips(compute, self._match_row_rates(clips)))

    def _embed_clips(self, clips: list[Clip]) -> np.ndarray:
        batches = (clips[batch] for batch in gen_batches(len(clips), _CLIPS_PER_BATCH))
        return np.concatenate(
            [self._embed_distances(self._compute_reference_distances(batch)) for batch in batches]
        )

    def _embed_distances(self, distances: np.ndarray) -> np.ndarray:
        """Return the MDS coordinates, and the distance to the nearest reference as a last column.

        That is the co-occurrence distance, since the others saturate for dissimilar clips.
        """
        total_distances = distances @ self.distance_weights_
        coordinates = mds.project_distances(total_distances, self.mean_distances_, self.axes_)
        return np.column_stack([coordinates, distances[..., 0].min(1)])

    def _assemble_output(
        self, clips: list[Clip], rows: np.ndarray | None, summaries: np.ndarray | None
    ) -> np.ndarray:
        """Combine ``rows`` from ``_embed_clips`` with the embedding of the pretrained streams."""
        blocks = [] if rows is None else [rows[:, :-1]]
        if summaries is not None and self.network_ is not None:
            mean, axes, weight = self.network_
            coordinates = network_embedding.project_summaries(summaries, mean, axes)
            blocks = [np.sqrt(1 - weight) * block for block in blocks]
            blocks.append(np.sqrt(weight) * coordinates)
        if self.with_duration:
            blocks.append(np.array([compute_active_duration(clip.seconds()) for clip in clips]))
        if self.with_distance:
            distances = np.zeros(len(clips)) if rows is None else rows[:, -1]
            is_novel = [clip.description.is_still and not self.has_still_clips_ for clip in clips]
            blocks.append(np.where(is_novel, MAX_DISTANCE, distances))
        return np.column_stack(blocks).astype(np.float32)
