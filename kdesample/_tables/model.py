"""A fitted table, and what can be asked of it: new rows, filled gaps and densities."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from kdesample._kernels.space import factors_of
from kdesample._mixture import Mixture
from kdesample._progress import progress
from kdesample._samplers import generate
from kdesample._tables.cells import Cells
from kdesample._tables.columns import UNKNOWN, UNSEEN, Column, Levels, Numbers
from kdesample._tables.components import Components, component_of
from kdesample._tables.links import Link
from kdesample._tables.quantiles import QuantileMap, between
from kdesample._types import Array, Eps

_PARTICLES = 100_000  # about how many components stand for a model that is given a range of scores
_AGAINST_HABIT = math.log(1e-6)  # the chance of a negative value in a column that has had none


def layout_of(columns: Sequence[Column], links: Sequence[Link]) -> tuple[list[int], list[int], Array]:
    """Which columns have a score, which have a code that is modelled, and where each one's levels start."""
    linked = {link.target for link in links}
    numeric = [j for j, column in enumerate(columns) if isinstance(column, Numbers)]
    coded = [j for j, column in enumerate(columns) if column.n_codes > 1 and j not in linked]
    return numeric, coded, np.cumsum([0, *(columns[j].n_codes for j in coded)])


class TableModel:
    """Without a numeric column, the components have one score that stands for nothing."""

    def __init__(self, columns: Sequence[Any], links: Sequence[Link], components: Components) -> None:
        self.columns, self.links, self.components = columns, links, components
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
        allowed, low, high = self._constraints(given)
        known = np.flatnonzero(np.isfinite(low) | np.isfinite(high))
        free = np.setdiff1d(np.arange(len(low)), known)
        mixture, picks, values = self._particles(allowed, low[known], high[known], known, rng)
        start, coded = 0, len(self.coded) + len(known) > 0
        for size in sizes:
            if method == "direct":
                points, which = mixture.draw(size, rng)
            else:  # the sampler moves the scores; the component is then drawn given the point that it reached
                points = generate.sample(mixture, size, method, eps, rng)
                which = component_of(mixture, points, rng) if coded else np.zeros(size, np.int64)
            scores = np.empty((size, len(low)))
            scores[:, free], scores[:, known] = points[:, : len(free)], values[which]
            table = self._cells(
                scores, self._codes(scores, self.components.draw_codes(picks[which], rng, allowed)), start
            )
            for j in given.keys() & set(self.numeric):  # exactly as given, whatever the rounding
                if not given[j].missing[0]:
                    table[j] = replace(
                        table[j], values=np.repeat(given[j].values.astype(table[j].values.dtype), size)
                    )
            start += size
            yield table

    def _constraints(self, given: Mapping[int, Cells]) -> tuple[Array, Array, Array]:
        """The levels that are allowed, and the ends of each score's range."""
        allowed = [np.ones(column.n_codes, bool) for column in self.columns]
        ranges = {j: np.array([-np.inf, np.inf]) for j in self.numeric}

        def narrow(j: int, low: Any, high: Any) -> None:
            ranges[j] = np.array([max(ranges[j][0], low[0]), min(ranges[j][1], high[0])])

        for j, cell in given.items():
            code = self.columns[j].given_code(cell)
            allowed[j] &= np.arange(len(allowed[j])) == code
            if j in ranges and not cell.missing[0]:
                narrow(j, *self.columns[j].given_span(cell))
        for link in self.links:
            fits = allowed[link.target][link.table]
            if link.cuts is None:
                allowed[link.source] &= fits
            elif link.target in given:
                # Each code holds one range of the source, and perhaps its gaps too.
                gap = not fits[:-1].any()
                allowed[link.source] &= np.arange(len(allowed[link.source])) == gap
                if not gap:
                    source, ends = (
                        self.columns[link.source],
                        np.r_[-np.inf, link.cuts, np.inf][np.argmax(fits) + np.arange(2)],
                    )
                    narrow(
                        link.source,
                        *source.map.to_scores(np.floor(ends) + 0.5 if source.step else ends)[0][:, None],
                    )
        low, high = np.array([*ranges.values()] or [np.array([-np.inf, np.inf])]).T
        if not all(levels.any() for levels in allowed) or (low > high).any():
            names = ", ".join(repr(self.columns[j].name) for j in given)
            raise ValueError(
                f"the values given for {names} contradict each other: in the data, one follows from another"
            )
        return np.concatenate([np.ones(0, bool), *(allowed[j] for j in self.coded)]), low, high

    def _particles(
        self, allowed: Array, low: Array, high: Array, known: Array, rng: np.random.Generator
    ) -> tuple[Mixture, Array, Array]:
        """The mixture of the free scores, with each of its components' original and its known scores.

        A range of scores is met by conditioning each copy of a component on its own random point in it.
        """
        components, count = self.components, len(self.components.own)
        if allowed.all() and not len(known):
            return components.mixture, np.arange(count), np.zeros((count, 0))
        picks = np.repeat(np.arange(count), max(_PARTICLES // count, 1) if (low < high).any() else 1)
        values = between(low, high, rng.random((len(picks), len(known))))
        # The points are drawn from a standard normal, so its density is divided out.
        log_weights = (components.mixture.arrays[1] + components.log_allowed(allowed))[picks] + np.square(
            values
        ).sum(axis=1) / 2
        weights = components.given(picks, log_weights, values, known).weights
        kept = weights > 1e-6 / len(picks)
        return (
            components.given(picks[kept], log_weights[kept], values[kept], known),
            picks[kept],
            values[kept],
        )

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
        total, scores = (
            np.where((codes == UNSEEN).any(axis=1), -np.inf, 0),
            np.zeros((len(codes), len(positions))),
        )
        for link in self.links:
            told = (codes[:, link.target] >= 0) & (codes[:, link.source] >= 0)
            total[told & (link(codes.clip(0), positions) != codes[:, link.target])] = -np.inf
        for i, (j, x) in enumerate(positions.items()):
            scores[:, i], log_volumes = _located(self.columns[j], x)
            total += log_volumes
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
        allowed = np.concatenate([np.ones(0, bool), *(self.columns[j].filled() for j in self.coded)])
        spans = [self.columns[j].span(x) for j, x in positions.items()]
        scores, codes = np.zeros((len(seen), self.components.mixture.d)), np.zeros_like(seen)
        waiting = np.flatnonzero(gaps.any(axis=1))
        for _ in range(30):  # rows are drawn again while a recomputed column disagrees with what they show
            for i, (low, high, _) in enumerate(spans):
                scores[waiting, i] = between(
                    low[waiting].clip(-8, 8), high[waiting].clip(-8, 8), rng.random(len(waiting))
                )
            for rows, known in self._patterns(~gaps[:, self.numeric], waiting, "imputing"):
                own = seen[rows][:, self.coded]
                picks = self.components.posterior_picks(scores[rows][:, known], known, own, rng)
                order = np.argsort(picks, kind="stable")
                rows, own, picks = rows[order], own[order], picks[order]
                rest = self.components.given(picks, np.zeros(len(rows)), scores[rows][:, known], known)
                noise = np.repeat(factors_of(rest.covariances), rest.sizes, axis=0) @ rng.standard_normal(
                    (len(rows), rest.d, 1)
                )
                scores[np.ix_(rows, np.setdiff1d(np.arange(scores.shape[1]), known))] = (
                    rest.centres + noise[:, :, 0]
                )[:, :-1]
                codes[rows] = self._codes(
                    scores[rows], np.where(own < 0, self.components.draw_codes(picks, rng, allowed), own)
                )
            linked = [
                link.target
                for link in self.links
                if link.target not in self.numeric and gaps[:, link.source].any()
            ]
            waiting = waiting[((seen != codes) & (seen >= 0))[waiting][:, linked].any(axis=1)]
        for link in self.links:  # a gap that only followed from another is filled like any other
            codes[:, link.target] = np.where(
                self.columns[link.target].filled()[codes[:, link.target]], codes[:, link.target], 0
            )
        return self._cells(scores, codes, 0)

    # Files

    def state(self) -> dict[str, Any]:
        columns = [
            vars(c) | {"class": type(c).__name__} | ({"map": vars(c.map)} if isinstance(c, Numbers) else {})
            for c in self.columns
        ]
        parts = {name: getattr(self.components, name) for name in ("own", "keep", "chances")}
        return {
            "columns": columns,
            "links": list(map(vars, self.links)),
            "mixture": self.components.mixture.state(),
            **parts,
        }

    @classmethod
    def restore(cls, state: dict[str, Any]) -> "TableModel":
        columns = []
        for fields in state["columns"]:
            fields |= {"map": QuantileMap(**fields["map"])} if "map" in fields else {}
            columns.append(
                {kind.__name__: kind for kind in (Column, Levels, Numbers)}[fields.pop("class")](**fields)
            )
        links, mixture = [Link(**fields) for fields in state["links"]], Mixture.restore(state["mixture"])
        model = cls(
            columns,
            links,
            Components(mixture, state["own"], state["keep"], state["chances"], layout_of(columns, links)[2]),
        )
        next(
            model.pieces([2], {}, "direct", "auto", np.random.default_rng(0))
        )  # fails if the parts do not fit
        return model


def _located(column: Numbers, x: Array) -> tuple[Array, Array]:
    """Each cell's score, and the log of the factor that turns a density of scores into one of cells.

    A span counts as its middle score times its width under a standard normal. A gap's score is NaN.
    """
    lower = column.map.bounds[0]
    negative = (x < lower) & (not column.declared)
    low, high, slope = column.span(np.where(negative, 2 * lower - x, x))
    scores, flip = between(low, high, 0.5), np.where(low > 0, -1.0, 1.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        mass = np.log(np.abs(ndtr(flip * high) - ndtr(flip * low))) + scores**2 / 2 + math.log(math.tau) / 2
        width = np.where(np.minimum(np.abs(low), np.abs(high)) < 8, mass, np.log(np.minimum(high - low, 1)))
        log_volumes = np.where(low < high, width, -np.inf if column.step else np.log(slope))
    log_volumes += negative * _AGAINST_HABIT - (
        math.log(column.step / 10**column.decimals) if column.decimals else 0
    )
    return np.where(np.isnan(x), np.nan, scores), np.where(np.isnan(x), 0, log_volumes)
