"""Each parameter that is documented as ignored leaves the result bit-identical."""

import numpy as np
import pytest
from numpy.testing import assert_equal
from sklearn.base import clone

from sklearn_vnmf import SNNLDS, SparseNMF, VNMFPatterns
from sklearn_vnmf.datasets import make_bars

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:SNNLDS sees no transition"
)

_rng = np.random.default_rng(0)
FLOW = [make_bars(6, size=12)[0]]
VIDEO = [_rng.random((4, 10, 10))]
SEQUENCES = list(_rng.random((3, 9, 8), np.float32))
SINGLE_FRAMES = [sequence[:1] for sequence in SEQUENCES]
INIT = _rng.random((2, 3, 3, 4))
WEIGHTS = {"sparsity": 5.0, "inhibition": 50.0, "opposition": 5.0}
SHAPE = {"n_components": 7, "pattern_size": 100}
CASES = [
    (VNMFPatterns(2, 3), FLOW, {"tol": 0.9, "competition": 0.9}),
    (VNMFPatterns(2, 3, response="competitive"), FLOW, {"tol": 0.9}),
    (VNMFPatterns(2, 3, response="refined"), FLOW, {"tol": 0.9, "competition": 0.9}),
    (VNMFPatterns(2, 3, response="sparse"), VIDEO, {"opposition": 5.0, "competition": 0.9}),
    (VNMFPatterns(2, 3, response="sparse", signs="signed"), FLOW, {"inhibition": 50.0}),
    (VNMFPatterns(2, 3, response="sparse", signs="signed"), FLOW, {"opposition": 5.0}),
    (VNMFPatterns(2, 3, response="sparse", solver="mu", max_iter=2), VIDEO, {"tol": 0.9}),
    (VNMFPatterns(init=INIT), FLOW, SHAPE),
    (VNMFPatterns(init=INIT, mirror=True, response="competitive"), FLOW, SHAPE),
    (VNMFPatterns(init=INIT, solver="mu", max_iter=2), FLOW, SHAPE),
    (VNMFPatterns(init=INIT, max_iter=0), FLOW, WEIGHTS | {"batch_size": 1}),
    (VNMFPatterns(init=INIT, max_iter=0, response="competitive"), FLOW, WEIGHTS),
    (SparseNMF(1), SEQUENCES, {"inhibition": 1e6}),
    (SparseNMF(1, signs="weak"), SEQUENCES, {"inhibition": 1e6}),
    (SparseNMF(3), SEQUENCES, {"opposition": 5.0, "channels_in": "activations"}),
    (SparseNMF(3), SEQUENCES, {"n_channels": 2}),
    (SparseNMF(3), SEQUENCES, {"n_channels": 3}),
    (SparseNMF(3, signs="strict"), SEQUENCES, {"n_channels": 3}),
    (SNNLDS(1), SEQUENCES, {"inhibition": 1e6}),
    (SNNLDS(3, transition_weight=0), SEQUENCES, {"transition_sparsity": 5.0}),
    (SNNLDS(3), SINGLE_FRAMES, {"transition_weight": 5.0, "transition_sparsity": 5.0}),
]


def compute_results(model, clips):
    """Return the patterns, energies and output after ``fit`` and, if defined, ``partial_fit``."""
    model.fit(clips)
    if hasattr(model, "partial_fit"):
        model.partial_fit(clips)
    outputs = [np.asarray(cell) for cell in model.transform(clips)[:, 0]]
    return model.components_, model.energy_, outputs


@pytest.mark.parametrize(
    ("model", "clips", "ignored"),
    CASES,
    ids=[f"{type(model).__name__}-{'-'.join(ignored)}" for model, _, ignored in CASES],
)
def test_ignored_parameters_do_not_change_results(model, clips, ignored):
    expected = compute_results(clone(model).set_params(random_state=0), clips)
    actual = compute_results(clone(model).set_params(random_state=0, **ignored), clips)
    assert_equal(actual, expected)


def test_multiplicative_fit_ignores_batch_size():
    model = VNMFPatterns(2, 3, solver="mu", max_iter=2, random_state=0)
    expected = model.fit(FLOW).components_
    assert_equal(model.set_params(batch_size=1).fit(FLOW).components_, expected)
