"""Arithmetic on columns: evaluating it, solving it for one column, and writing it down."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.columns.variables import Variables

OPERATORS: dict[str, Any] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": np.power,
}
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "**": 3}


class Name(NamedTuple):
    variable: int


class Operation(NamedTuple):
    symbol: str
    left: Expression
    right: Expression


type Expression = Name | Operation | float | Array  # an array has a number for each row
type Rows = Array | Mapping[int, Array]  # by variable; a few will do, where all would be dear to copy


def evaluate(expression: Expression, variables: Variables, rows: Rows) -> Array:
    """An amount for each row, which is NaN where a column is absent or the arithmetic fails."""
    if isinstance(expression, Name):
        return variables.amounts(expression.variable, rows[expression.variable])
    if not isinstance(expression, Operation):
        return np.asarray(expression, float)
    left = evaluate(expression.left, variables, rows)
    right = evaluate(expression.right, variables, rows)
    with np.errstate(all="ignore"):
        result = OPERATORS[expression.symbol](left, right)
    return np.where(np.isfinite(result) & ~np.isnan(left) & ~np.isnan(right), result, np.nan)


def names_in(expression: Expression) -> Iterator[int]:
    """Each variable, as often as it occurs."""
    if isinstance(expression, Name):
        yield expression.variable
    elif isinstance(expression, Operation):
        yield from names_in(expression.left)
        yield from names_in(expression.right)


def solve(
    expression: Expression, result: Expression, variable: int, linear: bool = False
) -> Expression | None:
    """What a variable must be for the expression to give `result`, if it occurs once and can be isolated.

    With `linear`, it must not be in a denominator or a power. Otherwise a base is taken to be positive.
    """
    if list(names_in(expression)).count(variable) != 1:
        return None
    while isinstance(expression, Operation):
        symbol, left, right = expression
        if variable in names_in(left):
            if symbol == "**" and linear:
                return None
            inverse = {"+": "-", "-": "+", "*": "/", "/": "*", "**": "**"}[symbol]
            result = Operation(inverse, result, Operation("/", 1.0, right) if symbol == "**" else right)
            expression = left
        elif symbol in "+*":
            result = Operation("-" if symbol == "+" else "/", result, left)
            expression = right
        elif symbol == "-" or (symbol == "/" and not linear):
            result = Operation(symbol, left, result)
            expression = right
        else:
            return None
    return result


def write(expression: Expression, variables: Variables, outer: int = 0) -> str:
    """As a user would type it. It gets brackets if it binds less tightly than `outer`."""
    if isinstance(expression, Name):
        return variables.name(expression.variable)
    if not isinstance(expression, Operation):
        return f"({expression:.12g})" if expression < 0 and outer > 2 else f"{expression:.12g}"
    symbol, left, right = expression
    own = _PRECEDENCE[symbol]
    if symbol == "**":
        text = f"{write(left, variables, own + 1)}**{write(right, variables, own)}"
    else:
        text = f"{write(left, variables, own)} {symbol} {write(right, variables, own + 1)}"
    return f"({text})" if own < outer else text
