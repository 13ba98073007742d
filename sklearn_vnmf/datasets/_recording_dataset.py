"""A data set of annotated recordings, and its summary."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .._utils.text import format_list
from ..clips.clip import Clip
from ..io.annotation import MAX_LISTED_NAMES, Annotation
from ..io.extra_columns import IDENTIFYING_COLUMNS
from ..timelines.intervals import merge_bouts, sum_unscored_seconds
from ..timelines.segments import UNSCORED, Timeline, list_behaviours, region_to_columns
from ._scored_time import compute_annotated_fraction


@dataclass
class RecordingDataset:
    """Recordings with their timelines and groups, and the diagnostics from loading them."""

    clips: list[Clip]
    timelines: list[Timeline]
    groups: np.ndarray
    names: list[str]  #: Each recording's name in messages.
    notes: list[str] = field(default_factory=list)  #: Warnings for the user.
    annotations: list[list[Annotation]] = field(default_factory=list)  #: Of each timeline.
    #: Each recording's video, relative to the common directory of all.
    files: list[str] = field(default_factory=list)
    subjects: list[str | None] = field(default_factory=list)  #: Several are joined by " + ".
    group_description: str | None = None
    #: The fraction of the time that has an annotation, before ``labels``, ``tiers`` and ``scored``
    #: apply. Time that the source marks as not scored is excluded.
    annotated_fraction: float | None = None
    #: For each recording, whether its unannotated time is background merely by default: ``scored``
    #: was not given, and its rows do not state that all of its time was scored.
    has_assumed_background: list[bool] = field(default_factory=list)
    track_paths: list[Path] = field(default_factory=list)  #: The files of tracks that were read.

    def __post_init__(self) -> None:
        pairs = zip(self.clips, self.names, strict=True)
        self.files = self.files or [clip.name if clip.is_file else name for clip, name in pairs]
        self.subjects = self.subjects or [None] * len(self.clips)
        self.has_assumed_background = self.has_assumed_background or [False] * len(self.clips)

    @property
    def behaviours(self) -> list[Any]:
        """The labels of the bouts, without those that occur only as point events."""
        return list_behaviours(
            [segment for segment in timeline if segment.end > segment.start]
            for timeline in self.timelines
        )

    def get_location_columns(self) -> list[dict[str, Any]]:
        """Return each recording's file, arena, subject and extra columns."""
        return [
            {"file": file, **clip.metadata, **region_to_columns(clip.region)}
            | ({"subject": subject} if subject else {})
            for file, clip, subject in zip(self.files, self.clips, self.subjects, strict=True)
        ]

    def format_summary(self) -> str:
        """Return a few lines on the recordings, behaviours, annotated time and groups."""
        minutes = sum(clip.description.duration for clip in self.clips) / 60
        group_list = format_list(dict.fromkeys(self.groups.tolist()), MAX_LISTED_NAMES)
        empty_names = [name for name, t in zip(self.names, self.timelines, strict=True) if not t]
        extra_keys = [key for key in self.clips[0].metadata if key not in IDENTIFYING_COLUMNS]
        lines = [
            f"Recordings: {len(self.clips)} ({minutes:.1f} minutes)",
            self._describe_behaviours(),
            *self._describe_scored_time(),
            f"Without bouts, so all background: {format_list(empty_names)}" if empty_names else "",
            f"Groups: {len(set(self.groups))} ({group_list})",
            self.group_description,
            f"Extra columns: {format_list(extra_keys, MAX_LISTED_NAMES)}" if extra_keys else "",
        ]
        return "\n".join([*filter(None, lines), *self.notes])

    def _describe_behaviours(self) -> str:
        counts = dict.fromkeys(labels := self.behaviours, 0)
        for timeline in self.timelines:
            for label, bouts in zip(labels, merge_bouts(timeline, labels), strict=True):
                counts[label] += len(bouts)
        listing = format_list((f"{label} {n}" for label, n in counts.items()), MAX_LISTED_NAMES)
        return f"Behaviours: {len(labels)}, in {sum(counts.values())} bouts ({listing})"

    def _describe_scored_time(self) -> list[str]:
        durations = [clip.description.duration for clip in self.clips]
        fraction = self.annotated_fraction
        if fraction is None:
            fraction = compute_annotated_fraction(self.timelines, durations)
        has_unscored_rows = any(row.label == UNSCORED for rows in self.annotations for row in rows)
        exclusion = f" that is not labelled {UNSCORED}" if has_unscored_rows else ""
        lines = [f"Annotated: {fraction:.1%} of the time{exclusion}"]
        if unscored_seconds := sum(map(sum_unscored_seconds, self.timelines)):
            lines.append(f"Not scored: {unscored_seconds / sum(durations):.1%} of the time")
        return lines
