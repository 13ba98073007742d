"""Read named zones from a table."""

import os
import warnings
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from .._utils.text import format_list
from ..clips.clip import Clip
from ..timelines.labels import make_group_key
from .headings import find_column, match_roles
from .paths import parse_path
from .spreadsheets import Row, read_sheets
from .table import Table, iter_header_candidates, make_table

_COORDINATE_ROLES = "x", "y", "width", "height", "radius"
_SHAPE_ROLES = ["x", "y"], ["x", "y", "radius"], ["x", "y", "width", "height"]


class ZoneKey(NamedTuple):
    """The name of a zone, and the video and arena to which it applies; None stands for all."""

    name: str
    file: str | None
    arena: str | None


def read_zones(path: Any, recordings: Any = None) -> Any:
    """Read the ``zones`` of :func:`~sklearn_vnmf.metrics.summarize_locomotion` from a table.

    The columns are ``zone``, ``x`` and ``y``. A rectangle also has ``width`` and ``height``, and a
    circle ``radius``. A polygon has a row for each vertex. A value is a number of pixels, or a
    percentage such as ``25%``. A row with a ``file`` or an ``arena`` applies only there, and
    replaces a more general zone of the same name.

    Parameters
    ----------
    path : path
        A CSV, TSV or Excel file.
    recordings : list of Clip, default=None
        From :func:`list_recordings`. Required if the table names files or arenas.

    Returns
    -------
    dict, or list of dict
        The shape of each zone by its name; with ``recordings``, a dict for each recording.

    See Also
    --------
    list_recordings : Divide videos into arenas and subjects.
    """
    table = ZoneTable(path)
    if recordings is not None:
        clips = [item if isinstance(item, Clip) else Clip(item) for item in recordings]
        files = [clip.source if clip.is_file else None for clip in clips]
        arenas = [clip.metadata.get("arena") for clip in clips]
        zones = list(map(table.select_zones, files, arenas, strict=True))
        table.warn_unused_zones()
        return zones
    if any(key.file or key.arena for key in table.shapes):
        raise ValueError(
            f"{table.path.name} has zones for single files or arenas. Pass recordings."
        )
    return table.select_zones(None, None)


class ZoneTable:
    """The parsed content of a table of zones."""

    def __init__(self, path: Any) -> None:
        self.path = Path(path).expanduser()
        table = _find_table(self.path)
        rows_by_key = defaultdict(list)
        for row in table.rows:
            location = table.get_text(row, "file"), table.get_text(row, "arena")
            rows_by_key[ZoneKey(table.require_text(row, "zone"), *location)].append(row)
        self.shapes = {key: _read_shape(table, rows) for key, rows in rows_by_key.items()}
        self._used_keys: set[ZoneKey] = set()

    def select_zones(self, video: str | None, arena: str | None) -> dict[str, Any]:
        """Return the zones of one arena of the video at the path ``video``."""
        keys = [
            key
            for key in self.shapes
            if (key.file is None or _is_path_suffix(key.file, video))
            and (key.arena is None or make_group_key(key.arena) == make_group_key(arena or ""))
        ]
        if not keys:
            location = format_list(filter(None, [video, arena]))
            raise ValueError(f"{self.path.name} has no zone for {location or 'a recording'}.")
        keys.sort(key=lambda key: (len(key.file or ""), key.arena is not None))
        self._used_keys.update(keys)
        return {key.name: self.shapes[key] for key in keys}

    def warn_unused_zones(self) -> None:
        """Warn about the zones that ``select_zones`` never matched, such as by a misspelt file."""
        if unused_keys := [key for key in self.shapes if key not in self._used_keys]:
            listing = format_list(" ".join(filter(None, key)) for key in unused_keys)
            warnings.warn(
                f"{self.path.name} has zones for none of the recordings: {listing}.", stacklevel=3
            )


def _is_path_suffix(name: str, video: str | None) -> bool:
    """Return whether ``name`` is the end of the path ``video``, with or without its file type."""
    if video is None:
        return False
    path = parse_path(os.path.abspath(os.path.expanduser(video)))
    parts = [make_group_key(part) for part in parse_path(name).parts if part != ".."]
    endings = (spelling.parts[-len(parts) :] for spelling in (path, path.with_suffix("")))
    return any(list(map(make_group_key, ending)) == parts for ending in endings)


def _find_table(path: Path) -> Table:
    for sheet in read_sheets(path):
        for index, headings in iter_header_candidates(sheet):
            roles = match_roles(headings)
            columns = {role: roles.get(role, [None])[0] for role in ("file", *_COORDINATE_ROLES)}
            columns["zone"] = find_column(headings, "zone", "zone name", "name")
            columns["radius"] = find_column(headings, "radius", "radius (px)", "r")
            columns["arena"] = find_column(headings, "arena", "well")
            if columns["file"] == find_column(headings, "name"):  # That of the zone.
                columns["file"] = None
            if None not in (columns["zone"], columns["x"], columns["y"]):
                table = make_table(sheet, index, columns)
                if table.rows:
                    return table
    raise ValueError(
        f"{path.name} must have a header with the columns zone, x and y, and rows below it."
    )


def _read_shape(table: Table, rows: list[Row]) -> list[Any]:
    """Return the numbers of a circle or a rectangle, or the vertices of a polygon."""
    shape = []
    for row in rows:
        roles = [role for role in _COORDINATE_ROLES if table.get_text(row, role)]
        is_vertex = roles == _SHAPE_ROLES[0]
        if roles not in _SHAPE_ROLES or not (len(rows) >= 3 if is_vertex else len(rows) == 1):
            raise table.make_error(
                row,
                "a zone must have one row with x, y, width and height, one with x, y and radius, "
                "or at least three with only x and y",
            )
        shape.append([_read_coordinate(table, row, role) for role in roles])
    return shape if len(shape) > 1 else shape[0]


def _read_coordinate(table: Table, row: Row, role: str) -> float | str:
    text = table.require_text(row, role)
    return text.replace(",", ".") if text.endswith("%") else table.require_number(row, role)
