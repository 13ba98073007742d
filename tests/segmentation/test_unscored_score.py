import pytest

import sklearn_vnmf as sv
from tests.segmentation.planted import make_planted_dataset, make_small_classifier


def test_score_counts_predicted_unscored_time_as_wrong():
    X, y = make_planted_dataset(3, noise=0.2)
    classifier = make_small_classifier().fit(X, y)
    with pytest.warns(UserWarning, match="UNSCORED"):
        assert classifier.score([sv.Clip(X[0].source[::4], fps=2.5)], y[:1]) == 0
