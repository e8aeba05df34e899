"""Columns as the bins and the normal scores that trees and ridge regressions take, and their dependence."""

import math

import numpy as np

from kdesample._base.types import Array
from kdesample._kernels.jit import kernel
from kdesample._kernels.simd import at


@kernel
def encode(x: Array, cuts: Array, centres: Array, heights: Array, bins: Array, scores: Array) -> None:
    """Bin `x` by the cuts, with a gap in one more bin. A score is `heights`, linear between bins' centres."""
    for i in range(len(x)):
        b = 0
        count = len(cuts) + 1
        while count > 1:  # a binary search without branches
            half = count // 2
            b += half * (at(cuts, (b + half - 1,)) <= x[i])
            count -= half
        other = min(b + 1, len(cuts)) if x[i] > at(centres, (b,)) else max(b - 1, 0)
        along = (
            (x[i] - at(centres, (b,))) / (at(centres, (other,)) - at(centres, (b,))) if other != b else 0.0
        )
        gap = math.isnan(x[i])
        bins[i] = len(cuts) + 1 if gap else b
        scores[i] = 0.0 if gap else at(heights, (b,)) + along * (at(heights, (other,)) - at(heights, (b,)))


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
