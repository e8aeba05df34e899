"""Three samplers from one start at one cost, and how far each is from exact draws."""

from typing import NamedTuple

import numpy as np
lazy from scipy.spatial import KDTree

import kdesample as ks
from kdesample._base.types import Array
from kdesample._explorer.tables import Split

BANDWIDTHS = [0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5, 0.7, 1]
CHAINS = 300
MOST_DROPPED = 6
STEPS = 20
EVALS_PER_STEP = 2  # Heun's method
BUDGET = STEPS * EVALS_PER_STEP
MMD_BANDWIDTH = 0.25
_NOTABLE = 0.05  # the share of its chains that must go astray for a lane to say so
_OFF_THE_DATA = 6  # bandwidths from the nearest row


class Lane(NamedTuple):
    """One sampler's states (chains, steps + 1, d), or None if they overflowed."""

    name: str
    path: Array | None
    n_evals: int = 0
    note: str = ""


def noise(model: ks.KDE) -> Array:
    return np.random.default_rng(0).standard_normal((CHAINS, model.n_features_in_))


def diffusion_lanes(model: ks.KDE, z: Array, eps: float) -> list[Lane]:
    lanes = []
    for name, sampler in (("Reverse SDE", ks.reverse_sde), ("Probability flow", ks.probability_flow)):
        run = sampler(model, z, solver="heun", n_steps=STEPS, save_every=1, eps=eps, rng=1)
        lanes.append(Lane(name, run.path, run.n_evals))
    return lanes


def langevin_lane(model: ks.KDE, rival: Lane, eps: float, step_size: float) -> Lane:
    """Unadjusted Langevin from the rival's start. Its first evaluation comes before its first step."""
    assert rival.path is not None
    start = rival.path[:, 0]
    try:
        run = ks.langevin(
            model, start, method="ula", step_size=step_size, n_steps=BUDGET - 1, save_every=1, eps=eps, rng=1
        )
    except FloatingPointError:
        return Lane("Langevin", None, note="Diverged: lower the step size")
    assert run.path is not None
    path = np.hstack([start[:, None], run.path[:, ::EVALS_PER_STEP]])
    return Lane("Langevin", path, run.n_evals, _trouble(model, path, eps, step_size))


def _trouble(model: ks.KDE, path: Array, eps: float, step_size: float) -> str:
    """Past twice a kernel's variance, each step overshoots by more than the last, until the floor ends it."""
    bandwidth = model.bandwidths_[0]
    was_pulled = model.pdf(path[:, 0]) > eps
    is_off = KDTree(model.mixture_.centres).query(path[:, -1])[0] > _OFF_THE_DATA * bandwidth
    if step_size > 2 * bandwidth**2 and (is_off & was_pulled).sum() > _NOTABLE * was_pulled.sum():
        return "Diverged: lower the step size"
    stranded = (model.pdf(path[:, -1]) < eps).mean()
    return f"{stranded:.0%} end under the floor" if stranded > _NOTABLE else ""


def exact_lane(model: ks.KDE) -> Lane:
    """What a perfect sampler would score with as many chains. They never move."""
    return Lane("Exact draws", model.sample(CHAINS, rng=7)[:, None])


def follow(model: ks.KDE, crowd: Lane, points: Array, eps: float, step_size: float) -> list[Array]:
    """The paths of some points under each sampler. `crowd` is a diffusion's lane from `noise(model)`."""
    assert crowd.path is not None
    # A diffusion starts at an affine function of its noise, which the crowd's starts reveal.
    inverse = np.linalg.lstsq(np.c_[crowd.path[:, 0], np.ones(CHAINS)], noise(model))[0]
    z = np.zeros((MOST_DROPPED, points.shape[1]))  # always as many, so a new point leaves the others' noise
    z[: len(points)] = np.c_[points, np.ones(len(points))] @ inverse
    diffusions = diffusion_lanes(model, z, eps)
    lanes = [langevin_lane(model, diffusions[0], eps, step_size), *diffusions]
    return [points[:, None] if lane.path is None else lane.path[: len(points)] for lane in lanes]


def measures(lane: Lane, step: int, exact: Array, data: Split) -> dict[str, float]:
    if lane.path is None:
        return {}
    points = lane.path.take(step, axis=1, mode="clip")
    return {
        "Wasserstein": ks.metrics.sliced_wasserstein(points, exact, n_directions=16),
        "MMD": ks.metrics.mmd(points, exact, bandwidth=MMD_BANDWIDTH),
        "Copying": ks.metrics.copying(points, data.train, data.held_out),
    }
