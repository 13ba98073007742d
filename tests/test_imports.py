"""The import graph is acyclic, including imports inside functions."""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import sklearn_vnmf

PACKAGE_DIRECTORY = Path(sklearn_vnmf.__file__).parent


def iter_imports(path, package):
    """Yield (module, name) for each import in a file; name is None for ``import module``."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((module, alias.name) for alias in node.names)


def build_module_graph(directory):
    """Return the modules that each module of a package imports from that package."""
    imports = {}
    for path in directory.rglob("*.py"):
        package = ".".join(path.parent.relative_to(directory.parent).parts)
        module = package if path.stem == "__init__" else f"{package}.{path.stem}"
        imports[module] = list(iter_imports(path, package))
    lazy_exports = {
        f"{directory.name}.{name}": module
        for stub in directory.glob("__init__.pyi")
        for module, name in iter_imports(stub, directory.name)
    }
    graph = defaultdict(set)
    for importer, pairs in imports.items():
        for module, name in pairs:
            qualified_name = f"{module}.{name}"
            if qualified_name in imports:
                graph[importer].add(qualified_name)
            elif module in imports:
                graph[importer].add(lazy_exports.get(qualified_name, module))
    return graph


def build_package_graph(module_graph):
    """Merge the modules of each subpackage into one node."""
    graph = defaultdict(set)
    for importer, modules in module_graph.items():
        source, *targets = (".".join(name.split(".")[:2]) for name in (importer, *modules))
        graph[source] |= set(targets) - {source}
    return graph


def find_cycle(graph):
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return " imports ".join(reversed(error.args[1]))
    return None


@pytest.fixture(scope="module")
def module_graph():
    return build_module_graph(PACKAGE_DIRECTORY)


def test_modules_have_no_import_cycle(module_graph):
    assert "sklearn_vnmf.clips.clip" in module_graph["sklearn_vnmf.base"]
    assert find_cycle(module_graph) is None


def test_packages_have_no_import_cycle(module_graph):
    assert find_cycle(build_package_graph(module_graph)) is None


@pytest.mark.parametrize(
    ("statement", "has_module_cycle"),
    [
        ("from ..first.reader import read", True),
        ("from ..first import reader", True),
        ("import demo.first.reader", True),
        ("from .. import read", True),
        ("from ..first.writer import write", False),
    ],
)
def test_function_level_cycle_is_detected(statement, has_module_cycle, tmp_path):
    sources = {
        "__init__.py": "",
        "__init__.pyi": "from .first.reader import read",
        "first/reader.py": "from ..second.parser import parse",
        "first/writer.py": "",
        "second/parser.py": f"def parse():\n    {statement}",
    }
    for name, source in sources.items():
        path = tmp_path / "demo" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source)
    graph = build_module_graph(tmp_path / "demo")
    assert (find_cycle(graph) is not None) == has_module_cycle
    assert find_cycle(build_package_graph(graph)) is not None
