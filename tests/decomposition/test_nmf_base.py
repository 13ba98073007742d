import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning

from sklearn_vnmf import SNNLDS, SparseNMF
from sklearn_vnmf.decomposition import nmf_solver


@pytest.mark.parametrize("estimator_class", [SparseNMF, SNNLDS])
def test_fit_and_transform_warn_without_convergence(estimator_class, monkeypatch):
    clips = [load_digits().data[:100]]
    with pytest.warns(ConvergenceWarning, match="max_iter=12"):
        estimator_class(8, max_iter=12, random_state=0).fit(clips)
    model = estimator_class(8, max_iter=12, tol=0, random_state=0).fit(clips)
    monkeypatch.setattr(nmf_solver, "_MAX_FINAL_SWEEPS", 2)
    with pytest.warns(ConvergenceWarning, match=r"activations .* did not converge"):
        model.transform(clips)


@pytest.mark.parametrize("model", [SparseNMF(), SparseNMF(sparsity=0), SNNLDS()])
def test_fit_converges_with_default_max_iter(model, rng):
    for X in load_wine().data, load_digits().data[:200], rng.random((20, 3)):
        model.set_params(random_state=0).fit_transform([X])
        assert model.n_iter_ < model.max_iter
