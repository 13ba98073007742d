"""The SIMD intrinsics against NumPy. .ci/run repeats these tests at each vector width."""

import os

import numpy as np
import pytest
from numba import njit
from numba.core.errors import TypingError
from numpy.testing import assert_allclose, assert_array_equal

from sklearn_vnmf._utils import simd
from sklearn_vnmf._utils.simd import LANES, load, store


def test_lane_count_follows_numba_cpu_features():
    features = os.environ.get("NUMBA_CPU_FEATURES")
    assert LANES in ((8, 16) if features is None else [16 if "+avx512f" in features else 8])


def test_round_up_to_lanes_returns_next_multiple():
    rounded = [simd.round_up_to_lanes(count) for count in (0, 1, LANES, LANES + 1)]
    assert rounded == [0, LANES, LANES, 2 * LANES]


def test_allocate_aligned_starts_on_cache_line():
    array = simd.allocate_aligned((3, 5))
    assert (array.shape, array.dtype, array.ctypes.data % 64) == ((3, 5), np.float32, 0)


@njit(error_model="numpy")
def apply_simd_operations(operands, out):
    a, b = load(operands, (0, 0)), load(operands, (1, 0))
    updated = a
    updated += b
    updated *= 3
    updated -= 0.5
    updated /= b
    results = (
        a + b, a - b, a * b, a / b, a - 2, 2 - a, a / 4.0, 4.0 / a, np.float32(3) * a, updated,
        simd.minimum(a, b), simd.maximum(a, b), simd.minimum(a, 1), simd.maximum(a, -1.0),
        simd.select_less(a, b, a * 2, 7), simd.select_less(0, a, 1, b),
        simd.absolute(a), simd.floor(a), simd.sqrt(simd.absolute(a)),
        simd.get_lane_indices(), simd.broadcast(5),
        simd.broadcast(simd.reduce_max(a)), simd.broadcast(simd.reduce_min(a)),
    )  # fmt: skip
    for i in range(len(results)):
        store(out, (i, 0), results[i])
    return len(results)


def apply_numpy_operations(a, b):
    results = (
        a + b, a - b, a * b, a / b, a - 2, 2 - a, a / 4, 4 / a, 3 * a, ((a + b) * 3 - 0.5) / b,
        np.minimum(a, b), np.maximum(a, b), np.minimum(a, 1), np.maximum(a, -1),
        np.where(a < b, a * 2, 7), np.where(a > 0, 1, b),
        np.abs(a), np.floor(a), np.sqrt(np.abs(a)),
        np.arange(LANES), 5,
        a.max(), a.min(),
    )  # fmt: skip
    return np.array(np.broadcast_arrays(*results))


def test_operations_match_numpy(rng):
    out = np.empty((30, LANES), np.float32)
    for lane in range(LANES):
        operands = (3 * rng.normal(size=(2, LANES))).astype(np.float32)
        operands[:, lane - 1] = -2  # A tie, and a negative integer for floor.
        operands[0, lane], operands[0, lane - 2] = 50, -50  # The extrema visit every lane.
        n_results = apply_simd_operations(operands, out)
        assert_allclose(out[:n_results], apply_numpy_operations(*operands), rtol=2e-6, atol=1e-6)


def test_minimum_and_maximum_replace_nan():
    operands = np.array([[np.nan] * LANES, [2] * LANES], np.float32)
    out = np.empty((30, LANES), np.float32)
    apply_simd_operations(operands, out)
    assert_array_equal(out[10:14, 0], [2, 2, 1, -1])


@njit
def copy_vector(source, source_index, target, target_index):
    store(target, target_index, load(source, source_index))


@njit
def gather_and_fill(source, offsets, out):
    store(out, (0, 0), simd.gather(source, (2, 3), load(offsets, (0,))))
    store(out, (1, 0), 7)


def test_load_and_store_access_only_indexed_elements(rng):
    source = rng.random((2, 5, 40), np.float32)
    for start in range(0, 40 - LANES, 3):
        target, expected = np.zeros((2, 3, 40), np.float32)
        copy_vector(source, (1, 4, start), target, (1, start + 1))
        expected[1, start + 1 :][:LANES] = source[1, 4, start:][:LANES]
        assert_array_equal(target, expected)


def test_gather_reads_flat_offsets_and_store_broadcasts_scalar(rng):
    source = rng.random((5, 40), np.float32)
    offsets = rng.integers(-83, 117, LANES)
    out = np.empty((2, LANES), np.float32)
    gather_and_fill(source, offsets.astype(np.float32), out)
    assert_array_equal(out, [source.ravel()[83 + offsets], [7] * LANES])


@pytest.mark.parametrize("array", [np.zeros(64), np.zeros(64, np.float32)[::2]])
def test_load_requires_contiguous_float32(array):
    with pytest.raises(TypingError):
        copy_vector(array, (0,), array, (0,))
