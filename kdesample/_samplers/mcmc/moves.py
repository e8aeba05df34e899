"""The Langevin moves. To add one, subclass `Move` here: it is then a `method` for every kind of target.

`propose` and `settle` are compiled by Numba, so they may use `self`'s settings and the pieces, but not the
class's other methods or attributes.
"""

import math

from kdesample._base.types import Array
from kdesample._samplers.mcmc.pieces import (
    FORCE,
    LOGP,
    NEW_FORCE,
    STEP,
    VELOCITY,
    Settings,
    State,
    accept,
    drift,
    feel_force,
    has_diverged,
    kick,
    refresh,
)

MOVES: dict[str, type["Move"]] = {}


class Move(Settings):
    """A step is `propose`, then an evaluation of the target at the proposals, then `settle`."""

    adjusted = False  # whether it has an accept test, which makes it exact
    inertial = False  # whether chains have velocities

    def __init_subclass__(cls, name: str) -> None:
        MOVES[name] = cls

    def propose(self, state: State, noise: Array) -> None:
        """Fill the proposals, given standard normal noise (chains, d)."""
        raise NotImplementedError

    def settle(self, state: State, exponentials: Array) -> bool:
        """Take or refuse each proposal, and return False if a chain has diverged.

        An adjusted move gets a standard exponential number for each chain.
        """
        raise NotImplementedError

    @staticmethod
    def tuned_step(mala_step: float, variance: float) -> float:
        """Its step size, given MALA's best one and the target's narrowest variance, both whitened."""
        raise NotImplementedError


class ULA(Move, name="ula"):
    """The Euler step `x + h * score + sqrt(2 * h) * noise`."""

    def propose(self, state: State, noise: Array) -> None:
        h = self.step_size
        spread = math.sqrt(self.temperature * (2 * h))
        for i in range(len(noise)):
            for k in range(noise.shape[1]):
                drift(state, self, i, k, h * state.vectors[i, FORCE, k] + spread * noise[i, k])

    def settle(self, state: State, exponentials: Array) -> bool:
        for i in range(len(state.logp)):
            feel_force(state, self, i)
            if has_diverged(state, i):
                return False
            accept(state, i, True)
        return True

    @staticmethod
    def tuned_step(mala_step: float, variance: float) -> float:
        return variance / 25  # which inflates that variance by 2%


class MALA(ULA, name="mala"):
    """ULA's proposal, under a Metropolis-Hastings test."""

    adjusted = True

    def settle(self, state: State, exponentials: Array) -> bool:
        h = self.step_size
        for i in range(len(state.logp)):
            feel_force(state, self, i)
            squares = 0.0  # of the noise that took this step, less those of the noise that would undo it
            for k in range(state.proposal.shape[1]):
                forward = state.vectors[i, STEP, k] - h * state.vectors[i, FORCE, k]
                backward = state.vectors[i, STEP, k] + h * state.vectors[i, NEW_FORCE, k]
                squares += forward**2 - backward**2
            gain = state.logp[i] - state.numbers[i, LOGP]
            log_ratio = (gain + squares * (0.25 / h)) * (1 / self.temperature)
            accept(state, i, -exponentials[i] < log_ratio < math.inf)
        return True

    @staticmethod
    def tuned_step(mala_step: float, variance: float) -> float:
        return mala_step


class BAOAB(Move, name="underdamped"):
    """Half a kick, half a drift, a refresh of the velocity, half a drift, and half a kick."""

    inertial = True

    def propose(self, state: State, noise: Array) -> None:
        h = self.step_size
        kept = math.exp(-self.friction * h)
        spread = math.sqrt(self.temperature * (1 - kept**2))
        for i in range(len(noise)):
            kick(state, i, h / 2)
            for k in range(noise.shape[1]):
                before = state.vectors[i, VELOCITY, k]
                after = refresh(before, kept, spread, noise[i, k])
                state.vectors[i, VELOCITY, k] = after
                drift(state, self, i, k, h / 2 * (before + after))

    def settle(self, state: State, exponentials: Array) -> bool:
        for i in range(len(state.logp)):
            feel_force(state, self, i)
            if has_diverged(state, i):
                return False
            accept(state, i, True)
            kick(state, i, self.step_size / 2)
        return True

    @staticmethod
    def tuned_step(mala_step: float, variance: float) -> float:
        return math.sqrt(variance) / 3
