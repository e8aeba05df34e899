"""The law of one column in each node of a tree: probabilities under it, and draws from mixtures of nodes.

Each row has one node for each member of the mixture, in `nodes` (rows, members).

Numbers are on the scale u, from 0 to 1, on which the whole column is uniform. A node's distribution function
G is linear between its knots. A row's ridge prediction then tilts it: `logit G(u)` is logistic, with a mean
that is linear in the prediction, and a scale that leaves the node's law as a whole much as it was.
"""

import math
from typing import NamedTuple

from kdesample._base.types import Array
from kdesample._kernels.jit import helper, kernel
from kdesample._kernels.simd import at

_FARTHEST_TILT = 8.0  # logits; a wild prediction moves a row no further


class NumberLaws(NamedTuple):
    first: Array  # (nodes + 1,): where each node's knots start
    knots: Array  # (knots, 2): u, and G there
    tilts: Array  # (nodes, 3): the prediction at which the mean is zero, its slope, and the scale


class LevelLaws(NamedTuple):
    first: Array  # (nodes + 1,): where each node's levels start
    levels: Array  # those that it has, rising
    shares: Array


@helper
def _interpolate(laws: NumberLaws, node: int, value: float, given: int) -> float:
    """G at u, for `given` = 0; and u at G, for 1."""
    piece = at(laws.first, (node,))
    pieces = at(laws.first, (node + 1,)) - piece - 1
    while pieces > 1:  # a binary search without branches
        half = pieces // 2
        piece += half * (at(laws.knots, (piece + half, given)) <= value)
        pieces -= half
    start = at(laws.knots, (piece, given))
    along = (value - start) / (at(laws.knots, (piece + 1, given)) - start)
    along = min(along, 1.0) if along > 0 else 0.0
    low = at(laws.knots, (piece, 1 - given))
    return low + along * (at(laws.knots, (piece + 1, 1 - given)) - low)


@helper
def _mean(laws: NumberLaws, node: int, prediction: float) -> float:
    mean = at(laws.tilts, (node, 1)) * (prediction - at(laws.tilts, (node, 0)))
    return min(max(mean, -_FARTHEST_TILT), _FARTHEST_TILT)


@helper
def _below(laws: NumberLaws, node: int, prediction: float, u: float) -> float:
    if u <= 0 or u >= 1:
        return 0.0 if u <= 0 else 1.0
    share = _interpolate(laws, node, u, 0)
    if at(laws.tilts, (node, 1)) == 0 or share <= 0 or share >= 1:
        return share
    logit = math.log(share / (1 - share))
    return 1 / (1 + math.exp((_mean(laws, node, prediction) - logit) / at(laws.tilts, (node, 2))))


@helper
def _quantile(laws: NumberLaws, node: int, prediction: float, share: float) -> float:
    if at(laws.tilts, (node, 1)) != 0 and 0 < share < 1:
        logit = _mean(laws, node, prediction) + at(laws.tilts, (node, 2)) * math.log(share / (1 - share))
        share = 1 / (1 + math.exp(-logit))
    return _interpolate(laws, node, share, 1)


@kernel
def interval_masses(
    laws: NumberLaws, nodes: Array, prediction: Array, low: Array, high: Array, out: Array
) -> None:
    """Fill `out` (rows, members) with each member's probability of each row's interval."""
    for i in range(len(nodes)):
        for k in range(nodes.shape[1]):
            if k and nodes[i, k] == nodes[i, k - 1]:
                out[i, k] = out[i, k - 1]
            else:
                mass = _below(laws, nodes[i, k], prediction[i], high[i])
                out[i, k] = max(mass - _below(laws, nodes[i, k], prediction[i], low[i]), 0.0)


@kernel
def draw_numbers(
    laws: NumberLaws, nodes: Array, prediction: Array, low: Array, high: Array, uniform: Array, out: Array
) -> None:
    """Fill `out` with the quantile `uniform` of each row's one node, within the row's interval."""
    for i in range(len(nodes)):
        start = _below(laws, nodes[i], prediction[i], low[i])
        stop = _below(laws, nodes[i], prediction[i], high[i])
        u = _quantile(laws, nodes[i], prediction[i], start + uniform[i] * (stop - start))
        out[i] = min(max(u, low[i]), high[i])


@helper
def _allowed_mass(laws: LevelLaws, node: int, allowed: Array) -> float:
    mass = 0.0
    for j in range(laws.first[node], laws.first[node + 1]):
        mass += at(laws.shares, (j,)) * at(allowed, (at(laws.levels, (j,)),))
    return mass


@kernel
def allowed_masses(laws: LevelLaws, nodes: Array, allowed: Array, out: Array) -> None:
    """Fill `out` (rows, members) with each member's probability of each row's allowed levels."""
    for i in range(len(nodes)):
        for k in range(nodes.shape[1]):
            out[i, k] = _allowed_mass(laws, nodes[i, k], allowed[i])


@kernel
def level_masses(laws: LevelLaws, nodes: Array, levels: Array, out: Array) -> None:
    """Fill `out` (rows, members) with each member's probability of each row's one level."""
    for i in range(len(nodes)):
        for k in range(nodes.shape[1]):
            j = laws.first[nodes[i, k]]
            count = laws.first[nodes[i, k] + 1] - j
            while count > 1:
                half = count // 2
                j += half * (at(laws.levels, (j + half,)) <= levels[i])
                count -= half
            out[i, k] = laws.shares[j] if laws.levels[j] == levels[i] else 0.0


@kernel
def draw_levels(laws: LevelLaws, nodes: Array, allowed: Array, uniform: Array, out: Array) -> None:
    """Fill `out` with an allowed level of each row's one node. If `allowed` has no rows, every level is."""
    for i in range(len(nodes)):
        goal = uniform[i] * (_allowed_mass(laws, nodes[i], allowed[i]) if len(allowed) else 1.0)
        out[i] = laws.levels[laws.first[nodes[i]]]
        for j in range(laws.first[nodes[i]], laws.first[nodes[i] + 1]):
            if not len(allowed) or allowed[i, laws.levels[j]]:
                out[i] = laws.levels[j]
                goal -= laws.shares[j]
                if goal < 0:
                    break


@kernel
def pick_nodes(
    nodes: Array, weights: Array, masses: Array, uniform: Array, picks: Array, left: Array
) -> None:
    """Pick one of each row's nodes, in proportion to its weight times its mass. No rows of masses mean ones.

    `left` gets where `uniform` fell within that node's share, which is uniform again.
    """
    for i in range(len(picks)):
        total = 0.0
        for k in range(len(weights)):
            total += weights[k] * (masses[i, k] if len(masses) else 1.0)
        goal = uniform[i] * total
        picks[i] = nodes[i, 0]
        left[i] = uniform[i]
        for k in range(len(weights)):
            share = weights[k] * (masses[i, k] if len(masses) else 1.0)
            if share > 0 and goal >= 0:
                picks[i] = nodes[i, k]
                left[i] = min(goal / share, 1.0)
            goal -= share
