"""Rows of a model times a likelihood: by resampling direct draws if enough are likely, or else by SMC."""

import numpy as np

from kdesample._base.types import Array
from kdesample._calculus import log_sum, softmax
from kdesample._folding.folded import Folded
from kdesample._mixture import Mixture
from kdesample._samplers.mcmc.particles import Mover
from kdesample._samplers.mcmc.smc import MOST_DRAWS, checked_log_likelihood, smc
from kdesample._samplers.target import Likelihood, as_target

_FEWEST_PARTICLES = 2000
_TRIAL = 200_000  # draws, after which the share that is likely is known well enough to give up on
_ROUNDS = 4  # of moves, which part the few rows that were drawn twice


def sample_posterior(
    law: Mixture | Folded, n: int, likelihood: Likelihood, rng: np.random.Generator
) -> Array:
    if not n:
        return np.empty((0, law.d))
    rows = _resample(law, n, likelihood, rng)
    if rows is None:
        particles = smc(law, likelihood, max(n, _FEWEST_PARTICLES), rng=rng).samples
        return rng.permutation(particles)[:n]
    prior = as_target(law)
    return Mover(prior, rows, rng).move(prior.times(likelihood), rows, _ROUNDS)


def _resample(
    law: Mixture | Folded, n: int, likelihood: Likelihood, rng: np.random.Generator
) -> Array | None:
    """Direct draws, chosen in proportion to the likelihood, or None if too few are likely."""
    chosen = np.empty((n, law.d))
    batch = max(2 * n, 20_000)
    wanted = 4 * n + 100  # effective draws
    most = max(MOST_DRAWS, 100 * n)
    log_total = -np.inf  # of the weights so far
    log_squares = -np.inf
    effective = 0.0
    drawn = 0
    while effective < wanted:
        if drawn >= _TRIAL and effective / drawn < wanted / most:
            return None
        draws = law.draw(batch, rng)[0]
        drawn += batch
        log_weights = checked_log_likelihood(likelihood, draws)
        if log_weights.max() > -np.inf:
            log_mass = float(log_sum(log_weights))
            log_total = np.logaddexp(log_total, log_mass)
            log_squares = np.logaddexp(log_squares, float(log_sum(2 * log_weights)))
            replaced = rng.random(n) < np.exp(log_mass - log_total)
            chosen[replaced] = rng.choice(draws, replaced.sum(), p=softmax(log_weights))
            effective = float(np.exp(2 * log_total - log_squares))
    return chosen
