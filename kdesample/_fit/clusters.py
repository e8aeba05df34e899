"""Clusters of rows, each of which gives its rows' kernels their shape."""

import math
from typing import Any

import numpy as np

from kdesample._calculus import softmax
from kdesample._fit.rows import Rows
from kdesample._kernels.space import whitened, whitening_of
from kdesample._mixture import Mixture, moments, typical_covariance
from kdesample._types import Array

_EM_STEPS = 20
_EM_ROWS = 5000


class Clusters:
    """Rows sorted by cluster, with each cluster's mean and covariance.

    Every cluster's covariance gets d + 2 pseudo-rows of the pooled one: that of its island's clusters or,
    on an island too small to have a shape of its own, that of all clusters.
    """

    def __init__(self, rows: Rows, labels: Array) -> None:
        d = rows.values.shape[1]
        self.rows = rows.take(np.argsort(labels, kind="stable")) if labels.any() else rows
        self.sizes = np.bincount(labels)
        self.sizes = self.sizes[self.sizes > 0]
        self.bounds = np.r_[0, self.sizes.cumsum()]
        values, weights = self.rows.values, self.rows.weights / self.rows.weights.sum()
        self.log_weights, self.shares = np.log(weights), np.add.reduceat(weights, self.bounds[:-1])
        parts = [slice(*ends) for ends in zip(self.bounds, self.bounds[1:], strict=False)]
        self.means, scatters = map(
            np.array, zip(*(moments(values[p], weights[p]) for p in parts), strict=True)
        )
        counts = self.shares**2 / np.add.reduceat(weights**2, self.bounds[:-1]).clip(1e-300)
        islands = self.rows.islands[self.bounds[:-1]]
        peers = (islands[:, None] == islands) * counts
        large = peers.sum(axis=1) >= min(2 * (d + 2), peers.sum(axis=1).max())
        peers[~large] = counts * large
        pooled = np.tensordot(peers / peers.sum(axis=1, keepdims=True), scatters, 1)
        own = (counts / (counts + d + 2))[:, None, None]
        self.covariances = own * scatters + (1 - own) * pooled
        diagonals = np.einsum("kii->ki", self.covariances)
        diagonals += 1e-9 * diagonals + rows.steps**2 / 12

    def pooled(self) -> Array:
        """One shape for all clusters."""
        return typical_covariance(self.covariances, self.shares)

    def residuals(self) -> Array:
        """Each row about its cluster's mean, whitened by its cluster's covariance: a column per row."""
        parts = np.split(self.rows.values, self.bounds[1:-1])
        return np.hstack(list(map(whitened, parts, self.means, whitening_of(self.covariances)[0])))

    def member(self, bandwidth: float, dtype: Any, rtol: float) -> Mixture:
        """Kernels of `bandwidth**2` times the cluster's covariance, at rows shrunk to keep its variance.

        From a bandwidth of one on, the rows have all reached their cluster's mean.
        """
        covariances = bandwidth**2 * self.covariances
        if bandwidth >= 1:
            return Mixture.of(
                self.means, np.log(self.shares), np.arange(len(self.means) + 1), covariances, dtype, rtol
            )
        means = np.repeat(self.means, self.sizes, axis=0)
        centres = self.rows.values - means
        centres *= math.sqrt(1 - bandwidth**2)
        centres += means
        return Mixture.of(centres, self.log_weights, self.bounds, covariances, dtype, rtol)

    def owners(self, bandwidth: float) -> Array:
        """The row behind each of that member's components, or -1."""
        return self.rows.index if bandwidth < 1 else np.full(len(self.means), -1)


def cluster_labels(rows: Rows, count: int, rng: np.random.Generator) -> Array:
    """Split each island into up to `count` clusters by EM, and draw each row's from its responsibilities."""
    labels = rows.islands * count
    for island in np.unique(rows.islands) if count > 1 else ():
        members = np.flatnonzero(rows.islands == island)
        if len(members) >= 10:
            part = rows.take(members)
            whole = Clusters(part, np.zeros(part.size, np.int64))
            points = whole.residuals()[rows.steps > 0]
            floor = whitening_of(whole.covariances)[0][0][rows.steps > 0] * rows.steps
            labels[members] += _em(
                points, part.weights, floor @ floor.T / 12, min(count, part.size // 5), rng
            )
    return labels


def _em(points: Array, weights: Array, floor: Array, count: int, rng: np.random.Generator) -> Array:
    """Labels for the columns of `points`, from a Gaussian mixture that is fitted on some of them."""
    d, n = points.shape
    some = rng.permutation(n)[:_EM_ROWS]
    sample, weights = points[:, some], weights[some] / weights[some].mean()
    responsibilities = np.eye(count)[:, _seed_labels(sample, count, rng)]
    for _ in range(_EM_STEPS):
        weighted = responsibilities * weights
        counts = weighted.sum(axis=1) + 1e-9
        means = weighted @ sample.T / counts[:, None]
        scatters = np.stack([(sample * row) @ sample.T for row in weighted])
        scatters -= counts[:, None, None] * means[:, :, None] * means[:, None]
        prior = (d + 2) * scatters.sum(axis=0) / counts.sum()
        covariances = (scatters + prior) / (counts + d + 2)[:, None, None] + floor + 1e-6 * np.eye(d)
        model = Mixture.of(
            means, np.log(counts / counts.sum()), np.arange(count + 1), covariances, np.float64, 0
        )
        responsibilities = _responsibilities(model, sample)
    parts = np.array_split(points, n // _EM_ROWS + 1, axis=1)
    return np.concatenate([pick(_responsibilities(model, part).T, rng) for part in parts])


def _responsibilities(model: Mixture, points: Array) -> Array:
    kernels = model.kernel_sum
    whitened_points = kernels.whitening @ points - kernels.whitening @ model.centres[:, :, None]
    squares = np.einsum("kdn,kdn->kn", whitened_points, whitened_points)
    return softmax((model.arrays[1] + kernels.log_peaks)[:, None] - squares / 2, axis=0)


def _seed_labels(points: Array, count: int, rng: np.random.Generator) -> Array:
    """Each point's nearest of `count` seeds, which are chosen far apart as in k-means++."""
    distances = np.empty((count, points.shape[1]))
    chances = np.ones(points.shape[1])
    for k in range(count):
        distances[k] = np.square(points - points[:, pick(chances[None], rng)]).sum(axis=0)
        chances = distances[: k + 1].min(axis=0) + 1e-12
    return distances.argmin(axis=0)


def pick(chances: Array, rng: np.random.Generator) -> Array:
    """A column number for each row, with probability proportional to the row's entries."""
    edges = chances.cumsum(axis=1)
    return (edges[:, :-1] <= rng.random((len(edges), 1)) * edges[:, -1:]).sum(axis=1)
