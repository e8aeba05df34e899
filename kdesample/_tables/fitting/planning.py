"""Choose each follower's scale and weights on held-out rows, and then grow it on all rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.threads import map_on_cores
from kdesample._kernels.trees import LEAST_LEAF
from kdesample._tables.columns.limits import POPULAR
from kdesample._tables.followers.dependence import Dependence
from kdesample._tables.followers.growing import Response, Training, grow_follower
from kdesample._tables.followers.scales import Scale, candidate_scales
from kdesample._tables.followers.weighing import FOLDS, MARGINAL_ALONE, Verdict, weigh_members, with_weights
from kdesample._tables.joint.steps import Step
from kdesample._tables.rules.rule_set import RuleSet

_TRIAL_ROWS = 15_000
_HELD_OUT_ROWS = 2000  # enough to place a follower's weights
_NARROW = 60  # variables; a wider table gets one fold and one tree for each, to keep it quick
_MOST_TREES = 4  # which average out some of the noise in each other's leaves
_FOREST_CELLS = 4_000_000  # that all of a table's trees together learn from, unless one each is more
_FOREST_ROWS = 100


class Plan(NamedTuple):
    """How one variable is to follow the earlier ones."""

    variable: int
    earlier: Sequence[int]
    choices: Sequence[tuple[Scale, Array]]  # each follower's scale and weights
    log_likelihood: float = 0.0  # held out, for each row of the table
    relative_gain: float = 0.0  # how much of that the plain scale would lose


class Planner:
    """With `thorough`, every row is held out once. Otherwise about `_HELD_OUT_ROWS` are, or one fold."""

    def __init__(self, rules: RuleSet, training: Training, thorough: bool, rng: np.random.Generator) -> None:
        self.rules = rules
        self.training = training
        self.by_group = {g: training.of_group(g) for g in (None, *range(len(training.people)))}
        self.dependence = Dependence(training)
        narrow = len(rules.variables) <= _NARROW
        self.most_folds = FOLDS if narrow else 1
        affordable = _FOREST_CELLS // max(training.rows.size, 1)
        self.n_trees = int(np.clip(affordable, 1, _MOST_TREES)) if narrow else 1
        self.held_out = _TRIAL_ROWS if thorough else _HELD_OUT_ROWS
        self.seed = int(rng.integers(2**63))
        self._plans: dict[tuple[int, frozenset[int]], Plan] = {}

    def plans(self, order: Sequence[int], start: int = 0) -> list[Plan]:
        """For the variables from `order[start]` on."""
        return list(map_on_cores(lambda i: self._cached_plan(order[i], order[:i]), range(start, len(order))))

    def _cached_plan(self, v: int, earlier: Sequence[int]) -> Plan:
        visible = self.rules.variables.visible(self.rules.variables.owner(v))
        earlier = [other for other in earlier if visible[other]]
        key = v, frozenset(earlier)
        if key not in self._plans:
            self._plans[key] = self._plan(v, earlier)
        return self._plans[key]

    def training_of(self, v: int) -> Training:
        return self.by_group[self.rules.variables.owner(v)]

    def _open_rows(self, v: int, earlier: Sequence[int]) -> Array:
        """The rows that a follower learns from: those that its formula leaves, less any typing errors."""
        rules = self.rules
        rows = self.training_of(v).rows
        is_open = ~np.isnan(rows[v]) & ~rules.broken(rules.completed_by(v, set(earlier)), rows)
        if formula := rules.formulas.get(v):
            errors = np.abs(rows[v] - formula.expected(rules.variables, rows))
            is_open &= np.isnan(errors) | ((errors > formula.tolerance) & (formula.rate > 0))
        return np.flatnonzero(is_open)

    def _plan(self, v: int, earlier: Sequence[int]) -> Plan:
        if v in self.rules.variables.derived:
            return Plan(v, earlier, [])
        open_rows = self._open_rows(v, earlier)
        trial = self.training_of(v).take(open_rows[:_TRIAL_ROWS])
        plain, *relative = candidate_scales(v, earlier, self.rules, trial.rows[:, :_HELD_OUT_ROWS])
        if len(trial) < LEAST_LEAF:
            return Plan(v, earlier, [(plain, MARGINAL_ALONE)])
        share = self.training_of(v).weights[open_rows].sum() / self.training.weights.sum()
        verdict = self._judge(v, plain, earlier, trial)
        choices = [(plain, verdict.weights)]
        best = 0.0
        for scale in relative:
            own = trial.measured_by(v, scale)
            if len(own) < max(4 * LEAST_LEAF, len(trial) / 4):
                continue
            other = self._judge(v, scale, earlier, own)
            rival = verdict if own is trial else self._judge(v, plain, earlier, own)
            credit = _credit_for_spikes(v, scale, own) - _credit_for_spikes(v, plain, own)
            gain = len(own) / len(trial) * (other.log_likelihood - rival.log_likelihood + credit)
            if gain > max(best, self._least_gain(v, scale)) and (other.keeps_mode or not rival.keeps_mode):
                best = gain
                choices = [
                    (scale, other.weights),
                    (plain, MARGINAL_ALONE if own is trial else verdict.weights),
                ]
        return Plan(v, earlier, choices, share * (verdict.log_likelihood + best), share * best)

    def _least_gain(self, v: int, scale: Scale) -> float:
        """A relative scale blurs the number's own law, so it needs a reason: an order, or a large gain."""
        ordered = any({(k, v), (v, k)} & self.rules.orders.keys() for k in scale.sources)
        return 0.05 if ordered else 0.5  # nats for each row

    def _judge(self, v: int, scale: Scale, earlier: Sequence[int], trial: Training) -> Verdict:
        folds = int(np.clip(round(FOLDS * self.held_out / len(trial)), 1, self.most_folds))
        allowed = self.rules.allowed(v, self.rules.completed_by(v, set(earlier)), trial.rows)
        inputs = self.dependence.inputs(v, earlier)
        rng = np.random.default_rng([self.seed, v])
        return weigh_members(Response.of(v, scale, trial), inputs, trial, allowed, folds, rng)

    def steps(self, plans: Sequence[Plan]) -> list[Step]:
        return list(map_on_cores(self._step, plans))

    def _step(self, plan: Plan) -> Step:
        v = plan.variable
        training = self.training_of(v)
        learned = training.take(self._open_rows(v, plan.earlier))
        if len(learned) < LEAST_LEAF:  # a new row to which the formula does not apply still needs a follower
            source = self.training if np.isnan(training.rows[v]).all() else training
            learned = source.take(np.flatnonzero(~np.isnan(source.rows[v]))[:_TRIAL_ROWS])
        followers = []
        for scale, weights in plan.choices:
            training = learned.measured_by(v, scale)
            inputs = self.dependence.inputs(v, plan.earlier if weights[0] < 1 else [])
            n_trees = self.n_trees if weights[-1] and len(training) >= _FOREST_ROWS else 1
            everything = np.ones(len(training), bool)
            follower = grow_follower(Response.of(v, scale, training), inputs, training, everything, n_trees)
            followers.append(with_weights(follower, weights))
        return Step(v, followers)


def _credit_for_spikes(v: int, scale: Scale, trial: Training) -> float:
    """A popular value of a continuous column has a mass, not a density. Count it as spread very thinly."""
    if trial.variables.column(v).step:
        return 0.0
    x = trial.rows[v]
    counts = np.unique(scale.ruler(v, trial.variables, trial.rows).measure(x), return_counts=True)[1]
    return -np.log(1e-4 * (x.std() or 1)) * counts[counts >= POPULAR].sum() / len(x)
