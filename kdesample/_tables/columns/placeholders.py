"""Columns whose cells are not modelled, but replaced."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.column import Column


@dataclass(frozen=True)
class Placeholders(Column):
    first: int | None  # they count from here; with None they are text
    replaced = True

    @property
    def kind(self) -> str:
        return "placeholder"

    def describe(self) -> str:
        return "names, ids or free text: replaced by placeholders"

    def parsed(self, cells: Cells) -> Cells:
        return cells

    def cells(self, codes: Array, positions: Array | None, start: int) -> Cells:
        made = placeholders(self.name, self.first, start, len(codes))
        return replace(made, missing=self._missing(codes), source=self.source)

    def require_givable(self, cell: Cells) -> None:
        raise ValueError(f"column {self.name!r} is replaced by placeholders, so it cannot be given")


def placeholders(name: Any, first: int | None, start: int, count: int) -> Cells:
    numbers = np.arange(count)
    none = np.zeros(count, bool)
    if first is not None:
        return Cells(name, first + start + numbers, none)
    return Cells(name, numbers, none, [f"{name}_{start + i}" for i in range(1, count + 1)])
