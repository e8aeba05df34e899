"""Find the pairs of columns of which one is never greater than the other."""

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.columns.variables import Role
from kdesample._tables.rules.constraints import Comparison
from kdesample._tables.rules.expressions import Name
from kdesample._tables.rules.rule_set import LEAST_ROWS, MOST_EXCEPTIONS, SURPRISE, RuleSet, exception_rate

_SCREENED_ROWS = 200
_MOST_PER_COLUMN = 3


def add_orders(rules: RuleSet, rows: Array, rng: np.random.Generator) -> None:
    variables = rules.variables
    numbers = [v for v in variables.with_role(Role.NUMBER) if not variables.column(v).period]
    kinds = [variables.column(v).unit.kind if variables.column(v).is_temporal else "" for v in numbers]
    some = rows[:, rng.permutation(rows.shape[1])[: 25 * _SCREENED_ROWS]]
    amounts = np.array([variables.amounts(v, some[v]) for v in numbers]).reshape(len(numbers), some.shape[1])
    found = []
    for i, lesser in enumerate(numbers):
        screened = np.flatnonzero(~np.isnan(amounts[i]))[:_SCREENED_ROWS]
        passed = (amounts[i, screened] > amounts[:, screened]).sum(axis=1) <= 7
        for k in np.flatnonzero(passed).tolist():
            possible = kinds[i] == kinds[k] and not rules.is_implied(lesser, numbers[k])
            if possible and (by_chance := _by_chance(amounts[i], amounts[k])):
                found.append((by_chance, lesser, numbers[k]))
    for by_chance, lesser, greater in sorted(found, reverse=True)[: _MOST_PER_COLUMN * len(numbers)]:
        order = Comparison(Name(lesser), "<=", Name(greater))
        n = int((~np.isnan(rows[lesser] + rows[greater])).sum())
        exceptions = int(order.broken(variables, rows).sum())
        believable = n >= LEAST_ROWS and by_chance * n >= max(SURPRISE, 10 * exceptions)
        if believable and exceptions <= MOST_EXCEPTIONS * n and (greater, lesser) not in rules.orders:
            add_order(rules, order, exception_rate(exceptions, n))
    _unlist_implied(rules)


def add_order(rules: RuleSet, order: Comparison, rate: float) -> None:
    lesser, greater = order.variables
    if (lesser, greater) in rules.orders:
        return
    rules.orders[lesser, greater] = rate
    if not rate:
        rules.constraints.append(order)
    if (lesser in rules.formulas) != (greater in rules.formulas):  # only the free one can give way
        rules.prefer(*((lesser, greater) if lesser in rules.formulas else (greater, lesser)))


def _by_chance(lesser: Array, greater: Array) -> float:
    """The share of rows that would break the order if the columns were independent, or 0 if that is no sign.

    Columns that merely rise together can lie far apart, so a rule must also come near to binding.
    """
    both = ~np.isnan(lesser + greater)
    lesser = lesser[both]
    greater = greater[both]
    if len(lesser) < 10 or lesser.max() <= greater.min():
        return 0.0
    by_chance = np.searchsorted(np.sort(greater), lesser).mean() / len(lesser)
    nearest, usual = np.quantile(greater - lesser, [0.01, 0.75])
    binds = nearest <= 0.25 * usual or usual < 0.25 * np.std(greater)
    return float(by_chance) if binds or by_chance > 0.2 else 0.0


def _unlist_implied(rules: RuleSet) -> None:
    """With a <= b and b <= c, a <= c goes without saying. It is kept, to leave room if b is drawn last."""
    strict = {pair for pair, rate in rules.orders.items() if not rate}
    by_pair = {tuple(rule.variables): rule for rule in rules.constraints if isinstance(rule, Comparison)}
    for a, c in sorted(strict):
        if (a, c) in by_pair and any(
            (a, b) in strict and (b, c) in strict for b in range(len(rules.variables))
        ):
            rules.unlisted.append(by_pair[a, c])
