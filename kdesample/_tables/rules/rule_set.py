"""All of a table's rules, and what they say about the order in which to draw its variables."""

import functools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.columns.variables import Variables
from kdesample._tables.rules.allowed import Allowed, both
from kdesample._tables.rules.constraints import Comparison, Constraint
from kdesample._tables.rules.expressions import Name
from kdesample._tables.rules.formulas import Formula

LEAST_ROWS = 50  # in which a rule must hold before it is believed
MOST_EXCEPTIONS = 0.01  # as a share of those rows
MOST_TYPING_ERRORS = 4  # more exceptions than this are real, and come back at their own rate
SURPRISE = 20  # rows that chance would put where there are none, before that is a rule


def exception_rate(exceptions: int, n: int) -> float:
    return exceptions / n if exceptions > MOST_TYPING_ERRORS else 0.0


@dataclass
class RuleSet:
    variables: Variables
    formulas: dict[int, Formula] = field(default_factory=dict)  # by target
    constraints: list[Constraint] = field(default_factory=list)
    # Pairs (lesser, greater) of numbers, with the rate of exceptions. Those with none are constraints too.
    orders: dict[tuple[int, int], float] = field(default_factory=dict)
    unlisted: list[Constraint] = field(default_factory=list)  # constraints that follow from the others

    def __post_init__(self) -> None:
        variables = self.variables
        self.open = np.ones(len(variables), bool)  # a new rule must be about one of these variables
        self.before: list[list[int]] = [[] for _ in variables]  # what must be drawn before each variable
        for v in range(len(variables)):
            if v in variables.derived:
                self.before[v].append(variables.value_of[variables[v].column])
            elif (state := variables.state(v)) is not None:
                self.before[v].append(state)

    def ancestors(self, v: int) -> set[int]:
        found: set[int] = set()
        waiting = [v]
        while waiting:
            new = set(self.before[waiting.pop()]) - found
            found |= new
            waiting += new
        return found

    def can_precede(self, sources: Iterable[int], target: int) -> bool:
        stages = self.variables.stages
        return all(
            v != target and stages[v] <= stages[target] and target not in self.ancestors(v) for v in sources
        )

    def can_compute(self, target: int, sources: Iterable[int]) -> bool:
        return self.open[target] and target not in self.formulas and self.can_precede(sources, target)

    def add_formula(self, formula: Formula) -> None:
        self.formulas[formula.target] = formula
        self.before[formula.target] += formula.sources

    def prefer(self, first: int, second: int) -> None:
        """Draw one variable before another, unless something else forbids that."""
        if self.can_precede([first], second):
            self.before[second].append(first)

    def is_implied(self, first: int, second: int) -> bool:
        """Whether what holds between two variables is already settled by how they are computed."""
        if (
            self.variables[first].column == self.variables[second].column
            or not self.open[[first, second]].any()
        ):
            return True
        fixed = [v in self.formulas or v in self.variables.derived for v in (first, second)]
        return all(fixed) or first in self._inputs(second) or second in self._inputs(first)

    def _inputs(self, v: int) -> set[int]:
        sources = self.formulas[v].sources if v in self.formulas else []
        return set(sources).union(*map(self._inputs, sources))

    def in_order(self, preferred: Iterable[int]) -> list[int]:
        """The variables in the preferred order, but each after all that must come before it."""
        order: dict[int, None] = {}

        def visit(v: int) -> None:
            if v not in order:
                for earlier in self.before[v]:
                    visit(earlier)
                order[v] = None

        for v in sorted(preferred, key=self.variables.stages.__getitem__):
            visit(v)
        return list(order)

    def completed_by(self, v: int, earlier: Collection[int]) -> list[Constraint]:
        """The constraints whose last variable to be drawn is this one."""
        own = [rule for rule in self.constraints if v in rule.variables]
        return [rule for rule in own if all(other == v or other in earlier for other in rule.variables)]

    def allowed(self, v: int, rules: Iterable[Constraint | Formula], rows: Array) -> Allowed:
        """What these rules leave open for a variable."""
        return functools.reduce(both, (rule.narrow(v, self.variables, rows) for rule in rules), None)

    def broken(self, constraints: Iterable[Constraint], rows: Array) -> Array:
        broken = np.zeros(rows.shape[1], bool)
        for constraint in constraints:
            broken |= constraint.broken(self.variables, rows)
        return broken

    @staticmethod
    def comparison(pair: tuple[int, int]) -> Comparison:
        return Comparison(Name(pair[0]), "<=", Name(pair[1]))

    def out_of_order(self, pair: tuple[int, int], rows: Array) -> Array:
        return self.comparison(pair).broken(self.variables, rows)

    def describe(self) -> list[str]:
        variables = self.variables
        words = [formula.describe(variables) for formula in self.formulas.values()]
        for (lesser, greater), rate in self.orders.items():
            if rate:
                words.append(
                    f"{variables.name(lesser)} <= {variables.name(greater)}, except in {rate:.2%} of rows"
                )
        return words + [rule.describe(variables) for rule in self.constraints if rule not in self.unlisted]
