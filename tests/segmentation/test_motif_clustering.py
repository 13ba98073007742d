import numpy as np
import pytest
from sklearn.metrics import normalized_mutual_info_score

import sklearn_vnmf as sv
from sklearn_vnmf import MotifClustering
from sklearn_vnmf.segmentation import motif_embedding, motif_features
from sklearn_vnmf.segmentation.context_features import ContextFeatures
from sklearn_vnmf.timelines.segments import as_timeline
from tests.segmentation.planted import make_planted_sequence

SECONDS = 60
TIMES = (np.arange(10 * SECONDS) + 0.5) / 10


def make_dense_timeline(seed):
    rng = np.random.default_rng(seed)
    edges = np.cumsum([0, *rng.uniform(2, 5, SECONDS)])
    labels = np.cumsum(rng.integers(1, 4, SECONDS)) % 4
    bouts = zip(edges, edges[1:], labels, strict=False)
    return [(start, end, "abcd"[label]) for start, end, label in bouts if start < SECONDS]


def make_individual(seed):
    """Return the planted behaviours, and features that are constant for the individual."""
    behaviours = np.asarray(make_planted_sequence(make_dense_timeline(seed), SECONDS, seed))
    appearance = np.random.default_rng(seed).normal(size=4) + 0.3 * behaviours[::-1, :1]
    return sv.Clip(np.hstack([behaviours, appearance]), fps=10)


def sample_labels(timelines):
    labels = []
    for timeline in map(as_timeline, timelines):
        indices = np.searchsorted([segment.start for segment in timeline], TIMES) - 1
        labels += [str(timeline[index].label) for index in indices]
    return np.array(labels)


def set_subject_count(clip, counts):
    return clip.with_frames(np.asarray(clip), subject_count=counts)


@pytest.fixture(scope="module")
def recordings():
    return [make_individual(seed) for seed in range(8)]


@pytest.fixture(scope="module")
def clustering(recordings):
    return MotifClustering(4, random_state=0).fit(recordings[:6])


def test_motifs_are_behaviours_and_not_individuals(clustering, recordings):
    motifs = sample_labels(clustering.predict(recordings))
    behaviours = sample_labels(map(make_dense_timeline, range(8)))
    held_out = slice(6 * len(TIMES), None)
    assert normalized_mutual_info_score(behaviours, motifs) > 0.7
    assert normalized_mutual_info_score(behaviours[held_out], motifs[held_out]) > 0.7
    assert normalized_mutual_info_score(np.repeat(range(8), len(TIMES)), motifs) < 0.05


def test_motifs_are_numbered_by_frequency(clustering, recordings):
    labels, counts = np.unique(
        sample_labels(clustering.predict(recordings[:6])), return_counts=True
    )
    assert labels.tolist() == clustering.classes_.tolist() == [f"motif 0{i}" for i in range(1, 5)]
    assert counts[0] > counts[-1]


def test_single_recording_has_motifs():
    timelines = [make_dense_timeline(seed) for seed in range(3)]
    parts = [make_planted_sequence(timelines[seed], SECONDS, seed) for seed in range(3)]
    clustering = MotifClustering(4, random_state=0).fit([sv.Clip(np.vstack(parts), fps=10)])
    motifs = sample_labels(clustering.predict(parts))
    assert normalized_mutual_info_score(sample_labels(timelines), motifs) > 0.7


def test_motif_does_not_depend_on_distant_frames(clustering, recordings):
    rest = np.repeat(recordings[7][-1:], 6000, 0)
    extended = sv.Clip(np.vstack([recordings[7], rest]), fps=10)
    labels = sample_labels(clustering.predict([recordings[7], extended])).reshape(2, -1)
    np.testing.assert_array_equal(*labels[:, TIMES < SECONDS - 12])


def test_empty_and_blank_time_is_no_motif(recordings):
    counts = np.ones(len(TIMES))
    counts[100:200], counts[300:400] = 0, np.nan
    clips = [set_subject_count(clip, counts) for clip in recordings[:2]]
    clustering = MotifClustering(4, random_state=0).fit(clips)
    with pytest.warns(UserWarning, match="blank"):
        timelines = clustering.predict(clips[:1])
    labels = sample_labels(timelines)
    assert set(labels[106:194]) == {"None"}
    assert set(labels[300:400]) == {sv.UNSCORED}
    assert set(labels[counts == 1]) == set(clustering.classes_)
    starts, ends, *_ = zip(*timelines[0], strict=True)
    assert (*starts, SECONDS) == (0, *ends)


def test_fit_requires_a_subject(recordings):
    with pytest.raises(ValueError, match="No subject is in view"):
        MotifClustering().fit([set_subject_count(recordings[0], np.zeros(len(TIMES)))])


def test_constant_recording_has_one_motif():
    (timeline,) = MotifClustering().fit_predict([sv.Clip(np.ones((50, 3)), fps=10)])
    assert [segment[:3] for segment in timeline] == [(0, 5, "motif 01")]


def test_invalid_arguments_are_rejected(recordings):
    with pytest.raises(ValueError, match="n_motifs=201 exceeds"):
        MotifClustering(201).fit(recordings)
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        MotifClustering().fit(recordings, groups=["a", "b"])


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [([100], [20] * 5), ([10] * 10, [10] * 10), ([80, 20], [20] * 5), ([1] * 64, [2] * 32)],
)
def test_blocks_divide_large_groups_and_join_small_ones(sizes, expected):
    blocks = motif_embedding.assign_blocks(np.repeat(range(len(sizes)), sizes))
    np.testing.assert_array_equal(blocks, np.repeat(range(len(expected)), expected))


def test_cross_block_neighbours_match_naive_search(rng):
    features, blocks = rng.normal(size=(60, 5)), rng.permutation(60) % 6
    directions = features / np.linalg.norm(features, axis=1, keepdims=True)
    neighbours = motif_embedding.find_cross_block_neighbours(features, blocks)
    for row, direction in enumerate(directions):
        nearest_by_block = {}
        for other in np.argsort(-directions @ direction):
            nearest_by_block.setdefault(blocks[other], other)
        del nearest_by_block[blocks[row]]
        assert neighbours[row].tolist() == list(nearest_by_block.values())[:3]


def test_sample_is_bounded_and_favours_movement_over_rest(rng):
    amplitudes = np.repeat([0.01, 1], [45_000, 5000])
    clips = [sv.Clip((amplitudes * rng.normal(size=50_000))[:, None], fps=10)]
    mask = np.arange(50_000) < 49_000
    (steps,) = motif_features.sample_steps(ContextFeatures().fit(clips).transform(clips), [mask])
    assert len(steps) <= 4000
    assert mask[steps].all()
    assert np.mean(steps >= 45_000) > 0.8


def test_rise_statistics_are_those_that_time_reversal_negates(rng):
    frames = rng.normal(size=(201, 1))
    clips = [sv.Clip(frames, fps=10), sv.Clip(frames[::-1], fps=10)]
    contexts = ContextFeatures().fit(clips).transform(clips)
    forward, backward = (
        motif_features._compute_far_view(c, 0, np.array([100]))[0] for c in contexts
    )
    assert len(forward) == len(motif_features._WINDOW_SECONDS)
    is_negated = np.isclose(forward, -backward, atol=1e-5)
    assert np.flatnonzero(is_negated).tolist() == motif_features._RISE_STATISTICS
