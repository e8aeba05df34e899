"""Imports point down the list in docs/contributing.md."""

import ast
from pathlib import Path

import kdesample as ks

LAYERS = [
    {
        "__init__",
        "__main__",
        "_cli",
        "_explorer",
        "plot",
        "metrics",
        "targets",
        "datasets",
        "_loading",
        "_cluster",
    },
    {"_tables"},
    {"_kde", "_fit"},
    {"_aggregation", "_samplers"},
    {"_mixture", "_calculus"},
    {"_kernels"},
    {"_checks", "_frames", "_estimator", "_storage", "_progress", "_memory", "_types"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imported(path):
    """The top-level modules of the package that a file imports. A public name comes from `__init__`."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                package, module, *_ = f"{getattr(node, 'module', None) or ''}.{alias.name}.".lstrip(
                    "."
                ).split(".")
                if package == "kdesample":
                    yield module if module in DEPTH else "__init__"


def test_imports_point_down():
    root = Path(ks.__file__).parent
    edges = {
        (path.relative_to(root).parts[0].removesuffix(".py"), module)
        for path in root.rglob("*.py")
        for module in imported(path)
    }
    assert ("_kde", "_mixture") in edges
    assert [(source, target) for source, target in edges if DEPTH[target] < DEPTH[source]] == []
