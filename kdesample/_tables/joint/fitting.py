"""Fit the columns' maps and the joint model of their scores and codes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from kdesample._aggregation.rules import Rule
from kdesample._base.progress import progress
from kdesample._base.types import Array
from kdesample._fit.crossfit import Fit, cross_fit
from kdesample._fit.dictionary import Dictionary
from kdesample._fit.rows import Rows
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.building import disguised, fit_column
from kdesample._tables.columns.kinds import infer_kind
from kdesample._tables.columns.levels import Levels
from kdesample._tables.columns.maps import candidate_maps, choose_maps
from kdesample._tables.columns.numbers import Numbers, Span
from kdesample._tables.columns.quantiles import between
from kdesample._tables.joint.components import CodedLocal, combined, one_hot
from kdesample._tables.joint.links import find_links
from kdesample._tables.joint.model import TableModel, layout_of

_FOLDS = 5
MOST_ROWS = 50_000  # that the joint model is built on; the columns' maps see all rows


def fit_table(
    table: Sequence[Cells],
    kinds: Mapping[Any, str],
    bounds: Mapping[Any, Any],
    periodic: Mapping[Any, Any],
    rng: np.random.Generator,
) -> tuple[TableModel, Fit]:
    """The model, and the aggregation that weighted its members."""
    with progress(2 * len(table), "reading columns") as tick:
        columns: list[Any] = []
        codes = np.empty((len(table[0]), len(table)), np.int16, order="F")
        positions = {}
        for j, cells in enumerate(table):
            name = cells.name
            if name not in kinds and cells.values.dtype.kind in "mM" and len(cells.present) == 1:
                cells = replace(cells, missing=np.ones(len(cells), bool))  # a lone date would come back
            kind = kinds.get(name) or ("auto" if name in bounds or name in periodic else infer_kind(cells))
            column = fit_column(cells, kind, bounds.get(name), periodic.get(name))
            codes[:, j] = column.codes(cells)
            if isinstance(column, Numbers):
                positions[j] = column.positions(cells)
            elif isinstance(column, Levels) and kind == "pseudonym":
                column = disguised(column, cells)
            columns.append(column)
            tick(1)
        rows, weights = _without_copies(codes, positions)
        codes = codes[rows]
        positions = {j: x[rows] for j, x in positions.items()}
        candidates = []
        for j, x in positions.items():
            seen = ~np.isnan(x)
            candidates.append(
                candidate_maps(x[seen], weights[seen], columns[j].map.bounds, columns[j].step > 0, rng)
            )
            tick(len(table) / len(positions))
    some = rng.permutation(len(weights))[:5000]
    sample = np.array([x[some] for x in positions.values()]).reshape(-1, len(some)).T
    for j, chosen in zip(positions, choose_maps(candidates, sample, rng), strict=True):
        columns[j] = replace(columns[j], map=chosen)
    return _fit_jointly(columns, codes, positions, weights, rng)


def _fit_jointly(
    columns: Sequence[Any],
    codes: Array,
    positions: Mapping[int, Array],
    weights: Array,
    rng: np.random.Generator,
) -> tuple[TableModel, Fit]:
    links = find_links(codes, positions, [column.n_codes for column in columns])
    numeric, coded, edges = layout_of(columns, links)
    rows, weights = _thinned(codes[:, coded], weights, rng)
    codes = codes[rows][:, coded]
    endless = np.full(len(rows), np.inf)
    spans = [columns[j].span(positions[j][rows]) for j in numeric] or [Span(-endless, endless, endless)]
    scores = _latent_scores(spans, one_hot(codes, edges, np.float32), rng)
    training = Rows.of(scores, weights / weights.sum())
    dictionary = Dictionary.for_rows(CodedLocal(codes, edges, weights), training)
    fit = cross_fit(dictionary, training, Rule(), _FOLDS, rng)
    members = []
    shares = []
    for number, shape, bandwidth in fit.parts():
        members.append(shape.member(bandwidth, np.dtype(float), 1e-8))
        shares.append(fit.weights[number] / len(fit.folds))
    return TableModel(columns, links, combined(members, np.array(shares))), fit


def _without_copies(codes: Array, positions: Mapping[int, Array]) -> tuple[Array, Array]:
    """Rows and their weights, with copies merged unless a row is common enough to recur by chance.

    Otherwise a copy would make its values look popular, and would reward a model that memorises it.
    """
    n = len(codes)
    key = np.zeros(n, np.uint64)
    surprise = np.zeros(n)
    rng = np.random.default_rng(0)
    for j in range(codes.shape[1]):
        _, which, counts = np.unique(positions.get(j, codes[:, j]), return_inverse=True, return_counts=True)
        key += which.astype(np.uint64) * rng.integers(2**63, dtype=np.uint64)
        surprise += np.log(n / counts)[which]
    _, firsts, which, counts = np.unique(key, return_index=True, return_inverse=True, return_counts=True)
    merged = surprise > np.log(n) + 2
    rows = np.flatnonzero(~merged | (firsts[which] == np.arange(n)))
    return rows, np.where(merged, counts[which], 1.0)[rows]


def _thinned(codes: Array, weights: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """About `MOST_ROWS` rows, reweighted, with enough of each rare level among them."""
    chances = np.full(len(codes), MOST_ROWS / len(codes))
    for column in codes.T:
        chances = np.maximum(chances, 20 / np.bincount(column)[column])
    rows = np.flatnonzero(rng.random(len(codes)) < chances)
    return rows, weights[rows] / np.minimum(chances[rows], 1)


def _latent_scores(spans: Sequence[Span], marks: Array, rng: np.random.Generator) -> Array:
    """A score within each cell's span.

    Gaps, and the order of ties, are drawn by regression on the rest of the row, to keep its dependence.
    """
    low, high = (np.column_stack([span[end] for span in spans]) for end in (0, 1))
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
