"""`sample_weight`: a survey's rows are weighed, and those of a table of counts are repeated.

A tree needs several rows in each leaf, so it could learn nothing from a table with one row for each cell. A
survey's row is one person, and repeating it would only teach the model to copy that person.
"""

import math
from collections.abc import Sequence

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Data
from kdesample._tables.cells.cells import Cells
from kdesample._tables.identities.judging import identifying_form

_MOST_ROWS = 50_000  # that repeating makes; each copy then stands for several
_SPARSEST = 8  # cells of a cross-table for each of its rows
_FEW_VALUES = 20


def weighted_rows(table: Sequence[Cells], sample_weight: Data) -> tuple[Sequence[Cells], Array]:
    """The rows to learn from, and their weights, whose mean is one."""
    shares = check.shares(sample_weight, len(table[0]), "sample_weight")
    rows = np.flatnonzero(shares > 1e-12 * shares.max())
    if len(rows) < 2:
        raise ValueError("sample_weight leaves only 1 sample; at least 2 rows need some weight")
    table = [cells.take(rows) for cells in table]
    counts = check.floats(sample_weight, "sample_weight")[rows]
    shares = shares[rows]
    is_whole = not (counts % 1).any()
    is_counted = (is_whole and counts.min() == 1) or (np.ptp(counts) > 0 and _is_cross_table(table))
    if not is_counted or any(map(identifying_form, table)):
        return table, shares / shares.mean()
    total = max(_MOST_ROWS, len(rows))
    copies = counts if is_whole and counts.sum() <= total else np.ceil(shares * total)
    repeated = np.repeat(np.arange(len(rows)), copies.astype(np.int64))
    weights = (shares / copies)[repeated]
    return [cells.take(repeated) for cells in table], weights / weights.mean()


def _is_cross_table(table: Sequence[Cells]) -> bool:
    """Whether its columns are coarse, and it has a row for a fair share of their combinations."""
    n = len(table[0])
    sizes = [len(np.unique(cells.present)) + bool(cells.missing.any()) for cells in table]
    numbers = [size for size, cells in zip(sizes, table, strict=True) if cells.labels is None]
    return max(numbers, default=0) <= max(n / 2, _FEW_VALUES) and math.prod(sizes) <= _SPARSEST * n
