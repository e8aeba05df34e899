"""The chains' state, and the compiled pieces that every Langevin move is assembled from.

Each piece acts on chain `i`. Positions are in the free coordinates of `bounds.py`, and every other vector is
whitened by the preconditioner. Only the proposal and its score are in the user's coordinates.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._floor import damping
from kdesample._kernels.jit import helper
from kdesample._samplers.mcmc.bounds import constrain, jacobian

# The state is packed into few arrays, because each array adds to the cost of a call from Python.
N_VECTORS = 7
POSITION, FORCE, VELOCITY, STEP, NEW_POSITION, NEW_FORCE, SCRATCH = range(N_VECTORS)
N_NUMBERS = 11
(
    LOGP,
    LOG_JACOBIAN,  # of the map from free coordinates
    NEW_LOG_JACOBIAN,
    FLOOR,
    DIVERGENCE,  # the chain has diverged once LOGP is under this
    STEP_SIZE,
    TEMPERATURE,
    ACCEPTED,  # how many proposals were
    OUTSIDE,  # how many had no density, counted only while the step adapts
    LEAP,  # how far along its trajectory the chain is
    WORK,  # the kinetic energy that forces have added along it
) = range(N_NUMBERS)

_HOPELESS = -50.0  # a log acceptance ratio that says the step is many times too long
_NEGLIGIBLE = 1e-3  # one of this size says that it is many times too short

_damping = helper(damping)


class State(NamedTuple):
    vectors: Array  # (chains, N_VECTORS, d); a force is a regularized score
    numbers: Array  # (chains, N_NUMBERS)
    proposal: Array  # (chains, d)
    logp: Array  # (chains,), at the proposal
    score: Array  # (chains, d), at the proposal

    @classmethod
    def at(cls, positions: Array) -> State:
        """Chains at rest, where the target has yet to be evaluated."""
        chains, d = positions.shape
        vectors = np.zeros((chains, N_VECTORS, d))
        vectors[:, POSITION] = positions
        numbers = np.zeros((chains, N_NUMBERS))
        return cls(vectors, numbers, np.empty((chains, d)), np.empty(chains), np.empty((chains, d)))


class Settings(NamedTuple):
    scales: Array  # this and the next two are the `Preconditioner`
    axes: Array
    gains: Array
    bounds: Array  # `Bounds.table`
    friction: float = 0.0
    leaps: int = 1  # evaluations of the target in one step
    adaptation: float = 0.0  # how quickly each chain changes its own step size; exact only at 0
    noisy: bool = False  # whether to do without the log-density, and judge steps by the gradients alone


@helper
def kick(state: State, i: int, force: int, time: float) -> float:
    """Accelerate under FORCE or NEW_FORCE for this long, and return the gain in kinetic energy."""
    work = 0.0
    for k in range(state.proposal.shape[1]):
        before = state.vectors[i, VELOCITY, k]
        after = before + time * state.vectors[i, force, k]
        state.vectors[i, VELOCITY, k] = after
        work += after**2 - before**2
    return work / 2


@helper
def refresh(state: State, i: int, kept: float, noise: Array) -> None:
    """Keep this share of the velocity, and add the noise that keeps up its temperature."""
    spread = math.sqrt(state.numbers[i, TEMPERATURE] * (1 - kept**2))
    for k in range(state.proposal.shape[1]):
        state.vectors[i, VELOCITY, k] = kept * state.vectors[i, VELOCITY, k] + spread * noise[i, k]


@helper
def drift(state: State, i: int, time: float) -> None:
    """Lengthen STEP by the distance that the velocity covers in this time."""
    for k in range(state.proposal.shape[1]):
        state.vectors[i, STEP, k] += time * state.vectors[i, VELOCITY, k]


@helper
def clear(state: State, i: int, vector: int) -> None:
    for k in range(state.proposal.shape[1]):
        state.vectors[i, vector, k] = 0.0


@helper
def propose_step(state: State, settings: Settings, i: int) -> None:
    """Propose the point that STEP leads to."""
    vectors = state.vectors
    step = _amplified(state, settings, i, STEP)
    for k in range(state.proposal.shape[1]):
        position = vectors[i, POSITION, k] + settings.scales[k] * vectors[i, step, k]
        vectors[i, NEW_POSITION, k] = position
        state.proposal[i, k] = position
    for k in range(len(settings.bounds)):
        state.proposal[i, k] = constrain(settings.bounds, k, state.proposal[i, k])


@helper
def feel_force(state: State, settings: Settings, i: int) -> None:
    """Set NEW_FORCE from the score at the proposal."""
    d = state.proposal.shape[1]
    if state.logp[i] < state.numbers[i, FLOOR]:
        fade = _damping(state.logp[i], state.numbers[i, FLOOR])
        for k in range(d):
            state.score[i, k] *= fade
    if len(settings.bounds):
        _change_variables(state, settings, i)
    for k in range(d):
        state.vectors[i, NEW_FORCE, k] = settings.scales[k] * state.score[i, k]
    if len(settings.axes):
        force = _amplified(state, settings, i, NEW_FORCE)
        for k in range(d):
            state.vectors[i, NEW_FORCE, k] = state.vectors[i, force, k]


@helper
def _change_variables(state: State, settings: Settings, i: int) -> None:
    """Take the score to free coordinates. The temperature must flatten the target, and not the Jacobian."""
    log_jacobian = 0.0
    for k in range(len(settings.bounds)):
        free = state.vectors[i, NEW_POSITION, k]
        derivative, slope, error = jacobian(settings.bounds, k, free, state.proposal[i, k])
        score = state.score[i, k] * derivative
        state.score[i, k] = score + state.numbers[i, TEMPERATURE] * slope
        state.logp[i] += score * error
        log_jacobian += math.log(derivative) + slope * error
    state.numbers[i, NEW_LOG_JACOBIAN] = log_jacobian


@functools.partial(helper, fastmath={"reassoc", "contract"})  # so that the dot products are vectorised
def _amplified(state: State, settings: Settings, i: int, vector: int) -> int:
    """Amplify a vector along the preconditioner's axes, and return which vector holds the result."""
    if not len(settings.axes):
        return vector
    d = state.proposal.shape[1]
    for k in range(d):
        state.vectors[i, SCRATCH, k] = state.vectors[i, vector, k]
    for j in range(len(settings.axes)):
        along = 0.0
        for k in range(d):
            along += settings.axes[j, k] * state.vectors[i, vector, k]
        along *= settings.gains[j] - 1
        for k in range(d):
            state.vectors[i, SCRATCH, k] += along * settings.axes[j, k]
    return SCRATCH


@helper
def has_diverged(state: State, i: int) -> bool:
    """Whether a chain that takes every proposal has blown up, or has left the target's support."""
    squares = 0.0
    for k in range(state.proposal.shape[1]):
        squares += state.vectors[i, STEP, k] ** 2 + state.vectors[i, NEW_FORCE, k] ** 2
    return not (state.logp[i] > state.numbers[i, DIVERGENCE] and math.isfinite(state.logp[i] + squares))


@helper
def rise(state: State, i: int) -> float:
    """How much higher the log-density is at the proposal, in free coordinates."""
    numbers = state.numbers
    widening = numbers[i, NEW_LOG_JACOBIAN] - numbers[i, LOG_JACOBIAN]
    return state.logp[i] - numbers[i, LOGP] + numbers[i, TEMPERATURE] * widening


@helper
def metropolis(state: State, i: int, log_ratio: float, exponential: float) -> None:
    """Accept with probability `exp(log_ratio / temperature)`, given a standard exponential number."""
    accept(state, i, -exponential * state.numbers[i, TEMPERATURE] < log_ratio < math.inf)


@helper
def adapt_step(state: State, settings: Settings, i: int, log_ratio: float, goal: float) -> None:
    """Change the chain's own step size, towards that which is accepted at the rate `goal`."""
    log_ratio /= state.numbers[i, TEMPERATURE]
    is_lost_in_rounding = rise(state, i) == 0 and not settings.noisy
    if abs(log_ratio) < _NEGLIGIBLE or is_lost_in_rounding:
        surplus = 1.0
    elif not _HOPELESS < log_ratio < math.inf:
        surplus = -2.0
    else:
        surplus = math.exp(min(log_ratio, 0.0)) - goal
    state.numbers[i, STEP_SIZE] *= math.exp(settings.adaptation * surplus)
    state.numbers[i, OUTSIDE] += not state.logp[i] > -math.inf


@helper
def accept(state: State, i: int, accepted: bool) -> None:
    """Move to the proposal, or stay."""
    vectors = state.vectors
    numbers = state.numbers
    numbers[i, ACCEPTED] += accepted
    numbers[i, LOGP] = _either(accepted, state.logp[i], numbers[i, LOGP])
    numbers[i, LOG_JACOBIAN] = _either(accepted, numbers[i, NEW_LOG_JACOBIAN], numbers[i, LOG_JACOBIAN])
    for k in range(state.proposal.shape[1]):
        vectors[i, POSITION, k] = _either(accepted, vectors[i, NEW_POSITION, k], vectors[i, POSITION, k])
        vectors[i, FORCE, k] = _either(accepted, vectors[i, NEW_FORCE, k], vectors[i, FORCE, k])


@helper
def _either(condition: bool, first: float, second: float) -> float:
    """A choice between values that are both at hand, which needs no branch to mispredict."""
    return first if condition else second
