"""Turn drawn rows into cells, with identifiers made up for their people."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.identifiers import Identifiers
from kdesample._tables.drawing.conditions import Condition
from kdesample._tables.identities.forms import Form
from kdesample._tables.identities.replacements import Maker
from kdesample._tables.joint.model import TableModel


class Drawn(NamedTuple):
    rows: Array  # (variables, rows)
    people: Sequence[Array]  # for each group, a number for each row's person


class Finisher:
    """Serves all the pieces of one sample in turn, so that no identifier comes twice."""

    def __init__(self, model: TableModel, rng: np.random.Generator) -> None:
        self.variables = model.variables
        self.done = 0  # rows
        keys = [group.key for group in model.variables.groups]
        self.makers = {
            j: Maker(column.name, column.replacement, j in keys or column.replacement.form != Form.NAME, rng)
            for j, column in enumerate(model.columns)
            if isinstance(column, Identifiers)
        }

    def cells(self, drawn: Drawn, condition: Condition) -> list[Cells]:
        variables = self.variables
        rows, people = drawn
        size = rows.shape[1]
        table = variables.cells(rows, self.done)
        self.done += size
        for j, maker in self.makers.items():
            owner = variables.owners.get(j)
            which = np.arange(size) if owner is None else np.unique(people[owner], return_inverse=True)[1]
            made = maker.make(int(which.max(initial=0)) + 1)
            table[j] = variables.columns[j].filled_with(variables.codes(j, rows), made, which)
        for j, given in condition.cells.items():  # exactly as given, whatever the rounding
            if variables.columns[j].is_numeric and not given.missing.all():
                np.copyto(table[j].values, given.values, "unsafe", where=~given.missing)
        return table
