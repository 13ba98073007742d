"""Annotation files in which only the labelled time is scored, as ``suggest`` writes them."""

from dataclasses import replace

from ..timelines.intervals import merge_bouts
from ..timelines.labels import casefold_name
from ..timelines.segments import BACKGROUND, UNSCORED, Segment
from .annotation import Annotation, group_annotations

#: Time with one of these labels is unscored wherever no other label covers it. The first spans a
#: recording, and the second marks a segment that is still to be labelled.
UNLABELLED, SUGGESTED = "(unlabelled)", "(suggested)"


def resolve_unlabelled_time(annotations: list[Annotation]) -> list[Annotation]:
    """Replace the ``UNLABELLED`` and ``SUGGESTED`` annotations of one file by ``UNSCORED`` ones.

    In a recording that has any, "background" is accepted for ``BACKGROUND``. An annotation without
    a subject counts for every subject of its arena.
    """
    markers = [entry for entry in annotations if _is_marker(entry)]
    arenas = group_annotations(annotations, "file", "region")
    resolved = []
    for (file, region, subject), members in group_annotations(
        markers, "file", "region", "subject"
    ).items():
        others = [entry for entry in arenas[file, region] if not _is_marker(entry)]
        labelled = [entry for entry in others if entry.label and entry.subject in (subject, None)]
        for entry in labelled:
            if casefold_name(entry.label) == "background":
                entry.label = BACKGROUND
        # Unscored segments are subtracted from the bouts of the label True.
        segments = [Segment(entry.start, entry.end, True) for entry in members]
        segments += [Segment(entry.start, entry.end, UNSCORED) for entry in labelled]
        template = replace(members[0], label=UNSCORED, is_unlabelled=True)
        (gaps,) = merge_bouts(segments, [True])
        resolved += [replace(template, start=start, end=end) for start, end in gaps.tolist()]
    return [entry for entry in annotations if not _is_marker(entry)] + resolved


def _is_marker(annotation: Annotation) -> bool:
    return casefold_name(annotation.label) in (UNLABELLED, SUGGESTED)
