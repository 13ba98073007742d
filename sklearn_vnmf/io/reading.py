"""Read annotation sources: choose each file's format, locate its videos, and validate its rows."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from sklearn.utils import check_scalar

from .._utils import constraints
from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from .._video import directories
from ..timelines.labels import casefold_name
from ..timelines.segments import BACKGROUND, TIME_DECIMALS, UNSCORED, as_rows
from .annotation import MAX_LISTED_NAMES, Annotation, group_annotations, unify_spellings
from .annotation_rows import rows_to_annotations
from .context import ReadContext, ReadOptions
from .formats import (
    boris_binary,
    boris_export,
    boris_project,
    deepethogram,
    elan,
    elan_text,
    eztrack,
    generic,
    observer,
    simba,
    solomon,
)
from .formats.generic_header import make_header_error
from .partial_labels import resolve_unlabelled_time
from .paths import is_path, strip_common_directory
from .spreadsheets import TEXT_SUFFIXES, WORKBOOK_SUFFIXES, read_sheets
from .table import Table
from .time_columns import TIME_UNITS
from .track_columns import resolve_track_source

#: In the order in which their signatures are tried.
_TABLE_FORMATS = (
    *(boris_export, observer, eztrack, simba, deepethogram, elan_text),
    *(solomon, boris_binary, generic),
)
_DOCUMENT_READERS = {
    ".eaf": elan.read_eaf,
    ".boris": boris_project.read_project,
    ".boris.gz": boris_project.read_project,
}
_TABLE_SUFFIXES = TEXT_SUFFIXES | WORKBOOK_SUFFIXES
#: The other exports of BORIS, which omit the videos or the modifiers.
_UNSUPPORTED_SUFFIXES = {".textgrid", ".sds", ".tbs", ".dat", ".sql", ".html", ".pkl", ".rds"}


class FormattedTable(NamedTuple):
    """A table, and the module of the format that recognized it."""

    table: Table
    format: ModuleType

    @property
    def has_times(self) -> bool:
        """Whether the rows are annotations within recordings, and not whole clips."""
        return not generic.is_clip_table(self.table)


def get_document_reader(path: Path) -> Callable[[ReadContext], list[Annotation]] | None:
    """Return the reader of a format that is not a table, by the suffix of ``path``."""
    readers = _DOCUMENT_READERS.items()
    return next((read for suffix, read in readers if path.name.lower().endswith(suffix)), None)


def list_source_files(source: Any, notes: list[str] | None = None) -> list[Path]:
    """Expand a file, a directory or a list of either to distinct annotation files."""
    paths: dict[str, Path] = {}
    for entry in [source] if is_path(source) else source:
        path = Path(entry).expanduser()
        for file in _list_directory(path, notes) if path.is_dir() else [path]:
            paths.setdefault(os.path.realpath(file), file)
    if not paths:
        raise ValueError(f"Expected at least one annotation file, got {source!r}.")
    return list(paths.values())


def _list_directory(directory: Path, notes: list[str] | None) -> list[Path]:
    # A .txt file is usually a README, and ~$ marks the lock file of an open workbook.
    entries = directories.list_visible_entries(directory)
    entries = [path for path in entries if not path.name.startswith("~$")]
    tables = [path for path in entries if path.suffix.lower() in _TABLE_SUFFIXES - {".txt"}]
    projects = [path for path in entries if get_document_reader(path) is boris_project.read_project]
    if tables and projects and notes is not None:
        notes.append(
            f"Ignored {format_list(path.name for path in projects)} in {directory}, since the "
            "tables there may be its exports. Name a project explicitly to read it."
        )
    ignored = projects if tables else []
    paths = [p for p in entries if p in tables or (get_document_reader(p) and p not in ignored)]
    if not paths:
        raise ValueError(f"{directory} has no annotation files (CSV, TSV, Excel, .eaf or .boris).")
    return paths


def find_tables(path: Path, sheet_title: str | None = None) -> list[FormattedTable]:
    """Return the table of a text file, or of each sheet of a workbook that has one."""
    if path.suffix.lower() in directories.VIDEO_SUFFIXES:
        raise ValueError(f"Expected an annotation file or a directory, got the video {path}.")
    sheets = read_sheets(path)
    titles = [sheet.title for sheet in sheets if sheet.title]
    if sheet_title is not None and (titles or path.suffix.lower() in WORKBOOK_SUFFIXES):
        if sheet_title not in titles:
            raise ValueError(f"{path} has no sheet {sheet_title!r}; it has {format_list(titles)}.")
        sheets = [sheet for sheet in sheets if sheet.title == sheet_title]
    tables = []
    for sheet in sheets:
        for module in _TABLE_FORMATS:
            if (table := module.find_table(sheet)) is not None:
                tables.append(FormattedTable(table, module))
                break
    if not tables and path.suffix.lower() in _UNSUPPORTED_SUFFIXES:
        raise ValueError(
            f"The format of {path} is not supported. From BORIS, use the .boris project, or an "
            "export as CSV, TSV or a workbook."
        )
    if not tables:
        raise make_header_error(sheets, str(path))
    if not any(entry.table.rows for entry in tables):
        raise ValueError(f"{path} has a header, but no rows below it.")
    return [entry for entry in tables if entry.table.rows]


def read_sources(
    source: Any, options: ReadOptions, expects_times: bool = True
) -> tuple[list[Annotation], list[str]]:
    """Read files or rows, and return the annotations and the notes for the user.

    Each video that is found gets its absolute path. With ``expects_times=False``, the sources must
    be tables of whole clips.
    """
    if options.fps is not None:
        check_scalar(options.fps, "fps", Real, min_val=0, max_val=1e6, include_boundaries="right")
    constraints.allow_options(None, *TIME_UNITS).check("time_unit", options.time_unit)
    if not is_path(source) and isinstance(source, Iterable):
        source = as_rows(source)
    if not (is_path(source) or (isinstance(source, list) and source)):
        raise ValueError(f"Annotations must be a path, a list of paths, or rows, got {source!r}.")
    notes: list[str] = []
    if isinstance(source, list) and isinstance(source[0], Mapping):
        annotations = rows_to_annotations(source)
        _finalize_annotations(annotations, ReadContext(Path("the rows"), options))
    else:
        annotations = []
        paths = list_source_files(source, notes)
        for path in paths:
            context = ReadContext(path, options, len(paths) == 1, notes)
            annotations += _read_file(context, expects_times)
        if not annotations:
            raise ValueError(f"There are no annotations in {format_list(paths)}.")
        if expects_times:
            _assign_implicit_raters(annotations)
    if options.group_column is not None:
        apply_group_column(annotations, options.group_column)
    return annotations, notes + unify_spellings(annotations)


def _read_file(context: ReadContext, expects_times: bool) -> list[Annotation]:
    path = context.path
    read_document = get_document_reader(path)
    tables = [] if read_document else find_tables(path, context.options.sheet)
    for entry in tables:
        if entry.has_times != tables[0].has_times:
            raise _make_sheet_error(tables[0].table, entry.table)
    has_times = not tables or tables[0].has_times
    if expects_times and not has_times:
        raise ValueError(
            f"{path} has no columns 'start' and 'end', so its rows are whole clips. Read it with "
            "load_table, and without sources that have times."
        )
    if has_times and not expects_times:
        raise ValueError(f"{path} has times, so it cannot be combined with a table of whole clips.")
    if read_document:
        return _finalize_annotations(read_document(context), context)
    annotations = []
    first_tables: dict[Any, Table] = {}
    for table, module in tables:
        sheet_annotations = _finalize_annotations(module.read_table(table, context), context)
        for key in group_annotations(sheet_annotations, "file", "observation", "rater"):
            if first_tables.setdefault(key, table) is not table:
                raise _make_sheet_error(first_tables[key], table)
        annotations += sheet_annotations
    return annotations


def _make_sheet_error(first: Table, second: Table) -> ValueError:
    return ValueError(
        f"{first.sheet.path} has conflicting tables in the sheets {first.sheet.title!r} and "
        f"{second.sheet.title!r}. Choose one with {format_parameter('sheet')}."
    )


def _finalize_annotations(annotations: list[Annotation], context: ReadContext) -> list[Annotation]:
    """Locate the videos, and round and validate the times, in place."""
    source_path = os.path.abspath(context.path)
    for annotation in annotations:
        annotation.source_path, annotation.written_file = source_path, annotation.file
        annotation.file = context.finder.find_video(annotation.file) or annotation.file
        resolve_track_source(annotation, context.path.parent)
        start = annotation.start = round(float(annotation.start), TIME_DECIMALS)
        end = annotation.end = round(float(annotation.end), TIME_DECIMALS)
        if start < 0:
            raise annotation.make_error(f"it starts at {start:g} s, before the start of the video")
        if not end >= start:
            raise annotation.make_error(f"it ends at {end:g} s, before its start at {start:g} s")
    annotations[:] = resolve_unlabelled_time(annotations)
    for annotation in annotations:
        if casefold_name(annotation.label) == UNSCORED:
            annotation.label = UNSCORED
        elif casefold_name(annotation.label) == BACKGROUND:
            annotation.label = None
    return annotations


def _assign_implicit_raters(annotations: list[Annotation]) -> None:
    """Name the missing raters of each recording that several files or observations annotate.

    The name is that of the observation or the file or, if those are equal, the distinguishing
    part of the file's path.
    """
    for recording in group_annotations(annotations, "file", "region").values():
        sessions = group_annotations(recording, "source_path", "observation")
        names = {(path, name): name or Path(path).stem for path, name in sessions}
        name_counts = Counter(names.values())
        for session, members in sessions.items() if len(sessions) > 1 else ():
            name = names[session]
            if name_counts[name] > 1:
                paths = [other[0] for other in sessions if names[other] == name]
                name = _get_distinguishing_name(session[0], paths)
            for annotation in members:
                if annotation.rater is None:
                    annotation.rater, annotation.is_rater_implicit = name, True


def _get_distinguishing_name(path: str, paths: list[str]) -> str:
    """Return the directory that distinguishes ``path`` from ``paths``, or else its short path."""
    short_paths = [Path(short_path) for short_path in strip_common_directory(paths)]
    short_path = short_paths[paths.index(path)]
    has_own_directory = [other.parent for other in short_paths].count(short_path.parent) == 1
    return (
        short_path.parent if has_own_directory and short_path.parent.name else short_path
    ).as_posix()


def apply_group_column(annotations: list[Annotation], column: str) -> None:
    """Set each annotation's group to its value in ``column``, or to None if it has none."""
    key = casefold_name(column)
    headings = dict.fromkeys(name for annotation in annotations for name in annotation.variables)
    matches = [heading for heading in headings if casefold_name(heading) == key]
    for annotation in annotations:
        if key in ("subject", "rater", "group"):
            annotation.group = getattr(annotation, key)
        else:
            if annotation.group is not None:  # Often the treatment group.
                annotation.extra_columns = {
                    **annotation.extra_columns,
                    "source_group": annotation.group,
                }
            annotation.group = next(filter(None, map(annotation.variables.get, matches)), None)
    if not any(annotation.group for annotation in annotations):
        names = format_list(map(repr, filter(None, headings)), MAX_LISTED_NAMES) or "none"
        raise ValueError(
            f"{format_parameter('group_column', column)} matches no column that has values. "
            f"The columns are: {names}."
        )
