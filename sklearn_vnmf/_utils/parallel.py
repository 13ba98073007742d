"""A parallel map on joblib, whose tasks behave as they would in the calling process."""

import math
import multiprocessing
import os
import pickle
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import starmap
from typing import Any, NamedTuple

import joblib
from joblib.externals.loky.backend import reduction
from joblib.externals.loky.backend.process import LokyProcess
from sklearn.utils.parallel import Parallel, delayed

from .blas import limit_blas_threads
from .fingerprint import is_self_contained
from .parameter_names import OPTION_NAMES

_MAX_BATCH_SIZE = 32  # Bounds the memory of a batch's results, and the steps of a progress bar.


class _Caller(NamedTuple):
    """The state of the calling process that a task depends on."""

    pid: int
    working_directory: str
    option_names: Mapping[str, str] | None


class _Batch(list[Any]):
    """Calls or results that loky pickles in one piece.

    joblib would pickle each array by itself, and memory-map the large ones, whose files it then
    waits 0.1 s to delete.
    """


reduction.register(_Batch, lambda batch: (pickle.loads, (bytes(reduction.dumps(list(batch))),)))


def is_loky_worker() -> bool:
    """Return whether this is a worker process of joblib's default backend."""
    return isinstance(multiprocessing.current_process(), LokyProcess)


def count_workers(n_jobs: int | None) -> int:
    """Return the number of workers. None means 1, also under Dask, where joblib would use all."""
    return 1 if n_jobs is None else joblib.effective_n_jobs(n_jobs)


def map_tasks[Result](
    function: Callable[..., Result],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    prefer_threads: bool = False,
) -> Iterator[Result]:
    """Yield ``function(*task)`` for each task, in order, from the active joblib backend.

    Tasks with the user's own code prefer threads: that code may read module variables or the
    environment, whose current values another process would not have.
    """
    n_workers = count_workers(n_jobs)
    if min(n_workers, len(tasks)) <= 1:
        yield from starmap(function, tasks)
        return
    prefer_threads = prefer_threads or not is_self_contained((function, tasks[0]))
    prefer = "threads" if prefer_threads else "processes"
    parallel = Parallel(n_jobs, prefer=prefer, batch_size=1, return_as="generator")
    caller = _Caller(os.getpid(), os.getcwd(), OPTION_NAMES.get())
    batches = _iter_batches(len(tasks), n_workers)
    calls = [partial(function, *task) for task in tasks]
    jobs = (delayed(_run_batch)(_Batch(calls[batch]), caller) for batch in batches)
    for results, caught_warnings in parallel(jobs):
        for warning in caught_warnings:
            warnings.warn(warning, stacklevel=2)
        yield from results


def map_in_threads[Result](
    function: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> list[Result]:
    """Return the results of ``map_tasks`` from threads, whatever the active backend is.

    This is for linear algebra, which releases the GIL, on data that is too large to copy.
    """
    with limit_blas_threads(), joblib.parallel_config("threading"):
        return list(map_tasks(function, tasks, n_jobs, prefer_threads=True))


def _iter_batches(task_count: int, n_workers: int) -> Iterator[slice]:
    """Yield batches of decreasing size, so that the workers end together (guided scheduling)."""
    start = 0
    while start < task_count:
        size = min(math.ceil((task_count - start) / (2 * n_workers)), _MAX_BATCH_SIZE)
        yield slice(start, start + size)
        start += size


def _run_batch[Result](
    calls: Sequence[Callable[[], Result]], caller: _Caller
) -> tuple[list[Result], list[Warning | str]]:
    """Return the results, and the warnings if they would not reach the calling process."""
    with limit_blas_threads(), OPTION_NAMES.set(caller.option_names):
        if os.getpid() == caller.pid:  # Recording warnings is not thread-safe.
            return [call() for call in calls], []
        if is_loky_worker():  # It may have started in another directory.
            os.chdir(caller.working_directory)
        with warnings.catch_warnings(record=True) as records:
            results = _Batch(call() for call in calls)
    return results, [record.message for record in records]
