"""Find a table's rules, the most exact kinds first."""

from dataclasses import replace

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.columns.groups import one_row_each
from kdesample._tables.rules.arithmetic import add_arithmetic
from kdesample._tables.rules.exclusions import add_exclusions
from kdesample._tables.rules.lookups import add_lookups, candidate_lookups
from kdesample._tables.rules.orders import add_orders
from kdesample._tables.rules.rule_set import RuleSet


def add_found_rules(
    rules: RuleSet, rows: Array, copies: Array, weights: Array, people: Array, rng: np.random.Generator
) -> None:
    """A rule about people is judged on one row of each. Weights count only in the rates of exceptions."""
    variables = rules.variables
    for stage in range(len(people) + 1):
        rules.open = variables.stages == stage
        if not rules.open.any():
            continue
        own = rows
        some: Array | slice = slice(None)
        if stage < len(people):
            some = one_row_each(people[stage])
            own = np.where(variables.visible(stage)[:, None], rows[:, some], np.nan)
        elif stage:
            own = np.where(variables.visible(None)[:, None], rows, np.nan)
        _add_rules(rules, own, copies[some], rng)
        _weigh_rates(rules, own, weights[some])


def _add_rules(rules: RuleSet, rows: Array, copies: Array, rng: np.random.Generator) -> None:
    pairs = candidate_lookups(rules, rows, rng)
    by_level = [pair for pair in pairs if rules.variables[pair[0]].n_levels]
    by_number = [pair for pair in pairs if not rules.variables[pair[0]].n_levels]
    add_lookups(rules, by_level, rows, copies)
    add_arithmetic(rules, rows, rng)  # before lookups by number, which would not hold between those seen
    add_lookups(rules, by_number, rows, copies)
    _draw_finest_terms_last(rules, rows)
    add_orders(rules, rows, rng)
    add_exclusions(rules, rows, copies)


def _draw_finest_terms_last(rules: RuleSet, rows: Array) -> None:
    """Given a total, only the last of its terms is solved for, so it should have room for any answer."""
    some = rows[:, :: rows.shape[1] // 5000 + 1]
    for formula in rules.formulas.values():
        values = {v: len(np.unique(some[v])) for v in formula.sources if v not in rules.formulas}
        for source in formula.sources if values else ():
            finest = max(values, key=values.__getitem__)
            if 2 * values.get(source, 0) < values[finest]:
                rules.prefer(source, finest)


def _weigh_rates(rules: RuleSet, rows: Array, weights: Array) -> None:
    """Weights are no evidence for a rule, but they count in the share of rows that are its exceptions."""

    def rate(broken: Array, values: Array) -> float:
        return min(float(weights[broken].sum() / weights[~np.isnan(values)].sum()), 0.5)

    for v, formula in rules.formulas.items():
        if formula.rate and rules.open[v]:
            errors = rows[v] - formula.expected(rules.variables, rows)
            rules.formulas[v] = replace(formula, rate=rate(formula.broken(rules.variables, rows), errors))
    for (lesser, greater), share in rules.orders.items():
        if share and rules.open[[lesser, greater]].any():
            broken = rules.out_of_order((lesser, greater), rows)
            rules.orders[lesser, greater] = rate(broken, rows[lesser] + rows[greater])
