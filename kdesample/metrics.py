"""How far samples are from other samples or from a target. Memory grows with n + m, never n * m.

Distances are in the data's own units, except in `copying`: standardize columns that differ in scale.
"""

import math
from typing import Any

import numpy as np
lazy from scipy.spatial import KDTree

from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Seed
from kdesample._calculus import batches
from kdesample._frames import Header
from kdesample._kernels.space import spaced, squared_distances
from kdesample._mixture import Mixture
from kdesample._samplers.target import Target, as_target

__all__ = ["copying", "fisher_divergence", "kernel_stein_discrepancy", "mmd", "sliced_wasserstein"]


def _samples(least: int, **named: Data) -> list[Array]:
    """Arrays with the first one's columns."""
    header = Header.read(*next((data, name) for name, data in named.items()))[0]
    arrays = [header.rows(data, name) for name, data in named.items()]
    for name, array in zip(named, arrays, strict=True):
        if len(array) < least:
            raise ValueError(f"{name} has {len(array)} rows, but needs at least {least}")
    return arrays


def _length(bandwidth: float | None, x: Array) -> float:
    """The given bandwidth, or the median distance between distinct rows."""
    if bandwidth is not None:
        return check.number(bandwidth, "bandwidth", positive=True)
    some = x[spaced(len(x), 500)].T
    squares = squared_distances(some, some)
    return math.sqrt(np.median(squares[squares > 0])) if squares.any() else 1.0


def mmd(x: Data, y: Data, *, bandwidth: float | None = None) -> float:
    """The maximum mean discrepancy between two samples, under a Gaussian kernel.

    This is the root of the unbiased estimate of its square, or zero where that is negative. The default
    bandwidth is the median distance between rows of `y`. It costs three kernel sums.

    Examples
    --------
    >>> x, y = np.random.default_rng(0).normal(size=(2, 5000))
    >>> round(mmd(x + 1, y, bandwidth=1.0), 1)
    0.4
    """
    x, y = _samples(2, x=x, y=y)
    length = _length(bandwidth, y)

    def mean_kernel(a: Array, b: Array) -> float:
        log_volume = a.shape[1] * math.log(length * math.sqrt(2 * math.pi))
        mean = np.exp(Mixture(a, length**2).logpdf(b) + log_volume).mean()
        return (len(a) * mean - 1) / (len(a) - 1) if a is b else mean

    return math.sqrt(max(mean_kernel(x, x) + mean_kernel(y, y) - 2 * mean_kernel(x, y.view()), 0))


def sliced_wasserstein(x: Data, y: Data, *, n_directions: int = 128, rng: Seed = 0) -> float:
    """The root mean square of the 2-Wasserstein distance along random directions, in O(n log n) for each.

    Examples
    --------
    >>> sliced_wasserstein([0.0, 1.0], [3.0, 4.0])
    3.0
    """
    x, y = _samples(1, x=x, y=y)
    n, d = x.shape
    m = len(y)
    count = check.count(n_directions, "n_directions", 1)
    check.at_most(count, 100_000, "the distance", "directions")
    directions = np.random.default_rng(rng).standard_normal((count if d > 1 else 1, d))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    # Both quantile functions are constant between these steps, which count in units of 1 / (n m).
    steps = np.union1d(np.arange(n + 1) * m, np.arange(m + 1) * n)
    i = steps[:-1] // m
    j = steps[:-1] // n
    widths = np.diff(steps) / (n * m)
    return math.sqrt(np.mean([widths @ np.square(np.sort(x @ u)[i] - np.sort(y @ u)[j]) for u in directions]))


def _scores(target: Target, x: Data) -> tuple[Array, Array]:
    """The rows in the target's column order, and its scores there."""
    rows = target.read(x, "x")[1]
    return rows, target.evaluate(rows)[1]


def kernel_stein_discrepancy(x: Data, target: Any, *, bandwidth: float | None = None) -> float:
    """How far a sample is from a target of which only the score is known, in O(n**2 d) time.

    The kernel is `(1 + distance**2 / bandwidth**2) ** -0.5`, by default at the median distance.
    As with `mmd`, this is the root of an unbiased estimate. It cannot see wrong weights of distant modes.
    `target` is anything that `langevin` takes.
    """
    target = as_target(target)
    if target.fold is not None:
        raise ValueError(
            "Stein's identity does not hold at a model's bounds or periods; use mmd on its draws"
        )
    x, scores = _scores(target, x)
    if len(x) < 2:
        raise ValueError(f"x has {len(x)} rows, but needs at least 2")
    if mixture := target.mixture:
        x = x[:, mixture.varying]
        scores = scores[:, mixture.varying]
    n, d = x.shape
    length = _length(bandwidth, x)
    x = (x - np.median(x, axis=0)) / length
    scores = scores * length
    norms = np.square(x).sum(axis=1)
    pulls = (x * scores).sum(axis=1)
    total = 0.0
    for part in batches(n, 8 * n, "comparing"):
        later = slice(part.start, None)
        inverse = 1 / np.maximum(1 + norms[part, None] + norms[later] - 2 * x[part] @ x[later].T, 1)
        cross = pulls[part, None] + pulls[later] - x[part] @ scores[later].T - scores[part] @ x[later].T
        stein = np.sqrt(inverse) * (scores[part] @ scores[later].T + inverse * (cross + d - 3 + 3 * inverse))
        total += np.triu(stein, 1).sum()
    return math.sqrt(max(2 * total / (n * (n - 1)), 0)) / length


def fisher_divergence(x: Data, model: Any, truth: Any) -> float:
    """The mean squared difference between two targets' scores at rows `x` that follow `truth`.

    Examples
    --------
    >>> round(fisher_divergence([0.0, 1.0], Mixture([0.0], 1.0), Mixture([2.0], 1.0)), 6)
    4.0
    """
    rows, scores = _scores(as_target(model), x)
    true_rows, true_scores = _scores(as_target(truth), x)
    if not len(rows):
        raise ValueError("x has no rows")
    if not np.array_equal(rows, true_rows):
        raise ValueError("model and truth must have the same columns in one order; marginal reorders them")
    return float(np.square(scores - true_scores).sum(axis=1).mean())


def copying(synthetic: Data, train: Data, held_out: Data) -> float:
    """The share of synthetic rows that are nearer to a training row than to any held-out row.

    0.5 is ideal, and 1 is memorised. Columns are scaled by their spread, ties count half, and the odds are
    corrected for sets of unequal size.

    Examples
    --------
    >>> train, held_out = np.random.default_rng(0).normal(size=(2, 100, 3))
    >>> copying(train, train, held_out)
    1.0
    """
    train, held_out, synthetic = _samples(1, train=train, held_out=held_out, synthetic=synthetic)
    # By the real spread alone, noise in a nearly constant column would drown all the others.
    spread = np.maximum(train.std(axis=0), synthetic.std(axis=0))
    spread[np.ptp(np.r_[train, synthetic], axis=0) == 0] = 1
    trees = [KDTree(rows / spread) for rows in (train, held_out)]
    near, far = np.empty((2, len(synthetic)))
    for part in batches(len(synthetic), 256 * len(spread), "comparing"):
        near[part], far[part] = (tree.query(synthetic[part] / spread)[0] for tree in trees)
    tied = np.isclose(near, far, rtol=1e-9, atol=0)
    wins = (near < far)[~tied].sum() / len(train)
    losses = (near > far)[~tied].sum() / len(held_out)
    return float(0.5 * tied.mean() + (1 - tied.mean()) * wins / (wins + losses or 1))
