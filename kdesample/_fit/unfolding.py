"""Move rows to images of themselves, so that the normal law with their moments folds back onto them.

A clustered member pulls rows towards their mean. Rows that pile up at a bound would be pulled off it, and the
density would sag there. Mirrored about the bound, they have their mean on it, and stay.
"""

import math

import numpy as np
lazy from scipy.optimize import minimize

from kdesample._base.types import Array
from kdesample._calculus import log_sum, pick, softmax
from kdesample._fit.rows import Rows
from kdesample._folding.fold import Fold
from kdesample._kernels.space import spaced
from kdesample._mixture import moments

_MOST_ROWS = 2000  # that a regression is fitted to
_WIDEST = 0.5  # a deviation, over its column's width, that folds to within 2% of a constant
_PRIOR_ROWS = 5  # how firmly the slopes are held where the rows say little about them
_REACH = 6  # deviations from a column's mean, within which images are sought
_NEAR = 0.15  # deviations from an end, where a flat column has 9% of its rows
_PILED = 0.02  # the share there from which a column is unfolded. One that dies out is best left as it is


def unfolded(rows: Rows, labels: Array, fold: Fold | None, rng: np.random.Generator) -> Rows:
    """An image of each row. Each cluster, which `labels` numbers, has its own normal law."""
    if fold is None:
        return rows
    values = rows.values.copy()
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        if len(members) >= 4 * (rows.d + 2):
            for k in np.flatnonzero(fold.is_folded).tolist():
                values[members, k] = _unfolded_column(values[members], rows.weights[members], k, fold, rng)
    return rows._replace(values=values)


def _unfolded_column(values: Array, weights: Array, k: int, fold: Fold, rng: np.random.Generator) -> Array:
    """Each row's image in column k, drawn by its density under a folded regression on the other columns."""
    mean, covariance = moments(values, weights)
    deviations = np.sqrt(covariance.diagonal())
    if not _piles_up(values[:, k], weights, fold.line(k), deviations[k]):
        return values[:, k]
    reach = _REACH * deviations[k]
    signs, offsets = fold.images(k, mean[k] - reach, mean[k] + reach)
    images = signs[:, None] * values[:, k] + offsets[:, None]  # (maps, n)
    standard = (images - mean[k]) / deviations[k]
    others = np.flatnonzero((deviations > 0) & (np.arange(len(mean)) != k))
    design = np.c_[np.ones(len(values)), (values[:, others] - mean[others]) / deviations[others]]
    some = spaced(len(values), _MOST_ROWS)
    widest = _WIDEST * fold.widths[k] / deviations[k]
    slopes, spread = _folded_regression(standard[:, some], design[some], weights[some], widest)
    chances = softmax(-np.square((standard - design @ slopes) / spread) / 2, axis=0)
    return images[pick(chances.T, rng), np.arange(len(values))]


def _piles_up(x: Array, weights: Array, ends: Array, deviation: float) -> bool:
    distances = np.minimum(x - ends[0], ends[1] - x)
    return bool(np.average(distances < _NEAR * deviation, weights=weights) > _PILED)


def _folded_regression(images: Array, design: Array, weights: Array, widest: float) -> tuple[Array, float]:
    """The likeliest slopes and residual deviation, when each response is one of its `images` (maps, n).

    It starts from least squares on the rows as they are. EM would take hundreds of steps from there.
    """
    weights = weights / weights.sum()
    roots = np.sqrt(weights)
    start = np.linalg.lstsq(roots[:, None] * design, roots * images[0])[0]
    unit = max(math.sqrt(weights @ np.square(images[0] - design @ start)), 1e-9)
    residuals = (images - design @ start) / unit
    firmness = np.full(len(start), _PRIOR_ROWS * weights @ weights)
    firmness[0] = 0  # the intercept is free

    def loss(parameters: Array) -> tuple[float, Array]:
        """The negative log-likelihood, and its gradient."""
        changes = parameters[:-1]
        log_spread = parameters[-1]
        spread = math.exp(log_spread)
        errors = (residuals - design @ changes) / spread
        logits = -np.square(errors) / 2
        totals = log_sum(logits, axis=0)
        pulls = np.exp(logits - totals) * errors
        value = log_spread - weights @ totals + firmness @ np.square(changes) / 2
        by_changes = firmness * changes - (weights * pulls.sum(axis=0)) @ design / spread
        by_spread = 1 - weights @ (pulls * errors).sum(axis=0)
        return value, np.r_[by_changes, by_spread]

    limits = [(None, None)] * len(start) + [(-1, math.log(max(min(widest / unit, 10), 1)))]
    best = minimize(loss, np.zeros(len(start) + 1), jac=True, bounds=limits, options={"gtol": 1e-4}).x
    return start + unit * best[:-1], unit * math.exp(best[-1])
