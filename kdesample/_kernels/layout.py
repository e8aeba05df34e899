"""Lay a mixture's centres out for the pairwise kernel.

Each block is whitened so that a component's density is `2 ** (offset - |query - centre|**2)`, and cut
into leaves of 64 centres. If the centres come in tree order, the leaves get a tree of bounding boxes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.jit import helper, kernel, plain_kernel
from kdesample._kernels.simd import (
    DOUBLES,
    LOG2_E,
    QUICK_EXP2_ERROR,
    SPARE_ADDERS,
    aligned_zeros,
    fill,
    fma,
    lane_max,
    load_doubles,
    maximum,
    store,
)

LEAF = 64
UNIT = math.sqrt(LOG2_E / 2)  # exp(-r**2 / 2) == 2 ** -(UNIT * r)**2
_FLOAT32_RTOL = 1e-4  # about what rounding can cost there anyway
_FLOAT32_RADIUS = 1000  # further from the origin, float32 cannot place a centre within its kernel


class Layout(NamedTuple):
    centres: Array  # (leaves, d, LEAF), whitened
    offsets: Array  # (leaves, 2, LEAF): log2 heights, and the same less |centre|**2
    counts: Array  # (leaves,): centres in each leaf; the rest is padding of height zero
    first_leaf: Array  # (blocks + 1,)
    origins: Array  # (blocks, d)
    whitening: Array  # (blocks, d, d), lower triangular
    radii: Array  # (blocks,): the largest |centre|**2
    boxes: Array  # (nodes, 2 * d + 1): lower corner, upper corner and highest offset; or no nodes
    diagonal: bool  # whether all of `whitening` is
    shift: float  # the log height that offsets are relative to
    margin: float  # a term this many bits under the largest is negligible
    dot_radius: float  # up to this radius, logits may be dot products, which cancel but cost half
    quick: bool  # whether `quick_exp2` is accurate enough


def lay_out(
    centres: Array,
    log_weights: Array,
    bounds: Array,
    whitening: Array,
    log_peaks: Array,
    order: Array | None,
    dtype: Any,
    rtol: float,
) -> Layout:
    """`whitening[b]` maps block b's kernel to N(0, I), and `log_peaks[b]` is its log-density at zero."""
    n, d = centres.shape
    first_leaf = np.zeros(len(bounds), np.int64)
    np.cumsum((bounds[1:] - bounds[:-1] + LEAF - 1) // LEAF, out=first_leaf[1:])
    leaves = int(first_leaf[-1])
    blocks = len(whitening)
    shift = float(log_peaks.max())
    single = dtype == np.float32
    layout = Layout(
        centres=aligned_zeros((leaves, d, LEAF), dtype),
        offsets=aligned_zeros((leaves, 2, LEAF), dtype),
        counts=np.empty(leaves, np.int64),
        first_leaf=first_leaf,
        origins=np.zeros((blocks, d)),
        whitening=whitening * UNIT,
        radii=np.zeros(blocks),
        boxes=np.empty((0 if order is None else 2 * leaves, 2 * d + 1), dtype),
        diagonal=np.count_nonzero(whitening) == np.count_nonzero(whitening.diagonal(0, 1, 2)),
        shift=shift,
        margin=math.log2(n / max(rtol / 3, single * _FLOAT32_RTOL)) if rtol else math.inf,
        dot_radius=1e3 if single else max(1e3, rtol * 1e13),
        quick=rtol >= 3 * QUICK_EXP2_ERROR,
    )
    rows = np.empty(0, np.int64) if order is None else order
    _fill_leaves(layout, centres, log_weights, bounds, log_peaks - shift, rows, np.empty((d + 1, LEAF)))
    if single and not layout.radii.max() < _FLOAT32_RADIUS**2:
        return lay_out(centres, log_weights, bounds, whitening, log_peaks, order, np.float64, rtol)
    if order is not None:
        _fill_boxes(layout.centres, layout.offsets, first_leaf, layout.boxes)
    return layout


@helper
def whiten(layout: Layout, block: int, points: Array, lane: int, out: Any) -> Any:
    """Whiten one vector of columns of `points` into `out`, and return their squared norms."""
    norm = fill(load_doubles(points, (0, lane)), 0.0)
    for k in range(layout.origins.shape[1]):
        value = fill(norm, 0.0)
        for j in range(k if layout.diagonal else 0, k + 1):
            centred = load_doubles(points, (j, lane)) - layout.origins[block, j]
            value = fma(centred, layout.whitening[block, k, j], value)
        store(out, (k, lane), value)
        norm = fma(value, value, norm)
    return norm


@helper
def paired(d: int) -> int:
    """How many leading coordinates, in threes, have their first two multiplied by Winograd's identity.

    `q0 c0 + q1 c1 = (q0 + c1) (q1 + c0) - q0 q1 - c0 c1` trades a multiplication for two additions, and the
    last two terms are known for each query and each centre beforehand.
    """
    return d - d % 3 if SPARE_ADDERS and d > 3 else 0


@helper
def pair_products(points: Array, lane: int, total: Any, scale: float) -> Any:
    """Add those terms, for one vector of columns."""
    for k in range(0, paired(len(points)), 3):
        total = fma(load_doubles(points, (k, lane)) * scale, load_doubles(points, (k + 1, lane)), total)
    return total


@helper
def _rough_median(centres: Array, column: int, rows: range) -> float:
    """An origin that one wild centre cannot drag away from the rest, which would cost them their digits."""
    median = np.inf
    for row in rows:
        below = 0
        for other in rows:
            below += centres[other, column] <= centres[row, column]
        if 2 * below >= len(rows):
            median = min(median, centres[row, column])
    return median


@plain_kernel
def _fill_leaves(
    layout: Layout,
    centres: Array,
    log_weights: Array,
    bounds: Array,
    log_peaks: Array,
    order: Array,
    raw: Array,
) -> None:
    d = centres.shape[1]
    for block in range(len(log_peaks)):
        start = bounds[block]
        stop = bounds[block + 1]
        for k in range(d):
            layout.origins[block, k] = _rough_median(centres, k, range(start, stop, 1 + (stop - start) // 9))
        for leaf in range(layout.first_leaf[block], layout.first_leaf[block + 1]):
            count = layout.counts[leaf] = min(LEAF, stop - start)
            for j in range(LEAF):
                row = start + min(j, count - 1)
                row = order[row] if len(order) else row
                for k in range(d):
                    raw[k, j] = centres[row, k]
                raw[d, j] = (log_weights[row] + log_peaks[block]) * LOG2_E if j < count else -np.inf
            for j in range(0, LEAF, DOUBLES):
                norm = whiten(layout, block, raw, j, layout.centres[leaf])
                store(layout.offsets, (leaf, 0, j), load_doubles(raw, (d, j)))
                store(
                    layout.offsets,
                    (leaf, 1, j),
                    load_doubles(raw, (d, j)) - pair_products(layout.centres[leaf], j, norm, 1.0),
                )
                layout.radii[block] = max(layout.radii[block], lane_max(norm))
            start += LEAF


@helper
def node_of(first: int, last: int) -> int:
    """Where `boxes` keeps the node over leaves first to last - 1: between its two halves."""
    return 2 * first if last - first == 1 else 2 * split(first, last) - 1


@helper
def split(first: int, last: int) -> int:
    """The first leaf of a node's second half. The first half holds a power of two."""
    half = 1
    while 2 * half < last - first:
        half *= 2
    return first + half


@kernel
def _fill_boxes(centres: Array, offsets: Array, first_leaf: Array, boxes: Array) -> None:
    d = centres.shape[1]
    for leaf in range(len(centres)):
        for k in range(d + 1):
            values = centres[leaf, k] if k < d else offsets[leaf, 0]
            high = negated_low = fill(load_doubles(values, (0,)), -np.inf)
            for j in range(0, LEAF, DOUBLES):
                high = maximum(high, load_doubles(values, (j,)))
                negated_low = maximum(negated_low, 0.0 - load_doubles(values, (j,)))
            boxes[2 * leaf, d + k] = lane_max(high)
            if k < d:
                boxes[2 * leaf, k] = -lane_max(negated_low)
    for block in range(len(first_leaf) - 1):
        start = first_leaf[block]
        stop = first_leaf[block + 1]
        half = 1
        while half < stop - start:
            for middle in range(start + half, stop, 2 * half):
                left = node_of(middle - half, middle)
                right = node_of(middle, min(middle + half, stop))
                for k in range(2 * d + 1):
                    a = boxes[left, k]
                    b = boxes[right, k]
                    boxes[2 * middle - 1, k] = min(a, b) if k < d else max(a, b)
            half *= 2
