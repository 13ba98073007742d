"""List the recordings in videos: one for each video, arena and subject."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..clips.clip import Clip
from ..io.annotation import as_name_list
from ..io.paths import is_path
from ..io.recording_tables import is_table
from ..io.timebase import apply_default_fps
from ._annotation_checks import get_unique_value
from ._arenas import Arena, ArenaLayout
from ._recording_builder import RecordingBuilder
from ._track_source import TrackOptions, TrackSource
from ._video_list import list_video_files


def list_recordings(
    videos: Any,
    *,
    regions: Any = None,
    grid: Any = None,
    arenas: Any = None,
    tracks: Any = None,
    n_subjects: int | None = None,
    subject_tracks: Mapping[str, str] | None = None,
    fps: float | None = None,
) -> list[Clip]:
    """Return a recording for each video, arena and subject, such as the X of ``predict``.

    Each clip has a ``name`` for messages, and a dict ``metadata`` with the columns that identify
    it in tables: ``file`` and, where they apply, ``arena``, the region's ``x``, ``y``, ``width``
    and ``height``, ``subject``, ``group``, and the extra columns of the tables, as text.

    Parameters
    ----------
    videos : path, list of paths, DataFrame or list of dict
        Videos, directories of videos, or tables with a column ``file``. A table's other columns,
        such as the subject or the treatment, describe the recordings. It may have a row for each
        arena and subject.
    regions : list or dict of (x, y, width, height), default=None
        The arenas of every video in pixels. The keys of a dict are their names.
    grid : str or (int, int), default=None
        The rows and columns of equal arenas, such as ``"4x6"``, in the frame or in each region.
        They are named like wells: A1, A2, ..., and B1 starts the second row.
    arenas : path, DataFrame or list of dict, default=None
        A table with the columns ``arena``, ``x``, ``y``, ``width`` and ``height``, and any others.
        Names suffice for the arenas of ``regions`` or ``grid``. With a column ``file``, a row
        applies only to that video.
    tracks : path, Tracks, list or dict, default=None
        Files for :func:`read_tracks`, or directories of them, which are matched to the videos by
        their names or content. A list without such names has one item per video, and a dict has
        the videos as its keys. A subject belongs to the arena in which it spends most of its time.
    n_subjects : int, default=None
        Track this number of subjects in each arena of the videos without ``tracks``, with
        :func:`~sklearn_vnmf.track_subjects`.
    subject_tracks : dict, default=None
        The track of each subject, such as ``{"resident": "left"}``. A value is a track's name;
        "left", "right", "top", "bottom" or "X,Y" in the first frame, or at another second as in
        "left@12.5"; or "largest" or "smallest". A table's column ``track`` takes precedence. By
        default a subject has the track of its name.
    fps : float, default=None
        The frame rate of videos that store none.

    Returns
    -------
    list of Clip
        By video, then by arena, then by subject.

    See Also
    --------
    preview_recordings : Draw the arenas and the subjects on a frame.
    load_recordings : Load annotated recordings.

    Examples
    --------
    >>> from sklearn_vnmf.datasets import list_recordings
    >>> arenas = [{"arena": "left", "treatment": "saline"}, {"arena": "right", "treatment": "drug"}]
    >>> regions = {"left": (0, 0, 320, 480), "right": (320, 0, 320, 480)}
    >>> left, right = list_recordings("rats.mp4", regions=regions, arenas=arenas)
    >>> right.name, right.metadata["treatment"]
    ('rats.mp4 right', 'drug')
    """
    finder = RecordingFinder(
        videos,
        regions,
        grid,
        arenas,
        fps,
        tracks=tracks,
        n_subjects=n_subjects,
        subject_tracks=subject_tracks,
    )
    return finder.list_recordings()


def _issue_warning(note: str) -> None:
    warnings.warn(note, stacklevel=4)


class RecordingFinder:
    """The steps of :func:`list_recordings`. The constructor reads the tables, and opens no video.

    ``warn`` receives each note for the user. ``track_options`` are the fields of ``TrackOptions``.
    """

    def __init__(
        self,
        videos: Any,
        regions: Any = None,
        grid: Any = None,
        arenas: Any = None,
        fps: float | None = None,
        warn: Callable[[str], None] = _issue_warning,
        **track_options: Any,
    ) -> None:
        sources = [videos] if is_table(videos) else as_name_list(videos)
        names, video_rows, notes = list_video_files(sources)
        #: The whole frame of each video.
        self.videos = list(map(Clip, names))
        paths = [video.source for video in self.videos]
        self._layout = ArenaLayout(paths, regions, grid, arenas, video_rows)
        is_ordered = not any(is_path(source) and Path(source).is_dir() for source in sources)
        self._track_source = TrackSource(
            paths, TrackOptions(**track_options), self._layout.rows, is_ordered
        )
        self._builder = RecordingBuilder(
            self._layout.rows,
            self._track_source,
            has_regions=self._layout.has_regions,
            has_arena_names=self._layout.has_names,
        )
        self._fps, self._warn = fps, warn
        tables = [source for source in [*sources, arenas] if is_path(source) and is_table(source)]
        #: The files that no output may replace.
        self.input_paths = [*names, *tables, *self._track_source.paths]
        for note in notes + self._layout.notes:
            warn(note)

    def list_arenas(self, video: Clip | None = None) -> list[Clip]:
        """Return a clip without tracks for each arena of ``video``, by default of all videos."""
        return [clip for clip, _ in self._list_arenas(video)]

    def prefetch_tracks(self, videos: Sequence[Clip]) -> None:
        """Track ``videos`` in parallel. Any errors are raised by ``list_recordings``."""
        arenas = []
        for video in videos:
            with suppress(ValueError, OSError):
                arenas += self.list_arenas(video)
        self._track_source.prefetch_tracks(arenas)

    def list_recordings(self, video: Clip | None = None) -> list[Clip]:
        """Return a clip for each arena and subject of ``video``, by default of all videos."""
        notes: list[str] = []
        pairs = self._list_arenas(video)
        arena_tracks = self._track_source.load_tracks([clip for clip, _ in pairs])
        recordings = []
        for (clip, arena), tracks in zip(pairs, arena_tracks, strict=True):
            recordings += self._builder.split_subjects(clip, tracks, arena.rows, notes)
        for note in notes:
            self._warn(note)
        return recordings

    def _list_arenas(self, video: Clip | None) -> list[tuple[Clip, Arena]]:
        if video is None:
            return [pair for video in self.videos for pair in self._list_arenas(video)]
        pairs = []
        for arena in self._layout.list_arenas(video):
            fps = get_unique_value(list(arena.rows), "fps")
            clip = Clip(video.source, stop=video.stop, fps=fps, region=arena.region)
            clip = apply_default_fps(clip, self._fps)
            self._builder.describe_arena(clip, video.name, arena)
            pairs.append((clip, arena))
        return pairs
