"""Agreement metrics for timelines, scorers for model selection, bout statistics and locomotion.

Every ``timelines`` argument accepts one recording's list of :class:`~sklearn_vnmf.Segment` or of
``(start, end, label)``; a list or a dict of such lists; or the rows of
:func:`~sklearn_vnmf.datasets.read_annotations`, also as a DataFrame.
"""

from ._agreement import (
    agreement_table,
    bout_f1,
    cohen_kappa,
    confusion_seconds,
    frame_accuracy,
    frame_f1,
    make_scorers,
)
from ._bouts import bout_table
from ._conditions import compare_conditions
from ._durations import compare_durations, compute_bland_altman, compute_icc
from ._intervals import compute_score_intervals
from ._locomotion import summarize_locomotion
from ._reliability import compute_reliability_curve

__all__ = [
    "agreement_table",
    "bout_f1",
    "bout_table",
    "cohen_kappa",
    "compare_conditions",
    "compare_durations",
    "compute_bland_altman",
    "compute_icc",
    "compute_reliability_curve",
    "compute_score_intervals",
    "confusion_seconds",
    "frame_accuracy",
    "frame_f1",
    "make_scorers",
    "summarize_locomotion",
]
