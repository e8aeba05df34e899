"""The core's maps to normal scores, which are smoother than a follower's and are chosen jointly."""

import functools
from collections.abc import Sequence
from typing import Any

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
from kdesample._tables.columns.marginals import Marginal, Values

_DRAWS = 100_000
_MOST_VALUES = 3000  # that a column's smooth part is fitted on


def candidate_maps(
    x: Array, weights: Array, bounds: Array, rounded: bool, rng: np.random.Generator
) -> list[Marginal]:
    """The map of a KDE and, if no value is popular, those of a skewed and of a plain normal law."""
    values = Values.of(x, weights, bounds, rounded)
    if not values.rest.any():
        return [Marginal(values.joined(np.zeros(0), np.zeros(0), bounds), 0)]
    model, owners, x, weights = _smoothed(values.reined, values.rest, rng)

    def candidate(draws: Array, optimism: float) -> Marginal:
        return Marginal(values.joined(*_knots(draws, bounds, values.n_smooth), bounds), optimism)

    draws = model.sample(_DRAWS, rng=rng).ravel()
    if len(x) < 10 or values.popular.any() or (values.counts > 1).mean() > 0.1:
        return [candidate(draws, 0)]
    # A map is coarser than its KDE, and so may flatter its own rows less.
    scores, slopes = candidate(draws, 0).map.to_scores(x)
    mapped = np.log(slopes.clip(1e-300)) - scores**2 / 2 - np.log(2 * np.pi) / 2
    held_out = leave_one_out(model, model.weights, x[:, None], owners)
    flattery = [weights @ np.clip(own - held_out, -3, 3) for own in (model.logpdf(x), mapped)]
    optimism = max(min(flattery), 0) + 1 / len(x)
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


def choose_maps(options: Sequence[Sequence[Marginal]], x: Array, rng: np.random.Generator) -> list[Marginal]:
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
    return [candidates[k] for candidates, k in zip(options, chosen, strict=True)]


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
