"""The probability of a box under Gaussians with diagonal covariances."""

import math
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.jit import helper, kernel
from kdesample._kernels.margins import Margins
from kdesample._kernels.simd import DOUBLES, LOG2_E, at, exp2, fill, fma, lane_sum, load, maximum, sign

_FARTHEST = 26.0  # erfc is taken as 0 beyond this, where it is under 1e-295


def _erfc_coefficients(degree: int) -> Array:
    """The polynomial that `_erfc` needs, highest power first."""

    def scaled(u: Array) -> Array:
        x = 4 * (1 + u) / (1 - u)
        return np.array([math.erfc(value) * math.exp(value**2) * (value + 4) for value in x])

    series = np.polynomial.Chebyshev.interpolate(
        scaled, degree, domain=[-1, (_FARTHEST - 4) / (_FARTHEST + 4)]
    )
    return series.convert(kind=np.polynomial.Polynomial).coef[::-1].copy()


_ERFC = tuple(_erfc_coefficients(20).tolist())


@kernel
def box_sum(margins: Margins, lower: Array, upper: Array, out: Array) -> None:
    """Add to `out` P(lower < draw <= upper). An array of ends with one row serves every box."""
    for box in range(len(out)):
        low = lower[min(box, len(lower) - 1)]
        high = upper[min(box, len(upper) - 1)]
        total = fill(load(margins.weights, (0,)), 0.0)
        for block in range(len(margins.scales)):
            for i in range(margins.bounds[block], margins.bounds[block + 1], DOUBLES):
                mass = load(margins.weights, (i,))
                for k in range(len(low)):
                    mass *= _column(
                        margins, k, i, low[k], max(low[k], high[k]), at(margins.scales, (block, k))
                    )
                total += mass
        out[box] = min(out[box] + lane_sum(total), 1.0)


@helper
def _column(margins: Margins, k: int, i: int, low: float, high: float, scale: float) -> Any:
    """The mass of the interval's images in column k."""
    points = load(margins.points, (k, i))
    mass = fill(points, 0.0)
    for j in range(margins.starts[k], margins.starts[k + 1]):
        first = margins.signs[j] * low + margins.offsets[j]
        second = margins.signs[j] * high + margins.offsets[j]
        mass += _interval(points, min(first, second), max(first, second), scale)
    return mass


@helper
def _interval(points: Any, low: float, high: float, scale: float) -> Any:
    """Steps and tails are subtracted apart, so that a far interval keeps its digits."""
    high_step, high_tail = _below(points, high, scale)
    low_step, low_tail = _below(points, low, scale)
    return maximum((high_step - low_step) + (high_tail - low_tail), 0.0)


@helper
def _below(points: Any, end: float, scale: float) -> tuple[Any, Any]:
    """Each kernel's mass up to `end`, as a step of 0 or 1 plus a tail."""
    side = sign(end - points)
    step = fma(side, 0.5, 0.5)
    if math.isinf(end) or math.isinf(scale):
        return step, fill(step, 0.0)
    return step, side * -0.5 * _erfc((end - points) * side * scale)


@helper
def _erfc(x: Any) -> Any:
    """Of x >= 0, to a relative 1e-13: `exp(-x**2) / (x + 4)` times a polynomial in `(x - 4) / (x + 4)`."""
    is_near = fma(sign(_FARTHEST - x), 0.5, 0.5)
    x = 0.0 - maximum(0.0 - x, -_FARTHEST)
    inverse = 1.0 / (x + 4.0)
    u = (x - 4.0) * inverse
    value = fill(x, 0.0)
    for coefficient in _ERFC:
        value = fma(value, u, coefficient)
    root = exp2(x * x * (-LOG2_E / 2), 0.0)  # as `exp2` stops at 2**-600
    return value * inverse * is_near * root * root
