"""Langevin dynamics at one noise level."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Data, Eps, Seed
from kdesample._samplers.mcmc.options import UNSET, LangevinOptions, Resume, StepSchedule
from kdesample._samplers.mcmc.runner import Runner
from kdesample._samplers.run import Job, Run, Sampler
from kdesample._samplers.target import Likelihood, Target, as_target


@Sampler
def langevin(
    target: Any,
    x0: Data | Run,
    *,
    n_steps: int | None = None,
    method: str = UNSET,
    step_size: Data = UNSET,
    preconditioner: Data = UNSET,
    temperature: Data = UNSET,
    friction: float = UNSET,
    velocities: Data = None,
    bounds: Mapping[Any, Any] | None = UNSET,
    likelihood: Likelihood | None = UNSET,
    warmup: int | None = None,
    burn_in: int = 0,
    save_every: int | None = None,
    eps: Eps = UNSET,
    rng: Seed = None,
) -> Job:
    """Run a Langevin chain from each row of `x0`.

    A step is `x + step_size * M @ score + sqrt(2 * step_size * temperature * M) @ noise`, where M is the
    preconditioner. Chains cross between distant modes slowly; `smc` and `KDE.sample` get mode weights right.

    Parameters
    ----------
    target
        A fitted model or `Mixture`; a NumPy function from points (m, d) to `(logpdf, gradient)`; a Numba
        function from one point (d,) to the same, which stays compiled; a pair of functions of either kind,
        `(logpdf, grad_logpdf)`; or an object with those two methods. The density need not be normalised.
    x0 : array (chains, d), or Run
        A run of `langevin` is continued, with its tuning and velocities. It keeps any of `method`,
        `step_size`, `preconditioner`, `temperature`, `friction`, `bounds`, `likelihood` and `eps` that you
        leave out. A run of another sampler is only a start.
    n_steps : int, default 1000
        If `step_size` or `temperature` is an array, the default is its length.
    method : {"mala", "malt", "ula", "underdamped"}, default "mala"
        MALA is exact. So is MALT, whose step is a short underdamped trajectory; it does better in many
        dimensions. ULA's bias is of order `step_size`. "underdamped" is BAOAB, with bias of order
        `step_size**2`.
    step_size : "auto", float or array (n_steps,), default "auto"
        "auto" is tuned in the warm-up, along with the preconditioner. A number is in data units.
    preconditioner : array (d,) or (d, d), optional
        Variances, or a covariance matrix.
    temperature : float or array (n_steps,), default 1
        The chains sample `p ** (1 / temperature)`.
    friction : float, default 1 for "underdamped" and 0.3 for "malt"
        Velocities decay by `exp(-friction * step_size)` in each step. With 0 the dynamics are Hamiltonian.
    velocities : array (chains, d), optional
        For "underdamped": the starting ones, of unit mass. By default they are drawn at the temperature.
    bounds : dict, optional
        `{name or number: (lower, upper)}`, where None is no bound. The target is asked only about points
        strictly inside. Steps are taken in the log or the logit of a bounded column.
    likelihood : callable, optional
        Sample the target times this. It maps points (m, d) to log-likelihoods (m,), to those and their
        gradient (m, d), or to booleans that say where a constraint holds. MALA and MALT need no gradient, but
        mix far better with one.
    warmup : int, optional
        Steps for tuning. By default, from 1,000 for a few chains down to 100 for many,
        and up to 3,000 more while any chain is still on its way in.
    burn_in : int
        Steps to take and discard before the `n_steps`, at the first step size and temperature.
    save_every : int, optional
        Keep every so-manyth state in `path`.
    eps : "auto" or float, default "auto"
        The floor of the regularized score. A model's automatic floor stays well under each chain's start,
        and other targets get none. MALA and MALT accept against the true density whatever the floor.

    Returns
    -------
    Run

    Warns
    -----
    ConvergenceWarning
        If the step is automatic, the temperature is constant, and the chains have not converged.

    Examples
    --------
    >>> normal = ks.Mixture([0.0], 1.0)
    >>> run = langevin(normal, np.zeros(20_000), method="ula", step_size=0.5, n_steps=50, rng=0)
    >>> float(run.samples.var().round(1))  # ULA's bias: 1 / (1 - step_size / 2)
    1.3
    """
    given = {
        "method": method,
        "step_size": step_size,
        "preconditioner": preconditioner,
        "temperature": temperature,
        "friction": friction,
        "bounds": bounds,
        "likelihood": likelihood,
        "eps": eps,
    }
    changes = {name: value for name, value in given.items() if value is not UNSET}
    density = as_target(target)
    previous = x0 if isinstance(x0, Run) and _can_continue(x0, density) else None
    options = previous.resume.options.changed(changes) if previous else LangevinOptions(**changes)
    schedule = StepSchedule.of(options, n_steps)
    tuning = None
    if previous and warmup is None:
        tuning = previous.resume.tuning_for(options, changes, schedule)
        if velocities is None and options.move.inertial and (tuning or not options.is_tuned):
            velocities = previous.velocities

    burn_in = check.count(burn_in, "burn_in")
    every = None if save_every is None else check.count(save_every, "save_every", 1)
    if warmup is not None:
        if not options.is_tuned:
            raise ValueError("warmup has no effect with a numeric step_size; to discard steps, use burn_in")
        warmup = check.count(warmup, "warmup", 20)
    runner = Runner(density, x0, options, schedule, np.random.default_rng(rng))
    if velocities is not None:
        runner.set_velocities(velocities)
    n_chains, d = runner.chains.positions.shape
    path_shape = (n_chains, schedule.n_steps // every, d) if every else None
    return Job(path_shape, runner.stretches(tuning, warmup, burn_in, every))


def _can_continue(run: Run, target: Target) -> bool:
    """Tuning belongs to `langevin`, and to the columns in their order."""
    names = target.header.names if target.header else None
    return isinstance(run.resume, Resume) and (not names or not run.names or names == run.names)
