"""Migrations of scikit-learn objects that were saved under scikit-learn 1.6 to 1.9.

scikit-learn does not support loading across versions. This package requires a later version than
its earlier releases did, so their files would otherwise become unreadable after an upgrade.
"""

from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, SGDClassifier, SGDRegressor
from sklearn.tree import BaseDecisionTree
from sklearn.tree._tree import NODE_DTYPE, Tree

from .estimator_state import get_default_parameters
from .index_validation import LIBSVM_CLASSES
from .migrations import State

#: The current name of each module that was saved under another name.
RENAMED_MODULES = {"_loss": "sklearn._loss._loss"}
#: The replacement of each class that scikit-learn 1.10 removed.
PASSIVE_AGGRESSIVE_CLASSES = {
    "PassiveAggressiveClassifier": SGDClassifier,
    "PassiveAggressiveRegressor": SGDRegressor,
}
_SPLIT_KIND_LEAF = -1  # Numeric splits have the kind 0.


def build_numeric_tree(arguments: tuple[Any, ...], state: State) -> Tree:
    """Build a tree from the result of its ``__reduce__`` before 1.10 added categorical splits."""
    n_features, n_classes, n_outputs = arguments
    saved_nodes = state["nodes"]
    nodes = np.zeros(len(saved_nodes), NODE_DTYPE)
    for field in saved_nodes.dtype.names:
        nodes[field] = saved_nodes[field]
    nodes["split_kind"][nodes["left_child"] == -1] = _SPLIT_KIND_LEAF
    n_categories = np.broadcast_to(-1, n_features)
    tree = Tree(n_features, n_classes, n_outputs, n_categories)
    tree.__setstate__(state | {"nodes": nodes})
    return tree


def build_passive_aggressive(class_name: str, state: State) -> Any:
    """Build the SGD estimator that is equivalent to a passive-aggressive one."""
    cls = PASSIVE_AGGRESSIVE_CLASSES[class_name]
    state = dict(state)
    loss = state["loss"]
    state.update(
        loss=loss.removeprefix("squared_"),
        learning_rate="pa2" if loss.startswith("squared_") else "pa1",
        eta0=state.pop("C"),
    )
    estimator = cls()
    vars(estimator).update(state)
    return estimator


def migrate_sklearn_estimator(estimator: Any) -> None:
    """Add, in place, the parameters and attributes that later versions introduced."""
    state = vars(estimator)
    for name, default in get_default_parameters(type(estimator)).items():
        state.setdefault(name, default)
    if isinstance(estimator, BaseDecisionTree) and "tree_" in state:
        state.setdefault("is_categorical_", None)
    elif isinstance(estimator, LIBSVM_CLASSES) and "support_" in state:
        state.setdefault("_effective_probability", state["probability"] is True)
    elif isinstance(estimator, SimpleImputer) and "_fit_dtype" in state:
        state.setdefault("_fill_dtype", state["_fit_dtype"])
    elif isinstance(estimator, LogisticRegressionCV) and isinstance(state["l1_ratios"], str | None):
        # The former defaults were None and "warn".
        state["l1_ratios"] = (1.0 if state.get("penalty") == "l1" else 0.0,)
