"""Where a column's values end, and which of them are codes rather than quantities."""

import re

import numpy as np

from kdesample._base.types import Array

POPULAR = 5  # rows that must share a value before it counts as more than one row's own
_NEAREST = 60  # rows by which an end is judged


def limits(distinct: Array, counts: Array, rounded: bool) -> tuple[float, float]:
    """The range that new values keep within, given the sorted values. `rounded` ones are in steps of one."""
    values = reined_in(distinct, counts)
    lower = values[0] - _reach(values - values[0], counts, rounded)
    upper = values[-1] + _reach(values[-1] - values[::-1], counts[::-1], rounded)
    return lower, upper


def _reach(distances: Array, counts: Array, rounded: bool) -> float:
    """How far new values may pass an extreme, given each value's distance from it.

    At a hard edge, such as age 18, the nearest rows are spread evenly. In a tail they crowd away from it.
    """
    n = int(counts.sum())
    if counts[0] >= POPULAR:
        return 0.0
    if n < 20:
        return np.inf
    nearest = min(max(n // 4, 10), _NEAREST)
    rows = np.repeat(distances[: nearest + 1], counts[: nearest + 1].clip(max=nearest + 1))[: nearest + 1]
    depth = rows[-1]
    crowding = (rows[1:-1].mean() + rounded / 2) / (depth + rounded / 2) - 0.5 if depth else 0.0
    spacing = depth / nearest
    if rounded and spacing <= 1.5 and crowding < 0.1:  # the edge itself would hardly have been missed
        return 0.0
    doubt = 0.9 * (nearest**-0.5 - _NEAREST**-0.5)  # a few rows of a tail can look even by chance
    return 3 * spacing + depth * (max(crowding, 0) + doubt) * (4 if rounded else 10)


def reined_in(distinct: Array, counts: Array) -> Array:
    """Sorted values, with a far-out least or greatest one pulled back, so that it leaves no trace."""
    if len(distinct) >= 6:
        seconds = distinct[[1, -2]]
        lower, upper = seconds + (seconds - np.median(distinct)) / 2
    else:
        repeated = distinct[counts > 1]  # among so few values, those that recur set the scale
        if len(repeated) < 2:
            return distinct
        lower, upper = repeated[[0, -1]] + 2 * np.ptp(repeated) * np.array([-1, 1])
    return np.where(counts >= POPULAR, distinct, np.clip(distinct, lower, upper))


def sentinels(amounts: Array, counts: Array, are_dates: bool) -> list[int]:
    """Which sorted values stand apart: a popular extreme far from the rest, such as -200 or 9999-12-31."""
    found = []
    for end, inward in ((0, 1), (len(amounts) - 1, -1)) if len(amounts) >= 4 else ():
        value = amounts[end]
        rest = amounts[1:] if end == 0 else amounts[:-1]
        space = abs(amounts[end + inward] - value)
        odd_sign = value < 0 <= rest[0] and len(rest) >= 10
        nines = is_nines(value) and space > 5 * np.median(np.diff(rest))
        remote = space > 2 * np.ptp(rest)
        is_apart = remote if are_dates else odd_sign or nines or (remote and value != 0)
        if counts[end] >= POPULAR and is_apart:
            found.append(end)
    return found


def is_nines(value: float) -> bool:
    """Whether it is such as 99 or 998, by which surveys mean "unknown"."""
    return bool(re.fullmatch(r"-?9+[789](\.9*)?", f"{value:.15g}"))
