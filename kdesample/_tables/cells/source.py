"""The type that a column had in its own library or file, in terms that a model file can hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kdesample._base.types import Array
from kdesample._tables.cells.spelling import DateSpelling, Spelling


@dataclass(frozen=True)
class Categories:
    """What a category type lists."""

    levels: Sequence[str] | Array
    ordered: bool
    # From pandas' `cut`: the left ends, the right ends, and the side that is closed.
    intervals: tuple[Array, Array, str] | None = None

    @property
    def is_scale(self) -> bool:
        """Whether its levels were laid down beforehand, and so say nothing of anyone."""
        return self.ordered or self.intervals is not None


@dataclass(frozen=True)
class SourceType:
    dtype: str | None = None  # as its library names it; None leaves the type to suit the values
    arguments: tuple[Any, ...] = ()  # whatever else its type needs, such as a decimal's precision and scale
    categories: Categories | None = None
    zone: str | None = None  # the values are in UTC, and are to be shown in this zone
    clock: bool = False  # whether durations stand for times of day
    spelling: Spelling | None = None  # if the values were read from text
    unnamed: bool = False  # whether its file had no header
    nullable: bool = False  # whether it has gaps, even if the cells at hand do not

    @property
    def is_category(self) -> bool:
        return (self.dtype or "").lower() in ("category", "categorical", "enum", "interval")

    @property
    def has_digit_dates(self) -> bool:
        return isinstance(self.spelling, DateSpelling) and self.spelling.is_digits

    @property
    def decimal(self) -> tuple[int | None, int] | None:
        """The precision and the scale, if it is a decimal type."""
        return (self.arguments[0], self.arguments[1]) if self.dtype == "Decimal" else None
