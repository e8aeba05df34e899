"""Three samplers from one start at one cost, and how far each is from exact draws."""

from typing import NamedTuple

import numpy as np

import kdesample as ks
from kdesample._base.types import Array, Eps
from kdesample._explorer.tables import Split

CHAINS = 400
STEPS, EVALS_PER_STEP = 20, 2  # Heun's method
BUDGET = STEPS * EVALS_PER_STEP
MMD_BANDWIDTH = 0.25


class Lane(NamedTuple):
    """One sampler's states (chains, STEPS + 1, d), or None if it blew up."""

    name: str
    path: Array | None
    n_evals: int = 0


def diffusion_lanes(model: ks.KDE, eps: Eps) -> list[Lane]:
    z = np.random.default_rng(0).standard_normal((CHAINS, model.n_features_in_))
    runs = {
        name: sampler(model, z, solver="heun", n_steps=STEPS, save_every=1, eps=eps, rng=1)
        for name, sampler in (("Reverse SDE", ks.reverse_sde), ("Probability flow", ks.probability_flow))
    }
    return [Lane(name, run.path, run.n_evals) for name, run in runs.items()]


def langevin_lane(model: ks.KDE, rival: Lane, eps: Eps, step_size: float) -> Lane:
    """Unadjusted Langevin from the rival's start. Its first evaluation comes before its first step."""
    assert rival.path is not None
    start = rival.path[:, 0]
    try:
        run = ks.langevin(
            model, start, method="ula", step_size=step_size, n_steps=BUDGET - 1, save_every=1, eps=eps, rng=1
        )
    except FloatingPointError:
        return Lane("Langevin", None)
    assert run.path is not None
    return Lane("Langevin", np.hstack([start[:, None], run.path[:, ::EVALS_PER_STEP]]), run.n_evals)


def exact_lane(model: ks.KDE) -> Lane:
    """What a perfect sampler would score with as many chains."""
    return Lane("Exact draws", np.repeat(model.sample(CHAINS, rng=7)[:, None], STEPS + 1, axis=1))


def measures(lane: Lane, step: int, exact: Array, data: Split) -> dict[str, float]:
    if lane.path is None:
        return {}
    points = lane.path[:, step]
    return {
        "Wasserstein": ks.metrics.sliced_wasserstein(points, exact, n_directions=16),
        "MMD": ks.metrics.mmd(points, exact, bandwidth=MMD_BANDWIDTH),
        "Copying": ks.metrics.copying(points, data.train, data.held_out),
    }
