"""Noise schedules.

Every diffusion is `x_t = alpha(t) * x + sigma(t) * z`. A schedule is a falling array of noise levels
`sigma / alpha`, together with one of three ways to scale the state.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Data


class Scaling(NamedTuple):
    time: Callable[[float], float]  # of a noise level
    coefficients: Callable[[float], tuple[float, float, float, float]]  # alpha, sigma and their derivatives


EXPLODING = Scaling(lambda level: level, lambda t: (1.0, t, 0.0, 1.0))
STRAIGHT = Scaling(
    lambda level: 1.0 if level == math.inf else level / (1 + level), lambda t: (1 - t, t, -1.0, 1.0)
)
# sin(pi / 2 - t), unlike cos(t), is exactly zero at pure noise.
PRESERVING = Scaling(math.atan, lambda t: (math.sin(math.pi / 2 - t), math.sin(t), -math.sin(t), math.cos(t)))


class Schedule(NamedTuple):
    levels: Array
    scaling: Scaling


def schedule_of(
    schedule: str | Data, n_steps: int | None, finest: float, widest: float, density: float
) -> Schedule:
    """`finest` and `widest` are the target's scales. The default is `density` steps per e-fold of noise."""
    if not isinstance(schedule, str):
        if n_steps is not None:
            raise ValueError("your own noise levels set the number of steps; leave n_steps out")
        return Schedule(checked_levels(schedule), EXPLODING)
    check.choice(schedule, "schedule", ("cosine", "karras", "ddpm", "flow-matching"))
    enough = math.ceil(density * math.log(widest / finest))
    if n_steps is not None:
        return _named(schedule, check.count(n_steps, "n_steps", 1), finest, widest)
    if schedule == "cosine":
        return _named(schedule, enough, finest, widest)
    # The others ignore the target's scales, so split each step that is longer than the cosine schedule's.
    levels, scaling = _named(schedule, math.ceil(6 * density), finest, widest)
    split = [levels[:1]]
    for level, goal in itertools.pairwise(levels):
        start, stop = _share(level, finest, widest), _share(goal, finest, widest)
        between = np.linspace(start, stop, math.ceil((start - stop) * enough) + 1)[1:-1]
        split += [_levels(between, finest, widest), np.array([goal])]
    return Schedule(np.concatenate(split), scaling)


def _named(schedule: str, n: int, finest: float, widest: float) -> Schedule:
    u = np.linspace(1, 0, n + 1)
    if schedule == "cosine":
        return Schedule(np.r_[np.inf, _levels(u[1:], finest, widest)], PRESERVING)
    if schedule == "karras":
        roots = np.linspace(80 ** (1 / 7), min(0.002, finest) ** (1 / 7), n)
        return Schedule(np.r_[roots**7, 0], EXPLODING)
    if schedule == "ddpm":  # beta rises linearly from 0.1 to 20
        return Schedule(np.sqrt(np.expm1(0.1 * u + 9.95 * u**2)), PRESERVING)
    return Schedule(np.r_[np.inf, u[1:] / (1 - u[1:])], STRAIGHT)


def _share(level: float, finest: float, widest: float) -> float:
    """How much of the flow's work lies under a level.

    Between the two scales each e-fold counts the same. Beyond them the share is linear in time, without
    which no solver would keep its order.
    """
    capped = widest if level == math.inf else level / (1 + level / widest)
    return math.asinh(capped / finest) / math.asinh(widest / finest)


def _levels(shares: Array, finest: float, widest: float) -> Array:
    """The inverse of `_share`."""
    capped = finest * np.sinh(shares * math.asinh(widest / finest))
    return capped / (1 - capped / widest)


def checked_levels(schedule: Data, least: int = 2) -> Array:
    levels = check.floats(schedule, "schedule").copy()
    check.require_finite(levels, "schedule")
    if levels.ndim != 1 or len(levels) < least or levels.min() < 0:
        raise ValueError(f"schedule must list {least} or more noise levels, none of them negative")
    if (stalls := np.flatnonzero(np.diff(levels) >= 0)).size:
        raise ValueError(
            f"schedule must fall strictly, but {levels[stalls[0]]:g} is followed by {levels[stalls[0] + 1]:g}"
        )
    return levels
