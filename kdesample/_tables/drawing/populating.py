"""New people and their rows.

The model is the law of one row, in which a person counts once for each row that they have. So a drawn row
is taken for a new person with a chance of one over its number of rows. The person's constant columns are
then copied to that many rows, and the rest of each is drawn again, given those.
"""

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.drawing.completing import Completion
from kdesample._tables.drawing.conditions import Condition
from kdesample._tables.joint.model import TableModel
from kdesample._tables.joint.particles import Goal


def populated(model: TableModel, rows: Array, condition: Condition, rng: np.random.Generator) -> list[Array]:
    """Make drawn rows into people's, in place. Return each row's person in each group."""
    people: list[Array] = []
    for g in range(len(model.variables.groups)):
        people.append(_gather(model, g, rows, people, condition, rng) if rows.size else np.zeros(0, np.int64))
    return people


def _gather(
    model: TableModel,
    g: int,
    rows: Array,
    people: list[Array],
    condition: Condition,
    rng: np.random.Generator,
) -> Array:
    """Make the rows into one group's people. Return each row's person, as the row that they came from."""
    variables = model.variables
    groups = variables.groups
    size = rows.shape[1]
    homes = np.zeros(size, np.int64)  # the people of earlier groups, whom one of these may not straddle
    for ancestor in groups[g].ancestors:
        homes = np.unique(homes * size + people[ancestor], return_inverse=True)[1]
    leaders = _leaders(homes, rows[variables.counter(g)].astype(np.int64), rng)
    # A group that cuts across the finest, as sellers do across orders, has its rows scattered.
    cuts_across = g < len(groups) - 1 and not any(g in group.ancestors for group in groups)
    person = np.empty(size, np.int64)
    places: Array = rng.permutation(size) if cuts_across else np.arange(size)
    person[np.lexsort((places, homes))] = leaders
    own = variables.stages == g
    if own.any():
        later = variables.stages > g
        seeds = rows[later][:, person]
        rows[own] = rows[own][:, person]
        rows[later] = condition.rows[later]
        completion = Completion(model, rows, Goal.DRAW, rng, condition.choices)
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
