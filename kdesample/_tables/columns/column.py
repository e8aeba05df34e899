"""What every type of column does: turn cells into integer codes, and back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.source import SourceType
from kdesample._tables.cells.spelling import DateSpelling, NumberSpelling
from kdesample._tables.text.column import Reading
from kdesample._tables.text.digits import as_dates
from kdesample._tables.text.parsing import read_spelled

UNKNOWN = -1  # the code of a cell that says nothing
UNSEEN = -2  # and of one that the model cannot produce


@dataclass(frozen=True)
class Column(ABC):
    """Unless a subclass has levels, the code says only whether there is a gap, which is the last code."""

    name: Any
    source: SourceType
    is_numeric: ClassVar[bool] = False  # whether cells have positions
    replaced: ClassVar[bool] = False  # whether new cells are made up, because the real ones identify someone

    @property
    @abstractmethod
    def kind(self) -> str:
        """As `Synthesizer.kinds_` names it."""

    @abstractmethod
    def describe(self) -> str:
        """For `Synthesizer.summary`."""

    @abstractmethod
    def cells(self, codes: Array, positions: Array | None, start: int) -> Cells:
        """New cells. Only numbers have positions. `start` is how many rows came before these."""

    @property
    def gaps(self) -> bool:
        return self.source.nullable

    @property
    def n_codes(self) -> int:
        return 1 + self.gaps

    def parsed(self, cells: Cells) -> Cells:
        """Text cells as the numbers or dates that they spell, read as the training cells were."""
        spelling = self.source.spelling
        mark = spelling.mark if isinstance(spelling, NumberSpelling) else None
        order = spelling.order if isinstance(spelling, DateSpelling) else None
        cells = read_spelled(cells, Reading(mark, order))
        if isinstance(spelling, DateSpelling) and spelling.is_digits and cells.values.dtype.kind != "M":
            return as_dates(cells, spelling.format)
        return cells

    def codes(self, cells: Cells) -> Array:
        return np.where(cells.missing, self.n_codes - 1 if self.gaps else UNKNOWN, 0)

    def require_givable(self, cells: Cells) -> None:
        """Raise unless new rows can be made to have these cells."""
        if cells.missing.any() and not self.gaps:
            raise ValueError(f"column {self.name!r} never has None; it has no gaps")

    def filled(self) -> Array:
        """For each code, whether it is not a gap."""
        return ~self._missing(np.arange(self.n_codes)) | (self.n_codes == 1)

    def _missing(self, codes: Array) -> Array:
        return (codes == self.n_codes - 1) & self.gaps
