"""One column's own law, as a map to normal scores: its popular values, and a smooth law for the rest."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from kdesample._base.types import Array
from kdesample._tables.columns.limits import POPULAR, reined_in
from kdesample._tables.columns.quantiles import QuantileMap


class Marginal(NamedTuple):
    map: QuantileMap
    optimism: float  # by how much its own rows overstate its log-likelihood, in nats for each row


class Values(NamedTuple):
    """A column's distinct values, with each one's share split into a popular part and the rest."""

    distinct: Array
    reined: Array  # the same, with a lone extreme pulled in
    counts: Array
    popular: Array
    rest: Array

    @classmethod
    def of(cls, x: Array, weights: Array, bounds: Array, rounded: bool) -> Values:
        """A value that recurs more than chance explains, such as zero or a round amount, keeps its share.

        The rest are smoothed, so that no value comes back for having been seen.
        """
        distinct, which, counts = np.unique(x, return_inverse=True, return_counts=True)
        shares = np.bincount(which, weights) / weights.sum()
        reined = reined_in(distinct, counts).clip(*bounds)
        popularity = (counts >= (POPULAR if len(distinct) >= 10 else 2)) * 1.0
        if rounded and len(distinct) >= 10 and counts.max() > 1:
            capped = np.minimum(counts, 3 * np.median(counts))
            knots, below = _smooth_knots(reined, capped, int(capped.sum()), bounds, 0.5, fineness=0.5)
            smooth = np.interp(distinct + 0.5, knots, below) - np.interp(distinct - 0.5, knots, below)
            popularity = _popularity(counts, smooth)
        popularity[reined != distinct] = 0
        return cls(distinct, reined, counts, shares * popularity, shares * (1 - popularity))

    @property
    def n_smooth(self) -> int:
        """How many rows the smooth part has."""
        return max(round(self.counts.sum() * self.rest.sum()), 1)

    def joined(self, knots: Array, below: Array, bounds: Array) -> QuantileMap:
        """The map of the popular values, and of a smooth part that has these shares below its knots."""
        atoms = self.distinct[self.popular > 0]
        totals = np.r_[0, self.popular[self.popular > 0].cumsum()]
        values = np.sort(np.r_[knots[~np.isin(knots, atoms)], atoms, atoms])
        second = np.r_[False, values[1:] == values[:-1]]
        levels = totals[np.searchsorted(atoms, values) + second]
        if len(knots):
            levels += (1 - totals[-1]) * np.interp(values, knots, below, 0, 1)
        scores = ndtri(np.clip(levels, 1e-15, 1 - 1e-15))
        return QuantileMap(values, scores + 1e-13 * np.arange(len(scores)), bounds)  # strictly rising


def quick_marginal(x: Array, weights: Array, bounds: Array, rounded: bool) -> Marginal:
    """With a smooth part that is linear between some of its quantiles."""
    values = Values.of(x, weights, bounds, rounded)
    smooth = values.rest > 0
    knots = below = np.zeros(0)
    if smooth.any():
        spacing = np.median(np.diff(values.reined)) if len(values.reined) > 1 else 1.0
        pad = 0.5 if rounded else 0.0
        if smooth.sum() < 10:  # each of a few lone values is blurred, so that none comes back as it was
            pad = max(pad, spacing or 1.0)
        knots, below = _smooth_knots(values.reined[smooth], values.rest[smooth], values.n_smooth, bounds, pad)
    return Marginal(values.joined(knots, below, bounds), 0.7 * len(knots) / len(x))


def _smooth_knots(
    x: Array, weights: Array, n: int, bounds: Array, pad: float, fineness: float = 1.0
) -> tuple[Array, Array]:
    """Some quantiles of sorted, weighted values that stand for n rows, and the share below each.

    They are strictly within the bounds, and reach `pad` beyond the values.
    """
    after = weights.cumsum() / weights.sum()
    middles = after - weights / weights.sum() / 2
    outermost = min(0.3 / max(n, 10), middles[0] / 2, (1 - middles[-1]) / 2) if pad else 0.5 / max(n, 10)
    pieces = max(int(1.3 * fineness * n**0.42), 2)
    tails = ndtr(np.linspace(ndtri(outermost), ndtri(1 / pieces), 4 if n > 100 else 3)[:-1])
    below = np.unique(np.r_[tails, np.arange(1, pieces) / pieces, 1 - tails])
    ends = np.clip([x[0] - pad, x[-1] + pad], *bounds)
    knots = np.interp(below, np.r_[0, middles, 1], np.r_[ends[0], x, ends[1]])
    if len(x) >= 10:
        knots, below = _with_valleys(knots, below, x, after, n, pad)
    inset = 1e-3 * np.ptp(knots) / n
    knots, first = np.unique(np.clip(knots, bounds[0] + inset, bounds[1] - inset), return_index=True)
    return knots, np.sort(below[first]).clip(1e-9, 1 - 1e-9)


def _with_valleys(
    knots: Array, below: Array, x: Array, after: Array, n: int, pad: float
) -> tuple[Array, Array]:
    """Put a knot on each side of every space between values that is too wide for chance, and none inside."""
    spaces = np.diff(x)
    reach = np.arange(len(spaces))[:, None] + [-4, 0, 1, 5]
    far_left, left, right, far_right = x[reach.clip(0, len(x) - 1)].T
    inner = (reach[:, 0] >= 0) & (reach[:, -1] < len(x))
    usual = np.maximum((left - far_left) / 4, (far_right - right) / 4)  # the space between values nearby
    wide = np.flatnonzero(inner & (spaces > 15 * usual + 2 * pad))
    starts = x[wide] + np.maximum(usual[wide], pad)
    stops = x[wide + 1] - np.maximum(usual[wide], pad)
    outside = np.searchsorted(x[wide], knots) == np.searchsorted(x[wide + 1], knots)
    leak = 0.02 / n
    return np.r_[knots[outside], starts, stops], np.r_[below[outside], after[wide] - leak, after[wide] + leak]


def _popularity(counts: Array, smooth: Array) -> Array:
    """The share of each value's rows that are better explained as repeats than by the smooth law."""
    repeated = counts > 1
    repeats = (counts[repeated] - 1) / (counts.sum() - 1)
    mix = 0.5
    for _ in range(50):  # EM for the mix that predicts a left-out row best
        shares = mix * repeats / (mix * repeats + (1 - mix) * smooth[repeated] + 1e-300)
        mix = float(np.sum(shares * counts[repeated]) / counts.sum())
    popularity = np.zeros(len(counts))
    popularity[repeated] = np.where(shares > 0.99, 1, np.where(shares < 0.2, 0, shares))
    return popularity
