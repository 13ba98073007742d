"""Load a table of labelled clips, or the bouts of annotated recordings as clips."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.parameter_names import EXECUTION_PARAMETERS, format_parameter
from .._video import directories
from ..clips.clip import Clip
from ..clips.validation import as_clips
from ..io.annotation import Annotation, as_name_list
from ..io.context import ReadOptions
from ..io.paths import strip_common_directory
from ..io.reading import find_tables, get_document_reader, list_source_files, read_sources
from ..io.timebase import apply_default_fps, get_frame_edges
from ..timelines.segments import UNSCORED, region_to_columns
from ._annotation_checks import check_videos_exist
from ._clip_dataset import ClipDataset, get_clip_part, validate_clip_dataset
from ._groups import Sample, assign_groups
from ._recording_dataset import RecordingDataset
from ._recordings import find_recordings
from ._track_source import TrackOptions

_ANNOTATION_PARAMETERS = {
    *("subjects", "tiers", "raters", "labels", "regions", "grid", "arenas"),
    *(field.name for field in fields(TrackOptions)),
}


def has_times(path: Any, *, sheet: str | None = None) -> bool:
    """Return whether a source holds annotations of recordings, and not a table of whole clips.

    Parameters
    ----------
    path : path or list of paths
        A CSV, TSV, Excel, ``.eaf`` or ``.boris`` file, a directory of them, or a list of either.
        The first file decides.
    sheet : str, default=None
        The sheet of a workbook.

    Returns
    -------
    bool
        Whether :func:`read_annotations` can read the source.

    See Also
    --------
    load_table : Load either type of source as clips.

    Examples
    --------
    >>> from sklearn_vnmf.datasets import has_times
    >>> has_times("session.eaf")
    True
    """
    first_path = list_source_files(path)[0]
    return (
        get_document_reader(first_path) is not None or find_tables(first_path, sheet)[0].has_times
    )


def contains_annotation_files(directory: Path) -> bool:
    """Return whether ``directory`` holds annotations, and not one subdirectory per class."""
    entries = directories.list_visible_entries(directory)
    if any(path.suffix.lower() == ".eaf" for path in entries):
        return True
    if sum(path.is_dir() for path in entries) > 1:  # A table may accompany class directories.
        return False
    try:
        return has_times(directory)
    except ValueError:  # There is no table, or an unrelated one.
        return False


def load_table(
    path: Any,
    *,
    fps: float | None = None,
    videos: Any = None,
    sheet: str | None = None,
    time_unit: str | None = None,
    group_column: str | None = None,
    **choices: Any,
) -> tuple[list[Any], np.ndarray, Any]:
    """Load the clips that a spreadsheet lists, with their labels and groups.

    The columns are ``file`` and ``label``, and optionally ``group``, ``subject``, ``fps`` and a
    region (``x``, ``y``, ``width``, ``height``), under these headings or their synonyms. With
    ``start`` and ``end``, and for any other annotation file, each annotated bout is a clip. Every
    clip is validated without being decoded.

    Parameters
    ----------
    path : path or list of paths
        A CSV, TSV or Excel file, or several. The paths in a file are relative to its directory.
    fps : float, default=None
        The frame rate of a table that counts frames, and of videos that store none.
    videos : path, default=None
        A directory that is searched for the videos before the table's own directory.
    sheet : str, default=None
        The sheet of a workbook. By default all sheets with such a table are read.
    time_unit : {"seconds", "milliseconds", "minutes", "hours", "frames"}, default=None
        The unit of the time columns that state none. Ignored if the rows are whole clips.
    group_column : str, default=None
        The column that defines the groups, even if a subject then occurs in several.
    **choices
        For annotations, the ``subjects``, ``tiers``, ``raters`` and ``labels`` of
        :func:`load_recordings`, and its parameters for arenas and tracks.

    Returns
    -------
    clips : list of str or Clip
        A path for a whole video, and otherwise a :class:`~sklearn_vnmf.Clip`.
    y : ndarray of str
        Each clip's label.
    groups : ndarray of str or None
        From the groups and subjects, as in :func:`load_recordings`. Without either, the bouts of
        one video are a group, and whole clips have none.

    See Also
    --------
    load_video_folder : Take the labels from directory names.
    load_recordings : Load whole recordings, for a segmenter.

    Examples
    --------
    >>> from sklearn_vnmf.datasets import load_table
    >>> clips, y, groups = load_table("labels.xlsx")  # doctest: +SKIP
    """
    options = {"fps": fps, "videos": videos, "time_unit": time_unit, "group_column": group_column}
    return find_table_clips(path, sheet=sheet, **options, **choices).warn_and_unpack()


def find_table_clips(
    path: Any,
    *,
    fps: float | None = None,
    videos: Any = None,
    sheet: str | None = None,
    time_unit: str | None = None,
    group_column: str | None = None,
    **choices: Any,
) -> ClipDataset:
    """Load like :func:`load_table`, but return the warnings as notes."""
    if unknown_names := set(choices) - _ANNOTATION_PARAMETERS:
        raise TypeError(f"load_table has no parameter {min(unknown_names)!r}.")
    options = ReadOptions(fps, videos, sheet, None, time_unit, group_column)
    if has_times(path, sheet=sheet):
        return _cut_bouts(find_recordings(path, scored="bouts", **(vars(options) | choices)))
    given_names = [name for name, value in choices.items() if value is not None]
    if given_names := [name for name in given_names if name not in EXECUTION_PARAMETERS]:
        sources = ", ".join(map(str, as_name_list(path)))
        raise ValueError(
            f"{format_parameter(given_names[0])} applies to annotations, but {sources} has no "
            "columns 'start' and 'end'."
        )
    rows, notes = read_sources(path, options, expects_times=False)
    check_videos_exist(rows)
    clips = [_make_clip(row, fps) for row in rows]
    as_clips([[clip] for clip in clips], "video")
    groups = description = None
    if any(row.group or row.subject for row in rows):
        files = strip_common_directory([str(row.file) for row in rows])
        samples = [
            Sample(frozenset(filter(None, [row.subject])), row.group, file)
            for row, file in zip(rows, files, strict=True)
        ]
        has_groups = any(row.group for row in rows)
        grouping = assign_groups(samples, rows, group_column, keep_single_unit=not has_groups)
        groups, description = grouping.groups.tolist(), grouping.description
        notes += grouping.notes
    names = [f"{row.written_file} ({row.source})" for row in rows]
    labels, regions = [row.label for row in rows], [row.region for row in rows]
    dataset = validate_clip_dataset(clips, labels, groups, names, regions)
    dataset.notes[:0] = notes
    extra_keys = dict.fromkeys(key for row in rows for key in row.extra_columns)
    for name, row in zip(names, rows, strict=True):
        dataset.location_columns[name] = {"file": row.written_file, **region_to_columns(row.region)}
        if row.subject:
            dataset.location_columns[name]["subject"] = row.subject
        dataset.location_columns[name] |= {key: row.extra_columns.get(key) for key in extra_keys}
    dataset.group_description = description
    return dataset


def _make_clip(row: Annotation, default_fps: float | None) -> Any:
    is_whole_video = row.fps is None and row.region is None
    clip = row.file if is_whole_video else Clip(row.file, fps=row.fps, region=row.region)
    return apply_default_fps(clip, default_fps)


def _cut_bouts(recordings: RecordingDataset) -> ClipDataset:
    """Return a clip for each bout, with the frames whose midpoints are inside it."""
    clips, labels, groups, names = [], [], [], []
    locations = {}
    recording_columns = recordings.get_location_columns()
    for index, (recording, file) in enumerate(zip(recordings.clips, recordings.files, strict=True)):
        edges = get_frame_edges(recording)
        midpoints = (edges[:-1] + edges[1:]) / 2
        for bout in recordings.annotations[index]:
            if bout.end == bout.start or bout.label == UNSCORED:
                continue
            start, stop = np.searchsorted(midpoints, (bout.start, bout.end)).tolist()
            start = min(start, len(midpoints) - 1)
            stop = max(stop, start + 1)
            clips.append(Clip(recording, start, stop))
            labels.append(bout.label)
            groups.append(recordings.groups[index])
            names.append(f"{file} from {bout.start:g} s ({bout.source})")
            times = {"start": bout.start, "end": bout.end}
            locations[names[-1]] = {"file": file, **times, **recording_columns[index]}
    if not clips:
        raise ValueError("No annotation has a duration, so there are no bouts to load as clips.")
    parts = list(map(get_clip_part, clips))
    dataset = validate_clip_dataset(clips, labels, groups, names, parts)
    dataset.notes += recordings.notes
    dataset.location_columns, dataset.track_paths = locations, recordings.track_paths
    dataset.group_description = recordings.group_description
    return dataset
