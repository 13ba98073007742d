import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sklearn_vnmf import (
    Clip,
    ComplexCellPooling,
    SpaceTimePatterns,
    SpatialDerivatives,
    TemporalEmbedding,
    VNMFPatterns,
)
from sklearn_vnmf.decomposition.mirror_symmetry import blend_with_mirror
from tests.helpers import fit_transform_clip, make_texture


@pytest.mark.parametrize("options", [{}, {"max_references": 8}])
@pytest.mark.parametrize("width", [5, 300])
def test_embedding_separates_classes_that_differ_only_in_order(options, width, rng):
    poses, y = rng.random((3, width)) ** 4, np.arange(30) % 2
    orders = [np.repeat([label, 1 - label, 2], rng.integers(3, 9, 3)) for label in y]
    clips = [poses[order] + 0.02 * rng.random((len(order), width)) for order in orders]
    model = make_pipeline(TemporalEmbedding(**options), SVC()).fit(clips[:20], y[:20])
    assert model.score(clips[20:], y[20:]) == 1
    assert len(model[0].trajectories_) == options.get("max_references", 20)


def test_embedding_is_independent_of_n_jobs(rng):
    clips, y = list(rng.random((150, 6, 5))), np.arange(150) % 3  # Several batches of queries.
    serial, parallel = (
        TemporalEmbedding(patterns=SpaceTimePatterns(4), n_jobs=n_jobs).fit_transform(clips, y)
        for n_jobs in (None, 3)
    )
    np.testing.assert_array_equal(parallel, serial)


@pytest.mark.parametrize("parameters", [{"lags": (1, 2, 4, 8)}, {"n_slots": 20}])
def test_parameter_change_after_fit_is_an_error(parameters, rng):
    clips = list(rng.random((4, 9, 5)))
    embedding = TemporalEmbedding().fit(clips).set_params(**parameters)
    with pytest.raises(ValueError, match="Call fit after changing"):
        embedding.transform(clips)


def test_auto_order_weight_is_high_only_for_aligned_trajectories(rng):
    def fit_order_weight(spread):
        phases = np.linspace(0, 6, 30)[:, None] + rng.uniform(0, spread, (20, 1, 1))
        return TemporalEmbedding().fit(list(1 + np.cos(phases + np.arange(4)))).order_weight_

    assert fit_order_weight(2 * np.pi) < 1 < 5 < fit_order_weight(0.3)


@pytest.mark.parametrize("n_components", [4, 5])
def test_mirror_blending_matches_features_of_flipped_clip(n_components):
    video = np.array([make_texture((16, 16), seed) for seed in range(3)])
    patterns = VNMFPatterns(n_components, 5, mirror=True, random_state=0)
    stream = make_pipeline(SpatialDerivatives(), patterns, ComplexCellPooling(3, threshold=0))
    roots = fit_transform_clip(stream, video).reshape(3, 3, 3, n_components)
    cell = stream.transform([video[:, :, ::-1]])[0, 0]
    np.testing.assert_allclose(
        blend_with_mirror(roots, cell.description.mirror_pairs, 1),
        cell.reshape(roots.shape),
        atol=1e-4,
    )


@pytest.mark.parametrize("is_network_informative", [False, True])
def test_informative_stream_receives_the_weight(is_network_informative, rng):
    y = np.arange(40) % 2
    noise, informative = rng.random((2, 40, 6, 8))
    informative[y == 1, :, :4] += 2
    pattern_frames, network_frames = (
        (noise, informative) if is_network_informative else (informative, noise)
    )
    network_frames = network_frames / np.linalg.norm(network_frames, axis=2).max()
    X = np.empty((40, 2), object)
    for row, patterns, pretrained in zip(X, pattern_frames, network_frames, strict=True):
        row[0], row[1] = Clip(patterns), Clip(pretrained, channels="embedding")
    embedding = TemporalEmbedding()
    rows = embedding.fit_transform(X, y)
    _, axes, weight = embedding.network_
    assert weight == pytest.approx(float(is_network_informative), abs=0.05)
    np.testing.assert_allclose(np.sum(rows[:, -axes.shape[1] :] ** 2, 1), weight, rtol=1e-3)
    assert TemporalEmbedding().fit(X).network_[2] == pytest.approx(0.5)
