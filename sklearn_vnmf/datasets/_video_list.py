"""Expand videos, directories and tables of videos to a list of files."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._utils.text import format_list
from ..io.annotation import Annotation
from ..io.labelled_video import LABELLED_SUFFIX, is_labelled_video
from ..io.paths import get_portable_path, is_path
from ..io.recording_tables import is_table, read_recording_table
from ..io.video_lookup import VideoFinder
from ._annotation_checks import check_videos_exist
from ._directory import list_videos


def list_video_files(sources: Sequence[Any]) -> tuple[list[str], list[Annotation], list[str]]:
    """Return the videos as the user named them, the rows of the tables, and notes for the user.

    Repeated paths are dropped, and so are labelled videos, which a glob may match.
    """
    files: dict[str, str] = {}
    rows: list[Annotation] = []
    notes: list[str] = []
    labelled_files = []
    for source in sources:
        if is_table(source):
            table_rows = _read_video_table(source, notes)
            paths = [get_portable_path(str(row.file), os.curdir) for row in table_rows]
            rows += table_rows
        elif not is_path(source):
            raise ValueError(f"videos must hold paths or be a table, got {source!r}.")
        elif is_labelled_video(source):
            labelled_files.append(source)
            continue
        elif Path(source).expanduser().is_dir():
            paths = _list_directory(source, notes)
        else:
            paths = [os.fspath(source)]
        for path in paths:
            files.setdefault(os.path.abspath(os.path.expanduser(path)), path)
    if labelled_files:
        note = f"Ignored labelled videos written by sklearn-vnmf: {format_list(labelled_files)}."
        if not files:
            raise ValueError(f"{note} Name the original recordings instead.")
        notes.append(note)
    return list(files.values()), rows, notes


def _read_video_table(source: Any, notes: list[str]) -> list[Annotation]:
    rows, table_notes = read_recording_table(source, lists_videos=True)
    notes += table_notes
    finder = VideoFinder(Path(source if is_path(source) else "the table").expanduser())
    for row in rows:
        row.file = finder.find_video(row.file) or row.file
    check_videos_exist(rows, is_video_table=True)
    return rows


def _list_directory(directory: Any, notes: list[str]) -> list[str]:
    paths, directory_notes = list_videos(directory)
    # Version 0.2.0 did not tag its labelled videos, so only their names identify them.
    output_names = {f"{Path(path).stem}{LABELLED_SUFFIX}" for path in paths}
    if labelled_paths := [path for path in paths if Path(path).name in output_names]:
        paths = [path for path in paths if path not in labelled_paths]
        directory_notes.append(
            f"Ignored files named like labelled videos: {format_list(labelled_paths)}. To label "
            "one, name it explicitly."
        )
    if not paths:
        problem = f"There are no videos in {directory}; check the path."
        raise ValueError(" ".join([problem, *directory_notes]))
    notes += directory_notes
    return paths
