"""Traversal of the estimators inside pipelines, searches and other meta-estimators."""

from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted


def unwrap_model(model: Any) -> Any:
    """Return the fitted model inside a search or :class:`Mirrored`, or else ``model`` itself."""
    check_is_fitted(model)
    model = getattr(model, "best_estimator_", model)
    is_wrapper = getattr(model, "_delegates_prediction", False)
    return unwrap_model(model.estimator_) if is_wrapper else model


def flatten_steps(model: Any) -> list[Any]:
    """List the steps of a pipeline and of its nested pipelines, except "passthrough" and None."""
    if isinstance(model, Pipeline):
        return [step for _, child in model.steps for step in flatten_steps(child)]
    return [] if model is None or isinstance(model, str) else [model]


def get_clip_model_steps(model: Any, caller: str) -> list[Any]:
    """List the steps of a fitted clip model. For a segmenter, raise an error naming ``caller``."""
    model = unwrap_model(model)
    if is_segmenter(model):
        raise ValueError(
            f"{caller} requires a model that predicts per clip, but this one is a segmenter. Use "
            "model.predict, which returns each recording's bouts with their confidences."
        )
    return flatten_steps(model)


def list_estimators(estimator: Any) -> list[Any]:
    """Return ``estimator`` and all nested estimators in pre-order, including fitted clones."""
    if hasattr(estimator, "get_params"):
        return [estimator, *list_estimators(list(vars(estimator).values()))]
    if isinstance(estimator, list | tuple):
        return [nested for item in estimator for nested in list_estimators(item)]
    return []


def apply_transformers(steps: list[Any], X: Any) -> Any:
    """Transform X with each of the fitted ``steps`` in order."""
    for step in steps:
        X = step.transform(X)
    return X


def is_segmenter(model: Any) -> bool:
    """Return whether ``model`` predicts timelines. Pipelines and searches inherit the tag."""
    model = getattr(model, "best_estimator_", model)
    return hasattr(model, "__sklearn_tags__") and get_tags(model).estimator_type == "segmenter"
