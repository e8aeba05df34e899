"""A whole table, wherever it came from."""

import importlib.util
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from kdesample._base.types import Data
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.from_native import place_of, read_cells
from kdesample._tables.cells.to_native import write_cells

LIBRARIES = ("numpy", "pandas", "polars")


@dataclass(frozen=True, repr=False)
class Table:
    """Rows in plain arrays, which need no table library. `to_native` gives them as a frame or an array."""

    columns: Sequence[Cells]
    library: str | None = None  # one of LIBRARIES; None for a file, whose text has been parsed already

    @classmethod
    def of(cls, data: Data, only: Sequence[Any] | None = None) -> Table:
        """From a frame, an array or a `Table`. Of a frame, `only` names the columns to read."""
        if isinstance(data, Table):
            if only is None:
                return data
            return cls([data.columns[place_of(name, data.names)] for name in only], data.library)
        library, columns = read_cells(data, only)
        return cls(columns, library)

    @property
    def names(self) -> list[Any]:
        return [cells.name for cells in self.columns]

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows and the columns {self.names}>"

    def to_native(self) -> Data:
        """The kind of table that was fitted. For a file, a pandas frame, or an array without pandas."""
        if self.library is not None:
            return write_cells(self.library, [cells.spelled() for cells in self.columns])
        library = "pandas" if importlib.util.find_spec("pandas") else "numpy"
        return write_cells(library, [cells.untyped() for cells in self.columns])
