"""The saved fields of a table's rules."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kdesample._saving.fields import Fields
from kdesample._tables.columns.variables import Role, Variables
from kdesample._tables.rules.constraints import COMPARISONS, Comparison, Constraint, Exclusion, Ranges
from kdesample._tables.rules.expressions import OPERATORS, Expression, Name, Operation
from kdesample._tables.rules.formulas import Arithmetic, Formula, Lookup
from kdesample._tables.rules.rule_set import RuleSet


def write_rules(rules: RuleSet) -> dict[str, Any]:
    return {
        "formulas": [_write_formula(formula) for formula in rules.formulas.values()],
        "constraints": [
            _write_constraint(rule) | {"listed": rule not in rules.unlisted} for rule in rules.constraints
        ],
        "orders": write_orders(rules.orders),
    }


def read_rules(fields: Fields, variables: Variables) -> RuleSet:
    rules = RuleSet(variables)
    for formula in fields.records("formulas"):
        rules.add_formula(_read_formula(formula, variables))
    for constraint in fields.records("constraints"):
        rules.constraints.append(_read_constraint(constraint, variables))
        if not constraint.flag("listed"):
            rules.unlisted.append(rules.constraints[-1])
    rules.orders.update(read_orders(fields, "orders", variables))
    return rules


def write_orders(shares: Mapping[tuple[int, int], float]) -> list[dict[str, Any]]:
    return [
        {"lesser": lesser, "greater": greater, "share": share} for (lesser, greater), share in shares.items()
    ]


def read_orders(fields: Fields, name: str, variables: Variables) -> dict[tuple[int, int], float]:
    """A share for each of some pairs of numbers."""
    shares = {}
    for order in fields.records(name):
        pair = read_number(order, "lesser", variables), read_number(order, "greater", variables)
        shares[pair] = order.number("share", float, 0, 1)
    return shares


def read_number(fields: Fields, name: str, variables: Variables) -> int:
    """A variable that is a column's number."""
    v = fields.index(name, len(variables))
    fields.require(variables[v].role == Role.NUMBER, name, "be a number")
    return v


def _read_nominal(fields: Fields, name: str, variables: Variables) -> tuple[int, int]:
    """A variable that has levels, and how many."""
    v = fields.index(name, len(variables))
    fields.require(variables[v].n_levels, name, "have levels")
    return v, variables[v].n_levels


def _write_formula(formula: Formula) -> dict[str, Any]:
    common = {"target": formula.target, "rate": formula.rate, "tolerance": formula.tolerance}
    if isinstance(formula, Arithmetic):
        return common | {"type": "arithmetic", "expression": _write_expression(formula.expression)}
    assert isinstance(formula, Lookup)
    table = {"table": np.nan_to_num(formula.table), "applies": ~np.isnan(formula.table)}
    return common | table | {"type": "lookup", "source": formula.source, "cuts": formula.cuts}


def _read_formula(fields: Fields, variables: Variables) -> Formula:
    rate = fields.number("rate", float, 0, 0.5)
    tolerance = fields.number("tolerance", float, 0)
    if fields.text("type", ("arithmetic", "lookup")) == "arithmetic":
        expression = _read_expression(fields.record("expression"), variables)
        return Arithmetic(read_number(fields, "target", variables), rate, tolerance, expression)
    target = fields.index("target", len(variables))
    cuts = fields.rising("cuts", None) if fields.has("cuts") else None
    if cuts is None:
        source, keys = _read_nominal(fields, "source", variables)
    else:
        source = fields.index("source", len(variables))
        keys = len(cuts) + 1
        fields.require(not variables[source].n_levels, "cuts", "be of a number")
    table = fields.floats("table", keys + 1)
    if count := variables[target].n_levels:
        fields.require(np.isin(table, np.arange(count)).all(), "table", "hold levels")
    table = np.where(fields.array("applies", "b", keys + 1), table, np.nan)
    return Lookup(target, rate, tolerance, source, table, cuts)


def _write_constraint(rule: Constraint) -> dict[str, Any]:
    if isinstance(rule, Exclusion):
        return {"type": "exclusion", "first": rule.first, "second": rule.second, "absent": rule.absent}
    if isinstance(rule, Ranges):
        return {"type": "ranges", "group": rule.group, "number": rule.number, "ends": rule.ends}
    assert isinstance(rule, Comparison)
    sides = {"left": _write_expression(rule.left), "right": _write_expression(rule.right)}
    return sides | {"type": "comparison", "symbol": rule.symbol}


def _read_constraint(fields: Fields, variables: Variables) -> Constraint:
    kind = fields.text("type", ("exclusion", "ranges", "comparison"))
    if kind == "exclusion":
        first, height = _read_nominal(fields, "first", variables)
        second, width = _read_nominal(fields, "second", variables)
        return Exclusion(first, second, fields.array("absent", "b", height, width))
    if kind == "ranges":
        group, count = _read_nominal(fields, "group", variables)
        ends = fields.floats("ends", count, 2, least=-np.inf, most=np.inf)
        return Ranges(group, read_number(fields, "number", variables), ends)
    left, right = (_read_expression(fields.record(side), variables) for side in ("left", "right"))
    return Comparison(left, fields.text("symbol", COMPARISONS), right)


def _write_expression(expression: Expression) -> dict[str, Any]:
    if isinstance(expression, Name):
        return {"type": "name", "variable": expression.variable}
    if isinstance(expression, Operation):
        symbol, left, right = expression
        return {"type": symbol, "left": _write_expression(left), "right": _write_expression(right)}
    return {"type": "constant", "value": expression}


def _read_expression(fields: Fields, variables: Variables) -> Expression:
    kind = fields.text("type", ("name", "constant", *OPERATORS))
    if kind == "name":
        return Name(fields.index("variable", len(variables)))
    if kind == "constant":
        return fields.number("value")
    left, right = (_read_expression(fields.record(side), variables) for side in ("left", "right"))
    return Operation(kind, left, right)
