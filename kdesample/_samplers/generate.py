"""New rows from a mixture, by each of `sample`'s methods."""

import functools
from collections.abc import Callable

import numpy as np
lazy from scipy.special import ndtr

from kdesample._base import checks as check
from kdesample._base.progress import progress
from kdesample._base.types import Array, Eps, Seed
from kdesample._floor import Floor
from kdesample._folding.folded import Folded
from kdesample._kernels.draws import generator
from kdesample._kernels.quadrature import sobol_normals
from kdesample._mixture import Mixture
from kdesample._samplers.diffusion.samplers import DiffusionPlan, diffuse
from kdesample._samplers.mcmc.posterior import sample_posterior
from kdesample._samplers.run import finish
from kdesample._samplers.target import Likelihood

METHODS = ("direct", "langevin", "flow", "sde", "sobol")
_REFINEMENT = 0.6  # with this share of the flow's usual steps, 100,000 samples still pass for direct draws
_OVERHEAD = 1.5e5  # nanoseconds for one score, however few its rows


def sample(
    law: Mixture | Folded, n: int, method: str, eps: Eps, seed: Seed, likelihood: Likelihood | None = None
) -> Array:
    check.choice(method, "method", METHODS)
    Floor.of(eps)  # a wrong one is refused even where no score is needed
    n = check.sample_size(n, law.d * (1 if method == "direct" else 10))
    rng = generator(seed)
    if likelihood is not None:
        if method not in ("direct", "langevin"):
            raise ValueError(f"a likelihood is sampled by MALA, so it cannot go with method={method!r}")
        return sample_posterior(law, n, likelihood, rng)
    if method == "direct":
        return law.draw(n, rng)[0]
    return transport(law, noise(n, law.d + 1, method, rng), method, eps, rng)


def noise(n: int, d: int, method: str, rng: np.random.Generator) -> Array:
    if method != "sobol":
        return rng.standard_normal((n, d))
    # Given a generator, SciPy would spawn from its seed, and ignore its state.
    return sobol_normals(n, d, int(rng.integers(2**63)))


def transport(
    law: Mixture | Folded,
    z: Array,
    method: str,
    eps: Eps = "auto",
    rng: Seed = None,
    total: int | None = None,
) -> Array:
    """Carry standard normal rows (n, d + 1) to the law. They are some of `total` rows, if that is given.

    A mixture is sampled by picking one of its parts, and then sampling that. The last column picks, and the
    rest follow that part's score, which costs a fraction of the whole's.
    """
    if isinstance(law, Folded):
        return law.fold(transport(law.mixture, z, method, eps, rng, total))
    mixture = law
    rng = np.random.default_rng(rng)
    plan = DiffusionPlan(
        stochastic=method == "sde",
        units="white",
        correctors=2 if method == "langevin" else 0,
        refinement=_REFINEMENT,
    )
    if Floor.of(eps).needs_density:  # which is that of the whole mixture
        return finish(diffuse(mixture, z[:, :-1], plan, eps, rng)).samples
    edges = _parts(mixture, total or len(z))
    masses = np.add.reduceat(mixture.weights, edges[:-1])
    picks = np.searchsorted(masses.cumsum()[:-1], ndtr(z[:, -1]))
    rows = np.empty((len(z), mixture.d))
    with progress(1, "sampling") as tick:
        for pick in np.unique(picks).tolist():
            own = picks == pick
            part = mixture.part(np.arange(edges[pick], edges[pick + 1]))
            job = diffuse(part.reweighted(part.arrays[1]), z[own, :-1], plan, eps, rng)
            rows[own] = finish(job, functools.partial(_tick_part, tick, own.mean())).samples
    return rows


def _tick_part(tick: Callable[[float], None], weight: float, share: float) -> None:
    tick(weight * share)


def _parts(mixture: Mixture, n: int) -> Array:
    """Where to cut the components: between blocks, unless two would together cost less than apart.

    The costs are not `GaussianSum`'s, which depend on the machine, so that a seed's rows do not.
    """
    pair_cost = 0.1 + 0.015 * mixture.d
    block_cost = 10 + mixture.d**2 / 20
    edges = [0]
    rows = 0.0
    cost = 0.0  # of one row
    for end, size, weight in zip(mixture.sizes.cumsum(), mixture.sizes, mixture.block_weights, strict=True):
        own_rows = n * weight
        own_cost = size * pair_cost + block_cost
        saving = _OVERHEAD * min(rows, own_rows, 1)  # a part that no row picks costs nothing
        if end > size and rows * own_cost + own_rows * cost > saving:
            edges.append(end - size)
            rows = cost = 0.0
        rows += own_rows
        cost += own_cost
    return np.array([*edges, mixture.n_centres])
