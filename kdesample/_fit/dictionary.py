"""Dictionaries: the candidate KDEs that aggregation chooses among."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from kdesample._calculus import batches
from kdesample._fit.clusters import Clusters, cluster_labels
from kdesample._fit.rows import Rows
from kdesample._kernels.space import spaced, squared_distances, whitened, whitening_of
from kdesample._mixture import Mixture, moments
from kdesample._types import Array

CLUSTER_COUNTS = (1, 2, 3, 5, 8, 16)
LOCAL_BANDWIDTHS = (1 / 64, 1 / 32, 1 / 16, 1 / 8, 0.18, 0.25, 0.35, 0.5, 0.65, 0.8, 0.9, 1, 1.4, 2, 4, 32)


class OneShape:
    """The plain KDEs of some rows, which share their centres."""

    def __init__(self, values: Array, weights: Array, index: Array, shape: Array) -> None:
        bounds, self.index = np.array([0, len(values)]), index
        shares = weights / weights.sum()
        self.unit = Mixture.of(values, np.log(shares, out=shares), bounds, shape[None], np.float64, 0)

    def member(self, bandwidth: float, dtype: Any, rtol: float) -> Mixture:
        mixture = self.unit.with_covariances(bandwidth**2 * self.unit.covariances)
        mixture.dtype, mixture.rtol = dtype, rtol
        return mixture

    def owners(self, bandwidth: float) -> Array:
        return self.index

    def thinned(self) -> "OneShape":
        """Few enough rows that a member with next to no weight costs a large model next to nothing."""
        some, unit = spaced(len(self.index), 20_000), self.unit
        return OneShape(
            unit.centres[some].copy(), unit.weights[some], self.index[some], unit.covariances[0].copy()
        )


class Members(Sequence):
    """A dictionary fitted to some rows: every bandwidth with every shape. Each is built when it is read."""

    def __init__(self, shapes: Sequence[Any], bandwidths: Array) -> None:
        self.shapes, self.bandwidths = shapes, bandwidths

    def __len__(self) -> int:
        return len(self.shapes) * len(self.bandwidths)

    def locate(self, member: int) -> tuple[Any, float]:
        shape, rung = divmod(member, len(self.bandwidths))
        return self.shapes[shape], float(self.bandwidths[rung])

    def __getitem__(self, member: Any) -> Any:
        shape, bandwidth = self.locate(member)
        return shape.member(bandwidth, np.dtype(np.float32), 1e-3)  # precise enough to be weighed


@dataclass(frozen=True)
class Dictionary:
    """A recipe for members, which can be followed on any fold."""

    family: str
    bandwidths: Array
    shapes: Callable[[Rows, np.random.Generator], Sequence[Any]]
    spread: float | None = None  # the bandwidth that is as wide as the data; None if the user chose the rungs
    widest: float = 4.01  # in units of that; wider rungs are for safety alone

    def fit(self, rows: Rows, rng: np.random.Generator) -> Members:
        return Members(self.shapes(rows, rng), self.bandwidths)

    def points(self, rows: Rows, rng: np.random.Generator) -> Array:
        """Held-out rows, as the members are to be asked about them."""
        return rows.dequantized(rng)

    def eligible(self, n: int) -> Array:
        """Which rungs aggregation may give weight to. One stray row would buy the widest too much."""
        if self.spread is None:
            return np.ones(len(self.bandwidths), bool)
        return self.bandwidths <= self.spread * (self.widest if n >= 10 else 1.5)

    def with_safety(self, weights: Array, n: float) -> Array:
        """Give about 1/n to three rungs above those in use, for a new row that is unlike any seen.

        Past the data's spread the weight falls steeply, so that wild draws stay very rare.
        """
        if self.spread is None:
            return weights
        table, rungs = weights.reshape(-1, len(self.bandwidths)), self.bandwidths / self.spread
        # A clustered member of bandwidth one or more has few components, so it is nearly free to evaluate.
        start = rungs[np.argmax(table.sum(axis=0).cumsum() > 0.9)]
        start = max(start, 1) if self.family in ("local", "shrunk") else start
        goals = np.r_[np.geomspace(min(start, 2), 4, 4)[1:], rungs[rungs > 4]]
        chosen = np.abs(np.log(rungs[:, None] / goals)).argmin(axis=0)
        floor = np.zeros(len(rungs))
        floor[chosen] = np.minimum(1, 4 / rungs[chosen] ** 4) / max(n, 30) / len(table) ** 0.5
        table = np.maximum(table, floor)
        return table.ravel() / table.sum()


def dictionary_of(family: str, shape: Array | None = None, bandwidths: Array | None = None) -> Dictionary:
    """The family's members. Unless `shape` is given, it is estimated robustly on each fold."""

    def shapes(rows: Rows, rng: np.random.Generator) -> Sequence[Any]:
        if family in ("local", "shrunk"):
            counts = CLUSTER_COUNTS if family == "local" else (1,)
            return [
                Clusters(rows, cluster_labels(rows, count, rng), soften=family == "local") for count in counts
            ]
        matrix = Clusters(rows, rows.islands).pooled() if shape is None else shape
        return [OneShape(rows.values, rows.weights, rows.index, _restricted(matrix, family))]

    if bandwidths is None:
        return Dictionary(family, np.array(LOCAL_BANDWIDTHS), shapes, spread=1.0)
    return Dictionary(family, bandwidths, shapes)


def _restricted(matrix: Array, family: str) -> Array:
    return np.diag(matrix.diagonal()) if family == "diag" else matrix


def classical_shape(values: Array, weights: Array, family: str) -> Array:
    """The sample covariance, as SciPy weights it, made invertible if it is not."""
    covariance = _restricted(moments(values, weights)[1], family)
    spare = 1 - np.einsum("i,i", weights, weights)
    if not covariance.any() or spare < 1e-15:
        what = "there is only 1 sample" if spare < 1e-15 else "all rows are equal"
        raise ValueError(
            f"{what}, so the data gives the kernel no shape; pass a number alone, as in KDE(0.3)"
        )
    covariance /= spare
    deviations = np.sqrt(covariance.diagonal())
    live = deviations > 0
    if np.linalg.eigvalsh((covariance[live][:, live] / deviations[live]).T / deviations[live])[0] < 1e-12:
        covariance += np.diag(1e-9 * deviations**2)
    return covariance


def with_ladder(dictionary: Dictionary, rows: Rows, shape: Array | None, refinement: int = 1) -> Dictionary:
    """Give a dictionary bandwidths from the distances between neighbours to beyond the data's spread."""
    islands, unit = Clusters(rows, rows.islands), 1.0
    d = int(np.count_nonzero(rows.steps))
    matrix = _restricted(islands.pooled(), dictionary.family) if shape is None else shape
    whitening = whitening_of(matrix[None])[0][0]
    points = whitened(rows.values, islands.means[np.argmax(islands.shares)], whitening)
    if shape is not None:
        unit = math.sqrt(np.trace(whitening @ islands.pooled() @ whitening.T) / d)
    farthest = max(np.abs(points).max() / unit, 1)
    if dictionary.family == "shrunk" and len(islands.means) > 1:
        points = islands.residuals()
    lowest = _lowest_rung(points / unit, d)
    # In many dimensions a small change of bandwidth changes the density a lot.
    step = min(0.35, 0.8 / math.sqrt(d)) / refinement
    narrow = np.geomspace(lowest, 1, min(math.ceil(-math.log(lowest) / step), 30 * refinement) + 1)
    wide = np.geomspace(1, 2, 2 * refinement + 1)[1:]
    beyond = np.geomspace(4, farthest / 2, 1 + min(math.ceil(math.log(farthest / 8, 4)), 3) * (farthest > 16))
    return replace(dictionary, bandwidths=unit * np.r_[narrow, wide, beyond], spread=unit)


def without_spikes(dictionary: Dictionary, rows: Rows) -> Dictionary:
    """Drop the fixed rungs that are narrower than the distances between neighbours."""
    lowest = _lowest_rung(Clusters(rows, rows.islands).residuals(), int(np.count_nonzero(rows.steps)))
    return replace(dictionary, bandwidths=dictionary.bandwidths[dictionary.bandwidths >= lowest])


def _lowest_rung(points: Array, d: int) -> float:
    """From a low quantile of the distance to a near neighbour; in few dimensions the nearest is too near."""
    n = points.shape[1]
    probes, rank = points[:, spaced(n, 48)], int(n ** (1 / (d + 1)) / 8)
    found = []
    for part in batches(probes.shape[1], n, "measuring"):
        squares = squared_distances(probes[:, part], points)
        squares[squares == 0] = np.inf
        found.append(np.partition(squares, rank, axis=1)[:, rank])
    return float(
        np.clip(0.7 * math.sqrt(np.quantile(np.concatenate(found), 0.1, method="lower") / d), 1e-9, 0.35)
    )
