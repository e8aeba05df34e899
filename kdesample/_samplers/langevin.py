"""Langevin dynamics at one noise level."""

import math
from collections.abc import Callable, Generator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from kdesample import _checks as check
from kdesample._mixture import Mixture, typical_covariance
from kdesample._samplers.chains import Chains
from kdesample._samplers.moves import METHODS
from kdesample._samplers.run import Plan, Run, Sampler, Stretch
from kdesample._samplers.targets import Denoiser, log_density, mixture_of, read_start
from kdesample._samplers.tuning import tune
from kdesample._types import Array, Data, Eps, Seed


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
) -> Plan:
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
    >>> normal = Mixture([0.0], 1.0)
    >>> run = langevin(normal, np.zeros(20_000), method="ula", step_size=0.5, n_steps=50, rng=0)
    >>> float(run.samples.var().round(1))  # ULA's bias: 1 / (1 - step_size / 2)
    1.3
    """
    check.choice(method, "method", METHODS)
    n_steps, burn_in = check.count(n_steps, "n_steps"), check.count(burn_in, "burn_in")
    every = None if save_every is None else check.count(save_every, "save_every", 1)
    temperature = check.number(temperature, "temperature", positive=True)
    friction, tuned = check.number(friction, "friction"), check.is_auto(step_size, "step_size")
    step = None if tuned else check.number(step_size, "step_size", positive=True)
    velocity = names = None
    if isinstance(x0, Run):
        if x0.resume and x0.resume.method == method and preconditioner is None:
            velocity = x0.resume.velocity
            if step in (None, x0.step_size):
                step, preconditioner = x0.step_size, x0.preconditioner
        names, x0 = x0.names, x0.resume.x if x0.resume else x0.samples
    density, mixture = log_density(target, likelihood), mixture_of(target)
    header, x = read_start(target, x0, "x0")
    if likelihood is not None and method != "mala" and not isinstance(likelihood(x.copy()), tuple):
        raise ValueError(f"method={method!r} would ignore a likelihood with no gradient; use method='mala'")
    if mixture is not None:
        x[:, ~mixture.varying] = mixture.centres[0, ~mixture.varying]
    matrix = _preconditioner(preconditioner, mixture, x.shape[1], tuned=step is None)
    if warmup is None:
        warmup = min(max(5000 // max(len(x), 1), 40), 500)
    warmup, generator = check.count(warmup, "warmup", 20), np.random.default_rng(rng)
    chains = Chains(density, x, eps, temperature, generator)

    def stretches() -> Generator[Stretch, None, Run]:
        total = (step is None) * warmup + burn_in + n_steps
        if step is None and len(x):
            size, shape = yield from tune(chains, method, matrix, warmup, warmup / total)
        else:
            size, shape = step or 1.0, np.eye(x.shape[1]) if matrix is None else matrix
        if method == "underdamped":
            fresh = math.sqrt(temperature) * generator.standard_normal(x.shape)
            chains.velocity[:] = fresh if velocity is None else velocity
        chains.use(method, size, shape, friction)
        yield from (Stretch(steps / total, saved) for steps, saved in chains.run(burn_in))
        yield from (Stretch(steps / total, saved) for steps, saved in chains.run(n_steps, every))
        return Run(
            chains.x,
            chains.n_evals,
            float(chains.under_floor.sum() / max(len(x), 1)),
            chains.acceptance,
            step_size=size,
            preconditioner=shape,
            names=header.names or names,
            resume=Resume(method, chains.x, chains.velocity.copy()),
        )

    return Plan((len(x), n_steps // every, x.shape[1]) if every else None, stretches())


def _preconditioner(given: Data, mixture: Mixture | None, d: int, tuned: bool) -> Array | None:
    """The matrix to use, or None to leave it to the warm-up or the identity."""
    if given is not None:
        matrix = check.covariances(np.diag(given) if np.ndim(given) == 1 else given, d, "preconditioner")[0]
        return matrix if mixture is None else matrix * np.outer(mixture.varying, mixture.varying)
    if mixture is None:
        return None
    return kernel_shape(mixture) if tuned else np.diag(mixture.varying.astype(float))


def kernel_shape(mixture: Mixture) -> Array:
    """A preconditioner. No mixture is more sharply peaked than its kernels, however far apart its modes."""
    return typical_covariance(mixture.kernel_sum.covariances, mixture.block_weights)


@Sampler
def walk_jump(target: Any, x0: Data | Run, *, sigma: float, **options: Any) -> Plan:
    """Walk by Langevin on the target under noise `sigma`, where modes are joined, and jump back by denoising.

    A jump lands on a posterior mean, so the samples are less spread than the target's draws.

    Parameters
    ----------
    target
        A fitted model, a `Mixture`, or a function `denoiser(x, sigma)`.
    x0 : array (chains, d), or Run
    sigma : float
        In data units.
    **options
        As for `langevin`. A denoiser has no density, so it gets "underdamped" steps of `sigma / 2`.

    Returns
    -------
    Run
    """
    sigma, mixture = check.number(sigma, "sigma", positive=True), mixture_of(target)
    names, start = None, x0
    if not isinstance(x0, Run):
        header, start = read_start(target, x0, "x0")
        names = header.names
    if mixture is None:
        denoiser = Denoiser(target)
        method = options.setdefault("method", "underdamped")
        check.choice(method, "with a denoiser, method", ("underdamped", "ula"))
        if options.get("step_size", "auto") == "auto":
            options["step_size"] = sigma / 2 if method == "underdamped" else sigma**2 / 20
        options.setdefault("friction", 1 / sigma)
    walk = langevin.plan((mixture or denoiser).noised(sigma), start, **options)

    def jump(x: Array) -> Array:
        return denoiser(x, sigma) if mixture is None else mixture.denoise(x, sigma=sigma)

    def stretches() -> Generator[Stretch, None, Run]:
        while True:
            try:
                share, saved = next(walk.stretches)
            except StopIteration as end:
                run = replace(end.value, names=names or end.value.names)
                return replace(run, samples=jump(run.samples), n_evals=run.n_evals + 1)
            # One state at a time, so that results do not depend on how the run was cut into stretches.
            for draw in range(saved.shape[1]):
                saved[:, draw] = jump(saved[:, draw])
            yield Stretch(share, saved)

    return Plan(walk.path_shape, stretches())
