"""How much variables say about each other, which settles their order and each follower's inputs."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtri

from kdesample._base.types import Array
from kdesample._kernels.features import joint_entropies
from kdesample._tables.columns.limits import POPULAR
from kdesample._tables.followers.growing import Inputs, Training
from kdesample._tables.followers.ridge import SCORE

_ROWS = 5000
_CLASSES = 16
_OCTILES = ndtri(np.arange(1, 8) / 8)
_TREE_INPUTS = 24
_RIDGE_TERMS = 250
_RIDGE_LEVELS = 12  # of one variable
_SPIKE = 0.04  # the share of rows at which a number's bin gets a term of its own


class Dependence:
    def __init__(self, training: Training) -> None:
        some = training.take(np.arange(min(len(training), _ROWS)))
        self._encoding = training.encoding
        classes = np.empty(some.features.bins.shape, np.uint8)
        self._terms = []
        for feature, (bins, scores) in enumerate(zip(*some.features, strict=True)):
            counts = np.bincount(bins)
            common = np.argsort(-counts, kind="stable")
            if self._encoding.n_levels(feature):
                classes[feature] = np.argsort(common).clip(max=_CLASSES - 1)[bins]
                count = min(np.count_nonzero(counts >= POPULAR), np.count_nonzero(counts) - 1)
                levels = common[:count].tolist()
            else:
                gaps = bins == self._encoding.encoders[feature].n_bins - 1
                classes[feature] = np.where(gaps, len(_OCTILES) + 1, np.searchsorted(_OCTILES, scores))
                count = np.count_nonzero(counts >= max(_SPIKE * len(bins), 50))
                levels = [SCORE, *common[:count].tolist()]
            self._terms.append([(feature, level) for level in levels[:_RIDGE_LEVELS]])
        self.information = _mutual_information(classes)

    def inputs(self, v: int, earlier: Sequence[int]) -> Inputs:
        """The features of the earlier variables that say most about one."""
        features = [*earlier, *self._encoding.differences(set(earlier))]
        ranked = sorted(features, key=lambda other: (-self.information[v, other], other))
        terms = [term for other in ranked for term in self._terms[other]][:_RIDGE_TERMS]
        return Inputs(np.array(ranked[:_TREE_INPUTS], np.int64), np.array(terms, np.int64).reshape(-1, 2).T)

    def spanning_order(self) -> list[int]:
        """By Prim's algorithm: next is always the variable that has most in common with one before it."""
        count = len(self._encoding.variables)
        information = self.information[:count, :count]
        best = np.zeros(len(information))
        order: list[int] = []
        for _ in information:
            best[order] = -np.inf
            order.append(int(np.argmax(best if order else information.sum(axis=1))))
            best = np.maximum(best, information[order[-1]])
        return order


def _mutual_information(classes: Array) -> Array:
    """In nats, less what chance gives, and zero on the diagonal."""
    d, n = classes.shape
    counts = np.arange(n + 1)
    sums = np.empty((d, d))
    joint_entropies(classes, counts * np.log(counts.clip(1)), np.zeros(_CLASSES**2, np.int64), sums)
    own = sums.diagonal()
    freedom = np.array([len(np.unique(row)) - 1 for row in classes])
    information = np.log(n) + (sums - own - own[:, None] - np.outer(freedom, freedom) / 2) / n
    return information.clip(0) * (1 - np.eye(d))
