"""Imports point down the list in docs/contributing.md."""

import ast
from pathlib import Path

import kdesample as ks

LAYERS = [
    [
        "__init__",
        "__main__",
        "_cli",
        "_explorer",
        "plot",
        "metrics",
        "targets",
        "datasets",
        "_loading",
        "_distributed",
    ],
    ["_synthesizer", "_cluster"],
    ["_kde"],
    ["_saving"],
    ["_tables.report"],
    ["_tables.fitting"],
    ["_tables.drawing"],
    ["_tables.joint"],
    ["_tables.followers"],
    ["_tables.rules"],
    ["_tables.columns"],
    ["_tables.identities"],
    ["_fit"],
    ["_aggregation", "_samplers"],
    ["_probability"],
    ["_folding"],
    ["_mixture", "_calculus"],
    ["_law"],
    ["_floor", "_kernels"],
    ["_tables.files"],
    ["_tables.text"],
    ["_tables.cells"],
    ["_frames"],
    ["_base", "_tables"],
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def part_of(module):
    """The part of the package that a dotted name is in. A public name comes from `__init__`."""
    names = module.split(".")
    return next((part for part in (".".join(names[:2]), names[0]) if part in DEPTH), "__init__")


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), "the kernels' cache follows only absolute imports"
            for alias in node.names:
                name = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
                package, _, module = name.partition(".")
                if package == "kdesample":
                    yield part_of(module)


def test_imports_point_down():
    root = Path(ks.__file__).parent
    edges = {
        (part_of(".".join(path.relative_to(root).with_suffix("").parts)), module)
        for path in root.rglob("*.py")
        for module in imported(path)
    }
    assert ("_kde", "_mixture") in edges
    upward = [(source, target) for source, target in edges if DEPTH[target] < DEPTH[source]]
    assert upward == [("_mixture", "_saving")]  # a pickle enters the schema through `Mixture.restore`
