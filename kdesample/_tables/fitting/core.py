"""Fit a core to some columns, and judge it on the folds that followers are judged on."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from kdesample._aggregation.rules import Rule
from kdesample._base.types import Array
from kdesample._fit.clusters import Clusters, cluster_labels
from kdesample._fit.crossfit import Fit, fit_on_splits
from kdesample._fit.dictionary import Dictionary
from kdesample._fit.rows import Rows
from kdesample._tables.columns.maps import candidate_maps, choose_maps
from kdesample._tables.columns.marginals import Marginal, quick_marginal
from kdesample._tables.columns.quantiles import between
from kdesample._tables.followers.growing import Training
from kdesample._tables.followers.weighing import FOLDS, robust_mean
from kdesample._tables.joint.components import CodedLocal, Components, combined, one_hot
from kdesample._tables.joint.core import Core
from kdesample._tables.joint.particles import Goal

_WORST = 10.0  # nats, with two more for each column, by which a row may fall under the usual ones
_SCREENED_ROWS = 3000


class FittedCore(NamedTuple):
    core: Core
    fit: Fit
    log_likelihood: float  # of a held-out row, on average


def core_marginals(
    numeric: Sequence[int], training: Training, rng: np.random.Generator
) -> dict[int, Marginal]:
    variables = training.variables
    positions = training.rows[[variables.value_of[j] for j in numeric]]
    candidates = []
    for j, x in zip(numeric, positions, strict=True):
        column = variables.columns[j]
        seen = ~np.isnan(x)
        candidates.append(
            candidate_maps(x[seen], training.weights[seen], np.array(column.bounds), column.step > 0, rng)
        )
        x[column.never_has(x)] = np.nan  # a lone extreme, which no map reaches
    return dict(zip(numeric, choose_maps(candidates, positions.T, rng), strict=True))


def fit_core(
    marginals: Mapping[int, Marginal], coded: Sequence[int], training: Training, rng: np.random.Generator
) -> FittedCore:
    variables = training.variables
    maps = {j: marginal.map for j, marginal in marginals.items()}
    codes = (
        np.array([variables.codes(j, training.rows) for j in coded], np.int16).reshape(-1, len(training)).T
    )
    edges = np.cumsum([0, *(variables.columns[j].n_codes for j in coded)])
    x = training.rows[[variables.value_of[j] for j in maps]]
    halves = [variables.columns[j].half for j in maps]
    spans = np.array(
        [m.span(own - half, own + half)[:2] for m, own, half in zip(maps.values(), x, halves, strict=True)]
    )
    low = np.where(np.isnan(x), -np.inf, spans[:, 0]).T
    high = np.where(np.isnan(x), np.inf, spans[:, 1]).T
    scores = _latent_scores(low, high, one_hot(codes, edges, np.float32), rng)
    rows = Rows.of(scores, training.weights / training.weights.sum())
    dictionary = Dictionary.for_rows(CodedLocal(codes, edges, training.weights), rows)
    fold_of = np.arange(len(training)) % FOLDS
    folds = [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)]
    splits = [(rows.take(np.setdiff1d(rows.index, fold)), rows.take(fold)) for fold in folds]
    fit = fit_on_splits(dictionary, rows, splits, Rule(), rng)
    by_fold = [_aggregate(fit._replace(folds=[members])) for members in fit.folds]
    log_densities = np.empty(len(training))
    for components, fold in zip(by_fold, folds, strict=True):
        log_densities[fold] = Core(variables, maps, coded, components).complete(
            training.rows[:, fold], 1, Goal.DENSITY, rng
        )[1]
    log_densities -= np.array([marginal.optimism for marginal in marginals.values()]) @ ~np.isnan(x)
    likelihood = robust_mean(log_densities, training.weights, _WORST + 2 * len(maps))
    components = combined(by_fold, np.full(len(folds), 1 / len(folds)))
    return FittedCore(Core(variables, maps, coded, components), fit, likelihood)


def few_gaussians(numbers: Sequence[int], training: Training, rng: np.random.Generator) -> float:
    """The held-out log-likelihood of the best small mixture, of these variables or of their normal scores."""
    x = training.rows[list(numbers), : 4 * _SCREENED_ROWS]
    x = x[:, ~np.isnan(x).any(axis=0)][:, : 2 * _SCREENED_ROWS]
    if x.shape[1] < _SCREENED_ROWS:
        return -np.inf
    half = x.shape[1] // 2
    x = x + rng.uniform(-1, 1, x.shape) * [[training.variables.column(v).half] for v in numbers]
    unbounded = np.array([-np.inf, np.inf])
    maps = [quick_marginal(own[:half], np.ones(half), unbounded, False).map for own in x]
    scores, slopes = np.swapaxes(
        [quantiles.to_scores(own) for quantiles, own in zip(maps, x, strict=True)], 0, 1
    )
    usable = np.isfinite(scores) & (slopes > 0) & (slopes < np.inf)
    forms = [(x, np.zeros(x.shape)), (np.where(usable, scores, 0), np.log(np.where(usable, slopes, 1e-300)))]
    best = -np.inf
    for (values, log_slopes), count in itertools.product(forms, (1, 8)):
        rows = Rows.of(values[:, :half].T.copy(), np.ones(half))
        mixture = Clusters(rows, cluster_labels(rows, count, rng)).member(1, np.float64, 1e-3)
        log_densities = mixture.logpdf(values[:, half:].T) + log_slopes[:, half:].sum(axis=0)
        best = max(best, robust_mean(log_densities, np.ones(len(log_densities)), _WORST))
    return best


def _aggregate(fit: Fit) -> Components:
    parts = fit.parts()
    members = [shape.member(bandwidth, np.dtype(float), 1e-8) for _, shape, bandwidth in parts]
    return combined(members, fit.weights[[number for number, _, _ in parts]])


def _latent_scores(low: Array, high: Array, marks: Array, rng: np.random.Generator) -> Array:
    """A score within each cell's span.

    Gaps, and the order of ties, are drawn by regression on the rest of the row, to keep its dependence.
    """
    edge = -ndtri(0.1 / len(marks))  # an extreme row is pulled in to here, so that no component sits on it
    too_low = high < -edge
    too_high = low > edge
    low = np.where(too_low, -edge, np.minimum(low, edge))
    high = np.where(too_high, edge, np.maximum(high, -edge))
    n, d = low.shape
    even = between(low, high, rng.random(low.shape))
    design = np.c_[even, marks - marks.mean(axis=0)]
    ridge = np.diag(np.r_[np.full(d, 1e-3), np.full(marks.shape[1], 5.0)])
    tied = np.flatnonzero((low < high).any(axis=0))
    groups = {j: np.unique(low[:, j], return_inverse=True)[1] * 2 + np.isinf(high[:, j]) for j in tied}
    for _ in range(5 if groups else 0):
        precision = np.linalg.inv((design.T @ design + ridge) / n)
        for j, group in groups.items():
            mean = design[:, j] - design @ precision[j] / precision[j, j]
            spread = precision[j, j] ** -0.5
            drawn = mean + spread * between(
                (low[:, j] - mean) / spread, (high[:, j] - mean) / spread, rng.random(n)
            )
            # Ties keep only their order and fill their span evenly, so that the map gives back their share.
            design[np.lexsort((drawn, group)), j] = even[np.lexsort((even[:, j], group)), j]
            design[:, j] = np.where(np.isinf(low[:, j]) & np.isinf(high[:, j]), drawn, design[:, j])
    return design[:, :d].copy()
