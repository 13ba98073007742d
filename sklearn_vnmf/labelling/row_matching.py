"""The assignment of a label file's rows to the open recordings, and the checks of it."""

import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from .._utils.parameter_names import format_parameter
from .._utils.text import format_list
from ..clips.clip import Clip
from ..datasets._annotation_checks import get_unique_value
from ..datasets._recordings import annotation_to_segment
from ..datasets._subject_matching import rename_tracks
from ..io.annotation import Annotation
from ..io.track_columns import MatchedTracks, get_track_columns
from ..timelines.intervals import find_unscored_intervals, find_unscored_segments
from ..timelines.labels import make_group_key
from ..timelines.segments import END_TOLERANCE, UNSCORED, Segment
from .recording import Recording

_RESUME_ADVICE = "Pass the options for arenas and subjects with which the file was started"


def match_rows(
    annotations: list[Annotation], recordings: Sequence[Recording]
) -> list[list[Annotation]]:
    """Return the annotations of each recording. An arena with one subject matches any name."""
    paths = {file: os.path.realpath(str(file)) for file in {entry.file for entry in annotations}}
    videos = [os.path.realpath(recording.clip.source) for recording in recordings]
    arenas = defaultdict(list)
    for index, recording in enumerate(recordings):
        arenas[videos[index], recording.clip.region].append(index)
    members: list[list[Annotation]] = [[] for _ in recordings]
    unmatched: dict[str, Annotation] = {}
    for annotation in annotations:
        indices = arenas.get((paths[annotation.file], annotation.region), [])
        if len(indices) > 1:
            key = make_group_key(annotation.subject or "")
            indices = [
                i for i in indices if make_group_key(recordings[i].clip.subject or "") == key
            ]
        if indices:
            members[indices[0]].append(annotation)
        else:
            unmatched.setdefault(paths[annotation.file], annotation)
    for recording, video, recording_members in zip(recordings, videos, members, strict=True):
        if video in unmatched and not recording_members:
            raise unmatched[video].make_error(
                f"it has another arena or subject than {recording.clip.name}, which has no rows. "
                f"{_RESUME_ADVICE}"
            )
    return members


def check_rows(recording: Recording, annotations: list[Annotation]) -> list[str]:
    """Raise a ValueError for rows that an edit would mix up, and return notes on doubtful ones."""
    if not annotations:
        return []
    _check_same_track(recording.clip, annotations)
    for field_name in "subject", "rater":
        get_unique_value(annotations, field_name)
    fps = get_unique_value(annotations, "fps")
    if fps is not None and not np.isclose(fps, recording.frame_rate, rtol=1e-4):
        raise annotations[0].make_error(
            f"its frame rate is {fps:g}, but that of {recording.clip.name} is "
            f"{recording.frame_rate:g}. Pass {format_parameter('fps', f'{fps:g}')}"
        )
    duration = recording.video_duration
    timeline = [annotation_to_segment(entry, duration) for entry in annotations]
    unscored = find_unscored_intervals(timeline)
    hidden_rows = [
        annotation.source
        for annotation, segment in zip(annotations, timeline, strict=True)
        if segment.label != UNSCORED and _overlaps_any(segment, unscored)
    ]
    gaps = find_unscored_segments([segment[:2] for segment in timeline], duration)
    gap_seconds = sum(gap.end - gap.start for gap in gaps)
    notes = []
    if hidden_rows:
        notes.append(
            f"Labels are ignored where they overlap a row {UNSCORED}, so shorten that row: "
            f"{format_list(hidden_rows)}."
        )
    if gap_seconds > END_TOLERANCE:
        notes.append(
            f"{gap_seconds:.1f} s of {recording.clip.name}, first at {gaps[0].start:.1f} s, have "
            "no row and count as background. Clear that time if it was not reviewed."
        )
    return notes


def _overlaps_any(segment: Segment, intervals: np.ndarray) -> bool:
    return bool(((intervals[:, 0] < segment.end) & (segment.start < intervals[:, 1])).any())


def _check_same_track(clip: Clip, annotations: list[Annotation]) -> None:
    """Raise a ValueError if a row was labelled for another track, which may be another subject."""
    clip_columns = get_track_columns(clip)
    for key in "track_source", "track":
        first_rows = {entry.extra_columns.get(key): entry for entry in reversed(annotations)}
        for value, annotation in first_rows.items():
            if value in (None, clip_columns.get(key)):
                continue
            if not (key == "track" and _selects_subject(value, clip)):
                match_option = format_parameter("subject_tracks", f"{clip.subject}={value}")
                raise annotation.make_error(
                    f"its {key} is {value!r}, but the options give {clip_columns.get(key)!r}. "
                    + _RESUME_ADVICE
                    + (f", such as {match_option}" if key == "track" else "")
                )


def _selects_subject(selector: str, clip: Clip) -> bool:
    """Return whether a description of a track, such as a position, denotes ``clip.subject``."""
    if isinstance(clip.tracks, MatchedTracks):
        with suppress(ValueError):
            renamed_tracks = rename_tracks(clip.tracks, {str(clip.subject): selector}, clip)
            return renamed_tracks.subjects == clip.tracks.subjects
    return False
