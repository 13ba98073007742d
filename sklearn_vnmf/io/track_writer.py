"""Write tracks as a table with one row per subject and frame."""

import csv
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.atomic_write import check_output_path, replace_atomically, write_bytes_atomically
from ..clips.clip import Clip
from ..clips.tracks import Tracks
from ..timelines.segments import REGION_COLUMNS, is_missing
from .paths import get_portable_path, is_path
from .table_writer import escape_formula, serialize_table

#: The heading of each column of measurements, and its number of decimals.
MEASUREMENT_DECIMALS = {"time": 6, "x": 2, "y": 2, "heading": 2, "body_length": 2, "body_width": 2}
_DELIMITERS = {".csv": ",", ".tsv": "\t"}


def write_tracks(path: Any, tracks: Any, recordings: Any, overwrite: bool = False) -> None:
    """Write tracks as a table with one row per subject and frame.

    The columns are ``file``, ``arena`` if a recording has a region, ``subject``, ``frame``,
    ``time``, ``x``, ``y``, ``heading``, ``body_length`` and ``body_width``, in the units of
    :class:`~sklearn_vnmf.Tracks`; then the arena's ``region``, and the extra columns in each
    clip's ``metadata``. The cell of a missing measurement is empty. The file is written atomically.

    Parameters
    ----------
    path : path
        A file that ends in ``.csv``, ``.tsv`` or ``.xlsx``.
    tracks : Tracks or list of Tracks
        The tracks of each recording.
    recordings : path, Clip, or list of them
        The video or arena of each item of ``tracks``. A clip's ``subject`` selects that subject.
    overwrite : bool, default=False
        Whether an existing file may be replaced.

    See Also
    --------
    read_tracks : Read the table.
    """
    check_output_path(path, overwrite)
    path = Path(path).expanduser()
    tracks = [tracks] if isinstance(tracks, Tracks) else list(tracks)
    if is_path(recordings) or isinstance(recordings, Clip):
        recordings = [recordings]
    if not 0 < len(tracks) == len(recordings):
        raise ValueError(
            "tracks and recordings must be non-empty lists of equal length, got "
            f"{len(tracks)} and {len(recordings)} items."
        )
    subjects = []
    for recording_tracks, recording in zip(tracks, recordings, strict=True):
        clip = recording if isinstance(recording, Clip) else Clip(recording)
        for subject in recording_tracks.subjects if clip.subject is None else [clip.subject]:
            columns = _make_text_columns(clip, subject, path.absolute().parent)
            subjects.append((columns, recording_tracks, subject))
    _check_distinct_subjects(subjects)

    text_headings = dict.fromkeys(name for columns, *_ in subjects for name in columns)
    key_headings = [name for name in ("file", "arena", "subject") if name in text_headings]
    header = list(dict.fromkeys([*key_headings, "frame", *MEASUREMENT_DECIMALS, *text_headings]))
    delimiter = _DELIMITERS.get(path.suffix.lower())
    if delimiter is None:
        empty_row = dict.fromkeys(header)
        table = [empty_row | row for subject in subjects for row in _iter_rows(*subject)]
        write_bytes_atomically(path, serialize_table(table, path))
        return

    # Without a byte-order mark, Excel assumes the legacy Windows encoding.
    is_ascii = all(str(columns).isascii() for columns, *_ in subjects)
    with (
        replace_atomically(path) as temporary_path,
        temporary_path.open("w", encoding="utf-8" if is_ascii else "utf-8-sig", newline="") as file,
    ):
        writer = csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_STRINGS)
        writer.writerow(map(escape_formula, header))
        for columns, recording_tracks, subject in subjects:
            escaped_columns = {name: escape_formula(text) for name, text in columns.items()}
            rows = _iter_rows(escaped_columns, recording_tracks, subject)
            writer.writerows(map(row.get, header) for row in rows)


def _make_text_columns(clip: Clip, subject: str, directory: Path) -> dict[str, str]:
    """Return the cells that are equal in all rows of a subject."""
    columns = {"subject": subject}
    if clip.region is not None:
        columns["arena"] = columns["region"] = ",".join(map(str, clip.region))
    for name, value in clip.metadata.items():
        if name not in REGION_COLUMNS and not is_missing(value):
            is_reserved = name in ("frame", "region") or name in MEASUREMENT_DECIMALS
            columns[f"source_{name}" if is_reserved else name] = str(value)
    columns["file"] = get_portable_path(clip.source, directory) if clip.is_file else clip.name
    return columns


def _check_distinct_subjects(subjects: Sequence[tuple[dict[str, str], Tracks, str]]) -> None:
    """Raise ValueError if two rows would have the same file, arena, subject and frame."""
    frames_by_key: dict[tuple[str | None, ...], np.ndarray] = {}
    for columns, tracks, _ in subjects:
        key = tuple(map(columns.get, ("file", "arena", "subject")))
        previous_frames = frames_by_key.get(key, tracks.frames[:0])
        if np.isin(tracks.frames, previous_frames).any():
            raise ValueError(
                f"recordings has the subject {columns['subject']!r} of {columns['file']} twice, so "
                "its rows would be ambiguous. Give the clips distinct names or regions."
            )
        frames_by_key[key] = np.concatenate([previous_frames, tracks.frames])


def _iter_rows(columns: dict[str, str], tracks: Tracks, subject: str) -> Iterator[dict[str, Any]]:
    index = tracks.get_subject_index(subject)
    arrays = tracks.positions, tracks.headings, tracks.lengths, tracks.widths
    values = np.column_stack([tracks.times, *(array[:, index] for array in arrays)])
    for column, decimals in zip(values.T, MEASUREMENT_DECIMALS.values(), strict=True):
        column.round(decimals, out=column)
    for frame, row in zip(tracks.frames.tolist(), values, strict=True):
        cells = zip(MEASUREMENT_DECIMALS, row.tolist(), strict=True)
        measurements = {name: value for name, value in cells if math.isfinite(value)}
        yield columns | {"frame": frame} | measurements
