import gc
import os
import pickle
import shutil
import tempfile
import threading
import warnings

import joblib
import numpy as np
import pytest

import sklearn_vnmf as sv
from sklearn_vnmf._utils import parallel, spill_file
from sklearn_vnmf._utils.parameter_names import OPTION_NAMES, format_parameter
from sklearn_vnmf._video import reader
from sklearn_vnmf.clips.spill import FrameStore
from sklearn_vnmf.clips.spilled import spill_clip

pytestmark = pytest.mark.slow
GAIN = 1


def run_in_workers(function, values):
    with joblib.parallel_config("loky"):
        return list(parallel.map_tasks(function, [(value,) for value in values], 2))


@pytest.mark.parametrize("n_workers", [2, 7])
def test_batches_cover_each_task_once(n_workers):
    for task_count in range(200):
        batches = parallel._iter_batches(task_count, n_workers)
        assert [i for batch in batches for i in range(task_count)[batch]] == [*range(task_count)]


def test_one_task_starts_no_worker():
    assert run_in_workers(lambda _: os.getpid(), [0]) == [os.getpid()]


def test_map_in_threads_overrides_active_backend():
    with joblib.parallel_config("loky"):
        results = parallel.map_in_threads(lambda i: (i, os.getpid()), [(i,) for i in range(5)], 2)
    assert results == [(index, os.getpid()) for index in range(5)]


def test_workers_follow_working_directory(tmp_path, monkeypatch):
    run_in_workers(abs, range(2))
    monkeypatch.chdir(tmp_path)
    assert run_in_workers(os.path.abspath, "ab") == [str(tmp_path / name) for name in "ab"]


def scale_frames(frames):
    return GAIN * frames


def test_user_code_reads_current_module_variables(clip_directory, monkeypatch):
    crops = sv.FigureCrop(8).transform(sorted(clip_directory.glob("*/*"))[:3])
    scaled = [crop.map(scale_frames) for crop in crops[:, 0]]
    pool = sv.ComplexCellPooling(normalize=False, n_jobs=2)
    assert np.asarray(pool.transform(scaled)[0, 0]).any()
    monkeypatch.setattr(f"{__name__}.GAIN", 0)
    assert not np.asarray(pool.transform(scaled)[0, 0]).any()


def test_unpicklable_task_runs_on_threads():
    assert list(parallel.map_tasks(bool, [(threading.Lock(),)] * 2, 2)) == [True, True]


def test_workers_return_warnings_and_use_option_names():
    def warn(value):
        warnings.warn(format_parameter("fps", value), stacklevel=1)
        return os.getpid()

    with OPTION_NAMES.set({"fps": "--fps"}), pytest.warns(UserWarning, match="fps") as records:
        pids = run_in_workers(warn, range(3))
    assert os.getpid() not in pids
    assert [str(record.message) for record in records] == ["--fps 0", "--fps 1", "--fps 2"]


@pytest.mark.parametrize("seed", range(5))
def test_frame_store_matches_dictionary(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(spill_file, "_MAX_MEMORY_BYTES", 300)
    monkeypatch.setattr(spill_file, "_compute_size_limit", lambda: 30 * (1 + 24))
    file, frames = spill_file.SpillFile(), rng.random((3, 20, 2, 3), np.float32)
    stores = [FrameStore(file, frames.shape[1:]) for _ in frames]
    assert [store.capacity for store in stores] == [20, 10, 0]
    for store, expected in zip(stores, frames, strict=True):
        written, selected = (np.sort(rng.choice(20, 12, replace=False)) for _ in range(2))
        store.put(written, expected[written])
        is_stored = np.isin(selected, written[written < store.capacity])
        selection = store.select(selected)
        assert selection.find_missing(np.arange(12)).tolist() == [*np.flatnonzero(~is_stored)]
        chunks = selection.iter_chunks(lambda rows, x=expected[selected]: [x[rows]], np.arange(12))
        np.testing.assert_array_equal(np.concatenate(list(chunks)), expected[selected])


def test_workers_share_frames_with_parent(tmp_path, monkeypatch):
    run_in_workers(abs, range(2))  # joblib creates its own directories first.
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    store, indices = FrameStore(spill_file.SpillFile(), (40, 3)), np.arange(40)
    store.put(indices[:1], np.full((1, 3), 5))

    def fill_stores(index, store=store):
        store.put(indices[index : index + 1], store.get(indices[:1]) + index)
        new_store = FrameStore(store.file, (2, 3))
        new_store.put(indices[:2], np.full((2, 3), index))
        return new_store

    new_stores = run_in_workers(fill_stores, indices[1:])
    assert store.get(indices)[:, 0].tolist() == [*range(5, 45)]
    assert [new_store.get(indices[:2]).mean() for new_store in new_stores] == [*range(1, 40)]
    assert len(pickle.loads(pickle.dumps(store)).find_missing(indices)) == 40
    assert len(list(tmp_path.glob("sklearn-vnmf-*"))) == 1
    del store, new_stores, fill_stores
    run_in_workers(abs, range(2))  # loky's threads keep their last task.
    gc.collect()
    assert not list(tmp_path.glob("sklearn-vnmf-*"))


def test_frames_spilled_by_worker_outlive_its_file():
    def spill_frames(value):
        return spill_clip(sv.Clip(np.full((4, 3), value, np.float32)), spill_file.SpillFile())

    clips = joblib.Parallel(2)(joblib.delayed(spill_frames)(value) for value in range(4))
    assert [np.asarray(clip).mean() for clip in clips] == [0, 1, 2, 3]


def test_files_give_identical_results_in_worker_processes(clip_directory, tmp_path, monkeypatch):
    sources = sorted(clip_directory.glob("*/*"))[::3]
    paths = [
        shutil.copy(source, tmp_path / f"{i}{source.suffix}") for i, source in enumerate(sources)
    ]
    y = [source.parent.name for source in sources]
    with monkeypatch.context() as patch:
        patch.setattr(reader, "_index_file", None)  # The parent neither indexes nor decodes.
        patch.setattr(reader, "decode_frames", None)
        actual = sv.make_two_stream(random_state=0, n_jobs=2).fit(paths, y)[:-1].transform(paths)
    expected = sv.make_two_stream(random_state=0).fit(paths, y)[:-1].transform(paths)
    np.testing.assert_array_equal(actual, expected)


def test_parallel_indexing_reports_all_unreadable_files(clip_directory, tmp_path):
    for name in "a.mp4", "b.mp4":
        (tmp_path / name).write_text(name)
    paths = [next(clip_directory.glob("*/*")), *(tmp_path / f"{name}.mp4" for name in "abc")]
    with pytest.raises(ValueError, match=r"3 clips cannot be used"):
        sv.FigureCrop(n_jobs=2).transform(paths)
