"""The map that reflects a point at its bounds and wraps it round its periods, and a point's images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._frames import Header

_MOST_TURNS = 1000  # images on each side of a column, which only a conditional far from the data could pass


@dataclass(frozen=True, eq=False)
class Fold:
    """Each column's ends (d, 2), which may be infinite, and whether they are those of a period.

    A fit sees a periodic column as a line. `cuts` says where that line starts: in the rows' widest gap, so
    that a mode which straddles the seam stays in one piece.
    """

    ends: Array
    is_periodic: Array
    cuts: Array

    @classmethod
    def of(cls, header: Header, bounds: Any, periodic: Any, rows: Array) -> Fold | None:
        """From the user's options, or None if they name no finite end."""
        ends = header.intervals(bounds, "bounds")
        periods = header.intervals(periodic, "periodic")
        is_periodic = np.isfinite(periods[:, 0])
        is_both = is_periodic & np.isfinite(ends).any(axis=1)
        if is_both.any():
            raise ValueError(f"{header.label(int(np.argmax(is_both)))} cannot be both bounded and periodic")
        ends[is_periodic] = periods[is_periodic]
        cuts = np.zeros(len(ends))
        for k in np.flatnonzero(is_periodic):
            cuts[k] = _widest_gap(_wrapped(rows[:, k], *ends[k]), ends[k, 1] - ends[k, 0])
        return cls(ends, is_periodic, cuts).select(range(len(ends)))

    def select(self, columns: Sequence[int]) -> Fold | None:
        kept = list(columns)
        if np.isinf(self.ends[kept]).all():
            return None
        return Fold(self.ends[kept], self.is_periodic[kept], self.cuts[kept])

    def has_same_ends(self, other: Fold) -> bool:
        return np.array_equal(self.ends, other.ends) and np.array_equal(self.is_periodic, other.is_periodic)

    @property
    def is_folded(self) -> Array:
        return np.isfinite(self.ends[:, 0]) | np.isfinite(self.ends[:, 1])

    @property
    def widths(self) -> Array:
        return self.ends[:, 1] - self.ends[:, 0]

    @property
    def bounds(self) -> Array:
        """The ends that a point may not pass, (d, 2). A periodic column has none."""
        return np.where(self.is_periodic[:, None], [-np.inf, np.inf], self.ends)

    def is_outside(self, x: Array) -> Array:
        """Which cells (m, d) are past a bound."""
        lower, upper = self.bounds.T
        return (x < lower) | (x > upper)

    def require_inside(self, x: Array, header: Header, name: str, weights: Array | float = 1.0) -> None:
        """Rows of no weight may lie anywhere."""
        is_wrong = self.is_outside(x).T & (np.asarray(weights) > 0)
        if is_wrong.any():
            row, column = np.argwhere(is_wrong.T)[0]
            lower, upper = self.ends[column]
            raise ValueError(
                f"{name} has {x[row, column]} at row {row}, {header.label(column)}, "
                f"which is outside its bounds ({lower:g}, {upper:g})"
            )

    def __call__(self, x: Array) -> Array:
        """Points (..., d), reflected and wrapped into the box."""
        x = self.wrapped(x)
        for k in np.flatnonzero(self.is_folded & ~self.is_periodic):
            x[..., k] = _reflected(x[..., k], *self.ends[k])
        return x

    def wrapped(self, x: Array) -> Array:
        """A copy, with each periodic column in the user's period."""
        x = x.copy()
        for k in np.flatnonzero(self.is_periodic):
            x[..., k] = _wrapped(x[..., k], *self.ends[k])
        return x

    def unwrapped(self, x: Array) -> Array:
        """A copy, with each periodic column in the period that starts at its cut."""
        x = self.wrapped(x)
        for k in np.flatnonzero(self.is_periodic).tolist():
            x[..., k] = self.unwrapped_column(k, x[..., k])
        return x

    def unwrapped_column(self, k: int, values: Array) -> Array:
        width = self.widths[k]
        return values - width * np.floor((values - self.cuts[k]) / width)

    def line(self, k: int) -> Array:
        """The ends of column k as a fit sees it."""
        return self.cuts[k] + np.array([0, self.widths[k]]) if self.is_periodic[k] else self.ends[k]

    def images(self, k: int, low: float, high: float) -> tuple[Array, Array]:
        """The maps `sign * x + offset` from a value in column k to those that fold onto it, identity first.

        They reach from `low` to `high`, and at least once past each end.
        """
        lower, upper = self.ends[k]
        width = upper - lower
        if self.is_periodic[k]:  # halfway round from a centre, both ways count
            low = min(low, self.cuts[k] - width / 2)
            high = max(high, self.cuts[k] + 1.5 * width)
        maps = [(1.0, 0.0)]
        for edge, way, depth in ((lower, -1, lower - low), (upper, 1, high - upper)):
            turns = 0 if math.isinf(edge) else math.ceil(np.clip(depth / width, 1, _MOST_TURNS))
            for turn in range(1, turns + 1):
                if self.is_periodic[k] or turn % 2 == 0:
                    maps.append((1.0, way * turn * width))
                elif turn == 1:  # the width may be infinite
                    maps.append((-1.0, 2 * edge))
                else:
                    maps.append((-1.0, 2 * edge + way * (turn - 1) * width))
        signs, offsets = np.array(maps).T
        return signs, offsets


def _widest_gap(values: Array, period: float) -> float:
    """Its middle. If it is the gap across the seam, that is under every value, so none is moved."""
    ordered = np.sort(values)
    ordered = np.r_[ordered[-1] - period, ordered]
    widest = np.argmax(np.diff(ordered))
    return float(ordered[widest : widest + 2].mean())


def _wrapped(values: Array, lower: float, upper: float) -> Array:
    inside = lower + np.mod(values - lower, upper - lower)
    inside = np.where(inside < upper, inside, lower)  # rounding can land on the upper end
    return np.where((values < lower) | (values >= upper), inside, values)


def _reflected(values: Array, lower: float, upper: float) -> Array:
    width = upper - lower
    is_far = (values < lower - width) | (values > upper + width)
    if is_far.any():
        values = np.where(is_far, _wrapped(values, lower, upper + width), values)
    values = np.where(values < lower, 2 * lower - values, values)
    values = np.where(values > upper, 2 * upper - values, values)
    return values.clip(lower, upper)
