"""Give the clip of an arena its name and columns, and split it into one clip per subject."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..clips.clip import Clip
from ..io.annotation import Annotation, group_annotations
from ..io.extra_columns import merge_columns
from ..io.track_columns import TRACK_COLUMNS, MatchedTracks
from ..timelines.labels import make_group_key
from ..timelines.segments import REGION_COLUMNS, region_to_columns
from ._arenas import Arena
from ._subject_matching import rename_tracks
from ._track_source import TrackSource

_MAX_SWAP_PROBABILITY = 0.1  # A contact above it is reported.


class RecordingBuilder:
    """Builds recordings whose ``metadata`` all have the columns of ``rows``, in one order."""

    def __init__(
        self,
        rows: Sequence[Annotation],
        track_source: TrackSource,
        *,
        has_regions: bool,
        has_arena_names: bool,
    ) -> None:
        subject_tracks = track_source.options.subject_tracks or {}
        self._selectors = {str(name): str(value) for name, value in subject_tracks.items()}
        extra_keys = dict.fromkeys(key for row in rows for key in row.extra_columns)
        is_used = {
            "subject": bool(track_source.videos) or any(row.subject for row in rows),
            "group": any(row.group for row in rows),
            **{key: key not in ("arena", *TRACK_COLUMNS) for key in extra_keys},
        }
        self._row_keys = [key for key in is_used if is_used[key]]
        self._location_keys = ["file", *["arena"] * has_arena_names, *REGION_COLUMNS * has_regions]

    def describe_arena(self, clip: Clip, file: str, arena: Arena) -> None:
        """Set the ``name`` and the ``metadata`` of the clip of an arena of the video ``file``."""
        cells = {"file": file, "arena": arena.name, **region_to_columns(arena.region)}
        location: dict[str, Any] = {key: cells.get(key) for key in self._location_keys}
        clip.metadata = location | merge_columns(arena.rows, self._row_keys)
        clip.name = file
        if arena.region is not None:
            clip.name += " " + (arena.name or ",".join(map(str, arena.region)))

    def split_subjects(
        self, clip: Clip, tracks: MatchedTracks | None, rows: Sequence[Annotation], notes: list[str]
    ) -> list[Clip]:
        """Return a clip for each track in the arena ``clip``; without tracks, ``clip`` itself.

        The subjects of ``rows`` name their tracks.
        """
        if tracks is None:
            subjects = dict.fromkeys(row.subject for row in rows if row.subject)
            if len(subjects) > 1:
                raise ValueError(
                    f"{clip.name} has the subjects {format_list(subjects)}. Give each its arena, "
                    f"or its track with {format_parameter('n_subjects', len(subjects))} or "
                    f"{format_parameter('tracks')}."
                )
            return [clip]
        if not tracks.subjects:
            notes.append(f"Ignored {clip.name}, which contains none of the tracks.")
            return []
        tracks = rename_tracks(tracks, self._get_selectors(rows), clip)
        swaps = [c for c in tracks.contacts if c.swap_probability > _MAX_SWAP_PROBABILITY]
        if swaps:
            times = (f"{clip.seconds()[contact.start]:.1f}" for contact in swaps)
            notes.append(
                f"The identities in {clip.name} may be swapped after the contacts at "
                f"{format_list(times)} s. Check them with sklearn-vnmf track --video."
            )
        recordings = []
        for subject in tracks.subjects:
            recording = Clip(clip, tracks=tracks, subject=subject)
            recording.name = f"{clip.name} {subject}" if len(tracks.subjects) > 1 else clip.name
            subject_rows = [row for row in rows if row.subject in (subject, None)]
            cells = merge_columns(subject_rows, self._row_keys)
            metadata = {**clip.metadata, **cells, "subject": subject}
            track_cells = tracks.subject_metadata.get(tracks.source_names[subject], {})
            recording.metadata = _fill_missing_cells(metadata, track_cells)
            recordings.append(recording)
        return recordings

    def _get_selectors(self, rows: Sequence[Annotation]) -> dict[str, str | None]:
        """Return the selector of each subject of ``rows`` or, if they name none, the defaults."""
        defaults = {make_group_key(name): value for name, value in self._selectors.items()}
        selectors = {
            subject: merge_columns(members, ["track"])["track"]
            or defaults.get(make_group_key(subject))
            for (subject,), members in group_annotations(rows, "subject").items()
            if subject is not None
        }
        return selectors or dict(self._selectors)


def _fill_missing_cells(cells: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Return ``cells`` with the ``defaults`` of its empty and absent columns, in any case."""
    filled_cells = dict(cells)
    spellings = {key.casefold(): key for key in cells}
    for heading, value in defaults.items():
        key = spellings.get(heading.casefold(), heading)
        if filled_cells.get(key) is None:
            filled_cells[key] = value
    return filled_cells
