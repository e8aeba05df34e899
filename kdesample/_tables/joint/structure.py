"""Choose the order of the variables, and which of them form the core, by held-out likelihood."""

from collections.abc import Iterable, Sequence

import numpy as np

from kdesample._tables.columns.limits import POPULAR
from kdesample._tables.columns.variables import Role
from kdesample._tables.followers.growing import Training
from kdesample._tables.followers.weighing import robust_mean
from kdesample._tables.joint.core import core_variables
from kdesample._tables.joint.core_fitting import FittedCore, core_marginals, fit_core
from kdesample._tables.joint.planning import Plan, Planner
from kdesample._tables.rules.formulas import Arithmetic
from kdesample._tables.rules.rule_set import RuleSet

# Past these, followers alone did as well in every trial, and a core would take most of the time.
_CORE_ROWS = 5000
_CORE_WORK = 3e6  # rows times columns squared
_CORE_LEVELS = 30  # of one column
_REORDERED = 100  # the most variables for which a second order is tried
_WORST = 10.0  # nats, with two more for each column, by which a row may fall under the usual one


def choose_structure(
    rules: RuleSet, training: Training, rng: np.random.Generator
) -> tuple[FittedCore | None, Planner, list[Plan]]:
    variables = rules.variables
    small = len(training) <= _CORE_ROWS and len(training) * len(variables.columns) ** 2 <= _CORE_WORK
    planner = Planner(rules, training, small, rng)
    orders = [_in_order(rules, range(len(variables)))]
    if len(variables) <= _REORDERED:
        orders.append(_in_order(rules, planner.dependence.spanning_order()))
    plans = max((planner.plans(order) for order in orders), key=_log_likelihood)
    order = [plan.variable for plan in plans]
    # A difference is a sound feature only if it is modelled as one.
    pairs = [(base, plan.variable) for plan in plans for scale, _ in plan.choices for base in scale.sources]
    if pairs:
        planner = Planner(rules, training.with_differences(pairs), small, rng)
        plans = planner.plans(order)
    best: tuple[float, FittedCore | None, list[Plan]] = _log_likelihood(plans), None, plans
    candidates = _candidate_cores(rules, training, plans) if small else []
    marginals = core_marginals(candidates[0][0], training, rng) if candidates else {}
    for numeric, coded in candidates:
        members = core_variables(variables, numeric, coded)
        fitted = fit_core({j: marginals[j] for j in numeric}, coded, training, rng)
        rest = planner.plans(members + [v for v in order if v not in members], len(members))
        likelihood = robust_mean(fitted.log_densities, training.weights, _WORST + 2 * len(numeric))
        likelihood += _log_likelihood(rest)
        if likelihood > best[0] or len(training) < 20:  # so few rows can neither grow a tree nor judge one
            best = likelihood, fitted, rest
    return best[1], planner, best[2]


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


def _candidate_cores(
    rules: RuleSet, training: Training, plans: Sequence[Plan]
) -> list[tuple[list[int], list[int]]]:
    """All the columns that can be in a core, and the smooth numbers: those with a score, and with a code."""
    variables = rules.variables
    barred = {variables[plan.variable].column for plan in plans if plan.relative_gain > 0.5}
    for v, variable in enumerate(variables):
        if v not in variables.derived and any(
            variables[k].column != variable.column for k in rules.before[v]
        ):
            barred.add(variable.column)
    tied = [rule.variables for rule in rules.constraints] + [rule.sources for rule in rules.formulas.values()]
    barred |= {variables[v].column for rule in tied for v in rule if variables[v].role == Role.STATE}
    # Given a sum and its other terms, a follower can be solved for, but a column of the core cannot.
    sums = [rule for rule in rules.formulas.values() if isinstance(rule, Arithmetic)]
    barred |= {variables[v].column for rule in sums for v in rule.sources}
    free = [
        j for j, column in enumerate(variables.columns) if j not in barred and column.n_codes <= _CORE_LEVELS
    ]
    numeric = [j for j in free if variables.columns[j].is_numeric and not variables.columns[j].stretches]
    smooth = [j for j in numeric if _is_smooth(training.rows[variables.value_of[j]])]
    coded = [
        j
        for j in free
        if variables.columns[j].n_codes > 1 and (j in numeric or not variables.columns[j].is_numeric)
    ]
    candidates = [(numeric, coded), (smooth, [j for j in coded if j in smooth])]
    return [core for i, core in enumerate(candidates) if core[0] and core not in candidates[:i]]


def _is_smooth(x: np.ndarray) -> bool:
    counts = np.unique(x[~np.isnan(x)], return_counts=True)[1]
    return len(counts) >= 10 and counts.max() < max(0.3 * counts.sum(), POPULAR)
