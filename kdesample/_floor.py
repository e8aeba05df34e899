"""The floor of the regularized score `grad p / max(p, eps)`.

See Wibisono, Wu and Yang, "Optimal score estimation via empirical Bayes smoothing". Where the density is
under the floor there is next to no data, so the score is faded out rather than trusted.
"""

import functools
import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
lazy from scipy.special import chdtri

from kdesample._base import checks as check
from kdesample._base.types import Array, Eps

_MOST_MASS = 1e-8  # of a model's own, under its automatic floor
_CHAIN_MARGIN = 4  # how many times deeper than usual a Markov chain's automatic floor lies


class Peaked(Protocol):
    """What the automatic floor needs to know of a mixture."""

    @property
    def lowest_peak(self) -> float: ...

    @property
    def varying(self) -> Array: ...

    @property
    def n_centres(self) -> int: ...


@dataclass(frozen=True)
class Floor:
    """A floor on the density. Every method gives its logarithm."""

    log_eps: float | None  # None is the automatic floor, which follows a mixture's own scale

    @classmethod
    def of(cls, eps: Eps) -> Floor:
        """The floor that a user's `eps` stands for."""
        if check.is_auto(eps, "eps"):
            return cls(None)
        if check.number(eps, "eps") == 0:
            return cls(-math.inf)
        return cls(math.log(float(eps)))

    @property
    def needs_density(self) -> bool:
        """Whether it was given as a positive number, which means nothing to a target that has no density."""
        return self.log_eps is not None and self.log_eps > -math.inf

    def rescaled(self, log_volume: float) -> Floor:
        """The same floor, in coordinates whose unit cube has this volume in the old ones."""
        if self.log_eps is None:
            return self
        return Floor(self.log_eps + log_volume)

    def for_score(self, mixture: Peaked) -> float:
        """The automatic floor has at most a share `min(n**-2, 1e-8)` of the mixture's mass under it."""
        if self.log_eps is not None:
            return self.log_eps
        return mixture.lowest_peak - _depth(mixture)

    def for_flow(self, mixture: Peaked, squared_noise: Array | float) -> Array | float:
        """A point that starts from unusual noise stays unusual, so its automatic floor is that much lower."""
        if self.log_eps is not None:
            return self.log_eps
        return self.for_score(mixture) - _depth(mixture) - squared_noise

    def for_chains(self, mixture: Peaked | None, start: Array, temperature: float) -> Array | float:
        """A chain under the floor feels no drift and is lost, so the automatic one is well under its `start`.

        Only a mixture has an automatic floor.
        """
        if self.log_eps is not None:
            return self.log_eps
        if mixture is None:
            return -math.inf
        depth = np.maximum(_depth(mixture), mixture.lowest_peak - start)
        return mixture.lowest_peak - _CHAIN_MARGIN * max(temperature, 1) * depth


def damping(logp: Array | float, log_floor: Array | float) -> Array:
    """`p / max(p, eps)`: the factor that turns the score into the regularized score."""
    return np.exp(np.minimum(logp - log_floor, 0.0))


def _depth(mixture: Peaked) -> float:
    """How far under the lowest peak the automatic floor lies, in nats."""
    return _half_chi_square(int(mixture.varying.sum()), min(mixture.n_centres**-2.0, _MOST_MASS))


@functools.lru_cache(maxsize=256)
def _half_chi_square(d: int, tail: float) -> float:
    return float(chdtri(d, tail)) / 2
