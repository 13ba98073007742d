import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from sklearn_vnmf.features.metric_learning import (
    compute_class_separability,
    compute_within_class_whitening,
    predict_ridge_out_of_fold,
)


def test_whitening_shrinks_direction_of_largest_within_class_variance(rng):
    rows = rng.normal(size=(40, 10)) * np.r_[10, np.ones(9)]
    scales = np.diag(compute_within_class_whitening(rows, np.arange(40) % 2))
    assert scales[0] < 0.6 * scales[1:].min()


def test_out_of_fold_predictions_equal_refitted_ridge(rng):
    rows, targets, folds = rng.normal(size=(20, 30)), rng.normal(size=(20, 3)), np.arange(20) % 3
    X = np.column_stack([rows, np.ones(20)])
    expected = cross_val_predict(Ridge(fit_intercept=False), X, targets, cv=PredefinedSplit(folds))
    np.testing.assert_allclose(predict_ridge_out_of_fold(rows, targets, folds), expected)


def test_separability_is_squared_signal_to_noise_ratio(rng):
    classes = np.repeat([0, 1, 2], 10)
    targets = np.eye(3)[classes]
    rows = targets + rng.normal(0, 0.5, targets.shape)
    scores = predict_ridge_out_of_fold(rows, targets, np.arange(30) % 10 // 2)
    correlation = np.corrcoef((scores - scores.mean(0)).ravel(), targets.ravel())[0, 1]
    expected = ((correlation**2 + 1 / 30) / (1 - correlation**2 + 1 / 30)) ** 2
    assert compute_class_separability(rows, classes) == pytest.approx(expected)


def test_rows_that_identify_only_subject_and_class_together_are_not_separable():
    classes = np.repeat([0, 1], 15)
    rows = np.repeat(np.eye(10), 3, axis=0)  # Five subjects repeat each class three times.
    assert compute_class_separability(rows, classes) < 0.01


@pytest.mark.parametrize("classes", [np.arange(6), np.zeros(6), np.zeros(1)])
def test_separability_is_at_chance_without_classes_to_distinguish(classes, rng):
    rows = rng.normal(size=(len(classes), 4))
    assert compute_class_separability(rows, classes) == pytest.approx((len(rows) + 1) ** -2)
