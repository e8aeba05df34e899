"""Choose a step size, and a preconditioner if there is none, in a warm-up of MALA steps."""

import math
from collections.abc import Generator
from statistics import NormalDist

import numpy as np

from kdesample._base.types import Array
from kdesample._mixture import Mixture, typical_covariance
from kdesample._samplers.mcmc.chains import Chains
from kdesample._samplers.mcmc.moves import MALA, Move
from kdesample._samplers.run import Stretch

_WINDOWS = 20
_EARLY_WINDOWS = 10  # in which the step may jump, and the preconditioner is learned
_UNDAMPED_WINDOWS = 12  # after these, each change of the step goes only part of the way
_MOST_JUMPS = 40
_GOAL = 0.574  # MALA's most efficient acceptance rate in many dimensions
_LONGEST_STEP = 10.0  # in units of learned variances


def kernel_shape(mixture: Mixture) -> Array:
    """A preconditioner. No mixture is more sharply peaked than its kernels, however far apart its modes."""
    return typical_covariance(mixture.kernel_sum.covariances, mixture.block_weights)


def tune(
    chains: Chains, move: type[Move], preconditioner: Array | None, n_steps: int, share: float
) -> Generator[Stretch, None, tuple[float, Array]]:
    """Use up this share of a run, and return the step size and the preconditioner."""
    n_chains, d = chains.x.shape
    learner = None
    if preconditioner is None:
        learner = _Variances(chains.score)
        preconditioner = np.diag(learner.variances)
    step_size = d ** (-1 / 3) / max(chains.temperature, 1)
    window = 0
    jumps = 0
    while window < _WINDOWS:
        chains.use(MALA, step_size, preconditioner)
        x = chains.x
        score = chains.score
        chains.skip(max(n_steps // _WINDOWS, 1))
        rate = chains.acceptance or 0.0
        uninformative = not 0.02 < rate < 0.99
        if uninformative and window < _EARLY_WINDOWS and jumps < _MOST_JUMPS:
            step_size *= 8 if rate > 0.5 else 1 / 20
            jumps += 1
        else:
            step_size *= _step_ratio(rate) ** (1 / max(window - _UNDAMPED_WINDOWS, 1))
            window += 1
            yield Stretch(share / _WINDOWS, np.empty((n_chains, 0, d)))
        if learner is not None and window < _EARLY_WINDOWS:
            step_size = learner.update(chains.x - x, chains.score - score, step_size)
            preconditioner = np.diag(learner.variances)
    narrowest = step_size * d ** (1 / 3) / 1.5  # MALA's step is about 1.5 / d**(1/3) of that variance
    return move.tuned_step(step_size, narrowest), preconditioner


def _step_ratio(rate: float) -> float:
    """What to multiply the step h by to reach the goal, as the rate is close to `2 Phi(-c h**1.5)`."""
    quantile = NormalDist().inv_cdf
    return math.pow(quantile(_GOAL / 2) / quantile(min(max(rate, 0.02), 0.95) / 2), 2 / 3)


class _Variances:
    """For a Gaussian, |change of x| / |change of score| is the variance, however small the move."""

    def __init__(self, score: Array) -> None:
        steepness = np.square(score).mean(axis=0)
        self.variances = np.divide(1, steepness, out=np.ones(len(steepness)), where=steepness > 1e-290)
        self._moved = np.zeros(len(steepness))
        self._turned = np.zeros(len(steepness))

    def update(self, change_of_x: Array, change_of_score: Array, step_size: float) -> float:
        """Take in a window, forgetting half of the past. Return the step size in the new units."""
        self._moved = self._moved / 2 + np.square(change_of_x).sum(axis=0)
        self._turned = self._turned / 2 + np.square(change_of_score).sum(axis=0)
        known = (self._moved > 0) & (self._turned > 0)
        before = self.variances
        self.variances = np.where(
            known, np.sqrt(self._moved) / np.sqrt(np.where(known, self._turned, 1)), before
        )
        if known.any():
            step_size *= (before / self.variances).max()
        return min(step_size, _LONGEST_STEP) if known.all() else step_size
