"""pandas and Polars frames in and out, through narwhals, which is imported only when one arrives."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from kdesample import _checks as check
from kdesample._types import Array, Data


def is_frame(data: Data) -> bool:
    return hasattr(data, "columns")


class Header(NamedTuple):
    """The names of a table's columns, and the library that it came from. An array has neither."""

    width: int
    names: tuple[Any, ...] | None = None
    library: str | None = None

    @classmethod
    def read(cls, data: Data, name: str) -> tuple["Header", Array]:
        """The header, and the rows as checked floats."""
        if not is_frame(data):
            rows = check.points(data, name)
            return cls(rows.shape[1]), rows
        import narwhals

        frame = narwhals.from_native(data, eager_only=True)
        header = cls(frame.shape[1], tuple(frame.columns), frame.implementation.value)
        return header, header.rows(data, name)

    @classmethod
    def restore(cls, saved: Sequence[Any]) -> "Header":
        width, names, library = saved
        return cls(
            width, names and tuple(tuple(name) if isinstance(name, list) else name for name in names), library
        )

    def rows(self, data: Data, name: str = "x", infinite: bool = False) -> Array:
        """Checked floats, with a frame's columns matched by name."""
        if not is_frame(data):
            return check.points(data, name, self.width, self.names, infinite)
        import narwhals

        frame = narwhals.from_native(data, eager_only=True)
        names = self.names or tuple(frame.columns)
        self.require(frame.columns, name)
        rows = np.empty((len(frame), len(names)))
        for k, column in enumerate(map(frame.get_column, names)):
            if not (column.dtype.is_numeric() or column.dtype in (narwhals.Boolean, narwhals.Object)):
                raise ValueError(
                    f"column {names[k]!r} holds {column.dtype}, not numbers; ks.Synthesizer takes it"
                )
            rows[:, k] = column.cast(narwhals.Float64).to_numpy()
        return check.points(rows, name, self.width, names, infinite)

    def require(self, present: Sequence[Any], name: str) -> None:
        if missing := [column for column in self.names or () if column not in present]:
            raise ValueError(f"{name} lacks the columns {missing}; it has {list(present)}")

    def positions(self, columns: Any) -> list[int]:
        """Columns given by name or number, as numbers."""
        listed, names = [columns] if np.isscalar(columns) else list(columns), self.names or ()
        for column in listed:
            if isinstance(column, str) and names and column not in names:
                raise ValueError(f"there is no column {column!r}; the columns are {list(names)}")
        return check.columns([names.index(c) if c in names else c for c in listed], self.width)

    def select(self, positions: Sequence[int]) -> "Header":
        return Header(len(positions), self.names and tuple(self.names[k] for k in positions), self.library)

    def wrap(self, rows: Array) -> Data:
        """Rows as the kind of table that was read."""
        return rows if self.names is None else self.frame(dict(zip(self.names, rows.T, strict=True)))

    def frame(self, columns: Mapping[Any, Any]) -> Data:
        import narwhals

        return narwhals.from_dict(columns, backend=self.library).to_native()  # type: ignore[arg-type]
