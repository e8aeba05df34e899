"""Small data sets to try things on: five shapes in the plane, and the Palmer penguins.

The shapes are arrays (n, 2) of about unit scale, with their rows in random order.
"""

import math
from pathlib import Path

import numpy as np

from kdesample._base import checks as check
from kdesample._base.types import Array, Seed
from kdesample._mixture import Mixture

__all__ = [
    "PENGUIN_COLUMNS",
    "checkerboard",
    "moons",
    "penguins",
    "penguins_path",
    "ring",
    "spiral",
    "unequal_modes",
]

#: The names of the columns of `penguins`.
PENGUIN_COLUMNS = ("bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g")


def _uniform(n: int, rng: Seed) -> tuple[Array, np.random.Generator]:
    """Where each point lies along its shape, from 0 to 1, and the generator to go on with."""
    generator = np.random.default_rng(rng)
    return generator.random(check.sample_size(n, 2)), generator


def _blurred(curve: Array, noise: float, generator: np.random.Generator) -> Array:
    """Points of the complex plane as rows, plus Gaussian noise."""
    return generator.normal(np.column_stack([curve.real, curve.imag]), check.number(noise, "noise"))


def moons(n: int = 1000, *, noise: float = 0.08, rng: Seed = None) -> Array:
    """Two interlocking half circles of radius 1, blurred by a standard deviation of `noise`.

    Examples
    --------
    >>> moons(500, rng=0).shape
    (500, 2)
    """
    along, generator = _uniform(n, rng)
    shift = np.where(along < 0.5, -1, 1) * (0.5 + 0.25j)
    return _blurred(np.exp(1j * math.tau * along) + shift, noise, generator)


def spiral(n: int = 1000, *, noise: float = 0.06, rng: Seed = None) -> Array:
    """A spiral of two turns, from radius 0.4 out to 2, blurred by a standard deviation of `noise`."""
    along, generator = _uniform(n, rng)
    radius = np.sqrt(0.4**2 + (2**2 - 0.4**2) * along)  # the root spreads points evenly along the curve
    return _blurred(radius * np.exp(1j * math.tau * radius / 0.8), noise, generator)


def ring(n: int = 1000, *, noise: float = 0.08, rng: Seed = None) -> Array:
    """The unit circle, blurred by a standard deviation of `noise`."""
    along, generator = _uniform(n, rng)
    return _blurred(np.exp(1j * math.tau * along), noise, generator)


def checkerboard(n: int = 1000, *, rng: Seed = None) -> Array:
    """Uniform on the eight dark squares of a 4 by 4 board that runs from -2 to 2."""
    along, generator = _uniform(n, rng)
    x = 4 * along
    y = 2 * generator.integers(2, size=n) + np.floor(x) % 2 + generator.random(n)
    return np.column_stack([x, y]) - 2


def unequal_modes(n: int = 1000, *, rng: Seed = None) -> Array:
    """Three round modes on a diagonal, of weights 60%, 10% and 30%. Langevin overfills the middle one."""
    return Mixture([[-2.0, -2.0], [0.0, 0.0], [2.0, 2.0]], 0.3**2, [0.6, 0.1, 0.3]).sample(n, rng=rng)


def penguins() -> Array:
    """Four measurements, named in `PENGUIN_COLUMNS`, of the 342 Palmer penguins that have them all.

    The data is by Horst, Hill and Gorman, from the Palmer Station LTER, under CC0.

    Examples
    --------
    >>> penguins()[0].tolist()
    [39.1, 18.7, 181.0, 3750.0]
    """
    rows = np.genfromtxt(penguins_path(), delimiter=",", skip_header=1, usecols=(2, 3, 4, 5))
    return rows[~np.isnan(rows).any(axis=1)]


def penguins_path() -> Path:
    """The CSV file behind `penguins`: 344 rows with gaps, and species, island, sex and year as well."""
    return Path(__file__).parent / "data" / "penguins.csv"
