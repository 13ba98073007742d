import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_vnmf import OrientationHistogram, SpatialDerivatives, TemporalDifferences
from tests.helpers import fit_transform_clip


def test_histogram_bins_gradients_and_flow_by_direction():
    ramp = np.tile(np.arange(6.0), (1, 6, 1))
    histograms = fit_transform_clip(OrientationHistogram(), ramp)
    assert histograms[0, 2, 2].tolist() == [2, 0, 0, 0, 0, 0, 0, 0]
    flow = np.tile([-3.0, -4.0], (1, 2, 2, 1))
    histograms = fit_transform_clip(OrientationHistogram(), flow)
    assert histograms[0, 0, 0].tolist() == [0, 0, 0, 0, 0, 5, 0, 0]


@pytest.mark.parametrize(
    ("stage", "is_flow"),
    [(SpatialDerivatives(), False), (SpatialDerivatives(), True), (TemporalDifferences(), False)],
)
def test_mirror_pairs_map_bins_to_those_of_mirrored_clip(stage, is_flow, rng):
    clip = rng.random((5, 6, 7, 2 if is_flow else 1))
    mirrored_clip = clip[:, :, ::-1] * ([-1, 1] if is_flow else 1)
    fields = stage.transform([clip, mirrored_clip])
    histograms, expected = OrientationHistogram().fit_transform(fields)[:, 0]
    pairs = list(histograms.description.mirror_pairs)
    assert_allclose(histograms[:, :, ::-1][..., pairs], expected, atol=1e-5)
