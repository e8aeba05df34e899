"""`report`: whether synthetic rows are fit to hand over."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.atomic import File, replacing
from kdesample._base.types import Array, Data
from kdesample._tables.cells.cells import Cells
from kdesample._tables.cells.table import Table
from kdesample._tables.columns.column import Column
from kdesample._tables.columns.groups import one_row_each, people_of
from kdesample._tables.columns.kinds import MOST_COLUMNS
from kdesample._tables.columns.levels import Levels
from kdesample._tables.columns.reading import ColumnOptions, read_columns
from kdesample._tables.report.breaches import Breach, broken_rules, real_identifiers
from kdesample._tables.report.classifier import Detection, detect
from kdesample._tables.report.copying import Copying
from kdesample._tables.report.distances import (
    COLUMN_BINS,
    Correlations,
    Distances,
    column_distances,
    own_share,
    pair_distances,
    rank_correlations,
)
from kdesample._tables.report.pairing import Paired
from kdesample._tables.report.writing import as_text
from kdesample._tables.text.parsing import spelled_columns
lazy from kdesample._tables.report.page import as_page

_TABLES = ("real", "synthetic", "held-out")
_MOST_NAMED = 5  # columns, pairs or rules, in a list of the worst


def report(real: Data, synthetic: Data, held_out: Data = None) -> Report:
    """Compare synthetic rows, from any tool, with the real ones that they were made from.

    Parameters
    ----------
    real, synthetic : frame or array
        The columns that the synthetic table has are compared.
    held_out : frame or array, optional
        Real rows that the tool did not see. They show how near to the real rows honest ones come. Without
        them, each real row is compared with the others.

    Examples
    --------
    >>> real, other = np.random.default_rng(0).normal(size=(2, 500, 3))
    >>> report(real, other).problems
    []
    >>> report(real, real).problems
    ['100.0% of synthetic rows equal a real row, where chance would give 0.0%.']
    """
    return Report.of([Table.of(table) for table in (real, synthetic, held_out) if table is not None], {})


@dataclass(frozen=True, repr=False)
class Report:
    """What `report` found. Print it, read its `problems`, or `save` it as a page."""

    columns: Sequence[Paired]
    margins: Distances
    pairs: Distances
    correlations: Correlations
    copying: Copying
    detection: Detection
    identifiers: Sequence[Breach]
    rules: Sequence[Breach]

    @classmethod
    def of(cls, tables: Sequence[Table], kinds: dict[Any, str]) -> Report:
        """From the real table, the synthetic one and any held-out rows. `kinds` is as for `Synthesizer`."""
        rng = np.random.default_rng(0)
        if len(tables[0]) < 2 or not all(map(len, tables)):
            raise ValueError("a report needs 2 real rows, and a row in each other table")
        check.at_most(len(tables[1].names), MOST_COLUMNS, "the synthetic table", "columns")
        real, *others = (
            _matched(table, tables[1].names, what, rng) for table, what in zip(tables, _TABLES, strict=False)
        )
        real = spelled_columns(Table(real, tables[0].library), kinds.get)
        read = read_columns(real, np.ones(len(real[0])), ColumnOptions(kinds, {}, {}), rng)
        models = read.variables.columns
        others = [
            [model.parsed(cells) for model, cells in zip(models, table, strict=False)] for table in others
        ]
        shown = [j for j in range(len(real)) if not models[j].replaced]
        if not shown:
            raise ValueError("a report needs a column that is not a name, an id or free text")
        # People are those of the coarsest group that has a column of its own, or else of the finest.
        groups = read.variables.groups
        group = next((g for g in groups if set(g.columns) & set(shown)), groups[-1] if groups else None)
        every = [real, *others]
        people = [people_of(table[group.key]) if group else np.arange(len(table[0])) for table in every]
        columns = []
        for j in shown:
            column = Paired.of([_without_secrets(table[j], models[j]) for table in every])
            owner = read.variables.owners.get(j)
            own = people if owner is None else [people_of(table[groups[owner].key]) for table in every]
            columns.append(column._replace(sizes=_effective_sizes(column, own, owner is not None)))
        constant = [i for i, j in enumerate(shown) if group and j in group.columns]
        return cls(
            columns,
            column_distances(columns),
            pair_distances(columns),
            rank_correlations(columns),
            Copying.of(columns, list(map(one_row_each, people)), constant),
            detect(columns, people[:2]),
            real_identifiers(read, real, others[0]),
            broken_rules(read, others[0]),
        )

    def worst_columns(self) -> list[int]:
        return np.argsort(-self.margins.excess, kind="stable").tolist()

    def worst_pairs(self) -> list[tuple[int, int]]:
        """By what is wrong with how they go together."""
        excess = own_share(self.pairs).excess
        return sorted(itertools.combinations(range(len(self.columns)), 2), key=lambda pair: -excess[pair])

    def pair_name(self, pair: tuple[int, int]) -> str:
        return " and ".join(self.columns[j].name for j in pair)

    @property
    def problems(self) -> list[str]:
        """In sentences, what is beyond chance and large enough to matter. Leaks come first."""
        leaks = [
            f"Column {breach.about!r} has {breach.found.hits:,} of the real table's identifying values."
            for breach in self.identifiers
            if breach.is_problem
        ]
        rules = [
            f"{breach.found.rate:.1%} of synthetic rows break a rule that "
            f"{1 - breach.usual.rate:.1%} of real ones keep: {breach.about}."
            for breach in sorted(self.rules, key=lambda breach: -breach.found.rate)
            if breach.is_problem
        ]
        wrong_columns = self.margins.matter
        columns = [
            f"Column {self.columns[j].name!r} is distributed differently: {_wrong(self.margins, j)}."
            for j in self.worst_columns()
            if wrong_columns[j]
        ]
        wrong_pairs = own_share(self.pairs).matter
        pairs = []
        for pair in self.worst_pairs():
            if wrong_pairs[pair]:
                how = _wrong(self.pairs, pair)
            elif self.correlations.matter[pair]:
                how = _correlated(self.correlations, pair)
            else:
                continue
            first, second = (self.columns[j].name for j in pair)
            pairs.append(f"Columns {first!r} and {second!r} go together differently: {how}.")
        differences = _the_worst(rules, "rules") + _the_worst(columns, "columns") + _the_worst(pairs, "pairs")
        return leaks + self.copying.problems() + differences + self.detection.problems()

    def to_dict(self) -> dict[str, Any]:
        """Every measure, as plain numbers and text that JSON can hold."""

        def distance(distances: Distances, place: Any) -> dict[str, float]:
            return {"distance": float(distances.distance[place]), "chance": float(distances.chance[place])}

        copying = self.copying
        return {
            "rows": {"real": len(self.columns[0].real), "synthetic": len(self.columns[0].synthetic)},
            "problems": self.problems,
            "columns": {column.name: distance(self.margins, j) for j, column in enumerate(self.columns)},
            "pairs": {self.pair_name(pair): distance(self.pairs, pair) for pair in self.worst_pairs()},
            "auc": self.detection.auc,
            "closeness": copying.closeness,
            "copies": {"share": copying.exact[0].rate, "chance": copying.exact[1].rate},
            "near_copies": {"share": copying.nudged[0].rate, "chance": copying.nudged[1].rate},
            "real_identifiers": {breach.about: breach.found.hits for breach in self.identifiers},
            "rules": {b.about: {"broken": b.found.rate, "broken_in_real": b.usual.rate} for b in self.rules},
        }

    def __repr__(self) -> str:
        return as_text(self.to_dict())

    def save(self, path: File) -> None:
        """Write one HTML page that needs nothing else. It shows no identifier and no private label."""
        with replacing(path) as draft:
            draft.write_text(as_page(self), encoding="utf-8")


def _matched(table: Table, names: Sequence[Any], what: str, rng: np.random.Generator) -> list[Cells]:
    """These columns, with rows in random order, and no apostrophe that kept text from being a formula."""
    by_name = {_unquoted(cells.name): cells for cells in table.columns}
    order = rng.permutation(len(table))
    columns = []
    for name in map(_unquoted, names):
        if name not in by_name:
            raise ValueError(f"the {what} table has no column {name!r}")
        cells = by_name[name].take(order)
        labels = None if cells.labels is None else list(map(_unquoted, cells.labels))
        infinite = np.isinf(cells.values)  # which counts as a gap
        cells.values[infinite] = 0
        columns.append(replace(cells, name=name, missing=cells.missing | infinite, labels=labels))
    return columns


def _without_secrets(cells: Cells, model: Column) -> Cells:
    """With private labels as the one level that stands for them, so that no picture shows one."""
    if isinstance(model, Levels) and model.unseen >= 0:
        return replace(model.cells(model.codes(cells).clip(0), None, 0), missing=cells.missing)
    return cells


def _unquoted(text: Any) -> Any:
    return text[1:] if isinstance(text, str) and text.startswith(("'=", "'+", "'-", "'@")) else text


def _effective_sizes(column: Paired, people: Sequence[Array], is_constant: bool) -> Array:
    """The more alike each person's cells are, the fewer independent ones they are worth."""
    sizes = []
    for bins, own in zip(column.binned(COLUMN_BINS, max(map(len, people))), people, strict=False):
        x = np.ones(len(own)) if is_constant else bins - bins.mean()
        design_effect = np.square(np.bincount(own, x)).sum() / (x @ x or 1)
        sizes.append(len(own) / max(design_effect, 1))
    return np.array(sizes)


def _wrong(distances: Distances, place: Any) -> str:
    chance = distances.chance[place]
    return f"{distances.distance[place]:.0%} of rows are in the wrong bin, where chance gives {chance:.0%}"


def _correlated(correlations: Correlations, pair: tuple[int, int]) -> str:
    real = correlations.real[pair]
    return f"their rank correlation is {correlations.synthetic[pair]:.2f}, and not {real:.2f}"


def _the_worst(sentences: list[str], what: str) -> list[str]:
    if len(sentences) <= _MOST_NAMED + 1:
        return sentences
    return [*sentences[:_MOST_NAMED], f"The same goes for {len(sentences) - _MOST_NAMED:,} more {what}."]
