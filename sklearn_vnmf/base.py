"""The base classes of built-in and user-defined stages."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ._utils.cache import make_cache_key
from ._utils.fingerprint import compute_fingerprint
from ._utils.parameter_names import EXECUTION_PARAMETERS
from ._utils.pixels import to_unit_grey, to_unit_range
from .clips import feature_names
from .clips.clip import Clip
from .clips.estimator import ClipEstimator, add_channel_axis, pack_cells
from .clips.joined import JoinedClip

_METADATA_ATTRIBUTES = {
    "n_features_in_",
    "feature_names_in_",
    "n_features_out_",
    "column_groups_",
    "clip_seconds_",
    "has_still_clips_",
}
_INTERNAL_ATTRIBUTES = {"_is_snapshot", "_sklearn_output_config", "_metadata_request"}
_CHANNEL_FIELDS = "channels", "grid", "mirror_pairs", "components", "components_channels"


class Stage(TransformerMixin, ClipEstimator):
    """Base class of stages: transformers that return one result per clip.

    A subclass sets ``needs`` and ``gives``, and overrides :meth:`transform_frames`. It is then
    evaluated lazily, preserves each clip's :class:`Description`, validates X, and names the clip in
    its errors. If it has a ``memory`` parameter, its results are cached under a key that changes
    with its code. A stage that learns also overrides :meth:`fit_clips`. The base class is the
    identity transform.

    Attributes
    ----------
    needs : str, default="any"
        The format of the frames that :meth:`transform_frames` receives, as float32. "grey" is
        (N, H, W) and "rgb" is (N, H, W, 3), both with white at 1. "field" is (N, H, W, C), and
        "sequence" is (N, D). With "video" and "any", frames are not converted. Incompatible clips
        raise a ValueError.
    gives : str, default=None
        The ``channels`` of the result, as in :class:`Description`. None keeps those of the input
        if the channel count is unchanged.
    neighbours : sequence of int, default=None
        Frame offsets such as (-1, 0, 1). The frames then have a second axis, with one entry per
        offset.
    clip_seconds_ : float
        The median duration of the training clips.
    has_still_clips_ : bool
        Whether any training clip has no motion.

    See Also
    --------
    FrameFunction : A stage from a plain function.
    Clip.map : The operation that a stage applies to each clip.
    load_model : Loads a model with a custom stage, if its class is listed in ``trusted``.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import Stage
    >>> class Change(Stage):
    ...     needs, gives, neighbours = "grey", "grey", (0, 1)
    ...
    ...     def transform_frames(self, frames):
    ...         return np.abs(frames[:, 1] - frames[:, 0])
    >>> Change().fit_transform([np.zeros((9, 48, 64))])[0, 0].shape
    (9, 48, 64)
    """

    needs = "any"
    gives: str | None = None
    neighbours: Sequence[int] | None = None
    _pools_time = False  # Whether the result is one numeric row per clip, for any X.

    def fit_clips(self, clips: list[Clip], y: Any) -> None:
        """Learn from validated clips. Override this in a stage that learns.

        Store the fitted state as arrays, numbers, strings or estimators, in attributes whose names
        end in an underscore. These are part of the cache key, and are saved in model files.

        Parameters
        ----------
        clips : list of Clip
            In the format of ``needs``. Indexing a clip computes only the requested frames.
        y : array or None
            The targets passed to ``fit``.
        """

    def transform_frames(self, frames: np.ndarray) -> np.ndarray:
        """Transform each frame of a chunk. Override this in a custom stage.

        Parameters
        ----------
        frames : ndarray
            In the format of ``needs`` and ``neighbours``. The frames need not be consecutive.

        Returns
        -------
        ndarray
            (N, H, W) or (N, H, W, C) for images and fields, or (N, D) for a sequence.
        """
        return frames

    def transform_clip(self, clip: Clip) -> Any:
        """Transform one clip. Override this in a stage that needs the whole clip.

        Parameters
        ----------
        clip : Clip
            In the format of ``needs``.

        Returns
        -------
        Clip or ndarray
            The result of :meth:`Clip.map` or :meth:`Clip.with_frames`, or an array whose rows are
            assumed to be uniformly spaced over the clip.
        """
        memory = getattr(self, "memory", None)
        function = _FrameTransform(self, clip.name)
        return clip.map(
            function, neighbours=self.neighbours, memory=memory, **self._get_description_changes()
        )

    def fit(self, X: Any, y: Any = None) -> Self:
        """Validate the clips, and call :meth:`fit_clips`.

        Parameters
        ----------
        X : list of clips
            Arrays, paths or :class:`Clip` objects, or the result of an earlier stage. A numeric
            2-D array holds one flattened clip per row.
        y : array, default=None
            Ignored by most stages.

        Returns
        -------
        self
        """
        self._fit(*self._prepare_clips(X, reset=True), y)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Transform each clip independently.

        Parameters
        ----------
        X : list of clips
            As for ``fit``.

        Returns
        -------
        ndarray
            An object array of shape (n_clips, 1), where ``result[i, 0]`` is the :class:`Clip` of
            sample i. For a numeric 2-D X, one flattened result per row.
        """
        check_is_fitted(self)
        clips, is_table = self._prepare_clips(X, reset=False)
        return self._transform_clips(clips, is_table)

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """Fit and transform, validating the clips only once."""
        clips, is_table = self._prepare_clips(X, reset=True)
        self._fit(clips, is_table, y)
        return self._transform_clips(clips, is_table)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the output columns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            The names of the input columns. By default, those of the DataFrame passed to ``fit``.

        Returns
        -------
        ndarray of str
            Numeric columns are named by their indices, as in ``motion__block3__pattern5__mean``.
            Columns of clips are named after the class, as in ``figurecrop0``. So are all columns
            of a model saved by version 0.2.0 or earlier, whose later steps may require those names.
        """
        check_is_fitted(self)
        is_table = hasattr(self, "n_features_in_")
        if not (is_table or self._pools_time) and feature_names.is_rendering_html():
            # scikit-learn catches this, and omits the feature count from its diagram.
            raise ValueError(f"{type(self).__name__} returns clips, which have no feature count.")
        input_names = self._validate_input_features(input_features)
        if input_names is not None and not is_table:
            input_names = feature_names.get_stream_names(input_names)
        class_axis = type(self).__name__.lower(), getattr(self, "n_features_out_", 1)
        groups = getattr(self, "column_groups_", None) or [(None, [class_axis])]
        default_prefix = "x" if is_table else "stream"
        names = feature_names.expand_column_names(groups, input_names, default_prefix)
        return np.array(names, object)

    def _validate_input_features(self, input_features: Any) -> list[str] | None:
        names = getattr(self, "feature_names_in_", input_features)
        if input_features is not None:
            if not np.array_equal(input_features, names):
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(names) != getattr(self, "n_features_in_", len(names)):
                raise ValueError(
                    f"input_features should have length equal to {self.n_features_in_}, "
                    f"got {len(names)}."
                )
        return None if names is None else list(map(str, names))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_features_out_") or not self.__sklearn_tags__().requires_fit

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        cls = type(self)
        tags.requires_fit = cls.fit_clips is not Stage.fit_clips or cls.fit is not Stage.fit
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _prepare_clips(self, X: Any, *, reset: bool) -> tuple[list[Clip], bool]:
        """Return the clips in the format of ``needs``, and whether X is a numeric 2-D array."""
        clips, is_table = self._validate_clips(X, reset=reset)
        return [self._convert_clip(clip) for clip in clips], is_table

    def _convert_clip(self, clip: Clip) -> Clip:
        return convert_clip(clip, self.needs)

    def _fit(self, clips: list[Clip], is_table: bool, y: Any) -> None:
        self.clip_seconds_ = float(np.median([clip.description.duration for clip in clips]))
        self.has_still_clips_ = any(clip.description.is_still for clip in clips)
        self.fit_clips(clips, y)
        self.column_groups_ = self._describe_columns(clips[0], is_table)
        self.n_features_out_ = self._count_columns(clips[0], is_table)

    def _describe_columns(self, clip: Clip, is_table: bool) -> list[feature_names.ColumnGroup]:
        """Return the layout of the output columns, or [] to name them after the class."""
        if not is_table:
            return []
        cell = self._make_snapshot()._transform_to_cell(clip)
        return [(None, [("frame", len(cell)), *feature_names.get_frame_axes(cell)])]

    def _count_columns(self, clip: Clip, is_table: bool) -> int:
        return feature_names.count_columns(self.column_groups_) or 1

    def _transform_clips(self, clips: list[Clip], is_table: bool) -> np.ndarray:
        return pack_cells(
            self._map_clips(self._make_snapshot()._transform_to_cell, clips), is_table
        )

    def _transform_to_cell(self, clip: Clip) -> Clip:
        result = self.transform_clip(clip)
        if not isinstance(result, Clip):
            _check_finite(result, self, clip.name)
            result = clip.with_frames(result, **self._get_description_changes())
        keeps_features = self.gives is None and result.shape[1:] == clip.shape[1:]
        if keeps_features and isinstance(clip, JoinedClip) and clip.ndim == 2:
            return _split_into_streams(result, clip.parts)
        return result

    def _get_description_changes(self) -> dict[str, Any]:
        return {} if self.gives is None else {"channels": self.gives}

    def _make_snapshot(self) -> Self:
        """Copy the stage, so that a later ``fit`` or ``set_params`` cannot affect lazy results."""
        memory = getattr(self, "memory", None)
        snapshot = copy.deepcopy(self, {id(memory): memory})
        snapshot._is_snapshot = True
        return snapshot

    def _get_result_params(self) -> dict[str, Any]:
        """Return the parameters that the results depend on."""
        parameters = self.get_params(deep=False).items()
        return {name: value for name, value in parameters if name not in EXECUTION_PARAMETERS}

    def _get_fitted_state(self) -> dict[str, Any]:
        """Return the fitted attributes that the results depend on."""
        names = sorted(name for name in vars(self) if name.endswith("_"))
        return {name: getattr(self, name) for name in names if name not in _METADATA_ATTRIBUTES}

    def _get_custom_state(self) -> dict[str, Any]:
        """Return a custom stage's remaining attributes, which may also hold fitted state."""
        if type(self).__module__.startswith("sklearn_vnmf."):
            return {}
        excluded = self.get_params(deep=False).keys() | _INTERNAL_ATTRIBUTES
        state: Any = self.__getstate__() or {}
        return {name: state[name] for name in sorted(state.keys() - excluded) if name[-1] != "_"}

    @property
    def _cache_key(self) -> str:
        """The cache key of the stage's code, parameters and fitted state."""
        key = vars(self).get("_snapshot_cache_key")
        if key is None:
            state = self._get_fitted_state() | self._get_custom_state()
            key = make_cache_key(
                compute_fingerprint([type(self), self._get_result_params(), state])
            )
            if vars(self).get("_is_snapshot"):  # A snapshot is never modified.
                self._snapshot_cache_key = key
        return key


class _FrameTransform:
    """A stage's ``transform_frames`` with a check for finite output.

    ``clip_name`` appears in error messages, but is not part of the cache key.
    """

    def __init__(self, stage: Stage, clip_name: str) -> None:
        self.stage = stage
        self.clip_name = clip_name

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        result = self.stage.transform_frames(frames)
        _check_finite(result, self.stage, self.clip_name)
        return result

    def __repr__(self) -> str:
        return repr(self.stage)

    @property
    def _cache_key(self) -> str:
        return self.stage._cache_key


def _check_finite(frames: Any, stage: Stage, clip_name: str) -> None:
    if not np.isfinite(np.asarray(frames, np.float32)).all():
        raise ValueError(
            f"{stage!r} returned NaN, infinity or None for {clip_name}. It must return finite "
            "values, also for black or motionless frames."
        )


def _split_into_streams(sequence: Clip, streams: list[Clip]) -> Clip:
    """Split the features of ``sequence`` like ``streams``, and restore their descriptions."""
    boundaries = np.cumsum([stream.shape[1] for stream in streams])[:-1]
    stream_frames = np.split(np.asarray(sequence), boundaries, axis=1)
    cells = []
    for stream, frames in zip(streams, stream_frames, strict=True):
        fields = {name: getattr(stream.description, name) for name in _CHANNEL_FIELDS}
        cells.append(sequence.with_frames(frames, **fields))
    return JoinedClip(cells)


def convert_clip(clip: Clip, needs: str) -> Clip:
    """Lazily convert the frames of a validated clip to the format ``needs``."""
    is_float = clip.dtype == np.float32
    if needs == "grey" and not (is_float and clip.ndim == 3):
        return clip.map(to_unit_grey, frame_shape=clip.shape[1:3], channels="grey")
    if needs == "rgb":
        clip = clip.in_color()
        return clip.map(to_unit_range, frame_shape=clip.shape[1:])
    if needs == "field" and not (is_float and clip.ndim == 4):
        return clip.map(add_channel_axis, frame_shape=(*clip.shape[1:], 1)[:3])
    return clip


class MultiStreamStage(Stage):
    """A stage whose result has one column per stream, like that of a ``FeatureUnion``."""

    def _compute_streams(self, clip: Clip) -> list[Clip]:
        """Return one sequence per stream. This is called on a snapshot of the stage."""
        raise NotImplementedError

    def _compute_rows(self, clips: list[Clip]) -> list[list[Clip]]:
        """Return the streams of each clip. A stage that shares work between clips overrides it."""
        return self._map_clips(self._compute_streams, clips)

    def _count_streams(self) -> int:
        raise NotImplementedError

    def _describe_columns(self, clip: Clip, is_table: bool) -> list[feature_names.ColumnGroup]:
        return []

    def _count_columns(self, clip: Clip, is_table: bool) -> int:
        return (
            self._transform_clips([clip], is_table).shape[1] if is_table else self._count_streams()
        )

    def _transform_clips(self, clips: list[Clip], is_table: bool) -> np.ndarray:
        rows = self._make_snapshot()._compute_rows(clips)
        columns = [pack_cells(list(column), is_table) for column in zip(*rows, strict=True)]
        return np.hstack(columns) if columns else np.empty((len(clips), 0), object)
