"""Points in a kernel's own units: whitening them, sorting them into a tree, and sampling their distances."""

import math
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.jit import helper, kernel
from kdesample._kernels.layout import LEAF
from kdesample._kernels.simd import at
from kdesample._kernels.threads import for_slices


def _factored(covariances: Array) -> tuple[Array, Array]:
    """Standard deviations, and the Cholesky factors of the correlations, so that units do not matter."""
    deviations = np.sqrt(covariances.diagonal(0, 1, 2))
    scales = np.where(deviations > 0, deviations, np.inf)
    correlations = covariances / scales[:, :, None] / scales[:, None, :]
    np.einsum("bii->bi", correlations)[:] = 1
    return deviations, correlations if is_diagonal(correlations) else np.linalg.cholesky(correlations)


def is_diagonal(matrices: Array) -> bool:
    return bool(np.count_nonzero(matrices) == np.count_nonzero(matrices.diagonal(0, -2, -1)))


def factors_of(covariances: Array) -> Array:
    """For each covariance, the lower triangular map from N(0, I). Columns may have no variance."""
    deviations, factors = _factored(covariances)
    return factors * deviations[:, :, None]


def whitening_of(covariances: Array) -> tuple[Array, Array]:
    """For each covariance, the lower triangular map to N(0, I), and the log-density at the mean.

    Columns without variance are left out of both.
    """
    deviations, factors = _factored(covariances)
    inverses = factors if is_diagonal(factors) else np.linalg.inv(factors) * (np.tri(factors.shape[-1]))
    whitening = inverses / np.where(deviations > 0, deviations, np.inf)[:, None, :]
    heights = whitening.diagonal(0, 1, 2) / math.sqrt(2 * math.pi)
    return whitening, np.log(np.where(deviations > 0, heights, 1)).sum(axis=1)


def whitened(x: Array, origin: Array, whitening: Array) -> Array:
    """`whitening @ (x - origin).T`, a column per point, without NumPy's slow passes over short rows."""
    x = np.ascontiguousarray(x)
    out = np.empty(x.shape[::-1])
    for_slices(lambda part: _whiten(x, origin, whitening, part.start, part.stop, out), len(x), whitening.size)
    return out


@kernel
def _whiten(x: Array, origin: Array, whitening: Array, start: int, stop: int, out: Array) -> None:
    for first in range(start, stop, 512):
        for k in range(len(origin)):
            row = out[k, first : min(first + 512, stop)]
            for i in range(len(row)):
                row[i] = 0.0
            for j in range(k + 1):
                centre = origin[j]
                factor = whitening[k, j]
                for i in range(len(row) if factor else 0):
                    row[i] += (at(x, (first + i, j)) - centre) * factor


def spaced(count: int, most: int) -> slice:
    """At most `most` evenly spaced indices of range(count)."""
    return slice(None, None, -(-count // most) or 1)


def squared_distances(a: Array, b: Array) -> Array:
    """Between all columns of `a` and all columns of `b`. For small samples only."""
    total = np.zeros((a.shape[1], b.shape[1]))
    gaps = np.empty_like(total)  # used again for each coordinate, as fresh memory costs more than the sums
    for u, v in zip(a, b, strict=True):
        np.subtract(u[:, None], v, out=gaps)
        total += np.square(gaps, out=gaps)
    return total


def tree_order(points: Array) -> Array:
    """The order of the columns of `points` in which every node of the layout's tree is compact."""
    n = points.shape[1]
    order = np.arange(n)
    keys = np.empty(n)
    size = LEAF << max((n - 1) // LEAF, 1).bit_length()
    while size > LEAF:  # each level's nodes are runs of `size` points

        def halve(nodes: slice, size: int = size) -> None:
            _halve(points, order, keys, nodes.start * size, min(nodes.stop * size, n), size)

        for_slices(halve, -(-n // size), cost=8 * min(size, n))
        size //= 2
    return order


@kernel
def _halve(points: Array, order: Array, keys: Array, start: int, stop: int, size: int) -> None:
    """Partition each run of `size` points about its middle, along the axis where it is widest."""
    for first in range(start, stop - size // 2, size):
        last = min(first + size, stop)
        axis = 0
        widest = -1.0
        step = (last - first) // 32
        for k in range(len(points)):
            width = 0.0
            for i in range(first, last - step, step):
                width += abs(at(points, (k, order[i])) - at(points, (k, order[i + step])))
            if width > widest:
                axis = k
                widest = width
        for i in range(first, last):
            keys[i] = at(points, (axis, order[i]))
        _select(keys[first:last], order[first:last], size // 2)


@helper
def _select(keys: Array, order: Array, rank: int) -> None:
    """Quickselect, without branches in the partition."""
    low = 0
    high = len(keys)
    while low < rank < high:
        a = keys[low + (high - low) // 4]
        b = keys[(low + high) // 2]
        c = keys[high - 1 - (high - low) // 4]
        pivot = max(min(a, b), min(max(a, b), c))
        cut = _partition(keys, order, low, high, pivot)
        if cut == low:  # the pivot is the least key, so set its copies aside
            cut = _partition(keys, order, low, high, np.nextafter(pivot, np.inf))
            if cut > rank or cut == low:
                return
        low, high = (cut, high) if cut <= rank else (low, cut)


@helper
def _partition(keys: Array, order: Array, low: int, high: int, pivot: float) -> Any:
    cut = np.uint64(low)
    for i in range(np.uint64(low), np.uint64(high)):
        key = keys[i]
        row = order[i]
        keys[i] = keys[cut]
        order[i] = order[cut]
        keys[cut] = key
        order[cut] = row
        cut += np.uint64(key < pivot)
    return np.int64(cut)
