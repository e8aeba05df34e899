"""A sample of a table, as pieces that can be drawn here or on other machines."""

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from kdesample._base.progress import progress
from kdesample._base.types import Eps
from kdesample._tables.cells.cells import Cells
from kdesample._tables.drawing.completing import Completion
from kdesample._tables.drawing.conditions import Condition
from kdesample._tables.drawing.finishing import Drawn, Finisher
from kdesample._tables.drawing.populating import populated
from kdesample._tables.drawing.rows import RowDrawer
from kdesample._tables.joint.model import TableModel
from kdesample._tables.joint.particles import Goal

_PIECE = 2_000_000  # cells that are drawn at a time


class Piece(NamedTuple):
    """Some rows to draw. Its own generator makes them the same wherever that is done."""

    condition: Condition
    start: int  # how many rows come before it
    size: int
    method: str
    eps: Eps
    rng: np.random.Generator

    def draw(self, model: TableModel) -> Drawn:
        rng = copy.deepcopy(self.rng)  # so that it can be drawn again, if a worker is lost
        if self.condition.rows.shape[1] == 1:
            rows = RowDrawer(model, self.condition, rng).rows(self.size, self.method, self.eps)
            return Drawn(rows, populated(model, rows, self.condition, rng))
        completion = Completion(model, self.condition.rows, Goal.DRAW, rng)
        rows = completion.run()[0]
        if not completion.effective.all():
            raise self.condition.too_rare(f" at row {self.start + np.argmin(completion.effective)}")
        return Drawn(rows, [np.arange(self.size)] * len(model.variables.groups))


type Draw = Callable[[Iterable[Piece]], Iterable[tuple[Piece, Drawn]]]  # which keeps the pieces' order


def sample_cells(
    model: TableModel,
    condition: Condition,
    n: int,
    method: str,
    eps: Eps,
    rng: np.random.Generator,
    draw: Draw,
) -> Iterator[list[Cells]]:
    """The columns of each piece."""
    # The first piece takes over the caller's stream, which keeps a saved model's seeded rows as they were.
    first = copy.deepcopy(rng)
    later, names, fresh = rng.integers(2**63, size=3).tolist()
    rng.bit_generator.state = type(rng.bit_generator)(fresh).state
    is_shared = condition.rows.shape[1] == 1

    def pieces() -> Iterator[Piece]:
        for start, size in in_pieces(n, len(model.columns), method):
            own = condition if is_shared else condition.take(np.arange(start, start + size))
            yield Piece(
                own, start, size, method, eps, np.random.default_rng([later, start]) if start else first
            )

    finisher = Finisher(model, np.random.default_rng(names))
    return (finisher.cells(drawn, piece.condition) for piece, drawn in draw(pieces()))


def in_pieces(n: int, columns: int, method: str) -> Iterator[tuple[int, int]]:
    """The starts and sizes of the pieces of n rows, under a progress bar. Sobol points cannot be split."""
    size = {"direct": _PIECE // columns, "sobol": max(n, 1)}.get(method, 2**14)
    with progress(n, "sampling") if n > size else contextlib.nullcontext(lambda done: None) as tick:
        for start in range(0, max(n, 1), size):
            yield start, min(size, n - start)
            tick(size)
