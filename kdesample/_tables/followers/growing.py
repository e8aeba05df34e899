"""Grow a follower on training rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from kdesample._base.types import Array
from kdesample._kernels.node_fitting import RowSpans, fit_level_laws, fit_number_laws
from kdesample._kernels.trees import grow
from kdesample._tables.columns.groups import one_row_each
from kdesample._tables.columns.limits import limits
from kdesample._tables.columns.marginals import Marginal, quick_marginal
from kdesample._tables.columns.variables import Variables
from kdesample._tables.followers.features import Encoder, Encoding, Features
from kdesample._tables.followers.follower import Follower, NodeMembers
from kdesample._tables.followers.forests import Grown, joined
from kdesample._tables.followers.ridge import fit_ridge
from kdesample._tables.followers.scales import Scale

# The training rows that each member's node must have. Zero stands for the marginal law.
NODE_SIZES = np.array([0, 2**30, 1000, 250, 80, 30, 12, 1])
_PARTS = 7  # of the rows, of which each tree but the first leaves one out
_GOLDEN = (5**0.5 - 1) / 2  # its multiples are spread evenly


@dataclass(frozen=True)
class Training:
    """Rows in random order. A row's weight is the number of the table's rows that it stands for."""

    encoding: Encoding
    rows: Array
    weights: Array
    features: Features
    people: Array  # (groups, rows)

    @property
    def variables(self) -> Variables:
        return self.encoding.variables

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, which: Array) -> Training:
        """`which` rises."""
        if len(which) == len(self):
            return self
        rows = self.rows.take(which, axis=1)
        return Training(
            self.encoding, rows, self.weights[which], self.features.take(which), self.people[:, which]
        )

    def of_group(self, g: int | None) -> Training:
        """One row for each person, with the weight of all of theirs. None stands for single rows."""
        if g is None:
            return self
        firsts = one_row_each(self.people[g])
        return replace(
            self.take(firsts), weights=np.bincount(self.people[g], self.weights)[self.people[g, firsts]]
        )

    def with_differences(self, pairs: Sequence[tuple[int, int]]) -> Training:
        encoding = Encoding.of(self.variables, pairs, self.rows)
        return Training(encoding, self.rows, self.weights, encoding.encode(self.rows), self.people)

    def measured_by(self, v: int, scale: Scale) -> Training:
        return self.take(np.flatnonzero(scale.applies(v, self.variables, self.rows)))


class Inputs(NamedTuple):
    """The features that a follower may use."""

    of_tree: Array
    of_ridge: Array  # (2, terms): features and levels


class Response(NamedTuple):
    """A variable in training rows that all have it, as a scale measures it."""

    variable: int
    scale: Scale
    marginal: Marginal | None
    keys: Array  # each row's level, or the rank of its value
    order: Array  # the rows by key
    spans: Array  # (3, rows): a number's ends on the uniform scale, and a point between them
    scores: Array  # what the ridge predicts

    @classmethod
    def of(cls, v: int, scale: Scale, training: Training) -> Response:
        x = training.rows[v]
        if not training.variables[v].n_levels:
            return _number_response(v, scale, training)
        levels = x.astype(np.int32)
        commonest = levels == np.argmax(np.bincount(levels))
        order = np.argsort(levels.astype(np.int16), kind="stable")
        return cls(v, scale, None, levels, order, np.zeros((3, 0)), commonest.astype(float))


def _number_response(v: int, scale: Scale, training: Training) -> Response:
    column = training.variables.column(v)
    x = training.rows[v]
    ruler = scale.ruler(v, training.variables, training.rows)
    measured = ruler.measure(x).round(9) if column.step else ruler.measure(x)
    distinct, first, keys, counts = np.unique(measured, True, True, True)
    on_grid = bool(column.step) and scale.stop is None and not (distinct % 1).any()
    ruler = ruler.take(first)
    if scale.sources:
        half = on_grid / 2
        lower, upper = limits(distinct, counts, on_grid)
        bounds = np.array([np.ceil(lower) - half, np.floor(upper) + half] if on_grid else [lower, upper])
        cells = distinct - half, distinct + half
    else:
        bounds = ruler.take(np.zeros(2, int)).measure(np.array(column.bounds))
        cells = ruler.measure(x[first] - column.half), ruler.measure(x[first] + column.half)
    marginal = quick_marginal(measured, training.weights, bounds, on_grid)
    low, high = (ndtr(end)[keys] for end in marginal.map.span(*cells)[:2])
    point = low + (high - low) * (np.arange(len(x)) * _GOLDEN % 1)
    scores = ndtri(((low + high) / 2).clip(0.2 / len(x), 1 - 0.2 / len(x)))
    keys = keys.astype(np.int32)
    return Response(v, scale, marginal, keys, np.argsort(keys), np.array([low, high, point]), scores)


def grow_follower(
    response: Response, inputs: Inputs, training: Training, used: Array, n_trees: int = 1
) -> Follower:
    """On the rows that the mask `used` marks, and with equal weights for its members.

    The first tree has all those rows, and a member for each of `NODE_SIZES`. Each other tree leaves out a
    different part of them, and has a member for its leaves.
    """
    encoding = training.encoding
    features = training.features
    ridge = fit_ridge(features, inputs.of_ridge, np.flatnonzero(used), response.scores)
    rows = response.order[used[response.order]]
    prediction = ridge.predict(features)[rows]
    encoder = Encoder.of(prediction)
    bins = np.empty((len(rows), len(inputs.of_tree) + 1), np.uint16)
    bins[:, :-1] = features.bins[inputs.of_tree].take(rows, axis=1).T
    bins[:, -1] = encoder.bins(prediction)
    n_bins = np.array([*(encoding.encoders[feature].n_bins for feature in inputs.of_tree), encoder.n_bins])
    nominal = np.array([*(encoding.n_levels(feature) > 0 for feature in inputs.of_tree), False])

    def grown(own: Array) -> Grown:
        keys = response.keys[rows[own]]
        weights = training.weights[rows[own]]
        tree, by_leaf, start = grow(bins[own], n_bins, nominal, keys, response.marginal is not None, weights)
        tree.feature[:] = np.r_[inputs.of_tree, len(encoding), -1][tree.feature]
        if response.marginal is None:
            return tree, fit_level_laws(tree, by_leaf, start, keys, weights)
        low, high, point = response.spans.take(rows[own], axis=1)
        return tree, fit_number_laws(
            tree, by_leaf, start, RowSpans(keys, low, high, point, prediction[own], weights)
        )

    forest, laws, roots = joined([grown(np.flatnonzero(rows % _PARTS != k - 1)) for k in range(n_trees)])
    sizes = np.r_[NODE_SIZES, np.ones(n_trees - 1, np.int64)]
    members = NodeMembers(
        np.r_[np.zeros(len(NODE_SIZES), np.int64), roots[1:]], sizes, np.full(len(sizes), 1 / len(sizes))
    )
    quantiles = response.marginal.map if response.marginal else None
    return Follower(response.variable, response.scale, quantiles, ridge, encoder, forest, laws, members)
