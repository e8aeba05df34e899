"""Escape times from a double well, against Kramers' law.

python examples/langevin/kramers.py
"""

import matplotlib.pyplot as plt
import numba
import numpy as np

import kdesample as ks

STEP_SIZE = 0.005
EVERY = 20
WELL_CURVATURE = 8
BARRIER_CURVATURE = 4


@numba.njit
def double_well(x):
    """Minus the potential, and the force. The wells are at -1 and 1, and the barrier's height is 1."""
    return -((x[0] ** 2 - 1) ** 2), (-4 * x[0] * (x[0] ** 2 - 1),)


def kramers(temperature):
    """The mean time to cross, for overdamped motion and a barrier that is high beside the temperature."""
    return 2 * np.pi / np.sqrt(WELL_CURVATURE * BARRIER_CURVATURE) * np.exp(1 / temperature)


def escape_time(temperature, chains=500):
    """The mean time from the left well to the right one's slope, from which few chains turn back."""
    times = np.full(chains, np.nan)
    options = {"method": "ula", "step_size": STEP_SIZE, "temperature": temperature, "save_every": EVERY}
    states = ks.langevin.states(double_well, np.full(chains, -1.0), n_steps=10**7, rng=0, **options)
    for count, x in enumerate(states, 1):
        times[np.isnan(times) & (x[:, 0] > 0.8)] = count * EVERY * STEP_SIZE
        if not np.isnan(times).any():
            break
    return times.mean()


temperatures = np.array([0.5, 0.4, 0.33, 0.28, 0.25])
measured = np.array([escape_time(temperature) for temperature in temperatures])
for temperature, time in zip(temperatures, measured, strict=True):
    print(f"temperature {temperature:.2f}: {time:5.1f}, against Kramers' {kramers(temperature):5.1f}")

ax = plt.subplots(layout="constrained")[1]
ax.semilogy(1 / temperatures, kramers(temperatures), label="Kramers' law")
ax.semilogy(1 / temperatures, measured, "o", label="Langevin")
ax.set(xlabel="barrier / temperature", ylabel="mean escape time")
ax.legend()
plt.show()
