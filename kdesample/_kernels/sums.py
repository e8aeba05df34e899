"""A sum of Gaussians in blocks, evaluated by whichever route is cheapest within `rtol`."""

import functools
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._base.weights import are_equal
from kdesample._kernels.cover import Cover
from kdesample._kernels.grid import TIGHTEST_RTOL, Lattice
from kdesample._kernels.layout import LEAF, Layout, lay_out
from kdesample._kernels.pairwise import pairwise_sum, scratch_for
from kdesample._kernels.simd import lanes
from kdesample._kernels.space import spaced, tree_order, whitened, whitening_of
from kdesample._kernels.threads import in_slices, slice_size

type Tick = Callable[[float], object]  # is told how many more queries are done
_GRID_OVERHEAD = 4e5  # nanoseconds
_TAIL = 24  # bandwidths
_FLOAT32_LOWEST = -1e30  # under this log-density, float32 may have overflowed


def _ignore(done: float) -> None:
    pass


class Centres:
    """Weighted points in blocks: all that a sum shares with itself at other noise levels."""

    def __init__(self, points: Array, log_weights: Array, bounds: Array, covariances: Array) -> None:
        self.points = points
        self.log_weights = log_weights
        self.bounds = bounds
        self.covariances = covariances  # without noise; only the tree's shape depends on them
        self.sizes = bounds[1:] - bounds[:-1]
        self._subsets: dict[tuple[int, ...], Centres] = {}

    def rows(self, block: int) -> slice:
        return slice(self.bounds[block], self.bounds[block + 1])

    def subset(self, blocks: tuple[int, ...]) -> Centres:
        if len(blocks) == len(self.sizes):
            return self
        if blocks not in self._subsets:
            rows = self.rows(blocks[0]) if len(blocks) == 1 else np.r_[tuple(map(self.rows, blocks))]
            bounds = np.r_[0, np.cumsum(self.sizes[list(blocks)])]
            covariances = self.covariances[list(blocks)]
            self._subsets[blocks] = Centres(self.points[rows], self.log_weights[rows], bounds, covariances)
        return self._subsets[blocks]

    @cached_property
    def filled_log_weights(self) -> Array:
        """As compiled code takes them, even if they are equal and broadcast."""
        return np.require(self.log_weights, requirements=["C", "W"])

    @cached_property
    def normalised(self) -> tuple[Array, float]:
        """Weights that add to one, and the log of the total that they had."""
        n = len(self.points)
        if are_equal(self.log_weights):
            return np.full(n, 1 / n), self.log_weights[0] + np.log(n)
        top = self.log_weights.max()
        weights = self.log_weights - top
        np.exp(weights, out=weights)
        total = weights.sum()
        weights /= total
        return weights, top + np.log(total)

    @cached_property
    def lightest(self) -> Array:
        """Each block's least log weight."""
        return np.minimum.reduceat(self.log_weights, self.bounds[:-1])

    @cached_property
    def order(self) -> Array:
        """Each block's rows in tree order."""
        order = np.arange(len(self.points))
        for block, whitening in enumerate(whitening_of(self.covariances)[0]):
            if self.sizes[block] > LEAF:
                points = self.points[self.rows(block)]
                metric = whitening if whitening.any() else np.eye(len(whitening))
                order[self.rows(block)] = self.bounds[block] + tree_order(whitened(points, points[0], metric))
        return order


class GaussianSum:
    """The density `sum_i weight_i N(x; point_i, covariances[block of i])`."""

    def __init__(self, centres: Centres, covariances: Array, dtype: Any, rtol: float) -> None:
        self.centres = centres
        self.covariances = covariances
        self.dtype = dtype
        self.rtol = rtol
        self.whitening, self.log_peaks = whitening_of(covariances)
        self.d = d = centres.points.shape[1]
        self.pair_cost = (0.2 + 0.03 * d) * 32 / lanes(dtype)  # rough nanoseconds, like every cost here
        self.query_cost = len(centres.points) * self.pair_cost + len(covariances) * (10 + d * d / 20)
        self._subsets: dict[tuple[int, ...], GaussianSum] = {}

    def __call__(
        self, x: Array, gradient: bool, tick: Tick = _ignore, known: Array | None = None
    ) -> tuple[Array, Array]:
        """The log-density at the rows of `x`, and its gradient, which has no rows unless asked for.

        If the result is to be added to a `known` log-density, it need only be accurate beside that.
        """
        if self.d <= 3 and self.rtol >= TIGHTEST_RTOL and len(x) * self.query_cost > _GRID_OVERHEAD:
            sizes = self.centres.sizes
            large = (
                sizes * (len(x) * self.pair_cost) > _GRID_OVERHEAD + 2 * (sizes + len(x)) * self._lattice.cost
            )
            if large.any():
                return self._through_grids(x, gradient, large, tick, known)
        return self._pairwise(x, gradient, tick)

    @cached_property
    def _in_float64(self) -> GaussianSum:
        return GaussianSum(self.centres, self.covariances, np.float64, self.rtol)

    @cached_property
    def _lattice(self) -> Lattice:
        return Lattice.of(self.d, self.rtol, faintest=0.1 / self.centres.sizes.max())

    @cached_property
    def layout(self) -> Layout:
        return self._lay_out(None)

    @cached_property
    def _tree_layout(self) -> Layout:
        return self._lay_out(self.centres.order)

    def _lay_out(self, order: Array | None) -> Layout:
        centres = self.centres
        blocks = centres.points, centres.filled_log_weights, centres.bounds, self.whitening, self.log_peaks
        return lay_out(*blocks, order, self.dtype, self.rtol)

    def _pairwise(self, x: Array, gradient: bool, tick: Tick) -> tuple[Array, Array]:
        m = len(x)
        metric = self._tree_metric(x)
        layout = self.layout if metric is None else self._tree_layout
        order = None
        if metric is not None:
            order = tree_order(whitened(x, x[0], metric))
            x = x.take(order, axis=0)
        logp = np.empty(m)
        slope = np.empty((m * gradient, self.d))

        def work(part: slice) -> int:
            pairwise_sum(layout, scratch_for(layout), x[part], logp[part], slope[part])
            return part.stop - part.start

        for done in in_slices(work, m, slice_size(m, self.query_cost, lanes(layout.centres.dtype))):
            tick(done)
        if layout.centres.itemsize == 4 and not logp.min(initial=0) > _FLOAT32_LOWEST:
            far = np.flatnonzero(~(logp > _FLOAT32_LOWEST))
            logp[far], slope[far[: len(slope)]] = self._in_float64(x[far], gradient)
        if order is not None:
            logp[order] = logp.copy()
            slope[order[: len(slope)]] = slope.copy()
        return logp, slope

    def _tree_metric(self, x: Array) -> Array | None:
        """The whitening to sort queries by, if a tree would skip enough to pay for the sorting."""
        m = len(x)
        sizes = self.centres.sizes
        if not self.rtol or m * self.pair_cost < 60 or self.query_cost < 500 or m * self.query_cost < 3e6:
            return None
        block = int(np.argmax(np.where(sizes >= sizes.max() / 2, self.log_peaks, -np.inf)))  # large, narrow
        points = self.centres.points[self.centres.rows(block)]
        metric = self.whitening[block]
        a = (x[spaced(len(x), 8)] - points[0]) @ metric.T
        b = (points[spaced(len(points), 256)] - points[0]) @ metric.T
        with np.errstate(over="ignore", invalid="ignore"):
            squares = np.einsum("ik,ik->i", a, a)[:, None] + np.einsum("jk,jk->j", b, b)
            distances = np.abs(squares - 2 * a @ b.T)
            # Boxes are loose: they part only what is beyond reach by about a leaf's and a tile's radius.
            ranks = [1, 1 + LEAF * 256 // len(points), 1 + 32 * 256 // len(x)]
            nearest, leaf, tile = np.sqrt(np.sort(distances)).take(ranks, axis=1, mode="clip").T
            reach = np.sqrt(nearest**2 + 2 * np.log(len(points) / self.rtol)) + (leaf + tile) / 2
            far = distances > reach[:, None] ** 2
        return metric if far.mean() > 0.2 else None

    def _subset(self, *blocks: int) -> GaussianSum:
        if blocks not in self._subsets:
            centres = self.centres.subset(blocks)
            covariances = self.covariances[list(blocks)]
            self._subsets[blocks] = GaussianSum(centres, covariances, self.dtype, self.rtol)
        return self._subsets[blocks]

    def _through_grids(
        self, x: Array, gradient: bool, large: Array, tick: Tick, known: Array | None
    ) -> tuple[Array, Array]:
        """Take each large block through a grid, and redo the queries at which its error could matter."""
        blocks = [self._subset(block) for block in np.flatnonzero(large).tolist()]

        def tick_share(done: float) -> None:
            tick(done / len(blocks))

        parts = [block._grid(x, gradient) for block in blocks]
        if not large.all():
            parts.append(self._subset(*np.flatnonzero(~large).tolist())._pairwise(x, gradient, _ignore))
        terms = [logp for logp, _ in parts]
        known = functools.reduce(np.fmax, terms if known is None else [known, *terms])
        for block, (logp, slope) in zip(blocks, parts, strict=False):
            error = block.log_peaks[0] + block.centres.normalised[1] + np.log(block._lattice.error)
            redo = np.flatnonzero(np.isnan(logp) | (known < error - np.log(self.rtol / 2 / len(blocks))))
            if len(redo):
                logp[redo], slope[redo[: len(slope)]] = block._in_tails(x[redo], gradient, tick_share)
            tick_share(len(x) - len(redo))
        return functools.reduce(add_densities, parts)

    def _in_tails(self, x: Array, gradient: bool, tick: Tick) -> tuple[Array, Array]:
        """A lone block's pairwise sum. In one dimension, try without the bulk between the queries."""
        if self.d > 1:
            return self._pairwise(x, gradient, tick)
        points = self.centres.points
        reach = _TAIL / self.whitening[0, 0, 0]
        is_left = x < self._cover.origin
        is_near = points < x[is_left].max(initial=-np.inf) + reach
        is_near |= points > x[~is_left].min(initial=np.inf) - reach
        near = np.flatnonzero(is_near)
        if 0 < len(near) < len(points) / 2:
            tails = Centres(
                points[near], self.centres.log_weights[near], np.array([0, len(near)]), self.covariances
            )
            logp, slope = GaussianSum(tails, self.covariances, self.dtype, self.rtol)._pairwise(
                x, gradient, _ignore
            )
            log_bulk = self.log_peaks[0] + self.centres.normalised[1] - _TAIL**2 / 2
            if logp.min() > log_bulk - np.log(self.rtol / 100):
                tick(len(x))
                return logp, slope
        return self._pairwise(x, gradient, tick)

    @cached_property
    def _cover(self) -> Cover:
        return Cover(self._lattice, self.centres.points, self.centres.normalised[0], self.whitening[0])

    def _grid(self, x: Array, gradient: bool) -> tuple[Array, Array]:
        """A lone block's log-density and gradient, which are NaN where no grid paid."""
        sums = self._cover(x, gradient)
        total = np.maximum(sums[:, 0], 1e-300, out=None if gradient else sums[:, 0])
        slope = sums[:, 1:] @ self.whitening[0] / total[:, None] if gradient else x[:0].copy()
        logp = np.log(total, out=total)
        logp += self.log_peaks[0] + self.centres.normalised[1]
        return logp, slope


def add_densities(first: tuple[Array, Array], second: tuple[Array, Array]) -> tuple[Array, Array]:
    """The log-density and gradient of a sum of two densities."""
    logp = np.logaddexp(first[0], second[0])
    share = np.exp(first[0] - logp)[: len(first[1]), None]
    return logp, share * first[1] + (1 - share) * second[1]
