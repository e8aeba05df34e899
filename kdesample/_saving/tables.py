"""The saved fields of a fitted `Synthesizer`."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from kdesample._saving.columns import read_column, read_map, write_column, write_map
from kdesample._saving.densities import read_mixture, write_mixture, write_seed
from kdesample._saving.fields import Fields, tupled
from kdesample._saving.followers import read_encoding, read_follower, write_encoding, write_follower
from kdesample._saving.rules import read_orders, read_rules, write_orders, write_rules
from kdesample._tables.cells.table import LIBRARIES
from kdesample._tables.columns.groups import Group
from kdesample._tables.columns.variables import Variables
from kdesample._tables.followers.features import Encoding
from kdesample._tables.joint.components import Components
from kdesample._tables.joint.core import Core
from kdesample._tables.joint.model import TableModel
from kdesample._tables.joint.steps import Step

_BY_COLUMN = ("kinds", "bounds", "periodic")  # the options that are dicts


def write_synthesizer_params(params: dict[str, Any]) -> dict[str, Any]:
    by_column = {name: _to_pairs(params[name]) for name in _BY_COLUMN}
    rules = None if params["rules"] is None else list(params["rules"])
    return by_column | {"rules": rules, "rng": write_seed(params["rng"])}


def read_synthesizer_params(fields: Fields) -> dict[str, Any]:
    by_column = {name: dict(tupled(fields.raw(name))) if fields.has(name) else None for name in _BY_COLUMN}
    return by_column | {
        "rules": fields.texts("rules") if fields.has("rules") else None,
        "rng": fields.raw("rng"),
    }


def _to_pairs(option: Mapping[Any, Any] | None) -> list[Any] | None:
    """An option as JSON can hold it, whose keys are only text and which has no dates."""

    def plain(ends: Any) -> list[Any]:
        return [end if isinstance(end, numbers.Real | None) else str(end) for end in ends]

    if option is None:
        return None
    return [[name, value if isinstance(value, str) else plain(value)] for name, value in option.items()]


def write_synthesizer(synthesizer: Any) -> dict[str, Any]:
    model: TableModel = synthesizer._model
    return {
        "library": synthesizer._library,
        "bandwidths": synthesizer.bandwidths_,
        "weights": synthesizer.weights_,
        "columns": [write_column(column) for column in model.variables.columns],
        "groups": [_write_group(group) for group in model.variables.groups],
        "variables": _listed(model.variables),
        "encoding": write_encoding(model.encoding),
        "rules": write_rules(model.rules),
        "core": model.core and _write_core(model.core),
        "steps": [
            {"variable": step.variable, "followers": list(map(write_follower, step.followers))}
            for step in model.steps
        ],
        "log_acceptance": model.log_acceptance,
        "leniency": write_orders(model.leniency),
    }


def _write_group(group: Group) -> dict[str, Any]:
    return {
        "key": group.key,
        "columns": np.array(group.columns, np.int64),
        "ancestors": np.array(group.ancestors, np.int64),
    }


def _read_variables(fields: Fields) -> Variables:
    columns = [read_column(column) for column in fields.records("columns")]
    shown = len(columns) - len(fields.raw("groups"))
    groups = []
    for g, group in enumerate(fields.records("groups")):
        members = group.indices("columns", None, below=shown).tolist()
        key = group.index("key", shown)
        ancestors = group.indices("ancestors", None, below=g).tolist()
        fields.require(key in members and columns[shown + g].is_numeric, "groups", "have a key and a counter")
        groups.append(Group(key, members, ancestors))
    return Variables(columns, groups)


def _listed(variables: Variables) -> list[list[Any]]:
    """Other fields name a variable by its place in this list."""
    return [[variable.column, variable.role.name.lower()] for variable in variables]


def read_synthesizer(synthesizer: Any, fields: Fields) -> None:
    """Give an unfitted `Synthesizer` its fit."""
    synthesizer._library = fields.text("library", LIBRARIES) if fields.has("library") else None
    synthesizer.bandwidths_ = fields.floats("bandwidths", None, least=0)
    synthesizer.weights_ = fields.floats("weights", len(synthesizer.bandwidths_), least=0)
    variables = _read_variables(fields)
    fields.require(fields.raw("variables") == _listed(variables), "variables", "be those of the columns")
    encoding = read_encoding(fields.record("encoding"), variables)
    model = TableModel(
        read_rules(fields.record("rules"), variables),
        _read_core(fields.record("core"), variables) if fields.has("core") else None,
        [_read_step(step, encoding) for step in fields.records("steps")],
        encoding,
        fields.number("log_acceptance", float, -100, 0),
        read_orders(fields, "leniency", variables),
    )
    fields.require(sorted(model.order) == list(range(len(variables))), "steps", "draw each variable once")
    synthesizer._model = model


def _read_step(fields: Fields, encoding: Encoding) -> Step:
    v = fields.index("variable", len(encoding.variables))
    return Step(v, [read_follower(follower, v, encoding) for follower in fields.records("followers")])


def _write_core(core: Core) -> dict[str, Any]:
    return {
        "maps": [write_map(quantiles) | {"column": j} for j, quantiles in core.maps.items()],
        "coded": np.array(core.coded, np.int64),
        "mixture": write_mixture(core.components.mixture),
        "own": core.components.own,
        "keep": core.components.keep,
        "chances": core.components.chances,
    }


def _read_core(fields: Fields, variables: Variables) -> Core:
    columns = variables.columns
    maps = {saved.index("column", len(columns)): read_map(saved) for saved in fields.records("maps")}
    fields.require(all(columns[j].is_numeric for j in maps), "maps", "be of numbers")
    coded = fields.indices("coded", None, below=len(columns)).tolist()
    edges = np.cumsum([0, *(columns[j].n_codes for j in coded)])
    mixture = read_mixture(fields.record("mixture"))
    fields.require(mixture.d == max(len(maps), 1), "mixture", "have a score for each map")
    is_full = mixture.dtype == np.float64 and mixture.covariances.diagonal(0, 1, 2).all()
    fields.require(is_full, "mixture", "be in float64, and vary in every score")
    blocks = len(mixture.sizes)
    own = fields.indices("own", mixture.n_centres, len(coded), below=np.diff(edges)).astype(np.int16)
    keep = fields.floats("keep", blocks, least=0, most=1 - 1e-9)
    chances = fields.floats("chances", blocks, edges[-1], least=1e-300, most=1.001)
    return Core(variables, maps, coded, Components(mixture, own, keep, chances, edges))
