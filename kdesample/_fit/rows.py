"""Training rows, with what a fit needs to know about them: rounding, copies and regions."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kdesample._base.hashing import row_hashes
from kdesample._base.types import Array
from kdesample._fit.regions import find_regions
from kdesample._mixture import moments


def varying_columns(values: Array) -> Array:
    """Which columns are not constant. Without any, the data says nothing about a bandwidth."""
    varying = np.array(
        [(column[:64] != column[0]).any() or (column != column[0]).any() for column in values.T]
    )
    if not varying.any():
        what = "there is only 1 sample" if len(values) == 1 else "all rows are equal"
        raise ValueError(
            f"{what}, so no bandwidth can be chosen from the data; pass a number, as in KDE(0.3)"
        )
    return varying


def _coarse(gaps: list[Array], n: int) -> bool:
    """Whether the columns take so few values, as counts and flags do, that equal rows are chance, not copies.

    Holding them out together would leave holes in the lattice that only far too wide a kernel could cover.
    """
    if math.prod(len(gap) + 1 for gap in gaps) > max(n / 5, 3):
        return False
    return all(len(gap) < 10 or np.median(gap) < 1.01 * gap.min() for gap in gaps)


class Rows(NamedTuple):
    values: Array  # (n, d)
    weights: Array  # (n,)
    index: Array  # type: ignore[assignment]  # (n,): each row's place among all the rows
    originals: Array  # (n,): the index of its first copy
    groups: Array  # (n,): rows of one group are held out together; by default, a row and its copies
    regions: Array  # (n,): which far-apart group it is in
    steps: Array  # (d,): each column's rounding; next to nothing if it has none, and zero if it is constant

    @classmethod
    def of(cls, values: Array, weights: Array) -> Rows:
        n = len(values)
        varying = varying_columns(values)
        _, firsts, copies = np.unique(row_hashes(values.T), return_index=True, return_inverse=True)
        gaps = [np.diff(np.unique(column)) for column in values.T]
        spacings = np.array([np.median(gap) if len(gap) else 0 for gap in gaps])
        rounded = np.array([len(gap) + 1 < 0.9 * len(firsts) for gap in gaps])
        originals = firsts[copies]
        if len(firsts) < n and _coarse(gaps, n):
            originals = np.arange(n)
            rounded = varying
        regions = find_regions(values[:, varying], spacings[varying])
        return cls(
            values,
            weights,
            np.arange(n),
            originals,
            originals,
            regions,
            spacings * np.where(rounded, 1, 1e-4),
        )

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def d(self) -> int:
        """The number of columns that vary."""
        return int(np.count_nonzero(self.steps))

    @property
    def effective_size(self) -> float:
        return float(self.weights.sum() ** 2 / np.square(self.weights).sum())

    def with_modest_rounding(self) -> Rows:
        """Cap each column's rounding at its spread, or a flag would get several times its variance."""
        spreads = np.sqrt(moments(self.values, self.weights)[1].diagonal())
        return self._replace(steps=np.where(spreads > 0, np.minimum(self.steps, spreads), self.steps))

    def take(self, which: Array) -> Rows:
        return Rows(*(field.take(which, axis=0) for field in self[:-1]), self.steps)  # type: ignore[call-arg]

    def at_most(self, size: int, rng: np.random.Generator) -> Rows:
        return self if self.size <= size else self.take(np.sort(rng.choice(self.size, size, replace=False)))

    def dequantized(self, rng: np.random.Generator) -> Array:
        """Each value anywhere in its rounding interval, so that a spike on each value earns nothing."""
        return self.values + self.steps * rng.uniform(-0.5, 0.5, self.values.shape)

    def folds(self, count: int, most: int, rng: np.random.Generator) -> Iterator[tuple[Rows, Rows]]:
        """Training and held-out rows, with all the rows of a group on one side.

        About `most` rows are held out in all: on larger data there are fewer folds, and then smaller ones.
        """
        is_used = np.bincount(self.groups) > 0
        n_groups = int(is_used.sum())
        if n_groups < 2:
            yield self, self  # nothing can be held out
            return
        distinct = int(np.count_nonzero(np.bincount(self.originals)))
        count = min(max(count, distinct // most), n_groups)
        fold_of = (rng.permutation(n_groups) % count)[(is_used.cumsum() - 1)[self.groups]]
        for fold in range(min(max(round(count * most / distinct), 1), count)):
            held_out = self.take(np.flatnonzero(fold_of == fold))
            yield self.take(np.flatnonzero(fold_of != fold)), held_out.at_most(2 * most, rng)
