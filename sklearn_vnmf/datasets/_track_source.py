"""Find the tracks of each recording: in the given files, or by tracking its subjects."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._utils.blas import limit_blas_threads
from .._utils.parallel import count_workers, map_tasks
from .._utils.parameter_names import format_parameter
from .._utils.progress import collect_with_progress
from .._utils.text import format_list
from ..clips.clip import Clip
from ..clips.tracks import Tracks
from ..io.annotation import Annotation, Region, as_name_list, group_annotations
from ..io.extra_columns import merge_columns
from ..io.paths import is_path
from ..io.track_columns import MatchedTracks, parse_track_source
from ..io.track_files import TrackFile, compute_inside_fraction, is_track_file
from ..tracking.subject_tracks import track_arenas

_SUFFIXES = ".slp", ".h5", ".csv"  # In order of preference, for files of one stem.
#: The stem of a video's track file, as DeepLabCut, SLEAP and a user name it.
_STEM_PATTERNS = (
    r"{video}(DLC|DeepCut)_.*",
    r"{video}(\.\d{{6}}_\d{{6}})?(\.predictions)?(\.analysis)?([._ -]tracks)?",
    r".*\.\d{{3}}_{video}\.analysis",
)


@dataclass(frozen=True)
class TrackOptions:
    """The parameters of the loaders, of ``read_tracks`` and of ``track_subjects`` on tracks."""

    tracks: Any = None
    n_subjects: int | None = None
    subject_tracks: Mapping[str, str] | None = None
    head: Any = None
    tail: Any = None
    min_likelihood: float | None = None
    empty_arena: Any = None
    memory: Any = None
    n_jobs: int | None = None
    verbose: bool = False


class TrackSource:
    """The tracks of the absolute paths ``videos``.

    A ``track_source`` in ``rows`` takes precedence over ``options``, since their subjects refer to
    it. With ``is_ordered``, the user chose the order of the videos, so a list can follow it.
    """

    def __init__(
        self,
        videos: Sequence[str],
        options: TrackOptions,
        rows: Iterable[Annotation] = (),
        is_ordered: bool = False,
    ) -> None:
        if options.n_subjects is not None:
            check_scalar(options.n_subjects, "n_subjects", Integral, min_val=1)
        self.options = options
        self._prefetched: dict[tuple[str, ...], list[Tracks] | None] = {}
        read_file = partial(
            TrackFile, head=options.head, tail=options.tail, min_likelihood=options.min_likelihood
        )
        self._read_file = lru_cache(maxsize=1)(read_file)
        stated_sources = _get_stated_sources(rows, has_fallback=options.tracks is not None)
        other_videos = [video for video in videos if video not in stated_sources]
        #: The track file, the ``Tracks``, or the number of subjects to track, by video.
        self._sources = self._assign_sources(other_videos, is_ordered) | stated_sources
        missing_videos = [video for video in videos if video not in self._sources]
        can_track = options.n_subjects is not None and (options.tracks is None or self._sources)
        if can_track:
            self._sources |= dict.fromkeys(missing_videos, int(options.n_subjects or 0))
        elif options.tracks is not None and missing_videos:
            raise FileNotFoundError(
                f"{format_parameter('tracks')} has no file for {format_list(missing_videos)}. Name "
                f"each file like its video, as in {Path(missing_videos[0]).stem}.slp, or give its "
                "path in a column 'track_source'."
            )
        if options.subject_tracks and not self._sources:
            raise ValueError(
                f"{format_parameter('subject_tracks')} needs {format_parameter('tracks')} or "
                f"{format_parameter('n_subjects')}."
            )

    @property
    def videos(self) -> Collection[str]:
        """The videos that have tracks."""
        return self._sources.keys()

    @property
    def paths(self) -> list[Path]:
        """The files that are read."""
        return [source for source in self._sources.values() if is_path(source)]

    def prefetch_tracks(self, arenas: Sequence[Clip]) -> None:
        """Track several videos in parallel. ``load_tracks`` returns the results, or the errors."""
        videos = [
            clips
            for clips in _group_by_video(arenas)
            if isinstance(self._sources.get(clips[0].source), int)
            and _make_arena_key(clips) not in self._prefetched
        ]
        if min(len(videos), count_workers(self.options.n_jobs)) < 2:
            return
        tasks = [(clips,) for clips in videos]
        # Decoding and the tracker's kernels release the GIL.
        results = map_tasks(self._try_tracking, tasks, self.options.n_jobs, prefer_threads=True)
        with limit_blas_threads():
            tracks = collect_with_progress(results, "Tracking", len(tasks), self.options.verbose)
        self._prefetched |= zip(map(_make_arena_key, videos), tracks, strict=True)

    def load_tracks(self, arenas: Sequence[Clip]) -> list[MatchedTracks | None]:
        """Return the tracks of the subjects in each arena, or None if its video has no tracks."""
        self.prefetch_tracks(arenas)
        tracks: dict[Clip, MatchedTracks] = {}
        for clips in _group_by_video(arenas):
            if (source := self._sources.get(clips[0].source)) is not None:
                tracks |= zip(clips, self._load_video_tracks(clips, source), strict=True)
        return list(map(tracks.get, arenas))

    def _load_video_tracks(self, arenas: list[Clip], source: Any) -> list[MatchedTracks]:
        if not isinstance(source, int):
            return [self._read_tracks(clip, source) for clip in arenas]
        results = self._prefetched.pop(_make_arena_key(arenas), None)
        results = results or self._track_video(arenas, self.options.verbose)
        return [MatchedTracks(**vars(tracks), source=source) for tracks in results]

    def _try_tracking(self, arenas: list[Clip]) -> list[Tracks] | None:
        with suppress(ValueError, OSError):
            return self._track_video(arenas, verbose=False)
        return None

    def _track_video(self, arenas: list[Clip], verbose: bool) -> list[Tracks]:
        return track_arenas(
            arenas,
            self._sources[arenas[0].source],
            empty_arena=self.options.empty_arena,
            memory=self.options.memory,
            verbose=verbose,
        )

    def _read_tracks(self, clip: Clip, source: Path | Tracks) -> MatchedTracks:
        if isinstance(source, Tracks):
            return _select_subjects_inside(MatchedTracks(**vars(source)), clip.region)
        entry = self._read_file(source).select_entry(clip)
        tracks = MatchedTracks(
            **vars(entry.tracks), source=source, subject_metadata=entry.subject_metadata
        )
        if entry.region == clip.region:  # This keeps the subjects that are never visible.
            return tracks
        return _select_subjects_inside(tracks, clip.region)

    def _assign_sources(self, videos: list[str], is_ordered: bool) -> dict[str, Any]:
        """Return the path or the ``Tracks`` of each video that has any in ``options.tracks``."""
        if isinstance(tracks := self.options.tracks, Mapping):
            items = {Clip(video).source: source for video, source in tracks.items()}
            return {video: _validate_source(items[video]) for video in videos if video in items}
        sources = list(map(_validate_source, as_name_list(tracks)))
        paths = [source for source in sources if isinstance(source, Path)]
        files = list(dict.fromkeys(file for path in paths for file in _list_track_files(path)))
        matches = _match_file_names(files, videos)
        for file in files:
            if len(matches) == len(videos) or file in matches.values():
                continue
            may_name_videos = file.suffix == ".slp" or "tracks" in file.stem
            if file in paths or (may_name_videos and is_track_file(file)):
                self._match_file_content(file, videos, matches)
        can_follow_order = is_ordered or len(videos) == 1 or not paths
        has_item_per_video = len(sources) == len(videos) and not any(map(Path.is_dir, paths))
        if not matches and can_follow_order and has_item_per_video:
            return dict(zip(videos, sources, strict=True))
        if len(paths) < len(sources):
            raise ValueError(
                f"tracks must have one item for each of the {len(videos)} videos, or be a dict by "
                f"video; got {len(sources)} items."
            )
        return matches

    def _match_file_content(self, file: Path, videos: list[str], matches: dict[str, Path]) -> None:
        """Add to ``matches`` the other videos that ``file`` names."""
        track_file = self._read_file(file)
        for video in videos:
            if video not in matches and track_file.find_video_name(Clip(video)) is not None:
                matches[video] = file


def _group_by_video(arenas: Sequence[Clip]) -> list[list[Clip]]:
    groups = defaultdict(list)
    for clip in arenas:
        groups[clip.source, clip.fps].append(clip)
    return list(groups.values())


def _make_arena_key(arenas: list[Clip]) -> tuple[str, ...]:
    """Identify the arenas of a video without reading it."""
    return tuple(repr((clip.source, clip.stop, clip.fps, clip.region)) for clip in arenas)


def _get_stated_sources(rows: Iterable[Annotation], has_fallback: bool) -> dict[str, Any]:
    """Return each video's ``track_source``. A missing file needs a fallback, and is omitted."""
    sources = {}
    stating_rows = (row for row in rows if row.file and "track_source" in row.extra_columns)
    for (video,), members in group_annotations(stating_rows, "file").items():
        anonymous_rows = (replace(row, subject=None) for row in members)
        (text,) = merge_columns(anonymous_rows, ["track_source"]).values()
        source = parse_track_source(str(text))
        if isinstance(source, int) or source.is_file():
            sources[video] = source
        elif not has_fallback:
            raise members[0].make_error(
                f"its track_source {source} does not exist. If the file was moved, pass it as "
                f"{format_parameter('tracks')}"
            )
    return sources


def _validate_source(source: Any) -> Path | Tracks:
    if isinstance(source, Tracks):
        return source
    if not is_path(source):
        raise ValueError(f"tracks must hold paths or Tracks, got {source!r}.")
    if not (path := Path(os.path.abspath(os.path.expanduser(source)))).exists():
        raise FileNotFoundError(f"{format_parameter('tracks', str(source))} does not exist.")
    return path


def _list_track_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = (file for file in path.rglob("[!.]*") if file.suffix.lower() in _SUFFIXES)
    return sorted(files, key=lambda file: (_SUFFIXES.index(file.suffix.lower()), file))


def _match_file_names(files: list[Path], videos: Sequence[str]) -> dict[str, Path]:
    """Return the file that is named after each video."""
    matches: dict[Path, str] = {}
    for video in videos:
        if (file := _find_track_file(files, Path(video))) is None:
            continue
        if (other_video := matches.setdefault(file, video)) != video:
            raise ValueError(
                f"{file} could hold the tracks of {other_video} or of {video}. Keep each file of "
                "tracks in the directory of its video."
            )
    return {video: file for file, video in matches.items()}


def _find_track_file(files: list[Path], video: Path) -> Path | None:
    name = f"{re.escape(video.stem)}({re.escape(video.suffix)})?"
    pattern = re.compile("|".join(_STEM_PATTERNS).format(video=name), re.IGNORECASE)
    candidates = [file for file in files if pattern.fullmatch(file.stem) and is_track_file(file)]
    candidates = [file for file in candidates if file.parent == video.parent] or candidates
    # A tool writes the same tracks in several formats, and DeepLabCut also a filtered copy.
    variants: dict[Path, Path] = {}
    for file in sorted(candidates, key=lambda file: not file.stem.endswith("_filtered")):
        stem = file.stem.removesuffix("_filtered").removesuffix(".analysis")
        variants.setdefault(file.parent / stem, file)
    if len(variants) > 1:
        raise ValueError(
            f"The tracks of {video} could be any of {format_list(variants.values())}. Name the "
            f"files themselves in {format_parameter('tracks')}."
        )
    return next(iter(variants.values()), None)


def _select_subjects_inside(tracks: MatchedTracks, region: Region | None) -> MatchedTracks:
    """Keep the subjects that are inside ``region`` in most of the frames in which they appear."""
    if region is None:
        return tracks
    fractions = [compute_inside_fraction(xy, region) for xy in tracks.positions.swapaxes(0, 1)]
    indices = np.flatnonzero(np.array(fractions) > 0.5)
    subjects = tuple(tracks.subjects[index] for index in indices)
    contacts = tuple(c for c in tracks.contacts if set(c.subjects) <= set(subjects))
    measurements = {name: getattr(tracks, name)[:, indices] for name in tracks._MEASUREMENTS}
    return replace(tracks, subjects=subjects, contacts=contacts, **measurements)
