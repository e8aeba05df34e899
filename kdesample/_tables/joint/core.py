"""The columns that are modelled together, as a mixture over their normal scores and their codes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from kdesample._base.types import Array, Eps
from kdesample._mixture import Mixture
from kdesample._samplers import generate
from kdesample._tables.columns.numbers import Numbers
from kdesample._tables.columns.quantiles import QuantileMap, between
from kdesample._tables.columns.variables import Role, Variables
from kdesample._tables.joint.choices import Choices, Within
from kdesample._tables.joint.components import Components, Spans, component_of
from kdesample._tables.joint.particles import Goal
from kdesample._tables.rules.allowed import Allowed, Interval, both, indices

LOG_AGAINST_RULE = math.log(1e-6)  # the factor on the density of a row for each rule or limit that it breaks


def core_variables(variables: Variables, numeric: Sequence[int], coded: Sequence[int]) -> list[int]:
    codes = [v for v in variables.with_role(Role.STATE, Role.LEVEL) if variables[v].column in coded]
    return codes + [variables.value_of[j] for j in numeric]


@dataclass(frozen=True)
class Core:
    """Without a numeric column, the components have one score that stands for nothing."""

    variables: Variables
    maps: Mapping[int, QuantileMap]  # by column, for those that have a score
    coded: Sequence[int]  # the columns that have a code
    components: Components

    @property
    def members(self) -> list[int]:
        return core_variables(self.variables, list(self.maps), self.coded)

    def _write(self, scores: Array, codes: Array, rows: Array) -> None:
        """Set what `rows` lack."""
        variables = self.variables
        drawn = np.full(rows.shape, np.nan)
        for j, own in zip(self.coded, codes.T, strict=True):
            variables.set_codes(j, own, drawn)
        for (j, quantiles), own in zip(self.maps.items(), scores.T, strict=False):
            x = variables.columns[j].snapped(quantiles.to_values(own))
            if j in self.coded:  # it may be a gap, or one of its sentinels
                x = np.where(codes[:, self.coded.index(j)] > 0, np.nan, x)
            drawn[variables.value_of[j]] = x
        np.copyto(rows, drawn, where=np.isnan(rows))

    # Rows that each have their own cells

    def complete(self, known: Array, count: int, goal: Goal, rng: np.random.Generator) -> tuple[Array, Array]:
        """`count` copies of each row with its unknown cells drawn, and the log-density of its known ones."""
        m = known.shape[1]
        d = self.components.mixture.d
        scores = np.full((m, d), np.nan)
        log_density = np.zeros(m)
        for i, (j, quantiles) in enumerate(self.maps.items()):
            x = known[self.variables.value_of[j]]
            scores[:, i], log_volumes = _located(
                self.variables.columns[j], quantiles, x, 0.5 if goal == Goal.DENSITY else rng.random(m)
            )
            log_density += log_volumes
        codes = np.array([self.variables.codes(j, known) for j in self.coded], np.int64).reshape(-1, m).T
        partial = np.isnan(scores).any(axis=1) | (codes < 0).any(axis=1)
        if goal != Goal.DENSITY:  # only a row with a cell to draw needs the sum
            partial = np.any([self.variables.unknown(v, known) for v in self.members], axis=0)
        elif not partial.all():
            log_density[~partial] += self.components.log_density(scores[~partial], codes[~partial])
        rows = np.repeat(known, count, axis=1)
        if partial.any():
            size = int(partial.sum())
            own = 1 if goal == Goal.DENSITY else size
            uniform = np.broadcast_to((np.arange(count) + rng.random((own, 1))) / count, (size, count)).copy()
            noise = np.broadcast_to(rng.standard_normal((own, count, d)), (size, count, d)).copy()
            log_partial, picks = self.components.completed(scores[partial], codes[partial], uniform, noise)
            log_density[partial] += log_partial
            filled = None
            if goal == Goal.FILL:
                filled = self._end_to_end([self.variables.columns[j].filled() for j in self.coded])
            drawn = self.components.draw_codes(picks.ravel(), rng, filled)
            seen = np.repeat(codes[partial], count, axis=0)
            copies = np.repeat(partial, count)
            completed = rows[:, copies]
            self._write(noise.reshape(-1, d), np.where(seen < 0, drawn, seen), completed)
            rows[:, copies] = completed
        return rows, log_density

    @staticmethod
    def _end_to_end(masks: Sequence[Array]) -> Array:
        return np.concatenate([np.ones(0, bool), *masks])

    # Rows that all have the same cells

    def given(
        self, allowed: Mapping[int, Allowed], choices: Choices, rng: np.random.Generator
    ) -> GivenCore | None:
        """`allowed` is for one row, and for each of `members`. None if that leaves nothing."""
        masks = [self._allowed_codes(j, allowed, choices) for j in self.coded]
        spans = {}
        chosen = {}
        for i, j in enumerate(self.maps):
            v = self.variables.value_of[j]
            may_be_absent = j in self.coded and masks[self.coded.index(j)][1:].any()
            choice = choices.get(v)
            ranges = both(allowed[v], Interval(*choice) if isinstance(choice, Within) else None)
            if isinstance(ranges, Interval) and not may_be_absent:
                spans[i] = self._spans(j, ranges)
                if isinstance(choice, Within):
                    chosen[v] = choice
        if not all(mask.any() for mask in masks) or not all(len(own.low) for own in spans.values()):
            return None
        spans = {i: own for i, own in spans.items() if np.isfinite([own.low, own.high]).any()}
        levels = self._end_to_end(masks)
        return GivenCore(self, levels, spans, chosen, *self.components.conditioned(levels, spans, rng))

    def _spans(self, j: int, ranges: Interval) -> Spans:
        """Those of the ranges that are within the map's reach."""
        low = np.fmax(ranges.low, -np.inf)
        high = np.fmin(ranges.high, np.inf)
        is_real = low <= high
        if self.variables.columns[j].step:
            low = np.ceil(low) - 0.5
            high = np.floor(high) + 0.5
            is_real = low < high
        low, high, slope = self.maps[j].span(low[is_real], high[is_real])
        kept = (low <= np.minimum(high, 30)) & (high >= -30)
        density = slope * np.exp(-np.square(low) / 2) / math.sqrt(math.tau)
        mass = np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low))
        chances = np.fmax(np.where(low < high, mass, density), 1e-300)[kept]
        return Spans(low[kept], high[kept], chances / chances.sum())

    def _allowed_codes(self, j: int, allowed: Mapping[int, Allowed], choices: Choices) -> Array:
        mask = np.ones(self.variables.columns[j].n_codes, bool)
        rows = np.full((len(self.variables), len(mask)), np.nan)
        self.variables.set_codes(j, np.arange(len(mask)), rows)
        for v in core_variables(self.variables, [], [j]):
            if isinstance(levels := allowed[v], np.ndarray):
                mask &= np.r_[levels[0], True][indices(rows[v])]
            if v in choices:
                mask &= ~choices[v].excludes(rows[v])
        return mask


class GivenCore(NamedTuple):
    core: Core
    levels: Array  # those that are allowed
    spans: Mapping[int, Spans]  # for each score that is restricted
    chosen: Mapping[int, Within]  # the user's ranges among those, by variable
    mixture: Mixture  # of the others
    picks: Array  # the original of each of its components
    values: Array  # and their known scores

    def draw(self, rows: Array, noise: Array | None, method: str, eps: Eps, rng: np.random.Generator) -> None:
        """Set the core's unknown cells. Once a sampler has moved `noise`, components are drawn given it."""
        size = rows.shape[1]
        if noise is None:
            points, which = self.mixture.draw(size, rng)
        else:
            points = generate.transport(self.mixture, noise, method, eps, rng)
            needed = self.core.coded or self.spans
            which = component_of(self.mixture, points, rng) if needed else np.zeros(size, np.int64)
        known = list(self.spans)
        scores = np.empty((size, self.core.components.mixture.d))
        free = np.setdiff1d(np.arange(scores.shape[1]), known)
        scores[:, free] = points[:, : len(free)]
        scores[:, known] = self.values[which]
        components = self.core.components
        for i, spans in self.spans.items():
            components.redraw(scores, self.picks[which], i, spans, rng)
        self.core._write(scores, components.draw_codes(self.picks[which], rng, self.levels), rows)
        for v, within in self.chosen.items():  # which they can have left only by rounding
            rows[v] = within.nearest(rows[v])


def _located(column: Numbers, quantiles: QuantileMap, x: Array, within: Array | float) -> tuple[Array, Array]:
    """Each cell's score, and the log of the factor that turns a density of scores into one of cells.

    A span counts as one of its scores, `within` it, times its width under a standard normal. A cell beyond
    the bounds counts as its mirror image, and a gap's score is NaN.
    """
    mirrored = 2 * np.clip(x, *quantiles.bounds) - x
    low, high, slope = quantiles.span(mirrored - column.half, mirrored + column.half)
    scores = between(low, high, within)
    flip = np.where(low > 0, -1.0, 1.0)
    with np.errstate(divide="ignore", invalid="ignore"):
        mass = np.log(np.abs(ndtr(flip * high) - ndtr(flip * low))) + scores**2 / 2 + math.log(math.tau) / 2
        width = np.where(np.minimum(np.abs(low), np.abs(high)) < 8, mass, np.log(np.minimum(high - low, 1)))
        log_volumes = np.where(low < high, width, np.log(slope))
    lost = ~np.isnan(x) & ~(np.isfinite(log_volumes) & np.isfinite(scores))
    log_volumes[lost] = LOG_AGAINST_RULE + column.log_vague(x[lost])
    return np.where(lost | np.isnan(x), np.nan, scores), np.where(np.isnan(x), 0, log_volumes)
