"""The density of folded Gaussians with diagonal covariances.

Each is a product over the columns of a sum over that column's images. So the cost adds up over the columns,
where taking the images of whole points would multiply.
"""

import math
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.jit import helper, plain_kernel
from kdesample._kernels.margins import NO_WEIGHT, Margins
from kdesample._kernels.simd import (
    DOUBLES,
    LOG2_E,
    aligned_zeros,
    any_above,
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

_NEGLIGIBLE = -36.0  # an image's log-density, less the nearest one's


def separable_cost(n_centres: int, n_images: int) -> float:
    """Rough nanoseconds for one query, given the images of all the columns together."""
    return 0.4 * (n_centres + DOUBLES) * (n_images + 2)


def separable_sum(margins: Margins, log_peaks: Array, x: Array, gradient: bool) -> tuple[Array, Array]:
    """The log-density at rows `x` inside the box, and its gradient, which has no rows unless asked for."""
    m, d = x.shape
    logp = np.empty(m)
    score = np.empty((m * gradient, d))

    def work(part: slice) -> None:
        _sum(margins, log_peaks, x[part], aligned_zeros((2, d, DOUBLES)), logp[part], score[part])

    for_slices(work, m, separable_cost(len(margins.weights), len(margins.signs)))
    return logp, score


@plain_kernel
def _sum(margins: Margins, log_peaks: Array, x: Array, scratch: Array, logp: Array, score: Array) -> None:
    """Each lane keeps its own running maximum. `scratch` has the centres' slopes, and their weighted sums."""
    d = x.shape[1]
    zero = fill(load(margins.weights, (0,)), 0.0)
    for row in range(len(x)):
        top = zero + NO_WEIGHT
        total = zero
        for k in range(d):
            store(scratch, (1, k, 0), zero)
        for block in range(len(log_peaks)):
            for i in range(margins.bounds[block], margins.bounds[block + 1], DOUBLES):
                exponent = load(margins.log_weights, (i,)) + log_peaks[block]
                factor = zero + 1.0
                for k in range(d):
                    nearest, others, slope = _column(margins, k, i, x[row, k], margins.scales[block, k])
                    exponent += nearest
                    factor *= others
                    if len(score):
                        store(scratch, (0, k, 0), slope / others)
                new_top = maximum(top, exponent)
                decay = _exp(top - new_top)
                term = factor * _exp(exponent - new_top)
                top = new_top
                total = fma(total, decay, term)
                for k in range(d if len(score) else 0):
                    earlier = decay * load(scratch, (1, k, 0))
                    store(scratch, (1, k, 0), fma(term, load(scratch, (0, k, 0)), earlier))
        highest = lane_max(top)
        shares = _exp(top - highest)
        mass = lane_sum(total * shares)
        logp[row] = highest + math.log(mass)
        for k in range(d if len(score) else 0):
            score[row, k] = lane_sum(load(scratch, (1, k, 0)) * shares) / mass


@helper
def _column(margins: Margins, k: int, i: int, x: float, scale: float) -> tuple[Any, Any, Any]:
    """The nearest image's exponent, and over that image's density: the sum of all of them, and its slope."""
    points = load(margins.points, (k, i))
    zero = fill(points, 0.0)
    if math.isinf(scale):  # a constant column
        return zero, zero + 1.0, zero
    gap = (points - x) * scale
    nearest = zero - gap * gap
    first = margins.starts[k]
    last = margins.starts[k + 1]
    if last - first == 1:
        return nearest, zero + 1.0, gap * (2 * scale)
    for j in range(first + 1, last):
        gap = (points - (margins.signs[j] * x + margins.offsets[j])) * scale
        nearest = maximum(nearest, zero - gap * gap)
    total = zero
    slope = zero
    for j in range(first, last):
        gap = (points - (margins.signs[j] * x + margins.offsets[j])) * scale
        exponent = zero - gap * gap - nearest
        if any_above(exponent, _NEGLIGIBLE):
            term = _exp(exponent)
            total += term
            slope = fma(term, gap * (2 * scale * margins.signs[j]), slope)
    return nearest, total, slope


@helper
def _exp(x: Any) -> Any:
    return exp2(x * LOG2_E, 0.0)
