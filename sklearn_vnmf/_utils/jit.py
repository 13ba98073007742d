"""Numba decorators with the package's compilation options and cache invalidation."""

import ast
import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable

type Function = Callable[..., Any]

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "nsz"}}


@cache
def _find_relative_imports(path: Path) -> list[Path]:
    """List the files that ``path`` imports by ``from .name import`` or ``from . import name``."""
    candidates = []
    for node in ast.parse(path.read_bytes()).body:
        if isinstance(node, ast.ImportFrom) and node.level > 0:
            source = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            modules = [source, *(source / alias.name for alias in node.names)]
            candidates += [module.with_suffix(".py") for module in modules]
    return [candidate for candidate in candidates if candidate.is_file()]


@cache
def _hash_source_with_imports(path: Path) -> str:
    """Hash the file at ``path`` and the transitive closure of its relative imports."""
    source_paths = [path]
    digest = hashlib.sha256()
    for source_path in source_paths:  # Breadth-first search: the list is also the queue.
        digest.update(source_path.read_bytes())
        for imported_path in _find_relative_imports(source_path):
            if imported_path not in source_paths:
                source_paths.append(imported_path)
    return digest.hexdigest()[:12]


def jit_kernel(function: Function) -> Function:
    """Compile an entry point lazily, with the GIL released and the result cached on disk.

    Numba invalidates its cache only when the file that defines ``function`` changes. It names cache
    files after ``__qualname__``, so a hash of all imported source files is appended to that name.
    """
    options: dict[str, Any] = {"nogil": True, "no_cfunc_wrapper": True, **_OPTIONS}
    try:
        function.__qualname__ += "_" + _hash_source_with_imports(Path(inspect.getfile(function)))
        return njit(cache=True, **options)(function)
    except OSError, RuntimeError:  # No source file, or no writable cache directory.
        return njit(**options)(function)


def jit_helper(function: Function) -> Function:
    """Compile a function that only kernels call, without generating a Python wrapper."""
    return register_jitable(**_OPTIONS)(function)


def jit_inline(function: Function) -> Function:
    """Compile a small function and force LLVM to inline it into its callers."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def jit_specialized(function: Function) -> Function:
    """Inline a function in numba's IR, so that constant arguments specialise its loops.

    `jit_inline` compiles faster, but LLVM optimises the function before it sees the constants.
    """
    return njit(inline="always", **_OPTIONS)(function)
