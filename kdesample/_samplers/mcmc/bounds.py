"""Bounded columns, sampled on the whole line: by the log of the gap to one bound, or the logit between two.

A chain moves in these free coordinates, where even a density that is infinite at a bound is smooth.
"""

import math

import numpy as np

from kdesample._base.types import Array
from kdesample._frames import Header
from kdesample._kernels.jit import helper, kernel

_MOST_GAP = 1e10  # to the nearer bound, over the size of the start
_LEAST_GAP = 1e-150  # to a bound; any nearer, and a gradient such as 1 / x**2 would overflow


class Bounds:
    """Each column's lower and upper bound, (d, 2). Either may be infinite."""

    def __init__(self, ends: Array) -> None:
        lower, upper = ends.T
        least = np.maximum(np.nextafter(lower, np.inf), lower + _LEAST_GAP)
        greatest = np.minimum(np.nextafter(upper, -np.inf), upper - _LEAST_GAP)
        self.ends = ends
        # What compiled code takes. With no rows it skips the change of coordinates.
        self.table = np.column_stack([lower, upper, least, greatest])
        if np.isinf(ends).all():
            self.table = self.table[:0]

    @classmethod
    def none(cls, d: int) -> Bounds:
        return cls(np.tile([-np.inf, np.inf], (d, 1)))

    def only(self, columns: Array) -> Bounds:
        """Those of the columns that a mask picks."""
        return Bounds(np.where(columns[:, None], self.ends, [-np.inf, np.inf]))

    def __bool__(self) -> bool:
        return len(self.table) > 0

    def require_inside(self, x: Array, header: Header) -> None:
        outside = (x <= self.ends[:, 0]) | (x >= self.ends[:, 1])
        if outside.any():
            row, column = np.argwhere(outside)[0]
            lower, upper = self.ends[column]
            raise ValueError(
                f"x0 has {x[row, column]:g} at row {row}, {header.label(column)}; "
                f"it must start strictly inside its bounds, ({lower:g}, {upper:g})"
            )
        gaps = np.minimum(x - self.ends[:, 0], self.ends[:, 1] - x)
        is_remote = np.isfinite(gaps) & (gaps > _MOST_GAP * np.maximum(np.abs(x), 1))
        if is_remote.any():
            raise ValueError(
                f"the bounds of {header.label(np.argwhere(is_remote)[0, 1])} are so far from the start that "
                "rounding would lose it; for no bound, use None"
            )

    def to_free(self, x: Array) -> Array:
        if not self:
            return x
        lower, upper = self.ends.T
        below = np.where(np.isfinite(lower), x - lower, 1)
        above = np.where(np.isfinite(upper), upper - x, 1)
        return np.where(np.isinf(self.ends).all(axis=1), x, np.log(below) - np.log(above))

    def from_free(self, free: Array) -> Array:
        """Points (..., d) in the user's coordinates."""
        if not self:
            return free
        x = free.copy()
        _constrain_rows(self.table, x.reshape(-1, len(self.table)))
        return x


@helper
def constrain(table: Array, k: int, free: float) -> float:
    """Column k's value at a free coordinate. It is strictly inside the bounds, even after rounding."""
    lower = table[k, 0]
    upper = table[k, 1]
    if math.isinf(lower) and math.isinf(upper):
        return free
    if math.isinf(upper):
        x = lower + math.exp(free)
    elif math.isinf(lower):
        x = upper - math.exp(-free)
    else:
        gap = (upper - lower) / (1 + math.exp(abs(free)))
        x = lower + gap if free < 0 else upper - gap
    return min(max(x, table[k, 2]), table[k, 3])


@helper
def jacobian(table: Array, k: int, free: float, x: float) -> tuple[float, float, float]:
    """At `x`: its derivative by the free coordinate, the slope of that one's log, and the rounding error.

    Near a bound, `x` is too coarse to tell free coordinates apart. The error is how far `free` lies past the
    one that `x` stands for. Extending a log-density over it in a straight line is exact for a power law.
    """
    has_lower = math.isfinite(table[k, 0])
    has_upper = math.isfinite(table[k, 1])
    if not (has_lower or has_upper):
        return 1.0, 0.0, 0.0
    below = x - table[k, 0] if has_lower else 1.0
    above = table[k, 1] - x if has_upper else 1.0
    width = table[k, 1] - table[k, 0] if has_lower and has_upper else 1.0
    slope = (has_lower * above - has_upper * below) / width
    return below * (above / width), slope, free - math.log(below / above)


@kernel
def _constrain_rows(table: Array, x: Array) -> None:
    for i in range(len(x)):
        for k in range(x.shape[1]):
            x[i, k] = constrain(table, k, x[i, k])
