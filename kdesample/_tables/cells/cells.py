"""A column as plain arrays, whichever library or file it came from."""

import datetime
import decimal
import numbers
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.source import SourceType

LARGEST_INTEGER = 2**62  # so that the difference of any two fits in 64 bits

_DTYPES: list[tuple[Any, str]] = [
    (bool | np.bool_, "bool"),
    (datetime.timedelta | datetime.time | np.timedelta64, "m8[us]"),
    (numbers.Integral, "int64"),
    (numbers.Real | decimal.Decimal, "float64"),
    (datetime.date | np.datetime64, "M8[us]"),
]


@dataclass(frozen=True)
class Cells:
    """`values` are numbers, booleans, datetime64 or timedelta64; or, for text, indices into `labels`."""

    name: Any
    values: Array
    missing: Array
    labels: Sequence[Any] | None = None
    source: SourceType = field(default_factory=SourceType)

    @classmethod
    def of_objects(cls, name: Any, objects: Sequence[Any]) -> Cells:
        """Cells of whichever type the objects share; of text if they share none."""
        if set(map(type, objects)) == {str}:  # the usual case, in which each label need be looked at once
            places = {label: code for code, label in enumerate(dict.fromkeys(objects))}
            values = np.fromiter(map(places.__getitem__, objects), np.int64, len(objects))
            return cls(name, values, np.zeros(len(values), bool), list(places))
        _refuse_collections(name, objects)
        missing = np.fromiter(map(is_gap, objects), bool, len(objects))
        present = [value for value, gap in zip(objects, missing, strict=True) if not gap]
        dtype = _shared_dtype(present)
        if dtype is None:
            codes: dict[str, int] = {}
            values = np.zeros(len(missing), np.int64)
            values[~missing] = [codes.setdefault(str(value), len(codes)) for value in present]
            return cls(name, values, missing, list(codes))
        source = SourceType()
        if dtype.endswith("[us]"):
            present, dtype, source = _plain_times(name, present, dtype)
        values = np.zeros(len(missing), dtype)
        values[~missing] = present
        return cls(name, values, missing, source=source)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def present(self) -> Array:
        """The values that are not gaps."""
        return self.values[~self.missing]

    def take(self, rows: Array) -> Cells:
        return replace(self, values=self.values[rows], missing=self.missing[rows])

    def with_source(self, **changes: Any) -> Cells:
        return replace(self, source=replace(self.source, **changes))

    def untyped(self) -> Cells:
        """Cells that will be written in whichever type suits their values."""
        return replace(self, source=SourceType(zone=self.source.zone, clock=self.source.clock))

    def spelled(self) -> Cells:
        """Cells that were read from text, as text again."""
        if self.source.spelling is None or self.labels is not None:
            return self
        distinct, which = np.unique(self.values, return_inverse=True)
        source = replace(self.source, zone=None, clock=False, spelling=None)
        labels = self.source.spelling.write(distinct)
        if number_type := getattr(self.source.spelling, "number_type", None):
            digits = np.array(labels, np.int64).astype(number_type)
            return Cells(self.name, digits[which], self.missing, None, source)
        return Cells(self.name, which, self.missing, labels, source)

    def stored(self) -> Cells:
        """For a file that has types: spelled only if they came from a typed column of text or digits."""
        is_typed = self.source.dtype or getattr(self.source.spelling, "number_type", None)
        return self.spelled() if is_typed else self

    def objects(self) -> Array:
        """The cells as Python objects, with None for a gap."""
        if self.labels is not None:
            return np.fromiter([*self.labels, None], object)[np.where(self.missing, -1, self.values)]
        # NumPy would turn nanoseconds into integers.
        objects = self.values.astype(self.values.dtype.str.replace("[ns]", "[us]")).astype(object)
        objects[self.missing] = None
        return objects


def joined(parts: Sequence[Cells]) -> Cells:
    """Pieces of one column, end to end."""
    values = [part.values for part in parts]
    labels = parts[0].labels
    if labels is not None and any(part.labels is not labels for part in parts):
        values = []
        labels = []
        for part in parts:
            values.append(part.values + len(labels))
            labels += part.labels or ()
    missing = np.concatenate([part.missing for part in parts])
    return replace(parts[0], values=np.concatenate(values), missing=missing, labels=labels)


def _refuse_collections(name: Any, objects: Sequence[Any]) -> None:
    for kind in dict.fromkeys(map(type, objects)):
        if issubclass(kind, Collection) and not issubclass(kind, str | type(np.ma.masked)):
            raise TypeError(
                f"each cell of the argument must be a string, a number or a date, but column {name!r} "
                f"has a {kind.__name__}; leave it out"
            )


def is_gap(value: Any) -> bool:
    """None, or what is not plainly equal to itself: NaN, NaT and pandas' NA."""
    if value is None:
        return True
    same = value == value
    return same is not True and same is not np.True_


def _shared_dtype(objects: Sequence[Any]) -> str | None:
    types = set(map(type, objects))
    if types == {datetime.date}:
        return "M8[D]"
    for base, dtype in _DTYPES:
        if types and all(issubclass(kind, base) for kind in types):
            overflows = dtype == "int64" and not -(2**63) <= min(objects) <= max(objects) < 2**63
            return None if overflows else dtype
    return None


def _plain_times(name: Any, times: list[Any], dtype: str) -> tuple[list[Any], str, SourceType]:
    """Moments, durations or times of day as NumPy can hold them; their dtype; and what they were."""
    clock = _all_or_none(
        name, [isinstance(time, datetime.time) for time in times], "times of day and durations"
    )
    if clock:
        return list(map(_since_midnight, times)), dtype, SourceType(clock=True)
    has_zone = [getattr(time, "tzinfo", None) is not None for time in times]
    zoned = _all_or_none(name, has_zone, "times with a zone and without one")
    source = SourceType(zone="UTC" if zoned else None)
    if any(map(_has_nanoseconds, times)):
        exact = [np.asarray(getattr(time, "asm8", time)) for time in times]  # pandas' are in UTC
        return exact, dtype.replace("us", "ns"), source
    if zoned:
        times = [time.astimezone(datetime.UTC).replace(tzinfo=None) for time in times]
    return times, dtype, source


def _all_or_none(name: Any, flags: list[bool], mixture: str) -> bool:
    if any(flags) != all(flags):
        raise ValueError(f"column {name!r} mixes {mixture}; convert it to one kind")
    return flags[0]


def _has_nanoseconds(value: Any) -> bool:
    exact = getattr(value, "asm8", value)  # pandas' name for NumPy's own
    if not isinstance(exact, np.datetime64 | np.timedelta64):
        return False
    return bool(exact != exact.astype(f"{exact.dtype.kind}8[us]"))


def _since_midnight(clock: datetime.time) -> datetime.timedelta:
    return datetime.datetime.combine(datetime.date.min, clock, None) - datetime.datetime.min
