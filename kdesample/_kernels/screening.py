"""Quick tests of all pairs of columns, which leave few candidates for rules to be checked in full."""

import math

from kdesample._base.types import Array
from kdesample._kernels.jit import kernel


@kernel
def screen_lookups(keys: Array, targets: Array, chances: Array, last: Array, out: Array) -> None:
    """Set `out[t]` if rows with the same key nearly always agree on target t.

    `chances[t]` is how often two rows differ in it by chance, and `last` has room for every key. A negative
    key or target is a gap.
    """
    for t in range(len(targets)):
        repeats = 0
        changes = 0
        done = 0
        while done < len(keys) and changes <= 8 + 0.25 * repeats * chances[t]:
            key = keys[done]
            value = targets[t, done]
            if key >= 0 and value >= 0:
                repeats += last[key] >= 0
                changes += last[key] >= 0 and last[key] != value
                last[key] = value
            done += 1
        out[t] = done == len(keys) and changes < 0.4 * repeats * chances[t]
        for key in keys[:done]:
            last[max(key, 0)] = -1


@kernel
def level_extremes(levels: Array, x: Array, extremes: Array, ties: Array) -> None:
    """Update each level's least and greatest x, (levels, 2), and how many rows have each. NaN is a gap."""
    for i in range(len(x)):
        if math.isnan(levels[i]) or math.isnan(x[i]):
            continue
        level = int(levels[i])
        if x[i] <= extremes[level, 0]:
            ties[level, 0] = ties[level, 0] + 1 if x[i] == extremes[level, 0] else 1
            extremes[level, 0] = x[i]
        if x[i] >= extremes[level, 1]:
            ties[level, 1] = ties[level, 1] + 1 if x[i] == extremes[level, 1] else 1
            extremes[level, 1] = x[i]
