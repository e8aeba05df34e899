"""A fitted table, and what can be asked of it: new rows, filled gaps and densities."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr

from kdesample._base.progress import progress
from kdesample._base.types import Array, Eps
from kdesample._mixture import Mixture
from kdesample._samplers import generate
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.column import UNKNOWN, UNSEEN, Column
from kdesample._tables.columns.numbers import Numbers
from kdesample._tables.columns.quantiles import between
from kdesample._tables.joint.components import Components, component_of
from kdesample._tables.joint.conditioning import completed, conditioned, constraints
from kdesample._tables.joint.links import Link

_AGAINST_HABIT = math.log(1e-6)  # the chance of passing a limit that the user did not declare


def layout_of(columns: Sequence[Column], links: Sequence[Link]) -> tuple[list[int], list[int], Array]:
    """Which columns have a score, which have a code that is modelled, and where each one's levels start."""
    linked = {link.target for link in links}
    numeric = [j for j, column in enumerate(columns) if isinstance(column, Numbers)]
    coded = [j for j, column in enumerate(columns) if column.n_codes > 1 and j not in linked]
    return numeric, coded, np.cumsum([0, *(columns[j].n_codes for j in coded)])


class TableModel:
    """Without a numeric column, the components have one score that stands for nothing."""

    def __init__(self, columns: Sequence[Any], links: Sequence[Link], components: Components) -> None:
        self.columns = columns
        self.links = links
        self.components = components
        self.numeric, self.coded, self.edges = layout_of(columns, links)

    def _codes(self, scores: Array, modelled: Array) -> Array:
        """Every column's codes, from those that are modelled."""
        codes = np.zeros((len(scores), len(self.columns)), np.int64)
        codes[:, self.coded] = modelled
        sources = {link.source for link in self.links if link.cuts is not None}
        positions = {j: self.columns[j].to_positions(scores[:, self.numeric.index(j)]) for j in sources}
        for link in self.links:
            codes[:, link.target] = link(codes, positions)
        return codes

    def _cells(self, scores: Array, codes: Array, start: int) -> list[Cells]:
        by_column = dict(zip(self.numeric, scores.T, strict=False))
        return [column.cells(by_column.get(j), codes[:, j], start) for j, column in enumerate(self.columns)]

    # New rows

    def pieces(
        self,
        sizes: Iterable[int],
        given: Mapping[int, Cells],
        method: str,
        eps: Eps,
        rng: np.random.Generator,
    ) -> Iterator[list[Cells]]:
        """New rows in pieces of these sizes. `given` has one cell for each column that is fixed."""
        levels, ranges = constraints(self.columns, self.links, given)
        allowed = self._end_to_end(levels)
        low, high = np.array([ranges[j] for j in self.numeric] or [(-np.inf, np.inf)]).T
        is_known = np.isfinite(low) | np.isfinite(high)
        known = np.flatnonzero(is_known)
        free = np.flatnonzero(~is_known)
        mixture, picks, values = conditioned(self.components, allowed, known, low[known], high[known], rng)
        start = 0
        for size in sizes:
            points, which = self._draw(mixture, size, method, eps, bool(len(known)), rng)
            scores = np.empty((size, len(low)))
            scores[:, free] = points[:, : len(free)]
            scores[:, known] = values[which]
            codes = self._codes(scores, self.components.draw_codes(picks[which], rng, allowed))
            table = self._cells(scores, codes, start)
            for j in given.keys() & set(self.numeric):  # exactly as given, whatever the rounding
                if not given[j].missing[0]:
                    table[j].values[:] = given[j].values
            start += size
            yield table

    def _draw(
        self, mixture: Mixture, size: int, method: str, eps: Eps, conditional: bool, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Points and their components. After a sampler, a component is drawn given the point reached."""
        if method == "direct":
            return mixture.draw(size, rng)
        points = generate.sample(mixture, size, method, eps, rng)
        needed = self.coded or conditional
        return points, component_of(mixture, points, rng) if needed else np.zeros(size, np.int64)

    def _end_to_end(self, levels: Sequence[Array]) -> Array:
        """Each column's mask of levels, as one mask of all the levels that are modelled."""
        return np.concatenate([np.ones(0, bool), *(levels[j] for j in self.coded)])

    # Rows that are there

    def _read(self, table: Sequence[Cells]) -> tuple[Array, dict[int, Array]]:
        codes = np.column_stack(
            [column.codes(cells) for column, cells in zip(self.columns, table, strict=True)]
        )
        return codes, {j: self.columns[j].positions(table[j]) for j in self.numeric}

    @staticmethod
    def _patterns(seen: Array, rows: Array, label: str) -> Iterator[tuple[Array, Array]]:
        """Batches of `rows` that have the same scores, and the numbers of those."""
        patterns, which = np.unique(seen[rows], axis=0, return_inverse=True)
        with progress(len(rows), label) as tick:
            for number, pattern in enumerate(patterns):
                same = rows[which.ravel() == number]
                for part in np.array_split(same, len(same) // 2048 + 1):
                    yield part, np.flatnonzero(pattern)
                    tick(len(part))

    def logpdf(self, table: Sequence[Cells]) -> Array:
        codes, positions = self._read(table)
        total = np.where((codes == UNSEEN).any(axis=1), -np.inf, 0)
        scores = np.zeros((len(codes), len(positions)))
        for link in self.links:
            told = (codes[:, link.target] >= 0) & (codes[:, link.source] >= 0)
            total[told & (link(codes.clip(0), positions) != codes[:, link.target])] = -np.inf
        for i, (j, x) in enumerate(positions.items()):
            scores[:, i], log_volumes = _located(self.columns[j], x)
            total += np.where(self.columns[j].fractional(table[j]), -np.inf, log_volumes)
        for rows, known in self._patterns(~np.isnan(scores), np.flatnonzero(total > -np.inf), "evaluating"):
            total[rows] += self.components.log_density(
                scores[rows][:, known], known, codes[rows][:, self.coded]
            )
        return total

    def impute(self, table: Sequence[Cells], rng: np.random.Generator) -> list[Cells]:
        """A row drawn given each row's cells. Only where the table has gaps is it meant to be read."""
        seen, positions = self._read(table)
        gaps = np.column_stack([cells.missing for cells in table])
        seen[gaps] = UNKNOWN
        allowed = self._end_to_end([column.filled() for column in self.columns])
        spans = [self.columns[j].span(x) for j, x in positions.items()]
        scores = np.zeros((len(seen), self.components.mixture.d))
        codes = np.zeros_like(seen)
        recomputed = [
            link.target
            for link in self.links
            if link.target not in self.numeric and gaps[:, link.source].any()
        ]
        waiting = np.flatnonzero(gaps.any(axis=1))
        for _ in range(30):  # rows are drawn again while a recomputed column disagrees with what they show
            for i, span in enumerate(spans):
                low, high = span.low[waiting].clip(-8, 8), span.high[waiting].clip(-8, 8)
                scores[waiting, i] = between(low, high, rng.random(len(waiting)))
            for rows, known in self._patterns(~gaps[:, self.numeric], waiting, "imputing"):
                own = seen[rows][:, self.coded]
                scores[rows], modelled = completed(self.components, scores[rows], known, own, allowed, rng)
                codes[rows] = self._codes(scores[rows], modelled)
            disagrees = (seen != codes) & (seen >= 0)
            waiting = waiting[disagrees[waiting][:, recomputed].any(axis=1)]
        for link in self.links:  # a gap that only followed from another is filled like any other
            target = codes[:, link.target]
            target[~self.columns[link.target].filled()[target]] = 0
        return self._cells(scores, codes, 0)


def _located(column: Numbers, x: Array) -> tuple[Array, Array]:
    """Each cell's score, and the log of the factor that turns a density of scores into one of cells.

    A span counts as its middle score times its width under a standard normal. A gap's score is NaN.
    """
    lower, upper = column.map.bounds
    unusual = ((x < lower) | (x > upper)) & (not column.declared)
    low, high, slope = column.span(np.where(unusual, 2 * np.clip(x, lower, upper) - x, x))
    scores = between(low, high, 0.5)
    flip = np.where(low > 0, -1.0, 1.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        mass = np.log(np.abs(ndtr(flip * high) - ndtr(flip * low))) + scores**2 / 2 + math.log(math.tau) / 2
        width = np.where(np.minimum(np.abs(low), np.abs(high)) < 8, mass, np.log(np.minimum(high - low, 1)))
        log_volumes = np.where(low < high, width, -np.inf if column.step else np.log(slope))
    log_volumes += unusual * _AGAINST_HABIT
    if column.decimals:
        log_volumes -= math.log(column.step / 10**column.decimals)
    return np.where(np.isnan(x), np.nan, scores), np.where(np.isnan(x), 0, log_volumes)
