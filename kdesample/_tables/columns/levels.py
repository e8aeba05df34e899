"""Columns of a few distinct values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.column import UNKNOWN, UNSEEN, Column

OTHER = "(other)"  # the level that stands for all the labels that must not come back


@dataclass(frozen=True)
class Levels(Column):
    """A gap is the last level."""

    values: Array
    labels: Sequence[str] | None

    @property
    def unseen(self) -> int:
        """The code of a value that is none of the levels. An empty column may have had a lone date."""
        if self.labels is not None and OTHER in self.labels:
            return self.labels.index(OTHER)
        return UNSEEN if len(self.values) else UNKNOWN

    @property
    def kind(self) -> str:
        if len(self.values) <= 1:
            return "constant"
        return "boolean" if self.values.dtype == bool else "categorical"

    def describe(self) -> str:
        words = f"categorical, {len(self.values)} levels" if self.kind == "categorical" else self.kind
        return words + (f", with private labels as {OTHER}" if self.unseen >= 0 else "")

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
            distinct = np.arange(len(cells.labels))
            which = cells.values
        found = _keys(Cells(self.name, distinct, np.zeros(len(distinct), bool), cells.labels))
        if self.labels is not None:  # a column that mixes numbers with words holds them as text
            found = list(map(str, found))
        levels = _keys(self.cells(np.arange(len(self.values)), None, 0))
        known = {key: code for code, key in enumerate(levels)}
        unseen = self.unseen
        codes = np.array([known.get(key, unseen) for key in found], np.int64)
        return np.where(cells.missing, super().codes(cells), codes[which])

    def require_givable(self, cells: Cells) -> None:
        super().require_givable(cells)
        codes = self.codes(cells)
        doubtful = cells.take(np.flatnonzero((codes < 0) | (codes == self.unseen))).objects()
        if unseen := [value for value in doubtful if value != OTHER or self.unseen < 0]:
            levels = [repr(level) for level in self.cells(np.arange(self.n_codes), None, 0).objects()]
            listed = ", ".join(levels if len(levels) <= 12 else [*levels[:12], "..."])
            raise ValueError(f"column {self.name!r} never has {unseen[0]!r}; it has {listed}")

    def cells(self, codes: Array, positions: Array | None, start: int) -> Cells:
        values = np.append(self.values, np.zeros(1, self.values.dtype))[codes]
        return Cells(self.name, values, self._missing(codes), self.labels, self.source)


def _keys(cells: Cells) -> list[Any]:
    """Cells as objects that compare equal whatever the unit of time."""
    kind = cells.values.dtype.kind
    return (cells.values.astype(f"{kind}8[us]") if kind in "mM" else cells.objects()).tolist()
