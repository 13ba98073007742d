"""Convert timelines to annotations, and annotations to the content of their output files."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import replace
from pathlib import Path
from typing import Any

from .._utils.text import format_list
from ..clips.clip import Clip
from ..timelines.intervals import find_unscored_segments
from ..timelines.segments import BACKGROUND, TIME_DECIMALS, as_timeline, is_missing
from .annotation import Annotation, group_annotations
from .annotation_rows import annotations_to_rows
from .extra_columns import get_extra_columns, get_subject_name
from .formats.boris_project import serialize_project
from .formats.elan import serialize_eaf
from .paths import get_portable_path, parse_path, strip_common_directory
from .table_writer import TABLE_SUFFIXES, serialize_table
from .timebase import get_frame_edges
from .track_columns import make_portable_columns

ANNOTATION_SUFFIXES = *TABLE_SUFFIXES, ".eaf", ".boris"


def is_output_directory(path: Any) -> bool:
    """Return whether ``path`` is an existing directory, ends in a separator, or has no suffix."""
    has_separator = os.fspath(path).endswith(("/", os.sep))
    return has_separator or Path(path).expanduser().is_dir() or not Path(path).suffix


def assign_output_paths(path: Any, videos: Sequence[str | None]) -> dict[str | None, Path]:
    """Return the file that the annotations of each video are written to."""
    videos = list(dict.fromkeys(videos))
    target = Path(path).expanduser()
    if is_output_directory(path):
        if None in videos:
            raise ValueError(f"Writing to the directory {path} requires a 'file' in each row.")
        stems = _make_unique_stems([os.path.abspath(video or "") for video in videos])
        return {video: target / f"{stem}.eaf" for video, stem in zip(videos, stems, strict=True)}
    if target.suffix.lower() not in ANNOTATION_SUFFIXES:
        raise ValueError(
            f"path must be a directory or end in {', '.join(ANNOTATION_SUFFIXES)}, got {path}."
        )
    if target.suffix.lower() == ".eaf" and len(videos) > 1:
        raise ValueError(
            f"An .eaf file holds one video, got {format_list(videos)}. Name a directory instead "
            f"of {path}, to write one file per video."
        )
    return dict.fromkeys(videos, target)


def _make_unique_stems(videos: list[str]) -> list[str]:
    """Return each video's stem, with its directories and then a number where stems collide."""
    stems = [parse_path(video).stem for video in videos]
    counts = Counter(stem.casefold() for stem in stems)
    short_paths = [os.path.splitext(path)[0] for path in strip_common_directory(videos)]
    unique_stems: dict[str, str] = {}
    for stem, short_path in zip(stems, short_paths, strict=True):
        if counts[stem.casefold()] > 1:
            stem = re.sub(r"[\\/:]+", "_", short_path).strip("_")
        candidate, number = stem, 1
        while candidate.casefold() in unique_stems:  # Windows and macOS ignore case.
            number += 1
            candidate = f"{stem}_{number}"
        unique_stems[candidate.casefold()] = candidate
    return list(unique_stems.values())


def as_file_clip(recording: Any) -> Clip:
    """Convert a path to a clip, and raise an error for a recording that is not a file."""
    clip = recording if isinstance(recording, Clip) else Clip(recording)
    if not clip.is_file:
        raise ValueError("Each of recordings must be a path or the Clip of a file, got an array.")
    return clip


def _make_template(clip: Clip) -> Annotation:
    """Return what all annotations of a recording share."""
    return Annotation(
        "",
        clip.source,
        subject=get_subject_name(clip),
        group=clip.metadata.get("group"),
        fps=clip.fps,
        region=clip.region,
        extra_columns=get_extra_columns(clip),
    )


def timelines_to_annotations(
    timelines: list[Any], clips: list[Clip], subjects: Any, groups: Any
) -> list[Annotation]:
    """Shift each timeline by the start of its clip, and mark the frames outside all clips."""
    templates = list(map(_make_template, clips))
    for field_name, values in {"subject": subjects, "group": groups}.items():
        if values is None:
            continue
        if isinstance(values, str) or len(values) != len(clips):
            raise ValueError(
                f"{field_name}s must have one entry for each of the {len(clips)} recordings, "
                f"got {values!r}."
            )
        for template, value in zip(templates, values, strict=True):
            setattr(template, field_name, None if is_missing(value) else str(value))
    annotations = []
    parts = defaultdict(list)
    for timeline, clip, template in zip(timelines, clips, templates, strict=True):
        parts[clip.source, clip.fps, clip.region, template.subject].append((clip, template))
        offset = 0.0
        if clip.start:
            offset = float(Clip(clip.source, fps=clip.fps).seconds()[clip.span.start])
        annotations.append(template)
        for start, end, label, confidence in as_timeline(timeline):
            bout = replace(template, start=start + offset, end=end + offset, confidence=confidence)
            bout.label = None if label is None else str(label)
            annotations.append(bout)
    for (source, fps, *_), members in parts.items():
        if all(clip.start or clip.stop is not None for clip, _ in members):
            edges = get_frame_edges(Clip(source, fps=fps))
            spans = [(edges[clip.span.start], edges[clip.span.stop]) for clip, _ in members]
            annotations += [
                replace(members[0][1], start=start, end=end, label=label)
                for start, end, label, _ in find_unscored_segments(spans, edges[-1])
            ]
    return annotations


def serialize_annotations(annotations: list[Annotation], labels: list[str], path: Path) -> bytes:
    """Return the file content in the format of the suffix of ``path``."""
    directory = path.absolute().parent
    if path.suffix.lower() in TABLE_SUFFIXES:
        annotations = list(map(_name_stated_background, annotations))
    annotations = [
        replace(entry, extra_columns=make_portable_columns(entry.extra_columns, directory))
        for entry in _drop_background(annotations)
    ]
    match path.suffix.lower():
        case ".eaf":
            return serialize_eaf(annotations, labels, path)
        case ".boris":
            return serialize_project(annotations, labels, path)
    return serialize_table(_make_table_rows(annotations, path), path)


def _name_stated_background(annotation: Annotation) -> Annotation:
    """Give ``BACKGROUND`` to an interval without a label, unless it is a prediction."""
    is_stated = annotation.end > annotation.start and is_missing(annotation.confidence)
    is_background = is_stated and annotation.label is None
    return replace(annotation, label=BACKGROUND) if is_background else annotation


def _drop_background(annotations: list[Annotation]) -> list[Annotation]:
    """Drop the annotations without a label, except one for each recording without bouts."""
    placeholders = {
        id(members[0])
        for members in group_annotations(annotations, "file", "region", "subject").values()
        if all(member.label is None for member in members)
    }
    return [entry for entry in annotations if entry.label is not None or id(entry) in placeholders]


def _make_table_rows(annotations: list[Annotation], path: Path) -> list[dict[str, Any]]:
    rows = annotations_to_rows(annotations)
    has_files = any(row["file"] for row in rows)
    # Beside a frame rate, integers under a heading without a unit would be ambiguous.
    headings = {"start": "start (s)", "end": "end (s)"} if "fps" in rows[0] else {}
    for row in rows:
        del row["source"]
        if not has_files:
            del row["file"]
        elif row["file"] is not None:
            row["file"] = get_portable_path(row["file"], path.absolute().parent)
        for key in {"start", "end", "confidence"} & set(row):
            is_empty = row["label"] is None or row[key] is None
            row[key] = None if is_empty else round(row[key], TIME_DECIMALS)
    return [{headings.get(key, key): value for key, value in row.items()} for row in rows]
