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

_MOST_STEPS = 1_000_000


class Scaling(NamedTuple):
    time: Callable[[float], float]  # of a noise level
    coefficients: Callable[[float], tuple[float, float, float, float]]  # alpha, sigma and their derivatives


EXPLODING = Scaling(lambda level: level, lambda t: (1.0, t, 0.0, 1.0))
STRAIGHT = Scaling(
    lambda level: 1.0 if level == math.inf else level / (1 + level), lambda t: (1 - t, t, -1.0, 1.0)
)
# sin(pi / 2 - t), unlike cos(t), is exactly zero at pure noise.
PRESERVING = Scaling(math.atan, lambda t: (math.sin(math.pi / 2 - t), math.sin(t), -math.sin(t), math.cos(t)))
_SCALINGS = {"cosine": PRESERVING, "karras": EXPLODING, "ddpm": PRESERVING, "flow-matching": STRAIGHT}


class Schedule(NamedTuple):
    levels: Array
    scaling: Scaling


def schedule_of(
    schedule: str | Data,
    n_steps: int | None,
    finest: float,
    widest: float,
    density: float,
    top: float = math.inf,
) -> Schedule:
    """`finest` and `widest` are the target's scales. The default is `density` steps per e-fold of noise.

    A finite `top` is the first level, in place of the schedule's own.
    """
    if not isinstance(schedule, str):
        if n_steps is not None:
            raise ValueError("your own noise levels set the number of steps; leave n_steps out")
        levels = checked_levels(schedule)
        return Schedule(levels if top == math.inf else np.r_[top, levels[levels < top]], EXPLODING)
    check.choice(schedule, "schedule", _SCALINGS)
    scaling = _SCALINGS[schedule] if top == math.inf else EXPLODING
    if n_steps is not None:
        n_steps = check.at_most(check.count(n_steps, "n_steps", 1), _MOST_STEPS, "the schedule", "steps")
    if not top:
        return Schedule(np.zeros(1), scaling)
    if top < math.inf:  # the state then keeps its noise, which the steps must follow from the very start
        widest = max(widest, 4 * top)
    enough = math.ceil(density * math.log(widest / finest))
    if n_steps is not None:
        return Schedule(_named(schedule, n_steps, finest, widest, top), scaling)
    if schedule == "cosine":
        n_steps = max(math.ceil(enough * _share(top, finest, widest)), 1)
        return Schedule(_named(schedule, n_steps, finest, widest, top), scaling)
    # The others ignore the target's scales, so split each step that is longer than the cosine schedule's.
    levels = _named(schedule, math.ceil(6 * density), finest, widest, top)
    split = [levels[:1]]
    for level, goal in itertools.pairwise(levels):
        start = _share(level, finest, widest)
        stop = _share(goal, finest, widest)
        between = np.linspace(start, stop, math.ceil((start - stop) * enough) + 1)[1:-1]
        split += [_levels(between, finest, widest), np.array([goal])]
    return Schedule(np.concatenate(split), scaling)


def _named(schedule: str, n: int, finest: float, widest: float, top: float) -> Array:
    u = np.linspace(1, 0, n + 1)[1:]
    if schedule == "cosine":
        return np.r_[top, _levels(u * _share(top, finest, widest), finest, widest)]
    if schedule == "karras":
        top = 80 if top == math.inf else top
        roots = np.linspace(top ** (1 / 7), min(0.002, finest, top / 2) ** (1 / 7), n)
        return np.r_[top, roots[1:] ** 7, 0]
    if schedule == "ddpm":  # beta rises linearly from 0.1 to 20, so log(1 + level**2) is 0.1 u + 9.95 u**2
        top = math.sqrt(math.expm1(10.05)) if top == math.inf else top
        u *= 2 * math.log1p(top**2) / (0.1 + math.sqrt(0.01 + 4 * 9.95 * math.log1p(top**2)))
        return np.r_[top, np.sqrt(np.expm1(0.1 * u + 9.95 * u**2))]
    u *= STRAIGHT.time(top)
    return np.r_[top, u / (1 - u)]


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
