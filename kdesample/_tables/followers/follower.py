"""One variable's law given the earlier ones: a mixture of the laws in the nodes on a row's path down a tree.

A node's size is a bandwidth. Each member of the mixture stops at the last node that has some number of
training rows, and the first member is the variable's marginal law.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from kdesample._base.types import Array
from kdesample._kernels import node_laws
from kdesample._kernels.node_laws import LevelLaws, NumberLaws
from kdesample._kernels.trees import Tree, find_ancestors, walk
from kdesample._tables.columns.numbers import Numbers
from kdesample._tables.columns.quantiles import QuantileMap
from kdesample._tables.columns.variables import Variables
from kdesample._tables.followers.features import Encoder, Features
from kdesample._tables.followers.ridge import Ridge
from kdesample._tables.followers.scales import Ruler, Scale
from kdesample._tables.rules.allowed import Interval, both

_THINNEST = 1e-10  # on the uniform scale; a thinner interval's mass would be lost to rounding
_EVERYTHING = np.zeros((0, 0))  # to a kernel, no rows of masses or of masks mean no restriction


class NodeMembers(NamedTuple):
    roots: Array  # of each one's tree
    sizes: Array  # the rows that its node must have; zero for the first, which is the marginal law
    weights: Array


@dataclass(frozen=True)
class Follower:
    variable: int
    scale: Scale
    map: QuantileMap | None  # of a number, as its scale measures it
    ridge: Ridge
    encoder: Encoder  # of the ridge's prediction
    tree: Tree  # with one root or several
    laws: NumberLaws | LevelLaws
    members: NodeMembers

    @cached_property
    def _nodes_above(self) -> Array:
        """(nodes, members): each member's node for a leaf's rows. The marginal law comes after the trees'."""
        count = len(self.tree.size)
        nodes = np.repeat(np.arange(count, dtype=np.int32)[:, None], len(self.members.sizes), axis=1)
        find_ancestors(self.tree, self.members.sizes, nodes)
        nodes[:, 0] = count
        return nodes

    def _nodes(self, bins: Array, predicted: Array, which: Array) -> Array:
        nodes = np.empty((len(which), len(self.members.roots)), np.int32)
        for k, root in enumerate(self.members.roots):
            if not k or root != self.members.roots[k - 1]:
                leaves = np.full(len(which), root, np.int32)
                walk(self.tree, bins, predicted, which, leaves)
            nodes[:, k] = self._nodes_above[:, k][leaves]
        return nodes

    def at(self, variables: Variables, rows: Array, features: Features, which: Array) -> FollowerLaw:
        """The law in each of the rows `which`."""
        prediction = self.ridge.predict(features)[which]
        nodes = self._nodes(features.bins, self.encoder.bins(prediction), which)
        if self.map is None:
            return _LevelLaw(self.laws, self.members.weights, nodes)
        ruler = self.scale.ruler(self.variable, variables, rows).take(which)
        column = variables.column(self.variable)
        return _NumberLaw(
            self.laws,
            self.members.weights,
            nodes,
            prediction,
            column,
            ruler,
            self.map,
            bool(self.scale.sources),
        )

    def narrow(self, source: int, variables: Variables, rows: Array) -> Interval | None:
        """What the start of a difference can be, in rows that have this variable."""
        if self.map is None or self.scale != Scale(source):
            return None
        reach = self.map.bounds[::-1, None] + variables.column(self.variable).half * np.array([[1], [-1]])
        amounts = variables.amounts(self.variable, rows[self.variable] - reach)
        return Interval(*variables.column(source).from_amounts(amounts))

    def influences(self, n_features: int) -> Array:
        """Roughly, the share of rows whose law each feature changes."""
        tree = self.tree
        splits = tree.feature >= 0
        shares = (
            np.bincount(tree.feature[splits], tree.size[splits], n_features + 1)
            / tree.size[np.unique(self.members.roots)].sum()
        )
        slopes = np.bincount(self.ridge.features, self.ridge.slopes**2, n_features)
        tilted = isinstance(self.laws, NumberLaws) and self.laws.tilts[0, 2] < 0.99
        return (1 - self.members.weights[0]) * (
            shares[:-1] + (shares[-1] + tilted) * slopes / (slopes.sum() or 1)
        )


@dataclass(frozen=True)
class FollowerLaw(ABC):
    """A follower's law in each of some rows. `allowed` is what rules leave open, or None."""

    laws: Any
    weights: Array
    nodes: Array  # (rows, members)

    @abstractmethod
    def densities(self, x: Array) -> Array:
        """(rows, members): the probability of each row's cell, or the density at a continuous one."""

    @abstractmethod
    def mass(self, allowed: Any) -> Array | float:
        """Each row's probability of what is allowed."""

    @abstractmethod
    def draw(self, allowed: Any, uniform: Array) -> tuple[Array, Array | float]:
        """An allowed value for each row, and the `mass`. Where that is zero, any valid value."""

    def _pick(self, masses: Array, uniform: Array) -> tuple[Array, Array]:
        picks = np.empty(len(uniform), np.int32)
        left = np.empty(len(uniform))
        node_laws.pick_nodes(self.nodes, self.weights, masses, uniform, picks, left)
        return picks, left

    def mixed(self, masses: Array) -> Array:
        return np.einsum("ik,k->i", masses, self.weights)


class _LevelLaw(FollowerLaw):
    def densities(self, x: Array) -> Array:
        masses = np.empty(self.nodes.shape)
        node_laws.level_masses(self.laws, self.nodes, x.astype(np.int16), masses)
        return masses

    def _masses(self, allowed: Array) -> Array:
        masses = np.empty(self.nodes.shape)
        node_laws.allowed_masses(self.laws, self.nodes, np.ascontiguousarray(allowed), masses)
        return masses

    def mass(self, allowed: Array | None) -> Array | float:
        return 1.0 if allowed is None else self.mixed(self._masses(allowed))

    def draw(self, allowed: Array | None, uniform: Array) -> tuple[Array, Array | float]:
        masses = _EVERYTHING if allowed is None else self._masses(allowed)
        mask = _EVERYTHING.astype(bool) if allowed is None else np.ascontiguousarray(allowed)
        picks, left = self._pick(masses, uniform)
        x = np.empty(len(uniform))
        node_laws.draw_levels(self.laws, picks, mask, left, x)
        return x, 1.0 if allowed is None else self.mixed(masses)


@dataclass(frozen=True)
class _NumberLaw(FollowerLaw):
    prediction: Array
    column: Numbers
    ruler: Ruler
    map: QuantileMap
    relative: bool  # whether the map can reach beyond the column's bounds

    def _masses(self, low: Array, high: Array) -> tuple[Array, Array, Array, Array]:
        """For a run of cells: the members' masses, a factor on those, and its ends on the uniform scale."""
        start = self.ruler.measure(low - self.column.half)
        stop = self.ruler.measure(high + self.column.half)
        first, last, slope = self.map.span(start, stop)
        below = ndtr(first)
        above = ndtr(last)
        factor = (low <= high).astype(float)
        thin = np.flatnonzero((above - below < _THINNEST) & (low <= high))
        with np.errstate(invalid="ignore", over="ignore"):
            length = np.where(stop > start, stop - start, 1 / self.ruler.width)[thin]  # a point has a density
            width = slope[thin] * length * np.exp(-(first[thin] ** 2) / 2) / np.sqrt(2 * np.pi)
        factor[thin] = np.nan_to_num(width, posinf=0) / _THINNEST
        below[thin] = np.minimum(below[thin], 1 - _THINNEST)
        above[thin] = below[thin] + _THINNEST
        masses = np.empty(self.nodes.shape)
        node_laws.interval_masses(self.laws, self.nodes, self.prediction, below, above, masses)
        return masses, factor, below, above

    def _ends(self, allowed: Interval | None) -> tuple[Array, Array]:
        bounds = Interval(*(np.full(len(self.nodes), bound) for bound in self.column.bounds))
        low, high = both(bounds, allowed)  # type: ignore[misc]
        return (np.ceil(low), np.floor(high)) if self.column.step else (low, high)

    def densities(self, x: Array) -> Array:
        masses, factor, _, _ = self._masses(x, x)
        return masses * factor[:, None]

    def mass(self, allowed: Interval | None) -> Array | float:
        if allowed is None and not self.relative:
            return 1.0
        masses, factor, _, _ = self._masses(*self._ends(allowed))
        return self.mixed(masses) * factor

    def draw(self, allowed: Interval | None, uniform: Array) -> tuple[Array, Array | float]:
        low, high = self._ends(allowed)
        mass: Array | float = 1.0
        if allowed is None and not self.relative:
            masses = _EVERYTHING
            below = np.zeros(len(uniform))
            above = np.ones(len(uniform))
        else:
            masses, factor, below, above = self._masses(low, high)
            mass = self.mixed(masses) * factor
        picks, left = self._pick(masses, uniform)
        u = np.empty(len(uniform))
        node_laws.draw_numbers(self.laws, picks, self.prediction, below, above, left, u)
        x = self.ruler.position(self.map.to_values(ndtri(u.clip(1e-15, 1 - 1e-15))))
        return self.column.snapped(np.minimum(np.maximum(x, low), high)), mass
