"""Ladders of bandwidths, from the distances between neighbours to beyond the data's spread."""

import math

import numpy as np

from kdesample._base.types import Array
from kdesample._calculus import batches
from kdesample._kernels.space import spaced, squared_distances


def ladder_of(lowest: float, farthest: float, d: int, refinement: int) -> Array:
    """In units of the data's spread. `farthest` is how far out the most distant row lies."""
    # In many dimensions a small change of bandwidth changes the density a lot.
    step = min(0.35, 0.8 / math.sqrt(d)) / refinement
    narrow = np.geomspace(lowest, 1, min(math.ceil(-math.log(lowest) / step), 30 * refinement) + 1)
    wide = np.geomspace(1, 2, 2 * refinement + 1)[1:]
    for_outliers = min(math.ceil(math.log(farthest / 8, 4)), 3) if farthest > 16 else 0
    return np.r_[narrow, wide, np.geomspace(4, farthest / 2, 1 + for_outliers)]


def lowest_rung(points: Array, d: int) -> float:
    """From a low quantile of the distance to a near neighbour; in few dimensions the nearest is too near."""
    n = points.shape[1]
    probes = points[:, spaced(n, 48)]
    rank = int(n ** (1 / (d + 1)) / 8)
    found = []
    for part in batches(probes.shape[1], n, "measuring"):
        squares = squared_distances(probes[:, part], points)
        squares[squares == 0] = np.inf
        found.append(np.partition(squares, rank, axis=1)[:, rank])
    near = math.sqrt(np.quantile(np.concatenate(found), 0.1, method="lower") / d)
    return float(np.clip(0.7 * near, 1e-9, 0.35))
