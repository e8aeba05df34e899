"""Variables as trees and regressions take them: as bins, and as normal scores."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from kdesample._base.types import Array
from kdesample._kernels.features import find_bins, find_scores
from kdesample._kernels.threads import map_on_cores
from kdesample._tables.columns.variables import Variables

_ENCODER_ROWS = 20_000
_MOST_BINS = 127
# The shares of rows below the cuts: even in the middle, and finer in the tails.
_SHARES = np.r_[ndtr(np.linspace(-3.3, -2.45, 6)), np.arange(1, 100) / 100, ndtr(np.linspace(2.45, 3.3, 6))]


class Encoder(NamedTuple):
    """A gap has one more bin, and a score of zero."""

    cuts: Array
    centres: Array  # a value in each bin
    heights: Array  # and its normal score

    @classmethod
    def of(cls, x: Array) -> Encoder:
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
    def of_levels(cls, count: int) -> Encoder:
        levels = np.arange(float(count))
        return cls(levels[1:] - 0.5, levels, np.zeros(count))

    @property
    def n_bins(self) -> int:
        return len(self.cuts) + 2

    def bins(self, x: Array) -> Array:
        bins = np.empty(len(x), np.uint32)
        find_bins(np.ascontiguousarray(x), self.cuts, bins)
        return bins.astype(np.uint16)


class Features(NamedTuple):
    bins: Array  # (features, rows)
    scores: Array  # (features, rows)

    @classmethod
    def blank(cls, features: int, rows: int) -> Features:
        return cls(np.zeros((features, rows), np.uint16), np.zeros((features, rows), np.float32))

    def take(self, which: Array) -> Features:
        return Features(self.bins.take(which, axis=1), self.scores.take(which, axis=1))


@dataclass(frozen=True)
class Encoding:
    """The features of a table: each variable, and then the differences of some pairs of numbers.

    A tree can hardly tell how long a trip took from when it started and when it ended.
    """

    variables: Variables
    pairs: Sequence[tuple[int, int]]
    encoders: Sequence[Encoder]  # one for each feature

    @classmethod
    def of(cls, variables: Variables, pairs: Sequence[tuple[int, int]], rows: Array) -> Encoding:
        """For rows in random order."""
        unfitted = cls(variables, pairs, [])

        def encoder(feature: int) -> Encoder:
            if count := unfitted.n_levels(feature):
                return Encoder.of_levels(count)
            x = unfitted._values(feature, rows)
            return Encoder.of(x[~np.isnan(x)][:_ENCODER_ROWS])

        return cls(variables, pairs, list(map_on_cores(encoder, range(len(unfitted)))))

    def __len__(self) -> int:
        return len(self.variables) + len(self.pairs)

    def n_levels(self, feature: int) -> int:
        return self.variables[feature].n_levels if feature < len(self.variables) else 0

    def sources(self, feature: int) -> tuple[int, ...]:
        return (feature,) if feature < len(self.variables) else self.pairs[feature - len(self.variables)]

    def differences(self, drawn: Collection[int]) -> list[int]:
        """The features of the pairs that these variables complete."""
        return [f for f, (a, b) in enumerate(self.pairs, len(self.variables)) if a in drawn and b in drawn]

    def _values(self, feature: int, rows: Array) -> Array:
        if feature < len(self.variables):
            return np.ascontiguousarray(rows[feature])
        first, second = (self.variables.amounts(v, rows[v]) for v in self.sources(feature))
        return (second - first).astype(np.float32).astype(float)  # so that rounding does not part equal ones

    def set(self, features: Features, feature: int, rows: Array) -> None:
        encoder = self.encoders[feature]
        x = self._values(feature, rows)
        features.bins[feature] = encoder.bins(x)
        find_scores(x, features.bins[feature], encoder.centres, encoder.heights, features.scores[feature])

    def encode(self, rows: Array) -> Features:
        features = Features.blank(len(self), rows.shape[1])
        for feature in range(len(self)):
            self.set(features, feature, rows)
        return features
