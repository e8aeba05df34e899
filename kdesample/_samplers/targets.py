"""The things that can be sampled, reduced to a log-density with its gradient, or to a denoiser."""

import functools
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted

from kdesample import _checks as check
from kdesample._estimator import Estimator
from kdesample._frames import Header
from kdesample._mixture import Mixture
from kdesample._types import Array, Data

LogDensity = Callable[[Array], tuple[Array, Array]]  # (m, d) points to log p (m,) and its gradient (m, d)


def mixture_of(target: Any) -> Mixture | None:
    if isinstance(target, Mixture):
        return target
    return target.mixture_ if isinstance(target, Estimator) else None


def read_start(target: Any, start: Data, name: str) -> tuple[Header, Array]:
    """The target's columns, and a copy of the starting rows in their order."""
    mixture = mixture_of(target)
    d = mixture.d if mixture else getattr(target, "d", None)
    header = getattr(target, "_header", None) or (Header(d) if d else Header.read(start, name)[0])
    return header, header.rows(start, name).copy()


def log_density(target: Any, likelihood: Callable[[Array], Any] | None) -> Any:
    """A `Mixture`, a Numba function of one point, or a `LogDensity`."""
    density: Any = mixture_of(target) or target
    if hasattr(density, "grad_logpdf") and not isinstance(density, Mixture):
        density = getattr(density, "evaluate", (density.logpdf, density.grad_logpdf))
    if isinstance(density, tuple) and len(density) == 2 and all(map(callable, density)):
        density = (_compiled_pair if all(map(is_jitted, density)) else _joined)(*density)
    if not (isinstance(density, Mixture) or callable(density)):
        raise TypeError(
            "target must be a fitted model, a function that returns (log-density, gradient), "
            f"or a pair of functions (logpdf, grad_logpdf), not {target!r}"
        )
    if is_jitted(density):
        if likelihood is not None:
            raise ValueError("add the likelihood inside a Numba target, so that it stays compiled")
        return density
    density = density if isinstance(density, Mixture) else _checked(density)
    return density if likelihood is None else _times(getattr(density, "evaluate", density), likelihood)


def scores_of(target: Any, x: Data) -> tuple[Array, Array]:
    """The rows in the target's column order, and its scores there."""
    density, rows = log_density(target, None), read_start(target, x, "x")[1]
    if is_jitted(density):
        return rows, np.reshape([density(row)[1] for row in rows], rows.shape)
    return rows, getattr(density, "evaluate", density)(rows)[1]


def _joined(logpdf: Any, grad_logpdf: Any) -> Any:
    def both(x: Array) -> tuple[Any, Any]:
        return logpdf(x), grad_logpdf(x)

    return both


@functools.lru_cache(maxsize=16)  # a new function would be compiled anew, and the whole loop around it
def _compiled_pair(logpdf: Any, grad_logpdf: Any) -> Any:
    return numba.njit(_joined(logpdf, grad_logpdf))


def _checked(function: Callable[[Array], Any]) -> LogDensity:
    def evaluate(x: Array) -> tuple[Array, Array]:
        with np.errstate(all="ignore"):  # a wild proposal is rejected, or reported as a blow-up
            result = function(x.copy())
        if not isinstance(result, tuple) or len(result) != 2:
            raise ValueError("the target must return a pair: the log-density (m,) and its gradient (m, d)")
        return shaped(result[0], x.shape[:1], "log-density"), shaped(result[1], x.shape, "gradient")

    return evaluate


def shaped(values: Data, shape: tuple[int, ...], name: str) -> Array:
    """What a user's function returned, give or take axes of length one."""
    array = np.asarray(values, float)
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise ValueError(f"for {shape[0]} points, the {name} must have shape {shape}, not {array.shape}")
    return array.reshape(shape)


def log_likelihood(likelihood: Callable[[Array], Any], x: Array) -> tuple[Array, Array | float]:
    """Its logarithm and gradient, whether it returns both, the logarithm alone, or a constraint's truth."""
    result, gradient = likelihood(x.copy()), 0.0
    if isinstance(result, tuple):
        result, gradient = result[0], shaped(result[1], x.shape, "likelihood's gradient")  # type: ignore[assignment]
    if np.asarray(result).dtype == bool:
        result = np.where(result, 0, -np.inf)
    return shaped(result, x.shape[:1], "log-likelihood"), gradient


def _times(density: LogDensity, likelihood: Callable[[Array], Any]) -> LogDensity:
    def evaluate(x: Array) -> tuple[Array, Array]:
        (logp, score), (extra, pull) = density(x), log_likelihood(likelihood, x)
        return logp + extra, score + pull

    return evaluate


class Denoiser:
    """A user's function `denoiser(x, sigma)`: the mean of a draw, given that noise `sigma` took it to x."""

    smooth = False  # it cannot be asked about sigma = 0

    def __init__(self, function: Any) -> None:
        if not callable(function):
            raise TypeError(
                f"target must be a fitted model, a Mixture or a function denoiser(x, sigma), not {function!r}"
            )
        self.function = function

    def __call__(self, x: Array, sigma: float) -> Array:
        mean = shaped(self.function(x.copy(), sigma), x.shape, "denoiser's result")
        check.require_finite(mean, f"the denoiser's result at sigma={sigma:.3g}")
        return mean

    def noised(self, sigma: float) -> LogDensity:
        """The score by Tweedie's formula. The log-density is unknown, so MALA cannot use this."""
        return lambda x: (np.zeros(len(x)), (self(x, sigma) - x) / sigma**2)
