import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits
from sklearn.decomposition import NMF

from sklearn_vnmf import SparseNMF


def test_fit_matches_nmf_without_penalties_and_is_sparser_with_them():
    X = load_digits().data[:400]
    unpenalized = SparseNMF(8, sparsity=0, random_state=0).fit(X)
    activations = unpenalized.transform(X)
    error = np.linalg.norm(X - activations @ unpenalized.components_)
    assert error < 1.01 * NMF(8, max_iter=2000, random_state=0).fit(X).reconstruction_err_
    for penalty in {"sparsity": 0.5}, {"sparsity": 0, "inhibition": 1.0}:
        sparse_activations = SparseNMF(8, random_state=0, **penalty).fit_transform(X)
        assert np.count_nonzero(sparse_activations) < np.count_nonzero(activations)
    sparse_patterns = SparseNMF(8, pattern_sparsity=5, random_state=0).fit(X).components_
    assert np.count_nonzero(sparse_patterns) < np.count_nonzero(unpenalized.components_)


@pytest.mark.parametrize("signs", ["strict", "weak"])
@pytest.mark.parametrize(("channels_in", "n_components"), [("patterns", 4), ("activations", 1)])
def test_inverse_transform_reconstructs_signed_vectors(signs, channels_in, n_components, rng):
    X = (rng.normal(size=(60, 1, 2)) * rng.random((7, 1))).reshape(60, 14)
    options = {"signs": signs, "channels_in": channels_in, "n_channels": 2}
    model = SparseNMF(n_components, sparsity=1e-3, random_state=0, **options)
    activations = model.fit_transform(X)
    assert activations.shape == (60, 4)
    assert activations.min() >= 0
    assert_allclose(model.inverse_transform(activations), X, atol=0.03)


def test_vector_activations_require_n_channels_to_divide_features(rng):
    with pytest.raises(ValueError, match="n_channels must divide the 4 features per frame, got 3"):
        SparseNMF(channels_in="activations", n_channels=3).fit(rng.random((5, 4)))
