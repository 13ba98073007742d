"""Extract an estimator's state, and rebuild the estimator from it through its constructor."""

import inspect
import os
from importlib import import_module
from typing import Any

from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.svm import SVC

from ..features.pretrained import PretrainedFeatures
from .archive import ModelLoadError
from .migrations import State, migrate_state

#: The classes of scikit-learn that are stored by their public names and parameters.
PORTABLE_CLASSES = {cls.__name__: cls for cls in (Pipeline, FeatureUnion, SVC)}

# set_output and set_fit_request have no getters, so these attributes are read, as clone does.
OUTPUT_ATTRIBUTE = "_sklearn_output_config"
_REQUEST_ATTRIBUTE = "_metadata_request"
#: Requests are saved by :func:`get_settings`. Callbacks only monitor a fit, and may hold sockets.
UNSAVED_ATTRIBUTES = _REQUEST_ATTRIBUTE, "_skl_callbacks"
_ROUTED_METHODS = (
    "fit", "partial_fit", "predict", "predict_proba", "predict_log_proba", "decision_function",
    "score", "split", "transform", "inverse_transform",
)  # fmt: skip


def get_package_name(definition: Any) -> str:
    """Return the top-level package that defines a class or a function."""
    return str(getattr(definition, "__module__", "")).partition(".")[0]


def get_qualified_name(definition: Any) -> str:
    """Return ``module.name`` of a class or a function."""
    return f"{definition.__module__}.{definition.__name__}"


def find_estimator_class(name: str) -> type:
    """Return this package's estimator class of this name, whatever its module."""
    inspect.getmembers(import_module("sklearn_vnmf"))  # Trigger the lazy imports.
    pending = [BaseEstimator]
    while pending:
        cls = pending.pop()
        if cls.__name__ == name and get_package_name(cls) == "sklearn_vnmf":
            return cls
        pending += cls.__subclasses__()
    raise ModelLoadError(f"contains {name}, which is from a later version; upgrade sklearn_vnmf.")


def get_default_parameters(cls: type) -> dict[str, Any]:
    """Return each parameter's default, which is ``inspect.Parameter.empty`` if it has none."""
    return {
        name: parameter.default
        for name, parameter in inspect.signature(cls).parameters.items()
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
    }


def get_parameters(estimator: Any) -> State:
    """Return the parameters to save.

    scikit-learn's defaults are omitted, since one version may not accept those of another.
    """
    parameters = estimator.get_params(deep=False)
    if get_package_name(type(estimator)) == "sklearn":
        defaults = get_default_parameters(type(estimator))
        parameters = {
            name: value
            for name, value in parameters.items()
            if not (type(value) is type(defaults[name]) and value == defaults[name])
        }
    if isinstance(estimator, PretrainedFeatures) and estimator.model is not None:
        parameters["model"] = os.fspath(estimator.model)  # A directory serves as the name.
    return unset_memory(parameters)


def unset_memory(state: State) -> State:
    """Set ``memory`` to None. A cache is read with pickle, so a file must not choose its path."""
    return {name: None if name == "memory" else value for name, value in state.items()}


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def get_attributes(estimator: Any) -> State:
    """Return the fitted attributes and, of a user's estimator, also the private ones."""
    if get_package_name(type(estimator)) == "sklearn_vnmf":
        state = vars(estimator)
        return {name: value for name, value in state.items() if _is_fitted_attribute(name)}
    excluded = {*estimator.get_params(deep=False), *UNSAVED_ATTRIBUTES, OUTPUT_ATTRIBUTE}
    state = estimator.__getstate__() or {}
    return {name: value for name, value in state.items() if name not in excluded}


def get_settings(estimator: Any) -> dict[str, Any]:
    """Return the arguments that ``set_output`` and the ``set_*_request`` methods were given."""
    settings: dict[str, Any] = {}
    if output_config := vars(estimator).get(OUTPUT_ATTRIBUTE):
        settings["output"] = dict(output_config)
    if (metadata_request := vars(estimator).get(_REQUEST_ATTRIBUTE)) is not None:
        for method in _ROUTED_METHODS:
            method_request = getattr(metadata_request, method)
            # Setting the default None explicitly would disable an automatic request.
            for name in sorted(method_request._explicit_requests & method_request.requests.keys()):
                requests = settings.setdefault("requests", {}).setdefault(method, {})
                requests[name] = method_request.requests[name]
    return settings


def apply_settings(estimator: Any, settings: dict[str, Any]) -> None:
    """Repeat the calls that :func:`get_settings` recorded."""
    if "output" in settings:
        estimator.set_output(**settings["output"])
    with config_context(enable_metadata_routing=True):
        for method, requests in settings.get("requests", {}).items():
            setter = getattr(estimator, f"set_{method}_request", None)
            if method in _ROUTED_METHODS and setter is not None:
                accepted = inspect.signature(setter).parameters
                setter(**{name: alias for name, alias in requests.items() if name in accepted})


def build_estimator(cls: type, parameters: State, attributes: State) -> Any:
    """Call the constructor with ``parameters``, and set ``attributes`` on the result."""
    package = get_package_name(cls)
    if package == "sklearn_vnmf":
        state = migrate_state(cls.__name__, parameters | attributes)
        attributes = {name: value for name, value in state.items() if _is_fitted_attribute(name)}
        parameters = {name: value for name, value in state.items() if name not in attributes}
    if unknown := sorted(parameters.keys() - get_default_parameters(cls).keys()):
        raise ModelLoadError(
            f"sets the unknown parameter {unknown[0]!r} of {cls.__name__}. Install the version "
            f"of {package} that the file was saved with, or a later one."
        )
    estimator = cls(**unset_memory(parameters))
    for name, value in unset_memory(attributes).items():
        if callable(getattr(cls, name, None)):
            raise ValueError(f"The attribute {name} would shadow a method of {cls.__name__}.")
        vars(estimator)[name] = value
    return estimator
