"""New people and their rows.

The model is the law of one row, in which a person counts once for each row that they have. So a drawn row
is taken for a new person with a chance of one over its number of rows. The person's constant columns are
then copied to that many rows, and the rest of each is drawn again, given those.
"""

from collections.abc import Mapping

import numpy as np

from kdesample._base.types import Array, Eps
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.identifiers import Identifiers
from kdesample._tables.identities.forms import Form
from kdesample._tables.identities.replacements import Maker
from kdesample._tables.joint.completing import Completion
from kdesample._tables.joint.drawing import Drawer
from kdesample._tables.joint.model import TableModel
from kdesample._tables.joint.particles import Goal


class Populator:
    """Draws one sample, a piece at a time. `given` has a cell for each column that is fixed."""

    def __init__(self, model: TableModel, given: Mapping[int, Cells], rng: np.random.Generator) -> None:
        self.model = model
        self.given = given
        self.rng = rng
        self.drawer = Drawer(model, given, rng)
        keys = [group.key for group in model.variables.groups]
        self.makers = {
            j: Maker(column.name, column.replacement, j in keys or column.replacement.form != Form.NAME, rng)
            for j, column in enumerate(model.columns)
            if isinstance(column, Identifiers)
        }

    def cells(self, size: int, start: int, method: str, eps: Eps) -> list[Cells]:
        """`start` is how many rows came before these."""
        variables = self.model.variables
        rows = self.drawer.rows(size, method, eps)
        people: list[Array] = []
        for g in range(len(variables.groups)):
            people.append(self._gather(g, rows, people) if size else np.zeros(0, np.int64))
        table = variables.cells(rows, start)
        for j, maker in self.makers.items():
            owner = variables.owners.get(j)
            which = np.arange(size) if owner is None else np.unique(people[owner], return_inverse=True)[1]
            made = maker.make(int(which.max(initial=0)) + 1)
            table[j] = variables.columns[j].filled_with(variables.codes(j, rows), made, which)
        for j, cell in self.given.items():  # exactly as given, whatever the rounding
            if not cell.missing[0] and variables.columns[j].is_numeric:
                table[j].values[:] = cell.values
        return table

    def _gather(self, g: int, rows: Array, people: list[Array]) -> Array:
        """Make the rows into one group's people. Return each row's person, as the row that they came from."""
        variables = self.model.variables
        groups = variables.groups
        size = rows.shape[1]
        homes = np.zeros(size, np.int64)  # the people of earlier groups, whom one of these may not straddle
        for ancestor in groups[g].ancestors:
            homes = np.unique(homes * size + people[ancestor], return_inverse=True)[1]
        leaders = _leaders(homes, rows[variables.counter(g)].astype(np.int64), self.rng)
        # A group that cuts across the finest, as sellers do across orders, has its rows scattered.
        cuts_across = g < len(groups) - 1 and not any(g in group.ancestors for group in groups)
        person = np.empty(size, np.int64)
        places: Array = self.rng.permutation(size) if cuts_across else np.arange(size)
        person[np.lexsort((places, homes))] = leaders
        own = variables.stages == g
        if own.any():
            later = variables.stages > g
            seeds = rows[later][:, person]
            rows[own] = rows[own][:, person]
            rows[later] = self.drawer.row[later]
            completion = Completion(self.model, rows, Goal.DRAW, self.rng)
            rows[:] = completion.run()[0]
            stuck = completion.effective == 0
            rows[np.ix_(later, stuck)] = seeds[:, stuck]
        return person


def _leaders(homes: Array, counts: Array, rng: np.random.Generator) -> Array:
    """For each home in turn, as many rows as it has: some of its own, each repeated as its count says."""
    room = np.bincount(homes)
    counts = np.minimum(counts, room[homes])
    queue = np.lexsort((rng.random(len(homes)) * counts, homes))
    before = counts[queue].cumsum() - counts[queue]
    before -= before[room.cumsum() - room][homes[queue]]
    taken = np.clip(room[homes[queue]] - before, 0, counts[queue])
    shuffled = np.lexsort((rng.random(len(homes)), homes[queue]))
    return np.repeat(queue[shuffled], taken[shuffled])
