import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sklearn_vnmf import Clip, SpaceTimePatterns, TemporalEmbedding
from sklearn_vnmf.clips.joined import get_joined_clips
from sklearn_vnmf.clips.validation import as_clips
from sklearn_vnmf.features.row_rate import compute_max_row_rate, match_row_rate


def make_ramp(row_count, fps):
    return Clip(np.arange(row_count, dtype=np.float32)[:, None] * [1, -2], fps=fps)


@pytest.mark.parametrize(
    ("row_count", "fps", "expected_count"),
    [(10, 10, 25), (20, 10, 40), (60, 60, 25), (3, 240, 2), (2, 5, 10)],
)
def test_resampling_interpolates_linearly(row_count, fps, expected_count):
    resampled = match_row_rate(make_ramp(row_count, fps), 25, 40)
    centres = (np.arange(expected_count) + 0.5) * row_count / expected_count - 0.5
    expected = np.clip(centres, 0, row_count - 1)
    np.testing.assert_allclose(resampled, expected[:, None] * [1, -2], atol=1e-5)
    assert np.abs(resampled.frame_numbers - expected).max() <= 0.5


@pytest.mark.parametrize(
    ("row_count", "fps", "rate"),
    [(20, 25, 25), (20, 30, 25), (20, None, 10), (20, 10, None), (1, 5, 25), (90, 5, 25)],
)
def test_similar_unknown_and_long_sequences_are_unchanged(row_count, fps, rate):
    clip = make_ramp(row_count, fps)
    assert match_row_rate(clip, rate, 40) is clip


@pytest.mark.parametrize("is_bare_array", [False, True])
def test_streams_stay_aligned(is_bare_array):
    full = make_ramp(12, 10)
    half = full[::2] if is_bare_array else full.with_frames(full[::2], np.arange(0, 12, 2))
    (joined,) = as_clips([[full, half]], "sequence")
    resampled = match_row_rate(joined, 20, 40)
    assert list(map(len, get_joined_clips(resampled))) == [24, 12]
    values = np.asarray(resampled)
    np.testing.assert_allclose(values[:, 0], values[:, 2], atol=2)


def test_max_row_rate_ignores_unknown_rates():
    clips = [make_ramp(9, None), make_ramp(9, 10), make_ramp(9, 15), make_ramp(1, 60)]
    assert compute_max_row_rate(clips) == pytest.approx(15)
    assert compute_max_row_rate(clips[:1]) is None


@pytest.mark.parametrize(("train_fps", "test_fps"), [(24, 12), (12, 24)])
def test_embedding_separates_frequencies_at_another_frame_rate(train_fps, test_fps, rng):
    def make_oscillation(frequency, fps):
        phases = 2 * np.pi * frequency * np.arange(4 * fps) / fps + rng.uniform(0, 7)
        return Clip(1 + np.cos(phases[:, None] + np.arange(6)), fps=fps)

    frequencies = [1, 2] * 6  # One class at one rate has the same rows as the other at the other.
    embedding = TemporalEmbedding(order_weight=0, patterns=SpaceTimePatterns(8))
    model = make_pipeline(embedding, SVC())
    model.fit([make_oscillation(frequency, train_fps) for frequency in frequencies], frequencies)
    test_clips = [make_oscillation(frequency, test_fps) for frequency in frequencies]
    assert model.score(test_clips, frequencies) == 1
