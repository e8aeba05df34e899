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


def tick_of(dtype: Any) -> Array:
    """The unit of a type of dates or durations, as a duration."""
    return np.array(1, f"m8[{np.datetime_data(dtype)[0]}]")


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
        distinct, which = np.unique(cells.values, return_inverse=True)
        found = Cells(self.name, distinct, np.zeros(len(distinct), bool), cells.labels)
        known = {
            key: code for code, key in enumerate(_keys(self.cells(None, np.arange(len(self.values)), 0)))
        }
        unseen = UNKNOWN if self.kind == "pseudonym" else UNSEEN
        codes = (
            np.array([known.get(key, unseen) for key in _keys(found)], np.int64)[which]
            if not cells.missing.all()
            else 0
        )
        return np.where(cells.missing, super().codes(cells), codes)

    def cells(self, scores: Array | None, codes: Array, start: int) -> Cells:
        values = np.append(self.values, np.zeros(1, self.values.dtype))[codes]
        return Cells(self.name, values, self._missing(codes), self.labels, self.storage)


def _keys(cells: Cells) -> list[Any]:
    """Cells as objects that compare equal whatever the unit of time."""
    kind = cells.values.dtype.kind
    return (cells.values.astype(f"{kind}8[us]") if kind in "mM" else cells.objects()).tolist()


@dataclass(frozen=True, kw_only=True)
class Numbers(Column):
    """A column of numbers or times. Its map works on positions: `(value * 10**decimals - origin) / step`."""

    dtype: str
    origin: int = 0
    step: int = 0  # zero if the values are not rounded
    decimals: int = 0
    period: tuple[float, float, float] | None = None  # positions: the circle's start and length, and its cut
    declared: bool = False  # whether the user gave the bounds
    map: QuantileMap

    def positions(self, cells: Cells) -> Array:
        """NaN for a gap."""
        kind, own = cells.values.dtype.kind, np.dtype(self.dtype)
        if cells.missing.all():
            return np.full(len(cells), np.nan)
        if cells.labels is not None or (kind if kind in "mM" else "") != (
            own.kind if own.kind in "mM" else ""
        ):
            row = int(np.argmin(cells.missing))
            raise ValueError(
                f"column {self.name!r} is {self.kind}, but row {row} has {cells.objects()[row]!r}"
            )
        if np.isinf(cells.values).any():
            raise ValueError(f"column {self.name!r} has infinity at row {np.argmax(np.isinf(cells.values))}")
        if kind in "mM":
            x = (cells.values - np.array(self.origin).astype(own)) / tick_of(own)
        elif kind in "iu" and own.kind in "iu":
            x = (cells.values.astype(np.int64) - self.origin).astype(float)
        else:
            x = cells.values.astype(float) * 10.0**self.decimals - self.origin
        x = np.where(cells.missing, np.nan, x / (self.step or 1))
        return self.unwrapped(
            np.round(x, 3) if self.step and own != np.float32 else np.rint(x) if self.step else x
        )

    def unwrapped(self, x: Array) -> Array:
        return x if self.period is None else (x - self.period[2]) % self.period[1] + self.period[2]

    def span(self, x: Array) -> Span:
        half = 0.5 if self.step else 0.0
        (low, slope), high = self.map.to_scores(x - half), self.map.to_scores(x + half, "right")[0]
        return Span(np.where(np.isnan(x), -np.inf, low), np.where(np.isnan(x), np.inf, high), slope)

    def given_span(self, cell: Cells) -> tuple[Array, Array]:
        low, high, _ = self.span(self.positions(cell))
        whole = np.dtype(self.dtype).kind not in "iu" or cell.values[0] % 1 == 0
        if (
            not whole
            or not (low < high if self.step else np.isfinite(low) | (low < high))
            or low > 30
            or high < -30
        ):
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
            x = x.astype(np.int64) * self.step + self.origin
        elif self.step:
            x = (x * self.step + self.origin) / 10.0**self.decimals
        return Cells(self.name, x.astype(dtype), self._missing(codes), None, self.storage)
