"""How a column of text spelled its numbers, times or booleans, so that new ones can be spelled alike."""

import re
from dataclasses import dataclass

import numpy as np

from kdesample._base.types import Array


@dataclass(frozen=True)
class NumberSpelling:
    prefix: str
    suffix: str
    mark: str  # the decimal one
    places: int | None  # after it, if every number has as many

    def write(self, values: Array) -> list[str]:
        return [self.prefix + self._digits(value) + self.suffix for value in values.tolist()]

    def _digits(self, value: float) -> str:
        if self.places:
            digits = np.format_float_positional(float(value), min_digits=self.places)
        else:
            digits = str(value)
        return digits.replace(".", self.mark)


@dataclass(frozen=True)
class DateSpelling:
    format: str  # for strftime
    number_type: str | None = None  # if its digits were a number, and not text

    @property
    def is_digits(self) -> bool:
        return bool(re.fullmatch(r"(%[YymdHMS])+", self.format))

    @property
    def order(self) -> str | None:
        """Either "dmy" or "mdy", if it starts with the day and the month as numbers."""
        start = re.match(r"%([dm])\W%[dm]", self.format)
        return {"d": "dmy", "m": "mdy"}[start[1]] if start else None

    def write(self, values: Array) -> list[str]:
        if values.dtype.kind == "m":  # times of day
            values = values + np.datetime64(0, "us")
        return [moment.strftime(self.format) for moment in values.astype("M8[us]").tolist()]


@dataclass(frozen=True)
class DurationSpelling:
    unit: str  # the largest one: "days", as in 2 days 03:00:00; "hours", as in 51:00:00; or "minutes"

    def write(self, values: Array) -> list[str]:
        return list(map(self._text, values.astype("m8[us]").astype(np.int64).tolist()))

    def _text(self, microseconds: int) -> str:
        start = "-" if microseconds < 0 else ""
        if self.unit == "days":  # as in pandas, the days bear the sign and the rest is added to them
            days, microseconds = divmod(microseconds, 86_400 * 10**6)
            start = f"{days} days +" if days < 0 else f"{days} days "
        seconds, fraction = divmod(abs(microseconds), 10**6)
        minutes, seconds = divmod(seconds, 60)
        decimals = f"{fraction:06}".rstrip("0")
        if self.unit == "minutes":  # which only its decimals tell from hours and minutes
            return f"{start}{minutes}:{seconds:02}.{decimals or 0}"
        hours, minutes = divmod(minutes, 60)
        return f"{start}{hours:02}:{minutes:02}:{seconds:02}.{decimals}".removesuffix(".")


@dataclass(frozen=True)
class BooleanSpelling:
    false: str
    true: str

    def write(self, values: Array) -> list[str]:
        return [self.true if value else self.false for value in values.tolist()]


type Spelling = NumberSpelling | DateSpelling | DurationSpelling | BooleanSpelling
