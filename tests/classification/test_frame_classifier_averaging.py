import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from sklearn_vnmf import FrameClassifier


@pytest.mark.parametrize(
    ("estimator", "method"), [(SVC(), "decision_function"), (LogisticRegression(), "predict_proba")]
)
def test_frame_classifier_averages_frame_scores(estimator, method, rng):
    clips = [rng.normal(3 * np.eye(3)[i % 3], 1, (10 + i, 3)) for i in range(9)]
    model = FrameClassifier(estimator, step=2).fit(clips[:6], list("abcabc"))
    expected = [getattr(model.estimator_, method)(clip[::2]).mean(0) for clip in clips[6:]]
    np.testing.assert_allclose(getattr(model, method)(clips[6:]), expected)
    assert model.predict(clips[6:]).tolist() == list("abc")
    assert hasattr(model, "predict_proba") == hasattr(estimator, "predict_proba")
