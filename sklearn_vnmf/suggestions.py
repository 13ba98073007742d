"""Active learning: the segments of recordings that are most worth labelling."""

import warnings
from collections.abc import Iterable
from typing import Any

from sklearn.pipeline import Pipeline

from ._utils import constraints
from .clips.validation import as_clips, split_rows
from .pipeline import make_segmenter
from .segmentation.candidate_pool import (
    Suggestion,
    check_duration,
    check_timelines,
    make_candidate_pool,
)
from .segmentation.targets import check_timeline_lengths
from .timelines.intervals import merge_bouts
from .timelines.segments import Timeline, list_behaviours


def suggest_segments(
    recordings: Any,
    timelines: Any = None,
    *,
    n_segments: int,
    duration: float = 2.0,
    memory: Any = None,
    random_state: Any = None,
) -> list[Suggestion]:
    """Return the segments of the recordings that are most worth labelling next.

    Without labels, the segments cover the variety of the recordings (MaxHerding). With labels, a
    segmenter is fitted on them, and the coverage is weighted by its uncertainty (UHerding). Time
    that is labelled, blank or without a subject is not suggested. Time and memory are linear in the
    length of the recordings.

    Parameters
    ----------
    recordings : list of paths, arrays or clips
        As for :func:`make_segmenter`.
    timelines : list of timelines, default=None
        The labels so far, one timeline per recording. Time that is not yet labelled must be
        ``UNSCORED``: as in training, time that no segment covers is labelled as background. None
        means that nothing is labelled.
    n_segments : int
        The number of segments. There are fewer if the unlabelled time runs out.
    duration : float, default=2.0
        The length of each segment in seconds. A shorter recording is one segment.
    memory : str or joblib.Memory, default=None
        The cache directory. With the same integer ``random_state``, later rounds and
        :func:`make_segmenter` reuse the features.
    random_state : int, RandomState instance or None, default=None
        The seed of the features and of the selection.

    Returns
    -------
    list of (recording_index, start, end)
        Named tuples with times in seconds, the most useful first. They do not overlap.

    References
    ----------
    W. Bae, J. Noh and D. J. Sutherland, "Generalized coverage for more robust low-budget active
    learning", ECCV 2024.

    W. Bae, G. L. Oliveira and D. J. Sutherland, "Uncertainty herding: one active learning method
    for all label budgets", ICLR 2025.

    Examples
    --------
    >>> from sklearn_vnmf import suggest_segments
    >>> from sklearn_vnmf.datasets import make_recordings
    >>> X, _, _ = make_recordings(1, actions=["walk", "crouch"], seconds=15)
    >>> segments = suggest_segments(X, n_segments=3, random_state=0)
    >>> [(index, end - start) for index, start, end in segments]
    [(0, 2.0), (0, 2.0), (0, 2.0)]
    """
    model = make_segmenter(memory=memory, random_state=random_state)
    return suggest_with_model(
        model,
        recordings,
        timelines,
        n_segments=n_segments,
        duration=duration,
        random_state=random_state,
    )


def suggest_with_model(
    model: Pipeline,
    recordings: Any,
    timelines: Any,
    *,
    n_segments: int,
    duration: float,
    random_state: Any,
    excluded: Iterable[tuple[int, float, float]] = (),
) -> list[Suggestion]:
    """Fit the segmenter ``model``, and return the result of :func:`suggest_segments` for it."""
    constraints.allow_integers().check("n_segments", n_segments)
    check_duration(duration)
    rows = split_rows(recordings, "video")
    if rows is None:
        raise ValueError("recordings must be a list of paths, video arrays or clips.")
    clips = as_clips(rows, "video")
    if timelines is not None:
        timelines = check_timelines(timelines, len(clips))
        check_timeline_lengths(clips, timelines)
    cells = model[:-1].fit_transform(clips)
    probabilities = None
    if timelines is not None and _has_scored_bout(timelines):
        # The warnings concern confidences and unscored time, which the caller does not receive.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            probabilities = model[-1].fit(cells, timelines).predict_proba(cells)
    pool = make_candidate_pool(cells, duration, random_state)
    return pool.select_segments(
        n_segments, timelines, excluded=excluded, probabilities=probabilities
    )


def _has_scored_bout(timelines: list[Timeline]) -> bool:
    labels = list_behaviours(timelines)
    return any(len(bouts) for timeline in timelines for bouts in merge_bouts(timeline, labels))
