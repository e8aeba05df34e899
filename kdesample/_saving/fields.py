"""Read saved fields, checking each one's type, shape and range. Compiled code trusts what passes."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from kdesample._base.types import Array


class Fields:
    """One saved record. In a shape, None stands for any length."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        self._saved = saved

    def require(self, holds: Any, name: str, what: str) -> None:
        if not holds:
            raise ValueError(f"its field {name!r} must {what}")

    def has(self, name: str) -> bool:
        return self.raw(name) is not None

    def raw(self, name: str) -> Any:
        """A value that nothing computes with, or that its user checks."""
        self.require(name in self._saved, name, "be there")
        return self._saved[name]

    def record(self, name: str) -> Fields:
        return Fields(self.raw(name))

    def records(self, name: str) -> Iterator[Fields]:
        return map(Fields, self.raw(name))

    def flag(self, name: str) -> bool:
        self.require(isinstance(self.raw(name), bool | np.bool_), name, "be true or false")
        return bool(self.raw(name))

    def number(self, name: str, kind: type = float, least: float = -np.inf, most: float = np.inf) -> Any:
        value = self.raw(name)
        self.require(kind(value) == value and least <= value <= most, name, f"be from {least} to {most}")
        return kind(value)

    def index(self, name: str, below: int) -> int:
        return self.number(name, int, 0, below - 1)

    def text(self, name: str, options: Collection[str] | None = None) -> str:
        value = self.raw(name)
        self.require(isinstance(value, str), name, "be text")
        self.require(options is None or value in options, name, f"be one of {options}")
        return value

    def texts(self, name: str) -> list[str]:
        values = self.raw(name)
        self.require(isinstance(values, list) and all(isinstance(v, str) for v in values), name, "list text")
        return values

    def array(self, name: str, kinds: str, *shape: int | None) -> Array:
        """`kinds` are NumPy's letters for the types that it may have."""
        array = self.raw(name)
        is_of_kind = isinstance(array, np.ndarray) and array.dtype.kind in kinds
        self.require(is_of_kind, name, f"be of kind {kinds!r}")
        fits = all(wanted in (None, found) for wanted, found in zip(shape, array.shape, strict=False))
        self.require(array.ndim == len(shape) and fits, name, f"have shape {shape}")
        return np.require(array, array.dtype.newbyteorder("="), ["C", "W"])

    def floats(self, name: str, *shape: int | None, least: float = -1e300, most: float = 1e300) -> Array:
        array = self.array(name, "f", *shape).astype(np.float64, copy=False)
        self.require(((least <= array) & (array <= most)).all(), name, f"be from {least} to {most}")
        return array

    def rising(self, name: str, length: int | None, limit: float = 1e300) -> Array:
        """Floats that never fall."""
        array = self.floats(name, length, least=-limit, most=limit)
        self.require((array[1:] >= array[:-1]).all(), name, "never fall")
        return array

    def indices(self, name: str, *shape: int | None, below: int | Array, least: int = 0) -> Array:
        array = self.array(name, "i", *shape).astype(np.int64, copy=False)
        self.require(((least <= array) & (array < below)).all(), name, "be within range")
        return array

    def offsets(self, name: str, parts: int, total: int) -> Array:
        """Where each of some parts starts, and the last one ends. No part is empty."""
        array = self.indices(name, parts + 1, below=total + 1)
        self.require(array[0] == 0 and array[-1] == total and (np.diff(array) > 0).all(), name, "add up")
        return array


def tupled(value: Any) -> Any:
    """JSON gives a tuple back as a list."""
    return tuple(map(tupled, value)) if isinstance(value, list) else value
