"""Determine which unannotated time of a recording is background, and which was not scored."""

import numpy as np

from .._utils.parameter_names import format_parameter
from ..io.annotation import Annotation
from ..timelines.intervals import (
    find_unscored_segments,
    sum_annotated_seconds,
    sum_unscored_seconds,
)
from ..timelines.segments import END_TOLERANCE, Segment, Timeline

#: Below this annotated fraction, unannotated time may be unscored time instead of background.
_MIN_ANNOTATED_FRACTION = 0.2


def find_implied_unscored(
    annotations: list[Annotation], duration: float, scored: str | None
) -> Timeline:
    """Return the segments that ``scored`` excludes."""
    if scored in (None, "all"):
        return []
    spans = [(entry.start, min(entry.end, duration)) for entry in annotations if entry.end > 0]
    if scored == "span" and spans:
        starts, ends = zip(*spans, strict=True)
        spans = [(min(starts), max(ends))]
    return find_unscored_segments(spans, duration)


def has_explicit_background(annotations: list[Annotation], duration: float) -> bool:
    """Return whether the format has a value for every frame, or the rows cover all time."""
    if all(annotation.is_exhaustive for annotation in annotations):
        return True
    gaps = find_implied_unscored(annotations, duration, "bouts")
    return sum(gap.end - gap.start for gap in gaps) <= END_TOLERANCE


def make_coverage_timeline(annotations: list[Annotation], duration: float) -> Timeline:
    """Return a segment for every row, including those that state background explicitly."""
    return [
        Segment(min(entry.start, duration), min(entry.end, duration), entry.label or "background")
        for entry in annotations
    ]


def compute_annotated_fraction(timelines: list[Timeline], durations: list[float]) -> float:
    """Return the fraction of the scored time that segments with a label cover."""
    scored_seconds = sum(durations) - sum(map(sum_unscored_seconds, timelines))
    annotated_seconds = sum(map(sum_annotated_seconds, timelines))
    return annotated_seconds / scored_seconds if scored_seconds > 0 else 0.0


def describe_sparseness(
    coverages: list[Timeline], durations: list[float], has_assumed_background: list[bool]
) -> str | None:
    """Return a message if the recordings whose background is assumed are sparsely annotated."""
    indices = np.flatnonzero(has_assumed_background).tolist()
    fraction = compute_annotated_fraction(
        [coverages[i] for i in indices], [durations[i] for i in indices]
    )
    if not 0 < fraction < _MIN_ANNOTATED_FRACTION:
        return None
    minutes = sum(durations[i] for i in indices) / 60
    return (
        f"Only {fraction:.1%} of {minutes:.1f} minutes is annotated, so the rest is ambiguous. If "
        "every bout was annotated and the behaviours are rare, pass "
        f"{format_parameter('scored', 'all')} to learn the rest as background. If the bouts are "
        f"only examples, pass {format_parameter('scored', 'bouts')} to ignore the rest."
    )
