"""How well a few trees tell synthetic rows from real ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.threads import map_on_cores
from kdesample._kernels.trees import grow, walk
from kdesample._tables.followers.features import Encoder
from kdesample._tables.report.pairing import Paired

_ROWS = 20_000  # of each table
_TREES = 8
_LEVELS = 100  # of a category, for the trees
_MARKED_LEVELS = 8  # and for the regressions
_MOST_TERMS = 300
_WORST_AUC = 0.75  # that is not yet a problem
_BAGGED = 0.7  # the share of the rows that each tree sees


class Detection(NamedTuple):
    auc: float  # on rows that the trees have not seen; 0.5 is ideal
    error: float  # about its standard deviation

    def problems(self) -> list[str]:
        if self.auc < max(_WORST_AUC, 0.5 + 4 * self.error):
            return []
        return [
            f"A classifier tells synthetic rows from real ones with an AUC of {self.auc:.2f}; 0.5 is ideal."
        ]


def detect(columns: Sequence[Paired], people: Sequence[Array]) -> Detection:
    """For rows in random order. All of a person's rows are in one of the two folds."""
    n = min(len(columns[0].real), len(columns[0].synthetic), _ROWS)
    rng = np.random.default_rng(0)
    folds = np.concatenate([rng.permutation(own.max() + 1)[own[:n]] % 2 for own in people])
    labels = np.repeat(np.arange(2, dtype=np.int32), n)
    values = []
    for column in columns:
        both = np.r_[column.real[:n], column.synthetic[:n]]
        values.append(both if column.levels is None else both.clip(max=_LEVELS - 1))
    nominal = [column.levels is not None for column in columns]
    terms = _terms(values, nominal)
    aucs = []
    for used in (folds == 0, folds == 1):
        if len(np.unique(labels[used])) == len(np.unique(labels[~used])) == 2:
            features = [*values, *_surprises(terms, used & (labels == 0), labels[used], used)]
            aucs.append(_auc(_votes(features, nominal, labels, used), labels[~used]))
    sizes = np.min([column.sizes for column in columns], axis=0).clip(max=n)
    return Detection(float(np.mean(aucs or 0.5)), float(np.sqrt((1 / sizes).sum() / 8)))


def _terms(values: Sequence[Array], nominal: Sequence[bool]) -> list[Array]:
    """For each column, its normal score or the marks of its commonest levels: (terms, rows)."""
    marked = int(np.clip(_MOST_TERMS // len(values), 1, _MARKED_LEVELS))
    terms = []
    for x, is_nominal in zip(values, nominal, strict=True):
        if is_nominal:
            terms.append((x == np.arange(marked)[:, None]) * 1.0)
        else:
            encoder = Encoder.of(x)
            terms.append(np.nan_to_num(np.interp(x, encoder.centres, encoder.heights))[None])
    return terms


def _surprises(terms: Sequence[Array], real: Array, labels: Array, used: Array) -> list[Array]:
    """How far each column is from what the others predict in real rows; all of that; and a linear guess.

    A tree's first split cannot see lost dependence, because no single column changes.
    """
    design = np.concatenate(terms)
    design -= design[:, real].mean(axis=1, keepdims=True)
    count = real.sum()
    covariance = design[:, real] @ design[:, real].T / count
    ridge = 1e-3 + len(design) / count / 4
    precision = np.linalg.inv(covariance + ridge * np.eye(len(design)))
    residuals = precision @ design  # of each term's regression on the others, over their variances
    starts = np.cumsum([0, *map(len, terms[:-1])])
    by_column = np.add.reduceat(residuals**2 / precision.diagonal()[:, None], starts)
    mahalanobis = (residuals * design).sum(axis=0)
    discriminant = design[:, used] @ labels @ residuals
    return [*by_column, mahalanobis, discriminant]


def _votes(features: Sequence[Array], nominal: Sequence[bool], labels: Array, used: Array) -> Array:
    """For the rows that are not `used`: the share of synthetic rows in their leaves, summed over trees."""
    is_nominal = np.array([*nominal, *[False] * (len(features) - len(nominal))])
    encoders = [
        Encoder.of_levels(_LEVELS) if own else Encoder.of(x)
        for x, own in zip(features, is_nominal, strict=True)
    ]
    bins = np.array([encoder.bins(x) for encoder, x in zip(encoders, features, strict=True)])
    n_bins = np.array([encoder.n_bins for encoder in encoders])
    every = np.arange(len(labels))

    def vote(seed: int) -> Array:
        rows = np.flatnonzero(used & (np.random.default_rng(seed).random(len(used)) < _BAGGED))
        if not len(rows):
            return np.zeros((~used).sum())
        tree = grow(bins[:, rows].T.copy(), n_bins, is_nominal, labels[rows], False)[0]
        leaves = np.zeros(len(every), np.int32)
        walk(tree, bins, bins[0], every, leaves)
        synthetic = np.bincount(leaves[rows], labels[rows], len(tree.size))
        shares = (synthetic + 2) / (tree.size + 4)  # so that a small leaf's is near a half
        return shares[leaves[~used]]

    return np.sum(list(map_on_cores(vote, range(_TREES))), axis=0)


def _auc(votes: Array, labels: Array) -> float:
    real = np.sort(votes[labels == 0])
    below = sum(np.searchsorted(real, votes[labels == 1], side).mean() for side in ("left", "right"))
    return float(below / 2 / len(real))
