"""What the samplers ask of a target, and the one function that makes one from whatever a user passes."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from kdesample._base import checks as check
from kdesample._base.estimator import Estimator
from kdesample._base.types import Array, Data
from kdesample._folding.fold import Fold
from kdesample._folding.folded import Folded
from kdesample._frames import Header
from kdesample._mixture import Mixture

type Likelihood = Callable[[Array], Any]


class Target(ABC):
    """A density to sample, up to a constant factor. The attributes say what else is known about it."""

    header: Header | None = None  # its columns, unless they are to be read from the starting rows
    mixture: Mixture | None = None  # the density itself, if it is a mixture
    unfolded: Mixture | None = None  # that, or the mixture which folds to it
    fold: Fold | None = None  # its bounds and periods, if it has any
    compiled: Any = None  # a Numba function of one point, if there is one

    @abstractmethod
    def evaluate(self, x: Array) -> tuple[Array, Array]:
        """The log-density (m,) and its gradient (m, d) at the rows of `x`."""

    def read(self, rows: Data, name: str) -> tuple[Header, Array]:
        """The target's columns, and a copy of the user's rows in their order."""
        header = self.header or Header.read(rows, name)[0]
        return header, header.rows(rows, name).copy()

    def wrapped(self, x: Array) -> Array:
        """Points that may have gone round a period, as the user is to see them."""
        return x if self.fold is None else self.fold.wrapped(x)

    def times(self, likelihood: Likelihood) -> Target:
        return Posterior(self, likelihood)


class Diffusible(Target):
    """A target that is known under added noise too, which the diffusion samplers and walk-jump need."""

    @abstractmethod
    def noised(self, sigma: float) -> Target:
        """The law of a draw plus noise of standard deviation `sigma`."""

    @abstractmethod
    def denoise(self, x: Array, sigma: float) -> Array:
        """The mean of a draw, given that this noise took it to `x`."""


def as_target(given: Any, denoising: bool = False) -> Any:
    """The `Target` for what a user passed. With `denoising` it is `Diffusible`: a function is a denoiser."""
    if isinstance(given, Target):
        return given
    if isinstance(given, Estimator):
        given._require_fit()
    law = getattr(given, "_law", given)
    if isinstance(law, Mixture):
        return MixtureTarget(law, getattr(given, "_header", None))
    if isinstance(law, Folded):
        return FoldedTarget(law, getattr(given, "_header", None))
    if denoising:
        if not callable(given):
            raise TypeError(
                f"target must be a fitted model, a Mixture or a function denoiser(x, sigma), not {given!r}"
            )
        return Denoiser(given)
    function = given
    if hasattr(given, "grad_logpdf"):
        function = getattr(given, "evaluate", (given.logpdf, given.grad_logpdf))
    if isinstance(function, tuple) and len(function) == 2 and all(map(callable, function)):
        function = _compiled_pair(*function) if all(map(is_jitted, function)) else _joined(*function)
    if not callable(function):
        raise TypeError(
            "target must be a fitted model, a function that returns (log-density, gradient), "
            f"or a pair of functions (logpdf, grad_logpdf), not {given!r}"
        )
    target = NumbaTarget(function) if is_jitted(function) else NumPyTarget(function)
    if getattr(given, "d", None):
        target.header = Header(given.d)
    return target


class MixtureTarget(Diffusible):
    mixture: Mixture

    def __init__(self, mixture: Mixture, header: Header | None = None) -> None:
        self.mixture = self.unfolded = mixture
        self.header = header or Header(mixture.d)

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        return self.mixture.evaluate(x)

    def noised(self, sigma: float) -> Target:
        return MixtureTarget(self.mixture.noised(sigma), self.header)

    def denoise(self, x: Array, sigma: float) -> Array:
        return self.mixture.denoise(x, sigma=sigma)


class FoldedTarget(Diffusible):
    """Markov chains see the folded density. Diffusion samplers go to the mixture, and fold what they get."""

    def __init__(self, law: Folded, header: Header | None = None) -> None:
        self.law = law
        self.unfolded = law.mixture
        self.fold = law.fold
        self.header = header or Header(law.d)

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        return self.law.evaluate(x)

    def noised(self, sigma: float) -> Target:
        return FoldedTarget(self.law.noised(sigma), self.header)

    def denoise(self, x: Array, sigma: float) -> Array:
        return self.law.denoise(x, sigma=sigma)


class NumPyTarget(Target):
    """A user's function of all the points at once."""

    def __init__(self, function: Callable[[Array], Any]) -> None:
        self.function = function

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):  # a wild proposal is rejected, or reported as a divergence
            result = self.function(x.copy())
        if not isinstance(result, tuple) or len(result) != 2:
            raise ValueError("the target must return a pair: the log-density (m,) and its gradient (m, d)")
        return _shaped(result[0], x.shape[:1], "log-density"), _shaped(result[1], x.shape, "gradient")


class NumbaTarget(Target):
    """A user's compiled function of one point. Chains call it from their compiled loop."""

    def __init__(self, function: Any) -> None:
        self.compiled = function

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        logp = np.empty(len(x))
        score = np.empty(x.shape)
        for i, point in enumerate(x):
            result = self.compiled(point.copy())
            if not isinstance(result, tuple) or np.shape(result[0]) or np.shape(result[-1]) != point.shape:
                raise ValueError(
                    f"a Numba target must map one point {point.shape} to a number and its gradient"
                )
            logp[i], score[i] = result
        return logp, score

    def times(self, likelihood: Likelihood) -> Target:
        raise ValueError("add the likelihood inside a Numba target, so that it stays compiled")


class Posterior(Target):
    """A target times a power of a likelihood."""

    def __init__(self, prior: Target, likelihood: Likelihood, power: float = 1.0) -> None:
        self.prior = prior
        self.likelihood = likelihood
        self.power = power
        self.header = prior.header
        self.fold = prior.fold

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        logp, score = self.prior.evaluate(x)
        x = self.wrapped(x)
        with np.errstate(all="ignore"):  # as in `NumPyTarget`
            possible = logp > -np.inf  # elsewhere the likelihood may not even be defined
            if possible.all():
                extra, pull = log_likelihood(self.likelihood, x)
            else:
                extra = np.zeros(len(x))
                pull = np.zeros(x.shape)
                if possible.any():
                    extra[possible], pull[possible] = log_likelihood(self.likelihood, x[possible])
            return logp + self.power * extra, score + self.power * pull


class Denoiser(Diffusible):
    """A user's function `denoiser(x, sigma)`, at the noise level `sigma`."""

    def __init__(self, function: Callable[[Array, float], Any], sigma: float = 0.0) -> None:
        self.function = function
        self.sigma = sigma

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        """The score by Tweedie's formula. The log-density is unknown, so MALA cannot use this."""
        with np.errstate(all="ignore"):
            return np.zeros(len(x)), (self.denoise(x, self.sigma) - x) / self.sigma**2

    def noised(self, sigma: float) -> Target:
        return Denoiser(self.function, sigma)

    def denoise(self, x: Array, sigma: float) -> Array:
        mean = _shaped(self.function(x.copy(), sigma), x.shape, "denoiser's result")
        check.require_finite(mean, f"the denoiser's result at sigma={sigma:.3g}")
        return mean


def log_likelihood(likelihood: Likelihood, x: Array) -> tuple[Array, Array | float]:
    """Its logarithm and gradient, whether it returns both, the logarithm alone, or a constraint's truth."""
    result = likelihood(x.copy())
    gradient: Array | float = 0.0
    if isinstance(result, tuple):
        gradient = _shaped(result[1], x.shape, "likelihood's gradient")
        result = result[0]
    result = np.asarray(result)
    if result.dtype == bool:
        result = np.where(result, 0, -np.inf)
    elif result.dtype.kind in "iu" and result.any() and np.isin(result, (0, 1)).all():
        raise ValueError("the likelihood gave 0s and 1s; return booleans for a constraint, or else floats")
    return _shaped(result, x.shape[:1], "log-likelihood"), gradient


def _joined(logpdf: Any, grad_logpdf: Any) -> Any:
    def both(x: Array) -> tuple[Any, Any]:
        return logpdf(x), grad_logpdf(x)

    return both


@functools.lru_cache(maxsize=16)  # a new function would be compiled anew, and the whole loop around it
def _compiled_pair(logpdf: Any, grad_logpdf: Any) -> Any:
    return numba.njit(_joined(logpdf, grad_logpdf))


def _shaped(values: Data, shape: tuple[int, ...], name: str) -> Array:
    """What a user's function returned, give or take axes of length one."""
    array = np.asarray(values, float)
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise ValueError(f"for {shape[0]} points, the {name} must have shape {shape}, not {array.shape}")
    return array.reshape(shape)
