"""The options of a Langevin run: checking them, and carrying them on to the run that continues it."""

import enum
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Data, Eps
from kdesample._frames import Header, is_frame
from kdesample._samplers.mcmc.moves import MOVES, Move
from kdesample._samplers.mcmc.preconditioner import Preconditioner
from kdesample._samplers.mcmc.warmup import Tuning, leaps_for
from kdesample._samplers.target import Likelihood

_USUAL_STEPS = 1000


class _Unset(enum.Enum):
    UNSET = 0

    def __repr__(self) -> str:
        return "..."


UNSET: Any = _Unset.UNSET  # an option's usual value, or its value in the run that is being continued


@dataclass(frozen=True)
class LangevinOptions:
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

    def changed(self, changes: dict[str, Any]) -> LangevinOptions:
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

    def checked_preconditioner(self, header: Header, moving: Array) -> Preconditioner | None:
        """A labelled one is matched by name. A frame's rows are in the order of its own columns."""
        given = self.preconditioner
        if given is None:
            return None
        if np.ndim(given) == 1:
            variances = header.rows(given, "preconditioner").ravel()
            if variances.shape != moving.shape or variances.min() < 0:
                raise ValueError(
                    f"preconditioner must be {len(moving)} variances, none negative, or a matrix"
                )
            preconditioner = Preconditioner.diagonal(np.sqrt(variances) * moving)
        else:
            if header.names and is_frame(given):
                order = [list(given.columns).index(name) for name in header.names if name in given.columns]
                given = header.rows(given, "preconditioner")[order]
            matrix = check.covariances(given, len(moving), "preconditioner")[0]
            preconditioner = Preconditioner.of_covariance(matrix * np.outer(moving, moving))
        if not preconditioner.moving.any():
            raise ValueError("preconditioner must be above 0 in some column, or no chain could move")
        return preconditioner


@dataclass(frozen=True)
class StepSchedule:
    """Each step's size and temperature. Either is one number if it is constant, and a tuned size is None."""

    n_steps: int
    step_sizes: Array | None
    temperatures: Array

    @classmethod
    def of(cls, options: LangevinOptions, n_steps: int | None) -> StepSchedule:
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

    def untuned(self, move: type[Move], preconditioner: Preconditioner) -> Tuning:
        step_sizes = np.ones(1) if self.step_sizes is None else self.step_sizes
        return Tuning(float(step_sizes[0]), preconditioner, leaps_for(move, step_sizes.mean()))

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
        return np.array([check.number(value, name, positive=name == "step_size")])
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

    options: LangevinOptions
    tuning: Tuning

    def tuning_for(
        self, options: LangevinOptions, changes: dict[str, Any], schedule: StepSchedule
    ) -> Tuning | None:
        """What still holds of the tuning. A step of the caller's own keeps the preconditioner."""
        own = self.options
        if "preconditioner" in changes or options.method != own.method:
            return None
        if repr(options.bounds or None) != repr(own.bounds or None):
            return None
        if schedule.step_sizes is None:
            return self.tuning if own.is_tuned and options.likelihood == own.likelihood else None
        if (schedule.step_sizes == self.tuning.step_size).all():
            return self.tuning
        return schedule.untuned(options.move, self.tuning.preconditioner)

    def __deepcopy__(self, memo: dict[int, Any]) -> Resume:
        return self  # it never changes, and a copy must not lose the likelihood as a pickle may

    def __reduce__(self) -> tuple[Any, ...]:
        """A run can always be pickled, though a likelihood that is a lambda cannot go with it."""
        options = self.options
        try:
            pickle.dumps(options.likelihood)
        except pickle.PicklingError, AttributeError, TypeError:
            options = replace(options, likelihood=_lost_likelihood)
        return Resume, (options, self.tuning)


def _lost_likelihood(x: Array) -> Any:
    raise ValueError("this run's likelihood could not be pickled with it; pass likelihood= again")
