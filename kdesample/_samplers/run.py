"""What every sampler returns, and how one is run to its end or read a state at a time."""

import functools
import inspect
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, ParamSpec

import numpy as np

from kdesample._base import checks as check
from kdesample._base.progress import progress
from kdesample._base.types import Array

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True, eq=False)
class Run:
    """The result of any sampler.

    Attributes
    ----------
    samples : array (chains, d)
        Where the chains ended.
    path : array (chains, draws, d) or None
        Every `save_every`-th state, if that was given.
    n_evals : int
        Score evaluations per chain, warm-up included.
    acceptance : float or None
        The share of MALA proposals that were accepted, if there were any.
    under_floor : float
        The share of chains that ended where the density is under the floor, so that the score was damped.
    levels : array or None
        For a sampler that lowers the noise: the noise-to-signal ratio of each state of `path`.
    step_size, preconditioner
        For a Langevin sampler: what it used, after tuning.
    """

    samples: Array
    n_evals: int
    under_floor: float
    acceptance: float | None = None
    path: Array | None = None
    levels: Array | None = None
    step_size: float | None = None
    preconditioner: Array | None = None
    names: tuple[Any, ...] | None = None
    resume: Any = field(default=None, repr=False)  # what else `langevin` needs to carry on from here

    def __repr__(self) -> str:
        chains, d = self.samples.shape
        facts = [f"{chains} chains in {d} dimensions", f"{self.n_evals} score evaluations each"]
        if self.path is not None:
            facts.append(f"{self.path.shape[1]} saved states")
        if self.acceptance is not None:
            facts.append(f"acceptance {self.acceptance:.2f}")
        if self.step_size is not None:
            facts.append(f"step_size {self.step_size:.3g}")
        return f"<Run: {', '.join(facts)}, {self.under_floor:.1%} under the floor>"

    def to_arviz(self) -> Any:
        """The path as ArviZ's posterior, a variable for each column, for `arviz.ess` and `arviz.rhat`."""
        if self.path is None or self.levels is not None:
            raise ValueError(
                "ArviZ needs the path of a Markov chain: run langevin or walk_jump with save_every"
            )
        import arviz

        names = self.names or [f"x{k}" for k in range(self.path.shape[2])]
        posterior = {str(name): self.path[:, :, k] for k, name in enumerate(names)}
        return arviz.from_dict(posterior if arviz.__version__.startswith("0.") else {"posterior": posterior})


class Stretch(NamedTuple):
    """Some steps of a run: their share of all its work, and the states saved in them (chains, draws, d)."""

    share: float
    saved: Array


class Job(NamedTuple):
    """A run whose arguments have been checked, but which has not started."""

    path_shape: tuple[int, int, int] | None
    stretches: Generator[Stretch, None, Run]


def finish(job: Job) -> Run:
    path = None
    filled = 0
    if job.path_shape:
        check.require_memory(np.prod(job.path_shape, dtype=float), "the saved path", "raise save_every")
        path = np.empty(job.path_shape)
    with progress(1, "sampling") as tick:
        while True:
            try:
                share, saved = next(job.stretches)
            except StopIteration as end:
                return replace(end.value, path=path)
            tick(share)
            if path is not None:
                path[:, filled : filled + saved.shape[1]] = saved
                filled += saved.shape[1]


class Sampler(Generic[Arguments]):
    """Call it for a `Run`, or call its `states` with the same arguments for one state at a time."""

    def __init__(self, job: Callable[Arguments, Job]) -> None:
        self.job = job
        functools.update_wrapper(self, job)
        self.__signature__ = inspect.signature(job).replace(return_annotation=Run)

    def __call__(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Run:
        return finish(self.job(*args, **kwargs))

    def states(self, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Iterator[Array]:
        """Yield the states (chains, d) that the path would hold, without keeping them.

        `save_every` is 1 by default.
        """
        kwargs.setdefault("save_every", 1)
        stretches = self.job(*args, **kwargs).stretches
        return (state.copy() for _, saved in stretches for state in saved.swapaxes(0, 1))

    def __reduce__(self) -> str:
        return self.job.__name__
