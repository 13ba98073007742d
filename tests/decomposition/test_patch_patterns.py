import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA

from sklearn_vnmf import PatchPatterns
from sklearn_vnmf.datasets import make_bars
from sklearn_vnmf.decomposition.energy_terms import split_signs
from tests.decomposition import naive
from tests.helpers import fit_transform_clip


@pytest.mark.parametrize("estimator", [None, PCA(5)])
def test_transform_correlates_with_components(estimator):
    fields, _ = make_bars(6, size=12)
    model = PatchPatterns(estimator, 5, n_patches=200, random_state=0)
    responses = fit_transform_clip(model, fields)
    expected = naive.correlate_field(split_signs(fields[0]), model.components_) / model.scale_
    assert_allclose(responses[0], expected, atol=1e-5)
    assert (model.components_.min() < 0) == (estimator is not None)
