"""A parallel map over tasks that read clips."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from .._utils.parallel import map_tasks
from .clip import Clip


def map_clip_tasks[Result](
    function: Callable[..., Result],
    tasks: Sequence[tuple[Any, ...]],
    clips: Iterable[Clip],
    n_jobs: int | None,
) -> Iterator[Result]:
    """Yield ``function(*task)`` for each task, in order. ``clips`` are those that the tasks read.

    The workers are processes, unless the frames of a clip would have to be copied to them.
    """
    prefer_threads = any(clip.has_private_frames for clip in clips)
    return map_tasks(function, tasks, n_jobs, prefer_threads)
