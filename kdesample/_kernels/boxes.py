"""The probability of a box under Gaussians with diagonal covariances."""

import math

from kdesample._base.types import Array
from kdesample._kernels.jit import helper, kernel


@kernel
def box_sum(
    points: Array, weights: Array, bounds: Array, covariances: Array, lower: Array, upper: Array, out: Array
) -> None:
    """Fill `out` with P(lower < draw <= upper). An array of ends with one row serves every box."""
    for box in range(len(out)):
        low, high, total = lower[min(box, len(lower) - 1)], upper[min(box, len(upper) - 1)], 0.0
        for block in range(len(covariances)):
            for i in range(bounds[block], bounds[block + 1]):
                mass = weights[i]
                for k in range(len(low)):
                    if mass:
                        mass *= _interval(
                            low[k] - points[i, k], high[k] - points[i, k], covariances[block, k, k]
                        )
                total += mass
        out[box] = min(total, 1.0)


@helper
def _interval(low: float, high: float, variance: float) -> float:
    if not variance or low >= high:
        return 1.0 if low < 0 <= high else 0.0
    scale = math.copysign(1 / math.sqrt(2 * variance), low + high if low + high else 1.0)
    # Mirrored to the upper side, where a far interval is a difference of small tails and keeps its digits.
    near, far = min(low * scale, high * scale), max(low * scale, high * scale)
    if near > 27:
        return 0.0
    beyond = 0.0 if far > 6 and far * far > max(near, 0.0) ** 2 + 37 else math.erfc(far)
    return ((2.0 if near < -6 else math.erfc(near)) - beyond) / 2
