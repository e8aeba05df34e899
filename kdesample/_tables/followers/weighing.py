"""Weigh a follower's members by Q-aggregation, and judge the result, on held-out rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kdesample._aggregation.rules import Rule, evidence_from
from kdesample._base.types import Array
from kdesample._tables.followers.follower import Follower, NodeMembers
from kdesample._tables.followers.growing import NODE_SIZES, Inputs, Response, Training, grow_follower
from kdesample._tables.rules.allowed import Allowed, take

FOLDS = 5  # row i is in fold i % FOLDS
MARGINAL_ALONE = np.eye(len(NODE_SIZES))[0]
_SAFETY_ROWS = 1.0  # the marginal law keeps the weight of this many rows, so that nothing seen is impossible
_WORST = 12.0  # nats
_EVIDENCE = 3.0  # nats over all held-out rows
# Smoothing that suits the likelihood weakens dependence, and a large sample shows that sooner than it shows
# the leaves' noise. So the leaves keep a share of the weight, which is half of this at `_LEAF_ROWS` rows.
_LEAF_SHARE = 0.9
_LEAF_ROWS = 1500
_LEAF_ALONE = np.eye(len(NODE_SIZES))[-1]


class Verdict(NamedTuple):
    weights: Array  # one for each of `NODE_SIZES`
    log_likelihood: float  # of a held-out row, on average
    keeps_mode: bool  # whether a popular value comes back as often, which a relative scale can prevent


def weigh_members(
    response: Response,
    inputs: Inputs,
    training: Training,
    allowed: Allowed,
    folds: int,
    rng: np.random.Generator,
) -> Verdict:
    """Hold out each of the first `folds` folds in turn. `allowed` is what rules leave open in each row."""
    x = training.rows[response.variable]
    fold_of = np.arange(len(x)) % FOLDS
    held_out = [np.flatnonzero(fold_of == fold) for fold in range(folds)]
    laws = []
    for fold, which in enumerate(held_out):
        follower = grow_follower(response, inputs, training, fold_of != fold)
        laws.append(follower.at(training.variables, training.rows, training.features, which))
    rows = np.concatenate(held_out)
    seen = np.concatenate([law.densities(x[which]) for law, which in zip(laws, held_out, strict=True)])
    drawn = np.concatenate([law.densities(law.draw(None, rng.random(len(law.nodes)))[0]) for law in laws])
    weights = _q_weights(seen, drawn, training.weights[rows])
    depends = _beats_the_marginal(seen, weights, training.weights[rows])
    safe = _with_safety(weights, len(x)) if depends else MARGINAL_ALONE
    draws = []
    masses = []
    for law, which in zip(laws, held_out, strict=True):
        values, mass = replace(law, weights=safe).draw(take(allowed, which), rng.random(len(which)))
        draws.append(values)
        masses.append(np.broadcast_to(mass, len(which)))
    densities = seen @ safe / np.concatenate(masses).clip(1e-300)
    likelihood = robust_mean(np.log(densities.clip(1e-300)), training.weights[rows], _WORST)
    return Verdict(
        _with_leaves(weights, len(x)) if depends else MARGINAL_ALONE,
        likelihood - (response.marginal.optimism if response.marginal else 0.0),
        _keeps_the_mode(x[rows], np.concatenate(draws)),
    )


def robust_mean(log_densities: Array, copies: Array, worst: float) -> float:
    """No row counts as more than `worst` nats under the usual ones, so that no single row decides."""
    return float(
        np.average(np.maximum(log_densities, np.quantile(log_densities, 0.1) - worst), weights=copies)
    )


def _beats_the_marginal(densities: Array, weights: Array, copies: Array) -> bool:
    """Whether held-out rows show any dependence. Some of the marginal law limits what a row can cost."""
    is_covered = densities[:, 0] > 0
    covered = densities[is_covered]
    gains = np.log(0.2 + 0.8 * covered @ weights / covered[:, 0])
    effective = copies * copies.sum() / np.square(copies).sum()  # which add to the effective number of rows
    return bool(max(gains.sum(), gains @ effective[is_covered]) > _EVIDENCE)


def _keeps_the_mode(real: Array, drawn: Array) -> bool:
    distinct, counts = np.unique(real, return_counts=True)
    most = counts.max()
    is_popular = most >= max(0.02 * len(real), 4 * np.median(counts), 10)
    return not is_popular or (drawn == distinct[np.argmax(counts)]).sum() > 0.85 * most - 2 * np.sqrt(most)


def _with_leaves(weights: Array, n: int) -> Array:
    share = _LEAF_SHARE * n**2 / (n**2 + _LEAF_ROWS**2)
    return (1 - share) * weights + share * _LEAF_ALONE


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
    """The weight of the leaves is shared among the trees. Members that have none are left out."""
    roots, sizes, _ = follower.members
    n_trees = len(sizes) - len(NODE_SIZES) + 1
    weights = _with_safety(np.where(weights > 1e-4, weights, 0), int(follower.tree.size[0]))
    weights = np.r_[weights[:-1], np.full(n_trees, weights[-1] / n_trees)] / weights.sum()
    return replace(
        follower, members=NodeMembers(roots[weights > 0], sizes[weights > 0], weights[weights > 0])
    )
