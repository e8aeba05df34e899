"""A column as plain arrays, whichever library or file it came from."""

import datetime
import decimal
import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kdesample._types import Array

LARGEST_INTEGER = 2**62  # so that the difference of any two fits in 64 bits

_DTYPES: list[tuple[Any, str]] = [
    (bool | np.bool_, "bool"),
    (datetime.timedelta | datetime.time | np.timedelta64, "m8[us]"),
    (numbers.Integral, "int64"),
    (numbers.Real | decimal.Decimal, "float64"),
    (datetime.datetime | np.datetime64, "M8[us]"),
    (datetime.date, "M8[D]"),
]


@dataclass(frozen=True)
class Cells:
    """`values` are numbers, booleans, datetime64 or timedelta64; or, for text, indices into `labels`.

    `storage` says how the column's own library kept it, in terms that a model file can hold.
    """

    name: Any
    values: Array
    missing: Array
    labels: Sequence[Any] | None = None
    storage: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_objects(cls, name: Any, objects: Sequence[Any]) -> "Cells":
        """Cells of whichever type the objects share; of text if they share none."""
        missing = np.fromiter(map(_is_gap, objects), bool, len(objects))
        present = [value for value, gap in zip(objects, missing, strict=True) if not gap]
        if (dtype := _shared_dtype(present)) is None:
            codes: dict[str, int] = {}
            values = np.zeros(len(missing), np.int64)
            values[~missing] = [codes.setdefault(str(value), len(codes)) for value in present]
            return cls(name, values, missing, list(codes))
        storage: dict[str, Any] = {}
        if isinstance(present[0], datetime.time):
            present, storage = list(map(_since_midnight, present)), {"clock": True}
        elif getattr(present[0], "tzinfo", None):
            present = [moment.astimezone(datetime.UTC).replace(tzinfo=None) for moment in present]
            storage = {"zone": "UTC"}
        values = np.zeros(len(missing), dtype)
        values[~missing] = present
        return cls(name, values, missing, storage=storage)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def present(self) -> Array:
        """The values that are not gaps."""
        return self.values[~self.missing]

    def take(self, rows: Array) -> "Cells":
        return replace(self, values=self.values[rows], missing=self.missing[rows])

    def stored(self, **storage: Any) -> "Cells":
        return replace(self, storage=self.storage | storage)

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
    values, labels = [part.values for part in parts], parts[0].labels
    if labels is not None and any(part.labels is not labels for part in parts):
        values, labels = [], []
        for part in parts:
            values.append(part.values + len(labels))
            labels += part.labels or ()
    missing = np.concatenate([part.missing for part in parts])
    return replace(parts[0], values=np.concatenate(values), missing=missing, labels=labels)


def _is_gap(value: Any) -> bool:
    """None, or what is not plainly equal to itself: NaN, NaT and pandas' NA."""
    return value is None or not ((same := value == value) is True or same is np.True_)


def _shared_dtype(objects: Sequence[Any]) -> str | None:
    types = set(map(type, objects))
    for base, dtype in _DTYPES:
        if types and all(issubclass(kind, base) for kind in types):
            return (
                None if dtype == "int64" and not -(2**63) <= min(objects) <= max(objects) < 2**63 else dtype
            )
    return None


def _since_midnight(clock: datetime.time) -> datetime.timedelta:
    return datetime.datetime.combine(datetime.date.min, clock, None) - datetime.datetime.min
