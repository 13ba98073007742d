import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from sklearn_vnmf import Stage

TIMEOUT_SECONDS = 60
CLIPS = [np.ones((2, 3))]


def get_blas_limits():
    return {
        library["num_threads"] for library in ThreadpoolController().select(user_api="blas").info()
    }


@pytest.fixture(autouse=True)
def two_blas_threads():
    """Set the limit in a thread that exits, since threadpoolctl makes the setter its owner."""
    blas = ThreadpoolController().select(user_api="blas")
    with ThreadPoolExecutor(1) as executor:
        limiter = executor.submit(blas.limit, limits=2).result()
    if get_blas_limits() != {2}:
        pytest.skip("The BLAS limit is not process-wide.")
    yield
    with ThreadPoolExecutor(1) as executor:
        executor.submit(limiter.restore_original_limits).result()


def make_stage(callback):
    class CallbackStage(Stage):
        def transform_clip(self, clip):
            callback()
            return clip

    return CallbackStage()


@pytest.mark.parametrize("exit_order", [(0, 1), (1, 0)])
def test_concurrent_transforms_restore_blas_limit(exit_order):
    started = threading.Semaphore(0)
    may_finish = [threading.Event(), threading.Event()]
    limits_inside = []

    def transform(index):
        def wait_for_release():
            started.release()
            assert may_finish[index].wait(TIMEOUT_SECONDS)
            limits_inside.append(get_blas_limits())

        make_stage(wait_for_release).transform(CLIPS)

    with ThreadPoolExecutor(2) as executor:
        futures = []
        for index in range(2):
            futures.append(executor.submit(transform, index))
            assert started.acquire(timeout=TIMEOUT_SECONDS)
        for index in exit_order:
            may_finish[index].set()
            futures[index].result(TIMEOUT_SECONDS)
        assert get_blas_limits() == {2}
    assert limits_inside == [{1}, {1}]


def test_nested_and_failing_transforms_restore_blas_limit():
    def transform_and_fail():
        Stage().transform(CLIPS)
        assert get_blas_limits() == {1}
        raise RuntimeError("planted")

    with pytest.raises(RuntimeError, match="planted"):
        make_stage(transform_and_fail).transform(CLIPS)
    assert get_blas_limits() == {2}
