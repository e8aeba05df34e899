"""Fit a core to some columns, and judge it on the folds that followers are judged on."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from kdesample._aggregation.rules import Rule
from kdesample._base.types import Array
from kdesample._fit.crossfit import Fit, fit_on_splits
from kdesample._fit.dictionary import Dictionary
from kdesample._fit.rows import Rows
from kdesample._tables.columns.maps import candidate_maps, choose_maps
from kdesample._tables.columns.marginals import Marginal
from kdesample._tables.columns.quantiles import between
from kdesample._tables.followers.growing import Training
from kdesample._tables.followers.weighing import FOLDS
from kdesample._tables.joint.components import CodedLocal, Components, combined, one_hot
from kdesample._tables.joint.core import Core


class FittedCore(NamedTuple):
    core: Core
    fit: Fit
    log_densities: Array  # of each row while it was held out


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
            training.rows[:, fold], 1, False, rng
        )[1]
    log_densities -= np.array([marginal.optimism for marginal in marginals.values()]) @ ~np.isnan(x)
    components = combined(by_fold, np.full(len(folds), 1 / len(folds)))
    return FittedCore(Core(variables, maps, coded, components), fit, log_densities)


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
