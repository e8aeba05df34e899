"""Check a formula on rows, with as much room as their rounding explains."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.columns.variables import Role, Variables
from kdesample._tables.rules.expressions import Expression
from kdesample._tables.rules.formulas import Arithmetic
from kdesample._tables.rules.rule_set import LEAST_ROWS, MOST_EXCEPTIONS, SURPRISE, exception_rate


def strict_formula(target: int, expression: Expression, variables: Variables, rows: Array) -> Arithmetic:
    """With room only for the target's own rounding, and for that of floating point."""
    formula = Arithmetic(target, 0.0, 0.0, expression)
    column = variables.column(target)
    dtypes = [
        variables.column(v).unit for v in (target, *formula.sources) if variables[v].role == Role.NUMBER
    ]
    precision = max(
        [1e-14 if column.step else 1e-11, *(4 * np.finfo(t).eps for t in dtypes if t.kind == "f")]
    )
    largest = np.fmax.reduce(np.abs(rows[target] + column.origin / (column.step or 1)), initial=0)
    return replace(formula, tolerance=column.half * (1 + 1e-5) + float(precision * largest))


def loose_formula(formula: Arithmetic, variables: Variables, rows: Array) -> Arithmetic:
    """With as much more room as the rows need, and the rounding of the sources' decimals explains."""
    expected = formula.expected(variables, rows)
    room = np.full(len(expected), formula.tolerance)
    for source in formula.sources:
        if variables[source].role == Role.NUMBER and variables.column(source).decimals:
            moved = {v: rows[v] + 0.5 * (v == source) for v in formula.sources}
            room += np.abs(formula.expected(variables, moved) - expected)
    errors = np.abs(rows[formula.target] - expected)
    return replace(formula, tolerance=float(np.max(errors, where=errors <= room, initial=formula.tolerance)))


def verified(target: int, expression: Expression, variables: Variables, rows: Array) -> Arithmetic | None:
    """The rule, if it nearly always holds and would not if any one source were shuffled."""
    formula = strict_formula(target, expression, variables, rows)
    errors = np.abs(rows[target] - formula.expected(variables, rows))
    n = int(np.count_nonzero(~np.isnan(errors)))
    if n < LEAST_ROWS or (errors > 50 * formula.tolerance).sum() > n / 2:
        return None
    if (errors > formula.tolerance).sum() > MOST_EXCEPTIONS * n:
        formula = loose_formula(formula, variables, rows)
        if formula.tolerance > 0.03 * np.nanstd(rows[target]):
            return None
    exceptions = int((errors > formula.tolerance).sum())
    if exceptions > MOST_EXCEPTIONS * n:
        return None
    used = np.flatnonzero(~np.isnan(errors))
    for source in formula.sources:
        shuffled = {v: rows[v, used] for v in (target, *formula.sources)}
        shuffled[source] = np.random.default_rng(0).permutation(shuffled[source])
        if formula.broken(variables, shuffled).sum() < max(SURPRISE, 10 * exceptions):
            return None
    return replace(formula, rate=exception_rate(exceptions, n))


def tightest(
    target: int, expressions: Sequence[Expression], variables: Variables, rows: Array
) -> Arithmetic | None:
    """The first that holds, unless a later one comes clearly nearer."""
    formulas = [formula for e in expressions if (formula := verified(target, e, variables, rows))]
    misses = [np.nanquantile(np.abs(rows[target] - f.expected(variables, rows)), 0.75) for f in formulas]
    near = [
        f for f, miss in zip(formulas, misses, strict=True) if miss <= 1.2 * min(misses) + 0.01 * f.tolerance
    ]
    return near[0] if near else None
