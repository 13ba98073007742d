"""The choice between threads and worker processes for one command."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from itertools import accumulate
from typing import Any

import joblib

from ..clips.clip import Clip

# Worker processes take seconds to start, which a command recovers only on this many frames.
_MIN_FRAMES_FOR_PROCESSES = 15_000


def select_backend(videos: Iterable[Any]) -> AbstractContextManager[Any]:
    """Return a context in which joblib uses threads if the paths or clips have few frames."""
    frame_totals = accumulate(map(_count_frames, videos))
    if any(total >= _MIN_FRAMES_FOR_PROCESSES for total in frame_totals):
        return nullcontext()
    return joblib.parallel_config("threading")


def _count_frames(video: Any) -> int:
    with suppress(ValueError, FileNotFoundError):  # The command reports unreadable videos.
        return len(Clip(video))
    return 0
