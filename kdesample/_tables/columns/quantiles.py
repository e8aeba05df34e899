"""A monotone map between one column's values and a standard normal score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from kdesample._base.types import Array
from kdesample._kernels.features import find_bins

_BEND = 0.25  # a tail's reach grows with the score t as t + _BEND * t**2


@dataclass(frozen=True)
class QuantileMap:
    """Piecewise linear through knots, where a value that is listed twice owns the scores between.

    Beyond the knots, a tail grows as a parabola, which a bound squeezes into the room that is left.
    """

    values: Array
    scores: Array
    bounds: Array  # (2,), perhaps infinite

    @cached_property
    def _tails(self) -> list[tuple[int, float, float, float, float]]:
        """Each side's direction, last value and score, slope, and room before the bound."""
        tails = []
        for sign, end, bound in ((-1, 0, self.bounds[0]), (1, -1, self.bounds[1])):
            value = self.values[end]
            score = self.scores[end]
            inner = score - sign * min(1.0, self.scores[-1] - self.scores[0])
            repeated = value == self.values[end - sign]
            slope = 0 if repeated else (value - np.interp(inner, self.scores, self.values)) / (score - inner)
            room = sign * (bound - value)
            # Any steeper, and the tail's mass would pile up against the bound instead of filling the room.
            tails.append((sign, value, score, min(slope, 0.8 * room * max(abs(score), 1)), room))
        return tails

    @cached_property
    def _slopes(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.diff(self.scores) / np.diff(self.values)

    @cached_property
    def _inverse_slopes(self) -> Array:
        return np.diff(self.values) / np.diff(self.scores).clip(1e-300)

    def to_values(self, z: Array) -> Array:
        piece = _pieces(self.scores, z)
        along = np.clip(z, self.scores[0], self.scores[-1]) - self.scores[piece]
        x = self.values[piece] + self._inverse_slopes[piece] * along
        for sign, value, score, slope, room in self._tails:
            if slope and room:
                out = sign * (z - score) > 0
                t = sign * (z[out] - score)
                reach = slope * (t + _BEND * t**2)
                x[out] = value + sign * (
                    reach if room == np.inf else room * np.minimum(-np.expm1(-reach / room), 1 - 1e-9)
                )
        return x

    def to_scores(self, x: Array, side: str = "left") -> tuple[Array, Array]:
        """The scores, at the lower or upper end for a repeated value, and the map's slope dz/dx there."""
        piece = _pieces(self.values, x if side == "right" else np.nextafter(x, -np.inf))
        with np.errstate(divide="ignore", invalid="ignore"):
            slopes = self._slopes[piece]
            z = self.scores[piece] + slopes * (x - self.values[piece])
            for sign, value, score, slope, room in self._tails:
                outward = side == ("left" if sign < 0 else "right")
                out = sign * (x - value) >= 0 if outward else sign * (x - value) > 0
                if not out.any():
                    continue
                reach = sign * (x[out] - value)
                # How much of the room is left. A value on the bound counts as just inside it.
                left = np.where(reach == room, 1e-3, np.maximum(1 - reach / room, 0))
                root = np.sqrt(1 + 4 * _BEND * (reach if room == np.inf else -room * np.log(left)) / slope)
                inside = (left > 0) & (slope > 0)
                z[out] = score + sign * np.where(inside, (root - 1) / (2 * _BEND), np.inf)
                slopes[out] = np.where(inside, 1 / (slope * root * left), 0)
        return z, slopes

    def span(self, low: Array, high: Array) -> tuple[Array, Array, Array]:
        """The scores that give values from `low` to `high`, and the map's slope at `low`."""
        start, slope = self.to_scores(low)
        return start, self.to_scores(high, "right")[0], slope


def _pieces(knots: Array, x: Array) -> Array:
    """Which piece between knots each x is in. The outermost pieces go on for ever."""
    pieces = np.empty(len(x), np.uint32)
    find_bins(np.ascontiguousarray(x, float), knots[1:-1], pieces)
    return np.minimum(pieces, len(knots) - 2, dtype=np.int64)


def between(low: Array, high: Array, uniform: Array | float) -> Array:
    """The standard normal's quantile `uniform` within each interval. Upper tails are mirrored."""
    flip = np.where(low > 0, -1.0, 1.0)
    start = ndtr(flip * low)
    stop = ndtr(flip * high)
    z = flip * ndtri(np.clip(start + uniform * (stop - start), 1e-300, 1 - 1e-16))
    return np.clip(z, low, high)
