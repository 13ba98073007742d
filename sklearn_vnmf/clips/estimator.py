"""The base class of estimators of clips: input validation and parallelism over clips."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from .._utils import constraints, parallel, progress
from .._utils.blas import limit_blas_threads
from .._video.reader import prefetch_frame_indices
from .clip import Clip
from .parallel import map_clip_tasks
from .validation import INPUT_DESCRIPTIONS, as_clips, list_file_paths, split_rows

_MISSING_VALUE_STRINGS = "None", "nan", "<NA>"  # From Python, NumPy and pandas.


class ClipEstimator(BaseEstimator):
    """An estimator whose samples are clips."""

    needs = "video"
    frame_shape: Any = None
    _constraints: ClassVar[dict[str, constraints.Constraint]] = {}

    def _validate_input(self, X: Any, *, reset: bool) -> list[Clip] | np.ndarray:
        """Validate the parameters and X.

        Return a list of clips or, for a numeric 2-D X, an array of shape (clips, frames, ...).
        """
        constraints.allow_options(*INPUT_DESCRIPTIONS).check(
            f"{type(self).__name__}.needs", self.needs
        )
        constraints.check_parameters(self, self._constraints)
        rows = split_rows(X, self.needs)
        if rows is None:
            return self._validate_table(X, reset)
        if reset:
            self.__dict__.pop("n_features_in_", None)
            self.__dict__.pop("feature_names_in_", None)
            columns = list(getattr(X, "columns", []))
            if columns and all(isinstance(name, str) for name in columns):
                self.feature_names_in_ = np.array(columns, object)
        if parallel.count_workers(n_jobs := getattr(self, "n_jobs", None)) > 1:
            prefetch_frame_indices(list_file_paths(rows), n_jobs)
        return as_clips(rows, self.needs)

    def _validate_table(self, X: Any, reset: bool) -> np.ndarray:
        table = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32])
        width = table.shape[1]
        frame_shape = self.frame_shape or ((width,) if self.needs == "sequence" else (1, width))
        if width % math.prod(frame_shape):
            raise ValueError(
                f"X has {width} columns, which is not a multiple of the {math.prod(frame_shape)} "
                f"values in frame_shape={frame_shape}."
            )
        return table.reshape(len(table), -1, *frame_shape)

    def _validate_clips(self, X: Any, *, reset: bool) -> tuple[list[Clip], bool]:
        """Return the validated clips, and whether X is a numeric 2-D array."""
        clips = self._validate_input(X, reset=reset)
        if isinstance(clips, list):
            return clips, False
        channels = "grey" if clips.ndim == 4 else None
        return as_clips([[Clip(frames, channels=channels)] for frames in clips], self.needs), True

    def _map_clips(
        self, function: Callable[..., Any], clips: Sequence[Clip], *arguments: Sequence[Any]
    ) -> list[Any]:
        """Return ``list(map(function, clips, *arguments))``, computed by ``n_jobs`` workers."""
        tasks = list(zip(clips, *arguments, strict=True))
        n_jobs, verbose = getattr(self, "n_jobs", None), getattr(self, "verbose", False)
        # The limit is set before any worker starts, so that rounding is the same for all clips.
        with limit_blas_threads():
            results = map_clip_tasks(function, tasks, clips, n_jobs)
            return progress.collect_with_progress(results, type(self).__name__, len(tasks), verbose)


def pack_cells(cells: list[Any], is_table: bool = False) -> np.ndarray:
    """Return one result per clip as an object column or, if ``is_table``, as flattened rows."""
    if is_table:
        return np.array([np.asarray(cell).ravel() for cell in cells])
    return np.fromiter(cells, object, len(cells)).reshape(-1, 1)


def validate_targets(y: Any) -> np.ndarray:
    """Return y as a dense array. Raise a ValueError if it is ragged or has missing labels."""
    try:
        targets = y.toarray() if issparse(y) else np.asarray(y)
    except ValueError as error:
        raise ValueError(
            "y must have one label per clip, or one row of 0 and 1 per clip for multiple labels. "
            "Timelines are for make_segmenter, which no meta-estimator but a search can wrap."
        ) from error
    if targets.dtype == object:
        for index, label in np.ndenumerate(targets):
            if index and not isinstance(label, str) and str(label) in _MISSING_VALUE_STRINGS:
                raise ValueError(
                    f"The label of clip {index[0]} is {label}. Label the clip, or remove it."
                )
    return targets


def count_channels(clip: Clip) -> int:
    """Return the length of a clip's last axis, or 1 for a grey video."""
    return 1 if clip.ndim == 3 else clip.shape[-1]


def check_channels(clips: Sequence[Clip], expected: int, source: str) -> None:
    """Raise a ValueError unless each clip has the ``expected`` channel count of ``source``."""
    for clip in clips:
        if count_channels(clip) != expected:
            unit = "features" if clip.ndim == 2 else "channels"
            raise ValueError(
                f"{clip.name} has {count_channels(clip)} {unit}, but {source} has {expected}. "
                "Transform all clips with the same stages."
            )


def add_channel_axis(chunk: np.ndarray) -> np.ndarray:
    """Return frames (N, H, W) or (N, H, W, C) as float32 (N, H, W, C)."""
    return np.asarray(chunk[..., None] if chunk.ndim == 3 else chunk, np.float32)


def make_missing_description_error(clip: Clip, missing: str) -> ValueError:
    """Return the error for a bare array where a stage requires a clip with a description."""
    return ValueError(
        f"{clip.name} is a bare array, so {missing} is lost. If a custom step returned it, make "
        "that step a FrameFunction or a Stage, or return clip.with_frames(array) from it. If it "
        "is the pipeline's input, wrap it as Clip(array)."
    )
