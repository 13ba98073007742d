import numpy as np
import pytest
from sklearn.base import clone

from sklearn_vnmf import Clip, SpaceTimePatterns, TemporalEmbedding
from sklearn_vnmf._utils.linalg import normalize_l2
from sklearn_vnmf.features import vlad
from sklearn_vnmf.features.neighbourhoods import make_offsets, sample_neighbourhoods
from sklearn_vnmf.plotting import PatternDisplay


def make_sequence(blocks):
    frames = blocks.reshape(len(blocks), -1).astype(np.float32)
    return Clip(frames).with_frames(
        frames, channels="responses", grid=blocks.shape[1:3], mirror_pairs=(1, 0)
    )


@pytest.fixture
def sequences(rng):
    return [make_sequence(blocks) for blocks in rng.random((6, 9, 3, 4, 2)) ** 2]


def test_neighbourhoods_match_naive_loops(rng):
    blocks = rng.random((5, 3, 4, 6), np.float32)
    offsets = make_offsets([2], 1)
    assert sorted(map(tuple, np.abs(offsets).tolist())) == sorted(
        [(0, 0, 0), *2 * [(2, 0, 0), (0, 1, 0), (0, 0, 1)]]
    )
    vectors, weights, positions = sample_neighbourhoods(np.split(blocks, [2], -1), offsets, 20)
    norms = np.linalg.norm(blocks, axis=-1)
    strongest = np.sort(norms, None)[-20:]
    np.testing.assert_allclose(np.sort(weights), strongest / strongest.mean(), rtol=1e-5)
    for vector, position in zip(vectors, positions, strict=True):
        neighbours = [blocks[*np.clip(position + offset, 0, (4, 2, 3))] for offset in offsets]
        np.testing.assert_allclose(vector, normalize_l2(np.concatenate(neighbours)), rtol=1e-5)


def test_patterns_recover_planted_directions(rng):
    directions = np.vstack([np.eye(3), -np.eye(3)])
    vectors = normalize_l2(directions.repeat(20, 0) + rng.normal(0, 0.05, (120, 3)), 1)
    patterns = vlad.learn_patterns(vectors, 6)
    assert patterns.min() >= 0
    np.testing.assert_allclose(patterns, np.eye(6), atol=0.05)
    assignments = vlad.compute_assignments(vectors, patterns)
    np.testing.assert_allclose(assignments, np.eye(6).repeat(20, 0), atol=1e-3)


def test_encoding_matches_naive_vlad(rng):
    vectors, activations, centroids = rng.random((30, 4)), rng.random((30, 6)), rng.random((6, 4))
    sums = np.array([activations[:, k] @ (vectors - centroids[k]) for k in range(6)])
    left, values, right = np.linalg.svd(sums / np.linalg.norm(sums, axis=1)[:, None] ** 0.5, False)
    expected = normalize_l2(left * np.sqrt(values) @ right).ravel()
    actual = vlad.encode_residuals(vectors, activations, centroids)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_encoding_detects_order_of_responses_at_any_position(rng):
    y, clips = np.arange(12) % 2, []
    for label in y:
        blocks = 0.05 * rng.random((10, 5, 5, 2))
        start, row, column = rng.integers(1, 4, 3)
        blocks[start : start + 4, row, column] += np.eye(2)[[label, label, 1 - label, 1 - label]]
        clips.append(make_sequence(blocks))
    stage = SpaceTimePatterns(lags=(1,), max_blocks=4, mirror=0)
    rows = stage.fit(clips[:6]).transform(clips)
    assert y[(rows[6:] @ rows[:6].T).argmax(1)].tolist() == y[6:].tolist()


@pytest.mark.parametrize("level", [0, 1])
def test_constant_clips_give_finite_rows(level, sequences):
    constant = [make_sequence(np.full((n_frames, 3, 4, 2), level)) for n_frames in (1, 5)]
    for training_clips in constant, sequences:
        rows = SpaceTimePatterns().fit(training_clips).transform(constant + sequences)
        assert np.isfinite(rows).all()


@pytest.mark.parametrize(
    "parameters",
    [
        {"pattern_weight": 0.2},
        {"patterns__n_components": 4},
        {"patterns__n_directions": 4},
        {"patterns__lags": ()},
        {"patterns__block_offset": 0},
        {"patterns__max_blocks": 50},
    ],
    ids=str,
)
def test_each_parameter_changes_the_embedding(parameters, sequences):
    embedding = TemporalEmbedding(patterns=SpaceTimePatterns())
    changed = clone(embedding).set_params(**parameters)
    assert (
        np.abs(embedding.fit_transform(sequences) - changed.fit_transform(sequences)).max() > 1e-3
    )


def test_embedding_without_weight_or_patterns_equals_default(sequences):
    expected = TemporalEmbedding().fit_transform(sequences)
    embedding = TemporalEmbedding(patterns=SpaceTimePatterns(), pattern_weight=0)
    for patterns in SpaceTimePatterns(), None:
        actual = embedding.set_params(patterns=patterns).fit(sequences).transform(sequences)
        np.testing.assert_allclose(actual, expected, atol=1e-4)


def test_embedding_stores_the_encodings_with_its_own_mirror_weight(sequences):
    embedding = TemporalEmbedding(patterns=SpaceTimePatterns(), mirror=0.4).fit(sequences)
    expected = SpaceTimePatterns(mirror=0.4).fit_transform(sequences)
    np.testing.assert_allclose(embedding.encodings_, expected, atol=1e-6)
    with pytest.raises(ValueError, match="from_examples"):
        PatternDisplay.from_estimator(embedding.patterns_)
