"""Find equal rows without sorting whole rows."""

import numpy as np

from kdesample._base.types import Array

_ODD = np.uint64(0x9E3779B97F4A7C15)  # multiplying by it mixes low bits into high ones


def row_hashes(columns: Array) -> Array:
    """64 bits for each row of floats, given as (columns, rows). Gaps are all alike, and so are both zeros."""
    hashes = np.zeros(columns.shape[1], np.uint64)
    for column in columns:
        bits = np.where(np.isnan(column), np.inf, column + 0.0).view(np.uint64)
        hashes = (hashes ^ hashes >> 31 ^ bits ^ bits >> 33) * _ODD
    return hashes
