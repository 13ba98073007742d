"""The command ``locomotion``."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from typing import Any

from ..clips.boxes import get_frame_box
from ..clips.clip import Clip
from ..datasets import write_table
from ..datasets._preview import PREVIEW_SUFFIXES
from ..datasets._recording_list import RecordingFinder
from ..io.paths import make_files_portable
from ..io.table_writer import TABLE_SUFFIXES
from ..io.track_files import TrackFile, is_track_file
from ..io.video_lookup import VideoFinder
from ..io.zone_table import ZoneTable
from ..metrics._locomotion import get_scale, list_zone_names, summarize_locomotion
from ..metrics._subject_paths import SubjectPath, list_subject_paths
from ..metrics._time_bins import check_bin_seconds
from ..metrics._zones import make_zone
from ..plotting import OccupancyDisplay, TrajectoryDisplay
from ..timelines.segments import region_to_columns
from .arguments import reject_options
from .figures import write_panels
from .formatting import blocks_to_text
from .options._recordings import ARENA_OPTIONS
from .outputs import Output, check_outputs
from .recordings import make_recording_finder

_KEYPOINT_OPTIONS = "head", "tail", "min_likelihood"
_VIDEO_OPTIONS = *ARENA_OPTIONS, "tracks", "n_subjects", "subject_tracks", "empty_arena"
_PARAMETERS = (
    "pixels_per_cm", "bin_seconds", "immobility_speed", "min_immobility_seconds",
    "smoothing_seconds", "min_movement", "fps",
)  # fmt: skip
_PRINTED_COLUMNS = (
    "recording",
    "subject",
    "bin_start",
    "untracked_seconds",
    "distance",
    "mean_speed",
)


def run_command(options: Namespace) -> None:
    """Measure each subject, write the table and the images, and print the main measures."""
    zone_options = _ZoneOptions(options)
    track_paths = [path for path in options.files if is_track_file(path)]
    if track_paths:
        paths = _read_track_files(track_paths, options)
    else:
        finder = make_recording_finder(options, n_subjects=1)
        _check_outputs(options, finder.input_paths)
        _check_arenas(finder, zone_options, options)
        paths = [path for clip in finder.list_recordings() for path in list_subject_paths(clip)]
    if not paths:
        raise ValueError("No arena contains any of the tracks.")

    zones = zone_options.select_zones(paths)
    parameters = {name: getattr(options, name) for name in _PARAMETERS}
    parameters = {name: value for name, value in parameters.items() if value is not None}
    rows = summarize_locomotion(paths, zones=zones, **parameters)
    if options.output:
        write_table(options.output, make_files_portable(rows, options.output), options.overwrite)
    print(_format_rows(rows, list_zone_names(zones)))
    _write_images(list(zip(paths, zones, strict=True)), options)


def _write_images(subjects: list[tuple[SubjectPath, Any]], options: Namespace) -> None:
    """Draw each path with its zones. The occupancy maps share one colour scale."""
    fps = options.fps
    if options.trajectories:
        displays = [TrajectoryDisplay(path, zones=zones, fps=fps) for path, zones in subjects]
        write_panels(options.trajectories, displays)
    if options.occupancy:
        maps = [OccupancyDisplay(path, zones=zones, fps=fps) for path, zones in subjects]
        max_seconds = max(display.max_seconds for display in maps)
        for display in maps:
            display.max_seconds = max_seconds
        write_panels(options.occupancy, maps)


class _ZoneOptions:
    """The zones of ``--zone`` and ``--zones``."""

    def __init__(self, options: Namespace) -> None:
        self._shapes = dict(options.zone)
        self._table = ZoneTable(options.zones) if options.zones else None
        table_shapes = self._table.shapes if self._table else {}
        list_zone_names([self._shapes, *({key.name: table_shapes[key]} for key in table_shapes)])
        names = [name for name, _ in options.zone] + list({key.name for key in table_shapes})
        if repeated_names := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"The zone {repeated_names[0]!r} is defined twice.")

    def select_zones(self, recordings: Sequence[Clip | SubjectPath]) -> list[dict[str, Any]]:
        """Return the zones of each recording."""
        if self._table is None:
            return [self._shapes] * len(recordings)
        locations = ((item.metadata["file"], item.metadata.get("arena")) for item in recordings)
        zones = [self._shapes | self._table.select_zones(*location) for location in locations]
        self._table.warn_unused_zones()
        return zones


def _check_outputs(options: Namespace, inputs: list[Any]) -> None:
    outputs = [
        Output("--output", options.output, TABLE_SUFFIXES),
        Output("--trajectories", options.trajectories, PREVIEW_SUFFIXES),
        Output("--occupancy", options.occupancy, PREVIEW_SUFFIXES),
    ]
    inputs = [*inputs, *filter(None, [options.zones, options.empty_arena])]
    check_outputs([output for output in outputs if output.path], inputs, options.overwrite)


def _check_arenas(finder: RecordingFinder, zone_options: _ZoneOptions, options: Namespace) -> None:
    """Raise the errors that would otherwise follow the tracking of all videos."""
    clips = finder.list_arenas()
    for clip, zones in zip(clips, zone_options.select_zones(clips), strict=True):
        if clip.times is None and not options.tracks:
            raise ValueError(f"{clip.name} stores no frame rate. Pass it with --fps.")
        check_bin_seconds(options.bin_seconds, clip.description.duration)
        get_scale(clip.metadata, options.pixels_per_cm, clip.name)
        for name, shape in zones.items():
            make_zone(name, shape, get_frame_box(clip))


def _read_track_files(paths: list[str], options: Namespace) -> list[SubjectPath]:
    """Return the subjects of track files that are given without their videos."""
    reason = "needs the videos. Pass them as FILE, and the track files with --tracks"
    if len(paths) < len(options.files):
        raise ValueError(f"{paths[0]} is a track file among videos. Pass it with --tracks.")
    reject_options(options, _VIDEO_OPTIONS, reason)
    _check_outputs(options, paths)
    keypoint_options = {name: getattr(options, name) for name in _KEYPOINT_OPTIONS}
    return [
        subject
        for path in dict.fromkeys(paths)
        for subject in _iter_subjects(TrackFile(path, **keypoint_options), path)
    ]


def _iter_subjects(file: TrackFile, path: str) -> Iterator[SubjectPath]:
    """Yield the subjects of ``file``. A video that it names gives the times, size and frame."""
    finder = VideoFinder(file.path)
    for entry in file.entries:
        tracks, region, clip = entry.tracks, entry.region, None
        video = finder.find_video(entry.video) if entry.video else None
        if video is not None and (entry.arena is None or region is not None):
            start, stop = int(tracks.frames[0]), int(tracks.frames[-1]) + 1
            clip = Clip(video, start, stop, region=region)
            tracks = file.match_video(entry, clip)
            region = get_frame_box(clip)
        name = path if len(file.video_names) < 2 else entry.video
        location: dict[str, Any] = {"file": video or entry.video or path}
        if entry.arena is not None:
            location |= {"arena": entry.arena, **region_to_columns(entry.region)}
        for subject in tracks.subjects:
            parts = name, entry.arena, subject if len(tracks.subjects) > 1 else None
            metadata = {**location, "subject": subject, **entry.subject_metadata.get(subject, {})}
            yield SubjectPath(
                " ".join(filter(None, parts)), tracks, subject, metadata, region, clip
            )


def _format_rows(rows: list[dict[str, Any]], zone_names: list[str]) -> str:
    keys = [key for key in _PRINTED_COLUMNS if key in rows[0]]
    keys += ["immobile_seconds", *(f"{name}_seconds" for name in zone_names)]
    table = [tuple(keys), *(tuple(row[key] for key in keys) for row in rows)]
    unit = rows[0]["unit"]
    return blocks_to_text([table, [f"Distances are in {unit}, and speeds in {unit}/s."]])
