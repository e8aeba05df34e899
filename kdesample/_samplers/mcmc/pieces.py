"""The chains' state, and the compiled pieces that every Langevin move is assembled from.

Each piece acts on chain `i`. The preconditioner is `factor @ factor.T`, and every vector but the position is
in its whitened coordinates.
"""

import math
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._floor import damping
from kdesample._kernels.jit import helper
from kdesample._kernels.simd import at

# The state is packed into few arrays, because each array adds to the cost of a call from Python.
POSITION, FORCE, VELOCITY, STEP, NEW_FORCE = range(5)  # a chain's vectors; a force is a regularized score
LOGP, FLOOR, DIVERGENCE, ACCEPTED = range(4)  # its numbers; it has diverged once LOGP is under DIVERGENCE

_damping = helper(damping)


class State(NamedTuple):
    vectors: Array  # (chains, 5, d)
    numbers: Array  # (chains, 4)
    proposal: Array  # (chains, d)
    logp: Array  # (chains,), at the proposal
    score: Array  # (chains, d), at the proposal

    @classmethod
    def at(cls, x: Array) -> "State":
        """Chains at rest at the rows of `x`, where the target has yet to be evaluated."""
        chains, d = x.shape
        vectors = np.zeros((chains, 5, d))
        vectors[:, POSITION] = x
        return cls(vectors, np.zeros((chains, 4)), x.copy(), np.empty(chains), np.empty((chains, d)))


class Settings(NamedTuple):
    step_size: float
    factor: Array  # (d, d), lower triangular
    diagonal: bool  # whether the factor is
    temperature: float
    friction: float


@helper
def kick(state: State, i: int, time: float) -> None:
    """Accelerate under the force for this long."""
    for k in range(state.proposal.shape[1]):
        state.vectors[i, VELOCITY, k] += time * state.vectors[i, FORCE, k]


@helper
def refresh(velocity: float, kept: float, spread: float, noise: float) -> float:
    """One coordinate of the velocity after friction, with the noise that keeps up its temperature."""
    return kept * velocity + spread * noise


@helper
def drift(state: State, settings: Settings, i: int, k: int, step: float) -> None:
    """Propose a step along whitened coordinate k. Call it for k = 0, 1, 2 and so on, in that order."""
    state.vectors[i, STEP, k] = step
    shift = settings.factor[k, k] * step
    for j in range(0 if settings.diagonal else k):
        shift += settings.factor[k, j] * state.vectors[i, STEP, j]
    state.proposal[i, k] = state.vectors[i, POSITION, k] + shift


@helper
def feel_force(state: State, settings: Settings, i: int) -> None:
    """Set NEW_FORCE from the score at the proposal."""
    d = state.proposal.shape[1]
    fade = 1.0
    if state.logp[i] < state.numbers[i, FLOOR]:
        fade = _damping(state.logp[i], state.numbers[i, FLOOR])
    for k in range(d):
        force = settings.factor[k, k] * state.score[i, k]
        for j in range(0 if settings.diagonal else d - 1 - k):
            force += at(settings.factor, (k + 1 + j, k)) * at(state.score, (i, k + 1 + j))
        state.vectors[i, NEW_FORCE, k] = fade * force


@helper
def has_diverged(state: State, i: int) -> bool:
    """Whether a chain that takes every proposal has blown up, or has left the target's support."""
    squares = 0.0
    for k in range(state.proposal.shape[1]):
        squares += state.vectors[i, STEP, k] ** 2 + state.vectors[i, NEW_FORCE, k] ** 2
    return not (state.logp[i] > state.numbers[i, DIVERGENCE] and math.isfinite(state.logp[i] + squares))


@helper
def accept(state: State, i: int, accepted: bool) -> None:
    """Move to the proposal, or stay."""
    vectors = state.vectors
    state.numbers[i, ACCEPTED] += accepted
    state.numbers[i, LOGP] = _either(accepted, state.logp[i], state.numbers[i, LOGP])
    for k in range(state.proposal.shape[1]):
        vectors[i, POSITION, k] = _either(accepted, state.proposal[i, k], vectors[i, POSITION, k])
        vectors[i, FORCE, k] = _either(accepted, vectors[i, NEW_FORCE, k], vectors[i, FORCE, k])


@helper
def _either(condition: bool, first: float, second: float) -> float:
    """A choice between values that are both at hand, which needs no branch to mispredict."""
    return first if condition else second
