import numpy as np
import pytest
from sklearn.pipeline import FeatureUnion, make_pipeline

import sklearn_vnmf as sv
from sklearn_vnmf.datasets import make_recordings
from sklearn_vnmf.segmentation import stream_pca
from sklearn_vnmf.segmentation.excerpt_sampling import sample_excerpts


def test_chunked_transform_equals_single_pass(monkeypatch):
    motion = sv.OpticalFlowVNMF("fast"), sv.OrientationHistogram()
    form = sv.SpatialDerivatives(), sv.OrientationHistogram()
    streams = [make_pipeline(*s, sv.ComplexCellPooling(3, normalize=False)) for s in (motion, form)]
    X = make_recordings(1, seconds=10, frame_shape=(24, 32))[0]
    stage = sv.StreamPCA(FeatureUnion(list(zip("ab", streams, strict=True))), 5)
    expected = stage.fit_transform(X)
    monkeypatch.setattr(stream_pca, "_CHUNK_FRAMES", 37)
    assert expected.shape == (1, 3)
    for chunked, whole in zip(stage.transform(X)[0], expected[0], strict=True):
        np.testing.assert_allclose(chunked, whole, atol=1e-4)


def test_fit_ignores_labels_and_transform_ignores_other_frames(rng):
    frames = rng.random((2500, 6))
    stage = sv.StreamPCA(n_components=3).fit([frames], [[(0, 1, "a")]])
    relabelled = sv.StreamPCA(n_components=3).fit([frames], [[(50, 51, "a")]])
    assert stage._cache_key == relabelled._cache_key
    excerpt, extended = stage.transform([frames[:20], np.vstack([frames[:20], 9 * frames])])[:, 0]
    np.testing.assert_allclose(extended[:20], excerpt, atol=1e-6)


def test_sample_excerpts_covers_rare_movement(rng):
    frames = 0.01 * rng.standard_normal((20_000, 32))
    frames[7010:7020, :4] += rng.standard_normal((10, 4))
    excerpts = sample_excerpts([sv.Clip(frames)])
    assert len(excerpts) <= 120
    assert (0, 7008, 7024) in excerpts


def make_pattern_streams(random_state):
    patterns = sv.VNMFPatterns(2, tol=1, random_state=random_state)
    return make_pipeline(sv.SpatialDerivatives(), patterns, sv.ComplexCellPooling(2))


@pytest.mark.parametrize(("random_state", "expected_fit_count"), [(0, 2), (None, 3)])
def test_fit_is_cached_if_seeded(random_state, expected_fit_count, rng, tmp_path, monkeypatch):
    fitted_clips = []

    def record_fit(clips):
        fitted_clips.append(clips)
        return sample_excerpts(clips)

    monkeypatch.setattr(stream_pca, "sample_excerpts", record_fit)
    X = [sv.Clip(rng.random((20, 12, 12)))]
    first, second, _ = (
        sv.StreamPCA(make_pattern_streams(random_state), 3, memory=tmp_path).fit(clips)
        for clips in (X, X, [sv.Clip(X[0], stop=19)])
    )
    assert len(fitted_clips) == expected_fit_count
    assert (first._cache_key == second._cache_key) == (random_state is not None)


def test_streams_that_cannot_be_pickled_are_fitted_without_cache(rng, tmp_path):
    streams = make_pipeline(sv.FrameFunction(lambda frame: frame**2), sv.ComplexCellPooling(2))
    cells = sv.StreamPCA(streams, 3, memory=tmp_path).fit_transform([rng.random((9, 8, 8, 2))])
    assert cells[0, 0].shape == (9, 3)


def test_result_does_not_depend_on_worker_count(rng):
    X = [rng.random((length, 6)) for length in (1200, 30, 500)]
    expected, actual = (
        sv.StreamPCA(n_components=3, normalize="recording", n_jobs=n_jobs).fit_transform(X)
        for n_jobs in (None, 3)
    )
    for actual_cell, expected_cell in zip(actual[:, 0], expected[:, 0], strict=True):
        np.testing.assert_array_equal(actual_cell, expected_cell)
