"""New rows from a mixture by each of `sample`'s methods, and the flow as a map in both directions."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.progress import progress
from kdesample._base.types import Array, Eps, Seed
from kdesample._floor import Floor
from kdesample._kernels.draws import generator
from kdesample._mixture import Mixture
from kdesample._samplers.diffusion.noised import NoisedMixture
from kdesample._samplers.diffusion.samplers import diffuse
from kdesample._samplers.diffusion.schedules import schedule_of
from kdesample._samplers.diffusion.solvers import SOLVERS, rk4
from kdesample._samplers.mcmc.posterior import sample_posterior
from kdesample._samplers.run import finish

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
        return sample_posterior(mixture, n, likelihood, rng)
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
