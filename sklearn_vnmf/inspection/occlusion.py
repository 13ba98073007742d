"""Occlusion of a spatial block, a period or a group of channels in one stream's features."""

from typing import Any

import numpy as np

from ..clips.clip import Clip

_MAX_CHANNEL_GROUPS = 64  # With more channels, several are occluded together.


class Occluder:
    """Makes occluded copies of a cell, which it views as (frames, rows, columns, channels)."""

    def __init__(self, cell: Clip, frame_periods: np.ndarray | None = None) -> None:
        self.cell = cell
        self.frame_periods = np.zeros(len(cell), int) if frame_periods is None else frame_periods
        self.grid = cell.description.grid if cell.ndim == 2 else cell.shape[1:3]
        self.values = np.asarray(cell).reshape(len(cell), *(self.grid or (1, 1)), -1)
        self.channel_groups: list[np.ndarray] = []
        self._baseline = self.values.mean() if cell.description.is_video else 0
        if not cell.description.is_video:
            channels = np.arange(self.values.shape[3])
            self.channel_groups = np.array_split(channels, min(len(channels), _MAX_CHANNEL_GROUPS))

    def get_unoccluded(self) -> Any:
        """Return the cell with all its values."""
        return self._make_cell(self.values)

    def occlude_block(self, block_index: tuple[int, ...], grid: tuple[int, int]) -> Any:
        """Occlude the blocks or pixels whose centres are in one overlapping block of ``grid``."""
        if self.grid is None:
            return self.get_unoccluded()
        axis_masks = []
        for index, n_blocks, length in zip(block_index, grid, self.grid, strict=True):
            # The unit is the stride of the grid, whose blocks are two strides wide.
            centres = np.arange(1, length + 1) / (length + 1) * (n_blocks + 1)
            axis_masks.append(np.abs(centres - (index + 1)) <= 1 + 1e-9)
        return self._occlude(np.s_[:, np.outer(*axis_masks)])

    def occlude_period(self, period: int) -> Any:
        """Remove the frames of ``period``. If no frame would remain, occlude them instead."""
        rows = np.flatnonzero(self.frame_periods != period)
        return self._make_cell(self.values[rows], rows) if len(rows) else self._occlude(np.s_[:])

    def occlude_channels(self, channels: np.ndarray | slice) -> Any:
        """Occlude ``channels`` in all frames and blocks."""
        return self._occlude(np.s_[..., channels])

    def _occlude(self, index: Any) -> Any:
        values = self.values.copy()
        values[index] = self._baseline
        return self._make_cell(values)

    def _make_cell(self, values: np.ndarray, rows: Any = None) -> Any:
        frames = values.reshape(len(values), *self.cell.shape[1:])
        return frames if self.cell.is_plain else self.cell.with_frames(frames, rows)
