"""The pairwise sum: log-density and gradient in one pass over the centres.

A tile of queries, one per lane, meets one leaf of centres at a time, so a query's result never depends on
its thread. With too few queries to fill a tile, each takes all the lanes, and lanes hold centres instead.
Either way every lane keeps its sums relative to a `top` that follows the highest logit so far.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.jit import helper, plain_kernel
from kdesample._kernels.layout import LEAF, Layout, node_of, pair_products, paired, split, whiten
from kdesample._kernels.simd import (
    DOUBLES,
    aligned_zeros,
    any_above,
    any_reach,
    at,
    exp2,
    fill,
    fma,
    lane_max,
    lane_sum,
    lanes,
    less_square,
    load,
    load_doubles,
    maximum,
    quick_exp2,
    rounded,
    store,
)

TOP, PEAK, TOTAL, NORM, BEFORE = range(5)  # the rows of Scratch.state
_SLACK = 40.0  # bits by which a lone query's terms may pass its top, as raising the top is slow


class Scratch(NamedTuple):
    """One thread's working memory. The last axis is the lanes."""

    points: Array  # the queries, in float64
    slope: Array  # over the blocks so far: the density's gradient, then in the last row the density
    queries: Array  # the queries, whitened for this block
    doubled: Array  # twice those
    moment: Array  # over this block: the weighted sum of centres
    terms: Array  # one leaf's logits, then their exponentials
    state: Array  # TOP; the PEAK logit; this block's TOTAL and squared NORM; the top BEFORE this block
    shortlist: Array  # which of the leaf's centres matter
    stack: Array  # leaf ranges still to visit


def scratch_for(layout: Layout) -> Scratch:
    d = layout.centres.shape[1]
    dtype = layout.centres.dtype
    doubles = aligned_zeros((2 * d + 1, lanes(dtype)))
    native = aligned_zeros((3 * d + LEAF + 5, lanes(dtype)), dtype)
    parts = native[:d], native[d : 2 * d], native[2 * d : 3 * d], native[3 * d : -5], native[-5:]
    return Scratch(doubles[:d], doubles[d:], *parts, np.arange(LEAF), np.empty((64, 2), np.int64))


@plain_kernel
def pairwise_sum(layout: Layout, scratch: Scratch, x: Array, logp: Array, gradient: Array) -> None:
    """Fill `logp`, and `gradient` unless it is empty, at the rows of `x`."""
    m, d = x.shape
    width = scratch.points.shape[1]
    moments = len(gradient) > 0
    first = 0
    while first < m:
        alone = 3 * (m - first) <= width
        count = 1 if alone else min(width, m - first)
        for k in range(d):
            for lane in range(0, width, DOUBLES):  # lanes with no query of their own repeat the first
                store(
                    scratch.points, (k, lane), fill(load_doubles(scratch.points, (k, 0)), at(x, (first, k)))
                )
            for lane in range(1, count):
                scratch.points[k, lane] = at(x, (first + lane, k))
        _sum_blocks(layout, scratch, alone, moments)
        if alone:
            for k in range(d + 1):
                total = 0.0
                for lane in range(0, width, DOUBLES):
                    total += lane_sum(load_doubles(scratch.slope, (k, lane)))
                scratch.slope[k, 0] = total
        for lane in range(count):
            total = scratch.slope[d, lane]
            logp[first + lane] = layout.shift + scratch.state[TOP, lane] * math.log(2) + math.log(total)
            for k in range(d if moments else 0):
                gradient[first + lane, k] = scratch.slope[k, lane] * (2 * math.log(2) / total)
        first += count


@helper
def _sum_blocks(layout: Layout, scratch: Scratch, alone: bool, moments: bool) -> None:
    d, width = scratch.points.shape
    state = scratch.state
    zero = fill(load(state, (TOP, 0)), 0.0)
    store(state, (TOP, 0), zero + np.finfo(state.dtype).min)
    store(state, (PEAK, 0), zero + np.finfo(state.dtype).min)
    for lane in range(0, width, DOUBLES):
        for k in range(d + 1):
            store(scratch.slope, (k, lane), fill(load_doubles(state, (TOP, 0)), 0.0))
    for block in range(len(layout.origins)):
        for lane in range(0, width, DOUBLES):
            norm = whiten(layout, block, scratch.points, lane, scratch.queries)
            store(state, (NORM, lane), pair_products(scratch.queries, lane, norm, 4.0))
        for k in range(d):
            store(scratch.doubled, (k, 0), load(scratch.queries, (k, 0)) * 2.0)
            store(scratch.moment, (k, 0), zero)
        store(state, (TOTAL, 0), zero)
        store(state, (BEFORE, 0), load(state, (TOP, 0)))
        if _sum_leaves(layout, scratch, block, alone, moments):
            for lane in range(0, width, DOUBLES):
                _add_block(layout, scratch, block, lane, moments)


@helper
def _add_block(layout: Layout, scratch: Scratch, block: int, lane: int, moments: bool) -> None:
    """Fold a block's sums into `slope`, undoing its whitening."""
    d = len(scratch.points)
    state = scratch.state
    slope = scratch.slope
    total = load_doubles(state, (TOTAL, lane))
    rescale = exp2(load_doubles(state, (BEFORE, lane)) - load_doubles(state, (TOP, lane)), 0.0)
    store(slope, (d, lane), fma(load_doubles(slope, (d, lane)), rescale, total))
    for k in range(d if moments else 0):
        value = load_doubles(slope, (k, lane)) * rescale
        for j in range(k, k + 1 if layout.diagonal else d):
            pull = load_doubles(scratch.moment, (j, lane)) - total * load_doubles(scratch.queries, (j, lane))
            value = fma(pull, layout.whitening[block, j, k], value)
        store(slope, (k, lane), value)


@helper
def _sum_leaves(layout: Layout, scratch: Scratch, block: int, alone: bool, moments: bool) -> bool:
    """Walk a block's tree, nearer half first, past what is negligible. Return whether anything counted."""
    stack = scratch.stack
    boxes = layout.boxes
    tree = len(layout.boxes) > 0
    stack[0, 0] = layout.first_leaf[block]
    stack[0, 1] = layout.first_leaf[block + 1]
    depth = 1
    counted = False
    dot = not alone and _suits_dot_products(layout, scratch, block)
    while depth:
        depth -= 1
        first = stack[depth, 0]
        last = stack[depth, 1]
        if tree and _negligible(boxes, node_of(first, last), scratch, layout.margin):
            continue
        if tree and last - first > 1:
            middle = split(first, last)
            left = node_of(first, middle)
            right = node_of(middle, last)
            near = int(_gap(boxes, left, scratch.queries) <= _gap(boxes, right, scratch.queries))
            stack[depth + near, 0] = first
            stack[depth + near, 1] = middle
            stack[depth + 1 - near, 0] = middle
            stack[depth + 1 - near, 1] = last
            depth += 2
            continue
        counted = True
        if alone:
            _sum_alone(layout, scratch, first, last, moments)
        else:
            for leaf in range(first, last):
                _sum_tile(layout, scratch, leaf, dot, moments)
    return counted


@helper
def _suits_dot_products(layout: Layout, scratch: Scratch, block: int) -> bool:
    """The centres must be near the origin. So must the queries, or their norms would round the top away."""
    norm = load(scratch.state, (NORM, 0))
    return layout.radii[block] <= layout.dot_radius and not any_above(norm * norm, 2.0**40)


@helper
def _negligible(boxes: Array, node: int, scratch: Scratch, margin: float) -> bool:
    """Whether every term in a node's box is `margin` bits under the top, in every lane."""
    d = len(scratch.queries)
    top = load(scratch.state, (TOP, 0))
    bound = fill(top, at(boxes, (node, 2 * d)))
    for k in range(d):
        query = load(scratch.queries, (k, 0))
        gap = maximum(maximum(at(boxes, (node, k)) - query, query - at(boxes, (node, d + k))), 0.0)
        bound = less_square(bound, gap)
    return not any_reach(maximum(bound, np.finfo(boxes.dtype).min), top - margin)


@helper
def _gap(boxes: Array, node: int, queries: Array) -> float:
    """The squared distance from the first query to a node's box."""
    d = len(queries)
    total = 0.0
    for k in range(d):
        gap = max(at(boxes, (node, k)) - queries[k, 0], queries[k, 0] - at(boxes, (node, d + k)), 0.0)
        total += gap * gap
    return total


@helper
def _sum_tile(layout: Layout, scratch: Scratch, leaf: int, dot: bool, moments: bool) -> None:
    """Add one leaf to a tile of queries, in three passes over a buffer that stays in L1."""
    state = scratch.state
    terms = scratch.terms
    before = load(scratch.state, (TOP, 0))
    # Dot-product logits are too high by the query's squared norm, so the top is lifted to meet them.
    lift = load(state, (NORM, 0)) if dot else fill(before, 0.0)
    highest = _dot_logits(layout, scratch, leaf) if dot else _difference_logits(layout, scratch, leaf)
    peak = maximum(load(state, (PEAK, 0)), highest - lift)
    lifted = rounded(maximum(highest, peak + lift))
    top = maximum(lifted - lift, before - 2.0)
    store(state, (PEAK, 0), peak)
    rescale = exp2(before - top, 0.0)
    total = fill(top, 0.0)
    count = _shortlist(layout, scratch, leaf, lifted - layout.margin)
    if any_above(lifted * lifted, 2.0**42):  # too far away for `exp2` to subtract
        for j in range(layout.counts[leaf]):
            store(terms, (j, 0), load(terms, (j, 0)) - lifted)
        lifted = total
    for i in range(count):
        j = at(scratch.shortlist, (i,))
        logit = load(terms, (j, 0))
        term = quick_exp2(logit, lifted) if layout.quick else exp2(logit, lifted)
        store(terms, (j, 0), term)
        total += term
    store(state, (TOP, 0), top)
    _accumulate(state, TOTAL, rescale, total)
    if moments:
        _add_moments(layout.centres, scratch, leaf, count, rescale)


@helper
def _shortlist(layout: Layout, scratch: Scratch, leaf: int, cutoff: Any) -> int:
    """List the centres that matter to some lane. In many dimensions few do; in few, asking does not pay."""
    if layout.centres.shape[1] < layout.margin:
        return layout.counts[leaf]
    count = 0
    for j in range(layout.counts[leaf]):
        scratch.shortlist[np.uint64(count)] = j
        count += any_reach(load(scratch.terms, (j, 0)), cutoff)
    return count


@helper
def _difference_logits(layout: Layout, scratch: Scratch, leaf: int) -> Any:
    centres = layout.centres
    offsets = layout.offsets
    top = fill(load(scratch.state, (TOP, 0)), np.finfo(scratch.state.dtype).min)
    for j in range(0, layout.counts[leaf], 2):
        a = fill(top, at(offsets, (leaf, 0, j)))
        b = fill(top, at(offsets, (leaf, 0, j + 1)))
        for k in range(centres.shape[1]):
            query = load(scratch.queries, (k, 0))
            a = less_square(a, query - at(centres, (leaf, k, j)))
            b = less_square(b, query - at(centres, (leaf, k, j + 1)))
        top = _keep(scratch.terms, j + 1, b, _keep(scratch.terms, j, a, top))
    return top


@helper
def _dot_logits(layout: Layout, scratch: Scratch, leaf: int) -> Any:
    centres = layout.centres
    offsets = layout.offsets
    top = fill(load(scratch.state, (TOP, 0)), np.finfo(scratch.state.dtype).min)
    for j in range(0, layout.counts[leaf], 4):
        a = fill(top, at(offsets, (leaf, 1, j)))
        b = fill(top, at(offsets, (leaf, 1, j + 1)))
        c = fill(top, at(offsets, (leaf, 1, j + 2)))
        e = fill(top, at(offsets, (leaf, 1, j + 3)))
        for k in range(0, paired(centres.shape[1]), 3):
            queries = (
                load(scratch.doubled, (k, 0)),
                load(scratch.doubled, (k + 1, 0)),
                load(scratch.doubled, (k + 2, 0)),
            )
            a = _add_three(queries, centres, leaf, k, j, a)
            b = _add_three(queries, centres, leaf, k, j + 1, b)
            c = _add_three(queries, centres, leaf, k, j + 2, c)
            e = _add_three(queries, centres, leaf, k, j + 3, e)
        for k in range(paired(centres.shape[1]), centres.shape[1]):
            query = load(scratch.doubled, (k, 0))
            a = fma(query, at(centres, (leaf, k, j)), a)
            b = fma(query, at(centres, (leaf, k, j + 1)), b)
            c = fma(query, at(centres, (leaf, k, j + 2)), c)
            e = fma(query, at(centres, (leaf, k, j + 3)), e)
        top = _keep(scratch.terms, j + 1, b, _keep(scratch.terms, j, a, top))
        top = _keep(scratch.terms, j + 3, e, _keep(scratch.terms, j + 2, c, top))
    return top


@helper
def _add_three(queries: Any, centres: Array, leaf: int, k: int, j: int, total: Any) -> Any:
    total = fma(queries[0] + at(centres, (leaf, k + 1, j)), queries[1] + at(centres, (leaf, k, j)), total)
    return fma(queries[2], at(centres, (leaf, k + 2, j)), total)


@helper
def _keep(terms: Array, row: int, logit: Any, top: Any) -> Any:
    store(terms, (row, 0), logit)
    return maximum(logit, top)


@helper
def _add_moments(centres: Array, scratch: Scratch, leaf: int, count: int, rescale: Any) -> None:
    """Add the terms times their centres to `moment`: four coordinates at a time, then two, then one."""
    d = centres.shape[1]
    moment = scratch.moment
    zero = fill(rescale, 0.0)
    for k in range(0, d - 3, 4):
        a = b = c = e = zero
        for i in range(count):
            j = at(scratch.shortlist, (i,))
            term = load(scratch.terms, (j, 0))
            a = fma(term, at(centres, (leaf, k, j)), a)
            b = fma(term, at(centres, (leaf, k + 1, j)), b)
            c = fma(term, at(centres, (leaf, k + 2, j)), c)
            e = fma(term, at(centres, (leaf, k + 3, j)), e)
        _accumulate(moment, k, rescale, a)
        _accumulate(moment, k + 1, rescale, b)
        _accumulate(moment, k + 2, rescale, c)
        _accumulate(moment, k + 3, rescale, e)
    for k in range(d - d % 4, d, 2):
        a = zero
        b = zero
        other = min(k + 1, d - 1)
        for i in range(count):
            j = at(scratch.shortlist, (i,))
            term = load(scratch.terms, (j, 0))
            a = fma(term, at(centres, (leaf, k, j)), a)
            b = fma(term, at(centres, (leaf, other, j)), b)
        _accumulate(moment, k, rescale, a)
        if other > k:
            _accumulate(moment, other, rescale, b)


@helper
def _accumulate(sums: Array, row: int, rescale: Any, value: Any) -> None:
    store(sums, (row, 0), fma(load(sums, (row, 0)), rescale, value))


@helper
def _sum_alone(layout: Layout, scratch: Scratch, first: int, last: int, moments: bool) -> None:
    """Add a run of leaves to one query, with a centre in each lane."""
    centres = layout.centres
    moment = scratch.moment
    d, width = scratch.queries.shape
    top = load(scratch.state, (TOP, 0))
    total = load(scratch.state, (TOTAL, 0))
    for leaf in range(first, last):
        for j in range(0, layout.counts[leaf], width):
            logit = load(layout.offsets, (leaf, 0, j))
            for k in range(d):
                logit = less_square(logit, load(centres, (leaf, k, j)) - at(scratch.queries, (k, 0)))
            if any_above(logit - top, _SLACK):
                highest = fill(top, lane_max(logit))
                rescale = exp2(top - highest, 0.0)
                top = highest
                total *= rescale
                for k in range(d):
                    store(moment, (k, 0), load(moment, (k, 0)) * rescale)
            term = quick_exp2(logit - top, 0.0) if layout.quick else exp2(logit - top, 0.0)
            total += term
            for k in range(d if moments else 0):
                store(moment, (k, 0), fma(term, load(centres, (leaf, k, j)), load(moment, (k, 0))))
    store(scratch.state, (TOP, 0), top)
    store(scratch.state, (TOTAL, 0), total)
