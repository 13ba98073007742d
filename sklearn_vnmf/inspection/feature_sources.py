"""Tracing of a segmenter's feature cells to the values that can be occluded."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import FeatureUnion

from .._utils.introspection import apply_transformers, flatten_steps
from ..clips.clip import Clip
from ..clips.estimator import pack_cells
from ..clips.joined import get_joined_clips
from ..clips.validation import as_clip, split_rows
from ..segmentation.stream_pca import _CHUNK_MARGIN, StreamPCA, _slice_clip
from .occlusion import Occluder

#: Returns the occluded cell of a named stream, or None to leave it unchanged.
type Occlusion = Callable[[str, Occluder], Any]


class FeatureSource(NamedTuple):
    """The output of one final transformer, which is a part of the classifier's input."""

    name: str  #: The name of its branch in a ``FeatureUnion``.
    cells: list[Clip]
    video: Clip | None  #: The last video from which the cells were computed.
    pca: StreamPCA | None = None  #: The transformer, if it is a ``StreamPCA``,
    pca_input: Clip | None = None  #: and its input.


def trace_sources(
    steps: list[Any], X: Any, name: str = "stream", video: Clip | None = None
) -> list[FeatureSource]:
    """Apply ``steps`` once to the single recording in X, and return the cells by their source."""
    for index, step in enumerate(steps, 1):
        first_cell = _list_cells(X)[0]
        video = first_cell if first_cell.ndim > 2 and first_cell.description.is_video else video
        if index == len(steps) and isinstance(step, FeatureUnion):
            return list(_trace_union(step, X, name, video))
        if index == len(steps) and isinstance(step, StreamPCA):
            (pca_input,), _ = step._prepare_clips(X, reset=False)
            return [FeatureSource(name, _list_cells(step.transform(X)), video, step, pca_input)]
        X = step.transform(X)
    return [FeatureSource(name, _list_cells(X), video)]


def _trace_union(
    union: FeatureUnion, X: Any, name: str, video: Clip | None
) -> Iterator[FeatureSource]:
    for branch_name, branch in _list_branches(union):
        if any(getattr(step, "n_features_out_", 1) == 0 for step in flatten_steps(branch)):
            continue  # Kinematics without a tracked body.
        weight = (union.transformer_weights or {}).get(branch_name)
        full_name = branch_name if name == "stream" else f"{name}__{branch_name}"
        for source in trace_sources(flatten_steps(branch), X, full_name, video):
            cells = source.cells if weight is None else [cell * weight for cell in source.cells]
            yield source._replace(cells=cells)


def _list_branches(union: FeatureUnion) -> list[tuple[str, Any]]:
    return [(name, branch) for name, branch in union.transformer_list if branch != "drop"]


def _list_cells(X: Any) -> list[Clip]:
    rows = split_rows(X, "sequence")
    if rows is None:
        raise ValueError("To explain a bout, each step must return clips, but one returns a table.")
    return [part for cell in rows[0] for part in get_joined_clips(as_clip(cell, "any"))]


def _list_pca_branches(source: FeatureSource, prefix: str) -> list[tuple[str, Any]]:
    streams = source.pca and source.pca.streams_
    if not isinstance(streams, FeatureUnion):
        return [(source.name, streams)]
    return [(prefix + name, branch) for name, branch in _list_branches(streams)]


def get_stream_prefix(source: FeatureSource, sources: list[FeatureSource]) -> str:
    """Return the prefix that makes the names of the streams inside ``source`` unique."""
    names = [name for other in sources for name, _ in _list_pca_branches(other, "")]
    return "" if len(set(names)) == len(names) else f"{source.name}__"


def trace_fields(source: FeatureSource, prefix: str) -> dict[str, Clip]:
    """Return the lazily evaluated input of the last step of each stream inside a ``StreamPCA``."""
    if source.pca_input is None:
        return {}
    X = pack_cells([_slice_clip(source.pca_input, 0, len(source.pca_input))])
    return {
        name: _list_cells(apply_transformers(flatten_steps(branch)[:-1], X))[0]
        for name, branch in _list_pca_branches(source, prefix)
    }


class SourceExcerpt:
    """The features of one source at some of its frames, before any projection.

    ``rows`` has the ascending frame indices for each of the source's cells, and ``means`` their
    training means. Pooled responses are occluded with 0, and other features with those means.
    """

    def __init__(
        self, source: FeatureSource, prefix: str, rows: list[np.ndarray], means: list[np.ndarray]
    ) -> None:
        self._pca = source.pca
        cells = []
        for cell, cell_rows in zip(source.cells, rows, strict=True):
            unique_rows, inverse = np.unique(cell_rows, return_inverse=True)
            cells.append(np.asarray(cell[unique_rows], np.float32)[inverse])
        if source.pca is None or source.pca_input is None:
            self.names = [source.name] * len(cells)
            inputs = [
                cell.with_frames(values - (0 if cell.description.grid else mean), cell_rows)
                for cell, values, cell_rows, mean in zip(
                    source.cells, cells, rows, means, strict=True
                )
            ]
        else:
            start = max(rows[0][0] - _CHUNK_MARGIN, 0)
            stop = min(rows[0][-1] + 1 + _CHUNK_MARGIN, len(source.pca_input))
            self._chunk, self._rows = _slice_clip(source.pca_input, start, stop), rows[0] - start
            inputs = source.pca._apply_streams(self._chunk)
            self.names = [name for name, _ in _list_pca_branches(source, prefix)]
            if len(self.names) != len(inputs):
                self.names = [f"{source.name}{index}" for index in range(len(inputs))]
        self.occluders = [Occluder(stream) for stream in inputs]
        self._inputs = [occluder.get_unoccluded() for occluder in self.occluders]
        self._projections = self._project(self._inputs)
        # StreamPCA divides by a level that can depend on the whole recording.
        self._factors = [
            1.0 if source.pca is None else np.linalg.norm(cell) / (np.linalg.norm(projection) or 1)
            for cell, projection in zip(cells, self._projections, strict=True)
        ]

    def compute_changes(self, occlude: Occlusion) -> list[np.ndarray | None]:
        """Return the change in each of the source's cells, or None for no change."""
        occluded = list(map(occlude, self.names, self.occluders, strict=True))
        if all(stream is None for stream in occluded):
            return [None] * len(self._projections)
        pairs = zip(occluded, self._inputs, strict=True)
        projections = self._project([old if new is None else new for new, old in pairs])
        return [
            factor * (new - old)
            for factor, new, old in zip(self._factors, projections, self._projections, strict=True)
        ]

    def _project(self, streams: list[Any]) -> list[np.ndarray]:
        if self._pca is None:
            return list(map(np.asarray, streams))
        cells = self._pca._compute_cells([as_clip(s, "any") for s in streams], self._chunk)
        pairs = zip(cells, self._pca.components_, strict=True)
        return [(cell @ axes.T)[self._rows] for cell, axes in pairs]
