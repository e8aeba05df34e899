"""Columns of a few distinct values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.column import UNKNOWN, UNSEEN, Column


@dataclass(frozen=True)
class Levels(Column):
    """A gap is the last level."""

    values: Array
    labels: Sequence[str] | None
    unseen: ClassVar[int] = UNSEEN  # the code of a value that is none of the levels

    @property
    def kind(self) -> str:
        if len(self.values) <= 1:
            return "constant"
        return "boolean" if self.values.dtype == bool else "categorical"

    def describe(self) -> str:
        return f"categorical, {len(self.values)} levels" if self.kind == "categorical" else self.kind

    def parsed(self, cells: Cells) -> Cells:
        return super().parsed(cells) if self.labels is None else cells

    @property
    def n_codes(self) -> int:
        return len(self.values) + self.gaps

    def codes(self, cells: Cells) -> Array:
        if cells.missing.all():
            return super().codes(cells)
        if cells.labels is None:
            distinct, which = np.unique(cells.values, return_inverse=True)
        else:
            distinct, which = np.arange(len(cells.labels)), cells.values
        found = _keys(Cells(self.name, distinct, np.zeros(len(distinct), bool), cells.labels))
        levels = _keys(self.cells(np.arange(len(self.values)), None, 0))
        known = {key: code for code, key in enumerate(levels)}
        unseen = self.unseen if known else UNKNOWN  # an empty column may have had a lone date
        codes = np.array([known.get(key, unseen) for key in found], np.int64)
        return np.where(cells.missing, super().codes(cells), codes[which])

    def require_givable(self, cell: Cells) -> None:
        super().require_givable(cell)
        if self.codes(cell)[0] < 0:
            levels = [repr(level) for level in self.cells(np.arange(self.n_codes), None, 0).objects()]
            listed = ", ".join(levels if len(levels) <= 12 else [*levels[:12], "..."])
            raise ValueError(f"column {self.name!r} never has {cell.objects()[0]!r}; it has {listed}")

    def cells(self, codes: Array, positions: Array | None, start: int) -> Cells:
        values = np.append(self.values, np.zeros(1, self.values.dtype))[codes]
        return Cells(self.name, values, self._missing(codes), self.labels, self.source)


class Pseudonyms(Levels):
    """Levels under made-up labels. A real label says nothing, as the model does not hold it."""

    replaced = True
    unseen = UNKNOWN

    @property
    def kind(self) -> str:
        return "pseudonym"

    def describe(self) -> str:
        return f"names or ids: replaced by {len(self.values)} placeholders"


def _keys(cells: Cells) -> list[Any]:
    """Cells as objects that compare equal whatever the unit of time."""
    kind = cells.values.dtype.kind
    return (cells.values.astype(f"{kind}8[us]") if kind in "mM" else cells.objects()).tolist()
