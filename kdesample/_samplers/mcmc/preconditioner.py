"""The preconditioner, in a form whose cost is linear in the dimension at a fixed rank."""

from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.space import factors_of, is_diagonal
from kdesample._mixture import Mixture, typical_covariance

_NEGLIGIBLE = 0.05  # the log of a gain
_THINNEST = 1e-10  # a gain is stored as a difference from 1, so a smaller one would lose its digits


class Preconditioner(NamedTuple):
    """The matrix `factor @ factor.T`. The factor amplifies a vector along some axes, then scales its columns.

    It maps whitened coordinates to the target's. A diagonal matrix has no axes, and a dense one has d.
    """

    scales: Array  # (d,); a column of scale 0 stays still
    axes: Array  # (rank, d), orthonormal
    gains: Array  # (rank,)

    @classmethod
    def diagonal(cls, scales: Array) -> Preconditioner:
        return cls(np.array(scales, float), np.empty((0, len(scales))), np.empty(0))

    @classmethod
    def of_covariance(cls, covariance: Array) -> Preconditioner:
        if is_diagonal(covariance):
            return cls.diagonal(np.sqrt(covariance.diagonal()))
        return cls.of_factor(factors_of(covariance[None])[0])

    @classmethod
    def of_factor(cls, factor: Array) -> Preconditioner:
        """From any matrix whose product with its transpose is the preconditioner."""
        scales = np.linalg.norm(factor, axis=1)
        moving = scales > 0
        directions, gains, _ = np.linalg.svd(factor[moving] / scales[moving, None], full_matrices=False)
        axes = np.zeros((len(gains), len(scales)))
        axes[:, moving] = directions.T
        return cls(scales, axes, np.maximum(gains, _THINNEST))

    @classmethod
    def of_kernels(cls, mixture: Mixture) -> Preconditioner:
        """No mixture is more sharply peaked than its kernels, however far apart its modes."""
        return cls.of_covariance(typical_covariance(mixture.kernel_sum.covariances, mixture.block_weights))

    @property
    def moving(self) -> Array:
        """(d,): False for the columns that stay still."""
        return self.scales > 0

    def pruned(self) -> Preconditioner:
        """Without the axes that it hardly changes, each of which costs as much as any other."""
        kept = np.abs(np.log(self.gains)) > _NEGLIGIBLE
        return Preconditioner(self.scales, self.axes[kept], self.gains[kept])

    def factor(self) -> Array:
        """With a column for each coordinate that moves."""
        return self.colour(np.eye(len(self.scales))[self.moving]).T

    def matrix(self) -> Array:
        if not len(self.axes):
            return np.diag(self.scales**2)
        factor = self.factor()
        return factor @ factor.T

    def colour(self, steps: Array) -> Array:
        """Whitened steps (..., d), in the target's coordinates."""
        return self._amplify(steps, 1) * self.scales

    def whiten(self, steps: Array) -> Array:
        """The inverse of `colour`."""
        return self._amplify(steps / np.where(self.moving, self.scales, np.inf), -1)

    def force(self, scores: Array) -> Array:
        """Gradients (..., d), in whitened coordinates."""
        return self._amplify(scores * self.scales, 1)

    def score(self, forces: Array) -> Array:
        """The inverse of `force`."""
        return self._amplify(forces, -1) / np.where(self.moving, self.scales, np.inf)

    def _amplify(self, vectors: Array, power: int) -> Array:
        if not len(self.axes):
            return vectors
        rows = vectors.reshape(-1, vectors.shape[-1])
        changes = (rows @ self.axes.T * (self.gains**power - 1)) @ self.axes
        return vectors + changes.reshape(vectors.shape)
