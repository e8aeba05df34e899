"""New rows from a mixture by each of `sample`'s methods, and the flow as a map in both directions."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.progress import progress
from kdesample._base.types import Array, Eps, Seed
from kdesample._calculus import log_sum, softmax
from kdesample._floor import Floor
from kdesample._kernels.draws import generator
from kdesample._mixture import Mixture
from kdesample._samplers.diffusion.noised import NoisedMixture
from kdesample._samplers.diffusion.samplers import diffuse
from kdesample._samplers.diffusion.schedules import schedule_of
from kdesample._samplers.diffusion.solvers import SOLVERS, rk4
from kdesample._samplers.mcmc.langevin import langevin
from kdesample._samplers.run import finish
from kdesample._samplers.target import log_likelihood

METHODS = ("direct", "langevin", "flow", "sde", "sobol")
_REFINEMENT = 4  # a map must be right at each point, outliers included, where a sample need only have its law


def sample(
    mixture: Mixture,
    n: int,
    method: str,
    eps: Eps,
    seed: Seed,
    likelihood: Callable[[Array], Any] | None = None,
) -> Array:
    check.choice(method, "method", METHODS)
    Floor.of(eps)  # a wrong one is refused even where no score is needed
    n = check.sample_size(n, mixture.d * (1 if method == "direct" else 10))
    rng = generator(seed)
    if likelihood is not None:
        if method not in ("direct", "langevin"):
            raise ValueError(f"a likelihood is sampled by MALA, so it cannot go with method={method!r}")
        start = _resample(mixture, n, likelihood, rng)
        return langevin(mixture, start, n_steps=100, likelihood=likelihood, eps=eps, rng=rng).samples
    if method == "direct":
        return mixture.draw(n, rng)[0]
    return transport(mixture, noise(n, mixture.d, method, rng), method, eps, rng)


def transport(mixture: Mixture, z: Array, method: str = "flow", eps: Eps = "auto", rng: Seed = None) -> Array:
    """Carry standard normal rows to the mixture."""
    stochastic = method == "sde"
    correctors = 2 if method == "langevin" else 0
    return finish(diffuse(mixture, z, stochastic, "white", correctors=correctors, eps=eps, rng=rng)).samples


def noise(n: int, d: int, method: str, rng: np.random.Generator) -> Array:
    if method != "sobol":
        return rng.standard_normal((n, d))
    from scipy.special import ndtri
    from scipy.stats import qmc

    points = qmc.Sobol(d, bits=40, rng=rng).random_base2(max(n - 1, 0).bit_length())[:n]
    return ndtri(points + 2.0**-41)


def _resample(
    mixture: Mixture, n: int, likelihood: Callable[[Array], Any], rng: np.random.Generator
) -> Array:
    """Direct draws, chosen in proportion to the likelihood. This sets the mode weights, which MALA cannot."""
    chosen = np.empty((n, mixture.d))
    batch = max(2 * n, 20_000)
    total, squares = np.full(2, -np.inf)  # logs of the sums of the weights so far, and of their squares
    effective = 0.0
    drawn = 0
    while n and effective < 4 * n + 100 and drawn < max(10**7, 100 * n):
        draws = mixture.draw(batch, rng)[0]
        drawn = drawn + batch
        log_weights = log_likelihood(likelihood, draws)[0]
        if not (log_weights < np.inf).all():
            raise ValueError(
                f"the log-likelihood is NaN or infinite at {draws[np.argmin(log_weights < np.inf)]}"
            )
        if log_weights.max() > -np.inf:
            mass = log_sum(log_weights)
            total = np.logaddexp(total, mass)
            squares = np.logaddexp(squares, log_sum(2 * log_weights))
            replaced = rng.random(n) < np.exp(mass - total)
            chosen[replaced] = rng.choice(draws, replaced.sum(), p=softmax(log_weights))
            effective = float(np.exp(2 * total - squares))
    if n and effective < 30:
        raise ValueError(
            f"the likelihood leaves the weight of only {effective:.0f} of {drawn:,} draws from the model; "
            "start ks.langevin(model, x0, likelihood=...) where it is high, or fix values with conditional"
        )
    return chosen


def decode(mixture: Mixture, z: Array) -> Array:
    return finish(diffuse(mixture, z, False, "white", refinement=_REFINEMENT)).samples


def encode(mixture: Mixture, x: Array) -> Array:
    if not mixture.smooth:
        raise ValueError("with bandwidth 0 the flow takes all noise to the training rows, and has no inverse")
    noised = NoisedMixture(mixture, "white", Floor.of(0))
    levels, noised.scaling = schedule_of("cosine", None, *noised.scales(), _REFINEMENT * SOLVERS["rk4"][1])
    times = [noised.scaling.time(level) for level in levels[::-1]]
    z = noised.from_data(x)
    with progress(len(times) - 1, "encoding") as tick:
        for start, stop in itertools.pairwise(times):
            z = rk4(noised, z, start, stop)
            tick(1)
    return z
