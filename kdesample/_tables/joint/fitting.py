"""Fit a table: read its columns, find its rules, choose its structure, and grow its followers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.progress import progress
from kdesample._base.types import Array
from kdesample._fit.crossfit import Fit
from kdesample._kernels.threads import map_on_cores
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.building import disguised, fit_column
from kdesample._tables.columns.column import Column
from kdesample._tables.columns.kinds import infer_kind
from kdesample._tables.columns.levels import Levels
from kdesample._tables.columns.variables import Variables
from kdesample._tables.joint.drawing import Drawer
from kdesample._tables.joint.model import TableModel
from kdesample._tables.joint.structure import choose_structure
from kdesample._tables.joint.training import training_rows, without_copies
from kdesample._tables.rules.finding import add_found_rules
from kdesample._tables.rules.parsing import add_given_rules
from kdesample._tables.rules.rule_set import RuleSet

_ACCEPTANCE_ROWS = 4000


class Options(NamedTuple):
    """As `Synthesizer` takes them."""

    kinds: Mapping[Any, str]
    bounds: Mapping[Any, Any]
    periodic: Mapping[Any, Any]
    rules: Sequence[str]


def fit_table(
    table: Sequence[Cells], options: Options, rng: np.random.Generator
) -> tuple[TableModel, Fit | None]:
    """The model, and the aggregation that weighted its core's members."""
    with progress(10, "fitting") as tick:
        variables, rows = _read(table, options)
        tick(2)
        rules = RuleSet(variables)
        add_given_rules(rules, options.rules, rows)
        rows, weights = without_copies(variables, rows)
        add_found_rules(rules, rows, weights, rng)
        training = training_rows(variables, rows, weights, rng)
        del rows
        tick(1)
        (fitted, plans), planner = choose_structure(rules, training, rng)
        tick(4)
        model = TableModel(
            rules, fitted.core if fitted else None, planner.steps(plans), planner.training.encoding
        )
    return _with_acceptance(model, rng), fitted.fit if fitted else None


def _read(table: Sequence[Cells], options: Options) -> tuple[Variables, Array]:
    """The table's variables, which hold no replaced label, and its rows."""

    def read(cells: Cells) -> tuple[Column, Array]:
        name = cells.name
        if name not in options.kinds and cells.values.dtype.kind in "mM" and len(cells.present) == 1:
            cells = replace(cells, missing=np.ones(len(cells), bool))  # a lone date would come back
        declared = name in options.bounds or name in options.periodic
        kind = options.kinds.get(name) or ("auto" if declared else infer_kind(cells))
        column = fit_column(cells, kind, options.bounds.get(name), options.periodic.get(name))
        rows = Variables([column]).read([cells])[0]
        return disguised(column, cells) if isinstance(
            column, Levels
        ) and kind == "pseudonym" else column, rows

    columns, rows = zip(*map_on_cores(read, table), strict=True)
    return Variables(columns), np.concatenate(rows)


def _with_acceptance(model: TableModel, rng: np.random.Generator) -> TableModel:
    """Reject enough of each order's exceptions to match its rate, and measure how many rows are kept."""
    rules = model.rules
    if not (rules.constraints or rules.formulas or rules.orders):
        return model
    rates = {pair: rate for pair, rate in rules.orders.items() if rate}
    size = _ACCEPTANCE_ROWS * (5 if rates else 1)
    rows = Drawer(model, {}, rng).candidates(size, "direct", "auto")[0]
    leniency = {}
    for (lesser, greater), rate in rates.items():
        exceptions = rules.out_of_order((lesser, greater), rows).sum()
        keepers = np.count_nonzero(~np.isnan(rows[lesser] + rows[greater])) - exceptions
        if exceptions > keepers * rate / (1 - rate) > 0:
            leniency[lesser, greater] = float(keepers * rate / (1 - rate) / exceptions)
    model = replace(model, leniency=leniency)
    return replace(model, log_acceptance=math.log(max(model.chance_of_keeping(rows).sum(), 1) / size))
