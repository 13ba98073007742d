"""The datasets of evaluate and train."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..clips.clip import Clip
from ..datasets import has_times, make_actions, make_recordings
from ..datasets._clip_dataset import ClipDataset, merge_clip_datasets
from ..datasets._directory import find_clips
from ..datasets._recording_dataset import RecordingDataset
from ..datasets._recordings import find_recordings
from ..datasets._table import contains_annotation_files, find_table_clips
from ..io.partial_labels import SUGGESTED
from ..io.reading import list_source_files
from ..io.timebase import apply_default_fps
from .arguments import reject_options
from .messages import escape_text
from .options._shared import DIRECTORY_OPTIONS, TABLE_OPTIONS
from .outputs import Output, check_outputs, list_network_files
from .recordings import get_recording_parameters

NO_GROUPS_MESSAGE = (
    "There are no groups, so one subject may be on both sides of a split, and {} may be too high. "
    "Name the subject with --groups, or in a column 'subject'."
)


def load_dataset(options: Namespace, outputs: list[Output]) -> ClipDataset | RecordingDataset:
    """Check ``outputs`` against the inputs, read the sources, and print a summary of them."""
    sources = list(dict.fromkeys(Path(source).expanduser() for source in options.sources))
    for source in sources:
        if not source.exists():
            raise FileNotFoundError(f"The source {source} does not exist.")
    clip_directories = [source for source in sources if _is_clip_directory(source, options)]
    tables = [source for source in sources if source not in clip_directories]
    inputs = list_network_files(options.network)
    inputs += filter(None, [options.arenas, *(options.tracks or ())])
    for table in tables:
        inputs += list_source_files(table)
    check_outputs(outputs, inputs, options.overwrite, annotation_directories=tables)
    if sources:
        dataset = _read_dataset(clip_directories, tables, options)
        videos = {clip.source if isinstance(clip, Clip) else clip for clip in dataset.clips}
        # Only now are the videos and their tracks known.
        check_outputs(outputs, [*videos, *dataset.track_paths], options.overwrite)
    else:
        reject_options(options, [*DIRECTORY_OPTIONS, *TABLE_OPTIONS, "fps"], "needs a SOURCE")
        dataset = _simulate_dataset(options.recordings)
    for line in dataset.format_summary().splitlines():
        print(escape_text(line), flush=True)
    print(flush=True)
    return dataset


def _is_clip_directory(source: Path, options: Namespace) -> bool:
    if not source.is_dir():
        return False
    if options.groups or options.layout:
        return True
    if options.videos:  # Tables then count as annotations even beside several subdirectories.
        try:
            return not list_source_files(source)
        except ValueError:
            return True
    return not contains_annotation_files(source)


def _read_dataset(
    clip_directories: list[Path], tables: list[Path], options: Namespace
) -> ClipDataset | RecordingDataset:
    reject_options(options, ["recordings"], "simulates the data, and takes no SOURCE")
    if not clip_directories:
        reason = "needs a directory of clips; for a table, pass --group-column"
        reject_options(options, DIRECTORY_OPTIONS, reason)
    if not tables:
        reject_options(options, TABLE_OPTIONS, "needs a table, but SOURCE is a directory of clips")
    reader_options = {
        name: getattr(options, name)
        for name in ["fps", *TABLE_OPTIONS]
        if name not in ("scored", "as_clips")
    }
    reader_options |= get_recording_parameters(options)
    if tables and has_times(tables, sheet=options.sheet) and not options.as_clips:
        if clip_directories:
            raise ValueError(
                f"{clip_directories[0]} is read as a directory of clips, but {tables[0]} annotates "
                "recordings. Pass --as-clips to combine them, or name the annotation files."
            )
        return _read_recordings(tables, options.scored, reader_options)
    reject_options(options, ["scored"], "applies only to annotated recordings without --as-clips")
    datasets = {
        str(directory): _read_clip_directory(directory, options) for directory in clip_directories
    }
    if tables:
        datasets[""] = find_table_clips(tables, **reader_options)
    return merge_clip_datasets(datasets).validate_for_scoring()


def _read_recordings(
    tables: list[Path], scored: str | None, reader_options: dict[str, Any]
) -> RecordingDataset:
    dataset = find_recordings(tables, scored=scored, **reader_options)
    if not dataset.behaviours:
        raise ValueError(
            f"There is no bout of a behaviour in {format_list(tables)}. A model needs annotations "
            f"with a label and a duration; label the {SUGGESTED} segments of suggest first."
        )
    return dataset


def _read_clip_directory(directory: Path, options: Namespace) -> ClipDataset:
    dataset = find_clips(directory, options.groups, options.layout)
    dataset.clips = [apply_default_fps(clip, options.fps) for clip in dataset.clips]
    if dataset.groups is not None:
        origin = format_parameter("groups", options.groups) if options.groups else "directory"
        dataset.group_description = f"Grouped by: {origin}"
    return dataset


def _simulate_dataset(as_recordings: bool) -> ClipDataset | RecordingDataset:
    if as_recordings:
        videos, timelines, groups = make_recordings()
        names = [f"subject {subject}" for subject in groups]
        return RecordingDataset(videos, timelines, groups, names, subjects=list(map(str, groups)))
    clips, y, groups = make_actions()
    dataset = ClipDataset(clips, y, groups, names=[])
    for action, subject in zip(y, groups, strict=True):
        name = f"{action} of subject {subject}"
        dataset.names.append(name)
        dataset.location_columns[name] = {"file": name, "subject": str(subject)}
    return dataset
