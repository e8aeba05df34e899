"""Columns of numbers, dates or times."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.calendar import Calendar
from kdesample._tables.columns.column import Column

DAY = np.timedelta64(1, "D")


@dataclass(frozen=True, kw_only=True)
class Numbers(Column):
    """Models work on positions, `(ticks - origin) / step`, and rules on amounts.

    A number's ticks are `value * 10**decimals`, and a time's are its count of `unit`. A number's amount is
    itself, and a time's is in days. The code of an ordinary cell is 0, and the sentinels' codes follow.
    """

    is_numeric = True
    dtype: str
    origin: int = 0
    step: int = 0  # zero if the values are not rounded
    decimals: int = 0
    monthly: bool = False  # whether every date is the first of a month, or every date the last
    month_ends: bool = False
    bounds: tuple[float, float] = (-np.inf, np.inf)  # positions; a point of a grid owns half a step each way
    declared: tuple[bool, bool] = (False, False)  # whether the user gave each bound
    period: tuple[float, float, float] | None = None  # positions: the circle's start and length, and its cut
    sentinels: tuple[float, ...] = ()  # the positions of values that stand for "unknown"
    calendar: Calendar | None = None

    @property
    def kind(self) -> str:
        if self.is_temporal:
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
        if self.stretches:
            words.append("with a weekly rhythm")
        if any(self.declared):
            words.append("periodic" if self.period else "bounded")
        for amount in self.amounts(np.array(self.sentinels)):
            shown = np.datetime64(math.floor(amount), "D") if self.is_temporal else f"{amount:g}"
            words.append(f"{shown} as a code")
        return ", ".join(words)

    @property
    def unit(self) -> np.dtype[Any]:
        return np.dtype("M8[M]" if self.monthly else self.dtype)

    @property
    def is_temporal(self) -> bool:
        return self.unit.kind in "mM"

    @property
    def stretches(self) -> bool:
        """Whether some parts of the week have more rows than others."""
        return self.calendar is not None and self.calendar.stretches

    @property
    def half(self) -> float:
        """How far a cell reaches each way from its position."""
        return 0.5 if self.step else 0.0

    @property
    def n_codes(self) -> int:
        return 1 + len(self.sentinels) + self.gaps

    def codes(self, cells: Cells) -> Array:
        codes = super().codes(cells)
        for code, sentinel in enumerate(self.sentinels, 1):
            codes[self.positions(cells) == sentinel] = code
        return codes

    def filled(self) -> Array:
        return np.arange(self.n_codes) == 0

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
        return self._cut_open(x)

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

    def impossible(self, cells: Cells, x: Array) -> Array:
        """Which cells, at the positions `x`, break the user's bounds or are fractions among integers."""
        lower, upper = self.bounds
        impossible = ((x < lower) & self.declared[0]) | ((x > upper) & self.declared[1])
        if self.unit.kind in "iu" and cells.values.dtype.kind == "f":
            impossible |= (cells.values % 1 != 0) & ~cells.missing
        return impossible

    def require_givable(self, cells: Cells) -> None:
        super().require_givable(cells)
        x = self.positions(cells)
        is_never = (self.codes(cells) == 0) & (self.never_has(x) | self.impossible(cells, x))
        if is_never.any():
            value = cells.objects()[np.argmax(is_never)]
            raise ValueError(f"column {self.name!r} cannot have {value}: the model never gives that value")

    def never_has(self, x: Array) -> Array:
        """Which positions are beyond the bounds, or in a part of the week that has no rows."""
        outside = (x < self.bounds[0]) | (x > self.bounds[1])
        return outside | ~self.calendar.allows(x) if self.calendar and self.stretches else outside

    def log_vague(self, x: Array) -> Array:
        """A log-density that is flat within the bounds, and falls slowly beyond them."""
        lower, upper = self.bounds
        if np.isinf(upper - lower):
            return -2 * np.log1p(np.abs(x))
        return -np.log(upper - lower) - 2 * np.log1p(np.abs(x - np.clip(x, lower, upper)) / (upper - lower))

    def snapped(self, x: Array) -> Array:
        """The nearest positions that a cell can have."""
        lower, upper = self.bounds
        return np.clip(np.rint(x), np.ceil(lower), np.floor(upper)) if self.step else np.clip(x, lower, upper)

    def amounts(self, x: Array) -> Array:
        ticks = self._wrapped(x) * (self.step or 1) + self.origin
        if self.monthly:
            return _between_months(ticks + self.month_ends, to_days=True) - self.month_ends
        return ticks / self.ticks_per_amount

    def from_amounts(self, amounts: Array) -> Array:
        """Positions, which need not be whole."""
        ticks = amounts * self.ticks_per_amount
        if self.monthly:
            ticks = _between_months(amounts + self.month_ends, to_days=False) - self.month_ends
        return self._cut_open((ticks - self.origin) / (self.step or 1))

    @property
    def ticks_per_amount(self) -> float:
        if self.monthly:
            return 12 / 365.25
        if self.is_temporal:
            return float(DAY / np.array(1, f"m8[{np.datetime_data(self.unit)[0]}]"))
        return 10.0**self.decimals

    def _cut_open(self, x: Array) -> Array:
        if self.period is None:
            return x
        _, length, cut = self.period
        return (x - cut) % length + cut

    def _wrapped(self, x: Array) -> Array:
        if self.period is None:
            return x
        start, length, _ = self.period
        return (x - start) % length + start

    def cells(self, codes: Array, positions: Array | None, start: int) -> Cells:
        assert positions is not None
        x = self._wrapped(np.nan_to_num(positions))
        for code, sentinel in enumerate(self.sentinels, 1):
            x[codes == code] = sentinel
        dtype = np.dtype(self.dtype)
        if dtype.kind != "f":
            x = (x.astype(np.int64) * self.step + self.origin).astype(self.unit)
            x = (x + np.timedelta64(1, "M")).astype(dtype) - DAY if self.month_ends else x
        elif self.step:
            x = (x * self.step + self.origin) / 10.0**self.decimals
        return Cells(self.name, x.astype(dtype), self._missing(codes), None, self.source)


def _between_months(x: Array, to_days: bool) -> Array:
    """Months since 1970 as days since then, or the reverse, and linear within a month."""
    finite = np.isfinite(x)
    whole = np.floor(np.where(finite, x, 0).clip(-1e7, 1e7)).astype(np.int64)
    month = whole.astype("M8[M]" if to_days else "M8[D]").astype("M8[M]")
    first = month.astype("M8[D]").astype(np.int64)
    following = (month + np.timedelta64(1, "M")).astype("M8[D]").astype(np.int64)
    if to_days:
        return first + (x - whole) * (following - first)
    return month.astype(np.int64) + (x - first) / (following - first)
