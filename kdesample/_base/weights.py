"""Equal weights as one number, broadcast. On a million rows, filling arrays with it outlasts a simple fit."""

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
