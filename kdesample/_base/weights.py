"""Weights. Equal ones are one number, broadcast: on a million rows, filling an array outlasts a fit."""

import numpy as np

from kdesample._base.types import Array


def equal_weights(count: int) -> Array:
    """They add to one, and are read-only."""
    return np.broadcast_to(1 / count, count)


def are_equal(weights: Array) -> bool:
    """Whether they are known to be, without reading them."""
    return weights.strides == (0,)


def log_shares(weights: Array) -> Array:
    """The logs of the weights, after scaling them to add to one."""
    if are_equal(weights):
        return np.broadcast_to(np.log(1 / len(weights)), len(weights))
    shares = weights / weights.sum()
    return np.log(shares, out=shares)


def sum_of_squares(weights: Array) -> float:
    if are_equal(weights):
        return float(len(weights) * weights[0] ** 2)
    return float(np.einsum("i,i", weights, weights))


def resampled(weights: Array, size: int, rng: np.random.Generator) -> Array:
    """Systematic resampling: `size` indices in rising order, each within one copy of its due."""
    goals = (rng.random() + np.arange(size)) / size * weights.sum()
    return np.searchsorted(weights.cumsum(), goals).clip(max=len(weights) - 1)
