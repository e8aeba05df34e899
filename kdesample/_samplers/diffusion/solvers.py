"""One step of the probability-flow equation `dx/dt = velocity(x, t)`, from `start` to `stop`."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from kdesample._base.types import Array
from kdesample._samplers.diffusion.schedules import Scaling


class Flow(Protocol):
    scaling: Scaling

    def velocity(self, x: Array, t: float) -> Array: ...


type Solver = Callable[[Flow, Array, float, float], Array]


def euler(flow: Flow, x: Array, start: float, stop: float) -> Array:
    """DDIM: hold the estimates of the signal and the noise fixed. On a straight path that is Euler's step."""
    alpha, sigma, d_alpha, d_sigma = flow.scaling.coefficients(start)
    velocity = flow.velocity(x, start)
    determinant = alpha * d_sigma - sigma * d_alpha
    signal = (d_sigma * x - sigma * velocity) / determinant
    noise = (alpha * velocity - d_alpha * x) / determinant
    alpha, sigma = flow.scaling.coefficients(stop)[:2]
    return alpha * signal + sigma * noise


def heun(flow: Flow, x: Array, start: float, stop: float) -> Array:
    return _trapezoid(flow, x, flow.velocity(x, start), start, stop)


def _trapezoid(flow: Flow, x: Array, velocity: Array, start: float, stop: float) -> Array:
    h = stop - start
    return x + h / 2 * (velocity + flow.velocity(x + h * velocity, stop))


def rk4(flow: Flow, x: Array, start: float, stop: float) -> Array:
    h = stop - start
    middle = (start + stop) / 2
    first = flow.velocity(x, start)
    second = flow.velocity(x + h / 2 * first, middle)
    third = flow.velocity(x + h / 2 * second, middle)
    fourth = flow.velocity(x + h * third, stop)
    return x + h / 6 * (first + 2 * (second + third) + fourth)


def multistep() -> Solver:
    """Adams-Bashforth of third order: integrate the parabola through the last three velocities."""
    times: list[float] = []
    velocities: list[Array] = []

    def step(flow: Flow, x: Array, start: float, stop: float) -> Array:
        times[:] = [*times[-2:], start]
        velocities[:] = [*velocities[-2:], flow.velocity(x, start)]
        if len(times) == 1:
            return _trapezoid(flow, x, velocities[0], start, stop)
        nodes = (np.array(times) - start) / (stop - start)
        powers = np.arange(len(times))
        weights = np.linalg.solve(nodes ** powers[:, None], 1 / (powers + 1))
        return x + (stop - start) * sum(
            weight * past for weight, past in zip(weights, velocities, strict=True)
        )

    return step


# Each solver's maker, and its default number of steps for each e-fold of noise.
SOLVERS: dict[str, tuple[Callable[[], Solver], float]] = {
    "euler": (lambda: euler, 60),
    "heun": (lambda: heun, 12),
    "rk4": (lambda: rk4, 2.7),
    "multistep": (multistep, 14),
}
