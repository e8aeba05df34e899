"""The Langevin moves. One definition here makes a `method` that runs on every kind of target.

`propose` and `settle` are compiled by Numba, so they may use `self`'s settings and the pieces, but not the
class's other methods or attributes.
"""

import math

from kdesample._base.types import Array
from kdesample._samplers.mcmc.pieces import (
    FORCE,
    LEAP,
    NEW_FORCE,
    STEP,
    STEP_SIZE,
    TEMPERATURE,
    VELOCITY,
    WORK,
    Settings,
    State,
    accept,
    adapt_step,
    clear,
    drift,
    feel_force,
    has_diverged,
    kick,
    metropolis,
    propose_step,
    refresh,
    rise,
)

MOVES: dict[str, type[Move]] = {}
_MALA_GOAL = 0.574  # its most efficient acceptance rate in many dimensions


class Move(Settings):
    """A leap is `propose`, then an evaluation of the target at the proposals, then `settle`.

    A step is one leap, unless the move has a trajectory.
    """

    adjusted = False  # whether it has an accept test, which makes it exact
    inertial = False  # whether chains keep their velocities from step to step
    trajectory = 0.0  # the time that one step covers, if it takes several leaps
    usual_friction: float | None = None  # None if it has no use for any
    # For an adjusted move: the acceptance rate to tune for, and the power of the step size in its error.
    goal = _MALA_GOAL
    order = 1.5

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
        for i in range(len(noise)):
            h = state.numbers[i, STEP_SIZE]
            spread = math.sqrt(state.numbers[i, TEMPERATURE] * (2 * h))
            for k in range(noise.shape[1]):
                state.vectors[i, STEP, k] = h * state.vectors[i, FORCE, k] + spread * noise[i, k]
            propose_step(state, self, i)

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
    """ULA's proposal, under a Metropolis-Hastings test. The warm-up of every method runs on it."""

    adjusted = True

    def settle(self, state: State, exponentials: Array) -> bool:
        for i in range(len(state.logp)):
            feel_force(state, self, i)
            expected_rise = 0.0  # by the trapezoid rule, which is exact for a normal target
            flattening = 0.0
            for k in range(state.proposal.shape[1]):
                before = state.vectors[i, FORCE, k]
                after = state.vectors[i, NEW_FORCE, k]
                expected_rise += state.vectors[i, STEP, k] * (before + after) / 2
                flattening += (before - after) * (before + after)
            log_ratio = flattening * (state.numbers[i, STEP_SIZE] / 4)
            if not (self.noisy and math.isfinite(state.logp[i])):
                log_ratio += rise(state, i) - expected_rise
            if self.adaptation:
                adapt_step(state, self, i, log_ratio, _MALA_GOAL)
            metropolis(state, i, log_ratio, exponentials[i])
        return True

    @staticmethod
    def tuned_step(mala_step: float, variance: float) -> float:
        return mala_step


class BAOAB(Move, name="underdamped"):
    """Half a kick, half a drift, a refresh of the velocity, half a drift, and half a kick."""

    inertial = True
    usual_friction = 1.0

    def propose(self, state: State, noise: Array) -> None:
        for i in range(len(noise)):
            h = state.numbers[i, STEP_SIZE]
            clear(state, i, STEP)
            kick(state, i, FORCE, h / 2)
            drift(state, i, h / 2)
            refresh(state, i, math.exp(-self.friction * h), noise)
            drift(state, i, h / 2)
            propose_step(state, self, i)

    def settle(self, state: State, exponentials: Array) -> bool:
        for i in range(len(state.logp)):
            feel_force(state, self, i)
            if has_diverged(state, i):
                return False
            accept(state, i, True)
            kick(state, i, FORCE, state.numbers[i, STEP_SIZE] / 2)
        return True

    @staticmethod
    def tuned_step(mala_step: float, variance: float) -> float:
        return math.sqrt(variance) / 3


class MALT(Move, name="malt"):
    """Leapfrog steps from a fresh velocity, with friction between them and one test at their end.

    See Riou-Durand and Vogrinc, "Metropolis adjusted Langevin trajectories".
    """

    adjusted = True
    trajectory = 1.5
    usual_friction = 0.3
    goal = 0.7
    order = 2.0

    def propose(self, state: State, noise: Array) -> None:
        for i in range(len(noise)):
            h = state.numbers[i, STEP_SIZE]
            if state.numbers[i, LEAP]:
                refresh(state, i, math.exp(-self.friction * h), noise)
                state.numbers[i, WORK] += kick(state, i, NEW_FORCE, h / 2)
            else:
                clear(state, i, STEP)
                clear(state, i, VELOCITY)  # a refresh alone would keep a NaN from the last trajectory
                refresh(state, i, 0.0, noise)
                state.numbers[i, WORK] = kick(state, i, FORCE, h / 2)
            drift(state, i, h)
            if not math.isfinite(state.numbers[i, WORK]):  # it will be refused, so spare the target a NaN
                clear(state, i, STEP)
            propose_step(state, self, i)

    def settle(self, state: State, exponentials: Array) -> bool:
        for i in range(len(state.logp)):
            feel_force(state, self, i)
            state.numbers[i, WORK] += kick(state, i, NEW_FORCE, state.numbers[i, STEP_SIZE] / 2)
            state.numbers[i, LEAP] += 1
            if state.numbers[i, LEAP] == self.leaps:
                state.numbers[i, LEAP] = 0
                metropolis(state, i, rise(state, i) - state.numbers[i, WORK], exponentials[i])
        return True

    @staticmethod
    def tuned_step(mala_step: float, variance: float) -> float:
        return math.sqrt(mala_step)
