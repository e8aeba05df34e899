"""Decide where grids pay for one block, however its centres and the queries are scattered."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.fine import FineGrid, fine_spacing
from kdesample._kernels.grid import Grid, Lattice
from kdesample._kernels.space import spaced, squared_distances, whitened

_MOST_CELLS = 2**24


class Cover:
    """The grids of one block. The last call's are kept, since a sampler's next call tends to need them."""

    def __init__(self, lattice: Lattice, points: Array, weights: Array, whitening: Array) -> None:
        self.lattice = lattice
        self.weights = weights
        self.metric = whitening / lattice.spacing
        self.origin = np.median(points[spaced(len(points), 9)], axis=0)
        self.centres = whitened(points, self.origin, self.metric)
        self._kept: dict[bytes, Grid | FineGrid] = {}

    def __call__(self, x: Array, gradient: bool) -> Array:
        """What `Grid` gives for each row of `x`, or NaN where the pairwise sum is cheaper."""
        used: dict[bytes, Grid | FineGrid] = {}
        queries = whitened(x, self.origin, self.metric)
        served = list(self._cover(self.centres, self.weights, queries, slice(None), used))
        self._kept = used
        if served and isinstance(served[0][0], slice):  # one grid serves them all
            return served[0][2](queries, gradient)
        sums = np.full((len(x), 1 + gradient * self.lattice.d), np.nan)
        for rows, part, grid in served:
            sums[rows] = grid(part, gradient)
        return sums

    def _cover(
        self, centres: Array, weights: Array, queries: Array, rows: Any, used: dict[bytes, Grid | FineGrid]
    ) -> Iterator[tuple[Any, Array, Grid | FineGrid]]:
        """Serve the queries from one grid or, if they are spread too widely for that, cut them in two."""
        lattice = self.lattice
        tight = (queries.min(axis=1), queries.max(axis=1))
        if not np.abs(tight).max() < 1e100 or np.abs(tight).min(axis=0).max() > 2**40:
            return
        grain = 2 ** np.ceil(np.log2((tight[1] - tight[0]) / 16 + 4))  # a coarse box is more often met again
        low = np.floor(tight[0] / grain) * grain
        high = np.ceil(tight[1] / grain) * grain
        near = ((centres >= low[:, None] - lattice.reach) & (centres <= high[:, None] + lattice.reach)).all(
            axis=0
        )
        if not near.all():
            centres = centres.compress(near, axis=1)
            weights = weights[near]
        n = centres.shape[1]
        m = queries.shape[1]
        cost = 3e5 + (n + m) * lattice.cost
        if 0.3 * n * m < cost:
            return
        within = np.mean(
            squared_distances(queries[:, spaced(m, 32)], centres[:, spaced(n, 1024)]) < lattice.reach**2
        )
        if (
            100 * (n + m) + 0.3 * m * (500 + 2 * n * within) < cost
        ):  # a tile also meets the leaves around those
            return
        if math.prod((high - low + lattice.window).tolist()) <= min(_MOST_CELLS, cost / 2):
            key = np.r_[low, high].tobytes()
            is_crowded = lattice.d == 1 and n + m > 4 * (high - low + 2 * lattice.reach) / fine_spacing(
                lattice
            )
            used[key] = self._kept.get(key) or (FineGrid if is_crowded else Grid)(
                lattice, centres, weights, low, high
            )
            yield rows, queries, used[key]
            return
        rows = np.arange(m) if isinstance(rows, slice) else rows
        for side in _cut(queries, *tight):
            yield from self._cover(centres, weights, queries.compress(side, axis=1), rows[side], used)


def _cut(queries: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Halve the box, or cut deeper if that sheds only stragglers."""
    axis = np.argmax(high - low)
    values = queries[axis]
    middle = (low[axis] + high[axis]) / 2
    bottom, top = np.quantile(values[spaced(len(values), 4096)], [0.01, 0.99])
    side = values >= bottom if bottom > middle else values <= min(top, middle)
    return side, ~side
