import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_vnmf import SNNLDS
from sklearn_vnmf.decomposition.energy_terms import normalize_patterns


def make_cyclic_clips(seed, n_clips=6):
    """Return five poses, and noisy clips that cycle through them from random phases."""
    rng = np.random.default_rng(seed)
    poses = rng.random((5, 40)) * (rng.random((5, 40)) < 0.5)
    clips = [poses[(np.arange(30) + rng.integers(5)) % 5] for _ in range(n_clips)]
    return poses, [clip + 0.02 * rng.random(clip.shape) for clip in clips]


def make_rectified_sines(n_frames, period):
    phases = np.arange(n_frames)[:, None] / period + np.arange(6) / 6
    return np.maximum(np.sin(2 * np.pi * phases), 0)


def has_learned_cycle(model, poses):
    similarities = normalize_patterns(poses) @ model.components_.T
    pattern_indices = similarities.argmax(1)
    successors = model.transition_.argmax(0)[pattern_indices]
    has_patterns = similarities.max(1).min() > 0.95
    return has_patterns and np.array_equal(successors, np.roll(pattern_indices, -1))


def test_fit_recovers_planted_cycle():
    n_recovered = 0
    for seed in range(10):
        poses, clips = make_cyclic_clips(seed)
        n_recovered += has_learned_cycle(SNNLDS(5, random_state=seed).fit(clips), poses)
    assert n_recovered >= 9


def test_forecast_and_inverse_transform_reproduce_cycle():
    _, clips = make_cyclic_clips(0)
    model = SNNLDS(5, random_state=0).fit(clips)
    assert_allclose(model.forecast([clips[0][:20]], 3)[0, 0], clips[0][20:23], atol=0.15)
    assert_allclose(model.inverse_transform(model.transform(clips))[1, 0], clips[1], atol=0.1)


@pytest.mark.parametrize(("period", "noise"), [(25, 0), (25, 0.1), (7.3, 0), (60, 0.02)])
@pytest.mark.parametrize(("n_components", "seed"), [(12, 0), (12, 1), (12, 2), (6, 3), (50, 4)])
def test_forecast_is_bounded_and_keeps_period(period, noise, n_components, seed):
    cycle = make_rectified_sines(350, period)
    observed = np.clip(cycle[:300] + np.random.default_rng(seed).normal(0, noise, (300, 6)), 0, 1)
    model = SNNLDS(n_components, random_state=seed).fit([observed])
    forecast = model.forecast([observed], 3000)[0, 0]
    assert 0 <= forecast.min() <= forecast.max() <= 1
    assert np.corrcoef(forecast[:50].ravel(), cycle[300:].ravel())[0, 1] > 0.9 - noise
    steady_state = forecast[1000:] - forecast[1000:].mean(0)
    dominant_period = 2000 / np.abs(np.fft.rfft(steady_state[:, 0])).argmax()
    assert dominant_period == pytest.approx(period, rel=0.03)
    # The amplitude is estimated from one noisy frame.
    assert steady_state.std() > (0.75 - 2 * noise) * cycle.std()


def test_forecast_separates_two_periods():
    fast, slow = 5 * make_rectified_sines(140, 9), 5 * make_rectified_sines(140, 20)
    zeros = np.zeros((140, 6))
    clips = np.array([np.hstack([fast, zeros]), np.hstack([zeros, slow])])
    observed = list(clips[:, :120])
    forecasts = SNNLDS(16, random_state=0).fit(observed).forecast(observed, 20)
    assert np.abs(np.stack(list(forecasts[:, 0])) - clips[:, 120:]).mean() < 0.3


def test_forecast_continues_exponential_decay():
    decay = 0.9 ** np.arange(30)[:, None] * [1, 2]
    forecast = SNNLDS(2, random_state=0).fit([decay]).forecast([decay[:5]], 25)[0, 0]
    assert_allclose(forecast, decay[5:], atol=0.02)


def test_forecast_of_zeros_is_zero():
    zeros = np.zeros((140, 6))
    assert not SNNLDS(2).fit([zeros]).forecast([zeros], 3)[0, 0].any()


def test_partial_fit_learns_new_transitions():
    poses, clips = make_cyclic_clips(0)
    model = SNNLDS(5, random_state=0).partial_fit([np.tile(pose, (2, 1)) for pose in poses])
    assert not has_learned_cycle(model, poses)
    for clip in clips:
        model.partial_fit([clip])
    assert has_learned_cycle(model, poses)


def test_transitions_do_not_cross_clip_boundaries():
    constant_clips = [np.tile(pose, (3, 1)) for pose in np.eye(2)] * 20
    transition = SNNLDS(2, random_state=0).fit(constant_clips).transition_
    assert np.count_nonzero(transition) == np.count_nonzero(transition.diagonal()) == 2


def test_fit_warns_about_unwrapped_sequence():
    _, clips = make_cyclic_clips(0)
    with pytest.warns(UserWarning, match="Wrap a sequence"):
        SNNLDS(2).fit(clips[0])
