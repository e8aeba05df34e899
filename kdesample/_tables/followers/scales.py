"""What a follower models in place of a number: the number itself, or how it stands to earlier ones."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.columns.calendar import Calendar
from kdesample._tables.columns.variables import Role, Variables
from kdesample._tables.rules.rule_set import RuleSet

_CLOSE = 0.2  # a difference is worth trying if its spread is under this share of the number's own


class Ruler(NamedTuple):
    """Each row's own measure of a position. It has none where its width is NaN."""

    origin: Array
    width: Array
    calendar: Calendar | None

    def measure(self, x: Array) -> Array:
        return ((self.calendar.stretch(x) if self.calendar else x) - self.origin) / self.width

    def position(self, measured: Array) -> Array:
        x = self.origin + measured * self.width
        return self.calendar.unstretch(x) if self.calendar else x

    def take(self, which: Array) -> Ruler:
        return Ruler(self.origin[which], self.width[which], self.calendar)


class Scale(NamedTuple):
    """With `start` alone, a difference. With `stop` alone, a ratio. With both, a share of the way between."""

    start: int | None = None
    stop: int | None = None
    stretched: bool = False  # whether time is measured by the column's calendar

    @property
    def sources(self) -> list[int]:
        return [v for v in (self.start, self.stop) if v is not None]

    def applies(self, v: int, variables: Variables, rows: Array) -> Array:
        """Which rows have what it needs."""
        if not self.sources:
            return np.ones(rows.shape[1], bool)
        return ~np.isnan(self.ruler(v, variables, rows).width)

    def ruler(self, v: int, variables: Variables, rows: Array) -> Ruler:
        column = variables.column(v)
        calendar = column.calendar if self.stretched else None
        if not self.sources:
            return Ruler(np.zeros(rows.shape[1]), np.ones(rows.shape[1]), calendar)

        def position_of(other: int | None) -> Array:
            amounts = np.zeros(rows.shape[1]) if other is None else variables.amounts(other, rows[other])
            x = column.from_amounts(amounts)
            x = x.round(3) if column.step else x
            return calendar.stretch(x) if calendar else x

        origin = position_of(self.start)
        width = origin * 0 + 1 if self.stop is None else position_of(self.stop) - origin
        return Ruler(origin, np.where(width > 0, width, np.nan), calendar)


def candidate_scales(v: int, earlier: Collection[int], rules: RuleSet, rows: Array) -> list[Scale]:
    """The plain scale first, and then those from the nearest numbers that bound this one or move with it."""
    variables = rules.variables
    if variables[v].role != Role.NUMBER:
        return [Scale()]
    column = variables.column(v)
    stretched = column.stretches
    scales = [Scale(stretched=stretched)]
    if column.period:
        return scales
    others, close = _by_closeness(v, earlier, variables, rows)
    lower = [k for k in others if (k, v) in rules.orders]
    upper = [k for k in others if (v, k) in rules.orders]
    bases = list(dict.fromkeys(close + lower[:1] + upper[:1]))
    for base in bases:
        scales += [Scale(base), Scale(base, stretched=True)] if stretched else [Scale(base)]
    if lower and upper:
        scales.append(Scale(lower[0], upper[0]))
    if column.kind != "date" and not (variables.amounts(v, rows[v]) < 0).any():
        scales += [Scale(stop=base) for base in (upper or bases)[:1]]
    return scales


def _by_closeness(
    v: int, others: Collection[int], variables: Variables, rows: Array
) -> tuple[list[int], list[int]]:
    """Numbers of the same kind, by the spread of their difference from this one; and the first, if close."""
    own = variables.amounts(v, rows[v])
    others = [k for k in others if _comparable(variables, v, k)]
    differences = np.array([own - variables.amounts(k, rows[k]) for k in others]).reshape(
        len(others), len(own)
    )
    spreads = dict(zip(others, _spreads(differences).tolist(), strict=True))
    ranked = sorted((k for k in others if spreads[k] < np.inf), key=spreads.__getitem__)
    return ranked, [k for k in ranked[:1] if spreads[k] < _CLOSE * _spreads(own[None])[0]]


def _comparable(variables: Variables, v: int, other: int) -> bool:
    if variables[other].role != Role.NUMBER or variables.column(other).period:
        return False
    return len({c.kind if c.is_temporal else None for c in map(variables.column, (v, other))}) == 1


def _spreads(x: Array) -> Array:
    """The mean size of a step along each row of `x`, which is in random order; infinite if few are known."""
    steps = np.abs(np.diff(x))
    counts = (steps == steps).sum(axis=1)
    return np.where(counts >= 10, np.fmax(steps, 0).sum(axis=1) / counts.clip(1), np.inf)
