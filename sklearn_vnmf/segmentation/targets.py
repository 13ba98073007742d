"""Validation of a segmenter's ``y``."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.utils import check_consistent_length, column_or_1d

from ..clips.clip import Clip
from ..timelines.segments import END_TOLERANCE, UNSCORED, Segment, Timeline
from .time_grid import get_end_time


def check_timeline_lengths(clips: Sequence[Clip], timelines: Sequence[Timeline]) -> None:
    """Raise ValueError if a bout ends after its recording."""
    for clip, timeline in zip(clips, timelines, strict=True):
        duration = get_end_time(clip)
        latest_end = duration + END_TOLERANCE + duration / len(clip)
        for _, end, label, _ in timeline:
            if end > latest_end and label not in (None, UNSCORED):
                raise ValueError(
                    f"{clip.name} lasts {duration:g} s, but its timeline has {label!r} until "
                    f"{end:g} s. Give times in seconds, and set the rate with Clip(..., fps=...)."
                )


def labels_to_timelines(y: Any, clips: Sequence[Clip]) -> list[Timeline]:
    """Convert one label per clip to timelines that have one segment each."""
    labels = column_or_1d(y, warn=True)
    check_consistent_length(clips, labels)
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError("Input y contains NaN or infinity.")
    pairs = zip(clips, labels.tolist(), strict=True)
    return [[Segment(0, get_end_time(clip), label)] for clip, label in pairs]


def find_longest_label(timeline: Timeline, labels: Sequence[Any]) -> int:
    """Return the index of the label with the longest total duration in ``timeline``."""
    durations = [sum(s.end - s.start for s in timeline if s.label == label) for label in labels]
    return int(np.argmax(durations))
