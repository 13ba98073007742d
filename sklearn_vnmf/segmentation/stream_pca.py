"""Chunked feature extraction from long recordings, reduced by PCA."""

import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import batched, chain, starmap
from numbers import Integral
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone

from .._utils import constraints
from .._utils.blas import limit_blas_threads
from .._utils.cache import get_or_compute, iter_cached_results, make_cache_key
from .._utils.fingerprint import compute_fingerprint
from .._utils.linalg import compute_principal_axes
from .._utils.progress import report_progress
from ..base import MultiStreamStage
from ..clips.clip import Clip, LazyClip
from ..clips.estimator import pack_cells
from ..clips.joined import find_nearest_frames
from ..clips.parallel import map_clip_tasks
from ..clips.spill import FrameStore, SpillFile
from ..clips.validation import split_rows
from .excerpt_sampling import sample_excerpts
from .frame_features import compute_cooccurrences, compute_rms_norm

_CHUNK_FRAMES = 500  # Transformed at once,
_CHUNK_MARGIN = 4  # with this many frames of context on each side.
_EXCERPTS_PER_TASK = 10
_MIN_RELATIVE_LEVEL = 0.5  # Limits the gain of per-recording normalization.

type _Excerpt = tuple[Clip, int, int]  # With its start and stop.


class StreamPCA(MultiStreamStage):
    """Apply streams to long recordings in chunks, and reduce each frame's features by PCA.

    The thousands of pooled features per frame are held for only one chunk, so hours of video fit in
    memory. The streams and their principal components are fitted on short excerpts: half are
    spaced uniformly, and half are chosen for diverse motion, which covers rare movements. ``y`` is
    ignored, so changing a label does not invalidate the cache.

    The result has one cell per stream. If all streams are pooled on the same grid, a further cell
    holds their co-occurrences: which patterns are active in the same block, at any position.

    Parameters
    ----------
    streams : transformer, default=None
        Returns one or more sequences per clip, like a ``FeatureUnion`` of pipelines that end in
        :class:`ComplexCellPooling`. None flattens each frame.
    n_components : int, default=40
        The maximum number of features per frame in each cell.
    normalize : {"recording", None}, default=None
        With "recording", each cell is divided by its root mean square norm within the recording.
        With None, it is divided by that in the training data.
    frame_shape : tuple of int, default=None
        Shape of a frame if X is a numeric 2-D array, where by default a row is one frame. Ignored
        otherwise.
    memory : str or joblib.Memory, default=None
        The cache for each recording's result, and for the fit if each ``random_state`` in
        ``streams`` is an integer.
    n_jobs : int, default=None
        The number of workers, which process chunks of 500 frames. The results do not depend on it.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    streams_ : transformer or None
        The fitted clone of ``streams``.
    components_ : list of ndarray of shape (at most n_components, features)
        The principal axes of each cell.
    levels_ : ndarray
        Each cell's root mean square norm in the training excerpts.

    See Also
    --------
    BoutClassifier : Takes the result.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_vnmf import ComplexCellPooling, StreamPCA
    >>> recording = np.random.default_rng(0).random((100, 16, 16, 4))
    >>> reduced = StreamPCA(ComplexCellPooling(), 3).fit_transform([recording])
    >>> [cell.shape for cell in reduced[0]]
    [(100, 3), (100, 3)]
    """

    _constraints = {
        "streams": constraints.ESTIMATOR,
        "n_components": constraints.allow_integers(),
        "normalize": constraints.allow_options("recording", None),
    }

    def __init__(
        self,
        streams: Any = None,
        n_components: int = 40,
        *,
        normalize: str | None = None,
        frame_shape: Any = None,
        memory: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.streams = streams
        self.n_components = n_components
        self.normalize = normalize
        self.frame_shape = frame_shape
        self.memory = memory
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit_clips(self, clips: list[Clip], y: Any) -> None:
        """Fit the streams and the principal components on short excerpts."""
        streams_key = None if self.memory is None else _make_streams_key(self.streams)
        fitted_attributes = get_or_compute(
            None if streams_key is None else self.memory,
            lambda: make_cache_key([clip.recipe for clip in clips], streams_key, self.n_components),
            partial(clone(self)._fit_on_excerpts, clips),
        )
        self.__dict__.update(fitted_attributes)

    def _fit_on_excerpts(self, clips: list[Clip]) -> dict[str, Any]:
        """Fit this unfitted clone, and return its fitted attributes."""
        ranges = [(clips[index], start, stop) for index, start, stop in sample_excerpts(clips)]
        excerpts = list(starmap(_slice_clip, ranges))
        self.streams_ = self.streams
        if self.streams_ is not None:
            self.streams_.fit(pack_cells(excerpts))
        tasks = [(batch,) for batch in batched(ranges, _EXCERPTS_PER_TASK, strict=False)]
        with limit_blas_threads():
            outputs = map_clip_tasks(self._pool_excerpts, tasks, clips, self.n_jobs)
            pooled = list(chain.from_iterable(outputs))
        columns = (list(map(np.asarray, column)) for column in zip(*pooled, strict=True))
        self.stream_levels_ = np.array([compute_rms_norm(np.concatenate(c)) for c in columns])
        rows = map(self._compute_cells, pooled, excerpts, strict=True)
        cells = list(map(np.concatenate, zip(*rows, strict=True)))
        self.components_ = [compute_principal_axes(cell, self.n_components) for cell in cells]
        self.levels_ = np.array(list(map(compute_rms_norm, cells)))
        return self._get_fitted_state()

    def _pool_excerpts(self, ranges: Sequence[_Excerpt]) -> list[list[Clip]]:
        return [self._apply_streams(_slice_clip(*excerpt)) for excerpt in ranges]

    def _count_streams(self) -> int:
        return len(self.components_)

    def _compute_rows(self, clips: list[Clip]) -> list[list[Clip]]:
        def make_key(index: int) -> str:
            return make_cache_key(clips[index].recipe, self._cache_key)

        def compute(indices: list[int]) -> Iterator[tuple[int, list[np.ndarray]]]:
            reporter.advance(len(clips) - len(indices))
            return enumerate(self._iter_projections([clips[i] for i in indices], reporter.advance))

        title = type(self).__name__
        progress = report_progress(title, len(clips), self.verbose, independent=not self.verbose)
        with limit_blas_threads(), progress as reporter:
            results = dict(iter_cached_results(self.memory, make_key, len(clips), compute))
        return [
            [clip.with_frames(features, channels="embedding") for features in results[index]]
            for index, clip in enumerate(clips)
        ]

    def _iter_projections(
        self, clips: list[Clip], advance_progress: Callable[[float], None]
    ) -> Iterator[list[np.ndarray]]:
        """Yield the normalized cells of each clip."""
        tasks = [(clip, start) for clip in clips for start in range(0, len(clip), _CHUNK_FRAMES)]
        outputs = map_clip_tasks(self._project_chunk, tasks, clips, self.n_jobs)
        projections, square_sums = [], np.zeros(len(self.components_))
        for (clip, start), (chunk_cells, chunk_sums) in zip(tasks, outputs, strict=True):
            advance_progress(len(chunk_cells[0]) / len(clip))
            projections.append(chunk_cells)
            square_sums += chunk_sums
            if start + _CHUNK_FRAMES >= len(clip):
                cells = list(map(np.concatenate, zip(*projections, strict=True)))
                levels = self._get_levels(square_sums / len(clip))
                for cell, level in zip(cells, levels, strict=True):
                    cell /= level
                yield cells
                projections, square_sums = [], np.zeros(len(self.components_))

    def _get_levels(self, mean_squares: np.ndarray) -> np.ndarray:
        if self.normalize != "recording":
            return self.levels_
        return np.maximum(np.sqrt(mean_squares), _MIN_RELATIVE_LEVEL * self.levels_)

    def _project_chunk(self, clip: Clip, start: int) -> tuple[list[np.ndarray], list[float]]:
        """Return each cell's projection for the chunk at ``start``, and its sum of squares."""
        stop, margin = min(start + _CHUNK_FRAMES, len(clip)), min(start, _CHUNK_MARGIN)
        chunk = _slice_clip(clip, start - margin, min(stop + _CHUNK_MARGIN, len(clip)))
        cells = self._compute_cells(self._apply_streams(chunk), chunk)
        projections, square_sums = [], []
        for cell, axes in zip(cells, self.components_, strict=True):
            if cell.shape[1] != axes.shape[1]:
                raise ValueError(
                    f"{clip.name} has {cell.shape[1]} features per frame, but the training "
                    f"data has {axes.shape[1]}. Transform all recordings with the same stages."
                )
            features = cell[margin : margin + stop - start]
            projections.append(np.asarray(features @ axes.T, np.float32))
            square_sums.append(float(np.vdot(features, features)))
        return projections, square_sums

    def _apply_streams(self, chunk: Clip) -> list[Clip]:
        if self.streams_ is None:
            return [chunk.with_frames(np.asarray(chunk).reshape(len(chunk), -1))]
        rows = split_rows(self.streams_.transform(pack_cells([chunk])), "sequence")
        if rows is None or not all(isinstance(cell, Clip) and cell.ndim == 2 for cell in rows[0]):
            raise ValueError(
                "Each branch of the streams parameter of StreamPCA must return sequences of shape "
                "(frames, features), as ComplexCellPooling does."
            )
        return rows[0]

    def _compute_cells(self, streams: list[Clip], chunk: Clip) -> list[np.ndarray]:
        """Return the features of each cell before PCA, with a row per frame of ``chunk``."""
        cells = [np.asarray(stream)[find_nearest_frames(stream, chunk)] for stream in streams]
        grids = {stream.description.grid for stream in streams}
        if None in grids or len(grids) > 1:
            return cells
        n_blocks = math.prod(grids.pop() or ())
        cells = [np.sqrt(np.maximum(sums, 0)) for sums in cells]
        blocks = [
            roots.reshape(len(chunk), n_blocks, -1) / np.float32(level) ** 0.5
            for roots, level in zip(cells, self.stream_levels_, strict=True)
        ]
        mirror_pairs = [stream.description.mirror_pairs for stream in streams]
        return [*cells, compute_cooccurrences(blocks, mirror_pairs)]


def _make_streams_key(streams: Any) -> str | None:
    """Return a key of unfitted streams, or None if their fit is random or cannot be pickled."""
    parameters = {} if streams is None else streams.get_params()
    seeds = [value for name, value in parameters.items() if name.endswith("random_state")]
    if not all(isinstance(seed, Integral) for seed in seeds):
        return None
    try:
        return make_cache_key(joblib.hash(streams), compute_fingerprint(streams))
    except pickle.PicklingError, AttributeError, TypeError:
        return None


def _slice_clip(clip: Clip, start: int, stop: int) -> Clip:
    """Return consecutive frames, with a frame store through which streams share results."""
    description = clip.description.select(slice(start, stop))
    chunk = LazyClip(clip, partial(_read_with_offset, start), clip.shape[1:], description)
    chunk.store = FrameStore(SpillFile(), chunk.shape)
    return chunk


def _read_with_offset(offset: int, clip: Clip, indices: np.ndarray) -> Iterator[np.ndarray]:
    return (np.asarray(chunk, np.float32) for chunk in clip.chunks(indices + offset))
