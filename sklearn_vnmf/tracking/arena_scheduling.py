"""Scheduling of the chunks of long recordings on workers.

A task is a few consecutive chunks of one file, with all clips of that file. The first pass tracks
and crops. A second crops the rows that the first could not: those without a subject, and frames
that are too large to buffer. The results are those of sequential processing, for any ``n_jobs``.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import batched, chain
from typing import Any

import numpy as np

from .._utils.parallel import count_workers
from .._video import reader
from ..clips.buffered import iter_buffered_clips
from ..clips.clip import Clip
from ..clips.parallel import map_clip_tasks
from ..clips.spill import FrameStore
from .arena_chunks import ChunkedRecording, ChunkResult, iter_chunk_results
from .arena_tracker import ArenaPlan, ArenaTracker, CropWindows
from .clip_groups import group_clips
from .scene_sequence import split_into_intervals

_GROUPS_PER_WORKER = 4  # The groups that are in progress at a time.
_CHUNKS_PER_TASK = 4  # Of all clips together. They share a decoder and its buffers.

type _CropRequest = tuple[ArenaTracker, Clip, CropWindows]


class _Group:
    """Recordings that share their decoding passes, and advance through their chunks together."""

    def __init__(
        self,
        recordings: list[ChunkedRecording],
        stores: list[FrameStore],
        advance_progress: Callable[[float], None],
    ) -> None:
        self.recordings, self._advance_progress = recordings, advance_progress
        self.stores = dict(zip(recordings, stores, strict=True))
        self.chunk_count = len(recordings[0].chunks)
        #: The results that wait for earlier chunks, by the index of their chunk.
        self.pending: dict[int, dict[ChunkedRecording, ChunkResult]] = {}

    def has_random_access(self) -> bool:
        """Return whether decoding can start near each chunk."""
        video, first_chunk = self.recordings[0].clip.original, self.recordings[0].chunks[0]
        if self.chunk_count == 1 or not video.is_file:
            return True
        return reader.supports_seeking(video.file, int(np.ptp(first_chunk.frame_indices)))

    @property
    def next_index(self) -> int:
        """The first chunk that some recording lacks."""
        return min(len(recording.tracks) for recording in self.recordings)

    def list_incomplete(self, index: int) -> list[ChunkedRecording]:
        """Return the recordings that lack the chunk ``index``."""
        return [recording for recording in self.recordings if len(recording.tracks) <= index]

    def plan_round(self, task_count: int) -> list[range]:
        """Return the chunks of up to ``task_count`` tasks. All but the first are speculative.

        A chunk whose speculative result was rejected is repeated on its own.
        """
        if self.pending or self.list_incomplete(self.next_index) != self.recordings:
            return [range(self.next_index, self.next_index + 1)]
        remaining = range(self.next_index, self.chunk_count)
        max_length = math.ceil(_CHUNKS_PER_TASK / len(self.recordings))
        length = min(math.ceil(len(remaining) / task_count), max_length)
        starts = range(0, len(remaining), length)[:task_count]
        return [remaining[start : start + length] for start in starts]

    def make_task(self, indices: range) -> tuple[Any, ...]:
        """Return the arguments of ``iter_chunk_results`` for the chunks ``indices``."""
        recordings = self.list_incomplete(indices.start)
        chunk_groups = [[recording.chunks[index] for recording in recordings] for index in indices]
        is_next = indices.start == self.next_index
        return chunk_groups, [recording.state for recording in recordings] if is_next else None

    def add_results(self, index: int, results: list[ChunkResult]) -> None:
        """Take the results for a chunk, and validate all pending ones whose turn has come."""
        self.pending[index] = dict(zip(self.list_incomplete(index), results, strict=True))
        while self.next_index in self.pending:
            for recording, result in self.pending.pop(self.next_index).items():
                if recording.try_append(result):
                    self.stores[recording].put(result.cropped_rows, result.crops)
                    self._advance_progress(1 / self.chunk_count)


def iter_plans(
    tracker: ArenaTracker,
    requests: Sequence[tuple[Clip, np.ndarray]],
    get_store: Callable[[int], FrameStore],
    n_jobs: int | None,
    advance_progress: Callable[[float], None],
) -> Iterator[tuple[int, ArenaPlan]]:
    """Yield the index and the plan of each clip, once its crops are in ``get_store(index)``.

    A request is a clip and the frames to analyse. ``advance_progress`` counts in clips.
    """
    n_workers = count_workers(n_jobs)
    chunk_lengths = [len(split_into_intervals(len(indices))[0]) for _, indices in requests]
    index_groups = group_clips([clip for clip, _ in requests], chunk_lengths, n_workers)
    batch_size = 1 if n_workers == 1 else _GROUPS_PER_WORKER * n_workers
    for batch in batched(index_groups, batch_size, strict=False):
        groups = []
        for indices in batch:
            recordings = [ChunkedRecording(tracker, *requests[i]) for i in indices]
            groups.append(_Group(recordings, list(map(get_store, indices)), advance_progress))
        parallel_groups = list(filter(_Group.has_random_access, groups)) if n_workers > 1 else []
        _track_in_parallel(parallel_groups, n_jobs)
        for group in groups:
            if group not in parallel_groups:
                _track_sequentially(group)
        recordings = [recording for group in groups for recording in group.recordings]
        plans = {recording: recording.make_plan() for recording in recordings}
        _crop_missing_rows(groups, plans, parallel_groups, n_jobs)
        yield from zip(chain.from_iterable(batch), plans.values(), strict=True)


def _track_sequentially(group: _Group) -> None:
    for index, results in enumerate(iter_chunk_results(*group.make_task(range(group.chunk_count)))):
        group.add_results(index, results)


def _track_in_parallel(groups: list[_Group], n_jobs: int | None) -> None:
    """Process rounds of one task per group, and further speculative ones to occupy all workers.

    A speculative result that is rejected is computed again, so a chunk is decoded at most twice.
    """
    while groups := [group for group in groups if group.next_index < group.chunk_count]:
        task_count = math.ceil(count_workers(n_jobs) / len(groups))
        runs = [(group, indices) for group in groups for indices in group.plan_round(task_count)]
        tasks = [group.make_task(indices) for group, indices in runs]
        outputs = _map_generator(iter_chunk_results, tasks, groups, n_jobs)
        for (group, indices), output in zip(runs, outputs, strict=True):
            for index, results in zip(indices, output, strict=True):
                group.add_results(index, results)


def _map_generator(
    function: Callable[..., Iterator[Any]],
    tasks: Sequence[tuple[Any, ...]],
    groups: list[_Group],
    n_jobs: int | None,
) -> Iterator[list[Any]]:
    clips = [group.recordings[0].clip for group in groups]
    return map_clip_tasks(_collect_items, [(function, *task) for task in tasks], clips, n_jobs)


def _collect_items(function: Callable[..., Iterator[Any]], *arguments: Any) -> list[Any]:
    return list(function(*arguments))


def _crop_missing_rows(
    groups: list[_Group],
    plans: dict[ChunkedRecording, ArenaPlan],
    parallel_groups: list[_Group],
    n_jobs: int | None,
) -> None:
    tasks, task_stores = [], []
    for group in groups:
        stores = list(group.stores.values())
        missing_rows = [store.find_missing(np.arange(store.capacity)) for store in stores]
        if not len(all_rows := np.unique(np.concatenate(missing_rows))):
            continue
        requests = [
            (recording.tracker, recording.pixel_clip, plans[recording].select_windows(rows))
            for recording, rows in zip(group.recordings, missing_rows, strict=True)
        ]
        frame_indices = group.recordings[0].frame_indices[all_rows]
        intervals = [frame_indices[rows] for rows in split_into_intervals(len(all_rows))]
        if group in parallel_groups:
            tasks += [(_select_requests(requests, indices), [indices]) for indices in intervals]
            task_stores += [stores] * len(intervals)
        else:
            for position, rows, crops in _iter_requested_crops(requests, intervals):
                stores[position].put(rows, crops)
    outputs = _map_generator(_iter_requested_crops, tasks, parallel_groups, n_jobs)
    for stores, output in zip(task_stores, outputs, strict=True):
        for position, rows, crops in output:
            stores[position].put(rows, crops)


def _select_requests(requests: list[_CropRequest], indices: np.ndarray) -> list[_CropRequest]:
    return [
        (tracker, clip, windows.select(np.isin(windows.frame_indices, indices)))
        for tracker, clip, windows in requests
    ]


def _iter_requested_crops(
    requests: list[_CropRequest], intervals: list[np.ndarray]
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield the position of a request, rows, and their crops, in one decoding pass."""
    clips = [clip for _, clip, _ in requests]
    sources: Any = [(np.concatenate(intervals), clips)]
    if len(clips) > 1:
        sources = zip(intervals, iter_buffered_clips(clips, intervals), strict=True)
    for indices, source_clips in sources:
        for position, (tracker, _, windows) in enumerate(_select_requests(requests, indices)):
            offset = 0
            for crops in tracker.iter_window_crops(source_clips[position], windows):
                yield position, windows.rows[offset : offset + len(crops)], crops
                offset += len(crops)
