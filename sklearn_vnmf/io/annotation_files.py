"""The public functions that read and write annotation files and tables."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .._utils.atomic_write import check_output_path, write_bytes_atomically
from ..timelines.segments import UNSCORED, as_rows, is_missing
from .annotation import filter_annotations
from .annotation_rows import annotations_to_rows, rows_to_annotations
from .context import ReadOptions
from .paths import is_path
from .reading import read_sources
from .table_writer import serialize_table
from .writing import (
    as_file_clip,
    assign_output_paths,
    is_output_directory,
    serialize_annotations,
    timelines_to_annotations,
)


def read_annotations(
    path: Any,
    fps: float | None = None,
    *,
    videos: Any = None,
    subjects: Any = None,
    tiers: Any = None,
    raters: Any = None,
    sheet: str | None = None,
    time_unit: str | None = None,
    group_column: str | None = None,
) -> list[dict[str, Any]]:
    r"""Read behaviour annotations from a spreadsheet or from the file of an annotation tool.

    The format is detected: BORIS, ELAN, DeepEthogram, SimBA, The Observer XT, Solomon Coder,
    ezTrack, or a generic table of intervals, events or frames. The videos are required only to
    convert frame indices without ``fps``, and to correct for a delayed first frame.

    Parameters
    ----------
    path : path or list of paths
        A CSV, TSV, Excel, ``.eaf`` or ``.boris`` file, a directory of them, or a list of either.
    fps : float, default=None
        The frame rate of a table that counts frames. By default its ``fps`` column applies, and
        then each video's timestamps.
    videos : path, default=None
        A directory that is searched for the videos before the file's own directory, or the single
        video that the file describes.
    subjects, tiers, raters : str or list of str, default=None
        Keep only the annotations with these values. By default all are kept.
    sheet : str, default=None
        The sheet of a workbook. By default all sheets with annotations are read. Ignored for
        other files.
    time_unit : {"seconds", "milliseconds", "minutes", "hours", "frames"}, default=None
        The unit of the time columns that state none. By default it is seconds, and an error is
        raised if the table suggests another unit too. Ignored for the formats of annotation tools.
    group_column : str, default=None
        The column or independent variable that is returned as ``group``.

    Returns
    -------
    list of dict
        Rows for ``pandas.DataFrame``, with ``file``, ``start`` and ``end`` in seconds from the
        first frame, ``label``, and ``source``, the location of the row in its file. ``file`` is an
        absolute path if the video was found, and otherwise the name as written, or None. A point
        event has ``end == start``. A recording without bouts has one row with the label None. If
        the file has them, the rows also have ``subject``, ``tier``, ``rater``, ``group``, ``fps``,
        ``x``, ``y``, ``width``, ``height``, ``confidence`` and ``modifier``, and as text any
        other column that is constant within each recording.

    See Also
    --------
    load_recordings : Return the annotations as X, y and groups for a segmenter.
    write_annotations : Write annotations.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_vnmf.datasets import read_annotations
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "scored.csv")
    ...     _ = path.write_text("Video;From;To;Behaviour\nrat.mp4;1:02,5;1:04;rear")
    ...     (row,) = read_annotations(path)
    >>> row["file"], row["start"], row["end"], row["label"]
    ('rat.mp4', 62.5, 64.0, 'rear')
    """
    options = ReadOptions(fps, videos, sheet, tiers, time_unit, group_column)
    annotations, notes = read_sources(path, options)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    for field_name, selection in {"subject": subjects, "tier": tiers, "rater": raters}.items():
        annotations = filter_annotations(annotations, field_name, selection)
    return annotations_to_rows(annotations)


def write_annotations(
    path: Any,
    timelines: Any,
    recordings: Sequence[Any] | None = None,
    overwrite: bool = False,
    *,
    labels: Sequence[Any] | None = None,
    subjects: Sequence[Any] | None = None,
    groups: Sequence[Any] | None = None,
) -> None:
    """Write timelines as a table, ELAN files or a BORIS project, for correction and retraining.

    :func:`read_annotations` reads the result. The path of a video is written relative to the
    output's directory if it is inside that directory. Each file is written atomically.

    Parameters
    ----------
    path : path
        A file that ends in ``.csv``, ``.tsv``, ``.xlsx``, ``.eaf`` or ``.boris``, or a directory
        for one ``.eaf`` file per video. A path without a suffix is created as a directory. An
        ``.eaf`` file holds one video. Only tables store confidences.
    timelines : list
        A timeline for each recording. Without ``recordings``, rows like those of
        :func:`read_annotations`, or a DataFrame of them.
    recordings : list of paths or Clips, default=None
        The video of each timeline. A clip's ``region``, ``fps`` and ``start`` are taken into
        account, and the frames outside all clips of a video are marked as not scored. Its
        ``subject``, and the arena, subject, group and extra columns in its ``metadata``, are
        written too.
    overwrite : bool, default=False
        Whether existing files may be replaced.
    labels : list, default=None
        Behaviours that get an ELAN tier or an entry in the BORIS ethogram even if they do not
        occur, such as a model's ``classes_``. Ignored for tables.
    subjects, groups : list, default=None
        The subject and the group of each recording, instead of those of its clip. Ignored without
        ``recordings``.

    Raises
    ------
    FileExistsError
        If an output file exists and ``overwrite`` is false. Nothing is written then.

    See Also
    --------
    write_table : Write any other rows.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_vnmf.datasets import read_annotations, write_annotations
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "rat.eaf")
    ...     write_annotations(path, [[(1.5, 4, "groom")]], ["rat.mp4"])
    ...     (row,) = read_annotations(path)
    >>> row["start"], row["end"], row["label"]
    (1.5, 4.0, 'groom')
    """
    items = as_rows(timelines)
    if recordings is None and items and all(isinstance(item, Mapping) for item in items):
        annotations = rows_to_annotations(items)
    elif recordings is None or is_path(recordings) or not 0 < len(items) == len(recordings):
        raise ValueError(
            "timelines and recordings must be non-empty lists of equal length, or timelines must "
            f"be rows; got {len(items)} timelines and recordings={recordings!r}."
        )
    else:
        clips = [as_file_clip(recording) for recording in recordings]
        annotations = timelines_to_annotations(items, clips, subjects, groups)
    names = (str(label) for label in (() if labels is None else labels) if not is_missing(label))
    behaviours = [name for name in dict.fromkeys(names) if name != UNSCORED]
    output_paths = assign_output_paths(path, [annotation.file for annotation in annotations])
    members: dict[Path, list[Any]] = {output_path: [] for output_path in output_paths.values()}
    for annotation in annotations:
        members[output_paths[annotation.file]].append(annotation)
    contents = {
        key: serialize_annotations(value, behaviours, key) for key, value in members.items()
    }
    if is_output_directory(path):
        Path(path).expanduser().mkdir(exist_ok=True)
    for output_path in contents:
        check_output_path(output_path, overwrite)
    for output_path, content in contents.items():
        write_bytes_atomically(output_path, content)


def list_annotation_paths(path: Any, recordings: Sequence[Any]) -> list[Path]:
    """Return the files that :func:`write_annotations` writes for ``recordings``.

    No video is opened. An invalid ``path`` raises the same ValueError as there.
    """
    videos = [as_file_clip(recording).source for recording in recordings]
    return list(dict.fromkeys(assign_output_paths(path, videos).values()))


def write_table(path: Any, rows: Any, overwrite: bool = False) -> None:
    """Write rows as a spreadsheet in which no text is evaluated as a formula.

    In CSV and TSV, a text that starts like a formula is prefixed with an apostrophe, which this
    package's readers remove. The file is written atomically.

    Parameters
    ----------
    path : path
        A file that ends in ``.csv``, ``.tsv`` or ``.xlsx``.
    rows : list of dict, or DataFrame
        Such as those of :func:`~sklearn_vnmf.metrics.bout_table`. None and NaN give empty cells.
    overwrite : bool, default=False
        Whether an existing file may be replaced.

    Raises
    ------
    FileExistsError
        If ``path`` exists and ``overwrite`` is false.

    See Also
    --------
    write_annotations : Write timelines.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from sklearn_vnmf.datasets import write_table
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "counts.csv")
    ...     write_table(path, [{"label": "=rear", "count": 3}])
    ...     print(path.read_text().strip())
    "label","count"
    "'=rear",3
    """
    check_output_path(path, overwrite)
    write_bytes_atomically(path, serialize_table(as_rows(rows), Path(path)))
