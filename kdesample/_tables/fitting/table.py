"""Fit a table: read its columns, find its rules, choose its structure, and grow its followers."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kdesample._base.progress import progress
from kdesample._base.types import Data
from kdesample._fit.crossfit import Fit
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.reading import ColumnOptions, read_columns
from kdesample._tables.drawing.conditions import Condition
from kdesample._tables.drawing.rows import RowDrawer
from kdesample._tables.fitting.structure import choose_structure
from kdesample._tables.fitting.training import training_rows, without_copies
from kdesample._tables.fitting.weighting import weighted_rows
from kdesample._tables.joint.model import TableModel
from kdesample._tables.rules.finding import add_found_rules
from kdesample._tables.rules.parsing import add_given_rules
from kdesample._tables.rules.rule_set import RuleSet

_ACCEPTANCE_ROWS = 4000


def fit_table(
    table: Sequence[Cells],
    sample_weight: Data,
    options: ColumnOptions,
    given_rules: Sequence[str],
    rng: np.random.Generator,
) -> tuple[TableModel, Fit | None]:
    """The model, and the aggregation that weighted its core's members."""
    with progress(10, "fitting") as tick:
        weights = np.ones(len(table[0]))
        if sample_weight is not None:
            table, weights = weighted_rows(table, sample_weight)
        variables, rows, people = read_columns(table, weights, options, rng)
        tick(2)
        rules = RuleSet(variables)
        add_given_rules(rules, given_rules, rows)
        rows, copies, weights = without_copies(variables, rows, weights)
        people = people[:, : len(weights)]  # which is shorter only where it has no groups
        add_found_rules(rules, rows, copies, weights, people, rng)
        training = training_rows(variables, rows, weights, people, rng)
        del rows
        tick(1)
        (fitted, plans), planner = choose_structure(rules, training, rng)
        tick(4)
        core = fitted.core if fitted else None
        model = TableModel(rules, core, planner.steps(plans), planner.training.encoding)
    return _with_acceptance(model, rng), fitted.fit if fitted else None


def _with_acceptance(model: TableModel, rng: np.random.Generator) -> TableModel:
    """Reject enough of each order's exceptions to match its rate, and measure how many rows are kept."""
    rules = model.rules
    if not (rules.constraints or rules.formulas or rules.orders):
        return model
    rates = {pair: rate for pair, rate in rules.orders.items() if rate}
    size = _ACCEPTANCE_ROWS * (5 if rates else 1)
    rows = RowDrawer(model, Condition.none(model), rng).candidates(size, "direct", "auto")[0]
    leniency = {}
    for (lesser, greater), rate in rates.items():
        exceptions = rules.out_of_order((lesser, greater), rows).sum()
        keepers = np.count_nonzero(~np.isnan(rows[lesser] + rows[greater])) - exceptions
        if exceptions > keepers * rate / (1 - rate) > 0:
            leniency[lesser, greater] = float(keepers * rate / (1 - rate) / exceptions)
    model = replace(model, leniency=leniency)
    return replace(model, log_acceptance=math.log(max(model.chance_of_keeping(rows).sum(), 1) / size))
