"""Whether synthetic rows are nearer to the real ones than other real rows would be."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.nearest import nearest_distances
from kdesample._tables.report.chance import Share
from kdesample._tables.report.pairing import Paired

_PROBES = 2000
_WORK = 8e9  # probes times cells
_FAR = 1e6  # ranges from the real cells: other cells are kept within it, and gaps beyond it
_VERY_NEAR = 0.01  # the share of real rows that are nearer to another than this much


class Copying(NamedTuple):
    """Each measure comes with its usual value: that of held-out rows, or among the real ones."""

    nearest: Array  # Gower's distance to the nearest real row
    usual: Array
    exact: tuple[Share, Share]  # rows that equal a real one
    nudged: tuple[Share, Share]  # and that do in all cells but at most one
    people: tuple[Share, Share]  # people whose constant columns all equal a real person's

    @classmethod
    def of(cls, columns: Sequence[Paired], firsts: Sequence[Array], constant: Sequence[int]) -> Copying:
        """For shuffled rows. `firsts` has a row of each person in each table; `constant`, their columns."""
        each_once = [column.take(firsts) for column in columns]
        real, synthetic, *held_out = _scaled(each_once)
        probes = int(np.clip(_WORK / real.size, 200, _PROBES))
        nearest = nearest_distances(real, synthetic[:, :probes], False)
        honest = held_out[0] if held_out else real
        usual = nearest_distances(real, honest[:, :probes], not held_out)
        exact, nudged = _copies(columns)
        people = _copies([each_once[j] for j in constant])[0] if constant else (Share(0, 1), Share(0, 1))
        return cls(nearest, usual, exact, nudged, people)

    @property
    def closeness(self) -> float:
        """How often a synthetic row is nearer to a real one than is usual. 0.5 is ideal, and 1 is copies."""
        return float((np.sign(self.usual[:, None] - self.nearest).mean() + 1) / 2)

    def problems(self) -> list[str]:
        edge = np.quantile(self.usual, _VERY_NEAR, method="higher")
        measures = [
            (*self.exact, 0.005, "rows equal a real row"),
            (*self.nudged, 0.005, "rows are a real row with at most one cell changed"),
            (*self.people, 0.01, "people have all of a real person's constant cells"),
            (
                Share.of(self.nearest < edge),
                Share.of(self.usual < edge),
                0.03,
                "rows are very near to a real row",
            ),
        ]
        for found, usual, margin, what in measures:
            # Where real rows often recur, as in a table of a few categories, a copy says nothing of anyone.
            if found.exceeds(usual, margin + 2 * usual.rate):
                return [f"{found.rate:.1%} of synthetic {what}, where chance would give {usual.rate:.1%}."]
        return []


def _scaled(columns: Sequence[Paired]) -> list[Array]:
    """Each table, with numbers on a range of one. Different levels, or a gap and a cell, differ by more."""
    scaled = []
    for column in columns:
        finite = column.real[np.isfinite(column.real)]
        low = 0
        span = 1
        if column.levels is None and len(finite):
            low = finite.min()
            span = np.ptp(finite) or 1
        tables = [((x - low) / span).clip(-_FAR, 10 * _FAR) for x in column.tables]
        scaled.append([np.nan_to_num(x, nan=-2 * _FAR) for x in tables])
    return [np.array(table, np.float32) for table in zip(*scaled, strict=True)]


def _hashed(x: Array, j: int) -> Array:
    """Of values to about 11 digits, as a file may have rounded the rest."""
    bits = np.nan_to_num(x + 0.0, nan=np.inf).view(np.uint64)  # adding 0.0 turns -0.0 into it
    bits = (bits + np.uint64(2**15)) >> np.uint64(16)  # round off the last 16 bits
    bits += np.uint64(j << 50)  # so that the same value in another column has another hash
    for _ in range(2):
        bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    return bits


def _copies(columns: Sequence[Paired]) -> tuple[tuple[Share, Share], tuple[Share, Share]]:
    """The exact copies and the nudged ones, each as found and as usual."""
    tables = zip(*(column.tables for column in columns), strict=True)
    real, synthetic, *held_out = ([_hashed(x, j) for j, x in enumerate(table)] for table in tables)
    found = _matches(real, synthetic)
    usual = _matches(real, held_out[0] if held_out else None)
    return (found[0], usual[0]), (found[1], usual[1])


def _matches(real: Sequence[Array], other: Sequence[Array] | None) -> tuple[Share, Share]:
    """The rows that match a real one in every cell, and in all but one. None stands for the real rows.

    A row's key is the sum of its cells' hashes, so taking one away gives the key of the rest.
    """
    real_total = np.sum(real, axis=0)
    total = real_total if other is None else np.sum(other, axis=0)

    def recurs(real_keys: Array, keys: Array) -> Array:
        ordered = np.sort(real_keys)
        places = np.searchsorted(ordered, keys)
        if other is None:
            places += 1  # past the row itself
        return (places < len(ordered)) & (ordered.take(places, mode="clip") == keys)

    exact = recurs(real_total, total)
    nudged = exact.copy()
    for real_cells, cells in zip(real, other or real, strict=True):
        nudged |= recurs(real_total - real_cells, total - cells)
    return Share.of(exact), Share.of(nudged)
