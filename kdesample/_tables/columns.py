"""The three ways to model a column: as numbers, as levels, or not at all.

Every column has an integer code for each cell, and one of numbers has a normal score too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from kdesample._tables.cells import Cells
from kdesample._tables.quantiles import QuantileMap
from kdesample._types import Array

UNKNOWN, UNSEEN = -1, -2  # codes for a cell that says nothing, and for one that the model cannot produce


class Span(NamedTuple):
    """The scores that give each cell: an interval, or a point and the map's slope. Everything, for a gap."""

    low: Array
    high: Array
    slope: Array


@dataclass(frozen=True)
class Column:
    """A column whose cells are replaced by placeholders. Its code says only whether there is a gap."""

    name: Any
    kind: str
    storage: dict[str, Any]
    gaps: bool
    first: int | None = None  # placeholders count from here; with None they are text

    @property
    def n_codes(self) -> int:
        return 1 + self.gaps

    def codes(self, cells: Cells) -> Array:
        return np.where(cells.missing, self.n_codes - 1 if self.gaps else UNKNOWN, 0)

    def cells(self, scores: Array | None, codes: Array, start: int) -> Cells:
        """`start` is how many rows came before these."""
        made = placeholders(self.name, self.first, start, len(codes))
        return replace(made, missing=self._missing(codes), storage=self.storage)

    def given_code(self, cell: Cells) -> int:
        """The code of a cell that new rows are to have."""
        if self.kind == "placeholder":
            raise ValueError(f"column {self.name!r} is replaced by placeholders, so it cannot be given")
        if (code := self.codes(cell)[0]) < 0:
            levels = () if cell.missing[0] else self.cells(None, np.arange(self.n_codes), 0).objects()[:12]
            has = f"it has {', '.join(map(repr, levels))}" if len(levels) else "it has no gaps"
            raise ValueError(
                f"column {self.name!r} never has {cell.objects()[0]!r}; {has}{', ...' * (self.n_codes > 12)}"
            )
        return int(code)

    def filled(self) -> Array:
        """For each code, whether it is not a gap."""
        return ~self._missing(np.arange(self.n_codes)) | (self.n_codes == 1)

    def _missing(self, codes: Array) -> Array:
        return (codes == self.n_codes - 1) & self.gaps


def placeholders(name: Any, first: int | None, start: int, count: int) -> Cells:
    numbers, none = np.arange(count), np.zeros(count, bool)
    if first is not None:
        return Cells(name, first + start + numbers, none)
    return Cells(name, numbers, none, [f"{name}_{start + i}" for i in range(1, count + 1)])


@dataclass(frozen=True, kw_only=True)
class Levels(Column):
    """A column of a few distinct values. A gap is the last level."""

    values: Array
    labels: Sequence[str] | None

    @property
    def n_codes(self) -> int:
        return len(self.values) + self.gaps

    def codes(self, cells: Cells) -> Array:
        if cells.missing.all():
            return super().codes(cells)
        distinct, which = np.unique(cells.values, return_inverse=True)
        found = _keys(Cells(self.name, distinct, np.zeros(len(distinct), bool), cells.labels))
        levels = _keys(self.cells(None, np.arange(len(self.values)), 0))
        known = {key: code for code, key in enumerate(levels)}
        unseen = UNKNOWN if self.kind == "pseudonym" else UNSEEN
        codes = np.array([known.get(key, unseen) for key in found], np.int64)
        return np.where(cells.missing, super().codes(cells), codes[which])

    def cells(self, scores: Array | None, codes: Array, start: int) -> Cells:
        values = np.append(self.values, np.zeros(1, self.values.dtype))[codes]
        return Cells(self.name, values, self._missing(codes), self.labels, self.storage)


def _keys(cells: Cells) -> list[Any]:
    """Cells as objects that compare equal whatever the unit of time."""
    kind = cells.values.dtype.kind
    return (cells.values.astype(f"{kind}8[us]") if kind in "mM" else cells.objects()).tolist()


@dataclass(frozen=True, kw_only=True)
class Numbers(Column):
    """A column of numbers or times. Its map works on positions: `(ticks - origin) / step`.

    A number's ticks are `value * 10**decimals`, and a time's are its count of `unit`.
    """

    dtype: str
    origin: int = 0
    step: int = 0  # zero if the values are not rounded
    decimals: int = 0
    monthly: bool = False  # whether every date is the first of a month
    period: tuple[float, float, float] | None = None  # positions: the circle's start and length, and its cut
    declared: bool = False  # whether the user gave the bounds
    map: QuantileMap

    @property
    def unit(self) -> np.dtype[Any]:
        return np.dtype("M8[M]" if self.monthly else self.dtype)

    def positions(self, cells: Cells) -> Array:
        """NaN for a gap."""
        if cells.missing.all():
            return np.full(len(cells), np.nan)
        self._check(cells)
        values = cells.values.astype(self.unit) if self.monthly else cells.values
        if values.dtype.kind in "mM":
            tick = np.array(1, f"m8[{np.datetime_data(self.unit)[0]}]")
            x = (values - np.array(self.origin).astype(self.unit)) / tick
        elif values.dtype.kind in "iu" and self.unit.kind in "iu":
            x = (values.astype(np.int64) - self.origin).astype(float)
        else:
            x = values.astype(float) * 10.0**self.decimals - self.origin
        x = np.where(cells.missing, np.nan, x / (self.step or 1))
        if self.step:  # undo the error of decimals in binary
            x = np.round(x, 0 if self.unit == np.float32 else 3)
        if self.period is None:
            return x
        _, length, cut = self.period
        return (x - cut) % length + cut

    def _check(self, cells: Cells) -> None:
        kinds = {cells.values.dtype.kind, self.unit.kind}
        if cells.labels is not None or (len(kinds) > 1 and kinds & {"m", "M"}):
            row = int(np.argmin(cells.missing))
            raise ValueError(
                f"column {self.name!r} is {self.kind}, but row {row} has {cells.objects()[row]!r}"
            )
        if (infinite := np.isinf(cells.values)).any():
            raise ValueError(f"column {self.name!r} has infinity at row {np.argmax(infinite)}")
        if self.storage.get("zone", "UTC") != "UTC" and "zone" not in cells.storage:
            raise ValueError(
                f"column {self.name!r} is in {self.storage['zone']}, so its times need a time zone"
            )

    def fractional(self, cells: Cells) -> Array:
        """Which cells have a fraction that a column of integers cannot hold."""
        if self.unit.kind in "iu" and cells.values.dtype.kind == "f":
            return (cells.values % 1 != 0) & ~cells.missing
        return np.zeros(len(cells), bool)

    def span(self, x: Array) -> Span:
        half = 0.5 if self.step else 0.0
        (low, slope), high = self.map.to_scores(x - half), self.map.to_scores(x + half, "right")[0]
        return Span(np.where(np.isnan(x), -np.inf, low), np.where(np.isnan(x), np.inf, high), slope)

    def given_span(self, cell: Cells) -> tuple[Array, Array]:
        low, high, _ = self.span(self.positions(cell))
        exact = not self.step and low == high
        if self.fractional(cell) or not (low < high or exact) or low > 30 or high < -30:
            raise ValueError(
                f"column {self.name!r} cannot have {cell.objects()[0]}: the model never gives that value"
            )
        return low, high

    def to_positions(self, scores: Array) -> Array:
        x, (lower, upper) = self.map.to_values(scores), self.map.bounds
        return np.clip(np.rint(x), np.ceil(lower), np.floor(upper)) if self.step else np.clip(x, lower, upper)

    def cells(self, scores: Array | None, codes: Array, start: int) -> Cells:
        assert scores is not None
        x, dtype = self.to_positions(scores), np.dtype(self.dtype)
        if self.period is not None:
            x = (x - self.period[0]) % self.period[1] + self.period[0]
        if dtype.kind != "f":
            x = (x.astype(np.int64) * self.step + self.origin).astype(self.unit)
        elif self.step:
            x = (x * self.step + self.origin) / 10.0**self.decimals
        return Cells(self.name, x.astype(dtype), self._missing(codes), None, self.storage)
