"""The columns with which annotations state the tracks of their subjects.

``track_source`` is the path of a track file, or "n_subjects=2" for the result of the tracker.
``track`` identifies a subject among those tracks.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..clips.clip import Clip
from ..clips.tracks import Tracks
from .annotation import Annotation
from .paths import get_portable_path, parse_path

TRACK_COLUMNS = "track", "track_source"
_SUBJECT_COUNT = re.compile(r"n_subjects=([1-9]\d*)")


@dataclass(frozen=True, eq=False, repr=False)
class MatchedTracks(Tracks):
    """Tracks that record their origin, so that exported annotations can state it."""

    source: Path | int | None = None  #: The file, or the number of subjects that were tracked.
    #: The name in that source of each subject that was renamed.
    source_names: Mapping[str, str] = field(default_factory=dict)
    #: The extra columns of the file, by the name of each subject in it.
    subject_metadata: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)


def get_track_columns(clip: Clip) -> dict[str, str]:
    """Return the ``TRACK_COLUMNS`` with which annotations of ``clip`` find its track again."""
    tracks, subject = clip.tracks, str(clip.subject)
    if not isinstance(tracks, MatchedTracks):
        return {}
    source_name = tracks.source_names.get(subject, subject)
    if isinstance(tracks.source, int):  # Unlike a name, a position holds for any other tracker run.
        position = _format_first_position(tracks, subject)
        return {"track": position or source_name, "track_source": f"n_subjects={tracks.source}"}
    return {"track": source_name} | ({"track_source": str(tracks.source)} if tracks.source else {})


def _format_first_position(tracks: Tracks, subject: str) -> str | None:
    """Return "X Y@SECONDS" in the first frame with all subjects, if there are several."""
    rows = find_common_frames(tracks)[:1]
    position = tracks.positions[rows, tracks.get_subject_index(subject)].clip(0)
    if len(tracks.subjects) == 1 or not np.isfinite(position).any():
        return None
    return "{:.0f} {:.0f}@{:.3f}".format(*position[0], *tracks.times[rows])


def find_common_frames(tracks: Tracks) -> np.ndarray:
    """Return the rows in which every subject that is ever visible has a position."""
    is_visible = np.isfinite(tracks.positions).all(axis=2)
    return np.flatnonzero(is_visible[:, is_visible.any(axis=0)].all(axis=1))


def parse_track_source(text: str) -> Path | int:
    """Return the path or the number of subjects in a cell of ``track_source``."""
    match = _SUBJECT_COUNT.fullmatch(text)
    return int(match[1]) if match else Path(text)


def resolve_track_source(annotation: Annotation, directory: Any) -> None:
    """Make a path in ``track_source`` absolute, in place. It is relative to ``directory``."""
    text = annotation.extra_columns.get("track_source")
    if text is not None and not _SUBJECT_COUNT.fullmatch(text):
        path = os.path.abspath(os.path.join(directory, os.path.expanduser(parse_path(text))))
        annotation.extra_columns = {**annotation.extra_columns, "track_source": path}


def make_portable_columns(columns: Mapping[str, str], directory: Any) -> dict[str, str]:
    """Return ``columns`` with a ``track_source`` inside ``directory`` relative to it."""
    return {
        key: get_portable_path(value, directory) if key == "track_source" else value
        for key, value in columns.items()
    }
