"""What a user allows one variable to be, where that is more than one value: some levels, or some ranges."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.followers.follower import FollowerLaw
from kdesample._tables.joint.particles import picked
from kdesample._tables.rules.allowed import Allowed, Interval, both, indices


class Among(NamedTuple):
    mask: Array  # (levels,)

    def excludes(self, x: Array) -> Array:
        """An absent value is left to the column's state."""
        return ~np.r_[self.mask, True][indices(x)]

    def draw(self, law: FollowerLaw, allowed: Allowed, uniform: Array) -> tuple[Array, Array | float]:
        """As `FollowerLaw.draw`, within the choice too."""
        return law.draw(both(allowed, np.tile(self.mask, (len(uniform), 1))), uniform)


class Within(NamedTuple):
    """Ranges of positions, which include their ends, rise, and do not touch."""

    low: Array
    high: Array

    @classmethod
    def of(cls, low: Array, high: Array, gap: float) -> Within:
        """From any ranges. Those that are at most `gap` apart are joined."""
        order = np.argsort(low)
        low = low[order]
        reach = np.maximum.accumulate(high[order])
        is_apart = low[1:] > reach[:-1] + gap
        return cls(low[np.r_[True, is_apart]], reach[np.r_[is_apart, True]])

    def nearest(self, x: Array) -> Array:
        middles = (self.high[:-1] + self.low[1:]) / 2
        which = np.searchsorted(middles, x)
        return x.clip(self.low[which], self.high[which])

    def excludes(self, x: Array) -> Array:
        return np.abs(self.nearest(x) - x) > 0

    def draw(self, law: FollowerLaw, allowed: Allowed, uniform: Array) -> tuple[Array, Array | float]:
        """Pick a range by its mass, and draw within that."""
        n = len(uniform)
        if len(self.low) == 1:
            return law.draw(both(allowed, Interval(self.low.repeat(n), self.high.repeat(n))), uniform)
        ranges = [Interval(np.full(n, low), np.full(n, high)) for low, high in zip(*self, strict=True)]
        masses = np.column_stack([law.mass(both(allowed, own)) for own in ranges])
        shares = np.maximum(masses, 1e-300)
        shares /= shares.sum(axis=1, keepdims=True)
        which = picked(shares, uniform[:, None])
        own = np.take_along_axis(shares, which, axis=1)[:, 0]
        after = np.take_along_axis(shares.cumsum(axis=1), which, axis=1)[:, 0]
        left = (1 - (after - uniform) / own).clip(0, 1)  # which is uniform again
        chosen = Interval(self.low[which[:, 0]], self.high[which[:, 0]])
        return law.draw(both(allowed, chosen), left)[0], masses.sum(axis=1)


type Choice = Among | Within
type Choices = Mapping[int, Choice]  # by variable
