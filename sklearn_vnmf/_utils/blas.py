"""A limit on the number of BLAS threads that concurrent threads can share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


class _SharedLimit:
    """A process-wide limit of one thread, which the first user sets and the last user lifts.

    Independent limits would not nest: the second would save 1 as the value to restore.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._user_count = 0
        self._limiter: Any = None

    @contextmanager
    def hold(self, controller: ThreadpoolController) -> Iterator[None]:
        with self._lock:
            if self._user_count == 0:
                self._limiter = controller.limit(limits=1)
                _release_ownership(controller)
            self._user_count += 1
        try:
            yield
        finally:
            with self._lock:
                self._user_count -= 1
                if self._user_count == 0:
                    self._limiter.restore_original_limits()
                    _release_ownership(controller)


_SHARED_LIMIT = _SharedLimit()


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread, which is fastest for the small matrices of a clip."""
    thread_local, process_wide = _get_blas_controllers()
    # In this order, since _release_ownership has no effect inside another limit context.
    with _SHARED_LIMIT.hold(process_wide), thread_local.limit(limits=1):
        yield


def _release_ownership(controller: ThreadpoolController) -> None:
    """Let other threads change the limit.

    Once a thread has set OpenBLAS's limit, threadpoolctl ignores all other threads until that
    thread exits a ``limit`` context. This context changes no limit.
    """
    with controller.limit():
        pass


@cache
def _get_blas_controllers() -> tuple[ThreadpoolController, ThreadpoolController]:
    """Return the BLAS libraries whose limit is per thread, and those whose limit is per process."""
    blas = ThreadpoolController().select(user_api="blas")
    thread_local: list[str] = []
    process_wide: list[str] = []
    for library in blas.info():
        api = library["internal_api"]
        is_local = api == "mkl" or (api == "openblas" and library["threading_layer"] == "openmp")
        (thread_local if is_local else process_wide).append(library["filepath"])
    return blas.select(filepath=thread_local), blas.select(filepath=process_wide)
