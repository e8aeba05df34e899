"""Weighted Sobol points in place of the kernels' noise, to integrate what has no closed form."""

import numpy as np
lazy from scipy.special import ndtri
lazy from scipy.stats import qmc

from kdesample._base.types import Array
from kdesample._kernels.space import is_diagonal, whitening_of

_NODES = 2**17  # at least, for a mixture of weight one
_MOST_NUMBERS = 2**23  # in many columns there are fewer nodes, so that memory stays small

type Blocks = tuple[Array, Array, Array]  # points, their log weights, and the bounds of their blocks


def sobol_normals(n: int, d: int, seed: int) -> Array:
    """Quasi-random standard normal rows."""
    points = qmc.Sobol(d, bits=40, rng=seed).random_base2(max(n - 1, 0).bit_length())[:n]
    return ndtri(points + 2.0**-41)


def spread(points: Array, log_weights: Array, bounds: Array, factors: Array) -> Blocks:
    """Replace each centre by nodes `centre + factor @ z`, where `factors` is (blocks, d, rank).

    The centres take consecutive runs of one Sobol sequence. A run whose length is a power of two, and which
    starts at a multiple of that, is itself evenly spread. So lengths are rounded up, and sorted.
    """
    budget = min(_NODES, _MOST_NUMBERS / points.shape[1])
    counts = 2 ** np.ceil(np.log2(np.maximum(budget * np.exp(log_weights), 1))).astype(np.int64)
    longest_first = np.argsort(-counts, kind="stable")
    run_starts = np.empty_like(counts)
    run_starts[longest_first] = counts[longest_first].cumsum() - counts[longest_first]
    edges = np.r_[0, counts.cumsum()]
    places = np.arange(edges[-1]) + np.repeat(run_starts - edges[:-1], counts)
    z = sobol_normals(len(places), factors.shape[2], 0)[places]
    nodes = np.repeat(points, counts, axis=0)
    for start, stop, factor in zip(edges[bounds[:-1]], edges[bounds[1:]], factors, strict=True):
        nodes[start:stop] += z[start:stop] @ factor.T
    return nodes, np.repeat(log_weights - np.log(counts), counts), edges[bounds]


def uncorrelated(
    points: Array, log_weights: Array, bounds: Array, covariances: Array
) -> tuple[Array, Array, Array, Array]:
    """Nearly the same mixture with diagonal kernels, whose variances (blocks, d) come last.

    A kernel is the sum of the most independent noise that fits inside it, and a rest of lower rank. Only the
    rest goes to the nodes, so what they integrate is smooth.
    """
    if is_diagonal(covariances):
        return points, log_weights, bounds, covariances.diagonal(0, 1, 2)
    # In units of each column's deviation given all the others. A constant column's unit is 0.
    precisions = np.square(whitening_of(covariances)[0]).sum(axis=1)
    inverses = np.sqrt(precisions)
    units = np.divide(1, inverses, out=np.zeros_like(inverses), where=inverses > 0)
    scaled = covariances * inverses[:, :, None] * inverses[:, None, :]
    np.einsum("bii->bi", scaled)[units == 0] = 1
    variances, axes = np.linalg.eigh(scaled)
    least = np.maximum(variances[:, :1], 0)
    factors = units[:, :, None] * axes * np.sqrt(np.maximum(variances - least, 0))[:, None, :]
    widest_first = factors[:, :, :0:-1]  # Sobol's first coordinates are its most even
    return *spread(points, log_weights, bounds, widest_first), least * units**2
