"""Langevin under noise, then denoising."""

from collections.abc import Generator
from dataclasses import replace
from typing import Any, NamedTuple

from kdesample._base import checks as check
from kdesample._base.types import Data
from kdesample._floor import Floor
from kdesample._samplers.mcmc.langevin import langevin
from kdesample._samplers.mcmc.moves import MOVES
from kdesample._samplers.mcmc.options import Resume
from kdesample._samplers.run import Job, Run, Sampler, Stretch
from kdesample._samplers.target import as_target


class Walk(NamedTuple):
    """What a finished run hands to the next."""

    sigma: float
    run: Run  # before the jump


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
        As for `langevin`, apart from `bounds`; a `likelihood` weighs the noisy points, before the jump.
        A denoiser has no density, so it gets "underdamped" steps of `sigma / 2`.

    Returns
    -------
    Run
    """
    sigma = check.number(sigma, "sigma", positive=True)
    target = as_target(target, denoising=True)
    if "bounds" in options:
        raise ValueError(
            "walk_jump takes no bounds, as its chains move where the noise has spread the target"
        )
    if isinstance(x0, Run):
        # A walk goes on from where it was before its jump. Any other run is only a start.
        is_same = isinstance(x0.resume, Walk) and x0.resume.sigma == sigma
        x0 = x0.resume.run if is_same else replace(x0, resume=None)
    if target.unfolded is None:
        options = _for_denoiser(options, x0.resume if isinstance(x0, Run) else None, sigma)
    walk = langevin.job(target.noised(sigma), x0, **options)

    def stretches() -> Generator[Stretch, None, Run]:
        while True:
            try:
                share, saved = next(walk.stretches)
            except StopIteration as end:
                run = end.value
                samples = target.denoise(run.samples, sigma)
                return replace(run, samples=samples, n_evals=run.n_evals + 1, resume=Walk(sigma, run))
            # One state at a time, so that results do not depend on how the run was cut into stretches.
            for draw in range(saved.shape[1]):
                saved[:, draw] = target.denoise(saved[:, draw], sigma)
            yield Stretch(share, saved)

    return Job(walk.path_shape, stretches())


def _for_denoiser(options: dict[str, Any], resume: Resume | None, sigma: float) -> dict[str, Any]:
    """With no density there is no accept test, no tuning and no floor."""
    if Floor.of(options.get("eps", "auto")).needs_density:
        raise ValueError("eps is a floor on the density, and a denoiser has none")
    method = options.get("method", resume.options.method if resume else "underdamped")
    check.choice(
        method, "with a denoiser, method", [name for name, move in MOVES.items() if not move.adjusted]
    )
    if isinstance(options.get("step_size"), str) and check.is_auto(options["step_size"], "step_size"):
        options = {name: value for name, value in options.items() if name != "step_size"}
    if resume and resume.options.method == method:
        return options
    if MOVES[method].inertial:
        return {"method": method, "step_size": sigma / 2, "friction": 1 / sigma} | options
    return {"method": method, "step_size": sigma**2 / 20} | options
