"""Langevin under noise, then denoising."""

from collections.abc import Generator
from dataclasses import replace
from typing import Any

from kdesample._base import checks as check
from kdesample._base.types import Data
from kdesample._samplers.mcmc.langevin import langevin
from kdesample._samplers.mcmc.moves import MOVES
from kdesample._samplers.run import Job, Run, Sampler, Stretch
from kdesample._samplers.target import as_target


@Sampler
def walk_jump(target: Any, x0: Data | Run, *, sigma: float, **options: Any) -> Job:
    """Walk by Langevin on the target under noise `sigma`, where modes are joined, and jump back by denoising.

    A jump lands on a posterior mean, so the samples are less spread than the target's draws.

    Parameters
    ----------
    target
        A fitted model, a `Mixture`, or a function `denoiser(x, sigma)`.
    x0 : array (chains, d), or Run
    sigma : float
        In data units.
    **options
        As for `langevin`. A denoiser has no density, so it gets "underdamped" steps of `sigma / 2`.

    Returns
    -------
    Run
    """
    sigma = check.number(sigma, "sigma", positive=True)
    target = as_target(target, denoising=True)
    if target.mixture is None:
        method = options.setdefault("method", "underdamped")
        unadjusted = [name for name, move in MOVES.items() if not move.adjusted]
        check.choice(method, "with a denoiser, method", unadjusted)
        if options.get("step_size", "auto") == "auto":
            options["step_size"] = sigma / 2 if MOVES[method].inertial else sigma**2 / 20
        options.setdefault("friction", 1 / sigma)
    walk = langevin.job(target.noised(sigma), x0, **options)

    def stretches() -> Generator[Stretch, None, Run]:
        while True:
            try:
                share, saved = next(walk.stretches)
            except StopIteration as end:
                run = end.value
                return replace(run, samples=target.denoise(run.samples, sigma), n_evals=run.n_evals + 1)
            # One state at a time, so that results do not depend on how the run was cut into stretches.
            for draw in range(saved.shape[1]):
                saved[:, draw] = target.denoise(saved[:, draw], sigma)
            yield Stretch(share, saved)

    return Job(walk.path_shape, stretches())
