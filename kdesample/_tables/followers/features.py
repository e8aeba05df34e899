"""Variables as trees and regressions take them: as bins, and as normal scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from kdesample._base.types import Array
from kdesample._kernels.features import encode
from kdesample._tables.columns.variables import Variable

_MOST_BINS = 127
# The shares of rows below the cuts: even in the middle, and finer in the tails.
_SHARES = np.r_[ndtr(np.linspace(-3.3, -2.45, 6)), np.arange(1, 100) / 100, ndtr(np.linspace(2.45, 3.3, 6))]


class Encoder(NamedTuple):
    """A gap has one more bin, and a score of zero."""

    cuts: Array
    centres: Array  # a value in each bin
    heights: Array  # and its normal score

    @classmethod
    def of(cls, x: Array) -> "Encoder":
        """Bins of about equal count, with a popular value in one of its own."""
        distinct, counts = np.unique(x[~np.isnan(x)], return_counts=True)
        if not len(distinct):
            return cls.of_levels(1)
        after = counts.cumsum() / counts.sum()
        lasts = np.arange(len(distinct))  # of each bin's values
        if len(distinct) > _MOST_BINS:
            popular = np.flatnonzero(counts >= max(5, counts.sum() / 100))
            lasts = np.unique(
                np.r_[np.searchsorted(after, _SHARES), popular, (popular - 1).clip(0), lasts[-1]]
            )
        middles = (after[lasts] + np.r_[0, after[lasts[:-1]]]) / 2
        cuts = (distinct[lasts[:-1]] + distinct[lasts[:-1] + 1]) / 2
        return cls(cuts, distinct[np.searchsorted(after, middles)].astype(float), ndtri(middles))

    @classmethod
    def of_levels(cls, count: int) -> "Encoder":
        levels = np.arange(float(count))
        return cls(levels[1:] - 0.5, levels, np.zeros(count))

    @classmethod
    def of_variable(cls, variable: Variable, x: Array) -> "Encoder":
        return cls.of_levels(variable.n_levels) if variable.n_levels else cls.of(x)

    @property
    def n_bins(self) -> int:
        return len(self.cuts) + 2

    def bins(self, x: Array) -> Array:
        features = Features.of([self], x[None])
        return features.bins[0]


class Features(NamedTuple):
    bins: Array  # (variables, rows)
    scores: Array  # (variables, rows)

    @classmethod
    def blank(cls, variables: int, rows: int) -> "Features":
        return cls(np.zeros((variables, rows), np.uint16), np.zeros((variables, rows), np.float32))

    @classmethod
    def of(cls, encoders: Sequence[Encoder], rows: Array) -> "Features":
        features = cls.blank(*rows.shape)
        for v, encoder in enumerate(encoders):
            features.set(v, encoder, rows[v])
        return features

    def set(self, v: int, encoder: Encoder, x: Array) -> None:
        encode(np.ascontiguousarray(x), *encoder, self.bins[v], self.scores[v])

    def take(self, which: Array) -> "Features":
        return Features(self.bins.take(which, axis=1), self.scores.take(which, axis=1))
