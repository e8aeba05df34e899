"""The arrays of the kernels that work a column at a time, as they can when every covariance is diagonal."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.simd import DOUBLES

type Maps = tuple[Array, Array]  # the signs and offsets of a column's images, `sign * x + offset`
IDENTITY: Maps = np.ones(1), np.zeros(1)
NO_WEIGHT = -1e300  # as a logarithm; -inf would give NaN


class Margins(NamedTuple):
    """Centres by column, with each block padded to whole vectors by centres of no weight.

    Sums are taken over each column's images. One that is neither bounded nor periodic has only the identity.
    """

    points: Array  # (d, padded)
    weights: Array  # (padded,)
    log_weights: Array  # (padded,)
    bounds: Array  # (blocks + 1,)
    scales: Array  # (blocks, d): 1 / sqrt(2 * variance)
    signs: Array  # (images,), column after column
    offsets: Array  # (images,)
    starts: Array  # (d + 1,): each column's first image

    @classmethod
    def of(
        cls, points: Array, log_weights: Array, bounds: Array, variances: Array, images: Sequence[Maps]
    ) -> Margins:
        sizes = np.diff(bounds)
        padded = np.r_[0, (-(-sizes // DOUBLES) * DOUBLES).cumsum()]
        places = np.arange(len(points)) + np.repeat(padded[:-1] - bounds[:-1], sizes)
        columns = np.zeros((points.shape[1], padded[-1]))
        columns[:, places] = points.T
        logs = np.full(padded[-1], NO_WEIGHT)
        logs[places] = log_weights
        with np.errstate(divide="ignore"):
            scales = (2 * variances) ** -0.5
        signs, offsets = zip(*images, strict=True)
        starts = np.cumsum([0, *map(len, signs)])
        return cls(
            columns,
            np.exp(logs),
            logs,
            padded,
            scales,
            np.concatenate(signs),
            np.concatenate(offsets),
            starts,
        )
