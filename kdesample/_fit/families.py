"""The families of members: what the `covariance` option can mean. A member is a shape at a bandwidth."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from kdesample._base.types import Array
from kdesample._base.weights import sum_of_squares
from kdesample._fit.clusters import Clusters, cluster_labels
from kdesample._fit.ladder import ladder_of, lowest_rung
from kdesample._fit.one_shape import OneShape
from kdesample._fit.rows import Rows
from kdesample._fit.unfolding import unfolded
from kdesample._folding.fold import Fold
from kdesample._kernels.space import whitened, whitening_of
from kdesample._mixture import moments


class Family(ABC):
    name: str
    clustered = False  # whether rows are pulled towards their cluster's mean, and reach it at bandwidth one
    stable = True  # whether a member is much the same on every fold, so that it can be refitted to all rows
    widest = 4.01  # in units of the data's spread; wider rungs are for safety alone

    @abstractmethod
    def shapes(self, rows: Rows, fold: Fold | None, rng: np.random.Generator) -> Sequence[Any]:
        """Fitted to these rows. Each has `member(bandwidth, dtype, rtol)` and `owners(bandwidth)`."""

    def ladder(self, rows: Rows, refinement: int) -> tuple[Array, float]:
        """Bandwidths that suit the rows, and the one that is as wide as the data."""
        regions = Clusters(rows, rows.regions)
        whitening = whitening_of(self._matrix(regions)[None])[0][0]
        points = whitened(rows.values, regions.means[np.argmax(regions.shares)], whitening)
        spread = self._spread(whitening @ regions.pooled() @ whitening.T, rows.d)
        farthest = max(np.abs(points).max() / spread, 1)
        if self.clustered and len(regions.means) > 1:
            points = regions.residuals()
        return spread * ladder_of(lowest_rung(points / spread, rows.d), farthest, rows.d, refinement), spread

    def points(self, rows: Rows, rng: np.random.Generator) -> Array:
        """Held-out rows, as the members are to be asked about them."""
        return rows.dequantized(rng)

    def classical(self, values: Array, weights: Array) -> Family:
        """The family to use with bandwidths that the user chose, where these should mean what SciPy's do."""
        return self

    def _matrix(self, regions: Clusters) -> Array:
        """The shape that bandwidths are multiples of."""
        return regions.pooled()

    def _spread(self, whitened_covariance: Array, d: int) -> float:
        return 1.0


class Given(Family):
    """One matrix for all kernels, which does not depend on the fold."""

    def __init__(self, name: str, matrix: Array) -> None:
        self.name = name
        self.matrix = matrix

    def shapes(self, rows: Rows, fold: Fold | None, rng: np.random.Generator) -> Sequence[Any]:
        return [OneShape(rows.values, rows.weights, rows.index, self.matrix)]

    def _matrix(self, regions: Clusters) -> Array:
        return self.matrix

    def _spread(self, whitened_covariance: Array, d: int) -> float:
        return math.sqrt(np.trace(whitened_covariance) / d)


class Full(Family):
    """The rows' covariance for all kernels. Outliers and distant modes do not distort it."""

    name = "full"

    def shapes(self, rows: Rows, fold: Fold | None, rng: np.random.Generator) -> Sequence[Any]:
        return [OneShape(rows.values, rows.weights, rows.index, self._matrix(Clusters(rows, rows.regions)))]

    def classical(self, values: Array, weights: Array) -> Family:
        """The sample covariance, as SciPy weights it, made invertible if it is not."""
        covariance = self._restricted(moments(values, weights)[1])
        spare = 1 - sum_of_squares(weights)
        if not covariance.any() or spare < 1e-15:
            what = "there is only 1 sample" if spare < 1e-15 else "all rows are equal"
            raise ValueError(
                f"{what}, so the data gives the kernel no shape; pass a number alone, as in KDE(0.3)"
            )
        covariance /= spare
        deviations = np.sqrt(covariance.diagonal())
        live = deviations > 0
        correlation = (covariance[live][:, live] / deviations[live]).T / deviations[live]
        if np.linalg.eigvalsh(correlation)[0] < 1e-12:
            covariance += np.diag(1e-9 * deviations**2)
        return Given(self.name, covariance)

    def _matrix(self, regions: Clusters) -> Array:
        return self._restricted(regions.pooled())

    def _restricted(self, covariance: Array) -> Array:
        return covariance


class Diagonal(Full):
    """The same, without the correlations."""

    name = "diag"

    def _restricted(self, covariance: Array) -> Array:
        return np.diag(covariance.diagonal())


class Shrunk(Family):
    """The rows' covariance, with the rows pulled in so that draws keep it."""

    name = "shrunk"
    clustered = True

    def shapes(self, rows: Rows, fold: Fold | None, rng: np.random.Generator) -> Sequence[Any]:
        return [Clusters(unfolded(rows, rows.regions, fold, rng), rows.regions)]


class Local(Family):
    """The same within clusters, for several numbers of them."""

    name = "local"
    clustered = True
    stable = False
    counts: Sequence[int] = (1, 2, 3, 5, 8, 16)
    rungs = (*2.0 ** np.arange(-6, -2), 0.18, 0.25, 0.35, 0.5, 0.65, 0.8, 0.9, 1, 1.4, 2, 4, 32)

    def shapes(self, rows: Rows, fold: Fold | None, rng: np.random.Generator) -> Sequence[Any]:
        labellings = [cluster_labels(rows, count, rng) for count in self.counts]
        return [Clusters(unfolded(rows, labels, fold, rng), labels, soften=True) for labels in labellings]

    def ladder(self, rows: Rows, refinement: int) -> tuple[Array, float]:
        """The fixed rungs, without those that are narrower than the distances between neighbours."""
        rungs = np.array(self.rungs)
        return rungs[rungs >= lowest_rung(Clusters(rows, rows.regions).residuals(), rows.d)], 1.0


FROM_DATA = {family.name: family for family in (Diagonal(), Full(), Shrunk(), Local())}
