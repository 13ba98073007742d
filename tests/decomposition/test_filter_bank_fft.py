"""The FFT path of ``FilterBank`` against the direct correlation kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_vnmf.decomposition.correlation_kernel import correlate_fields, pack_patterns
from sklearn_vnmf.decomposition.filter_bank import FilterBank


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("frame_shape", [(40, 31), (5, 9), (1, 1)])
@pytest.mark.parametrize("filter_shape", [(20, 17), (17, 20)])
def test_fft_correlation_matches_direct_correlation(filter_shape, frame_shape, full, rng):
    filters = rng.standard_normal((5, *filter_shape, 4)).astype(np.float32)
    fields = rng.standard_normal((2, *frame_shape, 4)).astype(np.float32)
    expected = correlate_fields(fields, pack_patterns(filters), full)
    assert_allclose(FilterBank(filters).correlate(fields, full), expected, atol=2e-4)
