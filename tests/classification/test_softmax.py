import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from sklearn_vnmf import SoftmaxClassifier
from sklearn_vnmf.classification.margins import compute_margins

X = np.random.default_rng(0).normal(size=(60, 4))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        make_pipeline(StandardScaler(), LogisticRegression()),
        RandomForestClassifier(5, random_state=0),
    ],
)
def test_unit_temperature_reproduces_estimator_probabilities(estimator, n_classes):
    model = SoftmaxClassifier(estimator).fit(X, X[:, :n_classes].argmax(1))
    assert_allclose(model.predict_proba(X), model.estimator_.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize("estimator", [SVC(), LinearSVC()])
def test_binary_log_odds_are_decision_value_over_temperature(estimator):
    model = SoftmaxClassifier(estimator, temperature=0.3).fit(X, X[:, 0] > 0)
    expected = expit(model.estimator_.decision_function(X) / 0.3)
    assert_allclose(model.predict_proba(X)[:, 1], expected, atol=1e-8)


def test_multilabel_log_odds_are_decision_values_over_temperature():
    model = SoftmaxClassifier(OneVsRestClassifier(SVC()), temperature=0.3).fit(X, X[:, :2] > 0)
    assert_allclose(model.predict_proba(X), expit(model.estimator_.decision_function(X) / 0.3))


def test_distant_third_class_preserves_svc_margins_and_log_odds():
    X_train = np.array([[-2.0], [-1], [1], [2], [50], [51]])
    y = np.array(list("aabbcc"))
    X_test = np.array([[-0.4], [0.2], [0.6]])  # The decision value between a and b is x.
    for n_samples in 4, 6:
        model = SoftmaxClassifier(SVC(kernel="linear", C=100))
        probabilities = model.fit(X_train[:n_samples], y[:n_samples]).predict_proba(X_test)
        assert_allclose(np.log(probabilities[:, 1] / probabilities[:, 0]), X_test[:, 0], atol=1e-3)
        assert_allclose(compute_margins(model, X_test)[:, :2], X_test * (-1, 1), atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.DataConversionWarning")
def test_column_vector_y_is_not_multilabel():
    y = X[:, 0] > 1
    expected, actual = (
        SoftmaxClassifier(distance_limit=3).fit(X, targets).predict_proba(X + 0.7)
        for targets in (y, y[:, None])
    )
    assert_allclose(actual, expected)
