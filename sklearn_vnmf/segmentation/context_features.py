"""Context features: statistics of a recording's streams in windows around uniform time steps."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from .._utils.linalg import compute_principal_axes
from .._utils.run_lengths import find_run_bounds, forward_fill
from .._utils.sampling import sample_midpoint_indices
from ..clips.clip import Clip
from ..clips.joined import get_joined_clips
from . import recording_normalization as normalization
from .context_kernel import compute_context
from .frame_features import compute_rms_norm
from .time_grid import find_step_rows, make_step_edges

_CONTEXT_SECONDS = 0.3, 1.0, 3.0, 9.0  # A near view has the first two spans, a far view all.
_NEAR_STATISTICS, _FAR_STATISTICS = 6, 12  # Per column, from ``compute_context``.
_MAX_COLUMNS = 48  # A wider stream is reduced to this number of principal components.
_FAR_COLUMNS, _JOINT_COLUMNS = 24, 12  # Components per stream in a far view, and in a joint view.
_VARIANCE_FLOOR = 0.2  # Of local normalization, relative to the training variance.
_SAMPLE_FRAME_COUNT = 4000
# Standardized columns are clipped this many standard deviations beyond their training range. One
# that hardly varied in training would otherwise outweigh all the others.
_CLIP_MARGIN = 3.0

type StreamScale = dict[str, Any]


class View(NamedTuple):
    """The input of one regression of the frame scorer."""

    streams: tuple[int, ...]
    normalization: str | None  #: "local", "recording" or None, as in ``BoutClassifier``.
    is_far: bool  #: Whether the context is nine seconds on each side, or one second.


class RecordingContext:
    """The scaled streams of one recording, from which context features are computed on demand.

    Attributes
    ----------
    edges : ndarray of shape (n_steps + 1,)
        The boundaries of the time steps in seconds.
    views : list of View
        The feature sets.
    streams, normalized_streams : list of ndarray of shape (n_steps, columns)
        The scaled features before and after per-recording normalization.
    bounds : ndarray of shape (n_steps, 2)
        The range of steps that each step's context may include; by default the whole recording.
    """

    def __init__(
        self, clip: Clip, step: float, scales: list[StreamScale], views: list[View]
    ) -> None:
        _check_widths(clip, [len(scale["mean"]) for scale in scales], "the training data")
        self.edges, self.views = make_step_edges(clip, step), views
        self.spans = np.array(
            [max(round(seconds / step), 2**i) for i, seconds in enumerate(_CONTEXT_SECONDS)]
        )
        self.streams = [
            _scale_stream(stream, scale)[find_step_rows(stream, clip, self.edges)]
            for stream, scale in zip(get_joined_clips(clip), scales, strict=True)
        ]
        self.normalized_streams = self.streams
        self.bounds = np.tile([0, len(self)], (len(self), 1))
        self._is_reducible = [scale["is_ordered"] for scale in scales]

    def __len__(self) -> int:
        return len(self.edges) - 1

    def compute_features(
        self, view_index: int, steps: np.ndarray, bounds: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return one view's features (len(steps), D) at ascending ``steps``, and their reliability.

        The reliability is 1, but falls to 0 where local normalization removes all information.
        ``bounds`` (len(steps), 2) replaces the ranges to which the contexts are clipped.
        """
        view = self.views[view_index]
        bounds = self.bounds[steps] if bounds is None else bounds
        first = max(steps[0] - self.spans[-1], 0)
        features, width = self._select_columns(view, slice(first, steps[-1] + self.spans[-1] + 1))
        n_statistics = _FAR_STATISTICS if view.is_far else _NEAR_STATISTICS
        context = np.empty((len(steps), n_statistics, width), np.float32)
        reliabilities = np.ones(len(steps), np.float32)
        floor = _VARIANCE_FLOOR * len(view.streams) * (view.normalization == "local")
        rows, bounds = steps - first, bounds - first
        compute_context(
            features, rows, bounds, self.spans, view.is_far, floor, context, reliabilities
        )
        return context.reshape(len(steps), -1), reliabilities

    def compute_changes(self) -> np.ndarray:
        """Return each step's distance from the previous one, summed over the streams."""
        return np.sum(list(map(normalization.compute_step_lengths, self.streams)), 0)

    def restrict(self, is_scored: np.ndarray) -> None:
        """Confine the context of each step to its run of equal values of ``is_scored``."""
        self.bounds = find_run_bounds(is_scored)

    def fill_gaps(self, is_measured: np.ndarray) -> None:
        """Forward-fill the streams at the steps where ``is_measured`` is false."""
        if not is_measured.all():
            self.streams = [forward_fill(stream, is_measured) for stream in self.streams]

    def _select_columns(self, view: View, steps: slice) -> tuple[np.ndarray, int]:
        """Return a C-contiguous array, and the number of its first columns that ``view`` uses."""
        n_columns = _FAR_COLUMNS if view.is_far else None
        n_columns = _JOINT_COLUMNS if len(view.streams) > 1 else n_columns
        streams = self.normalized_streams if view.normalization == "recording" else self.streams
        parts = [
            streams[i][steps, : n_columns if self._is_reducible[i] else None] for i in view.streams
        ]
        if len(parts) == 1:  # No copy is needed.
            return streams[view.streams[0]][steps], parts[0].shape[1]
        features = np.hstack(parts)
        return features, features.shape[1]


class ContextFeatures(BaseEstimator):
    """Scale the streams of recordings, and describe each time step by its temporal context.

    There is a near and a far view of each stream, and of all streams together.

    Parameters
    ----------
    step : float, default=0.1
        Seconds per time step.
    normalize : {"local", "recording", None}, default=None
        As in :class:`~sklearn_vnmf.BoutClassifier`.
    with_joint_views : bool, default=True
        Whether to include the views of all streams together.

    Attributes
    ----------
    scales_ : list of dict
        For each stream, the ``limits`` to which it is clipped, and the ``mean`` and the ``matrix``
        that give it a total variance of 1.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import Clip
    >>> recordings = [Clip(np.random.default_rng(0).random((50, 3)), fps=10)]
    >>> (context,) = ContextFeatures().fit(recordings).transform(recordings)
    >>> context.compute_features(0, np.arange(50))[0].shape
    (50, 18)
    """

    def __init__(
        self, step: float = 0.1, *, normalize: str | None = None, with_joint_views: bool = True
    ) -> None:
        self.step = step
        self.normalize = normalize
        self.with_joint_views = with_joint_views

    def fit(self, clips: Sequence[Clip], states: Sequence[np.ndarray] | None = None) -> Self:
        """Learn the scales. ``states`` are used only with ``normalize="recording"``."""
        self.scales_ = _fit_scales(clips)
        if self.normalize == "recording":
            varieties = [_compute_variety(self._make_context(clip)) for clip in clips]
            self.median_variety_ = float(np.median(varieties))
            self.disparity_ = 0.0 if states is None else normalization.compute_disparity(states)
        return self

    def transform(self, clips: Sequence[Clip]) -> list[RecordingContext]:
        """Return the context of each sequence (T, D), which may be joined from several streams."""
        contexts = [self._make_context(clip) for clip in clips]
        if self.normalize == "recording":
            for context in contexts:
                self._normalize_streams(context)
        return contexts

    def _make_context(self, clip: Clip) -> RecordingContext:
        views = _list_views(self.scales_, self.normalize, self.with_joint_views)
        return RecordingContext(clip, self.step, self.scales_, views)

    def _normalize_streams(self, context: RecordingContext) -> None:
        variety = _compute_variety(context)
        strength = normalization.compute_strength(variety, self.median_variety_, self.disparity_)
        context.normalized_streams = [
            normalization.normalize_stream(stream, scale["variance"], strength)
            for stream, scale in zip(context.streams, self.scales_, strict=True)
        ]


def split_rows_by_recording(
    rows: np.ndarray, contexts: Sequence[RecordingContext]
) -> list[np.ndarray]:
    """Convert indices into the concatenated steps of ``contexts`` to the steps of each one."""
    offsets = np.cumsum([0, *map(len, contexts)])
    return [rows[(first <= rows) & (rows < end)] - first for first, end in pairwise(offsets)]


def _compute_variety(context: RecordingContext) -> float:
    return normalization.compute_variety(context.streams, context.spans[2])


def _list_views(scales: list[StreamScale], normalize: str | None, with_joint: bool) -> list[View]:
    """List a near and a far view of each stream and of all together, and some unnormalized ones.

    Those are of physical measures, which do not share a unit and mean the same in every recording.
    """
    indices = tuple(range(len(scales)))
    singles, joint = [(i,) for i in indices], [indices] * (with_joint and len(scales) > 1)
    measures = [(i,) for i in indices if len(scales) == 1 or not scales[i]["has_one_unit"]]
    sources: list[tuple[tuple[int, ...], str | None]] = [
        (streams, normalize) for streams in singles
    ]
    sources += [(streams, None) for streams in measures if normalize]
    sources += [(streams, normalize) for streams in joint]
    views = [View(*source, is_far) for source in sources for is_far in (False, True)]
    if normalize == "local":  # During a long bout, only these views still differ between states.
        views += [
            View(streams, None, False) for streams in singles + joint if streams not in measures
        ]
    return views


def _fit_scales(clips: Sequence[Clip]) -> list[StreamScale]:
    """Fit the scale of each stream on frames sampled uniformly from all recordings."""
    streams_per_clip = [get_joined_clips(clip) for clip in clips]
    widths = [stream.shape[1] for stream in streams_per_clip[0]]
    for clip in clips:
        _check_widths(clip, widths, clips[0].name)
    fraction = min(1, _SAMPLE_FRAME_COUNT / sum(map(len, clips)))
    scales = []
    for streams in zip(*streams_per_clip, strict=True):
        samples = []
        for stream, clip in zip(streams, clips, strict=True):
            count = min(len(stream), int(np.ceil(fraction * len(clip))))
            samples.append(stream[sample_midpoint_indices(len(stream), count)])
        has_one_unit = streams[0].description.channels in ("embedding", "responses")
        scales.append(_fit_scale(np.concatenate(samples, dtype=float), has_one_unit))
    return scales


def _fit_scale(sample: np.ndarray, has_one_unit: bool) -> StreamScale:
    """Standardize the columns unless they share a unit; apply PCA if they do, or are many."""
    mean, deviations = sample.mean(0), sample.std(0)
    is_ordered = has_one_unit or len(mean) > _MAX_COLUMNS
    factors, margins = np.ones(len(mean)), np.full(len(mean), np.inf)
    if not has_one_unit:
        margins = _CLIP_MARGIN * deviations
        factors = 1 / np.where(deviations > 1e-6 * np.abs(mean), deviations, np.inf)
    if is_ordered:
        matrix = factors[:, None] * compute_principal_axes(sample * factors, _MAX_COLUMNS).T
    else:
        matrix = np.diag(factors)
    matrix /= compute_rms_norm((sample - mean) @ matrix)
    return {
        "mean": np.float32(mean),
        "limits": np.array([sample.min(0) - margins, sample.max(0) + margins], np.float32),
        "matrix": np.float32(matrix),
        "variance": ((sample - mean) @ matrix).var(0),
        "has_one_unit": has_one_unit,
        "is_ordered": is_ordered,
    }


def _scale_stream(stream: Clip, scale: StreamScale) -> np.ndarray:
    chunks = stream.chunks(np.arange(len(stream)))
    clipped = (np.clip(np.float32(chunk), *scale["limits"]) for chunk in chunks)
    return np.concatenate([(chunk - scale["mean"]) @ scale["matrix"] for chunk in clipped])


def _check_widths(clip: Clip, expected: list[int], source: str) -> None:
    widths = [stream.shape[1] for stream in get_joined_clips(clip)]
    if widths != expected:
        raise ValueError(
            f"{clip.name} has streams of {widths} features, but {source} has {expected}. "
            "Transform all recordings with the same stages."
        )
