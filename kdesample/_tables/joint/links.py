"""Columns whose code is a function of one other column. They are left out of the model and recomputed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from kdesample._base.types import Array

_EVIDENCE = 7.0  # nats by which a link must be less likely than chance


@dataclass(frozen=True)
class Link:
    """`table[key]` is the target's code. The key is the source's code or, with `cuts`, its range."""

    target: int
    source: int
    table: Array
    cuts: Array | None = None

    def __call__(self, codes: Array, positions: Mapping[int, Array]) -> Array:
        if self.cuts is None:
            return self.table[codes[:, self.source]]
        ranges = np.searchsorted(self.cuts, positions[self.source])
        return self.table[np.where(codes[:, self.source] == 1, -1, ranges)]  # the last entry is for a gap


def find_links(codes: Array, positions: Mapping[int, Array], n_codes: Sequence[int]) -> list[Link]:
    """In the order to compute them in. No source is itself computed."""
    links: list[Link] = []
    orders = {source: np.argsort(x, kind="stable") for source, x in positions.items()}
    for target in sorted(range(len(n_codes)), key=lambda column: n_codes[column]):
        if n_codes[target] < 2 or any(link.source == target for link in links):
            continue
        y = codes[:, target]
        surprise = -np.log(np.bincount(y) / len(y), where=np.bincount(y) > 0, out=np.zeros(y.max() + 1))[y]
        for source in sorted(range(len(n_codes)), key=lambda column: -n_codes[column]):
            if source == target or any(link.target == source for link in links):
                continue
            found: Any = _by_code(codes[:, source], n_codes[source], y, surprise)
            if found is None and source in positions and target not in positions:
                found = _by_range(positions[source][orders[source]], y[orders[source]], surprise.sum())
            if found is not None:
                links.append(Link(target, source, *found))
                break
    return links


def _by_code(x: Array, n_codes: int, y: Array, surprise: Array) -> tuple[Array] | None:
    table = np.zeros(n_codes, np.int64)
    first = np.zeros(n_codes)
    for rows in (slice(200), slice(None)):  # most pairs fail on a few rows
        table[x[rows]] = y[rows]
        if (table[x[rows]] != y[rows]).any():
            return None
    first[x] = surprise
    return (table,) if surprise.sum() - first.sum() > _EVIDENCE else None


def _by_range(x: Array, y: Array, surprise: float) -> tuple[Array, Array] | None:
    """For sorted positions, gaps last: a link if each code holds one unbroken range."""
    n = len(x) - np.isnan(x).sum()
    changes = np.flatnonzero(y[1:n] != y[: n - 1])
    table = y[np.r_[changes, n - 1]]
    broken = (
        len(np.unique(table)) < len(table) or (x[changes] == x[changes + 1]).any() or (y[n:] != y[-1]).any()
    )
    if broken or surprise - len(table) * np.log(len(x)) < _EVIDENCE:
        return None
    return np.r_[table, y[-1]], (x[changes] + x[changes + 1]) / 2
