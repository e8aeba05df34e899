"""How far synthetic columns, and pairs of them, are from the real ones."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._tables.report.pairing import Paired

COLUMN_BINS = 20
PAIR_BINS = 5
MOST_ROWS = 100_000
_PAIR_CELLS = 300_000_000  # rows times pairs
_MATTERS = 0.05  # of the rows
_CORRELATION_MATTERS = 0.25
_DEVIATIONS = 5  # standard ones, beyond which a difference is not chance


class Distances(NamedTuple):
    """Total variation: the share of rows in the wrong bin."""

    distance: Array
    chance: Array  # its mean for two samples of one law
    spread: Array  # and its standard deviation

    @property
    def excess(self) -> Array:
        return self.distance - self.chance

    @property
    def matter(self) -> Array:
        return self.excess > np.maximum(_MATTERS, _DEVIATIONS * self.spread)


def shares_of(bins: Sequence[Array], count: int) -> Array:
    """(2, count): of the real and of the synthetic rows."""
    return np.array([np.bincount(own, minlength=count) / len(own) for own in bins])


def _distance(shares: Array, sizes: Array) -> tuple[float, float, float]:
    pooled = sizes @ shares / sizes.sum()
    variances = pooled * (1 - pooled) * (1 / sizes).sum()  # of each difference, which is about normal
    chance = np.sqrt(variances / (2 * np.pi)).sum()
    spread = np.sqrt(variances.sum() * (1 - 2 / np.pi) / 2)
    return np.abs(shares[0] - shares[1]).sum() / 2, chance, spread


def column_distances(columns: Sequence[Paired]) -> Distances:
    results = []
    for column in columns:
        shares = shares_of(column.binned(COLUMN_BINS, MOST_ROWS), COLUMN_BINS + 1)
        results.append(_distance(shares, column.sizes.clip(max=MOST_ROWS)))
    return Distances(*np.transpose(results))


def joint_shares(first: Sequence[Array], second: Sequence[Array]) -> Array:
    """From two columns' coarse bins: (2, bins squared)."""
    count = PAIR_BINS + 1
    return shares_of([count * a + b for a, b in zip(first, second, strict=True)], count**2)


def pair_distances(columns: Sequence[Paired]) -> Distances:
    """(columns, columns). On the diagonal is each column alone, in the same coarse bins."""
    d = len(columns)
    most = min(MOST_ROWS, _PAIR_CELLS // d**2)
    bins = [column.binned(PAIR_BINS, most) for column in columns]
    results = np.empty((3, d, d))
    for j, k in itertools.combinations_with_replacement(range(d), 2):
        sizes = np.minimum(columns[j].sizes, columns[k].sizes).clip(max=most)
        results[:, j, k] = results[:, k, j] = _distance(joint_shares(bins[j], bins[k]), sizes)
    return Distances(*results)


def own_share(pairs: Distances) -> Distances:
    """The pairs' distances, less what is wrong with the worse of their columns alone."""
    alone = pairs.excess.diagonal().clip(0)
    return pairs._replace(distance=pairs.distance - np.maximum.outer(alone, alone))


class Correlations(NamedTuple):
    """Of ranks. In a small table they show lost dependence long before the bins do."""

    real: Array
    synthetic: Array
    matter: Array


def rank_correlations(columns: Sequence[Paired]) -> Correlations:
    bins = [column.binned(COLUMN_BINS, _PAIR_CELLS // 100 // len(columns)) for column in columns]
    is_ordered = np.array([column.levels is None or len(column.levels) == 2 for column in columns])
    real, synthetic = (_correlations(np.array(own, float)) for own in zip(*bins, strict=True))
    filled = np.array([[(own < COLUMN_BINS).mean() for own in pair] for pair in bins])
    sizes = np.minimum([column.sizes for column in columns], list(map(len, bins[0]))) * filled
    # Fisher's transform of a correlation of n pairs has a variance of 1 / (n - 3).
    errors = np.sqrt((1 / (np.minimum(sizes, sizes[:, None]) - 3).clip(0.1)).sum(axis=2))
    far = np.abs(np.arctanh(0.99 * real) - np.arctanh(0.99 * synthetic)) > _DEVIATIONS * errors
    varies = is_ordered & (real.diagonal() > 0) & (synthetic.diagonal() > 0)
    is_large = np.abs(real - synthetic) > _CORRELATION_MATTERS
    return Correlations(real, synthetic, far & is_large & np.outer(varies, varies))


def _correlations(bins: Array) -> Array:
    """A gap counts as the mean."""
    present = bins < COLUMN_BINS
    means = (bins * present).sum(axis=1) / present.sum(axis=1).clip(1)
    centred = present * (bins - means[:, None])
    centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-9)
    return centred @ centred.T
