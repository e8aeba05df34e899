"""The options of a Langevin run: checking them, and carrying them on to the run that continues it."""

import enum
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Eps
from kdesample._samplers.mcmc.moves import MOVES, Move
from kdesample._samplers.mcmc.preconditioner import Preconditioner
from kdesample._samplers.mcmc.warmup import Tuning
from kdesample._samplers.target import Likelihood

_USUAL_STEPS = 1000


class _Unset(enum.Enum):
    UNSET = 0

    def __repr__(self) -> str:
        return "..."


UNSET: Any = _Unset.UNSET  # an option's usual value, or its value in the run that is being continued


@dataclass(frozen=True)
class Options:
    """As the caller gave them. The defaults are those of a new run."""

    method: str = "mala"
    step_size: Data = "auto"
    preconditioner: Data = None
    temperature: Data = 1.0
    friction: float | None = None
    bounds: Mapping[Any, Any] | None = None
    likelihood: Likelihood | None = None
    eps: Eps = "auto"

    @property
    def move(self) -> type[Move]:
        return MOVES[check.choice(self.method, "method", MOVES)]

    @property
    def is_tuned(self) -> bool:
        return check.is_auto(self.step_size, "step_size")

    def changed(self, changes: dict[str, Any]) -> "Options":
        """A step size or a friction means something else to another method, so a new method drops them."""
        if changes.get("method", self.method) != self.method:
            changes = {"step_size": "auto", "friction": None} | changes
        return replace(self, **changes)

    def checked_friction(self) -> float:
        usual = self.move.usual_friction
        if self.friction is None:
            return usual or 0.0
        if usual is None:
            raise ValueError(
                f"friction has no effect on method={self.method!r}; it is for 'underdamped' and 'malt'"
            )
        return check.number(self.friction, "friction")

    def checked_preconditioner(self, moving: Array) -> Preconditioner | None:
        d = len(moving)
        if self.preconditioner is None:
            return None
        if np.ndim(self.preconditioner) != 1:
            matrix = check.covariances(self.preconditioner, d, "preconditioner")[0]
            return Preconditioner.of_covariance(matrix * np.outer(moving, moving))
        variances = check.floats(self.preconditioner, "preconditioner")
        if variances.shape != (d,) or not ((variances >= 0) & (variances < np.inf)).all():
            raise ValueError(f"preconditioner must be {d} finite variances, none negative, or a matrix")
        return Preconditioner.diagonal(np.sqrt(variances) * moving)


@dataclass(frozen=True)
class Schedule:
    """Each step's size and temperature. Either is one number if it is constant, and a tuned size is None."""

    n_steps: int
    step_sizes: Array | None
    temperatures: Array

    @classmethod
    def of(cls, options: Options, n_steps: int | None) -> "Schedule":
        step_sizes = None if options.is_tuned else _for_each_step(options.step_size, "step_size")
        temperatures = _for_each_step(options.temperature, "temperature")
        if step_sizes is not None and not step_sizes.all():
            raise ValueError("step_size must be above 0")
        if step_sizes is None and not temperatures[0]:
            raise ValueError("a step cannot be tuned at temperature 0; give a step_size")
        for name in ("step_size", "temperature"):
            value = getattr(options, name)
            if np.ndim(value):
                n_steps = len(value) if n_steps is None else n_steps
                if len(value) != n_steps:
                    raise ValueError(
                        f"{name} has {len(value):,} values, but needs one for each of {n_steps:,} steps"
                    )
        return cls(
            check.count(_USUAL_STEPS if n_steps is None else n_steps, "n_steps"), step_sizes, temperatures
        )

    def table(self) -> Array | None:
        """(n_steps, 2), or None if nothing changes. The step sizes must be known."""
        assert self.step_sizes is not None
        if len(self.step_sizes) == len(self.temperatures) == 1:
            return None
        return np.column_stack(np.broadcast_arrays(self.step_sizes, self.temperatures))

    def times(self, every: int) -> Array:
        """The sum of the step sizes up to every so-manyth step."""
        assert self.step_sizes is not None
        if len(self.step_sizes) == 1:
            return self.step_sizes * np.arange(every, self.n_steps + 1, every)
        return self.step_sizes.cumsum()[every - 1 :: every]


def _for_each_step(value: Data, name: str) -> Array:
    if not np.ndim(value):
        return np.array([check.number(value, name)])
    values = check.floats(value, name).copy()
    if values.ndim != 1 or not len(values):
        raise ValueError(
            f"{name} must be a number, or one for each step, not an array of shape {values.shape}"
        )
    check.require_finite(values, name)
    if values.min() < 0:
        raise ValueError(f"{name} is negative at step {np.argmax(values < 0) + 1}")
    return values


@dataclass(frozen=True)
class Resume:
    """What a finished run hands to the next. An option that changed with each step has its last value."""

    options: Options
    tuning: Tuning

    def suits(self, options: Options, changes: dict[str, Any]) -> bool:
        """Whether the tuning still holds."""
        own = self.options
        if "preconditioner" in changes or (options.method, options.likelihood) != (
            own.method,
            own.likelihood,
        ):
            return False
        if repr(options.bounds or None) != repr(own.bounds or None):
            return False
        if options.is_tuned:
            return own.is_tuned
        return np.ndim(options.step_size) == 0 and options.step_size == self.tuning.step_size

    def __reduce__(self) -> tuple[Any, ...]:
        """A run can always be pickled, though a likelihood that is a lambda cannot go with it."""
        options = self.options
        try:
            pickle.dumps(options.likelihood)
        except (pickle.PicklingError, AttributeError, TypeError):
            options = replace(options, likelihood=_lost_likelihood)
        return Resume, (options, self.tuning)


def _lost_likelihood(x: Array) -> Any:
    raise ValueError("this run's likelihood could not be pickled with it; pass likelihood= again")
