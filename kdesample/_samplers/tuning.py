"""Choose a step size, and a preconditioner if there is none, in a warm-up of MALA steps."""

import math
from collections.abc import Generator
from statistics import NormalDist

import numpy as np

from kdesample._samplers.chains import Chains
from kdesample._samplers.run import Stretch
from kdesample._types import Array

_ROUNDS = 20
_GOAL = 0.574  # MALA's most efficient acceptance rate in many dimensions


def tune(
    chains: Chains, method: str, preconditioner: Array | None, n_steps: int, share: float
) -> Generator[Stretch, None, tuple[float, Array]]:
    """Use up this share of a run, and return the step size and the preconditioner."""
    learning, d = preconditioner is None, chains.x.shape[1]
    if preconditioner is None:
        steepness = np.square(chains.score).mean(axis=0)
        preconditioner = np.diag(np.divide(1, steepness, out=np.ones(d), where=steepness > 1e-290))
    step_size, length = d ** (-1 / 3) / max(chains.temperature, 1), max(n_steps // _ROUNDS, 1)
    rounds, searches, moved, turned = 0, 0, np.zeros(d), np.zeros(d)
    while rounds < _ROUNDS:
        chains.use("mala", step_size, preconditioner)
        x, score = chains.x, chains.score
        chains.skip(length)
        rate = chains.acceptance or 0.0
        if not 0.02 < rate < 0.99 and rounds < _ROUNDS // 2 and searches < 40:
            step_size, searches = step_size * (8 if rate > 0.5 else 1 / 20), searches + 1
        else:
            # The rate is close to 2 Phi(-c h**1.5), which says how far to go; later rounds go part way.
            quantile = NormalDist().inv_cdf
            change = (quantile(_GOAL / 2) / quantile(min(max(rate, 0.02), 0.95) / 2)) ** (2 / 3)
            step_size *= change ** (1 / max(rounds - _ROUNDS // 2 - 2, 1))
            rounds += 1
            yield Stretch(share / _ROUNDS, np.empty((len(x), 0, d)))
        if learning and rounds < _ROUNDS // 2:
            # For a Gaussian, |change of x| / |change of score| is the variance, however small the move.
            moved = moved / 2 + np.square(chains.x - x).sum(axis=0)
            turned = turned / 2 + np.square(chains.score - score).sum(axis=0)
            known, before = (moved > 0) & (turned > 0), preconditioner.diagonal()
            variances = np.where(known, np.sqrt(moved) / np.sqrt(np.where(known, turned, 1)), before)
            step_size *= (before / variances).max() if known.any() else 1
            step_size, preconditioner = min(step_size, 10.0) if known.all() else step_size, np.diag(variances)
    # MALA's step is about 1.5 / d**(1/3) of the narrowest variance. The unadjusted methods need much less.
    variance = step_size * d ** (1 / 3) / 1.5
    sizes = {"mala": step_size, "ula": variance / 25, "underdamped": math.sqrt(variance) / 3}
    return sizes[method], preconditioner
