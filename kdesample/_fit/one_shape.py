"""KDEs whose kernels all have one shape."""

from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._base.weights import log_shares
from kdesample._kernels.space import spaced
from kdesample._mixture import Mixture


class OneShape:
    """The plain KDEs of some rows, which share their centres."""

    def __init__(self, values: Array, weights: Array, index: Array, shape: Array) -> None:
        bounds = np.array([0, len(values)])
        self.index = index
        self.unit = Mixture.of(values, log_shares(weights), bounds, shape[None], np.float64, 0)

    def member(self, bandwidth: float, dtype: Any, rtol: float) -> Mixture:
        return self.unit.with_covariances(bandwidth**2 * self.unit.covariances).with_precision(dtype, rtol)

    def owners(self, bandwidth: float) -> Array:
        return self.index

    def thinned(self, most: int) -> OneShape:
        """The same, from evenly spaced rows."""
        some = spaced(len(self.index), most)
        unit = self.unit
        return OneShape(
            unit.centres[some].copy(), unit.weights[some], self.index[some], unit.covariances[0].copy()
        )
