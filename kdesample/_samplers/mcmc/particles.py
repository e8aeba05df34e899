"""Move resampled particles apart, by MALA steps that leave their law exactly as it is."""

import math

import numpy as np

from kdesample._base.types import Array
from kdesample._floor import Floor
from kdesample._samplers.mcmc.chains import Chains
from kdesample._samplers.mcmc.moves import MALA
from kdesample._samplers.mcmc.preconditioner import Preconditioner
from kdesample._samplers.mcmc.warmup import adapt, precondition
from kdesample._samplers.target import Target

_SCOUTS = 200
_WINDOW = 8
_FIRST_WINDOWS = 6  # later moves start from the last one's tuning, and need only one


class Mover:
    """A step that adapted to its own particle would bias it, so copies of a few particles scout ahead.

    They learn the preconditioner, and each finds a step size for where it is. The particles then draw their
    step sizes from all of those, which serves narrow modes and wide ones alike.
    """

    def __init__(self, prior: Target, x: Array, rng: np.random.Generator) -> None:
        self.rng = rng
        if prior.unfolded is None:
            spreads = x.std(axis=0)
            self.preconditioner = Preconditioner.diagonal(np.where(spreads > 0, spreads, 1))
        else:
            self.preconditioner = Preconditioner.of_kernels(prior.unfolded)
        d = int(self.preconditioner.moving.sum())
        self.n_steps = math.ceil(6 * d ** (1 / 3))  # about three times as long as MALA takes to forget
        self.step_sizes = np.array([d ** (-1 / 3)])
        self.n_evals = 0
        self.acceptance: float | None = None

    def move(self, target: Target, x: Array, rounds: int) -> Array:
        self._scout(target, x)
        chains = self._chains(target, x)
        for _ in range(rounds * self.n_steps):
            chains.step_sizes[:] = self.rng.choice(self.step_sizes, len(x))
            chains.skip(1)
        self.n_evals += chains.n_evals
        self.acceptance = chains.acceptance
        return target.wrapped(chains.x)

    def _scout(self, target: Target, x: Array) -> None:
        scouts = self._chains(target, self.rng.choice(x, _SCOUTS))
        scouts.step_sizes[:] = np.median(self.step_sizes)
        for _ in range(1 if self.n_evals else _FIRST_WINDOWS):
            precondition(scouts, adapt(scouts, _WINDOW))
        self.preconditioner = scouts.preconditioner
        self.step_sizes = scouts.step_sizes.copy()
        self.n_evals += math.ceil(scouts.n_evals * _SCOUTS / len(x))

    def _chains(self, target: Target, x: Array) -> Chains:
        chains = Chains(target, x, Floor.of(0), 1.0, self.rng)
        chains.use(MALA, self.preconditioner)
        return chains
