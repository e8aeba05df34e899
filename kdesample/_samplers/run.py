"""What every sampler returns, and how one is run to its end or read a state at a time."""

import functools
import inspect
import os
import warnings
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy import arviz

from kdesample._base import checks as check
from kdesample._base.progress import progress
from kdesample._base.types import Array
from kdesample._samplers.mcmc.preconditioner import Preconditioner

_MOST_UNDER_FLOOR = 1e-3  # the share of a run's points; the paper's floor has a few true draws under it
_PACKAGE = str(Path(__file__).parents[1]) + os.sep


class ConvergenceWarning(UserWarning):
    """A sampler's result may be wrong. The message says why, and what to change."""


@dataclass(frozen=True, eq=False)
class Run:
    """The result of any sampler.

    Attributes
    ----------
    samples : array (chains, d)
        Where the chains ended.
    path : array (chains, draws, d) or None
        Every `save_every`-th state, if that was given.
    converged : bool
        Whether it shows no fault: any Markov chains have mixed, and the points are over the floor.
    rhat, ess : array (d,) or None
        For Markov chains: each column's split R-hat and effective sample size, over all the `n_steps`,
        whether they were saved or not.
    n_evals : int
        Score evaluations per chain, warm-up included.
    acceptance : float or None
        The share of proposals that were accepted, if any were tested.
    under_floor : float
        The share of chains that ended where the density is under the floor, so that the score was damped.
    levels : array or None
        For a sampler that lowers the noise: the noise-to-signal ratio of each state of `path`.
    times : array or None
        For Markov chains: the time of each state of `path`, which is the sum of the step sizes since tuning.
    velocities : array (chains, d) or None
        For "underdamped": those at the end. They are of unit mass, so whitened by any preconditioner.
    step_size : float or None
        For Markov chains: the last one.
    log_evidence : float or None
        For `smc`: the log of the likelihood's mean under the prior.
    names : tuple or None
        The columns' names, if the model or the start had any.
    """

    samples: Array
    n_evals: int
    under_floor: float
    acceptance: float | None = None
    path: Array | None = None
    levels: Array | None = None
    times: Array | None = None
    velocities: Array | None = None
    step_size: float | None = None
    rhat: Array | None = None
    ess: Array | None = None
    log_evidence: float | None = None
    names: tuple[Any, ...] | None = None
    # The rest is for the samplers themselves.
    mixed: bool = True
    warning: str | None = None  # what to tell the user about chains that have not mixed
    factor: Preconditioner | None = None
    resume: Any = None  # what the same sampler needs to carry on from here

    @property
    def converged(self) -> bool:
        return self.mixed and self.under_floor <= _MOST_UNDER_FLOOR

    @property
    def preconditioner(self) -> Array | None:
        """For Markov chains: the matrix (d, d) that they used, after tuning."""
        return None if self.factor is None else self.factor.matrix()

    def __repr__(self) -> str:
        chains, d = self.samples.shape
        facts = [f"{chains} chains in {d} dimensions", f"{self.n_evals} score evaluations each"]
        if self.path is not None:
            facts.append(f"{self.path.shape[1]} saved states")
        if self.acceptance is not None:
            facts.append(f"acceptance {self.acceptance:.2f}")
        if self.step_size is not None:
            facts.append(f"step_size {self.step_size:.3g}")
        if self.log_evidence is not None:
            facts.append(f"log_evidence {self.log_evidence:.2f}")
        if self.under_floor:
            facts.append(f"{self.under_floor:.1%} under the floor")
        verdict = ["converged" if self.converged else "not converged"]
        if self.rhat is not None and self.ess is not None:
            verdict += [f"highest rhat {self.rhat.max():.3f}", f"lowest ess {self.ess.min():,.0f}"]
        return f"<Run: {', '.join(facts)}; {', '.join(verdict)}>"

    def to_arviz(self) -> Any:
        """The path as ArviZ's posterior, with a variable for each column.

        A name that ArviZ reserves, `chain` or `draw`, or that is already taken, gets underscores at its end.
        """
        if self.path is None or self.times is None:
            raise ValueError(
                "ArviZ needs the path of a Markov chain: run langevin or walk_jump with save_every"
            )
        names = [str(name) for name in self.names or [f"x{k}" for k in range(self.path.shape[2])]]
        posterior: dict[str, Array] = {}
        for k, name in enumerate(names):
            while name in ("chain", "draw") or name in posterior or (name != names[k] and name in names):
                name += "_"
            posterior[name] = self.path[:, :, k]
        # Its check would warn of chains that outnumber their draws.
        return arviz.from_dict({"posterior": posterior}, check_conventions=False)


class Stretch(NamedTuple):
    """Some steps of a run: their share of all its work, and the states saved in them (chains, draws, d)."""

    share: float
    saved: Array


class Job(NamedTuple):
    """A run whose arguments have been checked, but which has not started."""

    path_shape: tuple[int, int, int] | None
    stretches: Generator[Stretch, None, Run]


def finish(job: Job, outer_tick: Callable[[float], None] | None = None) -> Run:
    """Run to the end, under a progress bar of its own or as part of the caller's."""
    path = None
    filled = 0
    if job.path_shape:
        check.require_memory(np.prod(job.path_shape, dtype=float), "the saved path", "raise save_every")
        path = np.empty(job.path_shape)
    stretches = _with_warnings(job.stretches)
    with progress(1, "sampling") as tick:
        while True:
            try:
                share, saved = next(stretches)
            except StopIteration as end:
                return end.value if path is None else replace(end.value, path=path)
            (outer_tick or tick)(share)
            if path is not None:
                path[:, filled : filled + saved.shape[1]] = saved
                filled += saved.shape[1]


def _with_warnings(stretches: Generator[Stretch, None, Run]) -> Generator[Stretch, None, Run]:
    run = yield from stretches
    if run.under_floor > _MOST_UNDER_FLOOR:
        _warn(
            f"{run.under_floor:.1%} of the points ended where the density is under the floor, which fades "
            "the score out. A numeric eps is a density in the data's own units: lower it, or use eps='auto'."
        )
    elif run.warning:
        _warn(run.warning)
    return run


def _warn(message: str) -> None:
    """Point the warning at the caller's own line, however deep in the package this is."""
    level = 1
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        level += 1
        frame = frame.f_back
    warnings.warn(message, ConvergenceWarning, stacklevel=level)


class Sampler[**Arguments]:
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
        stretches = _with_warnings(self.job(*args, **kwargs).stretches)
        return (state.copy() for _, saved in stretches for state in saved.swapaxes(0, 1))

    def __reduce__(self) -> str:
        return self.job.__name__
