"""Part rows that lie far from the rest, so that no outlier or distant mode distorts a kernel's shape."""

import math

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.space import spaced, whitened, whitening_of
from kdesample._mixture import moments

_MOST = 64


def find_regions(values: Array, spacings: Array) -> Array:
    """A label for each row. `spacings` is the usual gap between each column's distinct values."""
    labels = np.zeros(len(values), np.int64)
    waiting = [np.arange(len(values))]
    count = 1
    while waiting and count < _MOST:
        rows = waiting.pop(0)
        if len(rows) >= 10:
            part = values if len(rows) == len(values) else values[rows]
            sides = _cut_at_gaps(part, spacings)
            sides = sides if sides.any() else _strays(part, spacings)
            if sides.any():
                labels[rows[sides > 0]] = count - 1 + sides[sides > 0]
                waiting += [rows[sides == side] for side in range(sides.max() + 1)]
                count += sides.max()
    return labels


def _cut_at_gaps(values: Array, spacings: Array) -> Array:
    """Cut a column at its few largest gaps, if each is wider than every piece that is left."""
    n = len(values)
    most = min(n // 10, 32)

    for column, spacing in zip(values.T, spacings, strict=True):
        ordered = np.sort(column)
        gaps = np.diff(ordered)
        largest = np.argpartition(gaps, -most)[-most:]
        largest = largest[np.argsort(-gaps[largest])]
        if gaps[largest].sum() < (ordered[-1] - ordered[0]) / 3:
            continue
        for count in range(1, most + 1):
            cuts = np.sort(largest[:count])
            widest = (ordered[np.r_[cuts, n - 1]] - ordered[np.r_[0, cuts + 1]]).max() + spacing
            if gaps[cuts].min() > widest * (1.1 + 30 / n):
                return np.searchsorted(ordered[cuts], column)
    return np.zeros(n, np.int64)


def _strays(values: Array, spacings: Array) -> Array:
    """One for the rows that are far outside the ellipsoid of all the others, grown from a robust core."""
    sample = values[spaced(len(values), 10_000)]
    n, d = sample.shape
    low, centre, high = np.quantile(sample, [0.15, 0.5, 0.85], axis=0)
    deviations = np.where(high > low, (high - low) / 2, sample.std(axis=0))
    covariance = np.diag(deviations**2)
    floor = np.diag(spacings**2 / 12 + 1e-9 * deviations**2)
    limit = 4 * (d + 2 * math.sqrt(7 * d) + 14)  # twice the radius that normal rows pass once in a thousand

    def within(rows: Array) -> Array:
        with np.errstate(over="ignore"):
            return (
                np.square(whitened(rows, centre, whitening_of((covariance + floor)[None])[0][0])).sum(axis=0)
                < limit
            )

    inside = within(sample)
    for _ in range(10):
        if inside.sum() < n / 2:
            return np.zeros(len(values), np.int64)
        centre, covariance = moments(sample[inside], np.ones(inside.sum()))
        if n < 4 * d:
            covariance = np.diag(covariance.diagonal())
        inside, before = within(sample), inside
        if (inside == before).all():
            break
    return (~within(values)).astype(np.int64)
