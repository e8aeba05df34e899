"""The coded sum at rows that each have gaps of their own, and draws of what is missing.

In a block's whitened coordinates, a row's missing columns span some directions and its known ones span the
rest. Summing the missing ones out leaves the squared distance along the known directions alone. Only the
smaller of the two sets needs a basis, so a few gaps, or a few known cells, cost little more than none.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.coded import Codes
from kdesample._kernels.jit import helper, kernel
from kdesample._kernels.layout import LEAF, UNIT, Layout
from kdesample._kernels.simd import (
    DOUBLES,
    aligned_zeros,
    at,
    exp2,
    fill,
    fma,
    lane_max,
    lane_sum,
    load,
    maximum,
    store,
)
from kdesample._kernels.threads import for_slices


class _Model(NamedTuple):
    layout: Layout  # in float64, and not in tree order
    factors: Array  # (blocks, d, d): the inverses of its whitening
    log_volumes: Array  # (blocks,): the logs of their determinants
    codes: Codes  # whose `own` is transposed: (columns, components)
    first_component: Array  # (leaves,)


class _Scratch(NamedTuple):
    basis: Array  # (d, d): its first rows are orthonormal
    vectors: Array  # (2, d)
    terms: Array  # (leaves, LEAF): logits, and then their exponentials
    sums: Array  # (leaves,): the sum up to each leaf's end


def partial_sum(
    layout: Layout, factors: Array, codes: Codes, x: Array, levels: Array, uniform: Array, noise: Array
) -> tuple[Array, Array]:
    """Each row's log-density with its NaNs summed out, and a component for each of its `uniform` numbers.

    `noise` (rows, draws, d) is standard normal. It is turned into draws from those components, given the row.
    """
    leaves, d, _ = layout.centres.shape
    factors = factors / UNIT
    log_volumes = np.log(factors.diagonal(0, 1, 2)).sum(axis=1)
    by_column = codes._replace(own=np.ascontiguousarray(codes.own.T))
    model = _Model(layout, factors, log_volumes, by_column, layout.counts.cumsum() - layout.counts)
    logp = np.empty(len(x))
    picks = np.empty(uniform.shape, np.int64)

    def work(part: slice) -> None:
        scratch = _Scratch(
            np.empty((d, d)), np.empty((2, d)), aligned_zeros((leaves, LEAF)), np.empty(leaves)
        )
        _partial_sum(
            model, scratch, x[part], levels[part], uniform[part], noise[part], logp[part], picks[part]
        )

    for_slices(work, len(x), 10 * leaves * (d + 10) + uniform.shape[1] * d * d)
    return logp, picks


@kernel
def _partial_sum(
    model: _Model,
    scratch: _Scratch,
    x: Array,
    levels: Array,
    uniform: Array,
    noise: Array,
    logp: Array,
    picks: Array,
) -> None:
    layout = model.layout
    terms = scratch.terms
    for i in range(len(x)):
        top = -np.inf
        for block in range(len(layout.origins)):
            top = max(top, _fill_logits(model, scratch, block, x[i], levels[i]))
        total = 0.0
        for leaf in range(len(terms)):
            for j in range(0, layout.counts[leaf], DOUBLES):
                term = exp2(load(terms, (leaf, j)) - top, 0.0)
                store(terms, (leaf, j), term)
                total += lane_sum(term)
            scratch.sums[leaf] = total
        logp[i] = layout.shift + top * math.log(2) + math.log(total)
        for draw in range(uniform.shape[1]):
            leaf = min(_count_up_to(scratch.sums, uniform[i, draw] * total), len(terms) - 1)
            j = layout.counts[leaf] - 1
            beyond = scratch.sums[leaf] - uniform[i, draw] * total - terms[leaf, j]
            while beyond > 0 and j > 0:
                j -= 1
                beyond -= terms[leaf, j]
            picks[i, draw] = model.first_component[leaf] + j
            _complete(model, scratch, leaf, j, x[i], noise[i, draw])


@helper
def _count_up_to(rising: Array, value: float) -> int:
    low = 0
    high = len(rising)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rising[middle] <= value else (low, middle)
    return low


@functools.partial(helper, forceinline=False)
def _prepare(model: _Model, scratch: _Scratch, block: int, x: Array) -> tuple[int, bool, float]:
    """Whiten the row into `vectors[0]`, and fill the basis by Gram-Schmidt.

    Return its size, whether it spans the missing directions, and the log of the factor that summing those
    out puts on a kernel's height.
    """
    d = len(x)
    whitening = model.layout.whitening[block]
    centred = scratch.vectors[1]
    gaps = 0
    for k in range(d):
        gaps += math.isnan(x[k])
        centred[k] = 0.0 if math.isnan(x[k]) else x[k] - model.layout.origins[block, k]
    for k in range(d):
        scratch.vectors[0, k] = _dot(whitening[k, : k + 1], centred)
    of_gaps = 2 * gaps <= d
    log_factor = gaps * math.log(UNIT * math.sqrt(math.tau)) + (0.0 if of_gaps else model.log_volumes[block])
    size = 0
    for k in range(d):
        if math.isnan(x[k]) == of_gaps:
            direction = scratch.basis[size]
            for j in range(d):
                direction[j] = whitening[j, k] if of_gaps else model.factors[block, k, j]
            for other in range(size):
                _add_multiple(direction, -_dot(direction, scratch.basis[other]), scratch.basis[other])
            length = math.sqrt(_dot(direction, direction))
            for j in range(d):
                direction[j] /= length
            log_factor -= math.log(length)
            size += 1
    return size, of_gaps, log_factor


@helper
def _dot(first: Array, second: Array) -> float:
    total = 0.0
    for j in range(len(first)):
        total += first[j] * second[j]
    return total


@helper
def _add_multiple(vector: Array, multiple: float, other: Array) -> None:
    for j in range(len(vector)):
        vector[j] += multiple * other[j]


@helper
def _fill_logits(model: _Model, scratch: _Scratch, block: int, x: Array, levels: Array) -> float:
    """Fill a block's `terms`, and return the highest."""
    layout = model.layout
    codes = model.codes
    size, of_gaps, log_factor = _prepare(model, scratch, block, x)
    base = log_factor / math.log(2)
    for level in levels:
        base += codes.bases[block, level]
    top = fill(load(scratch.terms, (0, 0)), -np.inf)
    for leaf in range(layout.first_leaf[block], layout.first_leaf[block + 1]):
        terms = scratch.terms[leaf]
        for j in range(LEAF):
            terms[j] = base
        for column in range(len(levels)):
            own = codes.own[column, model.first_component[leaf] :]
            bonus = codes.bonuses[block, levels[column]]
            for j in range(layout.counts[leaf]):
                terms[j] += bonus if own[j] == levels[column] else 0.0
        for j in range(0, layout.counts[leaf], DOUBLES):
            logit = load(terms, (j,)) + load(layout.offsets, (leaf, 0, j))
            for k in range(len(x) if of_gaps else 0):
                difference = load(layout.centres, (leaf, k, j)) - at(scratch.vectors, (0, k))
                logit = logit - difference * difference
            for direction in range(size):
                along = fill(top, 0.0)
                for k in range(len(x)):
                    difference = load(layout.centres, (leaf, k, j)) - at(scratch.vectors, (0, k))
                    along = fma(difference, at(scratch.basis, (direction, k)), along)
                logit = fma(along, along * (1.0 if of_gaps else -1.0), logit)
            store(terms, (j,), logit)
            top = maximum(logit, top)
    return lane_max(top)


@helper
def _complete(model: _Model, scratch: _Scratch, leaf: int, j: int, x: Array, noise: Array) -> None:
    """Turn `noise` into a draw of one component, which keeps to the row along the known directions."""
    layout = model.layout
    block = _count_up_to(layout.first_leaf, leaf) - 1
    size, of_gaps, _ = _prepare(model, scratch, block, x)
    row = scratch.vectors[0]
    free = scratch.vectors[1]
    for k in range(len(x)):
        free[k] = layout.centres[leaf, k, j] + UNIT * noise[k]
    point, other = (row, free) if of_gaps else (free, row)
    for direction in range(size):
        axis = scratch.basis[direction]
        _add_multiple(point, _dot(axis, other) - _dot(axis, point), axis)
    for k in range(len(x)):
        noise[k] = layout.origins[block, k] + _dot(model.factors[block, k, : k + 1], point)
