"""The warm-up: bring every chain in, learn a preconditioner, and choose one step size for them all.

It is MALA in windows of growing length. Each chain adapts a step size of its own, so that none is stranded
where the target is steep, and the preconditioner is corrected after each window.
"""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._samplers.mcmc import fisher
from kdesample._samplers.mcmc.chains import Chains
from kdesample._samplers.mcmc.moves import MALA, ULA, Move
from kdesample._samplers.mcmc.preconditioner import Preconditioner

_FIRST_WINDOW = 5
_GROWTH = 1.2  # of each window over the last
_CLIMBING_WINDOW = 10  # windows grow no longer while chains are on their way in, as the shape keeps changing
_PATIENCE = 3000  # steps that a default warm-up may add for such chains
_SHARED = 0.15  # the share of the warm-up, at its end, that tunes the shared step
_ROUNDS = 8  # in which it does so
_MOST_LEAPS = 100
_ENOUGH = 0.75  # of a trajectory's usual length, for one leap; two would swing back to the start


class Tuning(NamedTuple):
    step_size: float
    preconditioner: Preconditioner
    leaps: int
    noisy: bool = False  # whether the target's log-density is of no use


def leaps_for(move: type[Move], step_size: float, width: float = 1.0) -> int:
    """How many leaps make up the move's trajectory. One that is too long costs less than one too short."""
    return max(int(min(move.trajectory * width / step_size + 0.7, _MOST_LEAPS)), 1)


def first_guess(chains: Chains, moving: Array) -> Preconditioner:
    """Scales from the steepness at the start, which is all that is known."""
    steepness = np.median(np.abs(chains.scores), axis=0)
    return Preconditioner.diagonal(moving / np.sqrt(np.where(steepness > 1e-200, steepness, 1)))


def adapt(chains: Chains, n_steps: int, noisy: bool = False) -> fisher.Window:
    """Take MALA steps in which each chain adapts its step size."""
    wanted = fisher.rows_wanted(int(chains.preconditioner.moving.sum()))
    watched = slice(None, None, math.ceil(4 * len(chains) / wanted))  # each then gives 4 rows or more
    every = max(min(n_steps * len(chains.logp[watched]) // wanted, n_steps // 4), 1)
    chains.use(MALA, chains.preconditioner, adaptation=3 / math.sqrt(n_steps), noisy=noisy)
    states = [saved[watched].copy() for _, saved in chains.run(n_steps, every, forces=True)]
    positions, forces = np.concatenate(states, axis=1).transpose(2, 0, 1, 3)
    return fisher.Window(chains.preconditioner, positions, forces, chains.outside)


def precondition(chains: Chains, window: fisher.Window) -> None:
    """Correct the chains' preconditioner, and keep their steps as long as the target can bear."""
    preconditioner, curvature = fisher.learn(window)
    chains.use(MALA, preconditioner)
    chains.step_sizes[:] *= curvature


class WarmUp:
    """It tunes the move that the chains are set to use, starting from their preconditioner."""

    def __init__(self, chains: Chains, length: int | None, learning: bool) -> None:
        self.chains = chains
        self.move = type(chains.move)
        self.friction = chains.move.friction
        self.learning = learning
        self.d = max(int(chains.preconditioner.moving.sum()), 1)
        self.length = length or _usual_length(len(chains), self.d)
        self.noisy = _is_noisy(chains)
        self.patience = 0 if length or self.noisy else _PATIENCE
        # A settled chain's log-density never changes by this much.
        self.fluctuation = 10 + 5 * math.sqrt(self.d)
        self.step_size = math.nan
        self.width = 1.0
        self.leaps = 1

    def stretches(self) -> Iterator[float]:
        """Yield the steps in each stretch. They add up to `length`, as added windows count as none."""
        shared = round(_SHARED * self.length)
        yield from self._windows(self.length - shared)
        yield from self._share_step(shared)
        if self.noisy and not self.move.adjusted:
            self._settle()

    def tuning(self) -> Tuning:
        return Tuning(self.step_size, self.chains.preconditioner, self.leaps, self.noisy)

    def _windows(self, n_steps: int) -> Iterator[float]:
        chains = self.chains
        chains.step_sizes[:] = self.d ** (-1 / 3)
        size = float(_FIRST_WINDOW)
        left = n_steps
        while left:
            steps = round(size) if left > size * (1 + _GROWTH) else left
            before = chains.heights
            window = adapt(chains, steps, self.noisy)
            if self.learning:
                precondition(chains, window)
            if left == n_steps and _ignores_position(window, before, chains.heights):
                self.noisy = True
            climbing = chains.heights - before > self.fluctuation
            if self.patience > 0 and climbing.any():
                self.patience -= steps
                size = min(size * _GROWTH, max(size, _CLIMBING_WINDOW))
                continue
            yield steps
            left -= steps
            size *= _GROWTH
            if left < 0.8 * n_steps and not self.noisy:
                self._rescue(climbing)
        if self.learning and not self.noisy:
            preconditioner, self.width = fisher.widen(chains.preconditioner, window)
            chains.use(MALA, preconditioner.pruned())

    def _rescue(self, climbing: Array) -> None:
        """Once some chains have arrived, move onto them any that are stranded far below.

        For a mode that low to hold any mass, it would have to be 150 times as wide in every direction. Chains
        in other modes stay, so that the diagnostics see them.
        """
        heights = self.chains.heights
        level = np.quantile(heights, 0.75, method="higher")
        stranded = np.flatnonzero(heights < level - 30 - 5 * self.d)
        arrived = np.flatnonzero(heights >= level - self.fluctuation)
        if not climbing[arrived].any():
            self.chains.copy_over(stranded, np.resize(arrived, len(stranded)))

    def _share_step(self, n_steps: int) -> Iterator[float]:
        """Tune the acceptance rate of all the chains together. A move with no test takes after MALA."""
        chains = self.chains
        move = self.move if self.move.adjusted and not self.noisy else MALA
        step_size = self._converted(float(np.median(chains.step_sizes)), move)
        # The leaps never grow in number. Or a trajectory that is refused for leaving the support would keep
        # its length, however short its leaps became.
        self.leaps = leaps_for(move, step_size, self.width)
        for done, part in enumerate(np.array_split(np.arange(n_steps), min(_ROUNDS, n_steps))):
            if step_size > _ENOUGH * move.trajectory * self.width:
                self.leaps = 1
            chains.use(
                move, chains.preconditioner, friction=self.friction, leaps=self.leaps, noisy=self.noisy
            )
            chains.step_sizes[:] = step_size
            chains.skip(len(part))
            trust = 1.5 / (3 + done)  # falling, so that the rounds' noise averages out
            step_size *= _step_ratio(move, chains.acceptance or 0.0) ** trust
            yield len(part)
        self.step_size = step_size if move is self.move else self._converted(step_size, self.move)

    def _converted(self, mala_step: float, move: type[Move]) -> float:
        # MALA's step is about 1.5 / d**(1/3) of the target's narrowest variance.
        narrowest = mala_step * self.d ** (1 / 3) / 1.5
        if self.noisy and move.inertial:  # the noise heats it as it does ULA, so it needs as short a step
            move = ULA
        return move.tuned_step(mala_step, narrowest)

    def _settle(self) -> None:
        """With no exact test, the chains have only been brought near. Their own move takes them the rest."""
        chains = self.chains
        chains.use(self.move, chains.preconditioner, friction=self.friction)
        chains.step_sizes[:] = self.step_size
        chains.skip(min(math.ceil(2 / self.step_size), self.length))


def _usual_length(chains: int, d: int) -> int:
    """Many chains learn a shape in fewer steps, and many columns need more, as far as it is dense."""
    hundreds = round(4 * math.sqrt(min(d, fisher.MOST_DENSE) / chains))
    return 100 * min(max(hundreds, 1), 10)


def _ignores_position(window: fisher.Window, before: Array, after: Array) -> bool:
    """Whether the log-density is a stand-in, such as 0 from a caller who has only the gradient."""
    has_moved = (window.positions != window.positions[:, :1]).any()
    return bool(has_moved and window.forces.any() and (before == after).all())


def _is_noisy(chains: Chains) -> bool:
    """Whether the target gives another answer at the same point, as one from minibatches does."""
    if chains.target.unfolded is not None:
        return False
    logp = chains.logp.copy()
    scores = chains.scores
    chains.evaluate()
    change = np.abs(chains.scores - scores).max(axis=0)
    return bool(np.abs(chains.logp - logp).max() > 0.01 or (change > 0.01 * np.abs(scores).max(axis=0)).any())


def _step_ratio(move: type[Move], rate: float) -> float:
    """What to multiply the step h by to reach the goal, as the rate is close to `2 Phi(-c h**order)`."""
    quantile = NormalDist().inv_cdf
    return math.pow(quantile(move.goal / 2) / quantile(min(max(rate, 0.02), 0.95) / 2), 1 / move.order)
