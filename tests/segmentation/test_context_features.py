import numpy as np
import pytest
from sklearn.linear_model import Ridge

import sklearn_vnmf as sv
from sklearn_vnmf.segmentation import frame_features, kernel_ridge
from sklearn_vnmf.segmentation.context_features import ContextFeatures


def compute_naive_context(features, row, spans, rise_weight):
    statistics = [features[max(row - 1, 0) : row + 2].mean(0)]
    for span in spans:
        before = features[max(row - span, 0) : row].mean(0)
        after = features[row + 1 : row + span + 1].mean(0)
        statistics += [(after + before) / 2, rise_weight * (after - before) / 2]
    return [*statistics, features[max(row - 2 * spans[0], 0) : row + 2 * spans[0] + 1].std(0)]


@pytest.fixture
def context(rng):
    clips = [sv.Clip(rng.standard_normal((300, 2)).cumsum(0), fps=10)]
    return ContextFeatures(normalize="local").fit(clips).transform(clips)[0]


@pytest.mark.parametrize("row", [40, 150])
def test_far_view_matches_naive_statistics(context, row):
    (stream,) = context.streams
    smoothed = (stream[:-2] + stream[1:-1] + stream[2:]) / 3
    peaks = [0.5 * smoothed[start : start + 31].max(0) for start in (row - 31, row - 1)]
    expected = np.concatenate(compute_naive_context(stream, row, (3, 10, 30, 90), 2) + peaks)
    features, reliability = context.compute_features(
        context.views.index(((0,), None, True)), np.array([row])
    )
    np.testing.assert_allclose(features[0], expected, atol=1e-4)
    assert reliability == 1


def test_local_view_matches_naive_standardization(context):
    (stream,) = context.streams
    window = stream[60:241]
    variance = window.var(0).sum()
    standardized = (stream - window.mean(0)) / np.sqrt(variance + 0.2)
    expected = np.concatenate(compute_naive_context(standardized, 150, (3, 10), 1))
    features, reliability = context.compute_features(
        context.views.index(((0,), "local", False)), np.array([150])
    )
    np.testing.assert_allclose(features[0], expected, atol=1e-4)
    assert reliability == pytest.approx(variance / (variance + 0.2), rel=1e-3)


def test_sparse_steps_have_the_same_features_as_dense_ones(rng):
    clips = [sv.Clip(rng.standard_normal((1500, 50)).cumsum(0), fps=10)]
    (context,) = ContextFeatures(normalize="local").fit(clips).transform(clips)
    steps = np.array([0, 1, 181, 363, 364, 364, 900, 1499])
    for view_index in range(len(context.views)):
        dense, _ = context.compute_features(view_index, np.arange(1500))
        sparse, _ = context.compute_features(view_index, steps)
        np.testing.assert_allclose(sparse, dense[steps], atol=1e-4)


def test_bounds_give_context_of_excerpt(context):
    steps, bounds = np.arange(100, 140), np.tile([100, 140], (40, 1))
    bounded = [context.compute_features(i, steps, bounds)[0] for i in range(len(context.views))]
    context.streams = [context.streams[0][100:140]]
    context.edges, context.bounds = context.edges[:41], bounds - 100
    for view_index, features in enumerate(bounded):
        np.testing.assert_allclose(
            features, context.compute_features(view_index, steps - 100)[0], atol=1e-4
        )


def test_cooccurrences_match_naive_sums_and_are_mirror_invariant(rng):
    blocks, pairs = rng.random((1, 5, 4)), [1, 0, 3, 2]
    (roots,) = frame_features.compute_cooccurrences([blocks], [None])
    np.testing.assert_allclose(roots**2, (blocks[0].T @ blocks[0])[np.triu_indices(4)])
    original = frame_features.compute_cooccurrences([blocks], [pairs])
    np.testing.assert_allclose(
        frame_features.compute_cooccurrences([blocks[..., pairs]], [pairs]), original
    )


def test_held_out_coefficients_equal_ridge_without_that_fold(rng):
    rows, targets, folds = rng.random((60, 3)), rng.random((60, 2)), np.arange(60) % 2
    weights, penalty = rng.random(60), 0.5 * np.eye(3)
    coefficients = kernel_ridge.fit_ridge_with_folds(rows, targets, weights, folds, 2, penalty)
    for predicted, kept in zip(coefficients, [folds == 1, folds == 0, folds >= 0], strict=True):
        reference = Ridge(0.5, fit_intercept=False).fit(rows[kept], targets[kept], weights[kept])
        np.testing.assert_allclose(predicted, reference.coef_.T, atol=1e-3)


def test_column_that_hardly_varied_in_training_has_bounded_influence(rng):
    training = rng.standard_normal((200, 10)) * np.r_[1e-6, np.ones(9)]
    context_features = ContextFeatures().fit([sv.Clip(training, fps=10)])
    changed = training + np.r_[1, np.zeros(9)]
    contexts = context_features.transform([sv.Clip(training, fps=10), sv.Clip(changed, fps=10)])
    distances = np.linalg.norm(contexts[1].streams[0] - contexts[0].streams[0], axis=1)
    assert 0.5 < distances.min() <= distances.max() < 3
