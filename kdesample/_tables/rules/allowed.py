"""What rules leave open for one variable, row by row."""

from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array


class Interval(NamedTuple):
    """The least and the greatest position. An end that is NaN restricts nothing."""

    low: Array
    high: Array


type Allowed = Interval | Array | None  # an array is a mask (rows, levels), and None allows everything


def both(first: Allowed, second: Allowed) -> Allowed:
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, Interval) and isinstance(second, Interval):
        return Interval(np.fmax(first.low, second.low), np.fmin(first.high, second.high))
    return np.logical_and(first, second)


def take(allowed: Allowed, rows: Array | slice) -> Allowed:
    if isinstance(allowed, Interval):
        return Interval(allowed.low[rows], allowed.high[rows])
    return None if allowed is None else allowed[rows]


def indices(levels: Array) -> Array:
    """Levels as integers, with -1 for an absent one, which picks a table's last entry."""
    return np.where(np.isnan(levels), -1, levels).astype(np.int64)
