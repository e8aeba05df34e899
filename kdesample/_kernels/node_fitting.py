"""Fit the law of a column in every node of a tree. `node_laws` says what the laws are."""

import math
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.jit import helper, kernel, plain_kernel
from kdesample._kernels.node_laws import LevelLaws, NumberLaws
from kdesample._kernels.trees import Tree

_MOST_KNOTS = 64
_MOST_CANDIDATES = 1000  # for knots, in a large node, apart from its popular values
_KNOT_GAIN = 0.7  # nats that a knot must add to the likelihood of a small node's rows
_LOGISTIC_SPREAD = 1.7  # of the normal law that is nearest to the standard logistic one


class RowSpans(NamedTuple):
    """Training rows, on the scale from 0 to 1 on which the column is uniform. A popular value owns a span."""

    keys: Array  # the value's rank
    low: Array
    high: Array
    point: Array  # a random one of the span
    prediction: Array
    weights: Array


class _Replay(NamedTuple):
    """What it takes to hand each node its rows in order of key, parents first."""

    rows: Array  # sorted by key at first, and parted in place
    spare: Array
    place: Array  # (rows,): where each ends up when the rows are listed leaf by leaf
    start: Array  # (nodes,): where each node's rows start in that list


def _replay(by_leaf: Array, start: Array) -> _Replay:
    rows = np.arange(len(by_leaf), dtype=np.int32)
    place = np.empty_like(rows)
    place[by_leaf] = rows
    return _Replay(rows, np.empty_like(rows), place, start)


@helper
def _hand_down(tree: Tree, replay: _Replay, node: int, rows: Array) -> None:
    if tree.feature[node] < 0:
        return
    middle = replay.start[tree.child[node] + 1]
    firsts = 0
    seconds = 0
    for i in range(len(rows)):
        row = rows[i]
        second = replay.place[np.uint64(row)] >= middle
        rows[np.uint64(firsts)] = row
        replay.spare[np.uint64(seconds)] = row
        firsts += 1 - second
        seconds += second
    for i in range(seconds):
        rows[firsts + i] = replay.spare[i]


def fit_level_laws(tree: Tree, by_leaf: Array, start: Array, levels: Array, weights: Array) -> LevelLaws:
    """For rows that are sorted by level."""
    room = int(np.minimum(tree.size, levels[-1] + 1).sum())
    laws = LevelLaws(np.zeros(len(tree.size) + 1, np.int64), np.empty(room, np.int16), np.empty(room))
    _fit_levels(tree, _replay(by_leaf, start), levels, weights, laws)
    return LevelLaws(laws.first, laws.levels[: laws.first[-1]], laws.shares[: laws.first[-1]])


@kernel
def _fit_levels(tree: Tree, replay: _Replay, levels: Array, weights: Array, laws: LevelLaws) -> None:
    used = 0
    for node in range(len(tree.size)):
        rows = replay.rows[replay.start[node] : replay.start[node] + tree.size[node]]
        total = 0.0
        for row in rows:
            if used == laws.first[node] or levels[row] != laws.levels[used - 1]:
                laws.levels[used] = levels[row]
                laws.shares[used] = 0.0
                used += 1
            laws.shares[used - 1] += weights[row]
            total += weights[row]
        for i in range(laws.first[node], used):
            laws.shares[i] /= total
        laws.first[node + 1] = used
        _hand_down(tree, replay, node, rows)


def fit_number_laws(tree: Tree, by_leaf: Array, start: Array, spans: RowSpans) -> NumberLaws:
    """For rows that are sorted by key."""
    nodes = len(tree.size)
    room = int(np.minimum(2 * tree.size + 2, _MOST_KNOTS).sum())
    laws = NumberLaws(np.zeros(nodes + 1, np.int64), np.empty((room, 2)), np.zeros((nodes, 3)))
    most = 4 * min(len(by_leaf), _MOST_CANDIDATES) + 8
    scratch = np.empty((most, 2)), np.empty(most, np.int64)
    _fit_numbers(tree, _replay(by_leaf, start), spans, laws, *scratch)
    return laws._replace(knots=laws.knots[: laws.first[-1]])


@plain_kernel
def _fit_numbers(
    tree: Tree, replay: _Replay, spans: RowSpans, laws: NumberLaws, candidates: Array, stack: Array
) -> None:
    for node in range(len(tree.size)):
        rows = replay.rows[replay.start[node] : replay.start[node] + tree.size[node]]
        listed = candidates[: _list_candidates(spans, rows, candidates)]
        knots = laws.knots[laws.first[node] :]
        price = _KNOT_GAIN * (1 + len(rows) / 500)
        count = 0
        while count == 0:
            count = _choose_knots(listed, len(rows), price, stack, knots)
            price *= 2
        laws.first[node + 1] = laws.first[node] + count
        _fit_tilt(spans, rows, knots[:count], laws.tilts[node])
        _hand_down(tree, replay, node, rows)


@helper
def _list_candidates(spans: RowSpans, rows: Array, candidates: Array) -> int:
    """Points (u, share below) of the rows' distribution function, from one soft end to the other."""
    n = len(rows)
    total = 0.0
    for row in rows:
        total += spans.weights[row]
    count = 1
    below = 0.0
    listed = 0  # the row at which the last candidate was
    i = 0
    while i < n:
        share = 0.0
        stop = i
        while stop < n and spans.keys[rows[stop]] == spans.keys[rows[i]]:
            share += spans.weights[rows[stop]] / total
            stop += 1
        if (stop - listed) * _MOST_CANDIDATES >= n:
            listed = stop
            if stop - i > 1:
                count = _add(candidates, count, spans.low[rows[i]], below)
                count = _add(candidates, count, spans.high[rows[i]], below + share)
            else:
                count = _add(
                    candidates, count, (spans.low[rows[i]] + spans.high[rows[i]]) / 2, below + share / 2
                )
        below += share
        i = stop
    low = spans.low[rows[0]]
    high = spans.high[rows[n - 1]]
    # An end that is one row's alone is soft: the law goes on for one more of the spaces between rows there.
    inner = min(3, n - 1)
    if n == 1 or spans.keys[rows[0]] != spans.keys[rows[1]]:
        low = min(low, spans.high[rows[0]] - (spans.high[rows[inner]] - low) / max(inner, 1))
    if n == 1 or spans.keys[rows[n - 1]] != spans.keys[rows[n - 2]]:
        high = max(high, spans.low[rows[n - 1]] + (high - spans.low[rows[n - 1 - inner]]) / max(inner, 1))
    candidates[0, 0] = max(low - 1e-12, 0.0)
    candidates[0, 1] = 0.0
    return _add(candidates, count, min(high + 1e-12, 1.0), 1.0)


@helper
def _add(candidates: Array, count: int, u: float, below: float) -> int:
    candidates[count, 0] = u
    candidates[count, 1] = min(below, 1.0)
    return count + 1


@helper
def _choose_knots(candidates: Array, n: int, price: float, stack: Array, knots: Array) -> int:
    """Split each straight piece at the candidate that departs from it most, while that gains `price`.

    Return how many knots that gives, or zero if they would be too many.
    """
    count = _add(knots, 0, candidates[0, 0], 0.0)
    left = 0
    stack[0] = len(candidates) - 1
    depth = 1
    while depth:
        right = stack[depth - 1]
        width = candidates[right, 0] - candidates[left, 0]
        mass = candidates[right, 1] - candidates[left, 1]
        best = -1
        best_distance = 0.0
        best_p = 0.0
        best_q = 0.0
        for i in range(left + 1, right if mass * n > 2 else 0):
            q = (candidates[i, 0] - candidates[left, 0]) / width  # the share that the piece puts before it
            p = (candidates[i, 1] - candidates[left, 1]) / mass  # and the share of rows that are
            distance = (p - q) ** 2 / (q * (1 - q) + 1 / (mass * n))
            if distance > best_distance and 1e-9 < q < 1 - 1e-9:
                best = i
                best_distance = distance
                best_p = p
                best_q = q
        gain = 0.0
        if best >= 0:
            gain = mass * n * (_relative(best_p, best_q) + _relative(1 - best_p, 1 - best_q))
        if gain > price and count + depth >= _MOST_KNOTS:
            return 0
        if gain > price:
            stack[depth] = best
            depth += 1
        else:
            count = _add(knots, count, candidates[right, 0], candidates[right, 1])
            left = right
            depth -= 1
    return count


@helper
def _relative(p: float, q: float) -> float:
    return p * math.log(p / q) if p > 1e-12 else 0.0


@helper
def _fit_tilt(spans: RowSpans, rows: Array, knots: Array, tilt: Array) -> None:
    """Regress the logit of each row's share below on its prediction, with the correlation shrunk."""
    stride = 1 + len(rows) // 512
    origin = spans.prediction[rows[0]]
    n = 0
    x = 0.0
    y = 0.0
    xx = 0.0
    xy = 0.0
    yy = 0.0
    piece = 0
    for i in range(stride // 2, len(rows), stride):
        u = spans.point[rows[i]]
        while piece > 0 and u < knots[piece, 0]:
            piece -= 1
        while piece < len(knots) - 2 and u > knots[piece + 1, 0]:
            piece += 1
        along = (u - knots[piece, 0]) / (knots[piece + 1, 0] - knots[piece, 0])
        below = knots[piece, 1] + along * (knots[piece + 1, 1] - knots[piece, 1])
        below = min(max(below, 0.25 / len(rows)), 1 - 0.25 / len(rows))
        logit = math.log(below / (1 - below))
        prediction = spans.prediction[rows[i]] - origin
        n += 1
        x += prediction
        y += logit
        xx += prediction * prediction
        xy += prediction * logit
        yy += logit * logit
    variance = xx / n - (x / n) ** 2
    correlation = (xy / n - x * y / n**2) / math.sqrt(variance * (yy / n - (y / n) ** 2))
    explained = min((correlation**2 * (n - 1) - 1.5) / (n - 2), 1 - 1 / n)
    tilted = n > 3 and variance > 1e-12 and correlation > 0 and explained > 0
    tilt[0] = origin + x / n
    tilt[1] = _LOGISTIC_SPREAD * math.sqrt(explained / variance) if tilted else 0.0
    tilt[2] = math.sqrt(1 - explained) if tilted else 1.0
