"""The Langevin step, written once.

`advance` is compiled around a mixture's kernel or a user's Numba function. For any other target the same
function runs as plain Python, and only the two halves of the step are compiled.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import overload

from kdesample._kernels.jit import helper, kernel
from kdesample._kernels.pairwise import pairwise_sum
from kdesample._kernels.simd import at
from kdesample._types import Array

METHODS = ("ula", "mala", "underdamped")
ULA, MALA, UNDERDAMPED = range(3)

# A chain's vectors. All but the position are in the preconditioner's whitened coordinates.
POSITION, DRIFT, VELOCITY, STEP, NEW_DRIFT = range(5)
# A chain's numbers. It has blown up once its log-density is under the abyss.
LOGP, FLOOR, ABYSS, ACCEPTED = range(4)


class State(NamedTuple):
    vectors: Array  # (chains, 5, d)
    numbers: Array  # (chains, 4)
    proposal: Array  # (chains, d)
    logp: Array  # (chains,), at the proposal
    score: Array  # (chains, d), at the proposal


class Move(NamedTuple):
    method: int
    step_size: float
    factor: Array  # (d, d), lower triangular; the preconditioner is factor @ factor.T
    diagonal: bool
    temperature: float = 1.0
    friction: float = 1.0


@kernel
def propose(state: State, move: Move, noise: Array) -> None:
    """`x + step_size * score + sqrt(2 * step_size) * noise`, or the B, A, O and A of BAOAB."""
    vectors, h, (chains, d) = state.vectors, move.step_size, noise.shape
    kept = math.exp(-move.friction * h) if move.method == UNDERDAMPED else 0.0
    kick = math.sqrt(move.temperature * (1 - kept**2 if move.method == UNDERDAMPED else 2 * h))
    for i in range(chains):
        for k in range(d):
            if move.method == UNDERDAMPED:
                before = vectors[i, VELOCITY, k] + h / 2 * vectors[i, DRIFT, k]
                after = vectors[i, VELOCITY, k] = kept * before + kick * noise[i, k]
                step = h / 2 * (before + after)
            else:
                step = h * vectors[i, DRIFT, k] + kick * noise[i, k]
            vectors[i, STEP, k] = step
            shift = move.factor[k, k] * step
            for j in range(0 if move.diagonal else k):
                shift += move.factor[k, j] * vectors[i, STEP, j]
            state.proposal[i, k] = vectors[i, POSITION, k] + shift


@kernel
def settle(state: State, move: Move, exponentials: Array) -> bool:
    """Accept or reject each proposal. Return False if an unadjusted chain has blown up."""
    vectors, numbers, h, (chains, d) = state.vectors, state.numbers, move.step_size, state.proposal.shape
    for i in range(chains):
        logp, log_ratio = state.logp[i], 0.0
        damping = 1.0 if logp >= numbers[i, FLOOR] else math.exp(logp - numbers[i, FLOOR])
        for k in range(d):
            drift = move.factor[k, k] * state.score[i, k]
            for j in range(0 if move.diagonal else d - 1 - k):
                drift += at(move.factor, (k + 1 + j, k)) * at(state.score, (i, k + 1 + j))
            drift = vectors[i, NEW_DRIFT, k] = damping * drift
            step = vectors[i, STEP, k]
            log_ratio += (step - h * vectors[i, DRIFT, k]) ** 2 - (step + h * drift) ** 2
        log_ratio = (logp - numbers[i, LOGP] + log_ratio * (0.25 / h)) * (1 / move.temperature)
        accept = move.method != MALA or -exponentials[i] < log_ratio < np.inf
        if move.method != MALA and not (logp > numbers[i, ABYSS] and math.isfinite(log_ratio)):
            return False
        numbers[i, ACCEPTED] += accept
        numbers[i, LOGP] = _either(accept, logp, numbers[i, LOGP])
        for k in range(d):
            vectors[i, POSITION, k] = _either(accept, state.proposal[i, k], vectors[i, POSITION, k])
            vectors[i, DRIFT, k] = _either(accept, vectors[i, NEW_DRIFT, k], vectors[i, DRIFT, k])
            if move.method == UNDERDAMPED:
                vectors[i, VELOCITY, k] += h / 2 * vectors[i, DRIFT, k]
    return True


@helper
def _either(condition: bool, first: float, second: float) -> float:
    """A choice between values that are both at hand, which needs no branch to mispredict."""
    return first if condition else second


@kernel
def _record(state: State, saved: Array, draw: int) -> None:
    for i in range(len(saved)):
        for k in range(saved.shape[2]):
            saved[i, draw, k] = state.vectors[i, POSITION, k]


def evaluate(target: Any, x: Array, logp: Array, score: Array) -> None:
    logp[:], score[:] = target(x)


@overload(evaluate, strict=False)
def _compiled_evaluate(target: Any, x: Any, logp: Any, score: Any) -> Any:
    def mixture(target: Any, x: Array, logp: Array, score: Array) -> None:
        pairwise_sum(target[0], target[1], x, logp, score)

    def function(target: Any, x: Array, logp: Array, score: Array) -> None:
        for i in range(len(x)):
            logp[i], gradient = target(x[i])
            for k in range(x.shape[1]):
                score[i, k] = gradient[k]

    return function if isinstance(target, numba.types.Dispatcher) else mixture


def advance(
    target: Any, state: State, move: Move, noise: Array, exponentials: Array, slots: Array, saved: Array
) -> int:
    """Take a step for each slice of `noise`, saving to `saved[:, slot]` unless its slot is -1.

    Return how many steps were completed.
    """
    for step in range(len(noise)):
        propose(state, move, noise[step])
        evaluate(target, state.proposal, state.logp, state.score)
        if not settle(state, move, exponentials[step]):
            return step
        if slots[step] >= 0:
            _record(state, saved, slots[step])
    return len(noise)


advance_on_mixture = kernel(advance)
# A user's function may allocate, and no disk cache could tell it from another.
advance_on_function = numba.njit(nogil=True)(advance)
