"""Columns of numbers, dates or times."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.column import Column
from kdesample._tables.columns.quantiles import QuantileMap


class Span(NamedTuple):
    """The scores that give each cell: an interval, or a point and the map's slope. Everything, for a gap."""

    low: Array
    high: Array
    slope: Array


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
    def kind(self) -> str:
        if self.unit.kind in "mM":
            return "date" if self.unit.kind == "M" else "time"
        if not self.step:
            return "continuous"
        return "rounded" if self.decimals else "integer"

    def describe(self) -> str:
        words = [f"rounded to {self.step / 10**self.decimals:g}" if self.decimals else self.kind]
        if self.kind == "integer" and self.step > 1:
            words.append(f"in steps of {self.step}")
        if self.monthly:
            words.append("monthly")
        if self.declared:
            words.append("periodic" if self.period else "bounded")
        return ", ".join(words)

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
        if self.source.zone not in (None, "UTC") and not cells.source.zone:
            raise ValueError(f"column {self.name!r} is in {self.source.zone}, so its times need a time zone")

    def fractional(self, cells: Cells) -> Array:
        """Which cells have a fraction that a column of integers cannot hold."""
        if self.unit.kind in "iu" and cells.values.dtype.kind == "f":
            return (cells.values % 1 != 0) & ~cells.missing
        return np.zeros(len(cells), bool)

    def span(self, x: Array) -> Span:
        half = 0.5 if self.step else 0.0
        low, slope = self.map.to_scores(x - half)
        high = self.map.to_scores(x + half, "right")[0]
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
        x = self.map.to_values(scores)
        lower, upper = self.map.bounds
        return np.clip(np.rint(x), np.ceil(lower), np.floor(upper)) if self.step else np.clip(x, lower, upper)

    def cells(self, scores: Array | None, codes: Array, start: int) -> Cells:
        assert scores is not None
        x = self.to_positions(scores)
        dtype = np.dtype(self.dtype)
        if self.period is not None:
            x = (x - self.period[0]) % self.period[1] + self.period[0]
        if dtype.kind != "f":
            x = (x.astype(np.int64) * self.step + self.origin).astype(self.unit)
        elif self.step:
            x = (x * self.step + self.origin) / 10.0**self.decimals
        return Cells(self.name, x.astype(dtype), self._missing(codes), None, self.source)
