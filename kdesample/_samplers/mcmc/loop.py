"""The loop of steps, written once for every move and every kind of target.

`advance` is compiled around a mixture's kernel or a user's Numba function. For any other target the same
function runs as plain Python, and only the two halves of the move are compiled.
"""

import functools
from typing import Any, NamedTuple

import numba
from numba.extending import overload

from kdesample._base.types import Array
from kdesample._kernels.jit import HELPER_OPTIONS, kernel, plain_kernel
from kdesample._kernels.pairwise import pairwise_sum
from kdesample._samplers.mcmc.moves import Move
from kdesample._samplers.mcmc.pieces import LOGP, POSITION, STEP_SIZE, TEMPERATURE, State

# Python calls these, and compiled loops inline them: passing the state would cost as much as a small target.
_inlined = functools.partial(plain_kernel, forceinline=True)


class Script(NamedTuple):
    """A stretch of a run: where it lies, its random numbers, and the arrays that it fills."""

    done: int  # leaps of the run before this stretch
    n_steps: int  # in the whole run
    save_every: int
    schedule: Array  # (n_steps, 2): the step size and the temperature; no rows if they are constant
    noise: Array  # (leaps, chains, d)
    exponentials: Array  # (leaps, chains); no columns unless the move is adjusted
    saved: Array  # (chains, draws, 1 or 2, d): the position, and perhaps the force
    origins: Array  # this and the next are a `Tally`'s
    sums: Array


def advance(target: Any, state: State, move: Move, script: Script) -> int:
    """Take a leap for each slice of the noise, and return how many were completed."""
    step = script.done // move.leaps
    leaps_left = move.leaps - script.done % move.leaps
    draw = 0
    for leap in range(len(script.noise)):
        if len(script.schedule):
            _follow(state.numbers, script.schedule[step])
        _propose(move, state, script.noise[leap])
        _evaluate(target, state.proposal, state.logp, state.score)
        if not _settle(move, state, script.exponentials[leap]):
            return leap
        leaps_left -= 1
        if leaps_left:
            continue
        if script.sums.shape[1]:
            batch = step * script.sums.shape[1] // script.n_steps
            _tally(state.vectors, state.numbers, script.origins, script.sums, batch)
        step += 1
        leaps_left = move.leaps
        if script.saved.shape[1] and step % script.save_every == 0:
            _save(state.vectors, script.saved, draw)
            draw += 1
    return len(script.noise)


advance_on_mixture = plain_kernel(advance)
# A user's function may allocate, and no disk cache could tell it from another.
advance_on_function = numba.njit(nogil=True)(advance)


@_inlined
def _follow(numbers: Array, schedule: Array) -> None:
    for i in range(len(numbers)):
        numbers[i, STEP_SIZE] = schedule[0]
        numbers[i, TEMPERATURE] = schedule[1]


@_inlined
def _save(vectors: Array, saved: Array, draw: int) -> None:
    for i in range(len(saved)):
        for vector in range(saved.shape[2]):
            for k in range(saved.shape[3]):
                saved[i, draw, vector, k] = vectors[i, vector, k]


@_inlined
def _tally(vectors: Array, numbers: Array, origins: Array, sums: Array, batch: int) -> None:
    d = vectors.shape[2]
    for i in range(len(vectors)):
        for k in range(d + 1):
            value = vectors[i, POSITION, k] if k < d else numbers[i, LOGP]
            shift = value - origins[i, k]
            sums[i, batch, 0, k] += shift
            sums[i, batch, 1, k] += shift**2


def _propose(move: Move, state: State, noise: Array) -> None:
    _propose_from_python(move, state, noise)


def _settle(move: Move, state: State, exponentials: Array) -> bool:
    return _settle_from_python(move, state, exponentials)


# Numba has no methods, so compiled code picks a move's own by its type.


@overload(_propose, strict=False, jit_options=HELPER_OPTIONS)
def _compiled_propose(move: Any, state: Any, noise: Any) -> Any:
    return move.instance_class.propose


@overload(_settle, strict=False, jit_options=HELPER_OPTIONS)
def _compiled_settle(move: Any, state: Any, exponentials: Any) -> Any:
    return move.instance_class.settle


@kernel
def _propose_from_python(move: Move, state: State, noise: Array) -> None:
    _propose(move, state, noise)


@kernel
def _settle_from_python(move: Move, state: State, exponentials: Array) -> bool:
    return _settle(move, state, exponentials)


def _evaluate(target: Any, x: Array, logp: Array, score: Array) -> None:
    logp[:], score[:] = target.evaluate(x)


@overload(_evaluate, strict=False)
def _compiled_evaluate(target: Any, x: Any, logp: Any, score: Any) -> Any:
    def on_mixture(target: Any, x: Array, logp: Array, score: Array) -> None:
        layout, scratch = target
        pairwise_sum(layout, scratch, x, logp, score)

    def on_function(target: Any, x: Array, logp: Array, score: Array) -> None:
        for i in range(len(x)):
            logp[i], gradient = target(x[i])
            for k in range(x.shape[1]):
                score[i, k] = gradient[k]

    return on_function if isinstance(target, numba.types.Dispatcher) else on_mixture
