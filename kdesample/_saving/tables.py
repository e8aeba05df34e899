"""The saved fields of a fitted `Synthesizer`."""

import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kdesample._saving.columns import read_column, write_column
from kdesample._saving.densities import read_mixture, write_mixture, write_seed
from kdesample._saving.fields import Fields, tupled
from kdesample._tables.cells.table import LIBRARIES
from kdesample._tables.columns.column import Column
from kdesample._tables.columns.numbers import Numbers
from kdesample._tables.joint.components import Components
from kdesample._tables.joint.links import Link
from kdesample._tables.joint.model import TableModel, layout_of

_BY_COLUMN = ("kinds", "bounds", "periodic")  # the options that are dicts


def write_synthesizer_params(params: dict[str, Any]) -> dict[str, Any]:
    return {name: _to_pairs(params[name]) for name in _BY_COLUMN} | {"rng": write_seed(params["rng"])}


def read_synthesizer_params(fields: Fields) -> dict[str, Any]:
    by_column = {name: dict(tupled(fields.raw(name))) if fields.has(name) else None for name in _BY_COLUMN}
    return by_column | {"rng": fields.raw("rng")}


def _to_pairs(option: Mapping[Any, Any] | None) -> list[Any] | None:
    """An option as JSON can hold it, whose keys are only text and which has no dates."""

    def plain(ends: Any) -> list[Any]:
        return [end if isinstance(end, numbers.Real | None) else str(end) for end in ends]

    if option is None:
        return None
    return [[name, value if isinstance(value, str) else plain(value)] for name, value in option.items()]


def write_synthesizer(synthesizer: Any) -> dict[str, Any]:
    model = synthesizer._model
    components = model.components
    return {
        "library": synthesizer._library,
        "bandwidths": synthesizer.bandwidths_,
        "weights": synthesizer.weights_,
        "columns": [write_column(column) for column in model.columns],
        "links": [
            {"target": k.target, "source": k.source, "table": k.table, "cuts": k.cuts} for k in model.links
        ],
        "mixture": write_mixture(components.mixture),
        "own": components.own,
        "keep": components.keep,
        "chances": components.chances,
    }


def read_synthesizer(synthesizer: Any, fields: Fields) -> None:
    """Give an unfitted `Synthesizer` its fit."""
    synthesizer._library = fields.text("library", LIBRARIES) if fields.has("library") else None
    synthesizer.bandwidths_ = fields.floats("bandwidths", None, least=0)
    synthesizer.weights_ = fields.floats("weights", len(synthesizer.bandwidths_), least=0)
    columns = [read_column(column) for column in fields.records("columns")]
    links = [_read_link(link, columns) for link in fields.records("links")]
    numeric, coded, edges = layout_of(columns, links)
    mixture = read_mixture(fields.record("mixture"))
    fields.require(mixture.d == max(len(numeric), 1), "mixture", "have a score for each column of numbers")
    blocks = len(mixture.sizes)
    own = fields.indices("own", mixture.n_centres, len(coded), below=np.diff(edges)).astype(np.int16)
    keep = fields.floats("keep", blocks, least=0, most=1 - 1e-9)
    chances = fields.floats("chances", blocks, edges[-1], least=1e-300, most=1.001)
    synthesizer._model = TableModel(columns, links, Components(mixture, own, keep, chances, edges))


def _read_link(fields: Fields, columns: Sequence[Column]) -> Link:
    target = fields.index("target", len(columns))
    source = fields.index("source", len(columns))
    cuts = fields.rising("cuts", None) if fields.has("cuts") else None
    fields.require(cuts is None or isinstance(columns[source], Numbers), "cuts", "be of a column of numbers")
    keys = columns[source].n_codes if cuts is None else len(cuts) + 2
    return Link(target, source, fields.indices("table", keys, below=columns[target].n_codes), cuts)
