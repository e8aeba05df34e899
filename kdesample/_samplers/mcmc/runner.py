"""A Langevin run from its start to its `Run`: the warm-up, the burn-in, the steps and the verdict."""

import copy
import math
from collections.abc import Generator
from dataclasses import replace

import numpy as np

from kdesample._base.types import Array, Data
from kdesample._floor import Floor
from kdesample._folding.fold import Fold
from kdesample._frames import Header
from kdesample._mixture import Mixture
from kdesample._samplers.mcmc import warmup as warm
from kdesample._samplers.mcmc.bounds import Bounds
from kdesample._samplers.mcmc.chains import Chains
from kdesample._samplers.mcmc.diagnostics import Tally, diagnose
from kdesample._samplers.mcmc.options import LangevinOptions, Resume, StepSchedule
from kdesample._samplers.mcmc.preconditioner import Preconditioner
from kdesample._samplers.run import Run, Stretch
from kdesample._samplers.target import Target

_FEW_ACCEPTED = 0.1
_NUDGE = 1e-3  # of a column's spread: how far inside a model's bound a start on it is moved


class Runner:
    """Making one checks the start and evaluates the target there. `stretches` does the rest."""

    def __init__(
        self,
        density: Target,
        x0: Data | Run,
        options: LangevinOptions,
        schedule: StepSchedule,
        rng: np.random.Generator,
    ) -> None:
        self.options = options
        self.schedule = schedule
        self.rng = rng
        self.move = options.move
        self.friction = options.checked_friction()
        self.velocities: Array | None = None

        self.mixture = density.unfolded
        self.header, x = _read_start(x0, density)
        self.moving = np.ones(x.shape[1], bool)
        if self.mixture is not None:
            self.moving = self.mixture.varying
            x[:, ~self.moving] = self.mixture.centres[0, ~self.moving]
        self.preconditioner = options.checked_preconditioner(self.header, self.moving)
        if self.preconditioner is not None:
            self.moving = self.preconditioner.moving

        ends = self.header.intervals(options.bounds, "bounds")
        if density.fold is not None and self.mixture is not None:
            ends, x = _within_fold(density.fold, self.mixture, ends, x, self.header)
        bounds = Bounds(ends)
        bounds.require_inside(x, self.header)
        self.lacks_gradient = False
        if options.likelihood is not None:
            density = density.times(options.likelihood)
            self.lacks_gradient = not isinstance(options.likelihood(density.wrapped(x).copy()), tuple)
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
            yield Stretch(steps / total, chains.target.wrapped(chains.bounds.from_free(saved[:, :, 0])))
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
            chains.target.wrapped(chains.x),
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


def _read_start(x0: Data | Run, target: Target) -> tuple[Header, Array]:
    if not isinstance(x0, Run):
        return target.read(x0, "x0")
    if x0.names and target.header and target.header.names:
        return target.read(dict(zip(x0.names, x0.samples.T, strict=True)), "x0")
    header, x = target.read(x0.samples, "x0")
    return Header(header.width, header.names or x0.names), x


def _within_fold(fold: Fold, mixture: Mixture, ends: Array, x: Array, header: Header) -> tuple[Array, Array]:
    """The user's bounds within a model's own, and the start within those. A period is no bound."""
    fold.require_inside(x, header, "x0")
    is_given = np.isfinite(ends[:, 0]) | np.isfinite(ends[:, 1])
    own = np.where(is_given[:, None], fold.ends, fold.bounds)
    x = np.where(is_given, fold.wrapped(x), fold.unwrapped(x))
    # A training row may lie right on a bound, which is infinitely far away for a chain.
    inward = _NUDGE * np.minimum(np.sqrt(mixture.cov().diagonal()), fold.widths)
    x = np.select([x == own[:, 0], x == own[:, 1]], [x + inward, x - inward], x)
    own[~mixture.varying] = -np.inf, np.inf
    return np.c_[np.maximum(ends[:, 0], own[:, 0]), np.minimum(ends[:, 1], own[:, 1])], x
