"""The check that unannotated time, which is learned as background, has no behaviours."""

from collections.abc import Iterable

from .._utils.parameter_names import format_parameter
from ..datasets._recording_dataset import RecordingDataset
from ..segmentation.bout_classifier import BoutClassifier
from ..timelines.intervals import sum_annotated_seconds

# Of the estimated unannotated behaviour time to the annotated time. Completely annotated recordings
# gave at most 0.02, and half-annotated ones at least 0.27.
_MAX_UNANNOTATED_RATIO = 0.15


def check_unannotated_time(
    classifier: BoutClassifier, dataset: RecordingDataset, train: Iterable[int]
) -> bool:
    """Raise a ValueError if much of the assumed background resembles the behaviours.

    ``classifier`` was fitted on the recordings with the indices ``train``. Return whether any of
    them has assumed background, so that the check applied.
    """
    estimates = {
        index: seconds
        for index, seconds in zip(train, classifier.unannotated_seconds_, strict=True)
        if dataset.has_assumed_background[index]
    }
    unannotated_seconds = sum(estimates.values())
    annotated_seconds = sum(sum_annotated_seconds(dataset.timelines[index]) for index in estimates)
    if unannotated_seconds > _MAX_UNANNOTATED_RATIO * annotated_seconds:
        raise ValueError(
            f"About {unannotated_seconds:.0f} s of the unannotated time resembles the annotated "
            f"behaviours, which last {annotated_seconds:.0f} s in the same recordings. If every "
            f"bout was annotated, pass {format_parameter('scored', 'all')} to learn the rest as "
            "background. If only some were, pass "
            f"{format_parameter('scored', 'bouts')} to ignore the rest, or "
            f"{format_parameter('scored', 'span')} to ignore the time before the first bout and "
            "after the last."
        )
    return bool(estimates)
