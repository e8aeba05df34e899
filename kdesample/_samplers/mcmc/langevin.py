"""Langevin dynamics at one noise level."""

import copy
import math
from collections.abc import Generator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Eps, Seed
from kdesample._floor import Floor
from kdesample._frames import Header
from kdesample._samplers.mcmc import warmup as warm
from kdesample._samplers.mcmc.bounds import Bounds
from kdesample._samplers.mcmc.chains import Chains
from kdesample._samplers.mcmc.diagnostics import Tally, diagnose
from kdesample._samplers.mcmc.options import UNSET, Options, Resume, Schedule
from kdesample._samplers.mcmc.preconditioner import Preconditioner
from kdesample._samplers.run import Job, Run, Sampler, Stretch
from kdesample._samplers.target import Likelihood, Target, as_target

_FEW_ACCEPTED = 0.1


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
    options = previous.resume.options.changed(changes) if previous else Options(**changes)
    schedule = Schedule.of(options, n_steps)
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
    run = _Langevin(density, x0, options, schedule, np.random.default_rng(rng))
    if velocities is not None:
        run.set_velocities(velocities)
    n_chains, d = run.chains.positions.shape
    path_shape = (n_chains, schedule.n_steps // every, d) if every else None
    return Job(path_shape, run.stretches(tuning, warmup, burn_in, every))


def _can_continue(run: Run, target: Target) -> bool:
    """Tuning belongs to `langevin`, and to the columns in their order."""
    names = target.header.names if target.header else None
    return isinstance(run.resume, Resume) and (not names or not run.names or names == run.names)


def _read_start(x0: Data | Run, target: Target) -> tuple[Header, Array]:
    if not isinstance(x0, Run):
        return target.read(x0, "x0")
    if x0.names and target.header and target.header.names:
        return target.read(dict(zip(x0.names, x0.samples.T, strict=True)), "x0")
    header, x = target.read(x0.samples, "x0")
    return Header(header.width, header.names or x0.names), x


class _Langevin:
    """One run, from its start to its `Run`."""

    def __init__(
        self, density: Target, x0: Data | Run, options: Options, schedule: Schedule, rng: np.random.Generator
    ) -> None:
        self.options = options
        self.schedule = schedule
        self.rng = rng
        self.move = options.move
        self.friction = options.checked_friction()
        self.velocities: Array | None = None

        self.mixture = density.mixture
        self.header, x = _read_start(x0, density)
        self.moving = np.ones(x.shape[1], bool)
        if self.mixture is not None:
            self.moving = self.mixture.varying
            x[:, ~self.moving] = self.mixture.centres[0, ~self.moving]
        self.preconditioner = options.checked_preconditioner(self.header, self.moving)
        if self.preconditioner is not None:
            self.moving = self.preconditioner.moving

        bounds = Bounds(self.header.intervals(options.bounds, "bounds"))
        bounds.require_inside(x, self.header)
        self.lacks_gradient = False
        if options.likelihood is not None:
            density = density.times(options.likelihood)
            self.lacks_gradient = not isinstance(options.likelihood(x.copy()), tuple)
        if self.lacks_gradient and not self.move.adjusted:
            raise ValueError(
                f"method={options.method!r} would ignore a likelihood with no gradient; use method='mala'"
            )
        floor = Floor.of(options.eps)
        self.chains = Chains(density, x, floor, schedule.temperatures[0], rng, bounds.only(self.moving))

    def set_velocities(self, velocities: Data) -> None:
        if not self.move.inertial:
            raise ValueError(
                f"velocities have no effect on method={self.options.method!r}; use method='underdamped'"
            )
        self.velocities = self.header.rows(velocities, "velocities").copy()
        if len(self.velocities) not in (1, len(self.chains)):
            raise ValueError(f"velocities has {len(self.velocities)} rows, but x0 has {len(self.chains)}")

    def stretches(
        self, tuning: warm.Tuning | None, warmup: int | None, burn_in: int, every: int | None
    ) -> Generator[Stretch, None, Run]:
        chains = self.chains
        nothing = np.empty((len(chains), 0, len(self.moving)))
        total = burn_in + self.schedule.n_steps
        if tuning is None and self.options.is_tuned and len(chains):
            warm_up = self._warm_up(warmup)
            total += warm_up.length
            for steps in warm_up.stretches():
                yield Stretch(steps / total, nothing)
            tuning = warm_up.tuning()
        tuning = tuning or self.schedule.untuned(
            self.move, self.preconditioner or Preconditioner.diagonal(self.moving)
        )
        if self.schedule.step_sizes is None:
            self.schedule = replace(self.schedule, step_sizes=np.array([tuning.step_size]))

        chains.use(self.move, tuning.preconditioner, friction=self.friction, leaps=tuning.leaps)
        chains.step_sizes[:] = tuning.step_size
        if self.move.inertial:
            self._start_moving()
        for steps, _ in chains.run(burn_in):
            yield Stretch(steps / total, nothing)
        tally = Tally(np.column_stack([chains.positions, chains.logp]), self.schedule.n_steps)
        for steps, saved in chains.run(tally.n_steps, every, schedule=self.schedule.table(), tally=tally):
            yield Stretch(steps / total, chains.bounds.from_free(saved[:, :, 0]))
        return self._result(tuning, tally, burn_in, every)

    def _warm_up(self, length: int | None) -> warm.WarmUp:
        start = self.preconditioner
        if start is None and self.mixture is not None and not self.chains.bounds:
            start = Preconditioner.of_kernels(self.mixture)
        elif start is None:
            start = warm.first_guess(self.chains, self.moving)
        self.chains.use(self.move, start, friction=self.friction)
        return warm.WarmUp(self.chains, length, learning=self.preconditioner is None)

    def _start_moving(self) -> None:
        velocities = self.velocities
        if velocities is None:
            spread = math.sqrt(self.chains.temperature)
            velocities = spread * self.rng.standard_normal(self.chains.positions.shape)
        self.chains.velocities[:] = velocities

    def _result(self, tuning: warm.Tuning, tally: Tally, burn_in: int, every: int | None) -> Run:
        chains = self.chains
        schedule = self.schedule
        assert schedule.step_sizes is not None
        labels = [self.header.label(k) for k in range(len(self.moving))]
        rhat, ess, fault = diagnose(tally, self.moving, labels)
        warning = None
        is_experiment = not self.options.is_tuned or np.ptp(schedule.temperatures) > 0
        if fault and not is_experiment and schedule.n_steps and len(chains):
            warning = f"the chains have not converged: {fault}. {self._advice(tuning)}"
        times = None
        if every:
            times = tuning.leaps * (burn_in * tuning.step_size + schedule.times(every))

        last_step = float(schedule.step_sizes[-1])
        options = replace(
            self.options,
            temperature=float(schedule.temperatures[-1]),
            bounds=copy.deepcopy(self.options.bounds),
            preconditioner=copy.deepcopy(self.options.preconditioner),
        )
        if not options.is_tuned:
            options = replace(options, step_size=last_step)
        return Run(
            chains.x,
            chains.n_evals,
            float(chains.under_floor.sum() / max(len(chains), 1)),
            chains.acceptance,
            step_size=last_step,
            velocities=chains.velocities * self.moving if self.move.inertial else None,
            times=times,
            rhat=rhat,
            ess=ess,
            names=self.header.names,
            mixed=fault is None,
            warning=warning,
            factor=tuning.preconditioner,
            resume=Resume(options, tuning._replace(step_size=last_step)),
        )

    def _advice(self, tuning: warm.Tuning) -> str:
        if tuning.noisy and self.move.adjusted:
            return "An accept test cannot bear a noisy or missing log-density: use method='ula'."
        if self.chains.acceptance is not None and self.chains.acceptance < _FEW_ACCEPTED:
            return "Few proposals were accepted: check the gradient, or pass warmup= to tune again."
        if self.lacks_gradient:
            return "Raise n_steps, return the likelihood's gradient too, or use ks.smc."
        if not self.move.adjusted:
            return "Raise n_steps, or use method='malt' or 'mala', which take longer steps."
        if self.mixture is not None:
            return "Raise n_steps. Chains cross slowly between modes; the model's own sample() is exact."
        first = "Raise n_steps" if self.move.trajectory else "Raise n_steps, or use method='malt'"
        return (
            f"{first}. If that does not help, the target may have separate modes, which ks.smc can weigh, "
            "or a funnel or a curved ridge, which needs other parameters."
        )
