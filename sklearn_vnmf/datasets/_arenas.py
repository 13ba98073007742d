"""Divide a video into arenas: given regions, a grid, or the rows of a table."""

import os
import re
from collections.abc import Mapping, Sequence
from copy import replace
from functools import lru_cache
from itertools import pairwise
from numbers import Integral
from pathlib import Path
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..clips.arguments import validate_region
from ..clips.clip import Clip
from ..io.annotation import Annotation, Region, group_annotations
from ..io.extra_columns import unify_headings
from ..io.paths import is_path
from ..io.recording_tables import read_recording_table
from ..io.video_lookup import VideoFinder
from ..timelines.labels import make_group_key

_MAX_GRID_CELLS = 1536  # The largest standard well plate.
# Cached, since the name in each row is compared with that of each arena.
_make_key = lru_cache(maxsize=4 * _MAX_GRID_CELLS)(make_group_key)


class Arena(NamedTuple):
    """A part of the frame that is one recording, or one per subject."""

    name: str | None
    region: Region | None  #: None is the whole frame.
    #: The rows of the tables of videos and arenas that describe it.
    rows: Sequence[Annotation] = ()

    def has_name(self, name: str) -> bool:
        """Return whether ``name`` is its name, ignoring case and leading zeros."""
        return self.name is not None and _make_key(self.name) == _make_key(name)


class ArenaLayout:
    """The arenas of each of ``videos``, which are absolute paths.

    ``regions``, ``grid`` and ``table`` are the ``regions``, ``grid`` and ``arenas`` of
    ``list_recordings``. ``video_rows`` are the rows of a table of videos, with absolute paths.
    """

    def __init__(
        self,
        videos: Sequence[str],
        regions: Any = None,
        grid: Any = None,
        table: Any = None,
        video_rows: Sequence[Annotation] = (),
    ) -> None:
        self._regions = _parse_regions(regions)
        self._grid = None if grid is None else _parse_grid(grid)
        self.notes: list[str] = []
        self.rows = list(video_rows)
        if table is not None:
            table_rows, self.notes = read_recording_table(table, lists_videos=False)
            self.rows += _resolve_files(table_rows, table, videos)
        unify_headings(self.rows)
        self._rows_by_file = group_annotations(self.rows, "file")
        self._has_table_regions = any(row.region for row in self.rows)
        self._requires_region = table is not None and all(row.region for row in table_rows)
        if self._regions and self._has_table_regions:
            raise ValueError(
                f"{format_parameter('regions')} cannot be combined with a table that has regions."
            )

    @property
    def has_regions(self) -> bool:
        """Whether any arena is a region of the frame."""
        return bool(self._regions or self._grid or self._has_table_regions)

    @property
    def has_names(self) -> bool:
        """Whether any arena has a name."""
        names = [arena.name for arena in self._regions] + [row.arena for row in self.rows]
        return self._grid is not None or any(names)

    def get_rows(self, video: str) -> list[Annotation]:
        """Return the rows of the tables that apply to ``video``."""
        return self._rows_by_file.get((video,), []) + self._rows_by_file.get((None,), [])

    def list_arenas(self, video: Clip) -> list[Arena]:
        """Return the arenas of ``video``. Only a grid over the whole frame opens the file."""
        rows = self.get_rows(video.source)
        parents = self._regions or _list_table_arenas(rows)
        if not parents and self._requires_region:
            raise ValueError(f"{format_parameter('arenas')} has no row for {video.name}.")
        if not parents:
            names = {row.arena for row in rows if row.arena and self._grid is None}
            parents = [Arena(names.pop() if len(names) == 1 else None, video.region)]
        arenas = []
        for number, parent in enumerate(parents, 1):
            prefix = f"{parent.name or number}-" if len(parents) > 1 else ""
            cells = _make_grid(parent, self._grid, prefix, video) if self._grid else [parent]
            arenas += [
                cell._replace(rows=[row for row in rows if _describes_arena(row, parent, cell)])
                for cell in cells
            ]
        _check_names(arenas, rows, video)
        return arenas


def _parse_regions(regions: Any) -> list[Arena]:
    """Accept a dict by name, or a list of regions or of (name, region)."""
    items = regions.items() if isinstance(regions, Mapping) else [] if regions is None else regions
    arenas = []
    for item in items:
        is_named = isinstance(item, tuple) and len(item) == 2
        name, region = item if is_named else (None, item)
        arenas.append(Arena(None if name is None else str(name), validate_region(region)))
    if len({arena.region for arena in arenas}) < len(arenas):
        listing = format_list(arena.region for arena in arenas)
        raise ValueError(f"Each {format_parameter('regions')} must be different, got {listing}.")
    return arenas


def _parse_grid(grid: Any) -> tuple[int, int]:
    shape = grid
    if isinstance(grid, str) and (match := re.fullmatch(r"(\d+) ?[xX\u00d7] ?(\d+)", grid)):
        shape = tuple(map(int, match.groups()))
    is_pair = isinstance(shape, tuple | list) and len(shape) == 2
    if not (is_pair and all(isinstance(size, Integral) and int(size) > 0 for size in shape)):
        raise ValueError(
            f"{format_parameter('grid')} must be the numbers of rows and columns, as in "
            f"{format_parameter('grid', '4x6')}, got {grid!r}."
        )
    if shape[0] * shape[1] > _MAX_GRID_CELLS:
        raise ValueError(f"{format_parameter('grid', grid)} exceeds {_MAX_GRID_CELLS} arenas.")
    return shape[0], shape[1]


def _resolve_files(rows: list[Annotation], table: Any, videos: Sequence[str]) -> list[Annotation]:
    """Return the rows that apply to any of ``videos``, with its absolute path."""
    table_path = Path(table if is_path(table) else "the table").expanduser()
    finder = VideoFinder(table_path, os.path.commonpath(list(map(os.path.dirname, videos))))
    videos_by_real_path = {os.path.realpath(video): video for video in videos}
    names = dict.fromkeys(row.file for row in rows if row.file)
    paths: dict[Any, Any] = {
        name: videos_by_real_path.get(os.path.realpath(finder.find_video(name) or table_path))
        for name in names
    }
    if names and not any(paths.values()):
        raise ValueError(
            f"{format_parameter('arenas')} describes {format_list(names)}, but the videos are "
            f"{format_list(videos)}."
        )
    return [replace(row, file=paths.get(row.file)) for row in rows if paths.get(row.file, True)]


def _list_table_arenas(rows: list[Annotation]) -> list[Arena]:
    arenas = []
    for (region,), members in group_annotations(rows, "region").items():
        names = list(dict.fromkeys(row.arena for row in members if row.arena))
        if region is not None and len(names) > 1:
            raise members[-1].make_error(f"the arenas {format_list(names)} have the same region")
        if region is not None:
            arenas.append(Arena(next(iter(names), None), region))
    return arenas


def _make_grid(parent: Arena, shape: tuple[int, int], prefix: str, video: Clip) -> list[Arena]:
    """Divide ``parent`` into cells that are named like wells: A1, A2, ..., B1, row by row."""
    x, y, width, height = parent.region or (0, 0, video.shape[2], video.shape[1])
    if min(height / shape[0], width / shape[1]) < 2:
        raise ValueError(
            f"{format_parameter('grid', '{}x{}'.format(*shape))} is too fine for the {width} x "
            f"{height} pixels of {video.name}."
        )
    row_edges = np.linspace(y, y + height, shape[0] + 1).round().astype(int).tolist()
    column_edges = np.linspace(x, x + width, shape[1] + 1).round().astype(int).tolist()
    return [
        Arena(f"{prefix}{_format_row_name(row)}{column}", (left, top, right - left, bottom - top))
        for row, (top, bottom) in enumerate(pairwise(row_edges))
        for column, (left, right) in enumerate(pairwise(column_edges), 1)
    ]


def _format_row_name(index: int) -> str:
    """Return A to Z, and then AA, AB, ..."""
    prefix_number, letter_index = divmod(index, len(ascii_uppercase))
    prefix = _format_row_name(prefix_number - 1) if prefix_number else ""
    return prefix + ascii_uppercase[letter_index]


def _describes_arena(row: Annotation, parent: Arena, cell: Arena) -> bool:
    if row.region is not None:
        return row.region == parent.region
    return row.arena is None or cell.has_name(row.arena) or parent.has_name(row.arena)


def _check_names(arenas: list[Arena], rows: list[Annotation], video: Clip) -> None:
    """Raise an error for a repeated name, and for a row that describes no arena."""
    names = [arena.name for arena in arenas if arena.name]
    if len(set(map(_make_key, names))) < len(names):
        raise ValueError(
            f"The arenas of {video.name} must have distinct names, got {format_list(names, 30)}."
        )
    used_rows = {id(row) for arena in arenas for row in arena.rows}
    for row in rows:
        if id(row) not in used_rows:
            raise row.make_error(
                f"{video.name} has no arena {row.arena!r} (it has {format_list(names) or 'none'}). "
                f"Give its x, y, width and height, or pass {format_parameter('grid')}"
            )
