"""The features of excerpts and of whole recordings, which are computed in worker processes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .._utils.cache import get_or_compute, make_cache_key
from .._utils.fingerprint import compute_fingerprint
from .._utils.sampling import sample_midpoint_indices
from ..clips.clip import Clip
from ..timelines.segments import TIME_DECIMALS, Timeline
from .labels import Interval, clip_segments
from .recording import Recording

# As many frames as ArenaCrop.fit reads from whole recordings.
_EXCERPT_COUNT, _EXCERPT_SECONDS = 12, 40.0


class FeatureBlock(NamedTuple):
    """The features of an interval. It is one sample of a classifier, with times from its start."""

    interval: Interval
    cells: np.ndarray  #: The sequence of each stream.

    def select_timeline(self, timelines: Sequence[Timeline]) -> Timeline:
        """Return the block's part of its recording's timeline, in the time of the block."""
        index, start, end = self.interval
        return shift_timeline(clip_segments(timelines[index], start, end), -start)


def shift_timeline(timeline: Timeline, offset: float) -> Timeline:
    """Add ``offset`` seconds to all times."""
    return [
        segment._replace(
            start=round(segment.start + offset, TIME_DECIMALS),
            end=round(segment.end + offset, TIME_DECIMALS),
        )
        for segment in timeline
    ]


def stack_cells(blocks: Sequence[FeatureBlock]) -> np.ndarray:
    """Return the X of a classifier, with a row per block."""
    return np.stack([block.cells for block in blocks])


def replace_blocks(
    blocks: Sequence[FeatureBlock], new_blocks: Sequence[FeatureBlock]
) -> list[FeatureBlock]:
    """Return the sorted ``new_blocks``, with the ``blocks`` of all other recordings."""
    indices = {block.interval.recording_index for block in new_blocks}
    kept_blocks = [block for block in blocks if block.interval.recording_index not in indices]
    return sorted([*kept_blocks, *new_blocks], key=lambda block: block.interval)


def select_excerpts(recordings: Sequence[Recording]) -> list[Interval]:
    """Return evenly spaced excerpts of the recordings, or all of them if they are short."""
    durations = np.array([recording.duration for recording in recordings])
    if durations.sum() <= _EXCERPT_COUNT * _EXCERPT_SECONDS:
        return [Interval(index, 0.0, end) for index, end in enumerate(durations.tolist())]
    excerpts = []
    for index, recording in enumerate(recordings):
        count = max(round(recording.duration / _EXCERPT_SECONDS), 1)
        times = np.linspace(0, recording.duration, count + 1).tolist()
        excerpts += [(index, *times[i : i + 2]) for i in range(count)]
    indices = np.unique(sample_midpoint_indices(len(excerpts), _EXCERPT_COUNT))
    return [
        Interval(int(index), *recordings[int(index)].snap_times(start, end))
        for index, start, end in (excerpts[i] for i in indices)
    ]


def fit_extractor(
    extractor: Pipeline, excerpts: list[Clip], memory: Any, n_jobs: int | None
) -> tuple[Pipeline, np.ndarray]:
    """Return a clone of ``extractor`` that is fitted on ``excerpts``, and their features."""

    def fit_clone() -> tuple[Pipeline, np.ndarray]:
        fitted = clone(extractor).set_params(crop__n_jobs=n_jobs)
        with joblib.parallel_config("threading"):  # Processes would outlive a killed worker.
            cells = fitted.fit_transform(excerpts)
        return fitted.set_params(crop__n_jobs=None), cells

    return get_or_compute(memory, lambda: _make_key(extractor, excerpts), fit_clone)


def extract_features(
    extractor: Pipeline, excerpts: list[Clip], clip: Clip, memory: Any
) -> np.ndarray:
    """Return the cells of ``clip``, from an ``extractor`` that was fitted on ``excerpts``.

    Only this result is cached, since the crops are 15 times as large.
    """
    return get_or_compute(
        memory,
        lambda: make_cache_key(_make_key(extractor, excerpts), clip.recipe),
        lambda: extractor.transform([clip])[0],
    )


def _make_key(extractor: Pipeline, excerpts: list[Clip]) -> str:
    return make_cache_key(compute_fingerprint(clone(extractor)), [clip.recipe for clip in excerpts])
