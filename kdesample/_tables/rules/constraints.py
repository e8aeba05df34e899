"""Rules that rule some rows out. Each holds in any row that lacks one of its variables."""

import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.columns.variables import Role, Variables
from kdesample._tables.rules.allowed import Allowed, Interval, indices
from kdesample._tables.rules.expressions import Expression, Operation, evaluate, names_in, solve, write

COMPARISONS = {"<": operator.lt, "<=": operator.le, "=": operator.eq}
_ROUNDING = 4e-15  # relative; amounts that differ by less are equal


class Constraint(ABC):
    @property
    @abstractmethod
    def variables(self) -> list[int]: ...

    @abstractmethod
    def broken(self, variables: Variables, rows: Array) -> Array: ...

    @abstractmethod
    def narrow(self, v: int, variables: Variables, rows: Array) -> Allowed:
        """What one of its variables can be, in rows that have the others. It may allow too much."""

    @abstractmethod
    def describe(self, variables: Variables) -> str: ...


@dataclass(frozen=True, eq=False)
class Comparison(Constraint):
    left: Expression
    symbol: str
    right: Expression

    @property
    def variables(self) -> list[int]:
        return list(dict.fromkeys([*names_in(self.left), *names_in(self.right)]))

    def broken(self, variables: Variables, rows: Array) -> Array:
        left = evaluate(self.left, variables, rows)
        right = evaluate(self.right, variables, rows)
        excess = left - right
        excess[np.abs(excess) <= _ROUNDING * np.abs(left)] = 0
        return ~COMPARISONS[self.symbol](excess, 0) & ~np.isnan(excess)

    def narrow(self, v: int, variables: Variables, rows: Array) -> Allowed:
        column = variables.column(v)
        excess = Operation("-", self.left, self.right)
        if variables[v].role != Role.NUMBER or column.period or self.symbol == "=":
            return None
        solutions = [solve(excess, amount, v, linear=True) for amount in (0.0, 1.0)]
        if solutions[0] is None or solutions[1] is None:
            return None
        root, too_far = (evaluate(solution, variables, rows) for solution in solutions)  # type: ignore[arg-type]
        edge = column.from_amounts(np.broadcast_to(root, rows.shape[1]))
        margin = 1e-4 * column.half * (1 if self.symbol == "<=" else -1)
        return Interval(
            np.where(too_far < root, edge - margin, np.nan), np.where(too_far > root, edge + margin, np.nan)
        )

    def describe(self, variables: Variables) -> str:
        return f"{write(self.left, variables)} {self.symbol} {write(self.right, variables)}"


@dataclass(frozen=True, eq=False)
class Exclusion(Constraint):
    """Some pairs of levels never occur together."""

    first: int
    second: int
    absent: Array  # (first's levels, second's levels)

    @property
    def variables(self) -> list[int]:
        return [self.first, self.second]

    def broken(self, variables: Variables, rows: Array) -> Array:
        return np.pad(self.absent, (0, 1))[indices(rows[self.first]), indices(rows[self.second])]

    def narrow(self, v: int, variables: Variables, rows: Array) -> Allowed:
        other, absent = (self.first, self.absent) if v == self.second else (self.second, self.absent.T)
        return ~np.pad(absent, ((0, 1), (0, 0)))[indices(rows[other])]

    def describe(self, variables: Variables) -> str:
        pairs = np.argwhere(self.absent).tolist()
        words = [
            f"{variables.condition(self.first, a)} with {variables.condition(self.second, b)}"
            for a, b in pairs[:2]
        ]
        if len(pairs) > 2:
            words.append(f"{len(pairs) - 2} more of their combinations")
        return "never " + ", nor ".join(words)


@dataclass(frozen=True, eq=False)
class Ranges(Constraint):
    """Under some levels of one variable, a number keeps within a narrower range."""

    group: int
    number: int
    ends: Array  # (levels, 2): the least and greatest positions, which may be infinite

    @property
    def variables(self) -> list[int]:
        return [self.group, self.number]

    def _ends(self, rows: Array) -> Interval:
        return Interval(*np.r_[self.ends, [[np.nan, np.nan]]][indices(rows[self.group])].T)

    def broken(self, variables: Variables, rows: Array) -> Array:
        low, high = self._ends(rows)
        return (rows[self.number] < low) | (rows[self.number] > high)

    def narrow(self, v: int, variables: Variables, rows: Array) -> Allowed:
        if v == self.number:
            return self._ends(rows)
        x = rows[self.number, :, None]
        return ~((x < self.ends[:, 0]) | (x > self.ends[:, 1]))

    def describe(self, variables: Variables) -> str:
        limited = np.flatnonzero(np.isfinite(self.ends).any(axis=1)).tolist()
        words = [self._words(level, variables) for level in limited[:2]]
        if len(limited) > 2:
            words.append(f"ranges for {len(limited) - 2} more levels")
        return ", and ".join(words)

    def _words(self, level: int, variables: Variables) -> str:
        finite = np.isfinite(self.ends[level])
        column = variables.column(self.number)
        low, high = column.cells(np.zeros(2, int), np.where(finite, self.ends[level], 0), 0).objects()
        name = variables.name(self.number)
        if finite.all():
            text = f"{name} = {low}" if low == high else f"{low} <= {name} <= {high}"
        else:
            text = f"{name} >= {low}" if finite[0] else f"{name} <= {high}"
        return f"{text} with {variables.condition(self.group, level)}"
