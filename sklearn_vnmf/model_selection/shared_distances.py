"""Precomputed pairwise clip distances, which the embeddings of several folds share.

The distance between two clips depends on other clips only through the row rate, the trajectories'
principal axes and the second layer. Those are learned from clips that none of the folds tests.
"""

from typing import Any

import numpy as np
from sklearn.base import clone

from ..clips.clip import Clip
from ..clips.joined import get_joined_clips
from ..features.temporal_embedding import TemporalEmbedding, split_pretrained_streams

_MAX_CLIPS = 3000  # The table takes 16 bytes per pair, and up to 150 KiB per clip.


class DistanceTable:
    """The descriptors of ``clips``, and the distances between each pair of them."""

    def __init__(self, embedding: TemporalEmbedding, clips: list[Clip], train: np.ndarray) -> None:
        self.embedding = embedding
        embedding._fit_stream_layouts(clips)
        embedding._fit_descriptors([clips[i] for i in train])
        self.distances = embedding._fit_references(clips).astype(np.float32)
        self._cell_rows = {get_joined_clips(clip)[0]: row for row, clip in enumerate(clips)}

    def find_rows(self, clips: list[Clip]) -> list[int] | None:
        """Return the rows of ``clips``, or None if any is not in the table."""
        cells = [get_joined_clips(clip)[0] for clip in clips]
        if not set(cells) <= self._cell_rows.keys():
            return None
        return [self._cell_rows[cell] for cell in cells]

    def make_embedding(self) -> TemporalEmbedding:
        """Return an unfitted embedding that reads its distances from this table."""
        embedding = _PrecomputedEmbedding(**self.embedding.get_params(deep=False))
        embedding._table = self
        return embedding


def precompute_distances(step: Any, X: Any, train: np.ndarray) -> DistanceTable | None:
    """Return the distance table of X, or None unless ``step`` is an embedding that can use it."""
    if type(step) is not TemporalEmbedding or not isinstance(X, np.ndarray) or len(X) > _MAX_CLIPS:
        return None
    if not all(isinstance(cell, Clip) for cell in X.flat):
        return None
    embedding = clone(step).set_params(memory=None)
    pattern_clips, _ = split_pretrained_streams(embedding._prepare_clips(X, reset=True)[0])
    return DistanceTable(embedding, pattern_clips, train) if pattern_clips else None


class _PrecomputedEmbedding(TemporalEmbedding):
    """An embedding that computes only the distances that its table lacks. A clone has no table."""

    _table: DistanceTable | None = None

    def _fit_descriptors(self, clips: list[Clip]) -> None:
        if self._table is None:
            return super()._fit_descriptors(clips)
        for name in (
            "row_rate_",
            "max_row_count_",
            "trajectory_basis_",
            "order_weight_",
            "patterns_",
        ):
            setattr(self, name, getattr(self._table.embedding, name))

    def _fit_references(self, references: list[Clip]) -> np.ndarray:
        if self._table is None or (rows := self._table.find_rows(references)) is None:
            return super()._fit_references(references)
        self._reference_rows = rows
        table_descriptors = self._table.embedding._get_reference_descriptors()
        self._set_reference_descriptors([stacked[rows] for stacked in table_descriptors])
        return self._compute_reference_distances(references)

    def _compute_reference_distances(self, clips: list[Clip]) -> np.ndarray:
        if self._table is None or (rows := self._table.find_rows(clips)) is None:
            return super()._compute_reference_distances(clips)
        return self._table.distances[np.ix_(rows, self._reference_rows)].astype(float)
