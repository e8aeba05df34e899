"""Rows that each have their own known cells: their densities, and draws of their other cells."""

import math
from collections.abc import Collection, Sequence

import numpy as np

from kdesample._base.progress import progress
from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.groups import people_of
from kdesample._tables.joint.choices import Choices
from kdesample._tables.joint.model import TableModel
from kdesample._tables.joint.particles import Goal, Particles, picked

_BATCH = 4_000_000  # cells of particles that are held at a time
_GROWTH = 8  # of the particles of a row that had too few
_MOST_PARTICLES = 20_000
_LEAST_BUDGET = 10_000_000  # cells of particles in each round for those rows


def log_densities(model: TableModel, table: Sequence[Cells]) -> tuple[Array, Array]:
    """Of each row, and which rows are impossible. In those, a level that was never seen is summed out."""
    rows, impossible = model.variables.read(table)
    total = Completion(model, rows, Goal.DENSITY, np.random.default_rng(0)).run()[1] - model.log_acceptance
    for j, v in model.variables.value_of.items():
        column = model.variables.columns[j]
        if column.is_numeric and column.decimals:
            total -= math.log(column.step / 10**column.decimals) * ~np.isnan(rows[v])
    for v, formula in model.rules.formulas.items():  # a total that pins down a continuous term has a density
        pinned = [k for k in formula.sources if model.variables.is_continuous(k) and formula.tolerance]
        if model.variables.is_continuous(v) and pinned:
            total -= math.log(2 * formula.tolerance) * (
                ~np.isnan(rows[v]) & np.isnan(rows[pinned]).any(axis=0)
            )
    return total, impossible


def imputed(
    model: TableModel, table: Sequence[Cells], columns: Collection[int], rng: np.random.Generator
) -> list[Cells]:
    """Each row with a draw in each gap of these columns that no rule requires. Only those are to be read."""
    rows = model.variables.read(table)[0]
    wanted = np.zeros(rows.shape[1], bool)
    for j, cells in enumerate(table):
        if j in columns:  # the gaps of the others stay, and so are known
            wanted |= cells.missing
            if j in model.variables.state_of:
                rows[model.variables.state_of[j], cells.missing] = np.nan
    variables = model.variables
    for g, group in enumerate(variables.groups):  # a person's constant cells are the same in all their rows
        people = people_of(table[group.key])
        own = variables.stages == g
        _share_known_cells(rows, own, people)
        firsts = np.unique(people, return_index=True)[1]
        lacking = np.any(
            [model.variables.unknown(v, rows[:, firsts]) for v in np.flatnonzero(own).tolist()], axis=0
        )
        if lacking.any():
            drawn = Completion(model, rows[:, firsts[lacking]], Goal.FILL, rng).run()[0]
            rows[np.ix_(own, firsts[lacking])] = drawn[own]
            _share_known_cells(rows, own, people)
    rows[:, wanted] = Completion(model, rows[:, wanted], Goal.FILL, rng).run()[0]
    return variables.cells(rows, 0)


def _share_known_cells(rows: Array, own: Array, people: Array) -> None:
    for v in np.flatnonzero(own):
        known = ~np.isnan(rows[v])
        values = np.full(people.max(initial=0) + 1, np.nan)
        values[people[known]] = rows[v, known]
        rows[v, ~known] = values[people[~known]]


class Completion:
    """Gives each row a few particles, and then more to the rows that need them most."""

    def __init__(
        self,
        model: TableModel,
        rows: Array,
        goal: Goal,
        rng: np.random.Generator,
        choices: Choices | None = None,
    ) -> None:
        self.choices = choices or {}
        self.model = model
        self.rows = rows
        self.goal = goal
        self.draws = goal != Goal.DENSITY
        self.rng = rng
        self.first = 32 if self.draws else 256  # particles; a density needs more than one draw does
        self.enough = 8 if self.draws else 500  # of them that are effective
        self.completed = np.empty_like(rows)
        self.log_densities = np.empty(rows.shape[1])
        self.effective = np.empty(rows.shape[1])

    def run(self) -> tuple[Array, Array]:
        """A draw of each row, and the log-density of its known cells."""
        uncertain, informed = self._unknowns()
        counts = np.where(informed, self.first, 1)
        width = max(len(self.rows), 1)
        budget = max(int(counts.sum()) // 2, _LEAST_BUDGET // width)
        waiting = np.arange(len(counts))
        with progress(counts.sum(), "drawing" if self.draws else "evaluating") as tick:
            while len(waiting):
                for count in np.unique(counts[waiting]).tolist():
                    same = waiting[counts[waiting] == count]
                    for batch in np.array_split(
                        same, min(len(same) * count * width // _BATCH + 1, len(same))
                    ):
                        self._estimate(batch, count)
                        tick(len(batch) * count)
                short = self.effective[waiting] < np.minimum(0.8 * counts[waiting], self.enough)
                may_grow = counts[waiting] * _GROWTH <= _MOST_PARTICLES
                if self.goal == Goal.DRAW:  # one row without a draw would fail them all
                    may_grow |= self.effective[waiting] == 0
                waiting = waiting[short & uncertain[waiting] & may_grow]
                waiting = waiting[np.argsort(self.effective[waiting], kind="stable")]
                counts[waiting] = np.maximum(counts[waiting] * _GROWTH, self.first)
                waiting = waiting[counts[waiting].cumsum() <= budget]
        return self.completed, self.log_densities

    def _unknowns(self) -> tuple[Array, Array]:
        """Which rows have an unknown cell, and which have one that changes the weight of their particles."""
        model = self.model
        uncertain = np.zeros(self.rows.shape[1], bool)
        informed = np.zeros_like(uncertain)
        shown = model.variables.visible(None)  # nothing depends on a counter
        for v in filter(shown.__getitem__, model.order):
            if v not in model.in_core:
                informed |= uncertain & (~np.isnan(self.rows[v]) | (v in self.choices))
            uncertain |= model.variables.unknown(v, self.rows)
        rejects = model.leniency or (model.log_acceptance and not self.draws)
        return uncertain, uncertain if rejects else informed

    def _estimate(self, batch: Array, count: int) -> None:
        model = self.model
        rng = self.rng if self.draws else np.random.default_rng(0)
        known = self.rows.take(batch, axis=1)
        if model.core:
            rows, log_core = model.core.complete(known, count, self.goal, rng)
        else:
            rows = np.repeat(known, count, axis=1)
            log_core = np.zeros(len(batch))
        particles = Particles.of(rows, count)
        model.sweep(particles, self._uniform(len(batch), count, rng), self.goal, self.choices)
        particles.log_weights[:] += np.log(model.chance_of_keeping(rows)).reshape(-1, count)
        shares, log_mean = particles.weights()
        picks = picked(shares, rng.random((len(batch), 1)))[:, 0]
        self.completed[:, batch] = rows[:, np.arange(len(batch)) * count + picks]
        self.log_densities[batch] = log_core + log_mean
        effective = np.minimum(particles.effective, 1 / np.square(shares).sum(axis=1))
        self.effective[batch] = np.where(particles.broken.all(axis=1), 0, effective)

    def _uniform(self, groups: int, count: int, rng: np.random.Generator) -> Array:
        """Stratified within each group. For densities all groups share them, so other rows do not matter."""
        steps = len(self.model.steps)
        strata = rng.permuted(np.tile(np.arange(count), (steps, 1)), axis=1)
        within = rng.random((steps, groups, 1)) if self.draws else np.full((steps, groups, 1), 0.5)
        return ((strata[:, None] + within) / count).reshape(steps, groups * count)
