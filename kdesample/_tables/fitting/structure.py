"""Choose the order of the variables, and which of them form the core, by held-out likelihood."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.columns.limits import POPULAR
from kdesample._tables.columns.numbers import Numbers
from kdesample._tables.columns.variables import Role
from kdesample._tables.fitting.core import FittedCore, core_marginals, few_gaussians, fit_core
from kdesample._tables.fitting.planning import Plan, Planner
from kdesample._tables.followers.growing import Training
from kdesample._tables.joint.core import core_variables
from kdesample._tables.rules.formulas import Arithmetic
from kdesample._tables.rules.rule_set import RuleSet

_CORE_ROWS = 5000  # that a core is fitted on
_CORE_WORK = 3e6  # its rows times the table's columns squared; past this, it would take most of the time
_CORE_LEVELS = 30  # of one column
_TIE = 0.025  # nats for each of its numbers; a core wins a tie, as followers give some up to their leaves
_FEW_VALUES = 10
_FEW_ROWS = 20  # can neither grow a tree nor judge one
_REORDERED = 100  # the most variables for which a second order is tried


class Structure(NamedTuple):
    core: FittedCore | None
    plans: list[Plan]  # for the other variables

    @property
    def log_likelihood(self) -> float:
        core = self.core.log_likelihood + _TIE * len(self.core.core.maps) if self.core else 0.0
        return core + _log_likelihood(self.plans)


def choose_structure(
    rules: RuleSet, training: Training, rng: np.random.Generator
) -> tuple[Structure, Planner]:
    variables = rules.variables
    first = training.of_group(variables.owner(int(np.argmin(variables.stages))) if variables else None)
    small = len(first) <= _CORE_ROWS
    affordable = min(len(first), _CORE_ROWS) * len(variables.columns) ** 2 <= _CORE_WORK
    planner, plans = _best_chain(rules, training, small and affordable, rng)
    order = [plan.variable for plan in plans]
    candidates = _candidate_cores(rules, first, plans) if affordable else []
    if candidates and not small and not _promises_a_core(candidates[-1][0], order, planner, rng):
        candidates = []
    structures = [] if candidates and len(first) < _FEW_ROWS else [Structure(None, plans)]
    marginals = core_marginals(candidates[0][0], first, rng) if candidates else {}
    some = first.take(np.arange(min(len(first), _CORE_ROWS)))
    for numeric, coded in candidates if small else candidates[-1:]:
        members = core_variables(variables, numeric, coded)
        core = fit_core({j: marginals[j] for j in numeric}, coded, some, rng)
        rest = planner.plans(members + [v for v in order if v not in members], len(members))
        structures.append(Structure(core, rest))
    return max(structures, key=lambda structure: structure.log_likelihood), planner


def _best_chain(
    rules: RuleSet, training: Training, thorough: bool, rng: np.random.Generator
) -> tuple[Planner, list[Plan]]:
    """Followers alone, in the table's own order or in that of a spanning tree."""
    planner = Planner(rules, training, thorough, rng)
    orders = [_in_order(rules, range(len(rules.variables)))]
    if len(rules.variables) <= _REORDERED:
        orders.append(_in_order(rules, planner.dependence.spanning_order()))
    plans = max((planner.plans(order) for order in orders), key=_log_likelihood)
    # A difference is a sound feature only if it is modelled as one.
    pairs = [(base, plan.variable) for plan in plans for scale, _ in plan.choices for base in scale.sources]
    if not pairs:
        return planner, plans
    planner = Planner(rules, training.with_differences(pairs), thorough, rng)
    return planner, planner.plans([plan.variable for plan in plans])


def _promises_a_core(
    numeric: Sequence[int], order: Sequence[int], planner: Planner, rng: np.random.Generator
) -> bool:
    """Whether a few Gaussians already beat followers on these columns. On a large table, that is rare."""
    variables = planner.rules.variables
    numbers = [v for v in order if v in {variables.value_of[j] for j in numeric}]
    if len(numbers) < 2:
        return False
    training = planner.training_of(numbers[0])
    shares = ~np.isnan(training.rows[numbers]) @ training.weights / training.weights.sum()
    followers = sum(
        plan.log_likelihood / share for plan, share in zip(planner.plans(numbers), shares, strict=True)
    )
    return few_gaussians(numbers, training, rng) + _TIE * len(numbers) > followers


def _log_likelihood(plans: Sequence[Plan]) -> float:
    return sum(plan.log_likelihood for plan in plans)


def _in_order(rules: RuleSet, preferred: Iterable[int]) -> list[int]:
    """Timestamps come first, and their weekdays and hours right after them, for other variables to follow."""
    variables = rules.variables
    timestamps = {variables[v].column for v in variables.with_role(Role.HOUR)}
    order = []
    for v in sorted(preferred, key=lambda v: variables[v].column not in timestamps):
        order.append(v)
        if variables[v].role == Role.NUMBER:
            order += [k for k in variables.derived if variables[k].column == variables[v].column]
    return rules.in_order(order)


def _barred_columns(rules: RuleSet, training: Training) -> set[int]:
    """Those that cannot be in a core, which is drawn first and all at once."""
    variables = rules.variables
    first_stage = min([*variables.stages, len(variables.groups)])
    barred = []
    for v, variable in enumerate(variables):
        waits = any(variables[k].column != variable.column for k in rules.before[v])
        if waits or variables.stages[v] > first_stage or np.isnan(training.rows[v]).all():
            barred.append(v)
    tied = [rule.variables for rule in rules.constraints] + [rule.sources for rule in rules.formulas.values()]
    barred += [v for rule in tied for v in rule if variables[v].role == Role.STATE]
    # Given a sum and its other terms, a follower can be solved for, but a column of the core cannot.
    barred += [v for rule in rules.formulas.values() if isinstance(rule, Arithmetic) for v in rule.sources]
    return {variables[v].column for v in barred}


def _candidate_cores(
    rules: RuleSet, training: Training, plans: Sequence[Plan]
) -> list[tuple[list[int], list[int]]]:
    """All the columns that can be in a core, and the smooth numbers: those with a score, and with a code."""
    variables = rules.variables
    barred = _barred_columns(rules, training)
    relative = {variables[plan.variable].column for plan in plans if plan.relative_gain > 0.5}
    numeric = []
    smooth = []
    coded = []
    for j, column in enumerate(variables.columns):
        if j in barred or column.n_codes > _CORE_LEVELS:
            continue
        if column.is_numeric:
            x = training.rows[variables.value_of[j]]
            if column.stretches or not _is_fine(column, x):
                continue
            numeric.append(j)
            if j not in relative and _is_smooth(x):
                smooth.append(j)
        if column.n_codes > 1:
            coded.append(j)
    candidates = [(numeric, coded), (smooth, [j for j in coded if j in smooth])]
    return [core for i, core in enumerate(candidates) if core[0] and core not in candidates[:i]]


def _is_fine(column: Numbers, x: Array) -> bool:
    """The core's density of a few wide cells, such as a score from 1 to 5, would be only approximate."""
    return not column.step or len(x) < _FEW_ROWS or len(np.unique(x)) >= _FEW_VALUES


def _is_smooth(x: Array) -> bool:
    counts = np.unique(x[~np.isnan(x)], return_counts=True)[1]
    return len(counts) >= _FEW_VALUES and bool(counts.max() < max(0.3 * counts.sum(), POPULAR))
