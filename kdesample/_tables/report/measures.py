"""Compare synthetic rows with real ones: each column, each pair of columns, and copying."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._calculus import batches
from kdesample._tables.cells.cells import Cells
from kdesample._tables.columns.kinds import REPLACED, infer_kind

_MOST_ROWS = 100_000  # of each table, for the columns and the pairs


class Paired(NamedTuple):
    """One column of both tables, as floats with NaN for a gap. Categories are numbered from the commonest."""

    name: str
    real: Array
    synthetic: Array
    levels: list[str] | None
    is_date: bool

    def binned(self, count: int) -> tuple[Array, Array]:
        """Bins 0 to `count`: quantile ranges of the real column, or its commonest levels; then gaps."""
        present = self.real[~np.isnan(self.real)]
        quantiles: Any = (
            np.quantile(present, np.arange(1, count) / count, method="lower") if len(present) else []
        )
        cuts = np.arange(count - 1) if self.levels is not None else quantiles
        real, synthetic = (
            np.where(np.isnan(x), count, np.searchsorted(cuts, x)) for x in (self.real, self.synthetic)
        )
        return real, synthetic


def _paired(real: Cells, synthetic: Cells) -> Paired:
    if real.labels is not None or synthetic.labels is not None or real.values.dtype == bool:
        return _paired_levels(real, synthetic)
    if (real.values.dtype.kind in "mM") != (synthetic.values.dtype.kind in "mM"):
        raise ValueError(f"column {real.name!r} holds dates or times in only one of the tables")
    return Paired(real.name, _floats(real), _floats(synthetic), None, real.values.dtype.kind == "M")


def _floats(cells: Cells) -> Array:
    """Times are in days."""
    values = cells.values
    kind = cells.values.dtype.kind
    if kind in "mM":
        values = values.astype(f"{kind}8[us]").astype(np.int64) / 8.64e10
    return np.where(cells.missing, np.nan, values)


def _paired_levels(real: Cells, synthetic: Cells) -> Paired:
    # The apostrophe is the one that keeps a written cell from becoming a formula.
    objects = [*real.objects(), *synthetic.objects()]
    both = Cells.of_objects("", [None if cell is None else str(cell).removeprefix("'") for cell in objects])
    labels = both.labels or []
    n = len(real)
    order = np.argsort(-np.bincount(both.values[:n][~real.missing], minlength=len(labels)), kind="stable")
    ranks = np.where(both.missing, np.nan, np.append(np.argsort(order), 0)[both.values])
    return Paired(real.name, ranks[:n], ranks[n:], [labels[code] for code in order], False)


def _distance(real: Array, synthetic: Array, rng: np.random.Generator) -> tuple[float, float]:
    """The total variation between two samples of bins, and its mean for two such samples of the real one."""
    size = max(real.max(), synthetic.max()) + 1
    shares, other = (np.bincount(bins, minlength=size) / len(bins) for bins in (real, synthetic))
    first, second = (rng.multinomial(len(bins), shares, 20) / len(bins) for bins in (real, synthetic))
    return np.abs(shares - other).sum() / 2, np.abs(first - second).sum(axis=1).mean() / 2


def _nearest(columns: Sequence[Paired], rows: Array, own: bool) -> Array:
    """The Gower distance from some rows to the nearest real row, other than themselves."""
    n = len(columns[0].real)
    nearest = np.empty(len(rows))
    spans = [np.nan_to_num(np.fmax.reduce(c.real) - np.fmin.reduce(c.real)) or 1 for c in columns]
    for part in batches(len(rows), n, "comparing"):
        total = np.zeros((len(rows[part]), n))
        for column, span in zip(columns, spans, strict=True):
            x = (column.real if own else column.synthetic)[rows[part], None]
            # With one gap the difference is NaN, which fmin turns into 1. Two gaps agree.
            total += np.fmin(np.abs(x - column.real) / (1 if column.levels else span), 1) - (
                np.isnan(x) & np.isnan(column.real)
            )
        if own:
            total[np.arange(len(total)), rows[part]] = np.inf
        nearest[part] = total.min(axis=1) / len(columns)
    return nearest


@dataclass(frozen=True)
class Report:
    columns: list[Paired]
    skipped: list[str]
    margins: Array  # (columns, 2): the distance, and what chance alone gives
    pairs: Array  # (columns, columns, 2)
    nearest: tuple[Array, Array]  # distances to the nearest real row, from real rows and from synthetic ones

    @classmethod
    def of(cls, real: Sequence[Cells], synthetic: Sequence[Cells]) -> "Report":
        """Compare the columns that the synthetic table has, apart from names, ids and free text."""
        by_name = {cells.name: cells for cells in real}
        rng = np.random.default_rng(0)
        if unknown := [cells.name for cells in synthetic if cells.name not in by_name]:
            raise ValueError(f"the real table has no column {unknown[0]!r}")
        skipped = [c.name for c in synthetic if infer_kind(by_name[c.name]) in REPLACED]
        columns = [_paired(by_name[cells.name], cells) for cells in synthetic if cells.name not in skipped]
        if not columns or len(real[0]) < 2 or not len(synthetic[0]):
            raise ValueError("a report needs 2 real rows, a synthetic one, and a column that is not an id")
        some = [rng.permutation(len(table[0])) for table in (real, synthetic)]
        few = [
            c._replace(real=c.real[some[0][:_MOST_ROWS]], synthetic=c.synthetic[some[1][:_MOST_ROWS]])
            for c in columns
        ]
        margins = np.array([_distance(*c.binned(20), rng) for c in few])
        coarse = [c.binned(5) for c in few]
        pairs = np.full((len(columns), len(columns), 2), np.nan)
        for j, k in itertools.combinations(range(len(columns)), 2):
            joint = [6 * a + b for a, b in zip(coarse[j], coarse[k], strict=True)]
            pairs[j, k] = pairs[k, j] = _distance(joint[0], joint[1], rng)
        probes = int(np.clip(3e8 / len(real[0]) / len(columns), 100, 2000))
        return cls(
            columns,
            skipped,
            margins,
            pairs,
            (_nearest(columns, some[0][:probes], True), _nearest(columns, some[1][:probes], False)),
        )

    @property
    def closeness(self) -> float:
        """How often a synthetic row is nearer to a real one than a real row is to another."""
        real, synthetic = self.nearest
        return float((np.sign(real[:, None] - synthetic).mean() + 1) / 2)

    def text(self) -> str:
        names = [column.name for column in self.columns]
        first = self.columns[0]
        excess = self.pairs[..., 0] - self.pairs[..., 1]
        worst = sorted(itertools.combinations(range(len(names)), 2), key=lambda pair: -excess[pair])[:5]
        pairs = [(f"{names[j]} and {names[k]}", self.pairs[j, k]) for j, k in worst]
        sections = {"Columns": list(zip(names, self.margins, strict=True))}
        sections |= {"Pairs": [("mean of all", np.nanmean(self.pairs, axis=(0, 1))), *pairs]} if pairs else {}
        width = max(len(label) for rows in sections.values() for label, _ in rows) + 2
        lines = [
            f"{len(first.synthetic):,} synthetic rows against {len(first.real):,} real ones.",
            "A distance is the share of rows in the wrong bin; chance is what sampling alone would give.",
        ]
        for title, rows in sections.items():
            lines += ["", f"{title:{width + 2}}distance  chance"]
            lines += [f"  {label:{width}}{distance:8.3f}{chance:8.3f}" for label, (distance, chance) in rows]
        real, synthetic = (np.mean(distances < 1e-12) for distances in self.nearest)
        lines += [
            "",
            "Copying",
            f"  closeness {self.closeness:.2f} "
            "(0.5: as near to real rows as those are to each other; 1: copies)",
            f"  {synthetic:.1%} of synthetic rows equal a real row; {real:.1%} of real rows equal another",
        ]
        if self.skipped:
            lines += ["", f"Not compared (names, ids or free text): {', '.join(self.skipped)}"]
        return "\n".join(lines)
