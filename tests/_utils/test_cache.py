import os
import shutil
import subprocess
import sys
from collections import Counter

import joblib
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline

import sklearn_vnmf as sv
from sklearn_vnmf._utils import cache
from sklearn_vnmf._video import reader
from sklearn_vnmf.datasets import load_video_folder
from sklearn_vnmf.flow import pyramid
from tests.helpers import make_panning_video, use_dask_backend, write_video

EXTRACTION_SCRIPT = """
import os, signal, sys
import joblib, numpy as np, sklearn_vnmf as sv
from sklearn.pipeline import make_pipeline
memory, path, crash_at_write = sys.argv[1:]
writes, dump = [], joblib.numpy_pickle.dump

def dump_then_crash(value, file, **options):
    dump(value, file, **options)
    writes.append(file)
    if len(writes) == int(crash_at_write):
        file.truncate(file.tell() // 2)
        os._exit(9)

joblib.numpy_pickle.dump = dump_then_crash
stages = sv.FigureCrop(16, memory=memory), sv.OpticalFlowVNMF(memory=memory)
X = make_pipeline(*stages, sv.ComplexCellPooling(memory=memory)).fit_transform([path])
print(joblib.hash(np.array(X[0, 0])))
"""


def make_stream(memory):
    return make_pipeline(
        sv.FigureCrop(24, memory=memory),
        sv.OpticalFlowVNMF(memory=memory),
        sv.VNMFPatterns(3, 5, random_state=0, memory=memory),
        sv.ComplexCellPooling(memory=memory),
    )


def assert_matches_uncached(model, train, test):
    uncached = clone(model).set_params(**{k: None for k in model.get_params() if "__memory" in k})
    actual, expected = (pipeline.fit(train).transform(test)[0, 0] for pipeline in (model, uncached))
    np.testing.assert_array_equal(actual, expected)
    return actual


def make_video(shift):
    return (255 * make_panning_video(shift, 4)).astype(np.uint8)


def load_two_subjects(directory):
    paths, y, groups = load_video_folder(directory, "^[^_]+")
    indices = np.flatnonzero(np.isin(groups, ["p0", "p1"]))
    return [paths[index] for index in indices], y[indices], groups[indices]


@pytest.mark.slow
def test_search_decodes_and_computes_flow_once_per_clip(clip_directory, tmp_path, monkeypatch):
    paths, y, groups = load_two_subjects(clip_directory)
    decode_counts, pair_counts, decode, solve = (
        Counter(),
        [],
        reader.decode_frames,
        pyramid.solve_pyramid,
    )

    def count_decode_calls(file, *arguments, **options):
        decode_counts[file[0]] += 1
        return decode(file, *arguments, **options)

    def count_solved_pairs(frames, *arguments):
        pair_counts.append(len(frames) * (frames.shape[2:] == (64, 64)))
        return solve(frames, *arguments)

    monkeypatch.setattr(reader, "decode_frames", count_decode_calls)
    monkeypatch.setattr(pyramid, "solve_pyramid", count_solved_pairs)
    grid = {"streams__motion__patterns__n_components": [4, 6]}
    model = sv.make_two_stream(memory=tmp_path, random_state=0)
    GridSearchCV(model, grid, cv=LeaveOneGroupOut()).fit(paths, y, groups=groups)
    assert decode_counts == dict.fromkeys(paths, 1)
    assert sum(pair_counts) == len(paths) * 23


def test_cache_detects_replaced_file_with_same_size_and_mtime(tmp_path):
    model, path, results = make_stream(tmp_path / "cache"), tmp_path / "a.avi", []
    clip = sv.Clip(path)
    for shift in (1, 0), (0, 1):
        write_video(path, make_video(shift), "rawvideo", pix_fmt="gray")
        os.utime(path, (1, 1))
        results.append(assert_matches_uncached(model, [clip], [clip]))
    assert not np.allclose(*results)


def test_cache_detects_changed_arrays_parameters_and_training_clips(tmp_path):
    model, clip = make_stream(tmp_path), make_video((1, 0))
    results = [assert_matches_uncached(model, [clip], [clip])]
    results.append(assert_matches_uncached(model, [make_video((1, 1))], [clip]))
    clip[1] = clip[0]
    for change in [
        {},
        {"figurecrop__size": 20},
        {"opticalflowvnmf__preset": "fast"},
        {"vnmfpatterns__random_state": 1},
        {"complexcellpooling__pooling": "max"},
        {"vnmfpatterns__response": "sparse"},
    ]:
        results.append(assert_matches_uncached(model.set_params(**change), [clip], [clip]))
    assert len({result.tobytes() for result in results}) == len(results)


def test_stages_support_pipeline_memory(tmp_path):
    clips = [make_video((1, 0))]
    expected = make_stream(None).fit_transform(clips)[0, 0]
    for _ in range(2):
        actual = make_stream(None).set_params(memory=str(tmp_path)).fit_transform(clips)[0, 0]
        np.testing.assert_array_equal(actual, expected)


def test_embedding_cache_depends_on_labels_and_weights(tmp_path, rng):
    clips = list(rng.random((6, 5, 3)))
    for y, weight in ("aaabbb", 1), ("ababab", 1), ("ababab", 2):
        cached, uncached = (
            sv.TemporalEmbedding(order_weight=weight, memory=m).fit(clips, list(y))
            for m in (tmp_path, None)
        )
        np.testing.assert_array_equal(cached.transform(clips), uncached.transform(clips))


@pytest.mark.parametrize("corruption", ["middle", "start", "truncated"])
def test_cache_silently_recomputes_corrupt_entries(corruption, tmp_path, capfd, caplog):
    model, clips = make_stream(tmp_path), [make_video((1, 0))]
    expected = assert_matches_uncached(model, clips, clips)
    for path in tmp_path.rglob("output.pkl"):
        data = bytearray(path.read_bytes())
        start = len(data) // 2 if corruption != "start" else 0
        data[start : start + 64] = bytes(64)
        path.write_bytes(data[:start] if corruption == "truncated" else data)
    np.testing.assert_array_equal(model.fit(clips).transform(clips)[0, 0], expected)
    assert (*capfd.readouterr(), caplog.text) == ("", "", "")


def test_source_hash_covers_package_wherever_cache_module_is(tmp_path, monkeypatch):
    monkeypatch.setattr(sv, "__path__", [str(tmp_path)])
    (tmp_path / "a/b").mkdir(parents=True)
    digests = set()
    for name in "first.py", "a/second.py", "a/b/third.py":
        (tmp_path / name).write_text("pass")
        digests.add(cache._hash_package_source.__wrapped__())
    assert len(digests) == 3


def test_cache_reports_full_disk(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(OSError, match=r"disk of the cache .* is full"):
        make_stream(tmp_path).fit([make_video((1, 0))])


@pytest.mark.slow
@pytest.mark.parametrize("crash_at_write", [1, 3])
def test_cache_supports_crashed_and_concurrent_writers(crash_at_write, tmp_path):
    path = write_video(tmp_path / "a.mkv", make_video((1, 0)))
    command = [sys.executable, "-c", EXTRACTION_SCRIPT, tmp_path / "cache", path]
    assert subprocess.run([*command, str(crash_at_write)]).returncode == 9
    processes = [
        subprocess.Popen([*command, "0"], stdout=subprocess.PIPE, text=True) for _ in range(2)
    ]
    uncached = make_pipeline(sv.FigureCrop(16), sv.OpticalFlowVNMF(), sv.ComplexCellPooling())
    expected = joblib.hash(np.array(uncached.fit_transform([path])[0, 0]))
    assert [process.communicate()[0].strip() for process in processes] == [expected] * 2


@pytest.mark.slow
@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_dask_cluster_matches_serial_result(clip_directory, tmp_path):
    paths, y, groups = load_two_subjects(clip_directory)

    def run_search(memory, n_jobs):
        model = sv.make_two_stream(random_state=0, memory=memory)
        search = GridSearchCV(
            model, {"svc__C": [1, 30]}, cv=LeaveOneGroupOut(), n_jobs=n_jobs, refit=False
        )
        scores = search.fit(paths, y, groups=groups).cv_results_["mean_test_score"]
        cells = sv.make_two_stream(random_state=0, n_jobs=n_jobs)[:2].fit_transform(paths[:3])
        return scores, np.hstack([np.concatenate(column) for column in cells.T])

    with use_dask_backend():
        distributed_results = run_search(tmp_path / "shared", -1)
    for actual, expected in zip(
        distributed_results, run_search(tmp_path / "serial", None), strict=True
    ):
        np.testing.assert_array_equal(actual, expected)
