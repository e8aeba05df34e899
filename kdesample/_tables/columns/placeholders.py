"""The replaced columns of a model of format 1, which know nothing of their cells' form."""

from dataclasses import dataclass

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.column import UNKNOWN
from kdesample._tables.columns.identifiers import Replaced
from kdesample._tables.columns.levels import Levels


@dataclass(frozen=True)
class Placeholders(Replaced):
    first: int | None  # they count from here; with None they are text

    def describe(self) -> str:
        return "names, ids or free text: replaced by placeholders"

    def cells(self, codes: Array, positions: Array | None, start: int) -> Cells:
        numbers = np.arange(len(codes))
        if self.first is not None:
            return Cells(self.name, self.first + start + numbers, self._missing(codes), None, self.source)
        labels = [f"{self.name}_{start + i}" for i in range(1, len(codes) + 1)]
        return Cells(self.name, numbers, self._missing(codes), labels, self.source)


class Pseudonyms(Levels):
    """Levels under made-up labels. A real label says nothing, as the model does not hold it."""

    replaced = True

    @property
    def unseen(self) -> int:
        return UNKNOWN

    @property
    def kind(self) -> str:
        return "pseudonym"

    def describe(self) -> str:
        return f"names or ids: replaced by {len(self.values)} placeholders"
