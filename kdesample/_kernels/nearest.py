"""The distance from some rows to the nearest row of a table."""

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.jit import kernel
from kdesample._kernels.threads import for_slices

_BLOCK = 2048


def nearest_distances(table: Array, probes: Array, own: bool) -> Array:
    """The mean of the differences, each capped at one. Both are (columns, rows), in float32.

    With `own`, the probes are the table's first rows, and none is its own neighbour.
    """
    out = np.empty(probes.shape[1])
    selves = np.arange(len(out)) if own else np.full(len(out), -1)

    def work(part: slice) -> None:
        _nearest(table, probes[:, part].T.copy(), selves[part], np.empty(_BLOCK, np.float32), out[part])

    for_slices(work, len(out), table.size / 4)
    return out / len(table)


@kernel
def _nearest(table: Array, probes: Array, selves: Array, sums: Array, out: Array) -> None:
    for i in range(len(probes)):
        out[i] = np.inf
    for first in range(0, table.shape[1], _BLOCK):
        count = min(_BLOCK, table.shape[1] - first)
        for i in range(len(probes)):
            for k in range(count):
                sums[k] = 0
            for j in range(len(table)):
                cells = table[j, first : first + count]
                cell = probes[i, j]
                for k in range(count):
                    difference = abs(cells[k] - cell)
                    sums[k] += difference if difference < np.float32(1) else np.float32(1)
            best = out[i]
            for k in range(count):
                if sums[k] < best and first + k != selves[i]:
                    best = sums[k]
            out[i] = best
