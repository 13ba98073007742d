"""Read a track file of any format, and match its tracks to a video."""

import os
import pickle
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..clips.clip import Clip
from ..clips.tracks import Tracks
from ..timelines.labels import casefold_name
from .paths import parse_path
from .spreadsheets import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, Row, Sheet, stream_sheets
from .table import MAX_PREAMBLE_ROWS
from .track_entries import PoseConverter, SubjectRows, TrackEntry, assemble_tracks
from .track_formats import deeplabcut, native, sleap
from .video_lookup import VideoFinder

_HDF5_SUFFIXES = {".slp", ".h5", ".hdf5"}
TRACK_SUFFIXES = _HDF5_SUFFIXES | TEXT_SUFFIXES | WORKBOOK_SUFFIXES
#: The fraction of a video that may follow the last frame of a sparse file that names it.
_MAX_UNTRACKED_END = 0.05
#: The fraction of the positions that may lie outside the frame, as extrapolated keypoints can.
_MAX_OUTSIDE_FRACTION = 0.05


def read_tracks(
    path: Any,
    video: Any = None,
    *,
    fps: float | None = None,
    head: Any = None,
    tail: Any = None,
    min_likelihood: float | None = None,
) -> Tracks:
    """Read the tracks of one video from a file of SLEAP, DeepLabCut or :func:`write_tracks`.

    With keypoints, the body axis runs from the base of the tail to the head, and the position is
    its midpoint. Where either end is missing, both are estimated from the other keypoints if these
    determine them, and are NaN otherwise. No code in the file is executed.

    Parameters
    ----------
    path : path
        A table of :func:`write_tracks`; SLEAP's ``.slp``, analysis ``.h5`` or analysis ``.csv``; or
        DeepLabCut's ``.csv`` or ``.h5``. ``.slp`` and ``.h5`` files need the extra ``tracks``.
    video : path or Clip, default=None
        The tracked video. It selects among the videos of the file, and its ``region`` among the
        arenas. It supplies the times that the file lacks, and must match the tracks in length.
    fps : float, default=None
        The frame rate, which overrides the times of the file and the video. If none of the three
        gives times, they are NaN.
    head, tail : str or list of str, default=None
        The keypoints at the front of the body and at the base of the tail; a list gives their mean.
        By default they are recognized by their names, such as "snout" and "tail_base".
    min_likelihood : float, default=None
        Keypoints with a lower likelihood count as missing. The default is 0.6 for DeepLabCut, and 0
        for SLEAP, which has applied its own threshold.

    Returns
    -------
    Tracks
        With a row for every frame from the first to the last. Where arenas repeat a subject's name,
        the name of the arena is prefixed to it.

    See Also
    --------
    sklearn_vnmf.track_subjects : Measure tracks in a video.
    sklearn_vnmf.metrics.summarize_locomotion : Distance, speed, immobility and zones.
    """
    track_file = TrackFile(path, head=head, tail=tail, min_likelihood=min_likelihood)
    if video is not None:
        return track_file.select_entry(Clip(video, fps=fps)).tracks
    if len(track_file.video_names) > 1:
        raise ValueError(
            f"{track_file.path.name} has the tracks of {format_list(track_file.video_names)}. "
            "Select one with video=."
        )
    tracks = track_file.merge_entries(track_file.entries).tracks
    return tracks if fps is None else apply_frame_rate(tracks, fps)


def apply_frame_rate(tracks: Tracks, fps: float) -> Tracks:
    """Return ``tracks`` with the times of a constant frame rate."""
    if not 0 < fps < np.inf:
        raise ValueError(f"{format_parameter('fps')} must be a positive number, got {fps!r}.")
    return replace(tracks, times=tracks.frames / fps)


class TrackFile:
    """The parsed content of a track file. The parameters are those of :func:`read_tracks`."""

    def __init__(
        self, path: Any, *, head: Any = None, tail: Any = None, min_likelihood: float | None = None
    ) -> None:
        self.path = Path(path).expanduser()
        if not self.path.is_file():
            raise FileNotFoundError(f"The track file {self.path} does not exist.")
        converter = PoseConverter(self.path, head, tail, min_likelihood)
        is_hdf5 = self.path.suffix.lower() in _HDF5_SUFFIXES
        self.entries = _read_hdf5_file(converter) if is_hdf5 else _read_table(converter)
        if not self.entries:
            raise ValueError(f"{self.path.name} has no tracked frames.")
        self.video_names = list(dict.fromkeys(e.video for e in self.entries if e.video is not None))

    def find_video_name(self, clip: Clip) -> str | None:
        """Return the item of ``video_names`` that denotes the video of ``clip``, or None."""
        if not clip.is_file:
            return clip.name if clip.name in self.video_names else None
        stem = casefold_name(Path(clip.source).stem)
        file_finder = VideoFinder(self.path)
        video_directory_finder = VideoFinder(self.path, os.path.dirname(clip.source))
        for name in self.video_names:
            if stem in map(casefold_name, [parse_path(name).stem, parse_path(name).name]):
                video = file_finder.find_video(name) or video_directory_finder.find_video(name)
                if video is not None and os.path.samefile(video, clip.source):
                    return name
        return None

    def select_entry(self, clip: Clip) -> TrackEntry:
        """Return the entry of the video and region of ``clip``, with the times of its tracks."""
        entries = self._select_video(clip)
        if clip.region is not None and len(entries) > 1:
            entries = self._select_arenas(entries, clip)
        entry = self.merge_entries(entries)
        return replace(entry, tracks=self.match_video(entry, clip))

    def match_video(self, entry: TrackEntry, clip: Clip) -> Tracks:
        """Check that ``entry`` fits the video of ``clip``, and return its tracks with times."""
        tracks, video = entry.tracks, Clip(clip.source, fps=clip.fps)
        omitted_count = len(video) - 1 - tracks.frames[-1]
        may_be_empty = entry.is_sparse and 0 < omitted_count <= _MAX_UNTRACKED_END * len(video)
        # Only the name tells empty frames at the end from the tracks of a shorter video.
        if may_be_empty and self.find_video_name(clip) is not None:
            warnings.warn(
                f"{self.path.name} ends {omitted_count} frames before {clip.name}; they count as "
                "untracked. If the video was edited after tracking, track it again.",
                stacklevel=4,
            )
            tracks = assemble_tracks(_split_subjects(tracks), self.path, range(len(video)))
        elif may_be_empty and clip.span.stop > tracks.frames[-1] + 1:
            raise ValueError(
                f"{self.path.name} does not match {clip.name}: it ends {omitted_count} frames "
                "before the video. If those have no subject, pass the .slp file that names this "
                "video."
            )
        self._check_extent(tracks, clip, video)
        if video.times is not None and (clip.fps is not None or np.isnan(tracks.times).any()):
            return replace(tracks, times=video.times[tracks.frames])
        return tracks

    def merge_entries(self, entries: Sequence[TrackEntry]) -> TrackEntry:
        """Return the subjects of several arenas of one video as one entry."""
        if len(entries) == 1:
            return entries[0]
        names = [subject for entry in entries for subject in entry.tracks.subjects]
        has_distinct_names = len(set(names)) == len(names)
        subjects, metadata = {}, {}
        for entry in entries:
            for subject, rows in _split_subjects(entry.tracks).items():
                name = subject if has_distinct_names else f"{entry.arena} {subject}"
                subjects[name], metadata[name] = rows, entry.subject_metadata.get(subject, {})
        tracks = assemble_tracks(subjects, self.path)
        return TrackEntry(tracks, entries[0].video, subject_metadata=metadata)

    def _select_video(self, clip: Clip) -> list[TrackEntry]:
        if (name := self.find_video_name(clip)) is not None:
            return [entry for entry in self.entries if entry.video == name]
        if not self.video_names or (len(self.video_names) == 1 and not clip.is_file):
            return self.entries
        message = (
            f"{self.path.name} has the tracks of {format_list(self.video_names)}, not of "
            f"{clip.name}."
        )
        if len(self.entries) > 1 or self.path.suffix.lower() not in _HDF5_SUFFIXES:
            raise ValueError(f"{message} If the video was renamed, correct its path in that file.")
        # Unlike a table, SLEAP's binary files cannot easily be edited after a video is renamed.
        warnings.warn(f"{message} They are used, since it has no other video.", stacklevel=4)
        return self.entries

    def _select_arenas(self, entries: list[TrackEntry], clip: Clip) -> list[TrackEntry]:
        """Return the entries that lie in the region, or else the empty entry with its name."""
        if equal_entries := [entry for entry in entries if entry.region == clip.region]:
            return equal_entries
        names = clip.metadata.get("arena"), ",".join(map(str, clip.region or ()))
        fractions = [compute_inside_fraction(e.tracks.positions, clip.region) for e in entries]
        pairs = list(zip(entries, fractions, strict=True))
        inside_entries = [entry for entry, fraction in pairs if fraction > 0.5]
        empty_entries = [e for e, fraction in pairs if np.isnan(fraction) and e.arena in names]
        if not (inside_entries or empty_entries):
            raise ValueError(
                f"No arena of {self.path.name} lies in the region {clip.region} of {clip.name}."
            )
        return inside_entries or empty_entries

    def _check_extent(self, tracks: Tracks, clip: Clip, video: Clip) -> None:
        """Raise ValueError unless ``tracks`` cover ``clip``, and lie within its whole ``video``."""
        first, last = tracks.frames[[0, -1]]
        if first > clip.span.start or not clip.span.stop <= last + 1 <= len(video):
            raise ValueError(
                f"{self.path.name} does not match {clip.name}: the tracks have {len(tracks)} "
                f"frames, from {first} to {last}, but the video has {len(video)}."
            )
        height, width = video.shape[1:3]
        inside_fraction = compute_inside_fraction(tracks.positions, (0, 0, width, height))
        if inside_fraction < 1 - _MAX_OUTSIDE_FRACTION:
            raise ValueError(
                f"{self.path.name} does not match {clip.name}: {1 - inside_fraction:.0%} of the "
                f"positions lie outside its frames of {width} x {height} pixels."
            )


def compute_inside_fraction(positions: np.ndarray, region: Any) -> float:
    """Return the fraction of the known ``positions`` in (x, y, width, height); NaN if none."""
    offsets = positions[np.isfinite(positions).all(axis=-1)] + 0.5 - region[:2]
    is_inside = ((offsets >= 0) & (offsets < region[2:])).all(axis=-1)
    return float(is_inside.mean()) if len(offsets) else np.nan


def _split_subjects(tracks: Tracks) -> dict[str, SubjectRows]:
    arrays = tracks.positions, tracks.headings, tracks.lengths, tracks.widths
    return {
        subject: SubjectRows(
            tracks.frames, np.column_stack([*(array[:, index] for array in arrays), tracks.times])
        )
        for index, subject in enumerate(tracks.subjects)
    }


def is_track_file(path: Any) -> bool:
    """Return whether ``path`` is an HDF5 file, or a table with the header of a track file."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in TRACK_SUFFIXES or not path.is_file():
        return False
    return path.suffix.lower() in _HDF5_SUFFIXES or _find_table(path) is not None


def _find_table(path: Path) -> tuple[ModuleType, Sheet, Row, Iterator[Row]] | None:
    """Return the reader of the first table of tracks, its sheet, its header and the rows below."""
    for sheet, rows in stream_sheets(path):
        for header in islice(rows, MAX_PREAMBLE_ROWS):
            for module in native, sleap, deeplabcut:
                if module.is_header(header):
                    return module, sheet, header, rows
    return None


def _read_table(converter: PoseConverter) -> list[TrackEntry]:
    if (table := _find_table(converter.path)) is not None:
        module, sheet, header, rows = table
        if module is native:
            return native.read_table(sheet, header, rows)
        return module.read_table(sheet, header, rows, converter)
    raise ValueError(
        f"{converter.path.name} is not a track file. Expected the columns frame, x and y, or the "
        "header of a SLEAP analysis file or of DeepLabCut's predictions."
    )


def _read_hdf5_file(converter: PoseConverter) -> list[TrackEntry]:
    name = converter.path.name
    if find_spec("sleap_io") is None:
        raise ImportError(f'Reading {name} requires: pip install "sklearn-vnmf[tracks]"')
    import h5py

    try:
        with h5py.File(converter.path, "r") as file:
            if "videos_json" in file:
                return sleap.read_project(converter)
            if "track_occupancy" in file:
                return sleap.read_analysis_file(file, converter)
            if (group := deeplabcut.find_data_frame(file)) is not None:
                return deeplabcut.read_data_frame(group, converter)
    except (OSError, LookupError, TypeError, EOFError, pickle.UnpicklingError) as error:
        raise ValueError(f"{name} cannot be read as a track file: {error}.") from error
    raise ValueError(f"{name} has neither the tracks of SLEAP nor those of DeepLabCut.")
