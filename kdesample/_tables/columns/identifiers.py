"""Columns whose cells identify someone, and so are made up anew."""

from dataclasses import dataclass

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.column import Column
from kdesample._tables.identities.replacements import Replacement


@dataclass(frozen=True)
class Replaced(Column):
    """Only where its gaps are is modelled."""

    replaced = True

    @property
    def kind(self) -> str:
        return "placeholder"

    def parsed(self, cells: Cells) -> Cells:
        return cells

    def require_givable(self, cells: Cells) -> None:
        raise ValueError(f"column {self.name!r} is replaced by placeholders, so it cannot be given")


@dataclass(frozen=True)
class Identifiers(Replaced):
    """The code of a made-up cell is 0, and those of the fillers follow."""

    replacement: Replacement
    fillers: tuple[str, ...]  # labels such as "unknown", which stand for no one
    repeats: bool  # whether one of them can have several rows

    @property
    def kind(self) -> str:
        return "pseudonym" if self.repeats else "placeholder"

    def describe(self) -> str:
        return f"{self.replacement.form.value}, replaced"

    @property
    def n_codes(self) -> int:
        return 1 + len(self.fillers) + self.gaps

    def codes(self, cells: Cells) -> Array:
        codes = super().codes(cells)
        if self.fillers and cells.labels is not None:
            by_label = np.array(
                [self.fillers.index(x) + 1 if x in self.fillers else 0 for x in [*cells.labels, None]]
            )
            return np.where(cells.missing, codes, by_label[np.where(cells.missing, -1, cells.values)])
        return codes

    def cells(self, codes: Array, positions: Array | None, start: int) -> Cells:
        """With nothing made up yet."""
        return self.filled_with(codes, ["0"], np.zeros(len(codes), np.int64))

    def filled_with(self, codes: Array, made: list[str], which: Array) -> Cells:
        """`which` is each row's place in `made`."""
        missing = self._missing(codes)
        if self.replacement.dtype is not None:
            numbers = np.array(list(map(int, made)), self.replacement.dtype)
            return Cells(self.name, numbers[which], missing, None, self.source)
        values = np.where(missing, 0, np.where(codes > 0, codes - 1, which + len(self.fillers)))
        return Cells(self.name, values, missing, [*self.fillers, *made], self.source)
