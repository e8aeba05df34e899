"""Rules by which one variable is recomputed from others."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.columns.variables import Role, Variables
from kdesample._tables.rules.allowed import Allowed, Interval, indices
from kdesample._tables.rules.expressions import Expression, Rows, evaluate, names_in, solve, write


@dataclass(frozen=True, eq=False)
class Formula(ABC):
    target: int
    rate: float  # the share of rows that are exceptions
    tolerance: float  # how far from the expected position a row may be, and still keep the rule

    @property
    @abstractmethod
    def sources(self) -> list[int]: ...

    @abstractmethod
    def expected(self, variables: Variables, rows: Rows) -> Array:
        """The target's level or position, before any rounding. It is NaN where the rule does not apply."""

    @abstractmethod
    def narrow(self, source: int, variables: Variables, rows: Array) -> Allowed:
        """What a source can be, in rows that have the target and the other sources."""

    @abstractmethod
    def _words(self, variables: Variables) -> str: ...

    def broken(self, variables: Variables, rows: Rows) -> Array:
        return np.abs(rows[self.target] - self.expected(variables, rows)) > self.tolerance

    def describe(self, variables: Variables) -> str:
        return self._words(variables) + (f", except in {self.rate:.2%} of rows" if self.rate else "")


@dataclass(frozen=True, eq=False)
class Arithmetic(Formula):
    expression: Expression

    @property
    def sources(self) -> list[int]:
        return list(dict.fromkeys(names_in(self.expression)))

    def expected(self, variables: Variables, rows: Rows) -> Array:
        return variables.column(self.target).from_amounts(evaluate(self.expression, variables, rows))

    def narrow(self, source: int, variables: Variables, rows: Array) -> Allowed:
        column = variables.column(source)
        if variables[source].role != Role.NUMBER or column.period or variables.column(self.target).period:
            return None
        ends = []
        for sign in (-1, 1):
            result = variables.amounts(self.target, rows[self.target] + sign * self.tolerance * (1 - 1e-6))
            if (solution := solve(self.expression, result, source)) is None:
                return None
            ends.append(column.from_amounts(evaluate(solution, variables, rows)))
        low = np.minimum(*ends)
        high = np.maximum(*ends)
        if solve(self.expression, 0.0, source, linear=True) is not None:
            return Interval(low, high)
        may_be_negative = column.bounds[0] + column.half < column.from_amounts(np.zeros(1))[0]
        if may_be_negative and "**" in self._words(variables):  # a square has a negative root too
            low = np.minimum(low, column.from_amounts(-np.abs(column.amounts(high))))
        # A ratio near zero has a source near infinity, on either side.
        zero = variables.column(self.target).from_amounts(np.zeros(1))
        unsure = np.abs(rows[self.target] - zero) <= self.tolerance
        return Interval(np.where(unsure, np.nan, low), np.where(unsure, np.nan, high))

    def _words(self, variables: Variables) -> str:
        return f"{variables.name(self.target)} = {write(self.expression, variables)}"


@dataclass(frozen=True, eq=False)
class Lookup(Formula):
    """`table[key]` is the target. The key is the source's level or, with `cuts`, its range.

    The table's last entry is for an absent source.
    """

    source: int
    table: Array
    cuts: Array | None

    @property
    def sources(self) -> list[int]:
        return [self.source]

    def expected(self, variables: Variables, rows: Rows) -> Array:
        x = rows[self.source]
        if self.cuts is None:
            return self.table[indices(x)]
        return self.table[np.where(np.isnan(x), -1, np.searchsorted(self.cuts, x))]

    def narrow(self, source: int, variables: Variables, rows: Array) -> Allowed:
        results, which = np.unique(rows[self.target], return_inverse=True)
        fits = ~(np.abs(self.table[:-1] - results[:, None]) > self.tolerance)
        if self.cuts is None:
            return fits[which]
        if variables[source].role != Role.NUMBER:
            return None
        # From the first range that fits to the last. Those between that do not are left to the weights.
        low = np.r_[np.nan, np.nextafter(self.cuts, np.inf)][np.argmax(fits, axis=1)]
        high = np.r_[np.nan, self.cuts[::-1]][np.argmax(fits[:, ::-1], axis=1)]
        return Interval(low[which], high[which])

    def _words(self, variables: Variables) -> str:
        return f"{variables.name(self.target)} follows from {variables.name(self.source)}"
