"""Exact draws from a mixture: pick a centre, add its block's noise."""

import functools
import os
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.jit import kernel
from kdesample._kernels.simd import at
from kdesample._kernels.space import factors_of, is_diagonal
from kdesample._kernels.sums import Centres
from kdesample._kernels.threads import in_slices

_BATCH = 2**18  # numbers from one generator; fixed, so that draws do not depend on the threads


def fill_normal(rng: np.random.Generator, out: Array) -> None:
    """`rng.standard_normal(out=out)`, which Numba does three times as fast once it has got going."""
    if out.size < 2000:
        rng.standard_normal(out=out)
    else:
        with rng.bit_generator.lock:
            _fill_normal(rng, out.reshape(-1))


@functools.partial(kernel, _nrt=True)  # a Generator is reference counted
def _fill_normal(rng: np.random.Generator, out: Array) -> None:
    for i in range(len(out)):
        out[i] = rng.standard_normal()


def generator(seed: Any) -> np.random.Generator:
    """`default_rng(seed)`, but calls without a seed share one: making it outlasts a small draw."""
    return _unseeded() if seed is None else np.random.default_rng(seed)


_unseeded = functools.cache(np.random.default_rng)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unseeded.cache_clear)  # or each child would draw the same


class Drawer:
    """The tables that make each draw take constant time. Equal weights need none."""

    def __init__(self, centres: Centres, covariances: Array) -> None:
        self.points = centres.points
        self.bounds = centres.bounds
        factors = factors_of(covariances)
        self.diagonal = is_diagonal(factors)
        self.columns = factors.mT.copy()
        self.edges = np.empty(0)
        self.guide = np.empty(0, np.int64)
        n = len(self.points)
        if (centres.log_weights != centres.log_weights[0]).any():
            self.edges = np.cumsum(centres.normalised[0])
            self.edges *= n / self.edges[-1]
            self.edges[np.searchsorted(self.edges, self.edges[-1]) :] = np.inf
            # guide[j] is the first centre whose edge reaches j, where a search in [j, j + 1) starts
            self.guide = np.bincount(np.minimum(self.edges, n).astype(np.int64) + 1, minlength=n + 1).cumsum()

    def __call__(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The draws, and the centre behind each."""
        out = np.empty((count, self.points.shape[1]))
        picks = np.empty(count, np.int64)
        size = _BATCH // out.shape[1] + 1
        if count <= size:
            self._fill(rng, out, picks)
            return out, picks
        seeds = rng.integers(2**63, size=-(-count // size))

        def work(part: slice) -> None:
            self._fill(
                np.random.Generator(np.random.SFC64(seeds[part.start // size])), out[part], picks[part]
            )

        list(in_slices(work, count, size))
        return out, picks

    def _fill(self, rng: np.random.Generator, out: Array, picks: Array) -> None:
        uniform = rng.random(len(out))
        fill_normal(rng, out)
        _draw(
            self.points, self.bounds, self.columns, self.diagonal, self.edges, self.guide, uniform, out, picks
        )


@kernel
def _draw(
    points: Array,
    bounds: Array,
    columns: Array,
    diagonal: bool,
    edges: Array,
    guide: Array,
    uniform: Array,
    out: Array,
    picks: Array,
) -> None:
    """Turn the standard normal rows of `out` into draws. Each loop is short, so its cache misses overlap."""
    n, d = points.shape
    for i in range(len(out)):
        position = uniform[i] * n
        picks[i] = guide[int(position)] if len(guide) else int(position)
    for i in range(len(out) if len(guide) else 0):
        position = uniform[i] * n
        pick = picks[i]
        pick += edges[pick] <= position
        while edges[pick] <= position:
            pick += 1
        picks[i] = pick
    for i in range(len(out)):
        block = 0
        span = len(columns)
        while span > 1:  # a binary search without branches
            block += span // 2 * (at(bounds, (block + span // 2,)) <= picks[i])
            span -= span // 2
        for j in range(d - 1, -1, -1):
            noise = at(out, (i, j))
            below = out[i, j + 1 :]
            column = columns[block, j, j + 1 :]
            out[i, j] = noise * at(columns, (block, j, j))
            for k in range(0 if diagonal else len(below)):
                below[k] += noise * column[k]
    for i in range(len(out)):
        for k in range(d):
            out[i, k] += at(points, (picks[i], k))
