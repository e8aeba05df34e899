"""A Gaussian mixture whose components also carry categories, and the dictionary of them.

A point is a row of normal scores followed by a row of codes. Each component keeps its own row's code in a
column with some probability, and otherwise draws one from its cluster.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.types import Array, Seed
from kdesample._fit.clusters import Clusters, cluster_labels
from kdesample._fit.families import Local
from kdesample._fit.rows import Rows
from kdesample._kernels.coded import Codes, coded_sum
from kdesample._kernels.partial import partial_sum
from kdesample._kernels.space import factors_of, whitening_of
from kdesample._mixture import Mixture, combine, regrouped
from kdesample._tables.columns.quantiles import between

_COPIES = 100_000  # about how many components stand for a model that is given a range of scores
_PRIOR_ROWS = 0.5  # of the whole table's levels, added to each cluster's


def one_hot(codes: Array, edges: Array, dtype: Any = np.float64) -> Array:
    """Column c's levels are at edges[c] to edges[c + 1]. A negative code sets none of them."""
    marks = np.zeros((len(codes), edges[-1] + 1), dtype)
    marks[np.arange(len(codes))[:, None], np.where(codes < 0, -1, codes + edges[:-1])] = 1
    return marks[:, :-1]


class Spans(NamedTuple):
    """The ranges or points that one score may lie in, rising, with their chances under a standard normal."""

    low: Array
    high: Array
    chances: Array

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        which = rng.choice(len(self.low), n, p=self.chances)
        return between(self.low[which], self.high[which], rng.random(n))


@dataclass(frozen=True)
class Components:
    mixture: Mixture
    own: Array  # (components, columns): each one's own codes
    keep: Array  # (blocks,): the probability of keeping one
    chances: Array  # (blocks, levels): each level's probability otherwise
    edges: Array  # (columns + 1,): where each column's levels start

    @cached_property
    def _codes(self) -> Codes:
        drawn = np.c_[(1 - self.keep[:, None]) * self.chances, np.ones(len(self.keep))]
        bonuses = np.log2(1 + self.keep[:, None] / drawn).astype(self.mixture.dtype)
        return Codes(np.ascontiguousarray(self.own + self.edges[:-1]), np.log2(drawn), bonuses)

    def _levels(self, codes: Array) -> Array:
        """A negative code is summed out."""
        return np.ascontiguousarray(np.where(codes < 0, self.edges[-1], codes + self.edges[:-1]))

    def log_density(self, scores: Array, codes: Array) -> Array:
        scores = np.ascontiguousarray(scores)
        if not codes.shape[1]:
            return self.mixture.logpdf(scores)
        return coded_sum(self.mixture.kernel_sum.layout, self._codes, scores, self._levels(codes), None)[0]

    def completed(self, scores: Array, codes: Array, uniform: Array, noise: Array) -> tuple[Array, Array]:
        """Each row's log-density without its NaNs, and a component for each of its `uniform` numbers.

        `noise` (rows, draws, d) becomes those components' scores, given the row's.
        """
        layout = self.mixture.kernel_sum.layout
        factors = factors_of(self.mixture.covariances)
        return partial_sum(layout, factors, self._codes, scores, self._levels(codes), uniform, noise)

    def conditioned(
        self, allowed: Array, spans: Mapping[int, Spans], rng: np.random.Generator
    ) -> tuple[Mixture, Array, Array]:
        """Given allowed levels, and the spans of some scores: the mixture of the other scores,
        and for each of its components, the original one and the known scores.

        A range is met by conditioning each copy of a component on its own random point in it.
        """
        count = len(self.own)
        known = np.array(list(spans), np.int64)
        if allowed.all() and not len(known):
            return self.mixture, np.arange(count), np.zeros((count, 0))
        is_open = any(own.low[0] < own.high[-1] for own in spans.values())
        copies = max(_COPIES // count, 1) if is_open else 1
        picks = np.repeat(np.arange(count), copies)
        values = np.array([own.draw(len(picks), rng) for own in spans.values()]).reshape(-1, len(picks)).T
        log_weights = (self.mixture.arrays[1] + self._log_allowed(allowed))[picks]
        log_weights += np.square(values).sum(axis=1) / 2  # divides out the points' normal density
        kept = self._given(picks, log_weights, values, known).weights > 1e-6 / len(picks)
        picks = picks[kept]
        values = values[kept]
        return self._given(picks, log_weights[kept], values, known), picks, values

    def _given(self, picks: Array, log_weights: Array, scores: Array, known: Array) -> Mixture:
        """The components `picks`, which are sorted, each conditioned on its own row of `scores`.

        The result has the other columns and then a spare one, so that it never has none.
        """
        d = self.mixture.d
        mixture = self.mixture
        centres = np.c_[mixture.centres[picks], np.zeros(len(picks))]
        centres[:, known] -= scores
        used, bounds = regrouped(mixture.block_of[picks])
        covariances = np.pad(mixture.covariances[used], ((0, 0), (0, 1), (0, 1)))
        covariances[:, d, d] = 1
        shifted = Mixture.of(centres, log_weights, bounds, covariances, mixture.dtype, mixture.rtol)
        if len(known):
            return shifted.conditional(dict.fromkeys(known.tolist(), 0.0))
        return shifted.reweighted(log_weights)

    def redraw(self, scores: Array, picks: Array, i: int, spans: Spans, rng: np.random.Generator) -> None:
        """A Gibbs step for score i within its span, or a large sample would repeat the copies' points."""
        if (spans.low == spans.high).all():
            return
        which = np.searchsorted(spans.low, scores[:, i], "right").clip(1) - 1
        whitening = whitening_of(self.mixture.covariances)[0]
        precisions = (whitening.mT @ whitening)[:, i][self.mixture.block_of[picks]]
        offsets = scores - self.mixture.centres[picks]
        mean = scores[:, i] - np.einsum("nd,nd->n", precisions, offsets) / precisions[:, i]
        spread = precisions[:, i] ** -0.5
        low = spans.low[which]
        high = spans.high[which]
        standard = between((low - mean) / spread, (high - mean) / spread, rng.random(len(picks)))
        scores[:, i] = (mean + spread * standard).clip(low, high)

    def draw_codes(self, picks: Array, rng: np.random.Generator, allowed: Array | None = None) -> Array:
        """Codes for these components, among the allowed levels."""
        codes = self.own[picks].astype(np.int64)
        blocks = self.mixture.block_of[picks]
        chances = self.chances if allowed is None else self.chances * allowed
        for column, (start, stop) in enumerate(zip(self.edges, self.edges[1:], strict=False)):
            steps = chances[:, start:stop].cumsum(axis=1)
            kept = self.keep[blocks] * (1 if allowed is None else allowed[start + codes[:, column]])
            fresh = np.flatnonzero(
                rng.random(len(picks)) * (kept + (1 - self.keep[blocks]) * steps[blocks, -1]) >= kept
            )
            # Block b's cumulative chances run from b to b + 1, so one search serves all blocks.
            ladder = (steps / steps[:, -1:] + np.arange(len(steps))[:, None]).ravel()
            found = np.searchsorted(ladder, blocks[fresh] + rng.random(len(fresh)) * (1 - 1e-9), "right")
            codes[fresh, column] = found % (stop - start)
        return codes

    def _log_allowed(self, allowed: Array) -> Array:
        """Each component's log-probability of giving only allowed levels."""
        if not self.own.shape[1]:
            return np.zeros(len(self.own))
        keep = self.keep[self.mixture.block_of, None]
        own = allowed[self.own + self.edges[:-1]]
        drawn = np.add.reduceat(self.chances * allowed, self.edges[:-1], axis=1)[self.mixture.block_of]
        return np.log(keep * own + (1 - keep) * drawn).sum(axis=1)

    # What aggregation asks of a density

    def logpdf(self, x: Array) -> Array:
        return self.log_density(x[:, : self.mixture.d], x[:, self.mixture.d :].astype(np.int64))

    def sample(self, n: int, *, rng: Seed) -> Array:
        generator = np.random.default_rng(rng)
        scores, picks = self.mixture.draw(n, generator)
        return np.c_[scores, self.draw_codes(picks, generator)]


def component_of(mixture: Mixture, points: Array, rng: np.random.Generator) -> Array:
    """The component of a plain mixture behind each point, drawn given the point."""
    no_codes = Codes(np.zeros((mixture.n_centres, 0), np.int64), *np.zeros((2, len(mixture.sizes), 1)))
    no_levels = np.zeros((len(points), 0), np.int64)
    return coded_sum(mixture.kernel_sum.layout, no_codes, points, no_levels, rng.random(len(points)))[1]


def combined(members: Sequence[Components], weights: Array) -> Components:
    own = np.concatenate([m.own for m in members])
    keep = np.concatenate([m.keep for m in members])
    chances = np.concatenate([m.chances for m in members])
    return Components(combine([m.mixture for m in members], weights), own, keep, chances, members[0].edges)


class CodedClusters:
    """Clusters of scores and codes together."""

    def __init__(
        self, rows: Rows, codes: Array, edges: Array, shares: Array, count: int, rng: np.random.Generator
    ) -> None:
        self.codes = codes
        self.edges = edges
        labels = cluster_labels(rows, count, rng, one_hot(codes[rows.index], edges, np.float32))
        self.clusters = Clusters(rows, labels, soften=True)
        ordered = self.clusters.rows
        starts = self.clusters.bounds[:-1]
        weights = ordered.weights[:, None] / ordered.weights.mean()
        counts = np.add.reduceat(one_hot(codes[ordered.index], edges, np.float32) * weights, starts)
        self.chances = (counts + _PRIOR_ROWS * shares) / (np.add.reduceat(weights, starts) + _PRIOR_ROWS)

    def member(self, bandwidth: float, dtype: Any, rtol: float) -> Components:
        keep = np.full(len(self.chances), 1.0 - min(bandwidth**2, 1))
        own = self.codes[self.clusters.owners(bandwidth)] * (bandwidth < 1)
        mixture = self.clusters.member(bandwidth, dtype, rtol)
        return Components(mixture, own, keep, self.chances, self.edges)


class CodedLocal(Local):
    """The local family, for rows that also have these codes."""

    counts = (1, 2, 3, 8, 16, 32)
    rungs = (0.025, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 1, 1.4, 2, 4, 32, 1000)
    widest = 1.5

    def __init__(self, codes: Array, edges: Array, weights: Array) -> None:
        self.codes = codes
        self.edges = edges
        self.shares = weights @ one_hot(codes, edges, np.float32) / weights.sum()

    def shapes(self, rows: Rows, fold: object, rng: np.random.Generator) -> list[CodedClusters]:
        return [CodedClusters(rows, self.codes, self.edges, self.shares, count, rng) for count in self.counts]

    def points(self, rows: Rows, rng: np.random.Generator) -> Array:
        return np.c_[rows.values, self.codes[rows.index]]
