"""Weigh a follower's members by Q-aggregation, and judge the result, on held-out rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kdesample._aggregation.rules import Rule, evidence_from
from kdesample._base.types import Array
from kdesample._tables.followers.follower import Follower
from kdesample._tables.followers.growing import NODE_SIZES, Inputs, Target, Training, grow_follower
from kdesample._tables.rules.allowed import Allowed, take

FOLDS = 5  # row i is in fold i % FOLDS
MARGINAL_ALONE = np.eye(len(NODE_SIZES))[0]
_SAFETY_ROWS = 1.0  # the marginal law keeps the weight of this many rows, so that nothing seen is impossible
_WORST = 12.0  # nats
# Smoothing that suits the likelihood weakens dependence, and a large sample shows that sooner than it shows
# the leaves' noise. So the leaves keep a share of the weight, which is half of this at `_LEAF_ROWS` rows.
_LEAF_SHARE = 0.9
_LEAF_ROWS = 1500
_LEAF_ALONE = np.eye(len(NODE_SIZES))[-1]


class Verdict(NamedTuple):
    weights: Array  # one for each of `NODE_SIZES`
    log_likelihood: float  # of a held-out row, on average


def weigh_members(
    target: Target, inputs: Inputs, training: Training, allowed: Allowed, folds: int, rng: np.random.Generator
) -> Verdict:
    """Hold out each of the first `folds` folds in turn. `allowed` is what rules leave open in each row."""
    fold_of = np.arange(len(training)) % FOLDS
    laws = []
    held_out = []
    seen = []
    drawn = []
    for fold in range(folds):
        which = np.flatnonzero(fold_of == fold)
        follower = grow_follower(target, inputs, training, fold_of != fold)
        law = follower.at(training.variables, training.rows, training.features, which)
        laws.append(law)
        held_out.append(which)
        seen.append(law.densities(training.rows[target.variable, which]))
        drawn.append(law.densities(law.draw(None, rng.random(len(which)))[0]))
    rows = np.concatenate(held_out)
    densities = np.concatenate(seen)
    weights = _q_weights(densities, np.concatenate(drawn), training.weights[rows])
    safe = _with_safety(weights, len(training))
    copies = training.weights[rows]
    if not _beats_the_marginal(densities, safe):
        weights = safe = MARGINAL_ALONE
    else:
        leaf_share = _LEAF_SHARE * len(training) ** 2 / (len(training) ** 2 + _LEAF_ROWS**2)
        weights = (1 - leaf_share) * weights + leaf_share * _LEAF_ALONE
    log_densities = []
    for law, which, members in zip(laws, held_out, seen, strict=True):
        mixture = replace(law, weights=safe)
        density = mixture.mixed(members) / np.maximum(mixture.mass(take(allowed, which)), 1e-300)
        log_densities.append(np.log(density.clip(1e-300)))
    optimism = target.marginal.optimism if target.marginal else 0.0
    return Verdict(weights, robust_mean(np.concatenate(log_densities), copies, _WORST) - optimism)


def robust_mean(log_densities: Array, copies: Array, worst: float) -> float:
    """No row counts as more than `worst` nats under the usual ones, so that no single row decides."""
    return float(
        np.average(np.maximum(log_densities, np.quantile(log_densities, 0.1) - worst), weights=copies)
    )


def _beats_the_marginal(densities: Array, weights: Array) -> bool:
    """Whether held-out rows show any dependence, by more than two standard errors."""
    covered = densities[densities[:, 0] > 0]
    gains = np.log(covered @ weights / covered[:, 0])
    return gains.sum() > 2 * np.sqrt(np.square(gains - gains.mean()).sum()) if len(gains) else False


def _q_weights(seen: Array, drawn: Array, copies: Array) -> Array:
    """From the members' densities at held-out rows, and at one draw from their even mixture for each row."""
    covered = seen.any(axis=1)
    drawn = drawn[drawn.any(axis=1)]
    if not covered.any() or not len(drawn):
        return MARGINAL_ALONE
    with np.errstate(divide="ignore"):
        densities = np.log(np.r_[seen[covered], drawn])
    return Rule().weights(evidence_from(densities, copies[covered] / copies[covered].sum()))


def _with_safety(weights: Array, n: int) -> Array:
    safety = _SAFETY_ROWS / (n + _SAFETY_ROWS)
    return (1 - safety) * weights + safety * MARGINAL_ALONE


def with_weights(follower: Follower, weights: Array) -> Follower:
    """Without the members that have none."""
    weights = _with_safety(np.where(weights > 1e-4, weights, 0), int(follower.tree.size[0]))
    return replace(follower, sizes=NODE_SIZES[weights > 0], weights=weights[weights > 0] / weights.sum())
