"""Cache keys for functions and classes, which change when their code or the values it reads do."""

import dis
import io
import os
import pickle
import sys
import uuid
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib
import numpy as np

from .cache import PACKAGE_NAME, hash_array, make_cache_key

_IGNORED_MEMBER_PREFIXES = "__", "_abc", "_sklearn"  # Metadata that Python or a library adds.
_REFLECTION_NAMES = {"getattr", "attrgetter", "vars", "__dict__"}


def compute_fingerprint(value: Any) -> str:
    """Return a cache key for ``value`` and everything that it refers to.

    Data are identified by content, a stage by its ``_cache_key``, and code by its bytecode and
    the globals, closures, module attributes and class attributes that it can read. A value that
    cannot be pickled gives a unique key, which never matches a cache entry.
    """
    walker = _DependencyWalker()
    try:
        description, attributes = walker.describe(value, None), walker.describe_attributes()
    except pickle.PicklingError:
        return uuid.uuid4().hex
    return make_cache_key(description, attributes, list(walker.definitions.values()))


def is_self_contained(value: Any) -> bool:
    """Return whether ``value`` can be pickled, and refers only to installed code."""
    collector = _ReferenceCollector()
    try:
        collector.dump(value)
    except Exception:  # ``__reduce__`` can raise any exception.
        return False
    return all(_is_installed(str(code.__module__)) for code in collector.references)


class _DependencyWalker:
    """Converts an object graph to nested lists of literals.

    User code is followed across modules. Installed code is followed only within ``entry_module``,
    the module of the outermost function or class (None until one is reached, "" for none), and is
    otherwise identified by its version.

    An attribute can be read through any alias of its module, so the walker collects the modules
    and the names separately, and ``describe_attributes`` resolves each name in each module.
    """

    def __init__(self) -> None:
        self.definitions: dict[FunctionType | type, Any] = {}  # Of the code that is followed.
        self.names: set[str] = set()  # Identifiers in code, and strings that getattr may receive.
        self.namespaces: list[ModuleType | type] = []

    def describe(self, value: Any, entry_module: str | None) -> Any:
        """Return the literals that identify ``value``."""

        def describe_all(*items: Any) -> list[Any]:
            return [self.describe(item, entry_module) for item in items]

        match value:
            case str():
                self.names.add(value)
                return value
            case None | bytes() | int() | float():
                return value
            case list() | tuple() | dict():
                items = value.items() if isinstance(value, dict) else value
                subclass = None if type(value) in (list, tuple, dict) else type(value)
                return describe_all(*items), self.describe(subclass, entry_module or "")
            case set() | frozenset():  # The iteration order differs between processes.
                return describe_all(*sorted(value, key=repr))
            case np.ndarray() if (
                type(value) in (np.ndarray, np.memmap) and value.dtype.kind in "biuf"
            ):
                return hash_array(value)  # Unlike joblib's hash, it ignores the memory layout.
            case partial():
                return describe_all(value.func, value.args, value.keywords)
            case MethodType():
                return describe_all(value.__self__, type(value.__self__), value.__func__)
            case staticmethod() | classmethod():
                return describe_all(value.__func__)
            case property():
                return describe_all(value.fget)
            case cached_property():
                return describe_all(value.func)
            case CodeType():
                return describe_all(value.co_code, value.co_consts, value.co_names)
            case ModuleType():
                self._add_namespace(value)
                return _get_module_version(value.__name__)
            case FunctionType() | type():
                return self._describe_code(value, entry_module)
            case _:
                return self._describe_object(value, entry_module)

    def describe_attributes(self) -> list[Any]:
        """Return the attributes of the collected namespaces that the visited code can read."""
        attributes: dict[tuple[ModuleType | type, str], Any] = {}
        previous_counts = None
        # An attribute can be code that adds names or namespaces, so iterate to a fixed point.
        while previous_counts != (counts := (len(self.names), len(self.namespaces))):
            previous_counts = counts
            for owner in list(self.namespaces):
                is_user_code = isinstance(owner, ModuleType) and not _is_installed(owner.__name__)
                describe = self.describe if is_user_code else self._describe_library_data
                reads_all = is_user_code and not self.names.isdisjoint(_REFLECTION_NAMES)
                for name, value in list(vars(owner).items()):
                    is_read = (reads_all or name in self.names) and not name.startswith("__")
                    if (is_read or name == "__getattr__") and (owner, name) not in attributes:
                        attributes[owner, name] = describe(value, "")
        descriptions: list[Any] = [
            (owner.__name__, name, description)
            for (owner, name), description in attributes.items()
            if description is not None
        ]
        if self.names & {"environ", "getenv"}:
            descriptions += sorted(item for item in os.environ.items() if item[0] in self.names)
        return descriptions

    def _add_namespace(self, namespace: ModuleType | type) -> None:
        if namespace not in self.namespaces:
            self.namespaces.append(namespace)

    def _describe_library_data(self, value: Any, entry_module: str) -> Any:
        """Describe an attribute of installed code, or return None if it is not picklable data."""
        if isinstance(value, ModuleType | type):
            self.describe(value, entry_module)  # Adds its namespace.
        elif not (callable(value) or hasattr(type(value), "__get__")):
            with suppress(pickle.PicklingError):  # For example, ``sys.stderr``.
                return self.describe(value, entry_module)
        return None

    def _describe_code(self, value: FunctionType | type, entry_module: str | None) -> Any:
        module = str(value.__module__)
        if module.partition(".")[0] == PACKAGE_NAME:  # Every key includes this package's source.
            return value.__qualname__, self.describe(_list_closure_values(value), entry_module)
        if value in self.definitions:
            return value.__qualname__, list(self.definitions).index(value)
        if entry_module not in (None, module) and _is_installed(module):
            for base in getattr(value, "__mro__", ()):
                self._add_namespace(base)
            return value.__qualname__, _get_module_version(module)
        self.definitions[value] = uuid.uuid4().hex  # Remains if a dependency cannot be pickled.
        members = [
            (name, member)
            for name, member in vars(value).items()
            if not name.startswith(_IGNORED_MEMBER_PREFIXES) or _is_special_method(name, member)
        ]
        dependencies = value.__bases__ if isinstance(value, type) else _list_dependencies(value)
        self.definitions[value] = self.describe([members, dependencies], module)
        return value.__qualname__, list(self.definitions).index(value)

    def _describe_object(self, value: Any, entry_module: str | None) -> Any:
        if hasattr(type(value), "_cache_key"):
            return value._cache_key
        collector = _ReferenceCollector()
        try:
            content = joblib.hash(value)
            # Decorators such as ``functools.cache`` are pickled without their ``__wrapped__``.
            collector.dump([value, getattr(value, "__wrapped__", None)])
        except Exception as error:  # ``__reduce__`` can raise any exception.
            raise pickle.PicklingError from error
        # A pickle refers to functions and classes by name only, so visit those as well.
        # They enter the key through ``definitions``. Library versions stay out, because an mtime
        # differs between the machines that share a cache.
        if callable(value) and isinstance(type(value).__call__, FunctionType):
            self.describe(type(value), None)
        self.describe(collector.references, entry_module or "")
        return content


class _ReferenceCollector(pickle.Pickler):
    """Collects the functions and classes that an object refers to, without copying array data."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO(), protocol=5, buffer_callback=lambda buffer: None)
        self.references: list[Any] = []

    def persistent_id(self, value: Any) -> str | None:
        """Record ``value`` instead of pickling it, if it is a function or a class."""
        if not isinstance(value, FunctionType | type):
            return None
        if value not in self.references:
            self.references.append(value)
        return ""


def _is_special_method(name: str, member: Any) -> bool:
    return isinstance(member, FunctionType) and not name.startswith("__annotate")


def _list_closure_values(value: FunctionType | type) -> list[Any]:
    cells = getattr(value, "__closure__", None) or ()
    return [cell.cell_contents for cell in cells if cell != CellType()]  # Skip unassigned cells.


def _list_dependencies(function: FunctionType) -> list[Any]:
    """List the code of ``function`` and the defaults, closures, globals and imports it can read."""
    codes = [function.__code__]
    for code in codes:  # The list grows during the loop, to include all nested functions.
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    names = [name for code in codes for name in code.co_names if name in function.__globals__]
    values = [function.__globals__[name] for name in names]
    if not _is_installed(str(function.__globals__.get("__name__"))):
        values += [
            module for code in codes for module in _import_modules(code, function.__globals__)
        ]
    defaults = function.__defaults__, function.__kwdefaults__
    return [function.__code__, defaults, _list_closure_values(function), values]


def _import_modules(code: CodeType, global_values: dict[str, Any]) -> list[ModuleType]:
    """Execute the import statements in ``code``, and return the modules that they bind."""
    instructions = [item for item in dis.get_instructions(code) if item.opname != "EXTENDED_ARG"]
    modules = []
    for level, from_list, instruction in zip(
        instructions, instructions[1:], instructions[2:], strict=False
    ):
        if instruction.opname == "IMPORT_NAME":
            names = from_list.argval if isinstance(from_list.argval, tuple) else ()
            with suppress(ImportError):
                modules.append(
                    __import__(instruction.argval, global_values, None, names, level.argval)
                )
    return modules


def _is_installed(module_name: str) -> bool:
    """Return whether a module belongs to this package, the standard library or site-packages."""
    package_name = module_name.partition(".")[0]
    if package_name == PACKAGE_NAME or package_name in sys.stdlib_module_names:
        return True
    module = sys.modules.get(package_name)
    paths = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
    return any({"site-packages", "dist-packages"} & set(Path(path).parts) for path in paths)


def _get_module_version(module_name: str) -> tuple[Any, ...]:
    """Return the name of a module, the version of its package and the mtime of its file."""
    package = sys.modules.get(module_name.partition(".")[0])
    path = getattr(sys.modules.get(module_name), "__file__", None)
    mtime = os.stat(path).st_mtime_ns if path and os.path.exists(path) else None
    return module_name, str(getattr(package, "__version__", None)), mtime
