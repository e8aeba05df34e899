"""What a fitted density offers, whether it is a `Mixture` or a folded one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Eps, Seed
from kdesample._floor import damping
from kdesample._kernels.draws import generator
from kdesample._kernels.margins import Margins


class Law(ABC):
    d: int

    @abstractmethod
    def evaluate(self, x: Array, gradient: bool = True) -> tuple[Array, Array]:
        """The log-density and its gradient in one pass, at a C-ordered float64 array that is not checked."""

    @abstractmethod
    def log_floor(self, eps: Eps = "auto") -> float:
        """The logarithm of the floor that `eps` stands for."""

    @abstractmethod
    def draw(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Exact draws (n, d), and the index of the centre behind each."""

    @abstractmethod
    def noised(self, sigma: float) -> Self:
        """The law of a draw plus N(0, sigma**2 I)."""

    @abstractmethod
    def marginal(self, columns: Sequence[int]) -> Law:
        """The law of some columns, in the order given."""

    @abstractmethod
    def margins(self) -> Sequence[Margins]:
        """Parts with diagonal kernels, as `box_sum` takes them, that add up to this law or very nearly."""

    def logpdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """The log-density (m,) at the rows of `x`, after adding noise of standard deviation `sigma`."""
        return self.noised(sigma).evaluate(check.points(x, "x", self.d), gradient=False)[0]

    def pdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """The density (m,)."""
        return np.exp(self.logpdf(x, sigma=sigma))

    def grad_logpdf(self, x: Data, *, sigma: float = 0.0) -> Array:
        """The exact score (m, d)."""
        return self.noised(sigma).evaluate(check.points(x, "x", self.d))[1]

    def regularized_score(self, x: Data, *, eps: Eps = "auto", sigma: float = 0.0) -> Array:
        """`grad p / max(p, eps)`, (m, d): the score, faded out where the density is under the floor `eps`.

        The automatic floor is scale-free, follows the noise level, and has at most a share
        `min(n**-2, 1e-8)` of the model's own mass under it.
        """
        noised = self.noised(sigma)
        log_floor = noised.log_floor(eps)
        logp, score = noised.evaluate(check.points(x, "x", self.d))
        if log_floor > -np.inf:
            score *= damping(logp, log_floor)[:, None]
        return score

    def sample(self, n: int = 1, *, rng: Seed = None) -> Array:
        """Exact draws (n, d)."""
        return self.draw(n, generator(rng))[0]
