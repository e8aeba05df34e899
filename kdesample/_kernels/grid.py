"""A sum of Gaussians through a grid, in up to three dimensions, at a cost linear in n + m.

A Gaussian is the convolution of two with half its variance. One spreads the centres onto a lattice, and
the other gathers from it at the queries. Two errors arise. Replacing the convolution's integral by the
lattice sum gives a *relative* error, which the spacing keeps under `rtol / 4`. Cutting each Gaussian off
at a window gives an *absolute* one, which is returned, so that the caller can redo queries in the far tails.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from kdesample._kernels.jit import helper, kernel
from kdesample._kernels.simd import aligned_zeros, at, fill, fma, lane_sum, loader, exp2, store
from kdesample._kernels.space import spaced, squared_distances, tree_order
from kdesample._kernels.threads import for_slices, in_slices
from kdesample._types import Array

TIGHTEST_RTOL = 5e-9  # below this, `quick_exp2` and the widest window are not enough
_ROW = 32  # nodes that a window touches along the last axis, from a multiple of 8 on
_WIDEST = _ROW - 7
_MOST_CELLS = 2**24
_CACHED_CELLS = 2**18  # on a larger grid, points are visited in tree order
_PATCH = 2**15  # centres spread together; fixed, so that the sum's order does not depend on the threads
_load = loader(_ROW)


class Lattice(NamedTuple):
    """The spacing, in bandwidths, and how many nodes a window spans."""

    d: int
    spacing: float
    window: int

    @classmethod
    def of(cls, d: int, rtol: float, faintest: float) -> "Lattice":
        """The cheapest lattice that is within `rtol` wherever the sum exceeds `faintest`."""
        rtol = min(rtol, 1e-2)
        spacing = math.pi / math.sqrt(2 * math.log(9 * d / rtol))
        radius = math.sqrt(math.log(2 * (3 * d + 1) / (rtol * faintest)))
        return cls(d, spacing, min(math.ceil(2 * radius / spacing), _WIDEST))

    @property
    def error(self) -> float:
        """The most that the windows can drop from a sum whose weights add to one."""
        return (3 * self.d + 1) * math.exp(-((self.window * self.spacing / 2) ** 2))

    @property
    def reach(self) -> float:
        """The distance, in spacings, beyond which a centre's whole term is within `error`."""
        return self.window / math.sqrt(2)

    @property
    def cost(self) -> float:
        """Rough nanoseconds to spread or gather one point."""
        return 12 + 1.5 * self.window ** (self.d - 1)


def grid_sum(lattice: Lattice, centres: Array, weights: Array, queries: Array, gradient: bool) -> Array:
    """Sum `weights * exp(-distance**2 / 2)` at the queries. Points are columns, in spacings.

    Returns a row per query: the sum, then its gradient if asked for. The sum is NaN where no grid paid.
    """
    sums = np.full((queries.shape[1], 1 + gradient * lattice.d), np.nan)
    for rows, found in _cover(lattice, centres, weights, queries, None, gradient):
        sums[slice(None) if rows is None else rows] = found
    return sums


def _cover(
    lattice: Lattice, centres: Array, weights: Array, queries: Array, rows: Array | None, gradient: bool
) -> Iterator[tuple[Array | None, Array]]:
    """Serve the queries from one grid or, if they are spread too widely for that, cut them in two."""
    low, high = queries.min(axis=1), queries.max(axis=1)
    near = ((centres >= low[:, None] - lattice.reach) & (centres <= high[:, None] + lattice.reach)).all(
        axis=0
    )
    if not near.all():
        centres, weights = centres.compress(near, axis=1), weights[near]
    n, m = centres.shape[1], queries.shape[1]
    overhead = 3e5 + (n + m) * lattice.cost
    if 0.3 * n * m < overhead:
        return
    distances = squared_distances(queries[:, spaced(m, 32)], centres[:, spaced(n, 1024)])
    # A tile of the pairwise kernel also meets the leaves around those within reach.
    pairwise = 100 * (n + m) + 0.3 * m * (500 + 2 * n * np.mean(distances < lattice.reach**2))
    cells = math.prod((high - low + lattice.window).tolist())
    if pairwise < overhead or not cells < math.inf or np.abs(low).min() > 2**40:
        return
    if cells <= min(_MOST_CELLS, overhead / 2) or (high - low).max() < lattice.window:
        yield rows, _through_grid(lattice, centres, weights, queries, cells > _CACHED_CELLS, gradient)
        return
    rows = np.arange(m) if rows is None else rows
    for side in _cut(queries, low, high):
        yield from _cover(lattice, centres, weights, queries.compress(side, axis=1), rows[side], gradient)


def _cut(queries: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Halve the box, or cut deeper if that sheds only stragglers."""
    axis = np.argmax(high - low)
    values, middle = queries[axis], (low[axis] + high[axis]) / 2
    bottom, top = np.quantile(values[spaced(len(values), 4096)], [0.01, 0.99])
    side = values >= bottom if bottom > middle else values <= min(top, middle)
    return side, ~side


def _through_grid(
    lattice: Lattice, centres: Array, weights: Array, queries: Array, sort: bool, gradient: bool
) -> Array:
    order: Any = slice(None)
    if sort:
        order = tree_order(centres)
        centres, weights, order = centres.take(order, axis=1), weights[order], tree_order(queries)
        queries = queries.take(order, axis=1)
    d, spacing, window = lattice

    def spread(part: slice) -> tuple[Array, Array]:
        corner, patch = _grid_around(centres[:, part], window)
        _spread(patch, corner, spacing, window, centres, weights, part.start, part.stop, _factors())
        return corner, patch

    corner, grid = _grid_around(queries, window)
    for patch_corner, patch in in_slices(spread, len(weights), _PATCH):
        low = np.maximum(corner, patch_corner)
        high = np.maximum(low, np.minimum(corner + grid.shape, patch_corner + patch.shape))
        overlap = patch[tuple(map(slice, low - patch_corner, high - patch_corner))]
        grid[tuple(map(slice, low - corner, high - corner))] += overlap
    grid *= (spacing * math.sqrt(2 / math.pi)) ** d
    sums = np.empty((queries.shape[1], 1 + gradient * d))

    def gather(part: slice) -> None:
        _gather(grid, corner, spacing, window, queries, part.start, part.stop, _factors(), sums)

    for_slices(gather, len(sums), lattice.cost)
    if sort:
        sums[order] = sums.copy()
    return sums


def _grid_around(points: Array, window: int) -> tuple[Array, Array]:
    """The first node and the zeros of a 3-D grid that holds every point's window. Unused axes come first."""
    corner, shape = np.zeros(3, np.int64), np.ones(3, np.int64)
    corner[-len(points) :] = np.floor(points.min(axis=1) - window / 2)
    shape[-len(points) :] = np.ceil(points.max(axis=1) + window / 2) + 2 - corner[-len(points) :]
    shape[-1] = (shape[-1] - window + _ROW) // 8 * 8
    return corner, aligned_zeros(tuple(shape.tolist()))


def _factors() -> Array:
    """Room for one point's Gaussian factors and their slopes along each axis, then the nodes' numbers."""
    factors = aligned_zeros((7, _ROW))
    factors[:3], factors[6] = 1, np.arange(_ROW)
    return factors


@helper
def _place(
    points: Array, i: int, axis: int, corner: Array, spacing: float, window: int, factors: Array
) -> Any:
    """Fill in a point's factors along one axis, and return its window's first node and length there."""
    if axis < 3 - len(points):
        return 0, 1
    position = at(points, (axis + len(points) - 3, i)) - corner[axis]
    first = math.ceil(position - window / 2)
    if axis == 2:
        first &= -8
    gap = (_load(factors, (6, 0)) + (first - position)) * spacing
    factor = exp2(gap * gap * -math.log2(math.e))
    store(factors, (axis, 0), factor)
    store(factors, (3 + axis, 0), factor * gap * 2.0)
    return first, window


@kernel
def _spread(
    grid: Array,
    corner: Array,
    spacing: float,
    window: int,
    centres: Array,
    weights: Array,
    start: int,
    stop: int,
    factors: Array,
) -> None:
    for i in range(start, stop):
        plane, planes = _place(centres, i, 0, corner, spacing, window, factors)
        row, rows = _place(centres, i, 1, corner, spacing, window, factors)
        column, _ = _place(centres, i, 2, corner, spacing, window, factors)
        for a in range(planes):
            line = _load(factors, (2, 0)) * (weights[i] * at(factors, (0, a)))
            for b in range(rows):
                node = (plane + a, row + b, column)
                store(grid, node, fma(line, at(factors, (1, b)), _load(grid, node)))


@kernel
def _gather(
    grid: Array,
    corner: Array,
    spacing: float,
    window: int,
    queries: Array,
    start: int,
    stop: int,
    factors: Array,
    sums: Array,
) -> None:
    d = len(queries)
    for i in range(start, stop):
        plane, planes = _place(queries, i, 0, corner, spacing, window, factors)
        row, rows = _place(queries, i, 1, corner, spacing, window, factors)
        column, _ = _place(queries, i, 2, corner, spacing, window, factors)
        line = _load(factors, (2, 0))
        total = across_planes = across_rows = zero = fill(line, 0.0)
        for a in range(planes):
            value = slope = zero
            for b in range(rows):
                nodes = _load(grid, (plane + a, row + b, column))
                value = fma(nodes, at(factors, (1, b)), value)
                slope = fma(nodes, at(factors, (4, b)), slope)
            total = fma(value, at(factors, (0, a)), total)
            across_planes = fma(value, at(factors, (3, a)), across_planes)
            across_rows = fma(slope, at(factors, (0, a)), across_rows)
        sums[i, 0] = lane_sum(total * line)
        if sums.shape[1] > 1:
            sums[i, d] = lane_sum(total * _load(factors, (5, 0)))
            if d > 1:
                sums[i, d - 1] = lane_sum(across_rows * line)
            if d > 2:
                sums[i, 1] = lane_sum(across_planes * line)
