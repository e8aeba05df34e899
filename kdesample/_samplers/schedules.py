"""Noise schedules.

Every diffusion is `x_t = alpha(t) * x + sigma(t) * z`. A schedule is a falling array of noise levels
`sigma / alpha`, together with one of three ways to scale the state.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kdesample import _checks as check
from kdesample._types import Array, Data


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
    """`finest` and `widest` are the target's scales. By default there are `density` steps per e-fold of noise."""
    if not isinstance(schedule, str):
        if n_steps is not None:
            raise ValueError("your own noise levels set the number of steps; leave n_steps out")
        return Schedule(checked_levels(schedule), EXPLODING)
    check.choice(schedule, "schedule", ("cosine", "karras", "ddpm", "flow-matching"))
    span = math.log(widest / finest)
    default = math.ceil(density * (span if schedule == "cosine" else max(3 * span, 20)))
    n = default if n_steps is None else check.count(n_steps, "n_steps", 1)
    u = np.linspace(1, 0, n + 1)
    if schedule == "cosine":
        # Even steps in asinh(level / finest) - asinh(level / widest): geometric between the two scales.
        spread = np.sqrt(1 / finest**2 + 1 / widest**2 - 2 * np.cosh(span * u[1:]) / (finest * widest))
        return Schedule(np.r_[np.inf, np.sinh(span * u[1:]) / spread], PRESERVING)
    if schedule == "karras":
        return Schedule(
            np.r_[np.linspace(80 ** (1 / 7), min(0.002, finest) ** (1 / 7), n) ** 7, 0], EXPLODING
        )
    if schedule == "ddpm":  # beta rises linearly from 0.1 to 20
        return Schedule(np.sqrt(np.expm1(0.1 * u + 9.95 * u**2)), PRESERVING)
    return Schedule(np.r_[np.inf, u[1:] / (1 - u[1:])], STRAIGHT)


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
