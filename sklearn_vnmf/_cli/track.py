"""The command ``track``."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..clips.clip import Clip
from ..clips.tracks import Tracks
from ..datasets import write_table
from ..datasets._recording_list import RecordingFinder
from ..io.paths import make_files_portable
from ..io.table_writer import MAX_EXCEL_ROWS, TABLE_SUFFIXES
from ..io.track_video import write_track_video
from ..io.track_writer import write_tracks
from ..io.writing import is_output_directory
from .formatting import blocks_to_text
from .messages import escape_text, print_message
from .outputs import Output, check_outputs
from .prediction_files import OUTPUT_VIDEO_SUFFIXES, assign_video_paths
from .recordings import make_recording_finder

_MAX_PRINTED_CONTACTS = 10  # Per video.
_CONTACT_COLUMNS = "file", "subject", "partner", "start", "end", "swap_probability"


def run_command(options: Namespace) -> int:
    """Track each video, and write the tables and videos. Return 1 if any video failed, else 0."""
    if not (options.output or options.video or options.contacts):
        raise ValueError("Name an output, as in -o tracks.csv or --video tracks.mp4.")
    finder = make_recording_finder(options, n_subjects=1)
    _check_workbook_size(options, finder)
    video_paths = _prepare_outputs(options, finder)
    subjects: list[Clip] = []
    has_failed = False
    finder.prefetch_tracks(finder.videos)
    for video in finder.videos:
        try:
            clips = finder.list_recordings(video)
            subjects += clips
            _print_contacts(video, clips)
            if options.video and clips:
                write_track_video(video_paths[video.name], clips, options.overwrite)
        except (ValueError, OSError) as error:
            print_message("error", error)
            has_failed = True
    if not subjects:
        return 1
    if options.output:
        write_tracks(options.output, list(map(_get_tracks, subjects)), subjects, options.overwrite)
    if options.contacts:
        rows = [row for clip in subjects for row in _iter_contact_rows(clip)]
        rows = make_files_portable(rows, options.contacts)
        write_table(options.contacts, rows or [dict.fromkeys(_CONTACT_COLUMNS)], options.overwrite)
    header = "recording", "frames", "tracked", "body_length"
    print(blocks_to_text([[header, *map(_summarize_subject, subjects)]]))
    return int(has_failed)


def _check_workbook_size(options: Namespace, finder: RecordingFinder) -> None:
    """Raise ValueError now, and not after tracking, if the tracks cannot fit in a workbook."""
    if Path(options.output or "").suffix.lower() != ".xlsx":
        return
    frame_count = 0
    for video in finder.videos:
        with suppress(ValueError, OSError):  # It is reported when the video is tracked.
            frame_count += sum(map(len, finder.list_arenas(video)))
    if (row_count := frame_count * (options.n_subjects or 1)) >= MAX_EXCEL_ROWS:
        raise ValueError(
            f"The tracks have {row_count:,} rows, but Excel allows {MAX_EXCEL_ROWS:,}. Write a "
            f".csv file instead of {options.output}."
        )


def _prepare_outputs(options: Namespace, finder: RecordingFinder) -> dict[str, Path]:
    """Check all outputs, and return the path of each video's ``--video``."""
    tables = ("--output", options.output), ("--contacts", options.contacts)
    outputs = [Output(option, path, TABLE_SUFFIXES) for option, path in tables if path]
    video_paths, directories = {}, []
    if options.video:
        video_paths = assign_video_paths(options.video, [video.name for video in finder.videos])
        outputs += [Output("--video", path, OUTPUT_VIDEO_SUFFIXES) for path in video_paths.values()]
        directories = [options.video] if is_output_directory(options.video) else []
    inputs = [*finder.input_paths, *filter(None, [options.empty_arena])]
    check_outputs(outputs, inputs, options.overwrite, output_directories=directories)
    for directory in directories:
        Path(directory).expanduser().mkdir(exist_ok=True)
    return video_paths


def _get_tracks(clip: Clip) -> Tracks:
    assert clip.tracks is not None
    return clip.tracks


def _iter_contact_rows(clip: Clip) -> Iterator[dict[str, Any]]:
    """Yield a row for each contact in which the clip's subject is the first."""
    times = np.append(clip.seconds(), clip.description.duration)
    for start, stop, (first, *others), probability in _get_tracks(clip).contacts:
        if first == clip.subject:
            yield {
                **clip.metadata,
                "partner": ", ".join(others),
                "start": round(float(times[start]), 3),
                "end": round(float(times[stop]), 3),
                "swap_probability": round(probability, 3),
            }


def _print_contacts(video: Clip, clips: list[Clip]) -> None:
    """List the contacts of a video on standard error, those most likely to be a swap first."""
    rows = [row for clip in clips for row in _iter_contact_rows(clip)]
    rows.sort(key=lambda row: -row["swap_probability"])
    lines = [f"Contacts in {video.name}: {len(rows)}"] if rows else []
    for row in rows[:_MAX_PRINTED_CONTACTS]:
        arena = f" in {row['arena']}" if row.get("arena") else ""
        lines.append(
            f"  {row['start']:.2f} to {row['end']:.2f} s, {row['subject']} and {row['partner']}"
            f"{arena}: swap probability {row['swap_probability']:.2f}"
        )
    if len(rows) > _MAX_PRINTED_CONTACTS:
        lines.append("  The others are less likely to be swaps; --contacts writes them all.")
    for line in lines:
        print(escape_text(line), file=sys.stderr)


def _summarize_subject(clip: Clip) -> tuple[str, int, str, str]:
    tracks = _get_tracks(clip)
    column = tracks.get_subject_index(str(clip.subject))
    tracked_count = np.isfinite(tracks.positions[:, column, 0]).sum()
    lengths = tracks.lengths[np.isfinite(tracks.lengths[:, column]), column]
    length = f"{np.median(lengths):.0f} px" if len(lengths) else ""
    return clip.name, len(clip), f"{tracked_count / len(clip):.1%}", length
