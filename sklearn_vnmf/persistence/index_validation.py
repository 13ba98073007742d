"""Validate the indices and shapes that scikit-learn's compiled code uses.

That code has no bounds checks, so a damaged file could crash the process at the first ``predict``.
"""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import ensemble, neighbors, svm, tree

NEIGHBOUR_CLASSES = (
    neighbors.KNeighborsClassifier,
    neighbors.KNeighborsRegressor,
    neighbors.RadiusNeighborsClassifier,
    neighbors.RadiusNeighborsRegressor,
)
_BOOSTING_CLASSES = ensemble.GradientBoostingClassifier, ensemble.GradientBoostingRegressor
_HISTOGRAM_BOOSTING_CLASSES = (
    ensemble.HistGradientBoostingClassifier,
    ensemble.HistGradientBoostingRegressor,
)
LIBSVM_CLASSES = svm.SVC, svm.NuSVC, svm.SVR, svm.NuSVR, svm.OneClassSVM


def validate_indices(value: Any) -> None:
    """Raise a ValueError if an object that skops has loaded would index out of bounds."""
    state = getattr(value, "__dict__", {})
    if sparse.issparse(value) and hasattr(value, "check_format"):
        value.check_format(full_check=True)
    elif isinstance(value, tree.BaseDecisionTree) and "tree_" in state:
        _check_decision_tree(value)
    elif isinstance(value, _BOOSTING_CLASSES) and "estimators_" in state:
        _check_boosting(value)
    elif isinstance(value, _HISTOGRAM_BOOSTING_CLASSES) and "_predictors" in state:
        _check_histogram_boosting(value)
    elif isinstance(value, LIBSVM_CLASSES) and "support_" in state:
        _check_libsvm(value)
    elif isinstance(value, NEIGHBOUR_CLASSES) and "_fit_X" in state:
        _refit_neighbours(value)


def _check_valid(condition: Any, description: str) -> None:
    if not condition:
        raise ValueError(f"The stored {description} are inconsistent.")


def _is_in_bounds(indices: np.ndarray, size: int) -> bool:
    return bool(((indices >= 0) & (indices < size)).all())


def _check_nodes(
    left: np.ndarray, right: np.ndarray, feature: np.ndarray, is_leaf: np.ndarray, n_features: int
) -> None:
    """Check that each node except the root is the child of exactly one earlier node."""
    parents = np.flatnonzero(~is_leaf)
    children = np.concatenate([left[parents], right[parents]])
    has_one_parent = np.array_equal(np.sort(children), np.arange(1, len(left)))
    _check_valid(len(left) and has_one_parent, "nodes")
    _check_valid((children > np.tile(parents, 2)).all(), "nodes")
    _check_valid(_is_in_bounds(feature[parents], n_features), "features")


def _check_decision_tree(estimator: Any) -> None:
    nodes = estimator.tree_
    _check_valid(0 < nodes.node_count <= nodes.capacity and nodes.value.size, "nodes")
    left, right = nodes.children_left, nodes.children_right
    _check_nodes(left, right, nodes.feature, left == -1, estimator.n_features_in_)
    _check_valid(nodes.n_features == estimator.n_features_in_, "features")
    _check_valid(nodes.compute_node_depths().max() <= nodes.max_depth + 1, "depths")


def _check_boosting(estimator: Any) -> None:
    """Check the trees, whose input checks boosting skips, and that each column has a score."""
    trees, n_features = estimator.estimators_, estimator.n_features_in_
    for member in trees.flat:
        _check_valid(isinstance(member, tree.BaseDecisionTree), "trees")
        _check_valid(member.n_features_in_ == n_features, "features")
    initial_scores = estimator._raw_predict_init(np.zeros((1, n_features), np.float32))
    _check_valid(initial_scores.shape == (1, trees.shape[1]), "classes")


def _check_histogram_boosting(estimator: Any) -> None:
    _check_valid(estimator._preprocessor is None, "features")
    for predictors in estimator._predictors:
        for nodes in (predictor.nodes for predictor in predictors):
            _check_valid(not nodes["is_categorical"].any(), "features")
            columns = nodes["left"], nodes["right"], nodes["feature_idx"], nodes["is_leaf"] != 0
            _check_nodes(*columns, estimator.n_features_in_)


def _check_libsvm(estimator: Any) -> None:
    n_support, support_counts = len(estimator.support_), estimator._n_support
    n_classes = len(support_counts)
    n_pairs = n_classes * (n_classes - 1) // 2
    _check_valid(estimator._dual_coef_.shape == (n_classes - 1, n_support), "coefficients")
    _check_valid(estimator._intercept_.shape == (n_pairs,), "intercepts")
    platt_sizes = {len(estimator._probA), len(estimator._probB)}
    _check_valid(platt_sizes in ({0}, {n_pairs}), "Platt parameters")
    if hasattr(estimator, "classes_"):
        is_partition = support_counts.min() >= 0 and support_counts.sum() == n_support
        _check_valid(is_partition, "support vectors")
    if estimator.kernel == "precomputed" or callable(estimator.kernel):
        _check_valid(_is_in_bounds(estimator.support_, estimator.shape_fit_[0]), "support vectors")
    else:
        shape = n_support, estimator.n_features_in_
        _check_valid(estimator.support_vectors_.shape == shape, "support vectors")


def _refit_neighbours(estimator: Any) -> None:
    """Rebuild the search tree, which is never stored, and the encoded labels."""
    y, feature_names = estimator._y, getattr(estimator, "feature_names_in_", None)
    if getattr(estimator, "outputs_2d_", False):
        outputs = zip(estimator.classes_, y.T, strict=True)
        y = np.column_stack([classes[indices] for classes, indices in outputs])
    elif hasattr(estimator, "classes_"):
        y = estimator.classes_[y]
    estimator.fit(estimator._fit_X, y)
    if feature_names is not None:
        estimator.feature_names_in_ = feature_names
