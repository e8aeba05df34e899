"""The classes of a table's rows, for adding rows to the smaller ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Data
from kdesample._tables.cells.cells import Cells, joined
from kdesample._tables.cells.filling import filled_with
from kdesample._tables.cells.from_native import from_numpy
from kdesample._tables.cells.table import Table


@dataclass(frozen=True)
class Classes:
    cells: Cells
    firsts: Array  # (classes,): a row of each
    shortfalls: Array  # (classes,): how many rows each has under the largest

    @classmethod
    def of(cls, y: Data, table: Table) -> Classes:
        labels = np.asarray(y)
        labels = labels[:, 0] if labels.shape[1:] == (1,) else labels
        numbers = check.groups(labels, len(table), "y")
        if labels.dtype.kind == "f" and (labels % 1).any():
            raise ValueError("y must hold classes, but it is continuous")
        name: Any = getattr(y, "name", None) or "y"
        if table.library == "numpy":
            name = len(table.columns)
        while name in table.names:
            name = f"{name}_"
        _, firsts, counts = np.unique(numbers, return_index=True, return_counts=True)
        return cls(from_numpy(name, labels), firsts, counts.max(initial=0) - counts)

    def beside(self, table: Table) -> Table:
        """The table with the classes as its last column."""
        return Table([*table.columns, self.cells], table.library)

    def lacking(self) -> list[tuple[Any, int]]:
        """Each smaller class, and how many rows it needs."""
        labels = self.cells.take(self.firsts).objects()
        return [(label, size) for label, size in zip(labels, self.shortfalls.tolist(), strict=True) if size]

    def extended(self, y: Data) -> Data:
        """The user's labels, followed by those of the new rows."""
        rows = np.r_[np.arange(len(self.cells)), np.repeat(self.firsts, self.shortfalls)]
        if hasattr(y, "iloc"):
            return y.iloc[rows].reset_index(drop=True)
        return [y[row] for row in rows] if isinstance(y, list | tuple) else y[rows]


def extended(table: Table, pieces: Sequence[Sequence[Cells]]) -> Data:
    """The table's own rows followed by new ones, in its own types if they can hold those."""
    n = len(table)
    columns = list(table.columns)
    for j, parts in enumerate(zip(*pieces, strict=True)):
        new = joined(parts)
        found = columns[j].take(np.r_[np.arange(n), np.zeros(len(new), np.int64)])
        drawn = new.take(np.r_[np.zeros(n, np.int64), np.arange(len(new))])
        columns[j] = filled_with(found, replace(found, missing=np.arange(len(found)) >= n), drawn)
    return Table(columns, table.library).to_native()
