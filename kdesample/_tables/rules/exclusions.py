"""Find what never occurs together, though chance would have given it many times."""

import itertools

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.screening import level_extremes
from kdesample._tables.columns.variables import Role
from kdesample._tables.rules.allowed import indices
from kdesample._tables.rules.constraints import Constraint, Exclusion, Ranges
from kdesample._tables.rules.rule_set import SURPRISE, RuleSet

_EDGE_ROWS = 10  # that must share a level's extreme before that is an edge, and not the end of a tail


def add_exclusions(rules: RuleSet, rows: Array, weights: Array) -> None:
    """A row's weight is its number of copies."""
    variables = rules.variables
    nominal = {v: indices(rows[v]) + 1 for v in range(len(variables)) if variables[v].n_levels}  # 0 is absent
    totals = {v: np.bincount(levels, weights)[1:] for v, levels in nominal.items()}
    for first, second in itertools.combinations(nominal, 2):
        most = totals[first].max(initial=0) * totals[second].max(initial=0)
        if most >= SURPRISE * min(totals[first].sum(), totals[second].sum()) and not rules.is_implied(
            first, second
        ):
            shape = variables[first].n_levels + 1, variables[second].n_levels + 1
            cells = nominal[first] * shape[1] + nominal[second]
            counts = np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)[1:, 1:]
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
            if (absent := (counts == 0) & (expected >= SURPRISE)).any():
                _add(rules, Exclusion(first, second, absent))
    groups = [v for v in nominal if v not in variables.derived]
    for number in variables.with_role(Role.NUMBER) if groups else ():
        ordered = np.sort(rows[number][~np.isnan(rows[number])])
        if (ordered[_EDGE_ROWS - 1 :] == ordered[: max(len(ordered) - _EDGE_ROWS + 1, 0)]).any():
            for group in groups:
                if not variables.column(number).period and not rules.is_implied(group, number):
                    ends = _edges(rows[group], rows[number], ordered, variables[group].n_levels)
                    if np.isfinite(ends).any():
                        _add(rules, Ranges(group, number, ends))


def _edges(levels: Array, x: Array, ordered: Array, n_levels: int) -> Array:
    """Each level's least and greatest x, where many rows lie on it and chance would put many beyond."""
    endless = np.tile([-np.inf, np.inf], (n_levels, 1))
    extremes = -endless
    ties = np.zeros((n_levels, 2), np.int64)
    level_extremes(levels, x, extremes, ties)
    below = np.searchsorted(ordered, extremes[:, 0])
    above = len(ordered) - np.searchsorted(ordered, extremes[:, 1], "right")
    edge = (ties >= _EDGE_ROWS) & (np.c_[below, above] >= SURPRISE)
    if edge.any():
        sizes = np.bincount(levels[~np.isnan(levels + x)].astype(np.int64), minlength=n_levels)
        edge &= np.c_[below, above] * sizes[:, None] / len(ordered) >= SURPRISE
    return np.where(edge, extremes, endless)


def _add(rules: RuleSet, constraint: Constraint) -> None:
    """A computed variable cannot give way, so it comes first. A gap comes last, so filling it is free."""
    rules.constraints.append(constraint)

    def lateness(v: int) -> int:
        if v in rules.formulas or v in rules.variables.derived:
            return 0
        return 2 if rules.variables[v].role == Role.STATE else 1

    first, second = sorted(constraint.variables, key=lateness)
    if lateness(first) < lateness(second):
        rules.prefer(first, second)
