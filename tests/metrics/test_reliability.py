import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from sklearn_vnmf import UNSCORED, metrics
from tests.metrics.test_agreement import frames_to_timeline, sample_frame_labels


def test_reliability_curve_matches_sklearn_on_frames(rng):
    true = sample_frame_labels(rng)
    lengths = np.diff([0, *np.sort(rng.choice(np.arange(1, 200), 29, replace=False)), 200])
    labels, confidences = rng.choice(list("abc"), 30), rng.random(30)
    ends = np.cumsum(lengths)
    predicted = list(zip((ends - lengths) / 10, ends / 10, labels, confidences, strict=True))
    curve = metrics.compute_reliability_curve(frames_to_timeline(true), predicted, n_bins=5)
    frame_confidences = np.repeat(confidences, lengths)
    is_correct = np.repeat(labels, lengths) == true
    accuracy, confidence = calibration_curve(
        is_correct, frame_confidences, n_bins=5, strategy="uniform"
    )
    frame_counts, _ = np.histogram(frame_confidences, 5, (0, 1))
    np.testing.assert_allclose(curve[:3], [confidence, accuracy, frame_counts / 10])
    expected_error = np.average(abs(accuracy - confidence), weights=frame_counts)
    assert curve.expected_calibration_error == pytest.approx(expected_error)


def test_reliability_curve_excludes_background_and_unscored_time():
    true = [(0, 2, "a"), (4, 6, UNSCORED)]
    predicted = [(0, 6, "a", 1.0), (6, 8, None, 0.2), (8, 9, UNSCORED), (9, 10, "a")]
    curve = metrics.compute_reliability_curve(true, predicted)
    assert np.hstack(curve).tolist() == [1, 0.5, 4, 0.5]
    assert np.isnan(metrics.compute_reliability_curve(true, []).expected_calibration_error)
    with pytest.raises(ValueError, match="from 0 to 1, got 90"):
        metrics.compute_reliability_curve(true, [(0, 1, "a", 90)])
