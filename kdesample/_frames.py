"""pandas and Polars frames in and out, through narwhals, which is imported only when one arrives."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import narwhals

from kdesample._base import checks as check
from kdesample._base.types import Array, Data


def is_frame(data: Data) -> bool:
    return hasattr(type(data), "columns")


def _opened(data: Data, name: str) -> Any:
    frame = narwhals.from_native(data)
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError(f"{name} is a lazy frame; collect it first")
    return frame


class Header(NamedTuple):
    """The names of a table's columns, and the library that it came from. An array has neither."""

    width: int
    names: tuple[Any, ...] | None = None
    library: str | None = None

    @classmethod
    def read(cls, data: Data, name: str) -> tuple[Header, Array]:
        """The header, and the rows as checked floats."""
        if not is_frame(data):
            rows = check.points(data, name)
            return cls(rows.shape[1]), rows
        frame = _opened(data, name)
        header = cls(frame.shape[1], tuple(frame.columns), frame.implementation.value)
        return header, header.rows(data, name)

    def rows(self, data: Data, name: str = "x", infinite: bool = False) -> Array:
        """Checked floats. The columns of a frame, of one of its rows or of a dict are matched by name."""
        if not is_frame(data):
            if self.names and self._is_labelled(data):
                self.require(list(data.keys()), name)
                columns = np.broadcast_arrays(*(check.floats(data[column], name) for column in self.names))
                data = np.stack(columns, axis=-1)
            return check.points(data, name, self.width, self.names, infinite)
        frame = _opened(data, name)
        names = self.names or tuple(frame.columns)
        self.require(frame.columns, name)
        rows = np.empty((len(frame), len(names)))
        for k, column in enumerate(map(frame.get_column, names)):
            kind = column.dtype
            label = f"column {names[k]!r}"
            if kind == narwhals.Object:
                rows[:, k] = check.floats(column.to_numpy(), label)
            elif kind.is_numeric() or kind == narwhals.Boolean:
                rows[:, k] = column.cast(narwhals.Float64).to_numpy()
            else:
                raise ValueError(f"{label} holds {kind}, not numbers; ks.Synthesizer takes it")
        return check.points(rows, name, self.width, names, infinite)

    def _is_labelled(self, data: Data) -> bool:
        """A pandas Series may be a row, whose labels are column names, or a column, whose labels are not."""
        if not hasattr(data, "keys"):
            return False
        return isinstance(data, Mapping) or any(isinstance(c, str) and c in data for c in self.names or ())

    def require(self, present: Sequence[Any], name: str) -> None:
        if missing := [column for column in self.names or () if column not in present]:
            raise ValueError(f"{name} lacks the columns {missing}; it has {list(present)}")

    def positions(self, columns: Any) -> list[int]:
        """Columns given by name or number, as numbers."""
        listed = [columns] if np.isscalar(columns) else list(columns)
        names = self.names or ()
        for column in listed:
            if isinstance(column, str) and names and column not in names:
                raise ValueError(f"there is no column {column!r}; the columns are {list(names)}")
        return check.columns([names.index(c) if c in names else c for c in listed], self.width)

    def label(self, position: int) -> str:
        """A column, as a message names it."""
        return f"column {self.names[position]!r}" if self.names else f"column {position}"

    def intervals(self, pairs: Any, option: str) -> Array:
        """`bounds` or `periodic`, as each column's ends (d, 2). Those left out are infinite."""
        ends = np.tile([-np.inf, np.inf], (self.width, 1))
        if pairs is not None and not isinstance(pairs, Mapping):
            raise TypeError(f"{option} must be a dict such as {{0: (0, 1)}}, with a pair for each column")
        if pairs:
            for position, pair in zip(self.positions(pairs), pairs.values(), strict=True):
                ends[position] = check.interval(pair, option, self.label(position))
        return ends

    def reselected(self, pairs: Mapping[Any, Any] | None, kept: list[int]) -> dict[Any, Any] | None:
        """`bounds` or `periodic` for a table of only the kept columns."""
        if not pairs:
            return None
        by_position = dict(zip(self.positions(pairs), pairs.values(), strict=True))
        keys = self.select(kept).names or range(len(kept))
        return {key: by_position[k] for key, k in zip(keys, kept, strict=True) if k in by_position} or None

    def select(self, positions: Sequence[int]) -> Header:
        return Header(len(positions), self.names and tuple(self.names[k] for k in positions), self.library)

    def wrap(self, rows: Array) -> Data:
        """Rows as the kind of table that was read."""
        return rows if self.names is None else self.frame(dict(zip(self.names, rows.T, strict=True)))

    def frame(self, columns: Mapping[Any, Any]) -> Data:
        return narwhals.from_dict(columns, backend=self.library).to_native()  # type: ignore[arg-type]
