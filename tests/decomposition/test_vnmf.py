import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import signal

from sklearn_vnmf import VNMFPatterns
from sklearn_vnmf.datasets import make_bars
from sklearn_vnmf.decomposition.energy_terms import merge_signs, normalize_patterns, split_signs


def compute_recovery_score(planted_patterns, learned_patterns):
    """Return the minimum over the planted patterns of the best correlation at any shift."""

    def compute_max_correlation(planted, learned):
        channels = range(planted.shape[2])
        return sum(signal.correlate2d(learned[..., c], planted[..., c]) for c in channels).max()

    return min(
        max(compute_max_correlation(planted, learned) for learned in learned_patterns)
        for planted in normalize_patterns(planted_patterns)
    )


def test_fit_recovers_planted_bars():
    n_recovered = 0
    for seed in range(10):
        fields, bars = make_bars(random_state=seed)
        model = VNMFPatterns(4, 9, inhibition=0.5, random_state=seed).fit([fields])
        n_recovered += compute_recovery_score(split_signs(bars), model.components_) > 0.95
    assert n_recovered >= 9
    assert model.components_.min() >= 0
    assert_allclose(np.linalg.norm(model.components_.reshape(4, -1), axis=1), 1, atol=1e-5)


@pytest.mark.parametrize(("signs", "opposition"), [("weak", 0), ("weak", 1), ("signed", 0)])
def test_sign_variants_recover_bars_and_reconstruct_flow(signs, opposition):
    fields, bars = make_bars()
    fields = 3 * fields
    model = VNMFPatterns(
        4, 9, inhibition=0.5, response="sparse", signs=signs, opposition=opposition, random_state=0
    )
    activations = model.fit_transform([fields])
    patterns = model.components_ if signs == "signed" else merge_signs(model.components_)
    assert compute_recovery_score(bars, patterns) > 0.95
    reconstruction = np.asarray(model.inverse_transform(activations)[0, 0])
    assert np.linalg.norm(reconstruction - fields) < 0.15 * np.linalg.norm(fields)


def test_mirror_pair_recovers_both_orientations(rng):
    triangle = np.tril(np.ones((4, 4)))[..., None]
    orientations = np.array([triangle, triangle[:, ::-1]])
    frames = np.zeros((24, 14, 14, 1))
    for t, (y, x) in enumerate(rng.integers(1, 9, (24, 2))):
        frames[t, y : y + 4, x : x + 4] = orientations[t % 2]
    model = VNMFPatterns(2, 7, mirror=True, random_state=0).fit([frames])
    assert compute_recovery_score(orientations, model.components_) > 0.98


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_partial_fit_decreases_energy_and_keeps_scale(rng):
    fields, _ = make_bars()
    model = VNMFPatterns(init=rng.random((6, 9, 9, 4)), max_iter=1, random_state=0)
    initial_scale = model.partial_fit([fields[:8]]).scale_
    for chunk in np.split(fields, 2):
        model.partial_fit([chunk])
    energies = sum(model.energy_.values())
    assert set(model.energy_) == {"reconstruction", "sparsity", "inhibition"}
    assert (model.scale_, len(energies)) == (initial_scale, model.n_iter_)
    assert energies[-4:].mean() < 0.5 * energies[0]


def test_competitive_response_rejects_oversized_patterns(rng):
    with pytest.raises(ValueError, match=r"got 4097\. Decrease pattern_size"):
        VNMFPatterns(2, (1, 4097), response="competitive").fit([rng.random((1, 1, 20, 1))])


@pytest.mark.parametrize("side", [7, 8])
def test_inverse_transform_of_flat_input_uses_binned_shape(side, rng):
    clips = rng.random((2, 4, side, side))
    model = VNMFPatterns(2, 3, binning=2, frame_shape=(side, side), random_state=0)
    activations = model.fit_transform(clips.reshape(2, -1))
    expected = model.inverse_transform(list(activations.reshape(2, 4, 4, 4, 2)))
    expected_rows = [np.asarray(cell).ravel() for cell in expected[:, 0]]
    assert_allclose(model.inverse_transform(activations), expected_rows)
