"""How each variable outside the core is drawn, or weighed where it is known."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.columns.variables import Role
from kdesample._tables.followers.features import Features
from kdesample._tables.followers.follower import Follower, FollowerLaw
from kdesample._tables.joint.choices import Choice
from kdesample._tables.rules.allowed import Allowed, both, take
from kdesample._tables.rules.rule_set import RuleSet


class Outcome(NamedTuple):
    """What a step says of each row."""

    log_weights: Array  # the probability of what is known, or of what was left open
    log_marginals: Array  # that of a known cell under its marginal law, or -inf
    broken: Array  # whether it has a cell that the model never gives


@dataclass(frozen=True)
class Step:
    """A row's value comes from the variable's formula, or else from the first follower that applies."""

    variable: int
    followers: Sequence[Follower]

    def take(
        self,
        rules: RuleSet,
        rows: Array,
        features: Features,
        now: Allowed,
        ahead: Allowed,
        choice: Choice | None,
        uniform: Array,
        fill: bool,
    ) -> Outcome:
        """Draw the variable where `rows` lack it.

        The law is that of the followers within `now`, which the earlier variables allow. A draw also keeps
        within `ahead`, which the later known ones allow, and the user's `choice`, and is weighted for those.
        `fill` avoids gaps.
        """
        v = self.variable
        variables = rules.variables
        n = rows.shape[1]
        outcome = Outcome(np.zeros(n), np.full(n, -np.inf), np.zeros(n, bool))
        if v in variables.derived:
            rows[v] = variables.derive(v, rows)
            return outcome
        known = ~np.isnan(rows[v])
        waiting = variables.present(v, rows)
        fill = fill and variables[v].role == Role.STATE
        if v in rules.formulas:
            uniform = self._compute(rules, rows, waiting, np.ones(n) if fill else uniform, outcome)
            if variables[v].n_levels and rules.formulas[v].rate:  # an exception is any level but the rule's
                expected = rules.formulas[v].expected(variables, rows)
                now = both(now, np.arange(variables[v].n_levels) != expected[:, None])
        if fill:
            allowed = both(now, ahead)
            filled = waiting & ~known & (allowed[:, 0] if isinstance(allowed, np.ndarray) else True)
            rows[v, filled] = 0
            waiting &= ~filled
        for follower in self.followers:
            applies = waiting & follower.scale.applies(v, variables, rows)
            waiting &= ~applies
            if len(which := np.flatnonzero(applies & known)):
                law = follower.at(variables, rows, features, which)
                _weigh(law, rows[v, which], take(now, which), which, outcome)
            if len(which := np.flatnonzero(applies & ~known)):
                law = follower.at(variables, rows, features, which)
                rows[v, which] = _draw(
                    law, take(now, which), take(ahead, which), choice, uniform[which], which, outcome
                )
        lost = outcome.broken & known
        outcome.log_weights[lost] = variables.log_vague(v, rows[v, lost])
        return outcome

    def _compute(
        self, rules: RuleSet, rows: Array, waiting: Array, uniform: Array, outcome: Outcome
    ) -> Array:
        """Apply the formula, and clear `waiting` but for its exceptions. Return uniform numbers for those."""
        v = self.variable
        formula = rules.formulas[v]
        expected = formula.expected(rules.variables, rows)
        applies = waiting & ~np.isnan(expected)
        known = applies & ~np.isnan(rows[v])
        exception = applies & np.where(
            known, np.abs(rows[v] - expected) > formula.tolerance, uniform < formula.rate
        )
        computed = applies & ~known & ~exception
        is_rounded = rules.variables[v].role == Role.NUMBER and rules.variables.column(v).step
        rows[v, computed] = np.rint(expected[computed]) if is_rounded else expected[computed]
        outcome.log_weights[known & ~exception] = math.log1p(-formula.rate)
        if not formula.rate:
            outcome.broken[exception] = True
            waiting &= ~applies
            return uniform
        outcome.log_weights[known & exception] = math.log(formula.rate)
        waiting &= ~applies | exception
        return np.where(exception, uniform / formula.rate, uniform)


def _weigh(law: FollowerLaw, x: Array, now: Allowed, which: Array, outcome: Outcome) -> None:
    densities = law.densities(x)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_density = np.log(law.mixed(densities) / law.mass(now))
        outcome.log_marginals[which] = np.log(densities[:, 0])
    outcome.log_weights[which] += log_density
    outcome.broken[which] = ~np.isfinite(log_density)


def _draw(
    law: FollowerLaw,
    now: Allowed,
    ahead: Allowed,
    choice: Choice | None,
    uniform: Array,
    which: Array,
    outcome: Outcome,
) -> Array:
    allowed = both(now, ahead)
    x, mass = law.draw(allowed, uniform) if choice is None else choice.draw(law, allowed, uniform)
    if ahead is not None or choice is not None:
        reached = np.asarray(mass) > 0
        whole = law.mass(now)
        if not reached.all():  # the later cell may yet be an exception to its rule
            x = np.where(reached, x, law.draw(now, uniform)[0])
        with np.errstate(divide="ignore", invalid="ignore"):
            outcome.log_weights[which] = np.where(reached & (whole > 0), np.log(mass / whole), 0)
        mass = whole
    outcome.broken[which] = mass <= 0
    return x
