"""Dictionaries: the candidate KDEs that aggregation chooses among."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._fit.families import Family
from kdesample._fit.one_shape import OneShape
from kdesample._fit.rows import Rows
from kdesample._folding.fold import Fold
from kdesample._folding.folded import Folded, folded

_WIDE_ROWS = 500  # enough for kernels as wide as the data, whose many images make each row costly
_WIDEST = 0.55  # a correlated kernel's deviation, over the width of a column's bounds or period


class Members(Sequence):
    """A dictionary fitted to some rows: every bandwidth with every shape. Each is built when it is read."""

    def __init__(self, shapes: Sequence[Any], dictionary: Dictionary) -> None:
        self.shapes = shapes
        self.bandwidths = dictionary.bandwidths
        self.fold = dictionary.fold
        self.spread = dictionary.spread

    def __len__(self) -> int:
        return len(self.shapes) * len(self.bandwidths)

    def locate(self, member: int) -> tuple[Any, float]:
        number, rung = divmod(member, len(self.bandwidths))
        shape = self.shapes[number]
        bandwidth = float(self.bandwidths[rung])
        is_wide = self.spread is not None and bandwidth >= self.spread
        if is_wide and self.fold is not None and isinstance(shape, OneShape):
            shape = shape.thinned(_WIDE_ROWS)
        return shape, bandwidth

    def __getitem__(self, member: Any) -> Any:
        shape, bandwidth = self.locate(member)
        mixture = shape.member(bandwidth, np.dtype(np.float32), 1e-3)  # precise enough to be weighed
        return folded(mixture, self.fold)


@dataclass(frozen=True)
class Dictionary:
    """A recipe for members, which can be followed on any fold."""

    family: Family
    bandwidths: Array
    spread: float | None = None  # the bandwidth that is as wide as the data; None if the user chose the rungs
    fold: Fold | None = None

    @classmethod
    def for_rows(
        cls, family: Family, rows: Rows, fold: Fold | None = None, refinement: int = 1
    ) -> Dictionary:
        """With the ladder of bandwidths that suits these rows."""
        dictionary = cls(family, *family.ladder(rows, refinement), fold)
        return dictionary if fold is None else dictionary._affordable(rows, fold)

    def _affordable(self, rows: Rows, fold: Fold) -> Dictionary:
        """Without the rungs whose correlated kernels would fold over many times. The narrowest stays."""
        rng = np.random.default_rng(0)
        shapes = self.family.shapes(rows.at_most(2000, rng), fold, rng)
        unit = max(Folded(shape.member(1.0, np.float64, 0), fold).widest_correlated for shape in shapes)
        count = max(np.count_nonzero(self.bandwidths * unit <= _WIDEST), 1)
        return replace(self, bandwidths=self.bandwidths[:count])

    def fit(self, rows: Rows, rng: np.random.Generator) -> Members:
        return Members(self.family.shapes(rows, self.fold, rng), self)

    def points(self, rows: Rows, rng: np.random.Generator) -> Array:
        """Held-out rows, as the members are to be asked about them."""
        points = self.family.points(rows, rng)
        return points if self.fold is None else self.fold(points)

    def eligible(self, n: int) -> Array:
        """Which rungs aggregation may give weight to. One stray row would buy the widest too much."""
        if self.spread is None:
            return np.ones(len(self.bandwidths), bool)
        return self.bandwidths <= self.spread * (self.family.widest if n >= 10 else 1.5)

    def with_safety(self, weights: Array, n: float) -> Array:
        """Give about 1/n to three rungs above those in use, for a new row that is unlike any seen.

        Past the data's spread the weight falls steeply, so that wild draws stay very rare.
        """
        if self.spread is None:
            return weights
        table = weights.reshape(-1, len(self.bandwidths))
        rungs = self.bandwidths / self.spread
        # A clustered member of bandwidth one or more has few components, so it is nearly free to evaluate.
        start = rungs[np.argmax(table.sum(axis=0).cumsum() > 0.9)]
        if self.family.clustered:
            start = max(start, 1)
        goals = np.r_[np.geomspace(min(start, 2), 4, 4)[1:], rungs[rungs > 4]]
        chosen = np.abs(np.log(rungs[:, None] / goals)).argmin(axis=0)
        floor = np.zeros(len(rungs))
        floor[chosen] = np.minimum(1, 4 / rungs[chosen] ** 4) / max(n, 30) / len(table) ** 0.5
        table = np.maximum(table, floor)
        return table.ravel() / table.sum()
