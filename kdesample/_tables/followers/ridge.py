"""A linear prediction of a follower, which gathers the many weak signals that a tree would miss."""

from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.features import predict
from kdesample._tables.followers.features import Features

SCORE = -1  # the level of a term that is a number's normal score
_MOST_ROWS = 10_000
_WORK = 3e8  # rows times terms squared


class Ridge(NamedTuple):
    """A term is a feature's score, or whether it is in the bin `level`."""

    features: Array
    levels: Array
    slopes: Array

    def predict(self, features: Features) -> Array:
        out = np.zeros(features.bins.shape[1], np.float32)
        predict(*features, *self, out)
        return out.astype(float)


def fit_ridge(features: Features, terms: Array, rows: Array, y: Array) -> Ridge:
    """`terms` is (2, terms), and `rows` are in random order. The penalty is by empirical Bayes."""
    used, levels = np.ascontiguousarray(terms)
    rows = rows[: int(np.clip(_WORK / max(len(levels), 1) ** 2, 10 * len(levels), _MOST_ROWS))]
    design = features.scores[used].take(rows, axis=1)
    marked = levels != SCORE
    design[marked] = features.bins[used[marked]].take(rows, axis=1) == levels[marked, None]
    design -= design.mean(axis=1, keepdims=True)
    y = (y[rows] - y[rows].mean()).astype(np.float32)
    gram = (design @ design.T).astype(float)
    moments = (design @ y).astype(float)
    n = len(rows)
    total = float(y @ y)
    size = gram.trace() / n  # about how many terms there are, counting a rare level as less than one
    if not total or not size:
        return Ridge(used[:0], levels[:0], np.zeros(0))
    identity = np.eye(len(gram))
    slopes = np.linalg.solve(gram + 1e-4 * n * identity, moments)
    noise = (1 - slopes @ moments / total) * n / max(n - len(gram) - 1, 1)
    noise = np.clip(noise, 1e-4, 0.97)  # as a share of the variance
    penalty = max(size * noise / (1 - noise), 1e-5 * n)
    return Ridge(used, levels, np.linalg.solve(gram + penalty * identity, moments))
