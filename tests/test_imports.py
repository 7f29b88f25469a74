"""Imports point only down the list of folders, with no circle, even from inside a function."""

import ast
import graphlib
from pathlib import Path

import braffast

PACKAGE = Path(braffast.__file__).parent
# Each may import those after it. The other top-level modules are helpers, below all of these.
ORDER = [
    "__main__",
    "cli",
    "demo",
    "report",
    "evaluation",
    "estimators",
    "training",
    "stats",
    "inference",
    "batch",
    "cohort",
    "model",
    "features",
    "regions",
    "slides",
    "kernels",
]


def import_graph():
    paths = {
        ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
        for path in PACKAGE.rglob("*.py")
        if path != PACKAGE / "__init__.py"  # the public names, loaded on first use
    }
    graph = {module: set() for module in [*paths, "kernels._core"]}
    for module, path in paths.items():
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{module} has a relative import"
                parent = getattr(node, "module", None)
                for alias in node.names:
                    full = f"{parent}.{alias.name}" if parent else alias.name
                    names = [
                        n[len("braffast.") :] for n in (full, parent or "") if "braffast." in n
                    ]
                    graph[module].update([name for name in names if name in graph][:1])
    return graph


def rank(module):
    top = module.partition(".")[0]
    assert top in ORDER or not (PACKAGE / top).is_dir(), f"{top}/ has no place in the list"
    return ORDER.index(top) if top in ORDER else len(ORDER)


def test_imports_point_down():
    pairs = {(module, used) for module, uses in import_graph().items() for used in uses}
    assert ("cli.main", "errors") in pairs
    assert not {pair for pair in pairs if rank(pair[1]) < rank(pair[0])}


def test_no_circle():
    graphlib.TopologicalSorter(import_graph()).prepare()
