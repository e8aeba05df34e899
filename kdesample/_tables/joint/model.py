"""A fitted table: a core, the steps that follow it, and the one sweep that draws and weighs rows.

    p(row) = p(core) * product over steps of p(variable | those before it) / acceptance

where a row that still breaks a rule is rejected, and the acceptance is the share that do not.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.threads import in_slices
from kdesample._tables.columns.variables import Role, Variables
from kdesample._tables.followers.features import Encoding, Features
from kdesample._tables.joint.choices import Choices
from kdesample._tables.joint.core import LOG_AGAINST_RULE, Core
from kdesample._tables.joint.particles import Goal, Particles
from kdesample._tables.joint.steps import Step
from kdesample._tables.rules.allowed import Allowed
from kdesample._tables.rules.constraints import Constraint
from kdesample._tables.rules.rule_set import RuleSet

_NEVER = -1e4  # a log weight that loses to that of any row that the model can give
_SLICE = 12_500  # particles that a thread takes at a time


class _Link(NamedTuple):
    """A rule or a follower that ties a variable to later ones, and so can narrow it when those are known."""

    rule: Any
    later: list[int]


@dataclass(frozen=True)
class TableModel:
    rules: RuleSet
    core: Core | None
    steps: Sequence[Step]
    encoding: Encoding
    log_acceptance: float = 0.0
    # For each order that has exceptions, the chance that a row which breaks it is kept all the same.
    leniency: Mapping[tuple[int, int], float] = field(default_factory=dict)

    @property
    def variables(self) -> Variables:
        return self.rules.variables

    @property
    def columns(self) -> Sequence[Any]:
        return self.variables.columns[: self.variables.n_shown]

    @cached_property
    def in_core(self) -> list[int]:
        return self.core.members if self.core else []

    @cached_property
    def order(self) -> list[int]:
        return self.in_core + [step.variable for step in self.steps]

    @cached_property
    def _completed(self) -> Mapping[int, list[Constraint]]:
        return {v: self.rules.completed_by(v, set(self.order[:i])) for i, v in enumerate(self.order)}

    @cached_property
    def _new_features(self) -> Mapping[int, list[int]]:
        """The features that are ready once each variable is."""
        features: dict[int, list[int]] = {v: [] for v in self.order}
        for feature in range(len(self.encoding)):
            features[max(self.encoding.sources(feature), key=self.order.index)].append(feature)
        return features

    @cached_property
    def _links(self) -> Mapping[int, list[_Link]]:
        ties: list[tuple[Any, list[int]]] = [(rule, rule.variables) for rule in self.rules.constraints]
        ties += [(rule, [rule.target, *rule.sources]) for rule in self.rules.formulas.values()]
        free = [step for step in self.steps if step.variable not in self.rules.formulas]
        ties += [(f, [f.variable, *f.scale.sources]) for step in free for f in step.followers]
        links: dict[int, list[_Link]] = {v: [] for v in self.order}
        for rule, tied in ties:
            tied = sorted(tied, key=self.order.index)
            for i, v in enumerate(tied[:-1]):
                links[v].append(_Link(rule, tied[i + 1 :]))
        return links

    def allowed_ahead(self, v: int, rows: Array, known: Array) -> Allowed:
        """What later cells leave open for a variable. `known` marks the variables that any row has."""
        return self.rules.allowed(v, [link.rule for link in self._links[v] if known[link.later].all()], rows)

    def chance_of_keeping(self, rows: Array) -> Array:
        """For whole rows that break no strict rule."""
        chances = np.ones(rows.shape[1])
        for pair, chance in self.leniency.items():
            chances[self.rules.out_of_order(pair, rows)] *= chance
        return chances

    def sweep(self, particles: Particles, uniform: Array, goal: Goal, choices: Choices) -> None:
        """Take every step, for particles that have their core. `uniform` is (steps, particles)."""
        count = particles.count

        def work(groups: slice) -> None:
            own = uniform[:, groups.start * count : groups.stop * count]
            self._sweep(particles.part(groups), own, goal, choices)

        deque(in_slices(work, len(particles.effective), max(_SLICE // count, 1)), maxlen=0)

    def _sweep(self, particles: Particles, uniform: Array, goal: Goal, choices: Choices) -> None:
        log_penalty = LOG_AGAINST_RULE if goal == Goal.DENSITY else _NEVER  # for each rule that is broken
        rows = particles.rows
        gaps = np.isnan(rows)
        known = np.asarray(~gaps.all(axis=1))
        features = Features.blank(len(self.encoding), rows.shape[1])
        for v in self.in_core:
            for feature in self._new_features[v]:
                self.encoding.set(features, feature, rows)
            broken = self._breaks(v, rows, choices).reshape(particles.broken.shape)
            particles.broken[:] |= broken
            particles.log_weights[:] += log_penalty * broken
        drawn = list(self.in_core)
        for step, own in zip(self.steps, uniform, strict=True):
            v = step.variable
            now = self.rules.allowed(v, self._completed[v], rows)
            ahead = None
            if gaps[v].any():
                ahead = self.allowed_ahead(v, rows, known)
                drawn.append(v)
            outcome = step.take(
                self.rules, rows, features, now, ahead, choices.get(v), own, goal == Goal.FILL
            )
            for feature in self._new_features[v]:
                self.encoding.set(features, feature, rows)
            broken = outcome.broken | self._breaks(v, rows, choices)
            particles.broken[:] |= broken.reshape(particles.broken.shape)
            if known[v] or v in choices or ahead is not None or broken.any():
                log_weights = outcome.log_weights + log_penalty * broken
                particles.reweigh(log_weights, outcome.log_marginals, features, own, drawn)

    def _breaks(self, v: int, rows: Array, choices: Choices) -> Array:
        broken = self.rules.broken(self._completed[v], rows)
        if self.variables[v].role == Role.NUMBER:
            broken |= self.variables.column(v).never_has(rows[v])
        if v in choices:
            broken |= choices[v].excludes(rows[v])
        return broken
