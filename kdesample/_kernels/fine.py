"""A grid for very many points in one dimension, where even a window of Gaussians for each is too slow.

Polynomial interpolation on a fine lattice stands between the points and the grid. Its transpose moves the
centres' weights onto the lattice, and the queries read the lattice's sums through it.
"""

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.grid import Grid, Lattice
from kdesample._kernels.jit import helper, kernel
from kdesample._kernels.simd import fma, lane_sum, load_line, store
from kdesample._kernels.threads import for_slices

_NODES = np.arange(8) - 3  # around a point that lies between 0 and 1
# Row k has each node's Lagrange polynomial's coefficient of the k-th highest power.
_LAGRANGE = np.linalg.inv(np.vander(_NODES))
# Interpolating a Gaussian errs by this times spacing**8, relatively, up to 8 bandwidths from its centre.
_ERROR = 1.2e4


def fine_spacing(lattice: Lattice) -> float:
    """In the grid's spacings. Each of the two interpolations takes a twentieth of the tolerance."""
    return (lattice.rtol / 20 / _ERROR) ** (1 / 8) / lattice.spacing


class FineGrid:
    """As `Grid`, for centres that are all within the lattice's reach of the box."""

    def __init__(self, lattice: Lattice, centres: Array, weights: Array, low: Array, high: Array) -> None:
        self.spacing = fine_spacing(lattice)
        margin = lattice.reach + 8 * self.spacing
        self.first = low[0] - margin
        nodes = self.first + self.spacing * np.arange((high[0] + margin - self.first) / self.spacing)[None]
        masses = np.zeros(nodes.shape[1])
        _spread(masses, self.first, self.spacing, centres[0], weights, _LAGRANGE)
        self.sums = Grid(lattice, nodes, masses, nodes[:, 0], nodes[:, -1])(nodes, gradient=True).T.copy()

    def __call__(self, queries: Array, gradient: bool) -> Array:
        out = np.empty((queries.shape[1], 1 + gradient))

        def read(part: slice) -> None:
            _read(self.sums, self.first, self.spacing, queries[0, part], _LAGRANGE, out[part])

        for_slices(read, len(out), 4)
        return out


@helper
def _shares(place: float, lagrange: Array) -> tuple[int, Array]:
    """The first of the eight nodes around a place on the lattice, and each one's share in it."""
    node = int(place)
    shares = load_line(lagrange, (0, 0))
    for power in range(1, 8):
        shares = fma(shares, place - node, load_line(lagrange, (power, 0)))
    return node - 3, shares


@kernel
def _spread(
    masses: Array, first: float, spacing: float, points: Array, weights: Array, lagrange: Array
) -> None:
    density = 1 / spacing
    for i in range(len(points)):
        node, shares = _shares((points[i] - first) * density, lagrange)
        store(masses, (node,), fma(shares, weights[i], load_line(masses, (node,))))


@kernel
def _read(sums: Array, first: float, spacing: float, points: Array, lagrange: Array, out: Array) -> None:
    density = 1 / spacing
    for i in range(len(points)):
        node, shares = _shares((points[i] - first) * density, lagrange)
        out[i, 0] = lane_sum(shares * load_line(sums, (0, node)))
        if out.shape[1] > 1:
            out[i, 1] = lane_sum(shares * load_line(sums, (1, node)))
