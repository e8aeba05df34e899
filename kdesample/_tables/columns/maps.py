"""Fit each numeric column's map to normal scores."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from kdesample._aggregation.rules import Rule
from kdesample._base import checks as check
from kdesample._base.types import Array
from kdesample._calculus import leave_one_out
from kdesample._fit.clusters import Clusters, cluster_labels
from kdesample._fit.options import fit_rows
from kdesample._fit.rows import Rows
from kdesample._mixture import Mixture
from kdesample._tables.columns.quantiles import QuantileMap

_DRAWS = 100_000
_MOST_VALUES = 3000  # that a column's smooth part is fitted on


class Candidate(NamedTuple):
    map: QuantileMap
    optimism: float  # by how much its own rows overstate its log-likelihood


def candidate_maps(
    x: Array, weights: Array, bounds: Array, rounded: bool, rng: np.random.Generator
) -> list[Candidate]:
    """The map of a KDE and, if no value is popular, those of a skewed and of a plain normal law.

    A value that recurs more often than chance explains, such as zero or a round amount, keeps its share of
    the rows. The rest are smoothed, so that no value comes back for having been seen.
    """
    distinct, which, counts = np.unique(x, return_inverse=True, return_counts=True)
    shares = np.bincount(which, weights) / weights.sum()
    values = _reined_in(distinct, counts)
    popular = (counts > 1).astype(float)
    if rounded and len(distinct) >= 10 and popular.any():
        smooth = _smoothed(values, np.minimum(counts, 3 * np.median(counts)), rng)[0]
        popular = _popularity(counts, smooth.pdf(distinct))
    atoms = (distinct[popular > 0], (shares * popular)[popular > 0])
    rest = shares * (1 - popular)
    if not rest.any():
        return [Candidate(_joined(*atoms, np.zeros(0), np.zeros(0), bounds), 0)]
    model, owners, x, weights = _smoothed(values, rest, rng)

    def candidate(draws: Array, optimism: float) -> Candidate:
        return Candidate(
            _joined(*atoms, *_knots(draws, bounds, int(len(which) * rest.sum())), bounds), optimism
        )

    draws = model.sample(_DRAWS, rng=rng).ravel()
    if len(x) < 10 or popular.any() or (counts > 1).mean() > 0.1:
        return [candidate(draws, 0)]
    optimism = weights @ np.minimum(model.logpdf(x) - leave_one_out(model, x[:, None], owners), 3) + 1 / len(
        x
    )
    return [
        candidate(draws, optimism),
        candidate(_skewed(x, weights, 0.97), 1 / len(x)),
        candidate(_skewed(x, weights, 1e-6), 0),
    ]


def _smoothed(values: Array, weights: Array, rng: np.random.Generator) -> tuple[Mixture, Array, Array, Array]:
    """A KDE of some of the weighted values, the value behind each kernel, those values and their shares."""
    x = values[weights > 0]
    shares = weights[weights > 0]
    if len(x) > _MOST_VALUES:
        some = rng.random(len(values)) < _MOST_VALUES * weights / weights.sum()
        x = values[some]
        shares = np.maximum(weights[some], weights.sum() / _MOST_VALUES)
    if len(np.unique(x)) >= 10:
        options: tuple[Any, str, Rule] = "auto", "shrunk", Rule("stacking")
    else:
        options = np.median(np.diff(np.unique(values))) if np.ptp(values) else 1.0, "auto", Rule()
    fit = fit_rows(x[:, None], check.shares(shares, len(x), "weights"), *options, 5, rng)
    mixture, _, owners = fit.mixture(np.dtype(float), 1e-8)
    return mixture, owners, x, shares / shares.sum()


def _popularity(counts: Array, smooth: Array) -> Array:
    """The share of each value's rows that are better explained as repeats than by the smooth law."""
    repeats = (counts - 1) / (counts.sum() - 1)
    mix = 0.5
    for _ in range(50):  # EM for the mix that predicts a left-out row best
        popular = mix * repeats / (mix * repeats + (1 - mix) * smooth + 1e-300)
        mix = popular @ counts / counts.sum()
    return np.where(popular > 0.99, 1, np.where(popular < 0.2, 0, popular))


def _reined_in(distinct: Array, counts: Array) -> Array:
    """Sorted values, with a far-out least or greatest one pulled back, so that it leaves no trace."""
    if len(distinct) >= 6:
        seconds = distinct[[1, -2]]
        return np.clip(distinct, *seconds + (seconds - np.median(distinct)) / 2)
    repeated = distinct[counts > 1]  # among so few values, those that recur set the scale
    if len(repeated) < 2:
        return distinct
    reach = 2 * np.ptp(repeated)
    return np.clip(distinct, repeated[0] - reach, repeated[-1] + reach)


def _skewed(x: Array, weights: Array, most: float) -> Array:
    """Evenly spaced quantiles of the likeliest shifted log-normal law. `most` < 1 limits the skew."""
    centred = x - np.median(x)
    nearness = np.linspace(-most, most, 40)
    bends = nearness / np.where(nearness > 0, -centred.min(), centred.max()).clip(1e-3 * np.ptp(x))
    stretch = np.log1p(bends[:, None] * centred)
    y = stretch / bends[:, None]
    means = y @ weights
    spreads = np.sqrt(np.square(y - means[:, None]) @ weights)
    best = np.argmin(stretch @ weights + np.log(spreads))
    normal = means[best] + spreads[best] * _normal_quantiles()
    return np.median(x) + np.expm1(bends[best] * normal) / bends[best]


@functools.cache
def _normal_quantiles() -> Array:
    return ndtri((np.arange(_DRAWS) + 0.5) / _DRAWS)


def _knots(draws: Array, bounds: Array, n: int) -> tuple[Array, Array]:
    """Quantiles of the draws, reflected into the bounds, and the share below each."""
    lower, upper = bounds
    draws = np.where(draws < lower, 2 * lower - draws, np.where(draws > upper, 2 * upper - draws, draws))
    draws = np.unique(draws[(lower < draws) & (draws < upper)])
    edge = ndtri(0.3 / max(n, 100))
    grain = len(draws) // 2500 + 1
    levels = np.r_[ndtr(np.linspace(edge, -edge, 50)), np.linspace(0.01, 0.99, min(n // 3, 400))]
    ranks = np.unique((levels * len(draws)).astype(int) // grain * grain + grain // 2).clip(0, len(draws) - 1)
    # A knot on each side of every real gap keeps rows out of it.
    gaps = np.diff(draws[ranks[0] : ranks[-1] + 1])
    widths = np.repeat(np.diff(draws[ranks]), np.diff(ranks))
    wide = ranks[0] + np.flatnonzero(gaps > widths / 3)
    ranks = np.unique(np.r_[ranks, wide, wide + 1])
    return draws[ranks], (ranks + 0.5) / len(draws)


def _joined(atoms: Array, masses: Array, knots: Array, below: Array, bounds: Array) -> QuantileMap:
    """The map of a law with these atoms, whose other mass follows the knots."""
    values = np.sort(np.r_[knots[~np.isin(knots, atoms)], atoms, atoms])
    totals = np.r_[0, masses.cumsum()]
    second = np.r_[False, values[1:] == values[:-1]]
    levels = totals[np.searchsorted(atoms, values) + second]
    if len(knots):
        levels += (1 - totals[-1]) * np.interp(values, knots, below, 0, 1)
    scores = ndtri(np.clip(levels, 1e-15, 1 - 1e-15))
    return QuantileMap(values, scores + 1e-13 * np.arange(len(scores)), bounds)  # strictly rising


def choose_maps(
    options: Sequence[Sequence[Candidate]], x: Array, rng: np.random.Generator
) -> list[QuantileMap]:
    """The maps under which a small Gaussian mixture gives the rows `x` the highest likelihood.

    A map that flatters one column can bend the straight lines between columns, or merge clusters that the
    joint model would have fitted better, so the choice is made jointly. Columns without one take no part.
    """
    free = [j for j, candidates in enumerate(options) if len(candidates) > 1]
    chosen = np.zeros(len(options), int)
    x = x[:, free][~np.isnan(x[:, free]).any(axis=1)][:1000]
    if free and len(x) >= 20:
        mapped = np.array([[c.map.to_scores(x[:, i]) for c in options[j]] for i, j in enumerate(free)])
        scores = mapped[:, :, 0]
        slopes = mapped[:, :, 1]
        optimism = np.array([[c.optimism for c in options[j]] for j in free])
        overshoot = (np.abs(scores) - 6).clip(0).mean(axis=2)
        chosen[free] = _likeliest(scores.clip(-6, 6), np.log(slopes).mean(axis=2) - optimism - overshoot, rng)
    return [candidates[k].map for candidates, k in zip(options, chosen, strict=True)]


def _likeliest(scores: Array, log_slopes: Array, rng: np.random.Generator) -> Array:
    """One candidate per column, given their scores (columns, candidates, rows) and mean log slopes."""
    d, kinds, n = scores.shape
    every = np.arange(d)
    count = int(np.clip(n // (5 * d), 1, 5))
    rows = Rows.of(scores[:, 0].T.copy(), np.ones(n))

    def rows_for(choice: Array) -> Rows:
        return rows._replace(values=scores[every, choice].T.copy())

    def likelihood(choice: Array, labels: Array) -> float:
        chosen = rows_for(choice)
        model = Clusters(chosen, labels, soften=True).member(1, np.float64, 1e-3)
        return model.logpdf(chosen.values).mean() + log_slopes[every, choice].sum()

    starts = [
        (choice, cluster_labels(rows_for(choice), count, rng))
        for choice in np.tile(np.arange(kinds)[:, None], d)
    ]
    choice, labels = max(starts, key=lambda start: likelihood(*start))
    for column in range(min(d, 40)):
        trials = [np.where(every == column, kind, choice) for kind in range(kinds)]
        choice = max(trials, key=lambda trial: likelihood(trial, labels))
    return choice
