"""Langevin dynamics at one noise level."""

import math
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Eps, Seed
from kdesample._floor import Floor
from kdesample._mixture import Mixture
from kdesample._samplers.mcmc.chains import Chains
from kdesample._samplers.mcmc.moves import MOVES
from kdesample._samplers.mcmc.tuning import kernel_shape, tune
from kdesample._samplers.run import Job, Run, Sampler, Stretch
from kdesample._samplers.target import as_target


class Resume(NamedTuple):
    method: str
    x: Array
    velocity: Array


@Sampler
def langevin(
    target: Any,
    x0: Data | Run,
    *,
    n_steps: int = 1000,
    method: str = "mala",
    step_size: float | str = "auto",
    preconditioner: Data = None,
    temperature: float = 1.0,
    friction: float = 1.0,
    likelihood: Callable[[Array], Any] | None = None,
    warmup: int | None = None,
    burn_in: int = 0,
    save_every: int | None = None,
    eps: Eps = "auto",
    rng: Seed = None,
) -> Job:
    """Run a Langevin chain from each row of `x0`.

    A step is `x + step_size * M @ score + sqrt(2 * step_size * temperature * M) @ noise`, where M is the
    preconditioner. Chains cross between distant modes slowly; `KDE.sample` gets mode weights right.

    Parameters
    ----------
    target
        A fitted model or `Mixture`; a NumPy function from points (m, d) to `(logpdf, gradient)`; a Numba
        function from one point (d,) to the same, which stays compiled; a pair of functions of either kind,
        `(logpdf, grad_logpdf)`; or an object with those two methods. The density need not be normalised.
    x0 : array (chains, d), or Run
        A `Run` is continued, with its tuning and velocities.
    method : {"mala", "ula", "underdamped"}
        MALA is exact. ULA's bias is of order `step_size`. "underdamped" is BAOAB, with bias of order
        `step_size**2`.
    step_size : "auto" or float
        A number is in data units. "auto" is tuned in the warm-up, along with the preconditioner.
    preconditioner : array (d,) or (d, d), optional
        Variances, or a covariance matrix.
    temperature : float
        The chains sample `p ** (1 / temperature)`.
    friction : float
        For "underdamped": velocities decay by `exp(-friction * step_size)` at each step.
    likelihood : callable, optional
        Sample the target times this. It maps points (m, d) to log-likelihoods (m,), to those and their
        gradient (m, d), or to booleans that say where a constraint holds. Only MALA needs no gradient.
    warmup : int, optional
        MALA steps for tuning: by default 500 for a few chains, down to 40 for many.
    burn_in : int
        Steps to take and discard before the `n_steps`.
    save_every : int, optional
        Keep every so-manyth state in `path`.
    eps : "auto" or float
        The floor of the regularized score. A model's automatic floor stays well under each chain's start,
        and other targets get none. MALA accepts against the true density whatever the floor.

    Returns
    -------
    Run

    Examples
    --------
    >>> normal = ks.Mixture([0.0], 1.0)
    >>> run = langevin(normal, np.zeros(20_000), method="ula", step_size=0.5, n_steps=50, rng=0)
    >>> float(run.samples.var().round(1))  # ULA's bias: 1 / (1 - step_size / 2)
    1.3
    """
    move = MOVES[check.choice(method, "method", MOVES)]
    n_steps = check.count(n_steps, "n_steps")
    burn_in = check.count(burn_in, "burn_in")
    every = None if save_every is None else check.count(save_every, "save_every", 1)
    temperature = check.number(temperature, "temperature", positive=True)
    friction = check.number(friction, "friction")
    step = None
    if not check.is_auto(step_size, "step_size"):
        step = check.number(step_size, "step_size", positive=True)

    velocity = None
    names = None
    if isinstance(x0, Run):
        if x0.resume and x0.resume.method == method and preconditioner is None:
            velocity = x0.resume.velocity
            if step in (None, x0.step_size):
                step = x0.step_size
                preconditioner = x0.preconditioner
        names = x0.names
        x0 = x0.resume.x if x0.resume else x0.samples

    density = as_target(target)
    mixture = density.mixture
    if likelihood is not None:
        density = density.times(likelihood)
    header, x = density.read(x0, "x0")
    n_chains, d = x.shape
    if likelihood is not None and not move.adjusted and not isinstance(likelihood(x.copy()), tuple):
        raise ValueError(f"method={method!r} would ignore a likelihood with no gradient; use method='mala'")
    if mixture is not None:
        x[:, ~mixture.varying] = mixture.centres[0, ~mixture.varying]
    matrix = _preconditioner(preconditioner, mixture, d, tuned=step is None)
    if warmup is None:
        warmup = min(max(5000 // max(n_chains, 1), 40), 500)
    warmup = check.count(warmup, "warmup", 20)
    generator = np.random.default_rng(rng)
    chains = Chains(density, x, Floor.of(eps), temperature, generator)

    def stretches() -> Generator[Stretch, None, Run]:
        total = burn_in + n_steps
        if step is None and n_chains:
            total += warmup
            size, shape = yield from tune(chains, move, matrix, warmup, warmup / total)
        else:
            size = step or 1.0
            shape = np.eye(d) if matrix is None else matrix
        if move.inertial:
            fresh = math.sqrt(temperature) * generator.standard_normal(x.shape)
            chains.velocity[:] = fresh if velocity is None else velocity
        chains.use(move, size, shape, friction)
        yield from (Stretch(steps / total, saved) for steps, saved in chains.run(burn_in))
        yield from (Stretch(steps / total, saved) for steps, saved in chains.run(n_steps, every))
        return Run(
            chains.x,
            chains.n_evals,
            float(chains.under_floor.sum() / max(n_chains, 1)),
            chains.acceptance,
            step_size=size,
            preconditioner=shape,
            names=header.names or names,
            resume=Resume(method, chains.x, chains.velocity.copy()),
        )

    return Job((n_chains, n_steps // every, d) if every else None, stretches())


def _preconditioner(given: Data, mixture: Mixture | None, d: int, tuned: bool) -> Array | None:
    """The matrix to use, or None to leave it to the warm-up or the identity."""
    if given is not None:
        matrix = check.covariances(np.diag(given) if np.ndim(given) == 1 else given, d, "preconditioner")[0]
        return matrix if mixture is None else matrix * np.outer(mixture.varying, mixture.varying)
    if mixture is None:
        return None
    return kernel_shape(mixture) if tuned else np.diag(mixture.varying.astype(float))
