"""The loop of steps, written once for every move and every kind of target.

`advance` is compiled around a mixture's kernel or a user's Numba function. For any other target the same
function runs as plain Python, and only the two halves of the move are compiled.
"""

from typing import Any

import numba
from numba.extending import overload

from kdesample._base.types import Array
from kdesample._kernels.jit import OPTIONS, kernel
from kdesample._kernels.pairwise import pairwise_sum
from kdesample._samplers.mcmc.moves import Move
from kdesample._samplers.mcmc.pieces import POSITION, State


def advance(
    target: Any, state: State, move: Move, noise: Array, exponentials: Array, slots: Array, saved: Array
) -> int:
    """Take a step for each slice of `noise`, saving to `saved[:, slot]` unless its slot is -1.

    Return how many steps were completed.
    """
    for step in range(len(noise)):
        _propose(move, state, noise[step])
        _evaluate(target, state.proposal, state.logp, state.score)
        if not _settle(move, state, exponentials[step]):
            return step
        if slots[step] >= 0:
            _record(state, saved, slots[step])
    return len(noise)


advance_on_mixture = kernel(advance)
# A user's function may allocate, and no disk cache could tell it from another.
advance_on_function = numba.njit(nogil=True)(advance)


@kernel
def _propose(move: Move, state: State, noise: Array) -> None:
    _own_propose(move, state, noise)


@kernel
def _settle(move: Move, state: State, exponentials: Array) -> bool:
    return _own_settle(move, state, exponentials)


@kernel
def _record(state: State, saved: Array, draw: int) -> None:
    for i in range(len(saved)):
        for k in range(saved.shape[2]):
            saved[i, draw, k] = state.vectors[i, POSITION, k]


def _method(name: str) -> Any:
    """A function that calls a move's method. Numba has no methods, so it picks one by the move's type."""

    def call(move: Move, state: State, numbers: Array) -> Any:
        return getattr(move, name)(state, numbers)

    options: Any = OPTIONS | {"forceinline": True}

    @overload(call, strict=False, jit_options=options)
    def compiled(move: Any, state: Any, numbers: Any) -> Any:
        return getattr(move.instance_class, name)

    return call


_own_propose = _method("propose")
_own_settle = _method("settle")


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
