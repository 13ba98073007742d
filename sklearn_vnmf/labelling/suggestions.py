"""The queue of segments that the page shows next."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..timelines.intervals import find_unscored_segments
from .labels import Interval, Labels, clip_segments
from .learner import Learner

_QUEUE_LENGTH = 3  # The current segment, and those whose frames the page prefetches.
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def trim_queue(
    queue: Sequence[Interval], labels: Labels, excluded: Sequence[Interval] = ()
) -> list[Interval]:
    """Return the parts of the segments in ``queue`` that are not reviewed, skipped or excluded."""
    excluded, parts = [*excluded, *labels.skipped], []
    for interval in queue:
        for index, start, end in labels.list_unreviewed(interval):
            spans = [span[1:] for span in excluded if span.recording_index == index]
            remaining = clip_segments(find_unscored_segments(spans, end), start, end)
            parts += [Interval(index, *segment[:2]) for segment in remaining]
    return parts


def fill_queue(queue: Sequence[Interval], labels: Labels, learner: Learner) -> list[Interval]:
    """Trim ``queue``, and append segments of whole frames from the learner's ranking.

    Until the first ranking exists, they are spread evenly over the excerpts.
    """
    queue = trim_queue(queue, labels)
    candidates: Iterable[Interval] | None = learner.ranking
    if candidates is None:
        candidates = _iter_evenly_spread(learner.excerpts, learner.duration)
    for index, start, end in candidates:
        if len(queue) >= _QUEUE_LENGTH:
            break
        candidate = Interval(index, *learner.recordings[index].snap_times(start, end))
        parts = trim_queue([candidate], labels, queue)  # The ranking may predate both.
        queue += [part for part in parts if part.end - part.start > (end - start) / 2]
    return queue


def _iter_evenly_spread(excerpts: Sequence[Interval], duration: float) -> Iterator[Interval]:
    """Yield consecutive segments of ``excerpts`` in the order of a low-discrepancy sequence."""
    segments = [
        Interval(index, time, min(time + duration, end))
        for index, start, end in excerpts
        for time in np.arange(start, max(end - duration / 2, start + 1e-9), duration).tolist()
    ]
    positions = (0.5 + np.arange(3 * len(segments)) * _GOLDEN_RATIO) % 1
    for index in dict.fromkeys((positions * len(segments)).astype(int).tolist()):
        yield segments[index]
