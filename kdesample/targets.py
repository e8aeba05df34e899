"""Analytic targets with known answers, to try samplers on.

Each has `logpdf` (normalised), `grad_logpdf`, exact draws from `sample`, and the exact `mean` and `cov`.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.special import ndtr

from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Seed
from kdesample._mixture import Mixture

__all__ = ["Banana", "DoubleWell", "Funnel", "gaussian_mixture"]

_LOG_ROOT_TAU = math.log(math.tau) / 2


def gaussian_mixture(weights: Data = (0.9, 0.1), *, radius: float = 3.0, spread: float = 0.5) -> Mixture:
    """Round modes of standard deviation `spread`, evenly spaced on a circle. Diffusion samplers take it too.

    Examples
    --------
    >>> gaussian_mixture().mean().round(1)
    array([2.4, 0. ])
    """
    angles = np.linspace(0, math.tau, len(weights), endpoint=False)
    centres = check.number(radius, "radius") * np.c_[np.cos(angles), np.sin(angles)]
    return Mixture(centres, check.deviation(spread, "spread") ** 2, weights)


class _Target(ABC):
    d: int

    @abstractmethod
    def evaluate(self, x: Array) -> tuple[Array, Array]:
        """The log-density (m,) and its gradient (m, d), at rows that are not checked."""

    @abstractmethod
    def _from_normal(self, z: Array) -> Array: ...

    def logpdf(self, x: Data) -> Array:
        """The log-density (m,)."""
        return self.evaluate(check.points(x, "x", self.d))[0]

    def grad_logpdf(self, x: Data) -> Array:
        """The score (m, d)."""
        return self.evaluate(check.points(x, "x", self.d))[1]

    def sample(self, n: int = 1, *, rng: Seed = None) -> Array:
        """Exact draws (n, d)."""
        shape = check.sample_size(n, self.d), self.d
        return self._from_normal(np.random.default_rng(rng).standard_normal(shape))

    def mean(self) -> Array:
        """(d,)."""
        return np.zeros(self.d)


@dataclass(frozen=True)
class DoubleWell(_Target):
    """One dimension, with density proportional to `exp(-barrier * (x**2 - 1)**2)`."""

    barrier: float = 3.0
    d = 1

    def __post_init__(self) -> None:
        check.number(self.barrier, "barrier", positive=True)

    @cached_property
    def _table(self) -> tuple[Array, Array, float]:
        """A fine grid, the probability around each of its points, and the log of the normaliser."""
        grid = np.linspace(-1, 1, 100_001) * math.sqrt(1 + math.sqrt(50 / self.barrier))
        heights = np.exp(-self.barrier * (grid**2 - 1) ** 2)
        return grid, heights / heights.sum(), math.log(heights.sum() * (grid[1] - grid[0]))

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        return -self.barrier * (x[:, 0] ** 2 - 1) ** 2 - self._table[2], -4 * self.barrier * x * (x**2 - 1)

    def _from_normal(self, z: Array) -> Array:
        grid, masses, _ = self._table
        return np.interp(ndtr(z), masses.cumsum() - masses / 2, grid)

    def cov(self) -> Array:
        """(1, 1)."""
        return np.array([[self._table[1] @ self._table[0] ** 2]])


@dataclass(frozen=True)
class Banana(_Target):
    """Two dimensions: x is N(0, 1), and y is N(curvature * (x**2 - 1), width**2)."""

    curvature: float = 1.0
    width: float = 0.5
    d = 2

    def __post_init__(self) -> None:
        check.number(abs(self.curvature), "the size of curvature")
        check.number(self.width, "width", positive=True)

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        along = x[:, 0]
        across = (x[:, 1] - self.curvature * (x[:, 0] ** 2 - 1)) / self.width
        logp = -(along**2 + across**2) / 2 - math.log(self.width) - 2 * _LOG_ROOT_TAU
        pull = -across / self.width
        return logp, np.column_stack([-along * (1 + 2 * self.curvature * pull), pull])

    def _from_normal(self, z: Array) -> Array:
        return np.column_stack([z[:, 0], self.curvature * (z[:, 0] ** 2 - 1) + self.width * z[:, 1]])

    def cov(self) -> Array:
        """(2, 2)."""
        return np.diag([1, 2 * self.curvature**2 + self.width**2])


@dataclass(frozen=True)
class Funnel(_Target):
    """Neal's funnel: the first coordinate v is N(0, scale**2), and each of the others is N(0, exp(v))."""

    d: int = 2
    scale: float = 3.0

    def __post_init__(self) -> None:
        check.count(self.d, "d", 2)
        check.number(self.scale, "scale", positive=True)

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        v = x[:, 0]
        pull = -x[:, 1:] * np.exp(-x[:, :1])
        energy = -(pull * x[:, 1:]).sum(axis=1) / 2
        log_normaliser = math.log(self.scale) + self.d * _LOG_ROOT_TAU
        logp = -((v / self.scale) ** 2 + (self.d - 1) * v) / 2 - energy - log_normaliser
        return logp, np.column_stack([energy - v / self.scale**2 - (self.d - 1) / 2, pull])

    def _from_normal(self, z: Array) -> Array:
        return np.column_stack([self.scale * z[:, 0], z[:, 1:] * np.exp(self.scale * z[:, :1] / 2)])

    def cov(self) -> Array:
        """(d, d)."""
        return np.diag([self.scale**2] + [math.exp(self.scale**2 / 2)] * (self.d - 1))
