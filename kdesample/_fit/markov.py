"""Tell rows that come from a Markov chain, whose neighbours in time would pass for copies when held out.

A chain wanders: rows are near their neighbours, further from rows at a longer lag, and unrelated a twentieth
of the table later. Rows in groups are no further at a longer lag, and sorted rows never become unrelated.
"""

import numpy as np

from kdesample._base.types import Array

_FEWEST_ROWS = 100
_MOST_WALKERS = 256  # an ensemble sampler interleaves its chains, so a row's neighbour is that many rows on
_NEAR = 0.75  # a neighbour's distance, over that of an unrelated row
_WANDERS = 1.3  # the distance at four times the lag, over a neighbour's
_UNRELATED = 0.6  # the least distance in any column a twentieth later, over that of an unrelated row
_SEGMENTS = 10


def chain_segments(values: Array) -> Array | None:
    """Which long segment of the chain each row is in, or None if the rows are not from one."""
    n = len(values)
    if n < _FEWEST_ROWS:
        return None
    rng = np.random.default_rng(0)
    probes = rng.integers(n - n // 10, size=1000)
    unit = np.abs(values[probes] - values[rng.integers(n, size=len(probes))]).mean(axis=0)

    def gaps(rows: Array, others: Array) -> Array:
        return np.abs(values[rows] - values[others])[..., unit > 0] / unit[unit > 0]

    def distance(rows: Array, others: Array) -> Array:
        return np.median(np.linalg.norm(gaps(rows, others), axis=-1), axis=-1)

    lags = np.arange(1, min(_MOST_WALKERS, n // 40) + 1)
    few = probes[:32]
    lag = lags[np.argmin(distance(few, few + lags[:, None]))]
    neighbour = distance(probes, probes + lag)
    is_near = neighbour < _NEAR * distance(probes, rng.integers(n, size=len(probes)))
    wanders = distance(probes, probes + 4 * lag) > _WANDERS * neighbour
    if is_near and wanders and gaps(probes, probes + n // 20).mean(axis=0).min() > _UNRELATED:
        return np.arange(n) * _SEGMENTS // n
    return None
