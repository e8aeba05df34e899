"""New rows, with some cells given or none: a pool of weighted particles, each used at most once."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from kdesample._base.types import Array, Eps
from kdesample._base.weights import resampled
from kdesample._calculus import log_sum
from kdesample._samplers import generate
from kdesample._tables.drawing.conditions import Condition
from kdesample._tables.joint.model import TableModel
from kdesample._tables.joint.particles import Goal, Particles
from kdesample._tables.rules.allowed import Allowed, Interval

_GROUP = 1000  # particles that are resampled together
_ROUND = 4_000_000  # cells in one round of particles
_TRIES = 2000  # particles for each row that is wanted
_LEAST_BUDGET = 40_000_000  # cells, however few rows are wanted
_EXCESS = 0.005  # the share of the law that may be lost by using each particle only once


class _Pool(NamedTuple):
    """The candidates of highest priority, which is weight over a uniform number, and sums over all."""

    rows: Array
    log_weights: Array
    priorities: Array
    log_total: float = -np.inf
    log_squares: float = -np.inf

    def joined(self, rows: Array, log_weights: Array, size: int, rng: np.random.Generator) -> _Pool:
        if not len(log_weights):
            return self
        log_total = float(np.logaddexp(self.log_total, log_sum(log_weights)))
        log_squares = float(np.logaddexp(self.log_squares, log_sum(2 * log_weights)))
        priorities = np.r_[self.priorities, log_weights + rng.standard_exponential(len(log_weights))]
        rows = np.hstack([self.rows, rows]) if len(self.priorities) else rows
        log_weights = np.r_[self.log_weights, log_weights]
        if len(priorities) > size:
            kept = np.sort(np.argpartition(-priorities, size)[:size])
            return _Pool(rows.take(kept, axis=1), log_weights[kept], priorities[kept], log_total, log_squares)
        return _Pool(rows, log_weights, priorities, log_total, log_squares)

    @property
    def effective(self) -> float:
        return float(np.exp(2 * self.log_total - self.log_squares)) if len(self.priorities) else 0.0

    def suffices(self, size: int) -> bool:
        """Whether no candidate deserves to be more than one of that many rows."""
        excess = (np.exp(self.log_weights - self.log_total) - 1 / size).clip(0).sum()
        return len(self.priorities) == size and excess <= _EXCESS


class RowDrawer:
    """Draws rows that all meet one condition."""

    def __init__(self, model: TableModel, condition: Condition, rng: np.random.Generator) -> None:
        self.model = model
        self.condition = condition
        self.rng = rng
        self.row = condition.rows
        known = ~np.isnan(self.row[:, 0])
        self.own_chance = model.chance_of_keeping(self.row)  # which the given cells cost every row alike
        self.core = None
        if model.core:
            self.core = model.core.given(
                {v: self._allowed(v, known) for v in model.in_core}, condition.choices, rng
            )
            if self.core is None:
                raise self.condition.too_rare()
        # Only a given cell that comes after an unknown one tells particles apart.
        self.weighted = any(
            (known[v] or v in condition.choices) and not known[model.order[:i]].all()
            for i, v in enumerate(model.order)
            if v not in model.in_core
        )

    def _allowed(self, v: int, known: Array) -> Allowed:
        if not known[v]:
            return self.model.allowed_ahead(v, self.row, known)
        if count := self.model.variables[v].n_levels:
            return np.arange(count) == self.row[v, :, None]
        return Interval(self.row[v], self.row[v])

    def rows(self, size: int, method: str, eps: Eps) -> Array:
        width = max(len(self.row), 1)
        budget = max(_TRIES * size, _LEAST_BUDGET // width)
        needed = 100 if self.weighted else 0  # effective candidates, before their weights can be trusted
        pool = _Pool(self.row[:, :0], np.zeros(0), np.zeros(0))
        drawn = 0
        more = max(size, 4 * _GROUP * self.weighted)
        while size and not (pool.suffices(size) and pool.effective >= needed):
            if drawn >= _ROUND // width and pool.effective * budget / drawn < max(size / 2, 10):
                raise self.condition.too_rare()
            if drawn >= budget:
                return self._with_repeats(pool, size)
            pool = pool.joined(*self.candidates(more, "direct" if drawn else method, eps), size, self.rng)
            drawn += more
            lacking = 1.0 if self.weighted else 1.1 * (size + 1) / (pool.effective + 1) - 1
            more = int(np.clip(lacking * drawn, 100, _ROUND // width))
        return pool.rows

    def _with_repeats(self, pool: _Pool, size: int) -> Array:
        """The last resort. A light candidate that was kept stands for the light ones that were not."""
        threshold = pool.priorities.min() if len(pool.priorities) == size else -np.inf
        weights = np.exp(np.maximum(pool.log_weights, threshold) - pool.log_total)
        return pool.rows[:, self.rng.permutation(resampled(weights, size, self.rng))]

    def candidates(self, size: int, method: str, eps: Eps) -> tuple[Array, Array]:
        """Of about `size` particles, those that keep the rules and share no ancestor, with log weights."""
        count = _GROUP if self.weighted else 1
        size = -(-size // count) * count
        particles = Particles.of(np.repeat(self.row, size, axis=1), count)
        d = self.core.mixture.d + 1 if self.core else 0  # the noise that `transport` takes
        steps = len(self.model.steps)
        noise = None
        if method != "direct" and d + steps:
            noise = generate.noise(size, d + steps, method, self.rng)
        if self.core:
            core_noise = None if noise is None else noise[:, :d].copy()
            self.core.draw(particles.rows, core_noise, method, eps, self.rng)
        uniform = self.rng.random((steps, size)) if noise is None else ndtr(noise[:, d:].T.copy())
        self.model.sweep(particles, uniform, Goal.DRAW, self.condition.choices)
        keep = ~particles.broken.ravel()
        if self.model.leniency:
            keep &= self.rng.random(size) < self.model.chance_of_keeping(particles.rows) / self.own_chance
        kept = np.flatnonzero(keep)
        log_weights = particles.log_weights.ravel()[kept]
        if count > 1:
            families = kept // count * count + particles.ancestors.ravel()[kept]
            chosen, log_weights = _one_of_each(families, log_weights, self.rng)
            kept = kept[chosen]
        return particles.rows if len(kept) == size else particles.rows.take(kept, axis=1), log_weights


def _one_of_each(families: Array, log_weights: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    """From each run of a family, a member chosen by weight; and the log of the family's whole weight."""
    if not len(families):
        return families, log_weights
    starts = np.flatnonzero(np.r_[True, families[1:] != families[:-1]])
    races = log_weights + rng.gumbel(size=len(families))
    winning = np.repeat(np.maximum.reduceat(races, starts), np.diff(starts, append=len(families)))
    winners = np.flatnonzero(races == winning)
    return winners[np.searchsorted(winners, starts)], np.logaddexp.reduceat(log_weights, starts)
