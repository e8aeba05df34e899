"""A sum of Gaussians through a grid, in up to three dimensions, at a cost linear in n + m.

A Gaussian is the convolution of two with half its variance. One spreads the centres onto a lattice, and
the other gathers from it at the queries. Two errors arise. Replacing the convolution's integral by the
lattice sum gives a *relative* error, which the spacing keeps under `rtol / 2`. Cutting each Gaussian off
at a window gives an *absolute* one, which is returned, so that the caller can redo queries in the far tails.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.jit import helper, kernel
from kdesample._kernels.simd import (
    LOG2_E,
    QUICK_EXP2_ERROR,
    aligned_zeros,
    at,
    exp2,
    fill,
    fma,
    lane_sum,
    load_line,
    quick_exp2,
    store,
)
from kdesample._kernels.threads import for_slices, in_slices

TIGHTEST_RTOL = 5e-9  # below this, the widest window serves too few queries
_ROW = 32  # the most nodes that a window touches along the last axis, where it starts at a multiple of 8
_WIDEST = _ROW - 7
_CACHED_CELLS = 2**17  # on a larger grid, points are visited cell by cell
_CELL = 8  # the side of the cells that points are sorted by, in spacings
_PATCH = 2**15  # centres spread together; fixed, so that the sum's order does not depend on the threads


class Lattice(NamedTuple):
    """The spacing, in bandwidths, and how many nodes a window spans."""

    d: int
    rtol: float
    spacing: float
    window: int
    quick: bool  # whether `quick_exp2` is accurate enough

    @classmethod
    def of(cls, d: int, rtol: float, faintest: float) -> Lattice:
        """The cheapest lattice that is within `rtol` wherever the sum exceeds `faintest`."""
        rtol = min(rtol, 1e-2)
        spacing = math.pi / math.sqrt(2 * math.log(4.5 * d / rtol))
        radius = math.sqrt(math.log(3 * d / (rtol * faintest)))
        return cls(
            d, rtol, spacing, min(math.ceil(2 * radius / spacing), _WIDEST), rtol > 200 * QUICK_EXP2_ERROR
        )

    @property
    def error(self) -> float:
        """The most that the windows can drop from a sum whose weights add to one.

        In one dimension, a `FineGrid`'s interpolations may magnify it.
        """
        return 1.5 * max(self.d, 2) * math.exp(-((self.window * self.spacing / 2) ** 2))

    @property
    def reach(self) -> float:
        """The distance, in spacings, beyond which a centre's whole term is within `error`."""
        return 0.8 * self.window

    @property
    def cost(self) -> float:
        """Rough nanoseconds to spread or gather one point."""
        return 15 + self.window**self.d / 14


class Grid:
    """Weighted centres, spread over the nodes that queries in a box would read.

    Points are columns, in spacings.
    """

    def __init__(self, lattice: Lattice, centres: Array, weights: Array, low: Array, high: Array) -> None:
        self.lattice = lattice
        self.corner, self.nodes = _grid_around(low, high, lattice.window)
        if self.nodes.size > _CACHED_CELLS:
            order = _cell_order(centres)
            centres = centres.take(order, axis=1)
            weights = weights[order]

        def spread(part: slice) -> tuple[Array, Array]:
            points = centres[:, part].copy()
            corner, patch = _grid_around(points.min(axis=1), points.max(axis=1), lattice.window)
            _spread(patch, corner, lattice, points, weights[part], _factors())
            return corner, patch

        for corner, patch in in_slices(spread, len(weights), _PATCH):
            first = np.maximum(self.corner, corner)
            last = np.maximum(first, np.minimum(self.corner + self.nodes.shape, corner + patch.shape))
            overlap = patch[tuple(map(slice, first - corner, last - corner, strict=True))]
            self.nodes[tuple(map(slice, first - self.corner, last - self.corner, strict=True))] += overlap

    def __call__(self, queries: Array, gradient: bool) -> Array:
        """A row per query: the sum of `weights * exp(-distance**2 / 2)`, then its gradient if asked for."""
        order = np.arange(queries.shape[1])
        sums = np.empty((queries.shape[1], 1 + gradient * self.lattice.d))
        if self.nodes.size > _CACHED_CELLS:
            order = _cell_order(queries)
            queries = queries.take(order, axis=1)

        def gather(part: slice) -> None:
            _gather(
                self.nodes, self.corner, self.lattice, queries[:, part].copy(), order[part], _factors(), sums
            )

        for_slices(gather, len(sums), self.lattice.cost)
        return sums


def _cell_order(points: Array) -> Array:
    """The columns of `points` in the order of the cells of a coarse grid."""
    n = points.shape[1]
    low = points.min(axis=1)
    shape = ((points.max(axis=1) - low) / _CELL).astype(np.int64) + 1
    order = np.empty(n, np.int64)
    keys = np.empty(n, np.int64)
    _counting_sort(points, low, shape, np.zeros(shape.prod() + 1, np.int64), keys, order)
    return order


@kernel
def _counting_sort(points: Array, low: Array, shape: Array, starts: Array, keys: Array, order: Array) -> None:
    for i in range(len(keys)):
        key = 0
        for k in range(len(low)):
            key = key * shape[k] + int((points[k, i] - low[k]) / _CELL)
        keys[i] = key
        starts[key + 1] += 1
    for key in range(1, len(starts)):
        starts[key] += starts[key - 1]
    for i, key in enumerate(keys):
        order[starts[key]] = i
        starts[key] += 1


def _grid_around(low: Array, high: Array, window: int) -> tuple[Array, Array]:
    """The first node and the zeros of a 3-D grid that holds the windows of a box. Unused axes come first."""
    corner = np.zeros(3, np.int64)
    shape = np.ones(3, np.int64)
    corner[-len(low) :] = np.floor(low - window / 2)
    shape[-len(low) :] = np.ceil(high + window / 2) + 2 - corner[-len(low) :]
    shape[-1] = (shape[-1] + 15) // 16 * 16 + 8  # an odd number of cache lines, so that rows share no sets
    return corner, aligned_zeros(tuple(shape.tolist()))


def _factors() -> Array:
    """Room for one point's Gaussian factors and their slopes along each axis, then the nodes' numbers."""
    factors = aligned_zeros((7, _ROW))
    factors[:3] = 1
    factors[6] = np.arange(_ROW)
    return factors


@helper
def _place(points: Array, i: int, axis: int, corner: Array, lattice: Lattice, factors: Array) -> Any:
    """Fill in a point's factors along one axis, and return its window's first node and length there."""
    if axis < 3 - len(points):
        return 0, 1
    position = at(points, (axis + len(points) - 3, i)) - corner[axis]
    first = math.ceil(position - lattice.window / 2)
    length = lattice.window
    if axis == 2:
        first = first & -8
        length = (length + 14) & -8
    for j in range(0, length, 8):
        gap = (load_line(factors, (6, j)) + (first - position)) * lattice.spacing
        logit = gap * gap * -LOG2_E
        factor = quick_exp2(logit, 0.0) if lattice.quick else exp2(logit, 0.0)
        store(factors, (axis, j), factor)
        store(factors, (3 + axis, j), factor * gap)
    return first, length


@kernel
def _spread(
    grid: Array, corner: Array, lattice: Lattice, centres: Array, weights: Array, factors: Array
) -> None:
    volume = (lattice.spacing * math.sqrt(2 / math.pi)) ** lattice.d
    for i, weight in enumerate(weights):
        plane, planes = _place(centres, i, 0, corner, lattice, factors)
        row, rows = _place(centres, i, 1, corner, lattice, factors)
        column, columns = _place(centres, i, 2, corner, lattice, factors)
        for a in range(planes):
            for c in range(0, columns, 8):
                line = load_line(factors, (2, c)) * (weight * volume * at(factors, (0, a)))
                for b in range(rows):
                    node = (plane + a, row + b, column + c)
                    store(grid, node, fma(line, at(factors, (1, b)), load_line(grid, node)))


@kernel
def _gather(
    grid: Array, corner: Array, lattice: Lattice, queries: Array, places: Array, factors: Array, sums: Array
) -> None:
    d = len(queries)
    zero = fill(load_line(factors, (0, 0)), 0.0)
    for i, place in enumerate(places):
        plane, planes = _place(queries, i, 0, corner, lattice, factors)
        row, rows = _place(queries, i, 1, corner, lattice, factors)
        column, columns = _place(queries, i, 2, corner, lattice, factors)
        total = across_planes = across_rows = across_columns = zero
        for a in range(planes):
            for c in range(0, columns, 8):
                value = slope = zero
                for b in range(rows):
                    nodes = load_line(grid, (plane + a, row + b, column + c))
                    value = fma(nodes, at(factors, (1, b)), value)
                    slope = fma(nodes, at(factors, (4, b)), slope)
                line = load_line(factors, (2, c))
                height = at(factors, (0, a))
                total = fma(value, line * height, total)
                across_planes = fma(value, line * at(factors, (3, a)), across_planes)
                across_rows = fma(slope, line * height, across_rows)
                across_columns = fma(value, load_line(factors, (5, c)) * height, across_columns)
        sums[place, 0] = lane_sum(total)
        if sums.shape[1] > 1:
            sums[place, d] = 2 * lane_sum(across_columns)
            if d > 1:
                sums[place, d - 1] = 2 * lane_sum(across_rows)
            if d > 2:
                sums[place, 1] = 2 * lane_sum(across_planes)
