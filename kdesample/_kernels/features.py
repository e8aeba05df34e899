"""Columns as the bins and the normal scores that trees and ridge regressions take, and their dependence."""

import math

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.jit import kernel
from kdesample._kernels.simd import at


@kernel
def find_bins(x: Array, cuts: Array, bins: Array) -> None:
    """How many cuts are at or under each x, and one more than all of them for a gap.

    Each round finds one more binary digit for a whole batch, which leaves no branch to mispredict.
    """
    for first in range(0, len(x), 1024):
        values = x[first : first + 1024]
        found = bins[first : first + 1024]
        for i in range(len(values)):
            found[i] = 0
        for place in range(int(math.log2(len(cuts))) if len(cuts) else -1, -1, -1):
            for i in range(len(values)):
                cut = at(cuts, (min((2 * found[i] + 1) << place, len(cuts)) - 1,))
                found[i] = 2 * found[i] + (cut <= values[i])
        for i in range(len(values)):
            found[i] = len(cuts) + 1 if math.isnan(values[i]) else min(found[i], len(cuts))


@kernel
def find_scores(x: Array, bins: Array, centres: Array, heights: Array, scores: Array) -> None:
    """`heights` at the bins' centres, linear between those and flat beyond; and zero for a gap."""
    last = len(centres) - 1
    for i in range(len(x)):
        b = min(np.int64(bins[i]), last)
        other = min(max(b + 2 * (x[i] > at(centres, (b,))) - 1, 0), last)
        along = (x[i] - at(centres, (b,))) / (at(centres, (other,)) - at(centres, (b,)))
        along = along if along <= 1 and along > 0 else 0.0
        score = at(heights, (b,)) + along * (at(heights, (other,)) - at(heights, (b,)))
        scores[i] = 0.0 if math.isnan(x[i]) else score


@kernel
def predict(bins: Array, scores: Array, features: Array, levels: Array, slopes: Array, out: Array) -> None:
    """Add each term's slope times its feature's score, or times whether the bin is the term's level."""
    for first in range(0, len(out), 4096):  # which keeps `out` in the cache
        part = out[first : first + 4096]
        for term in range(len(slopes)):
            slope = np.float32(slopes[term])
            if levels[term] < 0:
                own_scores = scores[features[term], first : first + 4096]
                for i in range(len(part)):
                    part[i] += slope * own_scores[i]
            else:
                own_bins = bins[features[term], first : first + 4096]
                level = np.uint16(levels[term])
                for i in range(len(part)):
                    part[i] += slope if own_bins[i] == level else np.float32(0)


@kernel
def joint_entropies(classes: Array, entropy: Array, counts: Array, out: Array) -> None:
    """For each pair of rows of `classes`, which are under 16: `entropy[count]` summed over joint classes."""
    for a in range(len(classes)):
        for b in range(a + 1):
            for i in range(classes.shape[1]):
                counts[np.uint64(16 * classes[a, i] + classes[b, i])] += 1
            total = 0.0
            for cell in range(256):
                total += entropy[counts[cell]]
                counts[cell] = 0
            out[a, b] = total
            out[b, a] = total
