"""Recordings, labels and predictions as the JSON values that the page displays."""

import math
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..io.paths import strip_common_directory
from ..timelines.intervals import find_unscored_intervals, find_unscored_segments
from ..timelines.segments import Timeline
from .labels import Labels, list_merged_bouts
from .recording import Recording


def describe_recordings(recordings: Sequence[Recording]) -> list[dict[str, Any]]:
    """Return the duration, the subject, and the name without the common directory."""
    files = strip_common_directory([recording.clip.source for recording in recordings])
    descriptions = []
    for recording, file in zip(recordings, files, strict=True):
        clip = recording.clip
        name = file + clip.name.removeprefix(clip.metadata.get("file", clip.name))
        descriptions.append({"name": name, "duration": recording.duration, "subject": clip.subject})
    return descriptions


def describe_labels(labels: Labels, durations: Sequence[float]) -> dict[str, Any]:
    """Return the reviewed time as merged bouts, in which background has the label None."""
    timelines, reviewed_seconds = [], sum(durations)
    for timeline, duration in zip(labels.timelines, durations, strict=True):
        gaps = find_unscored_segments([segment[:2] for segment in timeline], duration)
        bouts = [(start, end, None) for start, end, *_ in gaps]
        timelines.append(bouts + [bout[:3] for bout in list_merged_bouts(timeline)])
        reviewed_seconds -= np.diff(find_unscored_intervals(timeline).clip(max=duration)).sum()
    seconds: dict[str | None, float] = defaultdict(float)
    for start, end, label in chain.from_iterable(timelines):
        seconds[label] += end - start
    behaviours = [
        {"name": name, "seconds": seconds[name], "is_used": name in labels.used_labels}
        for name in labels.behaviours
    ]
    return {
        "labels": timelines,
        "behaviours": behaviours,
        "reviewed_seconds": max(reviewed_seconds, 0.0),
        "background_seconds": seconds[None],
    }


def describe_predictions(predictions: list[Timeline] | None) -> list[Any] | None:
    """Return each segment as [start, end, label, confidence], with None in place of NaN."""
    if predictions is None:
        return None
    return [
        [[*s[:3], None if math.isnan(s.confidence) else round(s.confidence, 2)] for s in timeline]
        for timeline in predictions
    ]
