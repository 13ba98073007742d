"""Format 2: a JSON manifest of estimators and their arrays. See docs/model_files.md."""

import inspect
import json
import math
import os
import platform
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from sklearn.svm import SVC

from . import estimator_state, skops_io, svc
from .archive import Archive, ModelLoadError, array_to_bytes
from .estimator_state import PORTABLE_CLASSES, get_package_name, get_qualified_name
from .migrations import State

FORMAT_VERSION = 2
MANIFEST_MEMBER = "manifest.json"
_LIBRARIES = "scikit-learn", "numpy", "scipy", "skops"
_USER_ENTRY_KINDS = "user class", "user function"


def encode_model(model: Any, package_version: str) -> dict[str, bytes]:
    """Return the archive members of a model file."""
    encoder = _Encoder()
    root = encoder.encode(model, "The model")
    versions = {"sklearn-vnmf": package_version, "python": platform.python_version()}
    manifest = {
        "format": FORMAT_VERSION,
        "versions": versions | {name: version(name) for name in _LIBRARIES},
        "model": root,
        "objects": encoder.objects,
    }
    return {
        MANIFEST_MEMBER: json.dumps(manifest, indent=1, allow_nan=False).encode()
    } | encoder.members


def decode_model(archive: Archive, manifest: dict[str, Any], trusted: Sequence[Any]) -> Any:
    """Build the model that a manifest describes."""
    names = [entry["name"] for entry in manifest["objects"] if entry["kind"] in _USER_ENTRY_KINDS]
    decoder = _Decoder(archive, _match_trusted(names, trusted))
    for entry in manifest["objects"]:
        decoder.objects.append(decoder.build_object(entry))
    return decoder.decode(manifest["model"])


def _is_user_function(value: Any) -> bool:
    """Return whether a value is a function that only ``trusted`` can supply."""
    is_function = inspect.isroutine(value) and not inspect.ismethod(value)
    return is_function and get_qualified_name(value) not in skops_io.get_trusted_names()


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def _is_part(value: Any) -> bool:
    """Return whether a value has its own manifest entry, even inside an object of skops."""
    if not _is_estimator(value):
        return _is_user_function(value) or isinstance(value, os.PathLike)
    is_portable = type(value) in PORTABLE_CLASSES.values()
    is_search = hasattr(value, "best_estimator_")
    return is_portable or is_search or get_package_name(type(value)) != "sklearn"


class _Encoder:
    """Encodes values as JSON. Each object is listed once, after the objects that it contains."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.members: dict[str, bytes] = {}
        self._object_indices: dict[int, tuple[Any, int]] = {}

    def encode(self, value: Any, location: str) -> Any:
        """Return a value as JSON. ``location`` names it in error messages."""
        cls = type(value)
        if value is None or cls in (bool, int, str) or (cls is float and math.isfinite(value)):
            return value
        if cls is float:
            return {"float": repr(value)}
        if cls is list:
            return [self.encode(item, location) for item in value]
        if cls in (tuple, range):
            return {"tuple": self.encode(list(value), location)}
        if cls is dict:
            return {"dict": [self.encode(list(pair), location) for pair in value.items()]}
        if cls is np.str_:
            return str(value)
        if isinstance(value, np.generic) and type(value.item()) in (bool, int, float):
            return {"scalar": self.encode(value.item(), location), "dtype": value.dtype.name}
        if isinstance(value, np.ndarray) and not isinstance(value, np.ma.MaskedArray):
            return self._encode_array(np.asarray(value), location)
        if id(value) not in self._object_indices:
            if _is_estimator(value) and hasattr(value, "best_estimator_"):
                return self.encode(value.best_estimator_, location)
            self.objects.append(self._make_entry(value, location))
            self._object_indices[id(value)] = value, len(self.objects) - 1
        return {"object": self._object_indices[id(value)][1]}

    def _encode_array(self, array: np.ndarray, location: str) -> dict[str, Any]:
        if array.dtype == object:
            return {"items": self.encode(list(array.flat), location), "shape": list(array.shape)}
        name = f"arrays/{len(self.members)}.npy"
        self.members[name] = array_to_bytes(array)
        return {"array": name}

    def _encode_state(self, state: State, owner: Any) -> dict[str, Any]:
        name = type(owner).__name__
        return {key: self.encode(value, f"{name}.{key}") for key, value in state.items()}

    def _make_entry(self, value: Any, location: str) -> dict[str, Any]:
        if isinstance(value, os.PathLike):
            raise ValueError(
                f"{location} is a path, which a model file cannot store. Pass its content, or "
                "the path as a string."
            )
        if _is_user_function(value):
            if not value.__name__.isidentifier():
                raise ValueError(f"{location} is a lambda, which has no name to save; use def.")
            return {"kind": "user function", "name": get_qualified_name(value)}
        if type(value) is SVC and hasattr(value, "support_"):
            problem = svc.find_refit_problem(value)
            if problem is None:
                return self._make_skops_entry(value, location)
            return self._make_estimator_entry(value) | {"refit": self._encode_state(problem, value)}
        return (
            self._make_estimator_entry(value)
            if _is_part(value)
            else self._make_skops_entry(value, location)
        )

    def _make_estimator_entry(self, estimator: Any) -> dict[str, Any]:
        cls = type(estimator)
        package = get_package_name(cls)
        entry: dict[str, Any] = {"kind": package, "name": cls.__name__}
        if package not in ("sklearn", "sklearn_vnmf"):
            entry = {"kind": "user class", "name": get_qualified_name(cls)}
        parameters = estimator_state.get_parameters(estimator)
        entry["parameters"] = self._encode_state(parameters, estimator)
        if package != "sklearn":
            attributes = estimator_state.get_attributes(estimator)
            entry["attributes"] = self._encode_state(attributes, estimator)
        return entry | estimator_state.get_settings(estimator)

    def _make_skops_entry(self, value: Any, location: str) -> dict[str, Any]:
        try:
            members, parts = skops_io.dump_object(value, _is_part)
        except TypeError as error:
            raise ValueError(
                f"{location} contains {error}. Use another estimator or value, or save the model "
                "with joblib.dump, whose files can run code when they are loaded."
            ) from error
        name = type(value).__name__
        encoded_parts = self.encode(parts, f"A part of {name}")
        prefix = f"skops/{len(self.objects)}/"
        self.members |= {prefix + member: data for member, data in members.items()}
        return {"kind": "skops", "name": name, "folder": prefix, "parts": encoded_parts}


def _match_trusted(names: list[str], trusted: Sequence[Any]) -> dict[str, Any]:
    """Map each qualified name to a class or function in ``trusted``, whose module may differ."""
    by_short_name = {definition.__name__: definition for definition in trusted}
    by_qualified_name = {get_qualified_name(definition): definition for definition in trusted}
    short_names = {name: name.rpartition(".")[2] for name in names}
    if missing := [name for name in short_names if short_names[name] not in by_short_name]:
        raise ModelLoadError(
            f"needs {', '.join(missing)}, and a model file cannot import code. Import or define "
            "what you trust, and pass it: "
            f"load_model(path, trusted=[{', '.join(short_names.values())}])."
        )
    return {
        name: by_qualified_name.get(name, by_short_name[short_name])
        for name, short_name in short_names.items()
    }


class _Decoder:
    """Decodes the JSON that ``_Encoder`` produces."""

    def __init__(self, archive: Archive, trusted: dict[str, Any]) -> None:
        self.archive, self.trusted = archive, trusted
        self.objects: list[Any] = []

    def decode(self, value: Any) -> Any:
        """Return the value that this JSON encodes."""
        match value:
            case list():
                return [self.decode(item) for item in value]
            case {"float": text}:
                return float(text)
            case {"tuple": items}:
                return tuple(self.decode(items))
            case {"dict": pairs}:
                return dict(self.decode(pairs))
            case {"scalar": item, "dtype": name}:
                return np.sctypeDict[name](self.decode(item))
            case {"array": name}:
                return self.archive.read_array(name)
            case {"items": items, "shape": shape}:
                return np.fromiter(self.decode(items), object).reshape(shape)
            case {"object": index}:
                return self.objects[index]
            case dict():
                raise ValueError(f"Unknown encoding with the keys {list(value)}.")
        return value

    def build_object(self, entry: dict[str, Any]) -> Any:
        """Build an object from its entry, which may refer to earlier objects."""
        kind, name = entry["kind"], entry["name"]
        if kind == "skops":
            prefix, parts = entry["folder"], self.decode(entry["parts"])
            schema = self.archive.read_json(prefix + skops_io.SCHEMA_MEMBER)
            return skops_io.load_object(self.archive, prefix, schema, parts)
        if kind == "user function":
            return self.trusted[name]
        parameters = self._decode_state(entry["parameters"])
        attributes = self._decode_state(entry.get("attributes", {}))
        cls = self._find_class(kind, name)
        estimator = estimator_state.build_estimator(cls, parameters, attributes)
        if "refit" in entry:
            estimator = svc.refit_svc(self._decode_state(entry["refit"]), parameters)
        estimator_state.apply_settings(estimator, entry)
        return estimator

    def _find_class(self, kind: str, name: str) -> type:
        if kind == "sklearn_vnmf":
            return estimator_state.find_estimator_class(name)
        cls = self.trusted[name] if kind == "user class" else PORTABLE_CLASSES[name]
        if not (isinstance(cls, type) and hasattr(cls, "get_params")):
            raise ModelLoadError(f"needs {name} in trusted to be an estimator class, got {cls!r}.")
        return cls

    def _decode_state(self, state: dict[str, Any]) -> State:
        return {name: self.decode(value) for name, value in state.items()}
