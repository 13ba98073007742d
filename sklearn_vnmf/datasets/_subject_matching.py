"""Match the subjects that annotations and tables name to the tracks of a recording."""

import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..clips.clip import Clip
from ..clips.tracks import Tracks
from ..io.track_columns import MatchedTracks, find_common_frames
from ..timelines.labels import make_group_key

_DIRECTIONS = {"left": (-1, 0), "right": (1, 0), "top": (0, -1), "bottom": (0, 1)}
_SIZE_SIGNS = {"largest": 1, "smallest": -1}
_NUMBER = r"(\d+(?:\.\d+)?)"
_POSITION = re.compile(rf"(?:({'|'.join(_DIRECTIONS)})|{_NUMBER}[ ,]+{_NUMBER})(?: ?@ ?{_NUMBER})?")
_TIME_TOLERANCE = 0.5  # Seconds between a stated time and the frame that is used.
# The margins by which a description must fit one track better than the next.
_MIN_OFFSET = 0.05  # Of the longer side of the arena.
_MIN_DISTANCE_RATIO = 2.0
_MIN_LENGTH_RATIO = 1.1


def rename_tracks(
    tracks: MatchedTracks, selectors: Mapping[str, str | None], clip: Clip
) -> MatchedTracks:
    """Return the ``tracks`` of ``clip``, with each key of ``selectors`` as the name of one subject.

    A selector is a track's name, a position or a size. Without one, a subject has the track of its
    own name, or the only track that the selectors leave. Anything ambiguous raises a ValueError.
    """
    indices = {
        name: _select_track(tracks, selector, clip, name)
        for name, selector in selectors.items()
        if selector is not None
    }
    other_names = [name for name in selectors if name not in indices]
    free_indices = set(range(len(tracks.subjects))) - set(indices.values())
    for name in other_names:
        index = _find_named_track(tracks, name)
        if index is None and len(other_names) == len(free_indices) == 1:
            (index,) = free_indices
        if index is None:
            raise _make_unmatched_error(tracks, name, clip)
        indices[name] = index
    new_names: dict[str, str] = {}
    for name, index in indices.items():
        if (other_name := new_names.setdefault(tracks.subjects[index], name)) != name:
            raise ValueError(
                f"The subjects {other_name!r} and {name!r} of {clip.name} both match the track "
                f"{tracks.subjects[index]!r}. Each subject needs its own track."
            )

    def rename_subjects(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(new_names.get(name, name) for name in names)

    contacts = [
        contact._replace(subjects=rename_subjects(contact.subjects)) for contact in tracks.contacts
    ]
    source_names = {
        new_names.get(name, name): tracks.source_names.get(name, name) for name in tracks.subjects
    }
    if len(source_names) < len(tracks.subjects):
        raise ValueError(
            f"A subject of {clip.name} has the name of another track "
            f"({format_list(tracks.subjects)}). Match a subject to that track too."
        )
    return replace(
        tracks, subjects=tuple(source_names), contacts=tuple(contacts), source_names=source_names
    )


def _find_named_track(tracks: Tracks, name: str) -> int | None:
    if name in tracks.subjects:
        return tracks.subjects.index(name)
    keys = list(map(make_group_key, tracks.subjects))
    return keys.index(make_group_key(name)) if keys.count(make_group_key(name)) == 1 else None


def _make_unmatched_error(tracks: Tracks, name: str, clip: Clip) -> ValueError:
    rows = find_common_frames(tracks)[:1]
    listing = _format_positions(tracks, rows[0]) if len(rows) else format_list(tracks.subjects)
    return ValueError(
        f"The subject {name!r} matches none of the tracks of {clip.name}: {listing}. State which "
        f"track it is, for all videos with {format_parameter('subject_tracks')}, as in "
        f"{name}=left, or for each video in a column 'track'. Give a track's name; left, right, "
        "top, bottom or X,Y in the first frame; or largest or smallest."
    )


def _format_positions(tracks: Tracks, row: int) -> str:
    pairs = zip(tracks.subjects, tracks.positions[row], strict=True)
    listing = format_list(f"{name} at ({x:.0f}, {y:.0f})" for name, (x, y) in pairs)
    return f"{listing} in frame {tracks.frames[row]}"


def _select_track(tracks: Tracks, selector: str, clip: Clip, subject: str) -> int:
    if (index := _find_named_track(tracks, selector)) is not None:
        return index
    text = selector.strip().casefold()
    try:
        if text in _SIZE_SIGNS:
            return _select_by_size(tracks, _SIZE_SIGNS[text])
        if match := _POSITION.fullmatch(text):
            return _select_by_position(tracks, match, clip)
        raise ValueError(
            f"it is not the name of a track ({format_list(tracks.subjects)}), nor "
            f"{', '.join([*_DIRECTIONS, *_SIZE_SIGNS])} or X,Y"
        )
    except ValueError as error:
        raise ValueError(
            f"{selector!r} does not identify the track of {subject!r} in {clip.name}: {error}."
        ) from None


def _select_by_size(tracks: Tracks, sign: int) -> int:
    if not np.isfinite(tracks.lengths).any(axis=0).all():
        raise ValueError("not every track has a body length")
    lengths = np.nanmedian(tracks.lengths, axis=0)
    problem = f"the body lengths are {format_list(np.round(lengths, 1))} pixels"
    return _select_maximum(sign * np.log(lengths), np.log(_MIN_LENGTH_RATIO), problem)


def _select_by_position(tracks: Tracks, match: re.Match[str], clip: Clip) -> int:
    direction, x, y, time_text = match.groups()
    time, rows = float(time_text or 0), find_common_frames(tracks)
    if not len(rows):
        raise ValueError("the subjects are never visible together")
    times = clip.seconds()[np.clip(tracks.frames[rows] - clip.span.start, 0, len(clip) - 1)]
    nearest = np.abs(times - time).argmin()
    if abs(times[nearest] - time) > _TIME_TOLERANCE:
        raise ValueError(
            f"not all subjects are visible at {time:g} s. State a position at another time, as in "
            f"left@{times[nearest]:.1f}"
        )
    positions = tracks.positions[rows[nearest]]
    listing = _format_positions(tracks, rows[nearest])
    problem = f"it does not distinguish {listing}. Try another time, as in left@12.5"
    if direction:
        offsets = positions @ _DIRECTIONS[direction]
        return _select_maximum(offsets, _MIN_OFFSET * max(clip.shape[1:3]), problem)
    distances = np.linalg.norm(positions - (float(x), float(y)), axis=1)
    return _select_maximum(-np.log(distances + 1), np.log(_MIN_DISTANCE_RATIO), problem)


def _select_maximum(scores: np.ndarray, min_margin: float, problem: str) -> int:
    """Return the index of the score that exceeds all others by ``min_margin``."""
    best = int(np.nanargmax(scores))
    if np.count_nonzero(scores > scores[best] - min_margin) > 1:
        raise ValueError(problem)
    return best
