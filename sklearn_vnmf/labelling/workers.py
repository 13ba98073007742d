"""Worker processes, which keep long computations from delaying the server's responses."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import Any, Concatenate

_LOW_PRIORITY_NICENESS = 5  # Higher values would starve the workers on a busy computer.


class Actor[Instance]:
    """An instance of ``cls`` in its own process. Only arguments and results are pickled."""

    def __init__(self, cls: type[Instance]) -> None:
        self._cls, self._pool = cls, make_worker_pool(1, is_low_priority=False)

    def call_method[**Parameters, Result](
        self,
        method: Callable[Concatenate[Instance, Parameters], Result],
        *arguments: Parameters.args,
        **options: Parameters.kwargs,
    ) -> Result:
        """Return the result of a method of ``cls``. The first call starts the process."""
        return self._pool.submit(_call_method, self._cls, method, *arguments, **options).result()

    def kill_workers(self) -> None:
        """Kill the process."""
        self._pool.kill_workers()


@cache
def _get_instance(cls: Any) -> Any:
    return cls()


def _call_method(cls: Any, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    return method(_get_instance(cls), *arguments, **options)


def make_worker_pool(worker_count: int, *, is_low_priority: bool) -> ProcessPoolExecutor:
    """Return a pool whose processes start on demand, and exit when this process is killed."""
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(worker_count, context, _initialize_worker, (is_low_priority,))


def _initialize_worker(is_low_priority: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends it to the whole process group.
    if is_low_priority and sys.platform != "win32":
        os.nice(_LOW_PRIORITY_NICENESS)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os._exit(1)
