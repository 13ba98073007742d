"""Versions 0.1.0 and 0.2.0 used the margins of a classifier as its logits, without scaling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import sklearn_vnmf as sv
from sklearn_vnmf.classification.margins import compute_margins
from tests.persistence.helpers import save_and_load
from tests.saved.make_format2_variants import DIRECTORY

X = np.random.default_rng(0).normal(size=(60, 4))
BINARY, MULTICLASS, MULTILABEL = X[:, :2].argmax(1), X[:, :3].argmax(1), 1 * (X[:, :2] > 0)


def load_with_legacy_state(estimator, y, path):
    model = sv.SoftmaxClassifier(estimator, temperature=0.6).fit(X, y)
    del model.logit_scale_
    return save_and_load(model, path)


@pytest.mark.parametrize(
    ("estimator", "y", "expected_temperature"),
    [
        (SVC(), BINARY, 0.3),
        (SVC(), MULTICLASS, 0.3),
        (LogisticRegression(), BINARY, 0.3),
        (OneVsRestClassifier(SVC()), BINARY, 0.3),
        (LogisticRegression(), MULTICLASS, 0.6),
        (RandomForestClassifier(5, random_state=0), BINARY, 0.6),
        (OneVsRestClassifier(SVC()), MULTILABEL, 0.6),
        (make_pipeline(StandardScaler(), OneVsRestClassifier(SVC())), MULTILABEL, 0.6),
        (ClassifierChain(SVC()), MULTILABEL, 0.6),
        (RidgeClassifier(), MULTILABEL, 0.6),
    ],
)
def test_migration_preserves_probabilities(estimator, y, expected_temperature, path):
    model = load_with_legacy_state(estimator, y, path)
    legacy_logits = compute_margins(model, X) / 0.6
    expected = expit(legacy_logits) if y.ndim == 2 else softmax(legacy_logits, 1)
    for variant in model, save_and_load(model, path), clone(model).fit(X, y):
        assert variant.temperature == expected_temperature
        assert_allclose(variant.predict_proba(X), expected, atol=1e-5)


def test_migration_skips_regressors_and_unfitted_models(path):
    assert load_with_legacy_state(Ridge(), X[:, 0], path).temperature == 0.6
    assert save_and_load(sv.SoftmaxClassifier(temperature=0.6), path).temperature == 0.6


def test_migration_updates_unfitted_pipeline_of_mirrored_model(path):
    model = sv.load_model(DIRECTORY / "calibrated_mirrored.vnmf")
    temperature = model.estimator_[-1].temperature
    assert clone(model).estimator[-1].temperature == temperature
    assert save_and_load(model, path).estimator[-1].temperature == temperature
