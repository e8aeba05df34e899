"""Clusters of rows, each of which gives its rows' kernels their shape."""

import math
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._calculus import pick, softmax
from kdesample._fit.rows import Rows
from kdesample._kernels.space import factors_of, spaced, whitened, whitening_of
from kdesample._mixture import Mixture, moments, typical_covariance

_EM_STEPS = 20
_EM_ROWS = 5000


class Clusters:
    """Rows sorted by cluster, with each cluster's mean and covariance.

    Every cluster's covariance gets d + 2 pseudo-rows of the pooled one: that of its region's clusters or,
    on a region too small to have a shape of its own, that of all clusters. With `soften`, correlations are
    also shrunk as far as held-out rows would prefer.
    """

    def __init__(self, rows: Rows, labels: Array, soften: bool = False) -> None:
        d = rows.values.shape[1]
        self.rows = rows.take(np.argsort(labels, kind="stable")) if labels.any() else rows
        self.sizes = np.bincount(labels)
        self.sizes = self.sizes[self.sizes > 0]
        self.bounds = np.r_[0, self.sizes.cumsum()]
        values = self.rows.values
        weights = self.rows.weights / self.rows.weights.sum()
        self.log_weights = np.log(weights)
        self.shares = np.add.reduceat(weights, self.bounds[:-1])
        parts = [slice(*ends) for ends in zip(self.bounds, self.bounds[1:], strict=False)]
        self.means, scatters = map(
            np.array, zip(*(moments(values[p], weights[p]) for p in parts), strict=True)
        )
        counts = self.shares**2 / np.add.reduceat(weights**2, self.bounds[:-1]).clip(1e-300)
        regions = self.rows.regions[self.bounds[:-1]]
        peers = (regions[:, None] == regions) * counts
        large = peers.sum(axis=1) >= min(2 * (d + 2), peers.sum(axis=1).max())
        peers[~large] = counts * large
        pooled = np.tensordot(peers / peers.sum(axis=1, keepdims=True), scatters, 1)
        own = (counts / (counts + d + 2))[:, None, None]
        self.covariances = own * scatters + (1 - own) * pooled
        diagonals = np.einsum("kii->ki", self.covariances)
        if soften:
            residuals = values - np.repeat(self.means, self.sizes, axis=0)
            amounts = np.full(len(parts), _softening(residuals, len(parts)))
            for k in np.flatnonzero(self.sizes > d + 2):  # pooled, opposite correlations would look like none
                amounts[k] = min(amounts[k], _softening(residuals[parts[k]], 1))
            self.covariances *= 1 - amounts[:, None, None] * (1 - np.eye(d))
        diagonals += 1e-9 * diagonals + rows.steps**2 / 12

    def pooled(self) -> Array:
        """One shape for all clusters."""
        return typical_covariance(self.covariances, self.shares)

    def residuals(self) -> Array:
        """Each row about its cluster's mean, whitened by its cluster's covariance: a column per row."""
        parts = np.split(self.rows.values, self.bounds[1:-1])
        whitening = whitening_of(self.covariances)[0]
        return np.hstack(list(map(whitened, parts, self.means, whitening, strict=True)))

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


def _softening(residuals: Array, n_means: int) -> float:
    """How far to shrink correlations towards zero: the amount with the best leave-one-out likelihood."""
    residuals = residuals[spaced(len(residuals), 2000)]
    n = len(residuals)
    spread = np.sqrt(np.square(residuals).mean(axis=0))
    standard = residuals[:, spread > 0] / spread[spread > 0]
    eigenvalues, axes = np.linalg.eigh(standard.T @ standard / n)
    amounts = np.array([1e-12, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.75])
    variances = np.outer(np.maximum(eigenvalues, 0), 1 - amounts) + amounts
    squares = np.square(standard @ axes) @ (1 / variances)
    left = np.maximum(1 - (1 - amounts) * squares / max(n - n_means, 1), 1e-12)
    losses = np.log(variances).sum(axis=0) + (
        np.log(left) + np.minimum(squares / left, 10 * len(axes) + 20)
    ).mean(axis=0)
    return float(amounts[np.argmin(losses)])


def cluster_labels(rows: Rows, count: int, rng: np.random.Generator, marks: Array | None = None) -> Array:
    """Split each region into up to `count` clusters by EM, and draw each row's from its responsibilities.

    `marks` are the rows' categories, one-hot, if they have any.
    """
    labels = rows.regions * count
    marks = np.zeros((rows.size, 0), np.float32) if marks is None else marks
    for region in np.unique(rows.regions) if count > 1 else ():
        members = np.flatnonzero(rows.regions == region)
        if len(members) >= 10:
            part = rows.take(members)
            live = rows.steps > 0
            whole = Clusters(part, np.zeros(part.size, np.int64))
            rounding = whitening_of(whole.covariances)[0][0][live] * rows.steps
            factor = factors_of(whole.covariances)[0][live][:, live]
            plain = factor / np.linalg.norm(factor, axis=1, keepdims=True)
            features = np.vstack([whole.residuals()[live], marks[members].T], dtype=np.float32)
            labels[members] += _em(
                features, part.weights, rounding @ rounding.T / 12, plain, min(count, part.size // 5), rng
            )
    return labels


def _em(
    features: Array, weights: Array, floor: Array, plain: Array, count: int, rng: np.random.Generator
) -> Array:
    """Labels for the columns of `features`, from a mixture that is fitted on some of them.

    The first rows, as many as `floor` has, are Gaussian within a cluster. The rest are one-hot categories.
    They come whitened, which hides clusters from k-means, so it sees them through `plain`: only standardized.
    """
    d = len(floor)
    n = features.shape[1]
    some = rng.permutation(n)[:_EM_ROWS]
    sample = features.take(some, axis=1)
    weights = (weights[some] / weights[some].mean()).astype(np.float32)
    points = sample[:d]
    overall = (sample[d:] @ weights + 0.1) / len(some)

    def responsibilities(batch: Array) -> Array:
        whitened_points = (whitening.reshape(-1, d).astype(np.float32) @ batch[:d]).reshape(count, d, -1)
        whitened_points -= (whitening @ means[:, :, None]).astype(np.float32)
        logits = log_chances @ batch[d:] - np.einsum("kdn,kdn->kn", whitened_points, whitened_points) / 2
        logits += (np.log(counts) + log_peaks).astype(np.float32)[:, None]
        return softmax(np.maximum(logits, logits.max(axis=0) - 40), axis=0)  # no subnormal numbers

    shares = _k_means(np.vstack([plain @ points, sample[d:]], dtype=np.float32), count, rng)
    for _ in range(_EM_STEPS):
        weighted = shares * weights
        counts = weighted.sum(axis=1, dtype=float) + 1e-6
        sums = weighted @ sample.T
        means = sums[:, :d] / counts[:, None]
        log_chances = np.log((sums[:, d:] + overall) / (counts[:, None] + 1), dtype=np.float32)
        scatters = (
            ((weighted[:, None] * points).reshape(-1, len(some)) @ points.T)
            .reshape(count, d, d)
            .astype(float)
        )
        scatters -= counts[:, None, None] * means[:, :, None] * means[:, None]
        prior = (d + 2) * scatters.sum(axis=0) / counts.sum()
        whitening, log_peaks = whitening_of(
            (scatters + prior) / (counts + d + 2)[:, None, None] + floor + 1e-4 * np.eye(d)
        )
        shares = responsibilities(sample)
    parts = np.array_split(features, n // _EM_ROWS + 1, axis=1)
    return np.concatenate([pick(responsibilities(part).T, rng) for part in parts])


def _k_means(points: Array, count: int, rng: np.random.Generator) -> Array:
    """One-hot labels (count, n) for the columns of `points`, from seeds that are chosen far apart."""
    norms = np.square(points).sum(axis=0)
    means = []
    nearest = np.full(points.shape[1], 1e30)
    for _ in range(count):
        means.append(points[:, pick(nearest[None], rng)[0]])
        nearest = np.clip(norms - 2 * means[-1] @ points + means[-1] @ means[-1], 1e-9, nearest)
    centres = np.array(means)
    for _ in range(6):
        distances = np.square(centres).sum(axis=1)[:, None] - 2 * centres @ points
        labels = (distances == distances.min(axis=0)).astype(np.float32)
        centres = labels @ points.T / np.maximum(labels.sum(axis=1), 1)[:, None]
    return labels
