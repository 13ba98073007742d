"""Third-party objects, stored with skops. A file of format 1 is one such skops archive.

skops stores an object by its private module path and its whole ``__dict__``. An object that must
survive changes to those is replaced by a tuple that starts with a marker, and is rebuilt through
its constructor.
"""

import copy
import inspect
import io
import json
import zipfile
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import sklearn
from sklearn import feature_selection, model_selection
from sklearn.gaussian_process import kernels
from sklearn.svm import SVC

from . import estimator_state, sklearn_migrations, svc
from .archive import Archive, ModelLoadError, build_zip
from .estimator_state import PORTABLE_CLASSES, get_default_parameters, get_package_name
from .index_validation import NEIGHBOUR_CLASSES, validate_indices
from .migrations import State

SCHEMA_MEMBER = "schema.json"
_PART_MARKER = "sklearn_vnmf: part"  # (marker, index into the manifest entry's parts)
_STATE_MARKER = "sklearn_vnmf: state"  # (marker, class name, __dict__)
_TREE_MARKER = "sklearn_vnmf: tree"  # (marker, constructor arguments, state)
_SETTINGS_KEY = "_sklearn_vnmf_settings"

# Components of scikit-learn's estimators that skops does not trust by default. They hold only
# numbers and other estimators, except for the two tree classes, whose indices are validated.
_TRUSTED_TYPES = {
    "numpy.dtype",
    "scipy.sparse._csc.csc_array",
    "scipy.sparse._csc.csc_matrix",
    "scipy.sparse._csr.csr_array",
    "scipy.sparse._csr.csr_matrix",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.calibration._TemperatureScaling",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.multiclass._ConstantPredictor",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
    "sklearn.utils._bunch.Bunch",
}


def get_trusted_names() -> set[str]:
    """Return ``_TRUSTED_TYPES``, and scikit-learn's splitters, kernels and feature scores."""
    definitions = [
        *(cls for cls in vars(model_selection).values() if hasattr(cls, "get_n_splits")),
        *(cls for cls in vars(kernels).values() if hasattr(cls, "is_stationary")),
        *filter(inspect.isfunction, vars(feature_selection).values()),
    ]
    return _TRUSTED_TYPES | set(map(estimator_state.get_qualified_name, definitions))


def _map_children(value: Any, function: Callable[[Any], Any]) -> Any:
    """Copy a container or plain object with ``function`` applied to each item or attribute.

    Any other value is returned unchanged.
    """
    if type(value) in (list, tuple):
        return type(value)(map(function, value))
    if isinstance(value, dict):
        mapped: Any = copy.copy(value)
        mapped.update({key: function(item) for key, item in value.items()})
    elif type(value) is np.ndarray and value.dtype == object:
        mapped = np.empty(value.shape, object)
        for index, item in np.ndenumerate(value):
            mapped[index] = function(item)
    elif _is_plain_object(value):
        mapped = object.__new__(type(value))
        for name, item in estimator_state.unset_memory(vars(value)).items():
            if name not in estimator_state.UNSAVED_ATTRIBUTES:
                vars(mapped)[name] = function(item)
    else:
        return value
    return mapped


def _is_plain_object(value: Any) -> bool:
    """Return whether a value is a scikit-learn object with all its state in ``__dict__``."""
    is_compiled = type(value).__new__ is not object.__new__
    return get_package_name(type(value)) == "sklearn" and not is_compiled


def _memoize_by_identity(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Call ``function`` once per object, so that shared references stay shared."""
    memo: dict[int, tuple[Any, Any]] = {}

    def get_or_compute(value: Any) -> Any:
        if id(value) not in memo:
            memo[id(value)] = value, function(value)  # The reference prevents reuse of the id.
        return memo[id(value)][1]

    return get_or_compute


def dump_object(value: Any, is_part: Callable[[Any], bool]) -> tuple[dict[str, bytes], list[Any]]:
    """Return the members of a skops archive, and the nested objects that ``is_part`` excludes.

    Raises a TypeError that names any type which could not be loaded again.
    """
    from skops.io import dumps, get_untrusted_types  # This import loads all of scikit-learn.
    from skops.io.exceptions import UnsupportedTypeException

    parts: list[Any] = []

    @_memoize_by_identity
    def prepare_item(item: Any) -> Any:
        if item is not value and is_part(item):
            parts.append(item)
            return _PART_MARKER, len(parts) - 1
        prepared = _map_children(item, prepare_item)
        if _is_plain_object(item):
            if settings := estimator_state.get_settings(item):
                vars(prepared)[_SETTINGS_KEY] = settings
            if isinstance(item, NEIGHBOUR_CLASSES):
                vars(prepared).pop("_tree", None)
        return prepared

    try:
        data = dumps(prepare_item(value))
    except (UnsupportedTypeException, RecursionError, TypeError) as error:
        raise TypeError(f"{type(value).__name__}, which skops cannot store") from error
    if untrusted := sorted(set(get_untrusted_types(data=data)) - get_trusted_names()):
        raise TypeError(f"{', '.join(untrusted)}, which cannot be loaded safely")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[SCHEMA_MEMBER] = json.dumps(json.loads(members[SCHEMA_MEMBER])).encode()  # No indents.
    return members, parts


def load_object(archive: Archive, prefix: str, schema: dict[str, Any], parts: list[Any]) -> Any:
    """Load the skops archive whose member names start with ``prefix``, and insert ``parts``."""
    from skops.io import get_untrusted_types, loads

    members = {}
    for node in list(_iter_nodes(schema)):
        if "file" in node:  # skops unpacks a member for each reference, so each one is counted.
            if (node["__loader__"] == "SparseMatrixNode") != node["file"].endswith(".npz"):
                raise ValueError(f"{node['file']} does not match its loader {node['__loader__']}.")
            members[node["file"]] = archive.read_bytes(prefix + node["file"])
        elif node["__loader__"] == "ObjectNode" and _is_built_by_constructor(node):
            _replace_by_tuple(node, [_STATE_MARKER, node["__class__"]], [node["content"]])
        elif node["__loader__"] == "TreeNode":
            arguments = node["__reduce__"]["args"]
            if len(arguments["content"]) == 3:  # scikit-learn 1.10 added a fourth.
                _replace_by_tuple(node, [_TREE_MARKER], [arguments, node["content"]])
        elif node["__module__"] in sklearn_migrations.RENAMED_MODULES:
            node["__module__"] = sklearn_migrations.RENAMED_MODULES[node["__module__"]]
    data = build_zip(members | {SCHEMA_MEMBER: json.dumps(schema).encode()}, zipfile.ZIP_STORED)
    untrusted = get_untrusted_types(data=data)
    if rejected := sorted(set(untrusted) - get_trusted_names()):
        raise ModelLoadError(
            f"contains {', '.join(rejected)}, which cannot be loaded safely. If it was saved with "
            "other versions of scikit-learn and skops, load it with those."
        )

    @_memoize_by_identity
    def restore_item(item: Any) -> Any:
        restored = _map_children(item, restore_item)
        is_marked = type(restored) is tuple and restored and type(restored[0]) is str
        marker = restored[0] if is_marked else None
        if marker == _PART_MARKER:
            return parts[restored[1]]
        if marker == _STATE_MARKER:
            return _build_from_state(*restored[1:])
        if marker == _TREE_MARKER:
            return sklearn_migrations.build_numeric_tree(*restored[1:])
        return _finalize_object(restored)

    return restore_item(loads(data, trusted=untrusted))


def _iter_nodes(schema: Any) -> Iterator[dict[str, Any]]:
    """Yield each dictionary in a skops schema that describes an object."""
    if isinstance(schema, dict):
        if isinstance(schema.get("__loader__"), str):
            yield schema
        schema = list(schema.values())
    if isinstance(schema, list):
        for item in schema:
            yield from _iter_nodes(item)


def _is_built_by_constructor(node: dict[str, Any]) -> bool:
    package, name = node["__module__"].partition(".")[0], node["__class__"]
    sklearn_names = PORTABLE_CLASSES | sklearn_migrations.PASSIVE_AGGRESSIVE_CLASSES
    return package == "sklearn_vnmf" or (package == "sklearn" and name in sklearn_names)


def _replace_by_tuple(node: dict[str, Any], strings: list[str], children: list[Any]) -> None:
    """Make a node describe ``(*strings, *children)``, so that skops imports and builds nothing."""
    string_node = {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode"}
    string_nodes = [string_node | {"content": json.dumps(string)} for string in strings]
    node.update(__class__="tuple", __module__="builtins", __loader__="TupleNode")
    node["content"] = [*string_nodes, *children]


def _build_from_state(class_name: str, state: State) -> Any:
    """Build an estimator that ``_is_built_by_constructor`` from its saved ``__dict__``."""
    state = dict(state)
    sklearn_version = state.pop("_sklearn_version", None)
    settings = state.pop(_SETTINGS_KEY, {})
    if output_config := state.pop(estimator_state.OUTPUT_ATTRIBUTE, None):
        settings = {"output": output_config}
    if class_name == "SVC":
        estimator = _build_svc(state, sklearn_version)
    elif class_name in sklearn_migrations.PASSIVE_AGGRESSIVE_CLASSES:
        estimator = _finalize_object(sklearn_migrations.build_passive_aggressive(class_name, state))
    elif cls := PORTABLE_CLASSES.get(class_name):
        parameters = {name: state[name] for name in get_default_parameters(cls) if name in state}
        estimator = estimator_state.build_estimator(cls, parameters, {})
    else:
        cls = estimator_state.find_estimator_class(class_name)
        estimator = estimator_state.build_estimator(cls, state, {})
    estimator_state.apply_settings(estimator, settings)
    return estimator


def _build_svc(state: State, sklearn_version: str | None) -> SVC:
    """Restore an SVC exactly under the scikit-learn that saved it, and refit it under another."""
    if sklearn_version != sklearn.__version__:
        parameters = {name: state[name] for name in get_default_parameters(SVC) if name in state}
        if parameters.get("probability") is not True:  # False was the default, and is deprecated.
            parameters.pop("probability", None)
        if "support_" not in state:
            return SVC(**parameters)
        saved_svc = SimpleNamespace(**state, n_support_=state["_n_support"])
        # Both fits stop within tol of the optimum, by libsvm's criterion.
        if problem := svc.find_refit_problem(saved_svc, state["_gamma"], atol=10 * state["tol"]):
            return svc.refit_svc(problem, parameters)
    estimator = SVC()
    estimator.__setstate__(state | {"_sklearn_version": sklearn_version})
    return _finalize_object(estimator)


def _finalize_object(value: Any) -> Any:
    """Migrate an object that skops has loaded, apply its settings, and validate it."""
    cls = type(value)
    if _is_plain_object(value):
        for name in vars(value):
            if inspect.isfunction(getattr(cls, name, None)):
                raise ValueError(f"The attribute {name} would shadow a method of {cls.__name__}.")
        if hasattr(value, "get_params"):
            sklearn_migrations.migrate_sklearn_estimator(value)
        estimator_state.apply_settings(value, vars(value).pop(_SETTINGS_KEY, {}))
    validate_indices(value)
    return value
