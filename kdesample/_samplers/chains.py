"""Markov chains on one target: their state, their noise, and driving them on all cores."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numba.extending import is_jitted

from kdesample import _checks as check
from kdesample._kernels.draws import fill_normal
from kdesample._kernels.pairwise import scratch_for
from kdesample._kernels.space import factors_of, is_diagonal, whitening_of
from kdesample._kernels.threads import in_slices
from kdesample._mixture import Mixture
from kdesample._samplers import moves
from kdesample._samplers.moves import ABYSS, ACCEPTED, DRIFT, FLOOR, LOGP, POSITION, VELOCITY, Move, State
from kdesample._types import Array, Eps

_STRETCH = 0.05  # seconds between returns to Python, which is where Ctrl-C and progress bars work


class Chains:
    """`target` is whatever `targets.log_density` returns. Call `use` before `run`."""

    def __init__(self, target: Any, x: Array, eps: Eps, temperature: float, rng: np.random.Generator) -> None:
        chains, d = x.shape
        self.target, self.temperature, self.n_evals = target, temperature, 1
        self.state = State(
            np.zeros((chains, 5, d)), np.zeros((chains, 4)), x.copy(), np.empty(chains), np.empty((chains, d))
        )
        self._advance, self._group = self._engine(chains)
        # Noise belongs to a group of chains, and the groups do not depend on the number of threads.
        seeds = rng.integers(2**63, size=(-(-chains // self._group), 2))
        self._sources = [[np.random.Generator(np.random.SFC64(seed)) for seed in pair] for pair in seeds]
        self._batch, self._steps = 1, 0
        self._start(x, eps)

    def _engine(self, chains: int) -> tuple[Any, int]:
        """The version of `advance` to use, and how many chains it takes at a time."""
        target = self.target
        if is_jitted(target):
            return moves.advance_on_function, max(128, chains // 64)
        if isinstance(target, Mixture) and chains * (cost := target.kernel_sum.query_cost + 30) < 1e6:
            return moves.advance_on_mixture, 64 * int(1 + 200 / cost)
        return moves.advance, max(chains, 1)  # a large mixture brings its own threads and shortcuts

    def _start(self, x: Array, eps: Eps) -> None:
        state, target = self.state, self.target
        state.vectors[:, POSITION] = x
        if len(x) and is_jitted(target):
            result = target(x[0].copy())
            if not isinstance(result, tuple) or np.shape(result[0]) or np.shape(result[-1]) != x.shape[1:]:
                raise ValueError(
                    f"a Numba target must map one point {x.shape[1:]} to a number and its gradient"
                )
            # A step of nothing, with no noise, evaluates the target without compiling another loop.
            self.move = Move(moves.MALA, 1.0, np.zeros(2 * x.shape[1:]), True)
            self._take(np.full(1, -1), np.empty((len(x), 0, x.shape[1])))
        elif len(x):
            moves.evaluate(getattr(target, "evaluate", target), x, state.logp, state.score)
        valid = np.isfinite(state.logp) & np.isfinite(state.score).all(axis=1)
        if not valid.all():
            raise ValueError(
                f"the target has no finite log-density and gradient at row {np.argmin(valid)} of the start"
            )
        heat = max(self.temperature, 1)
        floor: Any = -np.inf
        abyss = state.logp - 1e9 * (heat + np.abs(state.logp))
        if not check.is_auto(eps, "eps"):
            floor = check.log_eps(eps)
        elif isinstance(target, Mixture):
            # A chain under the floor feels no drift and is lost, so the floor stays well under its start.
            depth = 4 * heat * np.maximum(target.floor_depth, target.lowest_peak - state.logp)
            floor, abyss = target.lowest_peak - depth, target.lowest_peak - 4 * depth
        state.numbers[:, LOGP], state.numbers[:, FLOOR], state.numbers[:, ABYSS] = state.logp, floor, abyss
        self._preconditioner = np.eye(x.shape[1])
        state.vectors[:, DRIFT] = state.score * np.exp(np.minimum(state.logp - floor, 0))[:, None]

    def use(self, method: str, step_size: float, preconditioner: Array, friction: float = 1.0) -> None:
        """Set the move, and count acceptances afresh. Columns of no variance stay still."""
        score, factor = self.score, factors_of(preconditioner[None])[0]
        self.state.vectors[:, DRIFT], self._preconditioner = score @ factor, preconditioner
        number = moves.METHODS.index(method)
        self.move = Move(number, float(step_size), factor, is_diagonal(factor), self.temperature, friction)
        self.state.numbers[:, ACCEPTED], self._steps = 0, 0

    @property
    def x(self) -> Array:
        return self.state.vectors[:, POSITION].copy()

    @property
    def velocity(self) -> Array:
        return self.state.vectors[:, VELOCITY]

    @property
    def score(self) -> Array:
        """The regularized score at `x`."""
        return self.state.vectors[:, DRIFT] @ whitening_of(self._preconditioner[None])[0][0]

    @property
    def acceptance(self) -> float | None:
        """Since the last call of `use`."""
        proposals = self._steps * len(self.state.logp)
        if not proposals or self.move.method != moves.MALA:
            return None
        return float(self.state.numbers[:, ACCEPTED].sum() / proposals)

    @property
    def under_floor(self) -> Array:
        return self.state.numbers[:, LOGP] < self.state.numbers[:, FLOOR]

    def run(self, n_steps: int, save_every: int | None = None) -> Iterator[tuple[int, Array]]:
        """Take the steps in short stretches. Yield each one's length and its saved states."""
        (chains, d), done = self.state.proposal.shape, 0
        most = max(2**17 // (min(self._group, chains + 1) * d), 1)
        while done < n_steps:
            steps, started = min(self._batch, most, n_steps - done), time.perf_counter()
            due = np.arange(done + 1, done + steps + 1) % (save_every or n_steps + 1) == 0
            saved = np.empty((chains, np.count_nonzero(due), d))
            self._take(np.where(due, due.cumsum() - 1, -1), saved)
            self._batch = max(int(min(16, _STRETCH / (time.perf_counter() - started + 1e-9)) * steps), 1)
            self.n_evals, self._steps, done = self.n_evals + steps, self._steps + steps, done + steps
            yield steps, saved

    def skip(self, n_steps: int) -> None:
        for _ in self.run(n_steps):
            pass

    def _take(self, slots: Array, saved: Array) -> None:
        def work(part: slice) -> int:
            normal, exponential = self._sources[part.start // self._group]
            state = State(*(array[part] for array in self.state))
            noise = np.empty((len(slots), *state.proposal.shape))
            fill_normal(normal, noise)
            adjusted = self.move.method == moves.MALA
            exponentials = exponential.standard_exponential((len(slots), adjusted * len(state.logp)))
            return self._advance(self._handle(), state, self.move, noise, exponentials, slots, saved[part])

        completed = min(in_slices(work, len(saved), self._group), default=len(slots))
        if completed < len(slots):
            raise FloatingPointError(
                f"chains blew up or left the target's support at step {self._steps + completed + 1}, with "
                f"step_size={self.move.step_size:.3g}; lower step_size, or use method='mala'"
            )

    def _handle(self) -> Any:
        """The target in the form that this version of `advance` takes."""
        if self._advance is moves.advance_on_mixture:
            return self.target.kernel_sum.layout, scratch_for(self.target.kernel_sum.layout)
        return getattr(self.target, "evaluate", self.target)
