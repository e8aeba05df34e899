"""The pairwise sum for components that also carry categories, and a draw of the component behind each query.

A component's term is multiplied by a base for each of the query's levels, and by a bonus for each of those
that is the component's own.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.progress import progress
from kdesample._base.types import Array
from kdesample._kernels.jit import helper, plain_kernel
from kdesample._kernels.layout import Layout, whiten
from kdesample._kernels.simd import (
    DOUBLES,
    aligned_zeros,
    at,
    exp2,
    fill,
    fma,
    lanes,
    less_square,
    load,
    maximum,
    quick_exp2,
    store,
)
from kdesample._kernels.threads import in_slices, slice_size


class Codes(NamedTuple):
    """Levels are numbered across all columns. One more level, with a base of one, stands for any."""

    own: Array  # (components, columns)
    bases: Array  # (blocks, levels + 1), in bits
    bonuses: Array  # (blocks, levels + 1), in bits


class _Scratch(NamedTuple):
    """The last axis is the lanes, which hold queries."""

    points: Array
    queries: Array  # whitened
    marks: Array  # (levels + 1, lanes): one-hot
    terms: Array  # (components, lanes)
    state: Array  # (2, lanes): a block's base, and the top


def coded_sum(
    layout: Layout, codes: Codes, x: Array, levels: Array, uniform: Array | None
) -> tuple[Array, Array]:
    """Each query's log-density and, given a uniform number for each, its component."""
    m, d = x.shape
    dtype = layout.centres.dtype
    n = len(codes.own)
    logp = np.empty(m)
    picks = np.zeros(m, np.int64)
    width = lanes(dtype)
    shares = np.empty(0) if uniform is None else uniform

    def work(part: slice) -> int:
        rest = (aligned_zeros((rows, width), dtype) for rows in (d, codes.bases.shape[1], n, 2))
        scratch = _Scratch(aligned_zeros((d, width)), *rest)
        _coded_sum(layout, codes, scratch, x[part], levels[part], shares[part], logp[part], picks[part])
        return part.stop - part.start

    with progress(m, "evaluating") as tick:
        for done in in_slices(work, m, slice_size(m, n * (10 + d + levels.shape[1]) / width, 4 * width)):
            tick(done)
    return logp, picks


@plain_kernel
def _coded_sum(
    layout: Layout,
    codes: Codes,
    scratch: _Scratch,
    x: Array,
    levels: Array,
    shares: Array,
    logp: Array,
    picks: Array,
) -> None:
    terms = scratch.terms
    state = scratch.state
    d, width = scratch.points.shape
    for first in range(0, len(x), width):
        count = min(width, len(x) - first)
        for lane in range(count):
            for k in range(d):
                scratch.points[k, lane] = x[first + lane, k]
            for level in levels[first + lane]:
                scratch.marks[level, lane] = 1
        top = _fill_logits(layout, codes, scratch, levels[first : first + count])
        total = fill(top, 0.0)
        for i in range(len(terms)):  # each term gives way to the sum so far
            logit = load(terms, (i, 0)) - top
            total += quick_exp2(logit, 0.0) if layout.quick else exp2(logit, 0.0)
            store(terms, (i, 0), total)
        store(state, (1, 0), top)
        for lane in range(count):
            logp[first + lane] = layout.shift + state[1, lane] * math.log(2) + math.log(terms[-1, lane])
            if len(shares):
                picks[first + lane] = _search(terms, lane, shares[first + lane] * terms[-1, lane])
            for level in levels[first + lane]:
                scratch.marks[level, lane] = 0


@helper
def _fill_logits(layout: Layout, codes: Codes, scratch: _Scratch, levels: Array) -> Any:
    """Fill `terms` with the logits, and return the highest."""
    d, width = scratch.points.shape
    state = scratch.state
    i = 0
    top = fill(load(state, (0, 0)), np.finfo(state.dtype).min)
    for block in range(len(layout.origins)):
        for lane in range(0, width, DOUBLES):
            whiten(layout, block, scratch.points, lane, scratch.queries)
        for lane in range(len(levels)):
            base = 0.0
            for level in levels[lane]:
                base += at(codes.bases, (block, level))
            state[0, lane] = base
        for leaf in range(layout.first_leaf[block], layout.first_leaf[block + 1]):
            for j in range(layout.counts[leaf]):
                logit = fill(top, at(layout.offsets, (leaf, 0, j)))
                bonus = load(state, (0, 0))
                for k in range(d):
                    logit = less_square(
                        logit, load(scratch.queries, (k, 0)) - at(layout.centres, (leaf, k, j))
                    )
                for column in range(codes.own.shape[1]):
                    level = at(codes.own, (i, column))
                    bonus = fma(load(scratch.marks, (level, 0)), at(codes.bonuses, (block, level)), bonus)
                store(scratch.terms, (i, 0), logit + bonus)
                top = maximum(logit + bonus, top)
                i = i + 1
    return top


@helper
def _search(sums: Array, lane: int, goal: float) -> int:
    """The first row whose running sum passes `goal`."""
    low = 0
    high = len(sums) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if sums[middle, lane] > goal else (middle + 1, high)
    return low
