"""Samplers that lower the noise: the probability flow, the reverse SDE and annealed Langevin."""

import math
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Eps, Seed
from kdesample._floor import Floor
from kdesample._folding.fold import Fold
from kdesample._samplers.diffusion.noised import Noised, noised_of
from kdesample._samplers.diffusion.schedules import checked_levels, schedule_of
from kdesample._samplers.diffusion.solvers import SOLVERS, euler
from kdesample._samplers.mcmc.moves import MALA, MOVES, ULA
from kdesample._samplers.run import Job, Run, Sampler, Stretch
from kdesample._samplers.target import Diffusible, FoldedTarget, MixtureTarget, as_target

_RTOL = 1e-4
_ANNEALING = 12  # levels for each e-fold of the noise; with fewer, chains lag and end too spread out


@Sampler
def probability_flow(
    target: Any,
    z: Data,
    *,
    sigma: float | None = None,
    schedule: str | Data = "cosine",
    solver: str = "rk4",
    n_steps: int | None = None,
    correctors: int = 0,
    save_every: int | None = None,
    eps: Eps = "auto",
    rng: Seed = None,
) -> Job:
    """Carry standard normal rows to the target along the probability-flow ODE.

    Parameters
    ----------
    target
        A fitted model, a `Mixture`, or a function `denoiser(x, sigma)` that returns the mean of a draw given
        that noise of standard deviation `sigma` took it to x, for x of shape (m, d).
    z : array (chains, d)
        Standard normal; or with `sigma`, noisy data.
    sigma : float, optional
        Start from `z` as data plus noise of this standard deviation, in data units, and take that noise away.
        The schedule then falls from `sigma`, without any levels of your own that are higher. `path` and
        `levels` are in data units, and there can be no `correctors`.
    schedule : {"cosine", "karras", "ddpm", "flow-matching"} or array
        The named schedules work on a model's standardized columns, and take a denoiser's data to be of about
        unit scale. An array is your own falling noise levels, in data units; end it with 0.
    solver : {"rk4", "heun", "euler", "multistep"}
        Of order 4, 2, 1 and 3, at 4, 2, 1 and 1 evaluations a step. "euler" is DDIM.
    n_steps : int, optional
        By default, enough for the solver and for the range from the data's extent to its narrowest kernel,
        and a schedule's steps are split where they would be too long for those. Sums are then in
        float32, unless the model's `rtol` is 0.
    correctors : int
        Langevin steps after each step: MALA, or ULA for a denoiser.
    save_every : int, optional
        Keep the start, every so-manyth state and the end in `path`.
    eps : "auto" or float
        The floor of the regularized score. Under it the flow slows to a stop.
    rng : seed
        For the correctors.

    Returns
    -------
    Run

    Examples
    --------
    >>> normal = ks.Mixture([10.0], 4.0)
    >>> probability_flow(normal, [-1.0, 0.0, 1.0]).samples.round(3).ravel()  # the quantile map
    array([ 8., 10., 12.])
    """
    plan = DiffusionPlan(schedule=schedule, solver=solver, n_steps=n_steps, correctors=correctors)
    return diffuse(target, z, plan, eps, rng, save_every, sigma)


@Sampler
def reverse_sde(
    target: Any,
    z: Data,
    *,
    sigma: float | None = None,
    schedule: str | Data = "cosine",
    solver: str = "rk4",
    n_steps: int | None = None,
    correctors: int = 0,
    save_every: int | None = None,
    eps: Eps = "auto",
    rng: Seed = None,
) -> Job:
    """Carry standard normal rows to the target along the reverse-time SDE.

    The SDE is the flow at twice the speed plus fresh noise. So each step follows the flow past the next
    level, and adds noise back up to it. With `solver="euler"` that is DDPM's ancestral sampler. The
    arguments are those of `probability_flow`. With `sigma`, each row is a draw given its noisy start.

    Returns
    -------
    Run
    """
    plan = DiffusionPlan(
        stochastic=True, schedule=schedule, solver=solver, n_steps=n_steps, correctors=correctors
    )
    return diffuse(target, z, plan, eps, rng, save_every, sigma)


class DiffusionPlan(NamedTuple):
    """How to lower the noise. The defaults are those of `probability_flow`."""

    stochastic: bool = False
    units: str = "standard"  # as in `noised_of`, for a named schedule that starts from pure noise
    schedule: str | Data = "cosine"
    solver: str = "rk4"
    n_steps: int | None = None
    correctors: int = 0
    refinement: float = 1.0  # a factor on the default number of steps


def diffuse(
    target: Any,
    z: Data,
    plan: DiffusionPlan,
    eps: Eps = "auto",
    rng: Seed = None,
    save_every: int | None = None,
    sigma: float | None = None,
) -> Job:
    stochastic = plan.stochastic
    correctors = check.count(plan.correctors, "correctors")
    make_solver, density = SOLVERS[check.choice(plan.solver, "solver", SOLVERS)]
    if (correctors or stochastic) and plan.solver == "multistep":
        raise ValueError("solver='multistep' cannot follow a path that noise interrupts; use 'heun' or 'rk4'")
    solve = make_solver()
    target, fold = _unfolded(as_target(target, denoising=True), sigma)
    header, z = target.read(z, "z")
    # A stream of its own, since the caller may well have drawn z from the same seed.
    generator = np.random.default_rng(np.random.default_rng(rng).integers(2**63))
    if plan.n_steps is None and isinstance(plan.schedule, str):
        target = _roughened(target)
    density *= plan.refinement * (1 + stochastic)
    if sigma is None:
        noised, levels, start = _from_noise(target, z, plan, Floor.of(eps), density)
    else:
        noised, levels, start = _from_noisy_data(target, z, plan, Floor.of(eps), density, sigma)
    time, coefficients = noised.scaling
    corrector = ULA if target.mixture is None else MALA
    size = 0.7 * z.shape[1] ** (-1 / 3) if corrector.adjusted else 0.05

    def renoise(x: Array, level: float, goal: float) -> Array:
        if level == goal:
            return x
        fresh = math.sqrt(goal**2 - level**2) * noised.varying * generator.standard_normal(x.shape)
        return coefficients(time(goal))[0] * (x / coefficients(time(level))[0] + fresh)

    def step(x: Array, level: float, goal: float) -> Array:
        smooth = goal or noised.smooth  # if not, the last step is a jump to the posterior mean
        above = level
        below = goal
        if stochastic and smooth and level < math.inf:
            above, below = _detour(level, goal, is_conditional=sigma is not None)
        x = renoise(x, level, above)
        x = (solve if smooth else euler)(noised, x, time(above), time(below))
        x = renoise(x, below, goal)
        if correctors and smooth:
            x = noised.relax(x, goal, corrector, size, correctors, generator)
        return x

    return _descend(noised, start, levels, step, save_every, header.names, fold)


def _unfolded(target: Diffusible, sigma: float | None = None) -> tuple[Any, Fold | None]:
    """What to take the noise away from, and any fold to apply to the result."""
    if not isinstance(target, FoldedTarget):
        return target, None
    target.noised(sigma or 0.0)  # which refuses to start from noisy data
    return MixtureTarget(target.law.mixture, target.header), target.fold


def _roughened(target: Diffusible) -> Diffusible:
    """At the default steps the solver errs far more than float32 does, which is twice as quick.

    A model that asks for the plain sum keeps it. So does one of bandwidth 0, to land exactly on its rows.
    """
    mixture = target.mixture
    if mixture is None or not mixture.rtol or not mixture.smooth:
        return target
    return MixtureTarget(mixture.with_precision(np.float32, max(mixture.rtol, _RTOL)), target.header)


def _detour(level: float, goal: float, is_conditional: bool) -> tuple[float, float]:
    """The levels between which a step of the SDE follows the flow. Fresh noise joins them to the step's ends.

    Any detour keeps each level's law. The law given the start needs the SDE's own amount of noise, and is of
    second order only if that comes half before the flow and half after.
    """
    if not is_conditional:
        return level, goal**2 / level
    variance = level**2 - goal**2
    after = min(variance, goal**2) / 2
    return math.sqrt(level**2 + variance - after), math.sqrt(goal**2 - after)


def _from_noise(
    target: Diffusible, z: Array, plan: DiffusionPlan, floor: Floor, density: float
) -> tuple[Noised, Array, Array]:
    """The noised target, its levels and the first state."""
    noised = noised_of(target, z.shape[1], plan.units if isinstance(plan.schedule, str) else "data", floor)
    levels, noised.scaling = schedule_of(plan.schedule, plan.n_steps, *noised.scales(), density)
    z = z * noised.varying
    noised.squared_noise = np.einsum("ik,ik->i", z, z)
    return noised, levels, noised.start(z, levels[0])


def _from_noisy_data(
    target: Diffusible, x: Array, plan: DiffusionPlan, floor: Floor, density: float, sigma: float
) -> tuple[Noised, Array, Array]:
    """The same. An edited row may lie anywhere, so there is no automatic floor."""
    sigma = check.deviation(sigma, "sigma")
    if plan.correctors:
        raise ValueError(
            "correctors would make the points forget their noisy start; leave them out with sigma"
        )
    noised = noised_of(target, x.shape[1], "data", Floor.of(0) if floor.log_eps is None else floor)
    density *= 1 + plan.stochastic  # the law given a start needs finer steps than each level's does
    size = noised.size if isinstance(plan.schedule, str) else 1.0  # named schedules are for data of unit size
    finest, widest = np.divide(noised.scales(), size)
    levels = size * schedule_of(plan.schedule, plan.n_steps, finest, widest, density, sigma / size).levels
    if sigma and len(levels) < 2:
        raise ValueError(f"schedule has no level under sigma={sigma:g}; end it with 0")
    levels[0] = sigma
    return noised, levels, noised.from_data(x)


@Sampler
def annealed_langevin(
    target: Any,
    x0: Data,
    *,
    schedule: Data = None,
    n_steps: int = 20,
    method: str = "ula",
    step_size: float = 0.1,
    save_every: int | None = None,
    eps: Eps = "auto",
    rng: Seed = None,
) -> Job:
    """Run Langevin at each of a falling series of noise levels, with nothing to carry chains between them.

    Chains lag behind the falling noise, so mode weights come out only roughly right. For exact ones, use
    `probability_flow` with `correctors`.

    Parameters
    ----------
    target
        As for `probability_flow`.
    x0 : array (chains, d)
        The start, in data units.
    schedule : array, optional
        Falling noise levels, in data units. By default, the cosine schedule's on standardized columns.
    n_steps : int
        Steps at each level.
    method : {"ula", "mala"}
        MALA needs a model.
    step_size : float
        As a multiple of the kernels' variance plus the noise's.
    save_every : int, optional
        Keep the start, the state after every so-manyth level, and the end in `path`.

    Returns
    -------
    Run
    """
    target, fold = _unfolded(as_target(target, denoising=True))
    header, x = target.read(x0, "x0")
    generator = np.random.default_rng(rng)
    move = MOVES[check.choice(method, "method", ("ula", "mala") if target.mixture else ("ula",))]
    n_steps = check.count(n_steps, "n_steps", 1)
    step_size = check.number(step_size, "step_size", positive=True)
    noised = noised_of(target, x.shape[1], "standard" if schedule is None else "data", Floor.of(eps))
    if schedule is None:
        finest, widest = noised.scales()
        farthest = np.abs(noised.from_data(x)).max(initial=0)  # the first levels must reach the start
        schedule = schedule_of("cosine", None, finest, max(widest, farthest), _ANNEALING).levels[1:]
    levels = checked_levels(schedule, 1)
    levels = levels[(levels > 0) | noised.smooth]

    def step(x: Array, level: float, goal: float) -> Array:
        return noised.relax(x, goal, move, step_size, n_steps, generator)

    return _descend(noised, noised.from_data(x), np.r_[np.inf, levels], step, save_every, header.names, fold)


def _descend(
    noised: Noised,
    start: Array,
    levels: Array,
    step: Callable[[Array, float, float], Array],
    save_every: int | None,
    names: Any,
    fold: Fold | None,
) -> Job:
    """A job that takes `step` from each level to the next."""
    kept = np.zeros(len(levels), bool)
    if save_every is not None:
        kept[:: check.count(save_every, "save_every", 1)] = kept[-1] = True

    def to_data(x: Array) -> Array:
        return noised.to_data(x) if fold is None else fold(noised.to_data(x))

    def stretches() -> Generator[Stretch, None, Run]:
        x = start
        for i, level in enumerate(levels.tolist()):
            if i and len(x):
                with np.errstate(over="ignore", invalid="ignore"):
                    x = step(x, float(levels[i - 1]), level)
            if not np.isfinite(x).all():
                raise FloatingPointError(f"the run blew up at step {i}, at level {level:.3g}; raise n_steps")
            saved = to_data(x)[:, None] if kept[i] else np.empty((len(x), 0, x.shape[1]))
            yield Stretch(bool(i) / max(len(levels) - 1, 1), saved)
        return Run(
            to_data(x),
            noised.n_evals,
            float(noised.under_floor.sum() / max(len(x), 1)),
            float(np.mean(noised.acceptances)) if noised.acceptances else None,
            levels=levels[kept] if kept.any() else levels,
            names=names,
        )

    return Job((len(start), int(kept.sum()), start.shape[1]) if kept.any() else None, stretches())
