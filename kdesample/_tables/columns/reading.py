"""Read a table's columns: which identify people, which describe them, and what kind each of the others is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.threads import map_on_cores
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.source import SourceType
from kdesample._tables.columns.building import fit_column, fit_identifiers, with_calendar
from kdesample._tables.columns.column import Column
from kdesample._tables.columns.groups import count_sharers, find_groups, one_row_each, unmarked_keys
from kdesample._tables.columns.kinds import MOST_LEVELS, form_to_replace, infer_kind, plain_form
from kdesample._tables.columns.levels import OTHER
from kdesample._tables.columns.numbers import Numbers
from kdesample._tables.columns.variables import Variables
from kdesample._tables.identities.forms import Form
from kdesample._tables.identities.judging import secret_labels

_MANY_PEOPLE = 10  # make a crowd; among fewer, such as three clerks, what only one has is no secret


class ColumnOptions(NamedTuple):
    """As `Synthesizer` takes them."""

    kinds: Mapping[Any, str]
    bounds: Mapping[Any, Any]
    periodic: Mapping[Any, Any]

    def kind(self, name: Any) -> str | None:
        if self.kinds.get(name) == "date":  # whose cells have been read as dates by now
            return "auto"
        return self.kinds.get(name) or ("auto" if name in self.bounds or name in self.periodic else None)


class ReadTable(NamedTuple):
    variables: Variables  # which hold no replaced cell
    rows: Array
    people: Array  # (groups, rows)


def read_columns(
    table: Sequence[Cells], weights: Array, options: ColumnOptions, rng: np.random.Generator
) -> ReadTable:
    judged = [form_to_replace(cells, options.kind(cells.name)) for cells in table]
    forms = {j: form for j, form in enumerate(judged) if form}
    free = [j for j, cells in enumerate(table) if j not in forms and options.kind(cells.name) is None]
    forms |= dict.fromkeys(unmarked_keys(table, free), Form.CODE)
    groups, people = find_groups(table, forms)
    owners = {j: g for g, group in enumerate(groups) for j in group.columns}
    firsts = [one_row_each(own) for own in people]
    crowds = [own for own in people if own.max() + 1 >= _MANY_PEOPLE]
    seed = int(rng.integers(2**63))

    def read(j: int) -> tuple[Column, Array]:
        cells = table[j]
        own = cells.take(firsts[owners[j]]) if j in owners else _once_for_each(cells, crowds)
        column = None if j in forms else _harmless(cells, own, options, crowds)
        if column is None:
            column = fit_identifiers(
                cells, forms.get(j) or plain_form(cells), j in owners, np.random.default_rng([seed, j])
            )
        if isinstance(column, Numbers) and column.calendar and np.ptp(weights):
            column = with_calendar(column, cells, weights)
        return column, Variables([column]).read([cells])[0]

    columns, rows = zip(*map_on_cores(read, range(len(table))), strict=True)
    sizes = [np.bincount(own)[own][None] * 1.0 for own in people]
    counters = [
        Numbers(None, SourceType(), dtype="<i8", step=1, bounds=(0.5, 1.5 * own.max() // 1 + 0.5))
        for own in sizes
    ]
    return ReadTable(Variables([*columns, *counters], groups), np.concatenate([*rows, *sizes]), people)


def _harmless(cells: Cells, own: Cells, options: ColumnOptions, crowds: Sequence[Array]) -> Column | None:
    """The column's model, or None if too little of it could come back. `own` counts people, not rows."""
    name = cells.name
    kind = options.kind(name)
    if kind is None and cells.labels is not None:
        return _without_secrets(cells, crowds)
    if kind is None and own.values.dtype.kind in "mM" and len(own.present) == 1:  # a lone date
        return fit_column(replace(cells, missing=np.ones(len(cells), bool)), "categorical", None, None)
    kind = kind or infer_kind(own)
    if kind == "placeholder":
        return None
    bounds = options.bounds.get(name)
    has_same_gaps = not own.missing.all() and own.missing.any() == cells.missing.any()
    is_enough = has_same_gaps and kind != "categorical" and bounds is None
    return fit_column(own if is_enough else cells, kind, bounds, options.periodic.get(name))


def _once_for_each(cells: Cells, crowds: Sequence[Array]) -> Cells:
    """With a value that only one person has just once, so that their rows cannot make it look popular."""
    if not crowds or cells.labels is not None:
        return cells
    which = np.where(cells.missing, 0, np.unique(cells.values, return_inverse=True)[1] + 1)
    kept = cells.missing | (count_sharers(which, crowds[0])[which] > 1)
    kept[np.unique(which, return_index=True)[1]] = True
    return cells.take(np.flatnonzero(kept))


def _without_secrets(cells: Cells, crowds: Sequence[Array]) -> Column | None:
    """Levels, of which one stands for all the labels that must not come back."""
    assert cells.labels is not None
    used, which, counts = np.unique(cells.present, return_inverse=True, return_counts=True)
    sharers = counts
    for own in crowds:
        sharers = np.minimum(sharers, count_sharers(which, own[~cells.missing]))
    categories = cells.source.categories
    if categories and categories.is_scale:  # its type lists its levels, whoever has them
        return fit_column(cells, "categorical", None, None)
    secret = sharers == 1
    if len(used) <= 5 * MOST_LEVELS:
        secret = secret_labels(cells.name, [cells.labels[code] for code in used.tolist()], sharers)
    if (~secret).sum() >= MOST_LEVELS:
        secret |= sharers == 1
    if counts[secret].sum() > 0.8 * counts.sum() or (~secret).sum() + secret.any() > MOST_LEVELS:
        return None
    if not secret.any():
        return fit_column(cells, "categorical", None, None)
    labels = [*cells.labels, OTHER]
    values = np.where(np.isin(cells.values, used[secret]), labels.index(OTHER), cells.values)
    source = cells.source
    if categories:
        kept = {labels[code] for code in used[~secret].tolist()}
        levels = dict.fromkeys([*filter(kept.__contains__, categories.levels), OTHER])
        source = replace(source, categories=replace(categories, levels=list(levels)))
    return fit_column(Cells(cells.name, values, cells.missing, labels, source), "categorical", None, None)
