import pickle
import tracemalloc

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import sklearn_vnmf as sv
from sklearn_vnmf._utils import spill_file
from tests.helpers import make_moving_patch_video, make_panning_video, write_video


def test_pooling_computes_only_sampled_frames():
    calls = []

    def compute_flow(first, second):
        calls.append(first)
        return np.ones((*first.shape, 2))

    stream = make_pipeline(
        sv.OpticalFlowVNMF(solver=compute_flow), sv.ComplexCellPooling(max_frames=3)
    )
    stream.fit([make_panning_video((1, 0), 30)])
    assert not calls
    stream.transform([make_panning_video((1, 0), 30)])
    assert len(calls) == 3


@pytest.mark.parametrize(
    "key", [3, -1, np.s_[::-2], [4, 0, 4], np.s_[1:3, 5, :, 0], np.s_[..., 1], np.s_[:0]]
)
def test_lazy_clip_indexing_matches_array(key):
    cell = sv.OpticalFlowVNMF().transform([make_panning_video((1, 0), 5)])[0, 0]
    np.testing.assert_array_equal(cell[key], np.asarray(cell)[key])
    np.testing.assert_array_equal((cell * 2)[key], 2 * cell[key])


@pytest.mark.slow
def test_peak_memory_does_not_grow_with_file_length(tmp_path):
    video = (255 * make_moving_patch_video([(t, 40) for t in range(50)], (120, 160))).astype(
        np.uint8
    )
    stream = make_pipeline(sv.FigureCrop(8), sv.GradientAmplitude(), sv.ComplexCellPooling(1))
    peaks = []
    for repeats in 1, 7, 35:
        path = write_video(tmp_path / f"{repeats}.avi", np.tile(video, (repeats, 1, 1)), "mpeg4")
        tracemalloc.start()
        assert len(stream.fit_transform([path])[0, 0]) == 50 * repeats
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_memory_does_not_grow_with_pooled_clip_count(monkeypatch, rng):
    monkeypatch.setattr(spill_file, "_MAX_MEMORY_BYTES", 2**16)
    field, pool = rng.random((20, 8, 8, 16), np.float32), sv.ComplexCellPooling()
    expected = np.asarray(pool.fit_transform([field])[0, 0])
    tracemalloc.start()
    cells = 2 * pool.transform([field] * 100)[:, 0]
    allocated_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert allocated_bytes < 10 * expected.nbytes
    np.testing.assert_array_equal(cells[-1], 2 * expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(cells[-1])), 2 * expected)


def test_full_spill_file_does_not_change_results(model, actions, monkeypatch):
    expected = model.decision_function(actions[0][9:])
    monkeypatch.setattr(spill_file, "_compute_size_limit", lambda: 2**16)
    np.testing.assert_allclose(model.decision_function(actions[0][9:]), expected, atol=1e-5)
