"""The probability flow as a map between noise and data, in both directions."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from kdesample._base.progress import progress
from kdesample._base.types import Array
from kdesample._floor import Floor
from kdesample._mixture import Mixture
from kdesample._samplers.diffusion.noised import NoisedMixture
from kdesample._samplers.diffusion.schedules import schedule_of
from kdesample._samplers.diffusion.solvers import SOLVERS, euler, rk4

# A map must be right at each point, where a sample need only have its law. So it takes this many times the
# steps: the root of the number of columns, as the flow stiffens with that, within these limits.
_REFINEMENTS = (4, 16)
_FINEST_RTOL = 1e-14
_MOST_GRIDLESS = 20_000  # centres; more in up to 3 columns need grids, and so the model's own rtol
_GOOD = 1e-3  # errors of a round trip, in standard deviations, or relative to a row that is further out
_TOLERABLE = 1e-2
_MOST_CORRECTIONS = 12
_MOST_NAMED = 10


def decode(mixture: Mixture, z: Array) -> Array:
    flow = _Map(mixture)
    with progress(len(flow.steps), "decoding") as tick:
        return flow.noised.to_data(flow.forward(z * mixture.varying, tick))


def encode(mixture: Mixture, x: Array) -> Array:
    """The z that `decode` takes to x.

    Far from the data, the flow squeezes a large region into a tiny one, and decoding magnifies any error. So
    for a row that does not come back, each step of the solver is undone exactly, which leaves only rounding.
    """
    if not mixture.smooth:
        raise ValueError("with bandwidth 0 the flow takes all noise to the training rows, and has no inverse")
    constants = mixture.centres[0, ~mixture.varying]
    is_off = ~np.isclose(x[:, ~mixture.varying], constants, rtol=1e-6, atol=0).all(axis=1)
    if is_off.any():
        raise ValueError(
            f"row {np.argmax(is_off)} differs from the model in a constant column, so it has no code"
        )
    flow = _Map(mixture)
    start = flow.noised.from_data(x)
    z = np.empty(x.shape)
    errors = np.full(len(x), np.inf)
    with progress(2 * len(flow.steps), "encoding") as tick, np.errstate(all="ignore"):
        for corrections in (0, _MOST_CORRECTIONS):
            rows = np.flatnonzero(~(errors < _GOOD))
            if len(rows):
                z[rows] = flow.backward(start[rows], corrections, tick)
                misses = np.abs(flow.forward(z[rows], tick) - start[rows]).max(axis=1)
                errors[rows] = misses / np.maximum(np.abs(start[rows]).max(axis=1), 1)
    lost = np.flatnonzero(~(errors < _TOLERABLE))
    if len(lost):
        named = ", ".join(map(str, lost[:_MOST_NAMED])) + (", ..." if len(lost) > _MOST_NAMED else "")
        raise ValueError(
            f"{len(lost):,} of {len(x):,} rows lie where the density is so low that rounding their codes "
            f"would lose them (rows {named}); leave them out, or use a wider bandwidth"
        )
    return z


class _Map:
    """The steps of `probability_flow`, but finer and with no floor. States are in standardized columns."""

    def __init__(self, mixture: Mixture) -> None:
        needs_grids = mixture.d <= 3 and mixture.n_centres > _MOST_GRIDLESS
        rtol = mixture.rtol if needs_grids else min(mixture.rtol, _FINEST_RTOL)
        self.noised = NoisedMixture(mixture.with_precision(np.float64, rtol), "standard", Floor.of(0))
        density = np.clip(math.sqrt(mixture.d), *_REFINEMENTS) * SOLVERS["rk4"][1]
        levels, self.noised.scaling = schedule_of("cosine", None, *self.noised.scales(), density)
        self.steps = list(itertools.pairwise(map(self.noised.scaling.time, levels)))

    def forward(self, z: Array, tick: Callable[[float], None]) -> Array:
        x = z
        for start, stop in self.steps if len(z) else ():
            # With no density at the end, the last step is a jump to the posterior mean.
            solve = rk4 if stop or self.noised.smooth else euler
            x = solve(self.noised, x, start, stop)
            tick(1)
        return x

    def backward(self, x: Array, corrections: int, tick: Callable[[float], None]) -> Array:
        for start, stop in reversed(self.steps):
            x = self._undo(x, start, stop, corrections)
            tick(1)
        return x

    def _undo(self, x: Array, start: float, stop: float, corrections: int) -> Array:
        """A step backwards nearly inverts one forwards. Each correction removes most of the rest."""
        goal = rk4(self.noised, x, stop, start)
        before = goal.copy()
        rows = np.arange(len(x))
        last = np.full(len(x), np.inf)
        for _ in range(corrections):
            there = rk4(self.noised, before[rows], start, stop)
            change = goal[rows] - rk4(self.noised, there, stop, start)
            sizes = np.abs(change).max(axis=1)
            is_better = sizes < last[rows]
            before[rows[is_better]] += change[is_better]
            last[rows] = sizes
            rows = rows[is_better & (sizes > 1e-14)]
            if not len(rows):
                break
        return before
