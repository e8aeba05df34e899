"""Derivatives and integrals of a mixture that the fused kernel does not give."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.progress import progress
from kdesample._base.types import Array
from kdesample._mixture import Mixture


def batches(count: int, floats_each: int, label: str) -> Iterator[slice]:
    """Slices of range(count) whose working arrays stay small, under a progress bar."""
    size = max(2**20 // floats_each, 1)
    with progress(count, label) as tick:
        for start in range(0, count, size):
            yield slice(start, min(start + size, count))
            tick(size)


def log_sum(terms: Array, axis: int = -1) -> Array:
    """`log(sum(exp(terms)))`. SciPy's is slow to start, and slower to import."""
    top = terms.max(axis=axis, keepdims=True)
    below = np.maximum(terms - np.maximum(top, np.finfo(float).min), -700)  # underflow is slow
    return np.log(np.exp(below, out=below).sum(axis=axis)) + top.squeeze(axis)


def softmax(terms: Array, axis: int = -1) -> Array:
    shares = np.exp(terms - terms.max(axis=axis, keepdims=True))
    return shares / shares.sum(axis=axis, keepdims=True)


def pick(chances: Array, rng: np.random.Generator) -> Array:
    """A column number for each row, with probability proportional to the row's entries."""
    edges = chances.cumsum(axis=1)
    return (edges[:, :-1] <= rng.random((len(edges), 1)) * edges[:, -1:]).sum(axis=1)


def hessian(mixture: Mixture, x: Array) -> Array:
    """The Hessian of log p: the posterior covariance of the components' scores, less their mean precision."""
    check.require_memory(x.size * mixture.d, f"{len(x):,} Hessians", "ask for them in smaller batches")
    out = np.zeros((len(x), mixture.d, mixture.d))
    score = mixture.evaluate(x)[1]
    for part in batches(len(x), mixture.centres.size, "Hessians"):
        posterior = softmax(mixture.log_terms(x[part]))
        for (rows, _), whitening in zip(mixture.blocks(), mixture.kernel_sum.whitening, strict=True):
            precision = whitening.T @ whitening
            shares = posterior[:, rows]
            spread = (mixture.centres[rows] - x[part, None]) @ precision - score[part, None]
            out[part] += (spread.mT * shares[:, None]) @ spread
            out[part] -= np.multiply.outer(shares.sum(axis=1), precision)
    return out


def log_inner_product(first: Mixture, second: Mixture) -> float:
    """The log of the integral of the two densities' product, in closed form: variances add."""
    points, log_weights = first.arrays[:2]
    terms = [
        second.with_covariances(second.covariances + covariance).logpdf(points[rows]) + log_weights[rows]
        for rows, covariance in first.blocks()
    ]
    return float(log_sum(np.concatenate(terms)))


def leave_one_out(law: Any, weights: Array, x: Array, owners: Array) -> Array:
    """The log-density at each row of `x` without the components that it owns. No row owns those marked -1.

    `law` is a mixture, folded or not, and `weights` are its components'. Subtracting a row's own terms would
    cancel where it matters most. So each half of the rows is evaluated against the other half's components,
    and then against its own by the same rule.
    """
    total = np.full(len(x), -np.inf)

    def add(rows: slice, components: Array) -> None:
        if len(components):
            total[rows] = np.logaddexp(total[rows], law.part(components).evaluate(x[rows], gradient=False)[0])

    def within(start: int, stop: int, components: Array) -> None:
        if stop - start > 64:
            middle = (start + stop) // 2
            left = owners[components] < middle
            add(slice(start, middle), components[~left])
            add(slice(middle, stop), components[left])
            within(start, middle, components[left])
            within(middle, stop, components[~left])
        elif len(components):
            terms = law.part(components).log_terms(x[start:stop])
            terms[owners[components] - start, np.arange(len(components))] = -np.inf
            total[start:stop] = np.logaddexp(total[start:stop], log_sum(terms))

    add(slice(None), np.flatnonzero(owners < 0))
    within(0, len(x), np.flatnonzero(owners >= 0))
    return total - np.log1p(-np.bincount(owners + 1, weights, len(x) + 1)[1:])
