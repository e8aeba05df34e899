"""Rows that share an identifier, and so are one person's, one household's or one order's."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells
from kdesample._tables.identities.forms import Form
from kdesample._tables.identities.headers import Hints
from kdesample._tables.identities.lexicon import is_filler

_MOST_CHANGES = 0.4  # the share of people in whose rows a constant column may differ, as after a raise
_LEAST_PEOPLE = 10


class Group(NamedTuple):
    """One way to part rows. Each part is called a person."""

    key: int  # the column of identifiers
    columns: Sequence[int]  # those that are constant for each person, the key among them
    ancestors: Sequence[int]  # earlier groups, within one person of which each of these people lies


def people_of(cells: Cells) -> Array:
    """A number for each row's person. A row without an identifier is a person of its own."""
    alone = cells.missing
    if cells.labels is not None:
        alone = np.array([*map(is_filler, cells.labels), True])[np.where(alone, -1, cells.values)]
    people = np.empty(len(cells), np.int64)
    distinct, people[~alone] = np.unique(cells.values[~alone], return_inverse=True)
    people[alone] = len(distinct) + np.arange(alone.sum())
    return people


def one_row_each(people: Array) -> Array:
    """Each person's first row, in the rows' order."""
    return np.sort(np.unique(people, return_index=True)[1])


def unmarked_keys(table: Sequence[Cells], free: Sequence[int]) -> list[int]:
    """The `free` columns that are people, whatever their form: each value has its own salary or the like."""
    hints = {j: Hints.of(table[j].name) for j in free}
    personal = [j for j in free if hints[j].personal and table[j].labels is None]
    keys = []
    for j in free if personal else ():
        cells = table[j]
        is_labelled = cells.labels is not None or cells.values.dtype.kind in "iu"
        if is_labelled and not (hints[j].thing or hints[j].quantity or hints[j].personal):
            people = people_of(cells)
            count = people.max() + 1
            fine = [k for k in personal if 2 * len(np.unique(table[k].present)) > count]
            if _LEAST_PEOPLE <= count < len(cells) / 1.5 and any(
                _is_constant(table[k], people) for k in fine
            ):
                keys.append(j)
    return keys


def find_groups(table: Sequence[Cells], forms: Mapping[int, Form]) -> tuple[list[Group], Array]:
    """The groups, the coarsest first, and each row's person in each. `forms` has the identifying columns."""
    people = {j: people_of(table[j]) for j in forms}
    counts = {j: int(people[j].max()) + 1 for j in forms}
    least = {j: 1.5 if form == Form.TEXT else 1 for j, form in forms.items()}  # rows for each person
    repeating = [j for j in forms if 1 < counts[j] < len(table[j]) / least[j]]
    keys: list[int] = []
    for j in sorted(repeating, key=lambda j: (-counts[j], forms[j] == Form.NAME)):
        finer = [k for k in keys if _is_constant(table[j], people[k])]
        # A person's name, or a second id, only describes them. Namesakes are no group.
        if not (finer and (forms[j] == Form.NAME or any(counts[j] > 0.9 * counts[k] for k in finer))):
            keys.insert(0, j)
    owners = {}
    for j, cells in enumerate(table):
        owners[j] = j if j in keys else next((k for k in keys if _is_constant(cells, people[k])), None)
    groups = []
    for g, key in enumerate(keys):
        ancestors = [a for a in range(g) if _is_constant(table[keys[a]], people[key])]
        groups.append(Group(key, [j for j in owners if owners[j] == key], ancestors))
    return groups, np.array([people[key] for key in keys], np.int64).reshape(len(keys), len(table[0]))


def _is_constant(cells: Cells, people: Array) -> bool:
    """Whether most people have one value, gaps apart, where shuffled cells would not."""
    people = people[~cells.missing]
    values = cells.present
    sizes = np.bincount(people)
    one = np.empty(len(sizes), values.dtype)

    def changes(values: Array) -> int:
        one[people] = values
        return int(np.count_nonzero(np.bincount(people, values != one[people])))

    seen = changes(values)
    if seen > _MOST_CHANGES * np.count_nonzero(sizes > 1):
        return False
    by_chance = changes(np.random.default_rng(0).permutation(values))
    return by_chance >= max(2, 2.5 * seen)


def count_sharers(values: Array, people: Array) -> Array:
    """For values numbered from zero: how many people have each."""
    pairs = np.unique(values.astype(np.int64) * (int(people.max(initial=0)) + 1) + people)
    return np.bincount(pairs // (int(people.max(initial=0)) + 1))
