"""Sequential Monte Carlo: particles go from a prior to a posterior as the likelihood's power rises to 1."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Seed
from kdesample._base.weights import resampled
from kdesample._calculus import log_sum, softmax
from kdesample._samplers.mcmc.particles import Mover
from kdesample._samplers.run import Job, Run, Sampler, Stretch
from kdesample._samplers.target import Likelihood, Posterior, Target, as_target, log_likelihood

MOST_DRAWS = 10**7  # from the prior, in search of some that the likelihood allows
_KEPT = 0.8  # the share of the effective sample that each rise of the power keeps
_MOST_STAGES = 2000
_GENERATIONS = 10  # stages, over which the particles usually keep a fifth of their ancestors
_FEWEST_FAMILIES = 100  # effective ancestors; the weight of a mode is then good to about 0.05
_MOST_STILL = 0.25  # the share of the particles that may refuse every move of a stage
_LAST_STAGE = 3  # it moves the particles this many times as long as the others


@Sampler
def smc(
    prior: Any, likelihood: Likelihood, n: int = 2000, *, save_every: int | None = None, rng: Seed = None
) -> Job:
    """Sample a prior times a likelihood, and estimate the evidence, by adaptive tempering.

    Each stage raises the likelihood's power, resamples the particles by it, and moves them by MALA. So
    separate modes are weighed, which chains at one temperature cannot do. A mode so narrow that no particle
    finds it is missed, with no warning.

    Parameters
    ----------
    prior
        A fitted model, a `Mixture`, or an object with `sample(n, rng=)`, `logpdf(x)` and `grad_logpdf(x)`.
    likelihood : callable
        It maps points (m, d) to log-likelihoods (m,), to those and their gradient (m, d), or to booleans that
        say where a constraint holds. A missing gradient is found by differences, in d more calls.
    n : int
        The number of particles. Errors fall as its square root.
    save_every : int, optional
        Keep the particles of the start, of every so-manyth stage and of the end in `path`.

    Returns
    -------
    Run
        With equally weighted `samples`, and `log_evidence`.

    Warns
    -----
    ConvergenceWarning
        If the particles stopped moving, or descend from too few ancestors.

    Examples
    --------
    >>> run = smc(ks.Mixture([0.0], 1.0), lambda x: -((x[:, 0] - 6) ** 2) / 2, n=4000, rng=0)
    >>> round(run.samples.mean(), 1).item(), round(run.log_evidence)  # exactly 3, and -9.35
    (3.0, -9)
    """
    if not callable(getattr(prior, "sample", None)):
        raise TypeError(
            f"prior must be a fitted model, or have sample, logpdf and grad_logpdf, not {prior!r}"
        )
    if not callable(likelihood):
        raise TypeError(f"likelihood must be a function of points (m, d), not {likelihood!r}")
    target = as_target(prior)
    every = None if save_every is None else check.count(save_every, "save_every", 1)
    generator = np.random.default_rng(rng)
    header, probe = target.read(prior.sample(2, rng=generator), "the prior's sample")
    n = check.sample_size(check.count(n, "n", 20), 20 * probe.shape[1])

    def draw(count: int) -> Array:
        return header.rows(prior.sample(count, rng=generator), "the prior's sample")

    def stretches() -> Generator[Stretch, None, Run]:
        particles = _Particles(target, draw, likelihood, n, generator)
        path = []
        for stage, rise in enumerate(particles.stages()):
            if every and (stage % every == 0 or particles.power == 1):
                path.append(particles.x)
                yield Stretch(rise, particles.x[:, None])
            else:
                yield Stretch(rise, np.empty((n, 0, header.width)))
        return Run(
            particles.x,
            particles.mover.n_evals,
            0.0,
            particles.mover.acceptance,
            path=np.stack(path, axis=1) if path else None,
            log_evidence=particles.log_evidence,
            names=header.names,
            mixed=particles.fault is None,
            warning=particles.fault,
        )

    return Job(None, stretches())


class _Particles:
    """Equally weighted draws from the prior times the likelihood to some `power`."""

    def __init__(
        self,
        prior: Target,
        draw: Callable[[int], Array],
        likelihood: Likelihood,
        n: int,
        rng: np.random.Generator,
    ) -> None:
        self.prior = prior
        self.likelihood = likelihood
        self.rng = rng
        allowed, drawn = _allowed_draws(draw, likelihood, n)
        chosen = np.resize(rng.permutation(len(allowed)), n)
        self.x = allowed[chosen]
        self.power = 0.0
        self.log_evidence = math.log(len(allowed) / drawn)
        self.mover = Mover(prior, self.x, rng)
        # For each of the last few stages, which particle of that stage each one descends from.
        self.ancestors = deque([chosen], maxlen=_GENERATIONS)
        self.fault: str | None = None

    def stages(self) -> Iterator[float]:
        """Yield at the start and after each stage, with the rise in the power."""
        yield 0.0
        for _ in range(_MOST_STAGES):
            yield self._stage()
            if self.power == 1:
                return
        raise ValueError(
            f"after {_MOST_STAGES:,} stages the likelihood's power is only {self.power:.3g}; "
            "it may be noisy, or unbounded, or far out in the prior's tail"
        )

    def _stage(self) -> float:
        log_likelihoods = checked_log_likelihood(self.likelihood, self.x)
        rise = _next_rise(log_likelihoods, 1 - self.power)
        self.power = 1.0 if rise == 1 - self.power else self.power + rise
        self.log_evidence += float(log_sum(rise * log_likelihoods)) - math.log(len(self.x))
        parents = resampled(softmax(rise * log_likelihoods), len(self.x), self.rng)
        self.ancestors = deque([*(own[parents] for own in self.ancestors), parents], maxlen=_GENERATIONS)
        start = self.x[parents]
        posterior = Posterior(self.prior, _with_gradient(self.likelihood, start), self.power)
        self.x = self.mover.move(posterior, start, _LAST_STAGE if self.power == 1 else 1)
        self.fault = self.fault or self._fault(start)
        return rise

    def _fault(self, start: Array) -> str | None:
        n = len(self.x)
        families = n**2 / np.square(np.bincount(self.ancestors[0])).sum()
        if families < min(_FEWEST_FAMILIES, n / 20):
            return (
                f"the particles descend from only about {families:.0f} earlier ones, so the weights of modes "
                "and the evidence are rough. Raise n, and soften any constraint into a log-likelihood."
            )
        still = (self.x == start).all(axis=1).mean()
        if still > _MOST_STILL:
            return (
                f"{still:.0%} of the particles refused every move of a stage, so the result may be wrong. "
                "Check the likelihood's gradient, or raise n."
            )
        return None


def checked_log_likelihood(likelihood: Likelihood, x: Array) -> Array:
    values = log_likelihood(likelihood, x)[0]
    if not (values < np.inf).all():
        raise ValueError(f"the log-likelihood is NaN or infinite at {x[np.argmin(values < np.inf)]}")
    return values


def _allowed_draws(draw: Callable[[int], Array], likelihood: Likelihood, n: int) -> tuple[Array, int]:
    """About n draws that have some likelihood, and how many it took. No power can soften a constraint."""
    rows = []
    allowed = 0
    drawn = 0
    while allowed < n and drawn < max(MOST_DRAWS, 100 * n):
        x = draw(max(n, min(drawn, 20_000)))
        rows.append(x[checked_log_likelihood(likelihood, x) > -np.inf])
        allowed += len(rows[-1])
        drawn += len(x)
    if not allowed:
        raise ValueError(
            f"none of {drawn:,} draws from the prior has any likelihood; give a smooth "
            "log-likelihood, or start ks.langevin(model, x0, likelihood=...) where it holds"
        )
    return np.concatenate(rows), drawn


def _next_rise(log_likelihoods: Array, most: float) -> float:
    """The largest rise of the power that keeps enough of the effective sample, by bisection on its log."""
    below_best = log_likelihoods - log_likelihoods.max()

    def keeps_enough(rise: float) -> bool:
        weights = np.exp(np.maximum(rise * below_best, -300))
        return bool(weights.mean() ** 2 >= _KEPT * np.square(weights).mean())

    if keeps_enough(most):
        return most
    low = 1e-305
    high = most
    while high > 1.01 * low:
        middle = math.sqrt(low) * math.sqrt(high)
        if keeps_enough(middle):
            low = middle
        else:
            high = middle
    return low


def _with_gradient(likelihood: Likelihood, particles: Array) -> Likelihood:
    """The likelihood, with differences for a gradient if it has none. MALA is exact with any."""
    result = likelihood(particles[:2].copy())
    if isinstance(result, tuple) or np.asarray(result).dtype == bool:
        return likelihood
    spreads = particles.std(axis=0)
    sizes = np.maximum(1e-6 * spreads, 1e-13 * np.abs(particles).max(axis=0))
    middle = particles.mean(axis=0)

    def differenced(x: Array) -> tuple[Array, Array]:
        values = log_likelihood(likelihood, x)[0]
        gradient = np.zeros(x.shape)
        nudges = np.where(x < middle, sizes, -sizes)  # inwards, so as not to leave the prior's support
        for k in np.flatnonzero(spreads):
            nudged = x.copy()
            nudged[:, k] += nudges[:, k]
            gradient[:, k] = (log_likelihood(likelihood, nudged)[0] - values) / nudges[:, k]
        return values, np.where(np.isfinite(gradient), gradient, 0)

    return differenced
