"""Alignment of the true and the predicted timelines of the same recordings."""

from collections.abc import Mapping
from pathlib import PurePath, PureWindowsPath
from typing import Any, NamedTuple

import numpy as np

from .._utils import constraints
from .._utils.run_lengths import find_true_runs
from .._utils.text import format_list
from ..timelines.intervals import compute_label_indicators, compute_scored_mask, find_change_points
from ..timelines.labels import make_label_key
from ..timelines.segments import (
    END_TOLERANCE,
    Timeline,
    as_named_timelines,
    get_end_time,
    list_behaviours,
)

type TimelinePair = tuple[Timeline, Timeline]


class Alignment(NamedTuple):
    """All recordings concatenated, and split into intervals in which neither timeline changes.

    An interval of length 0 ends each recording. Excluded intervals have length 0 and no label.
    """

    labels: list[Any]
    seconds: np.ndarray  #: The length of each interval.
    true: np.ndarray  #: (intervals, labels): whether the label is active in ``y_true``.
    predicted: np.ndarray  #: The same for ``y_pred``.
    #: Whether only ``y_pred`` is ``UNSCORED``. Always False with ``predicted_unscored="exclude"``.
    is_abstained: np.ndarray

    @property
    def is_correct(self) -> np.ndarray:
        """Whether all labels agree in each interval."""
        return (self.true == self.predicted).all(1) & ~self.is_abstained

    def find_bouts(self, indicator: np.ndarray) -> np.ndarray:
        """Return the (start, end) of each bout in a column of ``true`` or ``predicted``."""
        edges = np.cumulative_sum(self.seconds, include_initial=True)
        return edges[find_true_runs(indicator)]


def resolve_durations(timelines: list[Timeline], duration: Any) -> np.ndarray:
    """Return each recording's length: ``duration``, or by default the end of its last segment."""
    end_times = np.array([get_end_time(timeline) for timeline in timelines])
    if duration is None:
        return end_times
    durations = np.asarray(np.nan if isinstance(duration, Mapping) else duration, float)
    if durations.shape not in ((), end_times.shape) or not np.isfinite(durations).all():
        raise ValueError(
            f"duration must be a number of seconds or a list of {len(end_times)}, one per "
            f"recording, got {duration!r}."
        )
    durations = np.broadcast_to(durations, end_times.shape)
    if (end_times > durations + END_TOLERANCE).any():
        index = np.argmax(end_times - durations)
        raise ValueError(
            f"Recording {index} has a segment that ends at {end_times[index]:g} s, after "
            f"duration={durations[index]:g}."
        )
    return np.maximum(durations, end_times)


def _strip_directories(timelines: dict[Any, Timeline]) -> dict[Any, Timeline]:
    """Reduce the keys from paths to file names, if those are unique."""
    by_file_name = {PureWindowsPath(path).name: timeline for path, timeline in timelines.items()}
    if len(by_file_name) == len(timelines):
        return by_file_name
    return {str(path): timeline for path, timeline in timelines.items()}


def pair_timelines(y_true: Any, y_pred: Any) -> list[TimelinePair]:
    """Pair the recordings by name if both arguments have names, and otherwise by index."""
    true, predicted = as_named_timelines(y_true, "y_true"), as_named_timelines(y_pred, "y_pred")
    has_names = all(isinstance(name, str | PurePath) for name in [*true, *predicted])
    if set(true) != set(predicted) and has_names and max(len(true), len(predicted)) > 1:
        true, predicted = _strip_directories(true), _strip_directories(predicted)
        if unpaired_names := sorted(set(true) ^ set(predicted)):
            raise ValueError(
                "y_true and y_pred must have the same recordings, but only one of them has "
                f"{format_list(map(repr, unpaired_names))}."
            )
    if set(true) == set(predicted):
        return [(true[name], predicted[name]) for name in true]
    if len(true) != len(predicted):
        raise ValueError(f"y_true has {len(true)} timelines, and y_pred has {len(predicted)}.")
    return list(zip(true.values(), predicted.values(), strict=True))


def unify_label_spellings(pairs: list[TimelinePair]) -> list[TimelinePair]:
    """Replace each predicted label by the true label that differs only in case or whitespace."""
    true_labels = list_behaviours(true for true, _ in pairs)
    true_label_by_key = {make_label_key(label): label for label in true_labels}
    new_labels = set(list_behaviours(predicted for _, predicted in pairs)) - set(true_labels)
    mapping = {label: true_label_by_key.get(make_label_key(label), label) for label in new_labels}
    return [
        (true, [bout._replace(label=mapping.get(bout.label, bout.label)) for bout in predicted])
        for true, predicted in pairs
    ]


def list_interval_labels(pairs: list[TimelinePair]) -> list[Any]:
    """Return the behaviours in ``pairs``, except those that occur only as point events."""
    return list_behaviours(
        [segment for segment in true + predicted if segment.end > segment.start]
        for true, predicted in pairs
    )


def align_timelines(
    y_true: Any, y_pred: Any, duration: Any = None, predicted_unscored: str = "exclude"
) -> Alignment:
    """Validate and pair the timelines, and split them at their common change points."""
    return concatenate_alignments(align_recordings(y_true, y_pred, duration, predicted_unscored))


def align_recordings(
    y_true: Any, y_pred: Any, duration: Any, predicted_unscored: str
) -> list[Alignment]:
    """Return an alignment for each recording. All have the same ``labels``."""
    constraints.allow_options("exclude", "wrong").check("predicted_unscored", predicted_unscored)
    pairs = unify_label_spellings(pair_timelines(y_true, y_pred))
    labels = list_interval_labels(pairs)
    durations = resolve_durations([true + predicted for true, predicted in pairs], duration)
    alignments = []
    for (true, predicted), recording_duration in zip(pairs, durations, strict=True):
        edges = find_change_points(true + predicted, recording_duration)
        is_scored_by_both = compute_scored_mask(true + predicted, edges)
        is_included = is_scored_by_both
        if predicted_unscored == "wrong":
            is_included = compute_scored_mask(true, edges)
        alignment = Alignment(
            labels,
            seconds=np.diff(edges, append=edges[-1]) * is_included,
            true=compute_label_indicators(true, labels, edges) & is_included[:, None],
            predicted=compute_label_indicators(predicted, labels, edges)
            & is_scored_by_both[:, None],
            is_abstained=is_included & ~is_scored_by_both,
        )
        alignments.append(alignment)
    return alignments


def concatenate_alignments(alignments: list[Alignment]) -> Alignment:
    """Pool the alignments of several recordings."""
    labels, *fields = zip(*alignments, strict=True)
    return Alignment(labels[0], *map(np.concatenate, fields))
