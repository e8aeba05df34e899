"""One column of the real table, and the same column of the others, on one scale."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.cells.cells import Cells

_CUT_ROWS = 100_000  # whose quantiles place the bins
_HISTOGRAM_BINS = 24
_NAMED_LEVELS = 100


class Paired(NamedTuple):
    """As floats, with NaN for a gap. Categories are numbered from the commonest in both tables."""

    name: str
    tables: Sequence[Array]  # the real one, the synthetic one, and perhaps held-out rows
    levels: list[str] | None
    is_date: bool
    sizes: Array  # how many independent cells the real and the synthetic ones are worth

    @classmethod
    def of(cls, tables: Sequence[Cells]) -> Paired:
        sizes = np.array([len(cells) for cells in tables[:2]])
        name = str(tables[0].name)
        filled = [cells for cells in tables if not cells.missing.all()]
        if any(cells.labels is not None for cells in filled) or all(c.values.dtype == bool for c in filled):
            values, levels = _ranked_levels(tables)
            return cls(name, values, levels, False, sizes)
        if len({cells.values.dtype.kind in "mM" for cells in filled}) > 1:
            raise ValueError(f"column {name!r} holds dates or times in only one of the tables")
        is_single = any(cells.values.dtype == np.float32 for cells in filled)  # whose digits a file rounds
        values = [x.astype(np.float32 if is_single else float).astype(float) for x in map(_floats, tables)]
        return cls(name, values, None, tables[0].values.dtype.kind == "M", sizes)

    @property
    def real(self) -> Array:
        return self.tables[0]

    @property
    def synthetic(self) -> Array:
        return self.tables[1]

    def take(self, rows: Sequence[Array]) -> Paired:
        return self._replace(tables=[x[own] for x, own in zip(self.tables, rows, strict=True)])

    def cuts(self, count: int) -> Array:
        """Between at most `count` bins: quantile ranges of the real column, or its commonest levels."""
        if self.levels is not None:
            return np.arange(min(count, len(self.levels)) - 1)
        present = self.real[~np.isnan(self.real)][:_CUT_ROWS]
        if not len(present):
            return np.zeros(0)
        quantiles = np.quantile(present, np.arange(1, count) / count, method="lower")
        # A popular value gets a bin to itself, so that the cells just under it do not pass for it.
        distinct, repeats = np.unique(quantiles, return_counts=True)
        return np.sort(np.r_[distinct, np.nextafter(distinct[repeats > 1], -np.inf)])

    def binned(self, count: int, most: int) -> tuple[Array, Array]:
        """The bins of the first real and synthetic rows. Gaps are in bin `count`."""
        cuts = self.cuts(count)

        def bins_of(x: Array) -> Array:
            return np.where(np.isnan(x), count, np.searchsorted(cuts, x))

        return bins_of(self.real[:most]), bins_of(self.synthetic[:most])


def histogram_edges(real: Array, synthetic: Array) -> Array | None:
    """Bins of whole steps, so that rounding makes no stripes. None if there is nothing to show."""
    real = real[np.isfinite(real)]
    if not len(real):
        return None
    both = np.r_[real, synthetic[np.isfinite(synthetic)]]
    low, high = np.quantile(both, [0.002, 0.998], method="nearest")
    ideal = (high - low) / _HISTOGRAM_BINS
    distinct = np.unique(real[(low <= real) & (real <= high)])
    step = np.diff(distinct).min() if len(distinct) > 1 else max(ideal, 1e-6 * abs(low)) or 1
    width = step * max(np.round(ideal / step), 1)
    count = int((high - low + step / 2) / width) + 1
    return low - step / 2 + width * np.arange(count + 1)


def _floats(cells: Cells) -> Array:
    """Times are in days."""
    values = cells.values
    kind = cells.values.dtype.kind
    if kind in "mM":
        values = values.astype(f"{kind}8[us]").astype(np.int64) / 8.64e10
    return np.where(cells.missing, np.nan, values.astype(float))


def _ranked_levels(tables: Sequence[Cells]) -> tuple[list[Array], list[str]]:
    codes: dict[str, int] = {}
    coded = []
    for cells in tables:
        _, firsts, which = np.unique(cells.values, return_index=True, return_inverse=True)
        distinct = Cells(None, cells.values[firsts], np.zeros(len(firsts), bool), cells.labels)
        labels = [""] * len(firsts) if cells.missing.all() else map(str, distinct.objects())
        coded.append(np.array([codes.setdefault(label, len(codes)) for label in labels], np.int64)[which])
    shares = np.zeros(len(codes))
    for own, cells in zip(coded[:2], tables[:2], strict=True):
        shares += np.bincount(own[~cells.missing], minlength=len(codes)) / len(cells)
    order = np.argsort(-shares, kind="stable")
    ranks = np.argsort(order)
    values = [np.where(cells.missing, np.nan, ranks[own]) for own, cells in zip(coded, tables, strict=True)]
    names = list(codes)
    return values, [names[code] for code in order[: min(np.count_nonzero(shares), _NAMED_LEVELS)]]
