"""The user's own rules. Their text is parsed, and is never run."""

import ast
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.columns.levels import Levels
from kdesample._tables.columns.numbers import Numbers
from kdesample._tables.columns.variables import Role, Variables
from kdesample._tables.rules.constraints import Comparison
from kdesample._tables.rules.expressions import Expression, Name, Operation, solve
from kdesample._tables.rules.orders import add_order
from kdesample._tables.rules.rule_set import RuleSet
from kdesample._tables.rules.verifying import loose_formula, strict_formula

_LONGEST = 1000  # characters
_MOST_PARTS = 200  # names, numbers and operators
_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_GRAMMAR = "a rule may hold only column names, numbers, + - * / **, brackets, and one of = < <= > >="


def add_given_rules(rules: RuleSet, texts: Sequence[str], rows: Array) -> None:
    """`rows` are all of the table's, in its own order, so that an error can name one."""
    if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"rules must be a list of texts, such as ['start <= end'], not {texts!r}")
    for text in texts:
        try:
            _add(rules, parse(text, rules.variables), rows)
        except ValueError as error:
            raise ValueError(f"the rule {text[:200]!r} cannot be kept: {error}") from None


def _add(rules: RuleSet, comparison: Comparison, rows: Array) -> None:
    variables = rules.variables
    if not comparison.variables:
        raise ValueError("it names no column that varies")
    if comparison.symbol != "=":
        _require_kept(comparison.broken(variables, rows))
        if (
            isinstance(comparison.left, Name)
            and isinstance(comparison.right, Name)
            and _are_numbers(comparison, variables)
        ):
            add_order(rules, comparison, 0.0)
        if comparison not in rules.constraints:
            rules.constraints.append(comparison)
        return
    if len(set(comparison.variables)) == 1:
        raise ValueError("an equation needs two columns that vary; to fix one at a value, sample with given")
    failures = []
    for target, expression in _solutions(comparison):
        if variables[target].role == Role.NUMBER:
            formula = loose_formula(strict_formula(target, expression, variables, rows), variables, rows)
            failures.append(formula.broken(variables, rows))
            if not failures[-1].any() and rules.can_compute(target, formula.sources):
                rules.add_formula(formula)
                return
            if Name(target) in (comparison.left, comparison.right):
                _require_kept(failures[-1])
    if failures:
        _require_kept(min(failures, key=np.count_nonzero))
    raise ValueError("it needs a column of numbers that occurs once in it, and that no other rule computes")


def _are_numbers(comparison: Comparison, variables: Variables) -> bool:
    plain = [
        variables[v].role == Role.NUMBER and not variables.column(v).period for v in comparison.variables
    ]
    return len(plain) == 2 and all(plain)


def _solutions(equation: Comparison) -> list[tuple[int, Expression]]:
    """Each column that it can be solved for, with the solution. One that stands alone comes first."""
    sides = [(equation.left, equation.right), (equation.right, equation.left)]
    found = []
    for side, other in sorted(sides, key=lambda pair: not isinstance(pair[0], Name)):
        for v in sorted(equation.variables, reverse=True):
            if (
                solve(Operation("-", side, other), 0.0, v) is not None
                and (solution := solve(side, other, v)) is not None
            ):
                found.append((v, solution))
    return found


def _require_kept(broken: Array) -> None:
    if broken.any():
        count = int(broken.sum())
        others = f", and so do {count - 1:,} more" if count > 1 else ""
        raise ValueError(f"row {np.argmax(broken)} of the table breaks it, counting from 0{others}")


def parse(text: str, variables: Variables) -> Comparison:
    """A name that is not a Python identifier goes between backticks."""
    if len(text) > _LONGEST:
        raise ValueError(f"it is over the limit of {_LONGEST:,} characters")
    names: list[str] = []

    def set_aside(name: re.Match[str]) -> str:
        names.append(name[1] or name[0])
        return f" _{len(names) - 1} "

    if re.search(r"(?<![\w.])\d{4}[-/]\d\d?[-/]\d\d?\b", re.sub(r"`[^`]+`", "", text)):
        raise ValueError("a rule cannot hold a date; put it in the column's bounds")
    # Names never reach Python's parser, so a column may be called `class` or `from`.
    plain = re.sub(r"`([^`]+)`|(?<![\w.])[^\W\d]\w*", set_aside, unicodedata.normalize("NFC", text))
    plain = re.sub(r"(?<![<>=!])=(?!=)", "==", " ".join(plain.split()))
    try:
        tree = ast.parse(plain, mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise ValueError(f"{_GRAMMAR}; a name with spaces goes between backticks") from None
    if not isinstance(tree, ast.Compare) or len(tree.ops) != 1 or "#" in plain:
        raise ValueError(_GRAMMAR)
    if sum(isinstance(node, ast.expr) for node in ast.walk(tree)) > _MOST_PARTS:
        raise ValueError(f"it is over the limit of {_MOST_PARTS} names, numbers and operators")

    def expression(node: ast.expr) -> Expression:
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            return Operation(_OPERATORS[type(node.op)], expression(node.left), expression(node.right))
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub | ast.UAdd):
            inner = expression(node.operand)
            if isinstance(node.op, ast.UAdd):
                return inner
            return -inner if isinstance(inner, float) else Operation("*", -1.0, inner)
        is_number = isinstance(node, ast.Constant) and type(node.value) in (int, float)
        if is_number and math.isfinite(number := float(ast.unparse(node))):
            return number
        if isinstance(node, ast.Name) and re.fullmatch(r"_\d+", node.id):
            return _column(names[int(node.id[1:])], variables)
        raise ValueError(_GRAMMAR)

    left = expression(tree.left)
    right = expression(tree.comparators[0])
    match tree.ops[0]:
        case ast.Eq():
            return Comparison(left, "=", right)
        case ast.Lt() | ast.LtE():
            return Comparison(left, "<" if isinstance(tree.ops[0], ast.Lt) else "<=", right)
        case ast.Gt() | ast.GtE():
            return Comparison(right, "<" if isinstance(tree.ops[0], ast.Gt) else "<=", left)
    raise ValueError(_GRAMMAR)


def _column(name: str, variables: Variables) -> Expression:
    """The column of that name, in any letter case if that is unambiguous."""
    known: list[Any] = [unicodedata.normalize("NFC", str(column.name)) for column in variables.columns]
    found = [j for j, other in enumerate(known) if other == name]
    found = found or [j for j, other in enumerate(known) if other.casefold() == name.casefold()]
    if len(found) != 1:
        raise ValueError(f"there is no column {name!r}; the columns are {', '.join(map(repr, known))}")
    j = found[0]
    column = variables.columns[j]
    if column.replaced:
        raise ValueError(f"column {name!r} is replaced by placeholders")
    numeric_levels = (
        isinstance(column, Levels) and column.labels is None and column.values.dtype.kind in "biuf"
    )
    if not (isinstance(column, Numbers) or (numeric_levels and len(column.values))):
        raise ValueError(f"column {name!r} is {column.kind}, and a rule takes only numbers, dates and times")
    return Name(variables.value_of[j]) if j in variables.value_of else float(column.values[0])
