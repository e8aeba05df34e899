"""Exact draws from a mixture: pick a centre, add its block's noise."""

import functools

import numpy as np

from kdesample._kernels.jit import kernel
from kdesample._kernels.simd import at
from kdesample._kernels.space import factors_of
from kdesample._kernels.sums import Centres
from kdesample._kernels.threads import in_slices
from kdesample._types import Array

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


class Drawer:
    """The tables that make each draw take constant time."""

    def __init__(self, centres: Centres, covariances: Array) -> None:
        self.points, self.factors = centres.points, factors_of(covariances)
        n = len(self.points)
        self.blocks = np.repeat(np.arange(len(covariances), dtype=np.int32), centres.sizes)
        self.edges = np.cumsum(centres.normalised[0])
        self.edges *= n / self.edges[-1]
        self.edges[np.searchsorted(self.edges, self.edges[-1]) :] = np.inf
        # guide[j] is the first centre whose edge reaches j, where a search in [j, j + 1) starts
        self.guide = np.bincount(np.minimum(self.edges, n).astype(np.int64) + 1, minlength=n + 1).cumsum()

    def __call__(self, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The draws, and the centre behind each."""
        out, picks = np.empty((count, self.points.shape[1])), np.empty(count, np.int64)
        size = _BATCH // out.shape[1] + 1
        seeds = rng.integers(2**63, size=-(-count // size)) if count > size else ()

        def work(part: slice) -> None:
            source = np.random.Generator(np.random.SFC64(seeds[part.start // size])) if len(seeds) else rng
            uniform = source.random(part.stop - part.start)
            fill_normal(source, out[part])
            _draw(
                self.points,
                self.factors,
                self.blocks,
                self.edges,
                self.guide,
                uniform,
                out[part],
                picks[part],
            )

        list(in_slices(work, count, size))
        return out, picks


@kernel
def _draw(
    points: Array,
    factors: Array,
    blocks: Array,
    edges: Array,
    guide: Array,
    uniform: Array,
    out: Array,
    picks: Array,
) -> None:
    """Turn the standard normal rows of `out` into draws."""
    n, d = points.shape
    for i in range(len(out)):
        position = uniform[i] * n
        pick = guide[int(position)]
        pick += edges[pick] <= position
        while edges[pick] <= position:
            pick += 1
        picks[i] = pick
    for i in range(len(out)):
        pick = picks[i]
        block = at(blocks, (pick,))
        for k in range(d - 1, -1, -1):
            noise = 0.0
            for j in range(k + 1):
                noise += at(factors, (block, k, j)) * at(out, (i, j))
            out[i, k] = at(points, (pick, k)) + noise
