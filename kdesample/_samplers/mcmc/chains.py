"""Markov chains on one target: their state, their noise, and driving them on all cores."""

import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._floor import Floor
from kdesample._kernels.draws import fill_normal
from kdesample._kernels.pairwise import scratch_for
from kdesample._kernels.threads import in_slices
from kdesample._samplers.mcmc import loop
from kdesample._samplers.mcmc.bounds import Bounds
from kdesample._samplers.mcmc.diagnostics import Tally
from kdesample._samplers.mcmc.moves import MALA, Move
from kdesample._samplers.mcmc.pieces import (
    ACCEPTED,
    DIVERGENCE,
    FLOOR,
    FORCE,
    LOG_JACOBIAN,
    LOGP,
    NEW_FORCE,
    NEW_LOG_JACOBIAN,
    NEW_POSITION,
    OUTSIDE,
    POSITION,
    STEP_SIZE,
    TEMPERATURE,
    VELOCITY,
    State,
)
from kdesample._samplers.mcmc.preconditioner import Preconditioner
from kdesample._samplers.target import Target

_STRETCH = 0.05  # seconds between returns to Python, which is where Ctrl-C and progress bars work
_MOST_NOISE = 2**17  # numbers drawn at a time for a group of chains, so that they stay in the cache
_LONGEST_COMPILED_STEP = 1e6  # nanoseconds; a larger mixture brings its own threads and shortcuts


class _Engine(NamedTuple):
    advance: Callable[..., int]  # a version of `loop.advance`
    handle: Callable[[], Any]  # gives one thread the target in the form that this version takes
    group: int  # how many chains it takes at a time


class _Circling(NamedTuple):
    """A target with periodic columns. Chains that were laps apart would seem never to mix."""

    target: Target
    state: State
    is_circular: Array  # (d,): periodic, and not bounded by the user

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        """Also take each proposal back to the first lap. Moves accept by their step, so they do not mind."""
        assert self.target.fold is not None
        np.copyto(self.state.vectors[:, NEW_POSITION], self.target.fold.unwrapped(x), where=self.is_circular)
        return self.target.evaluate(x)


def _engine(target: Target, state: State, bounds: Bounds) -> _Engine:
    chains, d = state.proposal.shape
    if target.fold is not None:
        circling = _Circling(target, state, target.fold.is_periodic & np.isinf(bounds.ends).all(axis=1))
        return _Engine(loop.advance, lambda: circling, max(chains, 1))
    if target.compiled is not None:
        group = max(512 // d**2, chains // 64, 1)  # in many dimensions, one chain is worth a thread
        return _Engine(loop.advance_on_function, lambda: target.compiled, group)
    if target.mixture is not None:
        cost = target.mixture.kernel_sum.query_cost + 30
        if chains * cost < _LONGEST_COMPILED_STEP:
            layout = target.mixture.kernel_sum.layout
            return _Engine(
                loop.advance_on_mixture, lambda: (layout, scratch_for(layout)), 64 * int(1 + 200 / cost)
            )
    return _Engine(loop.advance, lambda: target, max(chains, 1))


class Chains:
    """A chain from each row of `x`. Call `use` and set `step_sizes` before `run`."""

    def __init__(
        self,
        target: Target,
        x: Array,
        floor: Floor,
        temperature: float,
        rng: np.random.Generator,
        bounds: Bounds | None = None,
    ) -> None:
        count, d = x.shape
        self.target = target
        self.bounds = Bounds.none(d) if bounds is None else bounds
        self.temperature = temperature
        self.n_evals = 0
        self.state = State.at(self.bounds.to_free(x))
        self.state.numbers[:, TEMPERATURE] = temperature
        self.preconditioner = Preconditioner.diagonal(np.ones(d))
        self.move: Move = MALA(*self.preconditioner, self.bounds.table)
        self._engine = _engine(target, self.state, self.bounds)
        # Noise belongs to a group of chains, and the groups do not depend on the number of threads.
        seeds = rng.integers(2**63, size=(-(-count // self._engine.group), 2))
        self._sources = [[np.random.Generator(np.random.SFC64(seed)) for seed in pair] for pair in seeds]
        self._pace = 1  # leaps in the next stretch
        self._steps = 0  # since the last call of `use`
        if count:
            self._start(x, floor)

    def _start(self, x: Array, floor: Floor) -> None:
        state = self.state
        if self.target.compiled is not None:
            self.target.evaluate(x[:1])  # which checks what it returns
        state.numbers[:, FLOOR] = -np.inf if floor.log_eps is None else floor.log_eps
        self.evaluate()
        valid = np.isfinite(state.logp) & np.isfinite(state.score).all(axis=1)
        if not valid.all():
            raise ValueError(
                f"the target has no finite log-density and gradient at row {np.argmin(valid)} of the start"
            )
        mixture = self.target.mixture
        log_floor = floor.for_chains(mixture, state.logp, self.temperature)
        if mixture is not None and floor.log_eps is None:
            # Under its floor a chain that has blown up would only wander, so it is caught soon after.
            divergence = mixture.lowest_peak - 4 * (mixture.lowest_peak - log_floor)
        else:
            divergence = state.logp - 1e9 * (max(self.temperature, 1) + np.abs(state.logp))
        state.numbers[:, FLOOR] = log_floor
        state.numbers[:, DIVERGENCE] = divergence

    def evaluate(self) -> None:
        """Evaluate the target where the chains are, by a MALA step of length 0, which needs no other loop."""
        numbers = self.state.numbers
        numbers[:, STEP_SIZE] = 0
        numbers[:, LOGP] = -np.inf
        self.move = MALA(*self.preconditioner, self.bounds.table)
        self.skip(1)
        numbers[:, LOGP] = self.state.logp
        numbers[:, LOG_JACOBIAN] = numbers[:, NEW_LOG_JACOBIAN]
        self.state.vectors[:, FORCE] = self.state.vectors[:, NEW_FORCE]

    def use(self, move: type[Move], preconditioner: Preconditioner, **settings: Any) -> None:
        """Set the move, with any of its other `Settings`, and count proposals afresh."""
        if preconditioner is not self.preconditioner:
            self.state.vectors[:, FORCE] = preconditioner.force(self.scores)
            self.preconditioner = preconditioner
        self.move = move(*preconditioner, self.bounds.table, **settings)
        self.state.numbers[:, ACCEPTED] = 0
        self._steps = 0

    def copy_over(self, chains: Array, sources: Array) -> None:
        """Put these chains where the source chains are."""
        self.state.vectors[chains] = self.state.vectors[sources]
        self.state.numbers[chains] = self.state.numbers[sources]

    def __len__(self) -> int:
        return len(self.state.logp)

    @property
    def x(self) -> Array:
        """A copy of the points, in the user's coordinates."""
        return self.bounds.from_free(self.positions.copy())

    @property
    def scores(self) -> Array:
        """The regularized scores, in free coordinates."""
        return self.preconditioner.score(self.state.vectors[:, FORCE])

    # The next four are views of the state.

    @property
    def positions(self) -> Array:
        return self.state.vectors[:, POSITION]

    @property
    def velocities(self) -> Array:
        return self.state.vectors[:, VELOCITY]

    @property
    def step_sizes(self) -> Array:
        return self.state.numbers[:, STEP_SIZE]

    @property
    def logp(self) -> Array:
        return self.state.numbers[:, LOGP]

    @property
    def heights(self) -> Array:
        """The log-density that the chains sample: tempered, and in free coordinates."""
        return self.logp / self.temperature + self.state.numbers[:, LOG_JACOBIAN]

    @property
    def acceptance(self) -> float | None:
        """The share of proposals that were accepted, since the last call of `use`."""
        if not self._steps or not len(self) or not self.move.adjusted:
            return None
        return float(self.state.numbers[:, ACCEPTED].mean() / self._steps)

    @property
    def outside(self) -> float:
        """The share of all proposals that had no density, while the step has been adapting."""
        return float(self.state.numbers[:, OUTSIDE].mean() / self.n_evals)

    @property
    def under_floor(self) -> Array:
        return self.logp < self.state.numbers[:, FLOOR]

    def run(
        self,
        n_steps: int,
        save_every: int | None = None,
        forces: bool = False,
        schedule: Array | None = None,
        tally: Tally | None = None,
    ) -> Iterator[tuple[float, Array]]:
        """Take the steps in short stretches. Yield each one's length, and its saved states.

        Those are positions and perhaps `forces`, (chains, draws, 1 or 2, d). A `schedule` has each step's
        size and temperature, (n_steps, 2).
        """
        chains, d = self.positions.shape
        leaps = self.move.leaps
        longest = max(_MOST_NOISE // (min(self._engine.group, chains + 1) * d), 1)
        every = save_every or n_steps + 1
        schedule = np.empty((0, 2)) if schedule is None else schedule
        tally = tally or Tally(np.empty((chains, 0)), 0)
        done = 0
        while done < n_steps * leaps:
            started = time.perf_counter()
            length = min(self._pace, longest, n_steps * leaps - done)
            draws = (done + length) // (leaps * every) - done // (leaps * every)
            saved = np.empty((chains, draws, 1 + forces, d))
            completed = self._take(
                length, (done, n_steps, every, schedule), (saved, tally.origins, tally.sums)
            )
            if completed < length:
                raise FloatingPointError(
                    f"chains blew up or left the target's support at step {self._steps + completed + 1}, "
                    f"with step_size={self.step_sizes.max():.3g}; lower step_size, or use method='mala'"
                )
            growth = min(16, _STRETCH / (time.perf_counter() - started + 1e-9))
            self._pace = max(int(growth * length), 1)
            self.n_evals += length
            self._steps += (done + length) // leaps - done // leaps
            done += length
            yield length / leaps, saved

    def skip(self, n_steps: int) -> None:
        for _ in self.run(n_steps):
            pass

    def _take(self, length: int, plan: tuple[int, int, int, Array], outputs: tuple[Array, ...]) -> int:
        """Run a stretch on all cores, and return how many leaps every chain completed.

        `plan` and `outputs` are the first and the last fields of a `Script`.
        """
        advance, handle, group = self._engine

        def work(part: slice) -> int:
            normal, exponential = self._sources[part.start // group]
            state = State(*(array[part] for array in self.state))
            noise = np.empty((length, *state.proposal.shape))
            fill_normal(normal, noise)
            tests = len(state.logp) if self.move.adjusted else 0
            exponentials = exponential.standard_exponential((length, tests))
            script = loop.Script(*plan, noise, exponentials, *(array[part] for array in outputs))
            return advance(handle(), state, self.move, script)

        return min(in_slices(work, len(self), group), default=length)
