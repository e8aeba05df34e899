"""Markov chains on one target: their state, their noise, and driving them on all cores."""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._floor import Floor, damping
from kdesample._kernels.draws import fill_normal
from kdesample._kernels.pairwise import scratch_for
from kdesample._kernels.space import factors_of, is_diagonal, whitening_of
from kdesample._kernels.threads import in_slices
from kdesample._samplers.mcmc import loop
from kdesample._samplers.mcmc.moves import MALA, Move
from kdesample._samplers.mcmc.pieces import (
    ACCEPTED,
    DIVERGENCE,
    FLOOR,
    FORCE,
    LOGP,
    POSITION,
    VELOCITY,
    State,
)
from kdesample._samplers.target import Target

_STRETCH = 0.05  # seconds between returns to Python, which is where Ctrl-C and progress bars work
_MOST_NOISE = 2**17  # numbers drawn at a time for a group of chains, so that they stay in the cache
_LONGEST_COMPILED_STEP = 1e6  # nanoseconds; a larger mixture brings its own threads and shortcuts


class _Engine(NamedTuple):
    advance: Callable[..., int]  # a version of `loop.advance`
    handle: Callable[[], Any]  # gives one thread the target in the form that this version takes
    group: int  # how many chains it takes at a time


def _engine(target: Target, chains: int) -> _Engine:
    if target.compiled is not None:
        return _Engine(loop.advance_on_function, lambda: target.compiled, max(128, chains // 64))
    if target.mixture is not None:
        cost = target.mixture.kernel_sum.query_cost + 30
        if chains * cost < _LONGEST_COMPILED_STEP:
            layout = target.mixture.kernel_sum.layout
            return _Engine(
                loop.advance_on_mixture, lambda: (layout, scratch_for(layout)), 64 * int(1 + 200 / cost)
            )
    return _Engine(loop.advance, lambda: target, max(chains, 1))


class Chains:
    """A chain from each row of `x`. Call `use` before `run`."""

    def __init__(
        self, target: Target, x: Array, floor: Floor, temperature: float, rng: np.random.Generator
    ) -> None:
        self.target = target
        self.temperature = temperature
        self.n_evals = 1
        self.state = State.at(x)
        self._preconditioner = np.eye(x.shape[1])
        self._engine = _engine(target, len(x))
        # Noise belongs to a group of chains, and the groups do not depend on the number of threads.
        seeds = rng.integers(2**63, size=(-(-len(x) // self._engine.group), 2))
        self._sources = [[np.random.Generator(np.random.SFC64(seed)) for seed in pair] for pair in seeds]
        self._batch = 1  # steps in the next stretch
        self._steps = 0  # since the last call of `use`
        if len(x):
            self._evaluate_start(x)
            self._set_limits(floor)

    def _evaluate_start(self, x: Array) -> None:
        state = self.state
        if self.target.compiled is None:
            state.logp[:], state.score[:] = self.target.evaluate(x)
        else:
            self.target.evaluate(x[:1])  # which checks what it returns
            # A step of nothing, with no noise, evaluates every chain without compiling another loop.
            self.move: Move = MALA(1.0, np.zeros(2 * x.shape[1:]), True, 1.0, 1.0)
            self._take(np.full(1, -1), np.empty((len(x), 0, x.shape[1])))
        valid = np.isfinite(state.logp) & np.isfinite(state.score).all(axis=1)
        if not valid.all():
            raise ValueError(
                f"the target has no finite log-density and gradient at row {np.argmin(valid)} of the start"
            )

    def _set_limits(self, floor: Floor) -> None:
        """Each chain's floor, and the log-density under which it has diverged."""
        state = self.state
        mixture = self.target.mixture
        log_floor = floor.for_chains(mixture, state.logp, self.temperature)
        if mixture is not None and floor.log_eps is None:
            # Under its floor a chain that has blown up would only wander, so it is caught soon after.
            divergence = mixture.lowest_peak - 4 * (mixture.lowest_peak - log_floor)
        else:
            divergence = state.logp - 1e9 * (max(self.temperature, 1) + np.abs(state.logp))
        state.numbers[:, LOGP] = state.logp
        state.numbers[:, FLOOR] = log_floor
        state.numbers[:, DIVERGENCE] = divergence
        state.vectors[:, FORCE] = state.score * damping(state.logp, log_floor)[:, None]

    def use(self, move: type[Move], step_size: float, preconditioner: Array, friction: float = 1.0) -> None:
        """Set the move, and count acceptances afresh. Columns of no variance stay still."""
        factor = factors_of(preconditioner[None])[0]
        self.state.vectors[:, FORCE] = self.score @ factor
        self._preconditioner = preconditioner
        self.move = move(float(step_size), factor, is_diagonal(factor), self.temperature, friction)
        self.state.numbers[:, ACCEPTED] = 0
        self._steps = 0

    @property
    def x(self) -> Array:
        return self.state.vectors[:, POSITION].copy()

    @property
    def velocity(self) -> Array:
        return self.state.vectors[:, VELOCITY]

    @property
    def score(self) -> Array:
        """The regularized score at `x`."""
        return self.state.vectors[:, FORCE] @ whitening_of(self._preconditioner[None])[0][0]

    @property
    def acceptance(self) -> float | None:
        """Since the last call of `use`."""
        proposals = self._steps * len(self.state.logp)
        if not proposals or not self.move.adjusted:
            return None
        return float(self.state.numbers[:, ACCEPTED].sum() / proposals)

    @property
    def under_floor(self) -> Array:
        return self.state.numbers[:, LOGP] < self.state.numbers[:, FLOOR]

    def run(self, n_steps: int, save_every: int | None = None) -> Iterator[tuple[int, Array]]:
        """Take the steps in short stretches. Yield each one's length and its saved states."""
        chains, d = self.state.proposal.shape
        longest = max(_MOST_NOISE // (min(self._engine.group, chains + 1) * d), 1)
        done = 0
        while done < n_steps:
            started = time.perf_counter()
            steps = min(self._batch, longest, n_steps - done)
            due = np.arange(done + 1, done + steps + 1) % (save_every or n_steps + 1) == 0
            saved = np.empty((chains, np.count_nonzero(due), d))
            self._take(np.where(due, due.cumsum() - 1, -1), saved)
            growth = min(16, _STRETCH / (time.perf_counter() - started + 1e-9))
            self._batch = max(int(growth * steps), 1)
            self.n_evals += steps
            self._steps += steps
            done += steps
            yield steps, saved

    def skip(self, n_steps: int) -> None:
        for _ in self.run(n_steps):
            pass

    def _take(self, slots: Array, saved: Array) -> None:
        advance, handle, group = self._engine

        def work(part: slice) -> int:
            normal, exponential = self._sources[part.start // group]
            state = State(*(array[part] for array in self.state))
            noise = np.empty((len(slots), *state.proposal.shape))
            fill_normal(normal, noise)
            tests = len(state.logp) if self.move.adjusted else 0
            exponentials = exponential.standard_exponential((len(slots), tests))
            return advance(handle(), state, self.move, noise, exponentials, slots, saved[part])

        completed = min(in_slices(work, len(saved), group), default=len(slots))
        if completed < len(slots):
            raise FloatingPointError(
                f"chains blew up or left the target's support at step {self._steps + completed + 1}, with "
                f"step_size={self.move.step_size:.3g}; lower step_size, or use method='mala'"
            )
